"""A paired difference between two settings, and its 95% interval over both rows and seeds.

The rows' share comes from drawing the rows again, the same for every run. The seeds' share comes
from the runs' own spread, with Student's t. The two add in squares. Luck on single rows is in both,
so the interval errs on the wide side.
"""

from itertools import islice

import numpy as np
from scipy.special import ndtri, stdtrit

from emovote.reporting.intervals import mean_scores, resampled_sums

UPPER = 0.975


def resample(track: str, gold: np.ndarray, given: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each run's score: (1 + resamples, runs), first on the rows as given.

    A row's Poisson weights are seeded by its group, so that copies of a text are drawn together,
    and count as one piece of evidence.
    """
    waiting = iter(np.unique(groups).tolist())

    def draw(size: tuple[int, int]) -> np.ndarray:
        count, resamples = size
        seeds = islice(waiting, count)
        return np.array([np.random.default_rng(seed).poisson(size=resamples) for seed in seeds])

    return mean_scores(track, resampled_sums(track, gold, given, draw, groups))


def difference(own: np.ndarray, baseline: np.ndarray, same_seeds: bool) -> tuple[float, ...]:
    """Of the means over seeds, with its interval's ends. Both are (1 + resamples, seeds)."""
    found, *resampled = own.mean(axis=1) - baseline.mean(axis=1)
    from_rows = ndtri(UPPER) * np.nanstd(resampled)
    margin = np.hypot(from_rows, _from_seeds(own[0], baseline[0], same_seeds))
    return found, found - margin, found + margin


def _from_seeds(own: np.ndarray, baseline: np.ndarray, same_seeds: bool) -> float:
    fewer, more = sorted([own, baseline], key=len)
    if len(more) == 1:
        return 0  # unknown, which the table says
    if same_seeds:  # what a seed does to both settings cancels
        return _margin(own - baseline)
    if len(fewer) == 1:  # a lone run is taken to vary as the other setting's runs do
        return _margin(more) * (len(more) + 1) ** 0.5
    return float(np.hypot(_margin(own), _margin(baseline)))


def _margin(scores: np.ndarray) -> float:
    """Half the interval of a mean."""
    return float(stdtrit(len(scores) - 1, UPPER) * scores.std(ddof=1) / len(scores) ** 0.5)

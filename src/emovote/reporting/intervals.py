"""95% intervals, from random weights on each language's rows, which all systems share.

Scores get a Bayesian bootstrap, since drawing rows again would often lose a rare label's few
positives, score that label 0, and put the whole interval too low. The vote's gain gets rows drawn
again (Poisson weights), or a single row in its favour would make it real. Near copies of a text
share one weight, and so count as one piece of evidence.
"""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from emovote.core.tables import in_track, values
from emovote.ensemble.outputs import VOTE
from emovote.reporting.scores import counted_cells

RESAMPLES = 1000
GROUPS_AT_ONCE = 1024
PRIOR = 0.5  # Jeffreys'. Without one, 2 right of 2 would be sure.
MEAN = "*"  # in the place of a language
COLUMNS = ["system", "language", "score", "low", "high"]

Draw = Callable[..., np.ndarray]


def generator(language: str) -> np.random.Generator:
    """Each language has its own, so that the same rows get the same interval wherever they are."""
    return np.random.default_rng(zlib.crc32(language.encode()))


def resampled_sums(
    track: str, gold: np.ndarray, labels: np.ndarray, draw: Draw, groups: np.ndarray
) -> np.ndarray:
    """Sums over the known cells: (terms, 1 + resamples, systems, labels), first as they are given.

    With x the gold label and y a system's, the terms are 1, x, y and xy, and in Track B xx and yy.
    Every metric is made of those, so a resample is one row of a matrix product.
    """
    order = np.argsort(groups, stable=True)
    starts = np.unique(groups[order], return_index=True)[1]
    total: Any = 0
    for first in range(0, len(starts), GROUPS_AT_ONCE):
        own, end = starts[first : first + GROUPS_AT_ONCE], first + GROUPS_AT_ONCE
        rows = order[own[0] : starts[end] if end < len(starts) else None]
        known = ~np.isnan(gold[rows] + labels[:, rows])
        x, y = np.where(known, gold[rows], 0), np.where(known, labels[:, rows], 0)
        terms = np.stack([known, x, y, x * y, *([x * x, y * y] if track == "b" else [])])
        if len(own) < len(rows):
            terms = np.add.reduceat(terms, own - own[0], axis=2)
        weights = np.insert(draw(size=(len(own), RESAMPLES)), 0, 1, axis=1).astype(float)
        total = total + np.tensordot(weights, terms, (0, 2))
    return np.moveaxis(total, 1, 0)


def label_scores(track: str, sums: np.ndarray) -> np.ndarray:
    """The track's metric for each label, from `resampled_sums`. It is 0 where it is undefined."""
    n, x, y, xy, *squares = sums
    if track != "b":
        return np.asarray(2 * xy / np.where(x + y > 0, x + y, np.inf))
    spreads = np.stack([n * squares[0] - x * x, n * squares[1] - y * y])
    varies = (spreads > 1e-11 * n * n).all(axis=0)  # by more than rounding
    return np.asarray((n * xy - x * y) / np.sqrt(np.where(varies, spreads.prod(axis=0), np.inf)))


def with_prior(sums: np.ndarray, shares: np.ndarray | float = 1) -> np.ndarray:
    """Track A's sums, with each label's share of Jeffreys' prior for hits, misses, false alarms."""
    drawn = np.random.default_rng(0).gamma(PRIOR, size=(3, 1 + RESAMPLES))
    drawn[:, 0] = 0
    right, missed, false_alarms = drawn.reshape(3, -1, *[1] * (sums.ndim - 2))
    added = np.stack([0 * right, right + missed, right + false_alarms, right])
    # Where texts come in copies, one piece of evidence is that many rows, and so is the prior's.
    copies = sums[0, 1:].var(axis=0) / np.maximum(sums[0, 0], 1)
    return np.asarray(sums + added * shares * copies)


def with_shared_prior(sums: np.ndarray) -> np.ndarray:
    """For a mean over labels. A whole prior for each would drag many rare ones to 0.5."""
    present = sums[1, 0] > 0
    return with_prior(sums, present / np.maximum(present.sum(axis=-1, keepdims=True), 1))


def mean_scores(track: str, sums: np.ndarray) -> np.ndarray:
    """Over the labels that have rows: (1 + resamples, systems)."""
    scored = (sums[0] > 0).sum(axis=-1)
    return np.asarray(label_scores(track, sums).sum(axis=-1) / np.where(scored, scored, np.nan))


def weighted_scores(
    language: str, track: str, gold: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """The Bayesian bootstrap of each system's mean in one language."""
    sums = resampled_sums(track, gold, labels, generator(language).exponential, groups)
    return mean_scores(track, sums if track == "b" else with_shared_prior(sums))


def score_and_ends(draws: np.ndarray) -> tuple[Any, Any, Any]:
    """The score, and ends that hold it, which the prior alone would not do for 0 and 1."""
    low, high = np.quantile(draws[1:], [0.025, 0.975], axis=0)
    return draws[0], np.minimum(low, draws[0]), np.maximum(high, draws[0])


def bootstrap(
    track: str,
    gold: pd.DataFrame,
    labels: pd.DataFrame,
    emotions: dict[str, list[str]],
    best_member: str,
    official: bool,
) -> pd.DataFrame:
    """Each system's mean, the vote in each language, and its gain over the `best_member`."""
    systems, draws = list(labels["system"].unique()), {}
    gold = gold[in_track(gold, track)]
    for language, own in labels.groupby("language", sort=False):
        rows, draw = gold[gold["language"] == language], generator(str(language)).poisson
        truth = counted_cells(track, values(rows, track, emotions[str(language)]), official)
        given = values(own, track, emotions[str(language)]).reshape(len(systems), *truth.shape)
        if not np.isnan(truth).all():
            groups = rows["group"].to_numpy()
            scores = weighted_scores(str(language), track, truth, given, groups)
            pair = given[[systems.index(VOTE), systems.index(best_member)]]
            vote, member = mean_scores(track, resampled_sums(track, truth, pair, draw, groups)).T
            draws[language] = pd.DataFrame(scores, columns=systems)
            draws[language][f"{VOTE} over {best_member}"] = vote - member
    if not draws:
        return pd.DataFrame(columns=COLUMNS).astype(dict.fromkeys(COLUMNS[2:], float))
    table = pd.concat(draws)
    means = table.groupby(level=1).mean()  # over the languages that a system serves
    series = {(system, MEAN): means[system] for system in means}
    series |= {(VOTE, str(language)): own[VOTE] for language, own in draws.items()}
    return pd.DataFrame(
        [
            (*key, *score_and_ends(own.dropna().to_numpy()))
            for key, own in series.items()
            if pd.notna(own[0])
        ],
        columns=COLUMNS,
    )

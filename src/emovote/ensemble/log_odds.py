"""Track A's ballots as log odds, so that a voter that is sure counts for more than one in doubt.

A voter's curve is (whether its scores are probabilities, slope, intercept), for all labels alike.
"""

import numpy as np

from emovote.ensemble.probabilities import USUAL, fit_calibration, to_probabilities

SUREST = 1e-4  # no probability counts as nearer to 0 or 1
ENOUGH_ROWS = 20_000


def fit_curve(scores: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """For one voter. The labels tell whether its scores are probabilities, as a network's are."""
    step = 1 + len(gold) // ENOUGH_ROWS
    scores, gold = scores[::step], gold[::step]
    known = ~np.isnan(scores + gold)
    scores, gold = scores[known].astype(np.float64), gold[known]
    tried = []
    for is_probability, values in enumerate([scores, _from_probabilities(scores)]):
        line = fit_calibration(values, np.ones(len(gold)), gold)
        of_gold = np.abs(1 - gold - to_probabilities(values, line))
        tried.append((np.log(of_gold.clip(SUREST)).sum(), [is_probability, *line]))
    return np.array(max(tried)[1])


def to_ballots(scores: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Scores of (voters, rows, labels), and curves of (voters, 3)."""
    is_probability, slope, intercept = curves.T[..., None, None]
    scores = scores.astype(np.float64)
    values = np.where(is_probability, _from_probabilities(scores), scores)
    return _on_scale_of_scores(values * slope + intercept)


def _from_probabilities(scores: np.ndarray) -> np.ndarray:
    held = scores.clip(SUREST, 1 - SUREST)
    return _on_scale_of_scores(np.log(held / (1 - held)))


def _on_scale_of_scores(log_odds: np.ndarray) -> np.ndarray:
    """Where calibration starts from: even odds at 0.5, and nearly sure at 1."""
    return np.asarray((log_odds - USUAL[1]) / USUAL[0])

"""Linear regression on the members' scores, their squares and their products."""

import numpy as np
from pydantic import NonNegativeFloat

from emovote.core.params import Settings
from emovote.ensemble.stacking.interface import Arrays


class StackerSettings(Settings):
    alpha: NonNegativeFloat


def fit(
    features: np.ndarray, labels: np.ndarray, track: str, settings: StackerSettings, seed: int
) -> Arrays:
    terms = _terms(features)
    means, penalty = terms.mean(axis=0), np.sqrt(settings.alpha) * np.eye(terms.shape[1])
    # Ridge, as least squares. That copes with alpha = 0 when an imputed column repeats another.
    targets = np.concatenate([labels - labels.mean(), np.zeros(len(penalty))])
    weights = np.linalg.lstsq(np.vstack([terms - means, penalty]), targets)[0]
    return {"weights": weights, "bias": np.array([labels.mean() - means @ weights])}


def predict(model: Arrays, features: np.ndarray) -> np.ndarray:
    return _terms(features) @ model["weights"] + model["bias"]


def _terms(features: np.ndarray) -> np.ndarray:
    scores = features.astype(np.float64)
    first, second = np.triu_indices(scores.shape[1])
    return np.hstack([scores, scores[:, first] * scores[:, second]])

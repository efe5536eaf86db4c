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
    from sklearn.linear_model import Ridge

    # The SVD solver copes with alpha = 0 when an imputed column repeats another.
    ridge = Ridge(settings.alpha, solver="svd").fit(_terms(features), labels)
    return {"weights": ridge.coef_, "bias": np.array([ridge.intercept_])}


def predict(model: Arrays, features: np.ndarray) -> np.ndarray:
    return _terms(features) @ model["weights"] + model["bias"]


def _terms(features: np.ndarray) -> np.ndarray:
    scores = features.astype(np.float64)
    first, second = np.triu_indices(scores.shape[1])
    return np.hstack([scores, scores[:, first] * scores[:, second]])

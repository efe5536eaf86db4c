"""Linear regression on the members' scores, their squares and their products."""

import numpy as np
from pydantic import NonNegativeFloat

from emovote.ensemble.stackers import Predictor
from emovote.runtime.params import Settings


class StackerSettings(Settings):
    alpha: NonNegativeFloat


def fit(
    features: np.ndarray, labels: np.ndarray, track: str, settings: StackerSettings, seed: int
) -> Predictor:
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures

    # The SVD solver copes with alpha = 0 when an imputed column repeats another.
    model = make_pipeline(
        PolynomialFeatures(2, include_bias=False), Ridge(settings.alpha, solver="svd")
    )
    model.fit(features.astype(np.float64), labels)
    return lambda new: np.asarray(model.predict(new.astype(np.float64)))

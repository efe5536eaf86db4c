"""LightGBM's boosted trees: a classifier in Track A, a regressor in Track B."""

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from emovote.ensemble.stackers import Predictor
from emovote.runtime.params import Settings

OBJECTIVE = {
    "a": {"objective": "binary", "metric": "binary_error"},
    "b": {"objective": "regression", "metric": "rmse"},
}
REPEATABLE = {"deterministic": True, "force_row_wise": True}


class StackerSettings(Settings):
    rounds: PositiveInt
    max_depth: PositiveInt
    num_leaves: int = Field(ge=2, le=2**17)
    learning_rate: PositiveFloat
    min_data_in_leaf: PositiveInt
    monotone: bool


def fit(
    features: np.ndarray, labels: np.ndarray, track: str, settings: StackerSettings, seed: int
) -> Predictor:
    import lightgbm

    options = OBJECTIVE[track] | REPEATABLE | settings.model_dump(exclude={"rounds", "monotone"})
    options["monotone_constraints"] = [int(settings.monotone)] * features.shape[1]
    booster = lightgbm.train(
        {**options, "seed": seed, "verbosity": -1},
        lightgbm.Dataset(features, labels),
        settings.rounds,
    )
    return lambda new: np.asarray(booster.predict(new))

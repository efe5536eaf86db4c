"""XGBoost: a classifier in Track A, a regressor in Track B."""

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from emovote.ensemble.stackers import Predictor
from emovote.runtime.params import Settings

OBJECTIVE = {
    "a": {"objective": "binary:logistic", "eval_metric": "logloss"},
    "b": {"objective": "reg:squarederror", "eval_metric": "rmse"},
}


class StackerSettings(Settings):
    rounds: PositiveInt
    max_depth: PositiveInt
    learning_rate: PositiveFloat
    min_child_weight: NonNegativeFloat
    monotone: bool


def fit(
    features: np.ndarray, labels: np.ndarray, track: str, settings: StackerSettings, seed: int
) -> Predictor:
    import xgboost

    options = OBJECTIVE[track] | settings.model_dump(exclude={"rounds", "monotone"})
    options["monotone_constraints"] = str((int(settings.monotone),) * features.shape[1])
    booster = xgboost.train(
        {**options, "seed": seed}, xgboost.DMatrix(features, labels), settings.rounds
    )
    return lambda new: np.asarray(booster.inplace_predict(new))

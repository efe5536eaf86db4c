"""XGBoost: a classifier in Track A, a regressor in Track B."""

import json

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from emovote.core.params import Settings
from emovote.ensemble.stacking import trees
from emovote.ensemble.stacking.interface import Arrays

predict = trees.predict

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
) -> Arrays:
    import xgboost

    options = OBJECTIVE[track] | settings.model_dump(exclude={"rounds", "monotone"})
    options["monotone_constraints"] = str((int(settings.monotone),) * features.shape[1])
    booster = xgboost.train(
        {**options, "seed": seed}, xgboost.DMatrix(features, labels), settings.rounds
    )
    saved = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    model = trees.flatten([(tree, 0) for tree in saved], _read, logistic=track == "a")
    first = features[:1]
    model["bias"] = booster.inplace_predict(first, predict_type="margin") - trees.margin(
        model, first
    )
    return model


def _read(node: tuple[dict, int]) -> trees.Node:
    tree, place = node
    left, right = tree["left_children"][place], tree["right_children"][place]
    value = np.float32(tree["split_conditions"][place])
    if left < 0:
        return float(value)
    below = float(np.nextafter(value, -np.inf))  # XGBoost sends an equal value to the right
    return tree["split_indices"][place], below, (tree, left), (tree, right)

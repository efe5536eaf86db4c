"""LightGBM's boosted trees: a classifier in Track A, a regressor in Track B."""

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from emovote.core.params import Settings
from emovote.ensemble.stacking import trees
from emovote.ensemble.stacking.interface import Arrays

predict = trees.predict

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
) -> Arrays:
    import lightgbm

    options = OBJECTIVE[track] | REPEATABLE | settings.model_dump(exclude={"rounds", "monotone"})
    options["monotone_constraints"] = [int(settings.monotone)] * features.shape[1]
    booster = lightgbm.train(
        {**options, "seed": seed, "verbosity": -1},
        lightgbm.Dataset(features, labels),
        settings.rounds,
    )
    roots = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
    return trees.flatten(roots, _read, logistic=track == "a")


def _read(node: dict) -> trees.Node:
    if "leaf_value" in node:
        return float(node["leaf_value"])
    return node["split_feature"], node["threshold"], node["left_child"], node["right_child"]

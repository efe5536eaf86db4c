"""Boosted trees as plain arrays, so that a saved model needs neither booster to run."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from emovote.ensemble.stacking.interface import Arrays

ROWS_AT_ONCE = 512

# A leaf's value; or a feature, the threshold above which it goes right, and the two children.
Node = float | tuple[int, float, Any, Any]


def flatten(roots: Iterable[Any], read: Callable[[Any], Node], logistic: bool) -> Arrays:
    """A leaf leads to itself, so every row can take as many steps as the deepest tree has."""
    nodes = [(root, 0) for root in roots]
    trees, table = len(nodes), []
    for place, (node, depth) in enumerate(nodes):  # it grows as it is read
        found = read(node)
        if isinstance(found, tuple):
            table.append((*found[:2], len(nodes), len(nodes) + 1, 0.0))
            nodes += [(child, depth + 1) for child in found[2:]]
        else:
            table.append((0, np.inf, place, place, found))
    feature, threshold, left, right, value = map(np.array, zip(*table, strict=True))
    return {
        "shape": np.array([trees, nodes[-1][1], logistic]),
        "feature": feature.astype(np.int32),
        "threshold": threshold,
        "children": np.stack([left, right], axis=1).astype(np.int32).ravel(),
        "value": value,
        "bias": np.zeros(1),
    }


def margin(model: Arrays, features: np.ndarray) -> np.ndarray:
    trees, depth, _ = model["shape"]
    # Rows that no threshold tells apart are worked out once.
    kind = np.zeros(len(features), dtype=np.int64)
    for index, column in enumerate(features.T):
        cuts = np.unique(model["threshold"][model["feature"] == index])
        kind = kind * (len(cuts) + 1) + np.searchsorted(cuts, column)
        _, first, kind = np.unique(kind, return_index=True, return_inverse=True)
    sums = []
    for rows in np.array_split(features[first], 1 + len(first) // ROWS_AT_ONCE):
        node = np.tile(np.arange(trees), (len(rows), 1))
        for _ in range(depth):
            given = np.take_along_axis(rows, model["feature"][node], axis=1)
            node = model["children"][2 * node + (given > model["threshold"][node])]
        sums.append(model["value"][node].sum(axis=1))
    return np.concatenate(sums)[kind] + model["bias"]


def predict(model: Arrays, features: np.ndarray) -> np.ndarray:
    total = margin(model, features)
    return 1 / (1 + np.exp(-total)) if model["shape"][2] else total

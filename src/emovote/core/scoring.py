"""The task's metrics, on arrays of (rows, emotions). A NaN cell on either side is left out."""

import numpy as np


def f1(gold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Track A: the F1 of the positive class per emotion, 0 where neither side has a positive."""
    known, gold, predicted = _known_cells(gold, predicted)
    score = 2 * (gold * predicted).sum(axis=0) / np.maximum((gold + predicted).sum(axis=0), 1)
    return np.where(known.any(axis=0), score, np.nan)


def pearson(gold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Track B: Pearson's r per emotion, 0 where it is undefined because a side is constant."""
    known, gold, predicted = _known_cells(gold, predicted)
    count = np.maximum(known.sum(axis=0), 1)
    x, y = ((side - side.sum(axis=0) / count) * known for side in (gold, predicted))
    spread = np.sqrt((x * x).sum(axis=0) * (y * y).sum(axis=0))
    score = (x * y).sum(axis=0) / np.where(spread > 0, spread, np.inf)
    return np.where(known.any(axis=0), score, np.nan)


def constant_columns(gold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The emotions in which a side never varies."""
    return (pearson(gold, gold) == 0) | (pearson(predicted, predicted) == 0)


METRIC = {"a": f1, "b": pearson, "c": f1}


def macro(per_emotion: np.ndarray) -> float:
    """The mean over the emotions that could be scored."""
    scored = per_emotion[~np.isnan(per_emotion)]
    return float(scored.mean()) if len(scored) else np.nan


def _known_cells(gold: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, ...]:
    known = ~np.isnan(gold) & ~np.isnan(predicted)
    return known, *(np.where(known, side, 0).astype(np.float64) for side in (gold, predicted))

"""Ridge regression for all folds and labels at once, on sparse or dense features."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

Features: TypeAlias = np.ndarray | sparse.csr_matrix

TOLERANCE = 3e-3  # of the residual, relative to the targets; finer changes no score that we report
MAX_STEPS = 300
COLUMNS_AT_ONCE = 64  # folds times targets, which bounds the memory however many labels there are


@dataclass(frozen=True)
class RidgeFit:
    """The mean of the fold models, and what each fold's model says of its held-out rows."""

    weights: np.ndarray  # (features, targets)
    bias: np.ndarray  # (targets,); NaN for a target that no row has
    out_of_fold: np.ndarray  # (rows, targets); NaN outside the folds that were run


def fit_ridge(
    features: Features, targets: np.ndarray, fold: np.ndarray, folds: int, alpha: float
) -> RidgeFit:
    """Fit folds 0 to `folds` - 1. A NaN target is unknown and is left out of that fit."""
    fit = RidgeFit(
        np.zeros((features.shape[1], targets.shape[1]), dtype=np.float32),
        np.full(targets.shape[1], np.nan, dtype=np.float32),
        np.full(targets.shape, np.nan, dtype=np.float32),
    )
    taught = np.flatnonzero(~np.isnan(targets).all(axis=0))
    parts = -(-len(taught) // max(COLUMNS_AT_ONCE // folds, 1))
    for own in np.array_split(taught, parts) if parts else []:
        part = _fit_together(features, targets[:, own], fold, folds, alpha)
        fit.weights[:, own], fit.bias[own] = part.weights, part.bias
        fit.out_of_fold[:, own] = part.out_of_fold
    return fit


def _fit_together(
    features: Features, targets: np.ndarray, fold: np.ndarray, folds: int, alpha: float
) -> RidgeFit:
    held_out = fold[:, None] == np.arange(folds)
    used = ~held_out[:, :, None] & ~np.isnan(targets)[:, None, :]  # (rows, folds, targets)
    labels = np.where(used, targets[:, None, :], 0).astype(np.float32)
    counts = used.sum(axis=0)
    fitted = counts > 0
    means = (labels.sum(axis=0) / np.maximum(counts, 1)).astype(np.float32)

    dual = _solve(features, ((labels - means) * used)[:, fitted], used[:, fitted], alpha)
    weights = np.zeros((features.shape[1], *fitted.shape), dtype=np.float32)
    weights[:, fitted] = features.T @ dual
    # The features are centred implicitly, since centring would make sparse ones dense.
    centre = (used[:, fitted] * (features @ weights[:, fitted])).sum(axis=0) / counts[fitted]
    bias = np.full(fitted.shape, np.nan, dtype=np.float32)
    bias[fitted] = means[fitted] - centre

    out_of_fold = np.full(targets.shape, np.nan, dtype=np.float32)
    for k in range(folds):
        rows = np.flatnonzero(held_out[:, k])
        out_of_fold[rows] = features[rows] @ weights[:, k] + bias[k]
    models = np.maximum(fitted.sum(axis=0), 1).astype(np.float32)
    mean_bias = np.where(fitted.any(axis=0), np.nansum(bias, axis=0) / models, np.nan)
    return RidgeFit(weights.sum(axis=1) / models, mean_bias.astype(np.float32), out_of_fold)


def _solve(features: Features, targets: np.ndarray, used: np.ndarray, alpha: float) -> np.ndarray:
    """Conjugate gradients on (XX' + alpha I) a = y, each column centred over its own rows.

    One pass over the features serves every column, and the cost is linear in the rows.
    """
    mask = used.astype(np.float32)
    counts = mask.sum(axis=0)
    solution = np.zeros_like(targets)
    residual, direction = targets.copy(), targets.copy()
    norm = (residual**2).sum(axis=0)
    goal = norm * TOLERANCE**2
    for _ in range(MAX_STEPS):
        active = np.flatnonzero(norm > goal)
        if not len(active):
            break
        d, m = np.ascontiguousarray(direction[:, active]), mask[:, active]
        product = (features @ (features.T @ d)) * m
        product += alpha * d - m * (product.sum(axis=0) / counts[active])
        step = norm[active] / (d * product).sum(axis=0)
        solution[:, active] += step * d
        residual[:, active] -= step * product
        new_norm = (residual[:, active] ** 2).sum(axis=0)
        direction[:, active] = residual[:, active] + new_norm / norm[active] * d
        norm[active] = new_norm
    return solution

"""Ridge regression for all folds and labels at once, on sparse or dense features."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

Features: TypeAlias = np.ndarray | sparse.csr_matrix
# From the features, and for each fit its labels and which rows it uses: (features, fits) numbers
# that the penalty is divided by.
Freedom: TypeAlias = Callable[[Features, np.ndarray, np.ndarray], np.ndarray]

TOLERANCE = 3e-3  # of the residual, relative to the targets; finer changes no score that we report
MAX_STEPS = 300
MANY_ROWS = 16_384
# Sparse features on ever more rows take ever more steps, and the late ones only fit rare n-grams.
STEPS_ON_MANY_ROWS = 25
COLUMNS_AT_ONCE = 64  # folds times targets, which bounds the memory however many labels there are


@dataclass(frozen=True)
class RidgeFit:
    """The mean of the fold models, and what each fold's model says of its held-out rows."""

    weights: np.ndarray  # (features, targets)
    bias: np.ndarray  # (targets,); NaN for a target that no row has
    out_of_fold: np.ndarray  # (rows, targets); NaN outside the folds that were run
    by_fold: np.ndarray | None = None  # (folds, features + 1, targets): weights, and then the bias


def equal_freedom(features: Features, labels: np.ndarray, used: np.ndarray) -> np.ndarray:
    return np.ones((1, labels.shape[1]), dtype=np.float32)


def fit_ridge(
    features: Features,
    targets: np.ndarray,
    fold: np.ndarray,
    folds: int,
    alpha: float,
    freedom: Freedom = equal_freedom,
    keep_folds: bool = False,
) -> RidgeFit:
    """Fit folds 0 to `folds` - 1. A NaN target is unknown and is left out of that fit."""
    fit = RidgeFit(
        np.zeros((features.shape[1], targets.shape[1]), dtype=np.float32),
        np.full(targets.shape[1], np.nan, dtype=np.float32),
        np.full(targets.shape, np.nan, dtype=np.float32),
        np.full((folds, features.shape[1] + 1, targets.shape[1]), np.nan, np.float32)
        if keep_folds
        else None,
    )
    taught = np.flatnonzero(~np.isnan(targets).all(axis=0))
    parts = -(-len(taught) // max(COLUMNS_AT_ONCE // folds, 1))
    for own in np.array_split(taught, parts) if parts else []:
        part = _fit_together(features, targets[:, own], fold, folds, alpha, freedom, keep_folds)
        fit.weights[:, own], fit.bias[own] = part.weights, part.bias
        fit.out_of_fold[:, own] = part.out_of_fold
        if fit.by_fold is not None:
            fit.by_fold[..., own] = part.by_fold
    return fit


def _fit_together(
    features: Features,
    targets: np.ndarray,
    fold: np.ndarray,
    folds: int,
    alpha: float,
    freedom: Freedom,
    keep_folds: bool,
) -> RidgeFit:
    held_out = fold[:, None] == np.arange(folds)
    used = ~held_out[:, :, None] & ~np.isnan(targets)[:, None, :]  # (rows, folds, targets)
    labels = np.where(used, targets[:, None, :], 0).astype(np.float32)
    counts = used.sum(axis=0)
    fitted = counts > 0
    means = (labels.sum(axis=0) / np.maximum(counts, 1)).astype(np.float32)

    solve = _solve_for_weights if features.shape[0] > MANY_ROWS else _solve_for_rows
    weights = np.zeros((features.shape[1], *fitted.shape), dtype=np.float32)
    centred = ((labels - means) * used)[:, fitted]
    rows_used = used[:, fitted].astype(np.float32)
    penalty = alpha / freedom(features, labels[:, fitted], rows_used)
    weights[:, fitted] = solve(features, centred, rows_used, penalty)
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
    by_fold = np.concatenate([weights, bias[None]]).swapaxes(0, 1) if keep_folds else None
    return RidgeFit(
        weights.sum(axis=1) / models, mean_bias.astype(np.float32), out_of_fold, by_fold
    )


def _solve_for_rows(
    features: Features, targets: np.ndarray, used: np.ndarray, penalty: np.ndarray
) -> np.ndarray:
    """(X P^-1 X' + I) a = y. Its steps are cheap, but more rows take more of them."""
    if not isinstance(features, np.ndarray):
        features = features.tocsc()  # both products then jump about in the rows, which fit a cache

    def apply(dual: np.ndarray, active: np.ndarray) -> np.ndarray:
        weights = features.T @ dual
        weights /= penalty.take(active, axis=1)
        return _centred(features @ weights, used[:, active]) + dual

    dual = _conjugate_gradients(apply, targets, lambda residual, _: residual)
    return np.asarray(features.T @ dual) / penalty


def _solve_for_weights(
    features: Features, targets: np.ndarray, used: np.ndarray, penalty: np.ndarray
) -> np.ndarray:
    """(X'X + P) w = X'y, preconditioned so that more rows take few more steps."""

    def apply(weights: np.ndarray, active: np.ndarray) -> np.ndarray:
        fitted = _centred(features @ weights, used[:, active])
        return features.T @ fitted + penalty.take(active, axis=1) * weights

    if isinstance(features, np.ndarray):
        gram, sums = np.zeros((features.shape[1],) * 2), features.sum(axis=0, dtype=np.float64)
        for rows in np.array_split(features, 1 + len(features) // MANY_ROWS):
            centred = rows - (sums / len(features)).astype(np.float32)
            gram += centred.T @ centred
        inverse = np.linalg.inv(gram + penalty.mean() * np.eye(len(gram))).astype(np.float32)
        return _conjugate_gradients(apply, features.T @ targets, lambda left, _: inverse @ left)
    diagonal = np.asarray(features.power(2).sum(axis=0)).T + penalty
    return _conjugate_gradients(
        apply,
        features.T @ targets,
        lambda left, active: left / diagonal.take(active, axis=1),
        STEPS_ON_MANY_ROWS,
    )


def _centred(values: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Each column over its own rows, and 0 in the others."""
    values *= used
    values -= used * (values.sum(axis=0) / used.sum(axis=0))
    return values


def _conjugate_gradients(
    apply: Callable[[np.ndarray, np.ndarray], np.ndarray],
    targets: np.ndarray,
    precondition: Callable[[np.ndarray, np.ndarray], np.ndarray],
    steps: int = MAX_STEPS,
) -> np.ndarray:
    """For all columns together, so that one pass over the features serves them all."""
    solution, residual = np.zeros_like(targets), targets.copy()
    direction = precondition(residual, np.arange(targets.shape[1])).copy()
    norm = (residual * direction).sum(axis=0)
    goal = norm * TOLERANCE**2
    for _ in range(steps):
        active = np.flatnonzero(norm > goal)
        if not len(active):
            break
        d = np.ascontiguousarray(direction[:, active])
        product = apply(d, active)
        step = norm[active] / (d * product).sum(axis=0)
        solution[:, active] += step * d
        residual[:, active] = left = residual[:, active] - step * product
        eased = precondition(left, active)
        new_norm = (left * eased).sum(axis=0)
        direction[:, active] = eased + new_norm / norm[active] * d
        norm[active] = new_norm
    return solution

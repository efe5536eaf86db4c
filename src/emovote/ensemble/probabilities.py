"""Scores as probabilities, and what follows from those: cut points, and the choice of one label."""

import numpy as np

# What a label with few rows falls back on: a score of 0.5 is even odds, and 1 is nearly sure.
USUAL = np.array([8.0, -4.0])
PULL = np.array([0.05, 0.02])  # toward those; a handful of rows outweighs it
LEAST_SLOPE = 0.1
STEPS = 50
CURVE_SHARE = 0.4  # of an expected intensity; the score itself is the rest


def fit_calibration(scores: np.ndarray, weights: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """Platt's slope and intercept, by Newton's method. A higher score is always likelier."""
    inputs, line = np.stack([scores, np.ones_like(scores)], axis=1), USUAL.copy()
    for _ in range(STEPS):
        p = to_probabilities(scores, line)
        gradient = inputs.T @ (weights * (p - gold)) + PULL * (line - USUAL)
        curvature = (inputs.T * (weights * p * (1 - p))) @ inputs + np.diag(PULL)
        if line[0] <= LEAST_SLOPE and gradient[0] > 0:
            step = np.array([0, gradient[1] / curvature[1, 1]])
        else:
            step = np.linalg.solve(curvature, gradient)
        line -= step / max(np.abs(inputs @ step).max(initial=0), 1)  # a long step can overshoot
        line[0] = max(line[0], LEAST_SLOPE)
        if np.abs(step).max() < 1e-6:
            break
    return line


def to_probabilities(scores: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    """Scores of (..., emotions), and a calibration of (emotions, 2)."""
    return np.asarray(0.5 + 0.5 * np.tanh((scores * calibration[..., 0] + calibration[..., 1]) / 2))


def choice_cuts(probabilities: np.ndarray) -> np.ndarray:
    """Half of each label's best expected F1: at that probability, a yes leaves F1 as it is."""
    ranked = -np.sort(-np.nan_to_num(probabilities), axis=0)
    found, given = ranked.cumsum(axis=0), np.arange(1, len(ranked) + 1)[:, None]
    return np.asarray((found / (given + ranked.sum(axis=0))).max(axis=0, initial=0))


def expected_best_threshold(
    scores: np.ndarray, weights: np.ndarray, gold: np.ndarray
) -> np.ndarray:
    """One label's score at that probability."""
    slope, intercept = line = fit_calibration(scores, weights, gold)
    cut = choice_cuts(to_probabilities(scores, line)[:, None])
    return np.asarray((np.log(cut / (1 - cut)) - intercept) / slope)


def expected_intensities(scores: np.ndarray, weights: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """Cut points are fitted to these, since the gold labels would bring the luck of a few rows."""
    lines = (fit_calibration(scores, weights, gold > level) for level in range(3))
    curve = sum(to_probabilities(scores, line) for line in lines)
    return np.asarray(CURVE_SHARE * curve + (1 - CURVE_SHARE) * scores.clip(0))


def choose_one(scores: np.ndarray, cuts: np.ndarray, positives: np.ndarray) -> np.ndarray:
    """The label that adds most to macro-F1, as 0s and a 1. A rare label's yes counts for more."""
    with np.errstate(invalid="ignore"):
        gains = scores - np.maximum(cuts, -1)
    # Dividing a loss too would hand every doubtful text to the commonest label, however unlikely.
    gains = np.where(gains > 0, gains / np.maximum(positives, 1), gains)
    gains = np.where(np.isnan(gains) | (positives == 0), -np.inf, gains)
    chosen = gains.argmax(axis=-1)[..., None] == np.arange(scores.shape[-1])
    return np.where(np.isnan(scores).all(axis=-1, keepdims=True), np.nan, chosen).astype(np.float32)

"""Who may vote, and the weights: PAI's three, and ours.

Labels are arrays of (rows, emotions), NaN if missing.
"""

import numpy as np

from emovote.core.scoring import macro, pearson

EVEN_CELLS = 200


def eligible(dev_scores: np.ndarray, margin: float) -> np.ndarray:
    """The voters within `margin` of the best. One with no dev score is never among them."""
    scores = np.nan_to_num(dev_scores, nan=-np.inf)
    return (scores >= scores.max() - margin) & np.isfinite(scores)


def accuracy(dev_score: float) -> float:
    """Weight 1. Pearson's r can be negative, and a weight cannot."""
    return max(dev_score, 0.0)


def similarity(on_train: np.ndarray, on_dev: np.ndarray, classes: int) -> float:
    """Weight 2: one minus the Jensen-Shannon divergence of a voter's labels on train and dev."""
    counts = np.stack([label_counts(on_train, classes), label_counts(on_dev, classes)])
    totals = counts.sum(axis=-1, keepdims=True)
    shares = counts / np.where(totals, totals, np.nan)
    ratio = np.divide(shares, shares.mean(axis=0), out=np.ones_like(shares), where=shares != 0)
    divergence = macro((shares * np.log2(ratio)).sum(axis=-1).mean(axis=0))
    return 1 - float(np.nan_to_num(divergence))


def balance(gold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Weight 3, by emotion and label: a label counts for less from a voter that overuses it."""
    known = ~np.isnan(gold) & ~np.isnan(predicted)
    true, given = (label_counts(np.where(known, side, np.nan), 2) for side in (gold, predicted))
    return np.sqrt((true + 1) / (given + 1))


def fit(gold: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each voter, the square of its scores' mean correlation with the labels.

    It needs no cut points, so out-of-fold rows count too, and it is far steadier than a dev score.
    """
    return np.nan_to_num([macro(pearson(gold, own)) for own in scores]).clip(0) ** 2


def regression(gold: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each voter, its share of the mixture that is closest to the labels, by least squares.

    Unlike `fit`, it sees what a voter adds to the others. It takes the cells that all have scored.
    """
    from scipy.optimize import nnls  # here, since `check` would wait for it in vain

    answering = np.isfinite(scores).any(axis=(1, 2))
    sides = np.concatenate([gold[None], scores[answering]])
    known, shares = np.isfinite(sides).all(axis=0), np.zeros(len(scores))
    if not (known.any() and answering.any()):
        return shares
    means = np.where(known, sides, 0).sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=0), 1)
    wanted, *given = (sides - means)[:, known]  # cut points take care of each label's offset
    found = nnls(np.transpose(given), wanted)[0]
    # With few cells, they are drawn toward equal shares.
    shares[answering] = found / (found.sum() or 1) + EVEN_CELLS / known.sum() / len(found)
    return shares


def blend(gold: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Halfway between the shares by `fit`, which are steady, and by `regression`."""
    both = fit(gold, scores), regression(gold, scores)
    return np.mean([own / (own.sum() or 1) for own in both], axis=0)


def label_counts(labels: np.ndarray, classes: int) -> np.ndarray:
    """(emotions, classes)"""
    return (labels[..., None] == np.arange(classes)).sum(axis=0)

"""Cut points that turn one emotion's scores into labels.

A label is the number of cut points that its score reaches: one cut point in Track A, three in
Track B. So equal scores get equal labels, and a text alone gets the label it gets in a batch.
"""

import numpy as np

GRID = 512  # candidate numbers of positives, evenly spaced in their logarithm
SWEEPS = 4


def to_labels(scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Scores of (..., emotions) and cuts of (emotions, cut points). Missing stays missing."""
    labels = (scores[..., None] >= cuts).sum(axis=-1)
    return np.where(np.isnan(scores), np.nan, labels).astype(np.float32)


def cuts_by_rank(scores: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The cut points that these shares of the weight reach, as nearly as ties allow."""
    cuts, (reached,) = _candidates(scores, weights)
    return _nearest(cuts, reached, shares * reached[-1])


def best_threshold(
    scores: np.ndarray, weights: np.ndarray, gold: np.ndarray, smoothing: float
) -> np.ndarray:
    """The cut point with the best F1, after smoothing F1 over the log of the number predicted.

    The raw optimum follows the luck of a few rows. With `smoothing` at 0.2, a cut point also
    answers for those that would predict about 20% more or fewer.
    """
    cuts, (predicted, correct) = _candidates(scores, weights, weights * gold)
    if correct[-1] == 0:
        return np.array([np.inf])
    logs = np.linspace(np.log(predicted[1] / 2), np.log(predicted[-1]), GRID)
    counts = np.exp(logs)
    f1 = 2 * np.interp(counts, predicted, correct) / (counts + correct[-1])
    if smoothing:
        width = smoothing / (logs[1] - logs[0])
        offsets = np.arange(-min(int(3 * width), GRID), min(int(3 * width), GRID) + 1)
        padded = np.pad(f1, offsets[-1], mode="edge")
        f1 = np.convolve(padded, np.exp(-0.5 * (offsets / width) ** 2), mode="valid")
    return _nearest(cuts[1:], predicted[1:], counts[[f1.argmax()]])


def best_intensity_cuts(
    scores: np.ndarray, weights: np.ndarray, target: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """The cut points with the best Pearson's r to `target`, found one at a time from those by rank.

    An intensity that no row has is never given.
    """
    cuts, (reached, sums) = _candidates(scores, weights, weights * target)
    places = np.abs(reached - shares[:, None] * reached[-1]).argmin(axis=1)
    if len(cuts) <= 2:  # the scores never vary
        return cuts[places]
    sums -= reached * sums[-1] / reached[-1]
    occurs = np.diff([1, *shares, 0]) < 0  # by intensity
    for level in np.tile(np.flatnonzero(occurs[:-1] & occurs[1:]), SWEEPS):
        bounds = np.concatenate([[len(cuts) - 1], places, [0]])
        tried = np.tile(places, (bounds[level] - bounds[level + 2] + 1, 1))
        tried[:, level] = np.arange(bounds[level + 2], bounds[level] + 1)
        # A label's square is the sum of the first so many odd numbers.
        squares = reached[tried] @ [1, 3, 5] - reached[tried].sum(axis=1) ** 2 / reached[-1]
        r = sums[tried].sum(axis=1) / np.sqrt(np.where(squares > 1e-6, squares, np.inf))
        if r.max() > r[places[level] - bounds[level + 2]] + 1e-9:
            places = tried[r.argmax()]
    return cuts[places]


def _candidates(scores: np.ndarray, *amounts: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Every distinct cut point, highest first, and the sum of each amount that reaches it."""
    distinct, rank = np.unique(-scores.astype(np.float64), return_inverse=True)
    cuts = np.concatenate([[np.inf], -(distinct[:-1] + distinct[1:]) / 2, [-np.inf]])
    sums = [np.bincount(rank, amount, minlength=1).cumsum() for amount in amounts]
    return cuts, [np.concatenate([[0], total]) for total in sums]


def _nearest(cuts: np.ndarray, reached: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return cuts[np.abs(reached - wanted[:, None]).argmin(axis=1)]

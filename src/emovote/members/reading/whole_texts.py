"""Fit and score on all of each text, with functions that take in only so much at a time."""

from collections.abc import Callable

import numpy as np

from emovote.members.contract.examples import Examples, from_levels
from emovote.members.reading.pooling import prefers_highest
from emovote.members.reading.reader import Reader


def fit(
    fit_parts: Callable[[Examples], np.ndarray],
    reader: Reader,
    examples: Examples,
    folds: int,
    highest: np.ndarray,
    may_choose: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Out-of-fold scores; and the labels for which the `highest` passage counts.

    A long text teaches in windows, each with the text's labels. Its passages teach nothing, and
    come along only to be scored out of fold.
    """
    if not len(long := reader.long(examples.texts)):
        return fit_parts(examples), highest
    held_out = long[np.isin(examples.fold[long], range(folds))]
    windows = reader.windows(examples.texts, np.arange(len(examples.texts)))
    passages = reader.passages(examples.texts, held_out)
    rows, taught = np.concatenate([windows.owner, passages.owner]), len(windows.texts)
    texts, levels = np.concatenate([windows.texts, passages.texts]), examples.levels[rows]
    levels[taught:] = np.nan
    found = fit_parts(
        Examples(texts, examples.languages[rows], examples.fold[rows], examples.pool[rows], levels)
    )

    scores, by_highest = windows.mean(found[:taught]), passages.highest(found[taught:])
    if may_choose:
        sides = from_levels(examples.levels[held_out]), by_highest, scores[held_out]
        highest = prefers_highest(highest, *(side[..., 0] for side in sides))
    scores[held_out] = np.where(highest[:, None], by_highest, scores[held_out])
    return scores, highest


def score(
    score_parts: Callable[[np.ndarray, np.ndarray], np.ndarray],
    reader: Reader,
    texts: np.ndarray,
    languages: np.ndarray,
    highest: np.ndarray,
) -> np.ndarray:
    """A long text gets its `highest` passage for some labels, and its mean window for the rest."""
    if not len(long := reader.long(texts)):
        return score_parts(texts, languages)
    short = np.setdiff1d(np.arange(len(texts)), long)
    passages = reader.passages(texts, long if highest.any() else long[:0])
    windows = reader.windows(texts, long[:0] if highest.all() else long)
    found = score_parts(
        np.concatenate([texts[short], passages.texts, windows.texts]),
        languages[np.concatenate([short, passages.owner, windows.owner])],
    )
    scores = np.empty((len(texts), *found.shape[1:]), dtype=np.float32)
    ends = np.cumsum([len(short), len(passages.texts)])
    scores[short], of_passages, of_windows = np.split(found, ends)
    if highest.any():
        scores[np.ix_(long, highest)] = passages.highest(of_passages)[:, highest]
    if not highest.all():
        scores[np.ix_(long, ~highest)] = windows.mean(of_windows)[:, ~highest]
    return scores

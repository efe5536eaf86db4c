"""PAI's first round: one stacker learns labels from the members' out-of-fold scores.

Stackers vote too, so they are cross-fitted: each train row is scored by a model that did not
see it, and dev and test rows by the mean of those models.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from emovote.ensemble.stackers import Predictor
from emovote.runtime.params import Settings
from emovote.runtime.progress import progress


class StackingSettings(Settings):
    folds: int = Field(ge=2, le=20)
    pool_languages: bool


@dataclass(frozen=True)
class Rows:
    scores: np.ndarray  # (rows, emotions, members)
    languages: np.ndarray


@dataclass(frozen=True)
class TrainRows(Rows):
    labels: np.ndarray  # (rows, emotions)
    part: np.ndarray  # a member scores a part or skips it: a fold's rows in or outside the pool
    group: np.ndarray  # a random number that equal texts share


def stack(
    fit: Callable[[np.ndarray, np.ndarray], Predictor],
    settings: StackingSettings,
    train: TrainRows,
    new: Rows,
) -> tuple[np.ndarray, np.ndarray]:
    """Scores of (rows, emotions) for `train` and `new`, with one model per emotion."""
    train_features, new_features = _impute(train.scores), _impute(new.scores)
    train_scores = np.full(train_features.shape[:2], np.nan, dtype=np.float32)
    new_scores = np.full(new_features.shape[:2], np.nan, dtype=np.float32)
    usable = _in_shared_parts(train)[:, None] & ~np.isnan(train.labels + train_features[..., 0])
    languages = np.unique(train.languages)
    pools = [languages] if settings.pool_languages else languages[:, None]
    emotions = train.labels.shape[1]

    with progress("Stacking", len(pools) * emotions, "models") as bar:
        for pool in pools:
            train_in_pool, new_in_pool = (
                np.isin(train.languages, pool),
                np.isin(new.languages, pool),
            )
            for emotion in range(emotions):
                rows = train_in_pool & usable[:, emotion]
                new_rows = new_in_pool & ~np.isnan(new_features[:, emotion, 0])
                groups, rank = np.unique(train.group[rows], return_inverse=True)
                if len(groups) >= 2 and new_rows.any():
                    train_scores[rows, emotion], new_scores[new_rows, emotion] = _cross_fit(
                        fit,
                        train_features[rows, emotion],
                        train.labels[rows, emotion],
                        rank % settings.folds,
                        new_features[new_rows, emotion],
                    )
                bar.update()
    return train_scores, new_scores


def _cross_fit(
    fit: Callable[[np.ndarray, np.ndarray], Predictor],
    features: np.ndarray,
    labels: np.ndarray,
    fold: np.ndarray,
    new: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    out_of_fold, by_fold = np.empty_like(labels), []
    for held_out in (fold == k for k in np.unique(fold)):
        taught = labels[~held_out]
        # The boosters fail, or answer wrongly, on labels that never vary.
        predict = fit(features[~held_out], taught) if np.ptp(taught) else _constant(taught[0])
        out_of_fold[held_out] = predict(features[held_out])
        by_fold.append(predict(new))
    return out_of_fold, np.mean(by_fold, axis=0)


def _constant(value: float) -> Predictor:
    return lambda features: np.full(len(features), value)


def _in_shared_parts(train: TrainRows) -> np.ndarray:
    """The rows of the parts that were scored by every member that serves the row's language."""
    answered = ~np.isnan(train.scores).all(axis=1)
    shared = np.zeros(len(answered), dtype=bool)
    for language in np.unique(train.languages):
        own = train.languages == language
        serves = answered[own].any(axis=0)
        for part in np.unique(train.part[own]):
            rows = own & (train.part == part)
            shared[rows] = answered[rows].any(axis=0)[serves].all()
    return shared


def _impute(scores: np.ndarray) -> np.ndarray:
    """A missing score becomes the other members' mean. With no others, it stays missing."""
    present = (~np.isnan(scores)).sum(axis=-1, keepdims=True)
    mean = np.nansum(scores, axis=-1, keepdims=True) / np.where(present, present, np.nan)
    return np.where(np.isnan(scores), mean, scores).astype(np.float32)

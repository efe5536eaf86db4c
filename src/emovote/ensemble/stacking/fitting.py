"""PAI's first round: one stacker learns labels from the members' out-of-fold scores.

Stackers vote too, so they are cross-fitted: each train row is scored by a model that did not
see it, and dev and test rows by the mean of those models.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from pydantic import Field

from emovote.core.params import Settings
from emovote.ensemble.stacking.interface import Arrays
from emovote.runtime.progress import progress

ALL_LANGUAGES = "*"

Fit = Callable[[np.ndarray, np.ndarray], Arrays]
Predict = Callable[[Arrays, np.ndarray], np.ndarray]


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


@dataclass(frozen=True)
class Stacker:
    predict: Predict
    models: dict[tuple[str, int], list[Arrays]]  # by language and emotion: one for each inner fold

    def score(self, new: Rows) -> np.ndarray:
        """(rows, emotions)"""
        features = _impute(new.scores)
        scores = np.full(features.shape[:2], np.nan, dtype=np.float32)
        for (pool, emotion), models in self.models.items():
            rows = _in_pool(new, pool) & ~np.isnan(features[:, emotion, 0])
            if rows.any():
                own = features[rows, emotion]
                scores[rows, emotion] = np.mean([self.apply(m, own) for m in models], axis=0)
        return scores

    def apply(self, model: Arrays, features: np.ndarray) -> np.ndarray:
        if "constant" in model:
            return np.repeat(model["constant"], len(features))
        return self.predict(model, features)

    def to_tensors(self) -> Arrays:
        return {
            f"{pool}/{emotion}/{fold}/{name}": array
            for (pool, emotion), models in self.models.items()
            for fold, model in enumerate(models)
            for name, array in model.items()
        }

    @classmethod
    def from_tensors(cls, predict: Predict, tensors: Arrays) -> "Stacker":
        found: dict[tuple[str, int], dict[int, Arrays]] = {}
        for key, array in tensors.items():
            pool, emotion, fold, name = key.split("/")
            found.setdefault((pool, int(emotion)), {}).setdefault(int(fold), {})[name] = array
        return cls(predict, {key: [own[k] for k in sorted(own)] for key, own in found.items()})


def fit_stacker(
    fit: Fit, predict: Predict, settings: StackingSettings, train: TrainRows
) -> tuple[Stacker, np.ndarray]:
    """One model per emotion and inner fold, and their (rows, emotions) scores out of fold."""
    stacker, features = Stacker(predict, {}), _impute(train.scores)
    out_of_fold = np.full(features.shape[:2], np.nan, dtype=np.float32)
    usable = _in_shared_parts(train)[:, None] & ~np.isnan(train.labels + features[..., 0])
    pools = [ALL_LANGUAGES] if settings.pool_languages else np.unique(train.languages).tolist()
    emotions = range(train.labels.shape[1])

    with progress("Stacking", len(pools) * len(emotions), "models") as bar:
        for pool, emotion in product(pools, emotions):
            rows = np.flatnonzero(_in_pool(train, pool) & usable[:, emotion])
            groups, rank = np.unique(train.group[rows], return_inverse=True)
            fold = rank % settings.folds
            for k in np.unique(fold) if len(groups) >= 2 else []:
                taught, held_out = rows[fold != k], rows[fold == k]
                labels = train.labels[taught, emotion]
                # The boosters fail, or answer wrongly, on labels that never vary.
                varies = np.ptp(labels)
                model = (
                    fit(features[taught, emotion], labels) if varies else {"constant": labels[:1]}
                )
                out_of_fold[held_out, emotion] = stacker.apply(model, features[held_out, emotion])
                stacker.models.setdefault((pool, emotion), []).append(model)
            bar.update()
    return stacker, out_of_fold


def _in_pool(rows: Rows, pool: str) -> np.ndarray:
    return np.ones(len(rows.languages), bool) if pool == ALL_LANGUAGES else rows.languages == pool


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

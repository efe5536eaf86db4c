"""Members that fit one ridge regression per language, each on features of its own."""

from abc import abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from pydantic import PositiveFloat

from emovote.members.contract.examples import Examples, from_levels
from emovote.members.contract.member import Member, MemberSettings
from emovote.members.contract.scorer import LEFT_OUT
from emovote.members.linear.ridge import Features, equal_freedom, fit_ridge
from emovote.runtime.progress import progress

Tensors = dict[str, np.ndarray]

POOLED = "*"  # in the place of a language: one model for them all
SCORING_ROWS = 4096  # at a time, which bounds the memory of the features


class RidgeSettings(MemberSettings):
    alpha: PositiveFloat
    pool_languages: bool = False


S = TypeVar("S", bound=RidgeSettings)


class PerLanguageRidge(Member[S], Generic[S]):
    @property
    def fits_each_language(self) -> bool:
        return f"{POOLED}/bias" not in self.tensors

    def probe_languages(self, known: Iterable[str]) -> list[str]:
        return super().probe_languages(known)[: None if self.fits_each_language else 1]

    def _prepare(self, texts: np.ndarray) -> np.ndarray:
        """Work that is best done for all languages at once. Returns one input per text."""
        return texts

    @abstractmethod
    def _learn_features(self, inputs: np.ndarray, seed: int) -> tuple[Features, Tensors]:
        """One language's training features, and what `_features` needs to make more."""

    @abstractmethod
    def _features(self, inputs: np.ndarray, learnt: Tensors) -> Features: ...

    def _freedom(self, features: Features, labels: np.ndarray, used: np.ndarray) -> np.ndarray:
        """How lightly each weight is penalised: see `ridge.Freedom`."""
        return equal_freedom(features, labels, used)

    def _prior(self, inputs: np.ndarray) -> np.ndarray:
        """What is known of the levels beforehand. The regression learns the rest."""
        return np.zeros((len(inputs), 1, 1), dtype=np.float32)

    def _stored_weights(self, weights: np.ndarray, learnt: Tensors) -> np.ndarray:
        """The weights that go with `_features`, where those differ from the training features."""
        return weights

    def _fit(self, examples: Examples, seed: int, checkpoints: Path) -> np.ndarray:
        inputs = self._prepare(examples.texts)
        scores = self.no_scores(len(inputs))
        prior = np.broadcast_to(self._prior(inputs), examples.levels.shape)
        pools = np.full(len(inputs), POOLED) if self.settings.pool_languages else examples.languages
        # A long text's passages teach nothing, so they must not shape the features either.
        teaches = ~np.isnan(examples.levels).all(axis=(1, 2))
        shape, folds = (-1, *examples.levels.shape[1:]), self.settings.folds
        with progress("Fitting each language", len(inputs), "texts") as bar:
            for language in np.unique(pools[teaches]):
                rows, others = (
                    np.flatnonzero((pools == language) & own) for own in (teaches, ~teaches)
                )
                features, learnt = self._learn_features(inputs[rows], seed)
                targets = (examples.levels[rows] - prior[rows]).reshape(len(rows), -1)
                given = features, targets, examples.fold[rows], folds, self.settings.alpha
                fit = fit_ridge(*given, self._freedom, keep_folds=bool(len(others)))
                scores[rows] = from_levels(fit.out_of_fold.reshape(shape) + prior[rows])
                for fold, model in enumerate([] if fit.by_fold is None else fit.by_fold):
                    weights = self._stored_weights(model[:-1], dict(learnt))
                    for own in _blocks(others[examples.fold[others] == fold]):
                        levels = self._features(inputs[own], learnt) @ weights + model[-1]
                        scores[own] = from_levels(levels.reshape(shape) + prior[own])
                weights = self._stored_weights(fit.weights, learnt)
                learnt["weights"] = from_levels(weights.reshape(shape))
                learnt["bias"] = from_levels(fit.bias.reshape(shape))
                self.tensors |= {f"{language}/{name}": tensor for name, tensor in learnt.items()}
                bar.update(len(rows) + len(others))
        return scores

    def _score(self, texts: np.ndarray, languages: np.ndarray) -> np.ndarray:
        """A language that it never saw gets the mean of all the languages' models, or nothing."""
        inputs = self._prepare(texts)
        total, models = np.zeros((2, *self.no_scores(len(texts)).shape), dtype=np.float32)
        known = sorted(key.partition("/")[0] for key in self.tensors if key.endswith("/weights"))
        if not self.fits_each_language:
            languages = np.full(len(texts), POOLED)
        unseen = ~np.isin(languages, known) & self.reads_unseen_languages
        with progress("Scoring each language", len(known), "languages") as bar:
            for language in known:
                learnt = self.tensors_under(language)
                weights = learnt["weights"].reshape(-1, learnt["bias"].size)
                own = np.flatnonzero(
                    (languages == language) | unseen & (languages != LEFT_OUT + language)
                )
                for rows in _blocks(own):
                    sums = self._features(inputs[rows], learnt) @ weights
                    scores = sums.reshape(len(rows), -1, 2) + learnt["bias"]
                    total[rows] += np.nan_to_num(scores)
                    models[rows] += ~np.isnan(scores)
                bar.update()
        return np.asarray(
            total / np.where(models, models, np.nan) + from_levels(self._prior(inputs)),
            dtype=np.float32,
        )


def _blocks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + SCORING_ROWS] for start in range(0, len(rows), SCORING_ROWS)]

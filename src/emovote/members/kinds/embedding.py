"""The `embedding` kind: a frozen encoder's mean token state, and RBF kernel ridge per language."""

from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import PositiveFloat, PositiveInt
from scipy import linalg

from emovote.core.devices import memory_explained
from emovote.members.backbones.backbone import Backbone, BackboneSettings, check_backbone
from emovote.members.backbones.batches import scoring_batches
from emovote.members.backbones.tokens import token_reader
from emovote.members.linear.per_language import (
    SCORING_ROWS,
    PerLanguageRidge,
    RidgeSettings,
    Tensors,
)
from emovote.members.reading.reader import Reader
from emovote.runtime.progress import progress

JITTER = 1e-3  # keeps the kernel invertible when two landmarks are the same text


class StoredEmbedding(BackboneSettings):
    layer: PositiveInt
    gamma: PositiveFloat


class EmbeddingSettings(StoredEmbedding, RidgeSettings):
    landmarks: PositiveInt

    def check_resources(self) -> None:
        check_backbone(self, self.layer)


class Embedding(PerLanguageRidge[EmbeddingSettings]):
    """Past `landmarks` rows the kernel is Nystrom's approximation, so its cost stays linear."""

    settings_type = EmbeddingSettings
    stored_type = StoredEmbedding

    @cached_property
    def _backbone(self) -> Backbone:
        return Backbone(self.settings, frozen_layers=self.settings.layer)

    @property
    def reader(self) -> Reader:
        return token_reader(self.settings.model, self.settings.max_tokens)

    @memory_explained()
    def _prepare(self, texts: np.ndarray) -> np.ndarray:
        backbone = self._backbone
        places, texts = pd.factorize(texts)  # one text may come in several languages
        tokens = backbone.tokenize(texts)
        vectors = np.empty((len(texts), backbone.width), dtype=np.float32)
        with progress("Embedding", int(tokens.lengths.sum()), "tokens") as bar:
            for batch in scoring_batches(np.arange(len(texts)), tokens.lengths):
                hidden = backbone.run_frozen(tokens, batch)
                vectors[batch.rows] = batch.mean_pool(hidden).cpu().numpy()
                bar.update(batch.tokens)
        return vectors if len(texts) == len(places) else vectors[places]

    def _learn_features(self, inputs: np.ndarray, seed: int) -> tuple[np.ndarray, Tensors]:
        learnt = {"mean": inputs.mean(axis=0), "scale": inputs.std(axis=0) + 1e-6}
        chosen = np.random.default_rng(seed).permutation(len(inputs))[: self.settings.landmarks]
        learnt["landmarks"] = _unit_vectors(inputs[chosen], learnt).astype(np.float16)

        landmarks = learnt["landmarks"].astype(np.float32)
        among_landmarks = self._kernel(landmarks, landmarks).astype(np.float64)
        among_landmarks[np.diag_indices(len(chosen))] += JITTER
        whitening, _ = linalg.lapack.dtrtri(linalg.cholesky(among_landmarks))
        learnt["whitening"] = whitening.astype(np.float32)

        features = np.empty((len(inputs), len(chosen)), dtype=np.float32)
        for start in range(0, len(inputs), SCORING_ROWS):
            rows = slice(start, start + SCORING_ROWS)
            features[rows] = self._features(inputs[rows], learnt) @ learnt["whitening"]
        return features, learnt

    def _stored_weights(self, weights: np.ndarray, learnt: Tensors) -> np.ndarray:
        # The whitening matrix is large; folded into the weights, it need not be kept.
        return learnt.pop("whitening") @ weights

    def _features(self, inputs: np.ndarray, learnt: Tensors) -> np.ndarray:
        return self._kernel(_unit_vectors(inputs, learnt), learnt["landmarks"].astype(np.float32))

    def _kernel(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """exp(-gamma * squared distance), for unit vectors."""
        return np.exp(2 * self.settings.gamma * (left @ right.T - 1))


def _unit_vectors(inputs: np.ndarray, learnt: Tensors) -> np.ndarray:
    standard = (inputs - learnt["mean"]) / learnt["scale"]
    return standard / np.maximum(np.linalg.norm(standard, axis=1, keepdims=True), 1e-6)


MEMBER = Embedding

"""The `embedding` kind: a frozen encoder's mean token state, and RBF kernel ridge per language."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pydantic import PositiveFloat, PositiveInt
from scipy import linalg

from emovote.core.devices import memory_explained
from emovote.members.backbones.attention_head import AttentionHead
from emovote.members.backbones.backbone import Backbone, BackboneSettings, check_backbone
from emovote.members.backbones.batches import scoring_batches
from emovote.members.backbones.start import StartSettings, below, copy_known, read_start
from emovote.members.backbones.tokens import token_reader
from emovote.members.contract.examples import Examples
from emovote.members.linear.per_language import (
    SCORING_ROWS,
    PerLanguageRidge,
    RidgeSettings,
    Tensors,
)
from emovote.members.reading.reader import Reader
from emovote.runtime.progress import progress

JITTER = 1e-3  # keeps the kernel invertible when two landmarks are the same text
TRUST = 0.7  # in the start's probabilities, for the labels that it shares


class StoredEmbedding(BackboneSettings):
    layer: PositiveInt
    gamma: PositiveFloat


class EmbeddingSettings(StoredEmbedding, RidgeSettings, StartSettings):
    landmarks: PositiveInt

    def other_inputs(self) -> str:
        return self.start_hash()

    def check_resources(self) -> None:
        if self.start:
            self.start_file()
        check_backbone(self, self.layer)


class Embedding(PerLanguageRidge[EmbeddingSettings]):
    """Past `landmarks` rows the kernel is Nystrom's approximation, so its cost stays linear."""

    settings_type = EmbeddingSettings
    stored_type = StoredEmbedding

    @cached_property
    def _backbone(self) -> Backbone:
        return Backbone(
            self.settings, self.settings.layer, tuned=self.tensors_under("start layers")
        )

    @cached_property
    def _start_head(self) -> AttentionHead | None:
        if not (own := self.tensors_under("start head")):
            return None
        head = AttentionHead(self._backbone.width, own["known"].size).requires_grad_(False)
        for weight in head.parameters():  # or the other labels' outputs would be random
            weight.zero_()
        copy_known(own, head)
        return head.to(self._backbone.device)

    def _fit(self, examples: Examples, seed: int, checkpoints: Path) -> np.ndarray:
        if self.settings.start:
            path, levels = self.settings.start_file(), examples.levels.shape[2]
            layers, head = read_start(path, self.emotions, levels)
            kept = below(layers, self.settings.layer)
            self.tensors |= {f"start layers/{name}": own for name, own in kept.items()}
            # The head reads the start's top layer alone.
            if len(kept) == len(layers) > len(below(layers, self.settings.layer - 1)):
                self.tensors |= {f"start head/{name}": own for name, own in head.items()}
        return super()._fit(examples, seed, checkpoints)

    def _prior(self, inputs: np.ndarray) -> np.ndarray:
        if not self._start_head:
            return super()._prior(inputs)
        known = self.tensors["start head/known"]
        return np.asarray(TRUST * known * inputs[:, -known.size :].reshape(-1, *known.shape))

    @property
    def reader(self) -> Reader:
        return token_reader(self.settings.model, self.settings.max_tokens)

    @memory_explained()
    def _prepare(self, texts: np.ndarray) -> np.ndarray:
        """Each text's vector, followed by the probabilities of any head that it started from."""
        backbone, head = self._backbone, self._start_head
        places, texts = pd.factorize(texts)  # one text may come in several languages
        tokens = backbone.tokenize(texts)
        width = backbone.width + (head.logits.out_features if head else 0)
        vectors = np.empty((len(texts), width), dtype=np.float32)
        with progress("Embedding", int(tokens.lengths.sum()), "tokens") as bar:
            for batch in scoring_batches(np.arange(len(texts)), tokens.lengths):
                hidden = backbone.run_frozen(tokens, batch)
                known = [head(hidden.float(), batch).sigmoid()] if head else []
                vectors[batch.rows] = torch.cat([batch.mean_pool(hidden), *known], 1).cpu().numpy()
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

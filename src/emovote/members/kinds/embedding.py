"""The `embedding` kind: a frozen encoder's vector for a text, and RBF kernel ridge per language."""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import torch
from pydantic import PositiveFloat, PositiveInt
from scipy import linalg

from emovote.core.devices import after_pass, memory_explained, require_finite
from emovote.members.backbones.architectures import outline, require_first_token_to_see_all
from emovote.members.backbones.attention_head import AttentionHead
from emovote.members.backbones.backbone import Backbone, BackboneSettings
from emovote.members.backbones.batches import SCORING_TOKENS, Batch, scoring_batches
from emovote.members.backbones.layer_counts import Layer, top_layer
from emovote.members.backbones.left_to_model import Prefix, left_to_model
from emovote.members.backbones.passes import Passes
from emovote.members.backbones.pooling import Pooling, pool
from emovote.members.backbones.sentence_models import SentenceModel, project
from emovote.members.backbones.start import StartSettings, below, copy_known, read_start
from emovote.members.backbones.tokens import Tokens, token_reader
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
UNPOOLED = "unpooled tokens"  # among the tensors: how many of the prefix's tokens do not count


class StoredEmbedding(BackboneSettings):
    layer: PositiveInt | None  # None is the top one
    gamma: PositiveFloat


class EmbeddingSettings(StoredEmbedding, RidgeSettings, StartSettings):
    prefix: Prefix = "auto"
    pooling: Pooling = []  # noqa: RUF012 (pydantic copies it)
    layer: Layer = None
    landmarks: PositiveInt

    def resolved(self) -> Self:
        found = left_to_model(self, own_pooling=self.layer is None)
        if self.layer is not None:
            found["layer"] = top_layer(self.layer, self.model, outline(self.model))
        return self.model_copy(update=found)

    def sentence_model(self) -> SentenceModel | None:
        """If its projection applies: to the top layer, pooled in the way that it was made for."""
        own = None if self.layer else SentenceModel(self.model)
        return own if own and own.pooling() == self.pooling else None

    def other_inputs(self) -> str:
        return self.start_hash()

    def check_resources(self) -> None:
        if self.start:
            self.start_file()
        resolved = self.resolved()
        self.check_model(resolved.prefix)
        if "cls" in resolved.pooling:
            require_first_token_to_see_all(self.model)
        if own := resolved.sentence_model():
            own.steps()


class Embedding(PerLanguageRidge[EmbeddingSettings]):
    """Past `landmarks` rows the kernel is Nystrom's approximation, so its cost stays linear."""

    settings_type = EmbeddingSettings
    stored_type = StoredEmbedding

    def __init__(self, settings: EmbeddingSettings, emotions: list[str]) -> None:
        super().__init__(settings.resolved(), emotions)

    @memory_explained()
    def load_base(self) -> None:
        _ = self._backbone

    @cached_property
    def _backbone(self) -> Backbone:
        return Backbone(
            self.settings, self.settings.layer, None, self.tensors_under("start layers")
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
        if sentences := self.settings.sentence_model():
            self.tensors |= {f"projection/{k}": own for k, own in sentences.projection().items()}
            self.tensors[UNPOOLED] = np.array([sentences.unpooled_tokens(self.settings.prefix)])
        if self.settings.start:
            top = self.settings.layer or outline(self.settings.model).depth
            path, levels = self.settings.start_file(), examples.levels.shape[2]
            layers, head = read_start(path, self.emotions, levels)
            kept = below(layers, top)
            self.tensors |= {f"start layers/{name}": own for name, own in kept.items()}
            # The head reads the start's top layer alone.
            if len(kept) == len(layers) > len(below(layers, top - 1)):
                self.tensors |= {f"start head/{name}": own for name, own in head.items()}
        return super()._fit(examples, seed, checkpoints)

    def _prior(self, inputs: np.ndarray) -> np.ndarray:
        if not self._start_head:
            return super()._prior(inputs)
        known = self.tensors["start head/known"]
        return np.asarray(TRUST * known * inputs[:, -known.size :].reshape(-1, *known.shape))

    @property
    def reader(self) -> Reader:
        return token_reader(self.settings.model, self.settings.max_tokens, self.settings.prefix)

    @memory_explained()
    def _prepare(self, texts: np.ndarray) -> np.ndarray:
        """Each text's vector, followed by the probabilities of any head that it started from."""
        places, texts = pd.factorize(texts)  # one text may come in several languages
        tokens = self._backbone.tokenize(texts)
        vectors = Passes(SCORING_TOKENS).run(partial(self._embed, tokens), tokens.lengths.sum())
        return vectors if len(texts) == len(places) else vectors[places]

    def _embed(self, tokens: Tokens, budget: int) -> np.ndarray:
        backbone, head, lengths = self._backbone, self._start_head, tokens.lengths
        projection = self.tensors_under("projection")
        skipped = int(self.tensors[UNPOOLED][0]) if UNPOOLED in self.tensors else 0
        vectors = np.empty((0, 0), dtype=np.float32)
        with progress("Embedding", int(lengths.sum()), "tokens") as bar:
            for batch in scoring_batches(np.arange(len(lengths)), lengths, budget):
                hidden = backbone.run_frozen(tokens, batch)
                pooled = pool(hidden, batch, self.settings.pooling, skipped).cpu()
                require_finite(pooled, backbone.dtype)
                known = [head(hidden.float(), batch).sigmoid().cpu()] if head else []
                found = torch.cat([project(pooled, projection), *known], dim=1).numpy()
                if not vectors.size:
                    vectors = np.empty((len(lengths), found.shape[1]), dtype=np.float32)
                vectors[batch.rows] = found
                after_pass(backbone.device)
                bar.update(batch.tokens)
        return vectors

    def read_tokens(self, texts: np.ndarray) -> Iterator[tuple[Batch, torch.Tensor, np.ndarray]]:
        """For a student: each batch with its token states. Scores would need the languages."""
        tokens = self._backbone.tokenize(texts)
        for batch in scoring_batches(np.arange(len(texts)), tokens.lengths):
            yield batch, self._backbone.run_frozen(tokens, batch), self.no_scores(len(batch.rows))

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

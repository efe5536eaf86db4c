"""The `encoder` kind: one encoder, its upper layers tuned on all languages and both tracks."""

import copy
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from emovote.core.devices import require_finite
from emovote.members.backbones.architectures import outline, require_first_token_to_see_all
from emovote.members.backbones.attention_head import AttentionHead
from emovote.members.backbones.backbone import Backbone, BackboneSettings
from emovote.members.backbones.batches import Batch, scoring_batches
from emovote.members.backbones.frozen_cache import FrozenCache
from emovote.members.backbones.layer_counts import LayerCount, frozen_and_dropped
from emovote.members.backbones.left_to_model import Prefix, left_to_model
from emovote.members.backbones.start import StartSettings, Tensors, below, copy_known, read_start
from emovote.members.contract.examples import Examples
from emovote.members.training import low_rank
from emovote.members.training.network import Inputs, MeanHead, Network, Weights, set_dropout
from emovote.members.training.neural import Neural
from emovote.members.training.optimizer import StoredNetworks, TrainingSettings


class StoredEncoder(StoredNetworks, BackboneSettings):
    frozen_layers: NonNegativeInt
    dropped_layers: NonNegativeInt = 0
    head: Literal["attention", "mean"] = "mean"


class EncoderSettings(StoredEncoder, TrainingSettings, StartSettings):
    prefix: Prefix = "auto"
    frozen_layers: LayerCount
    dropped_layers: LayerCount = 0
    rank: NonNegativeInt = 0
    dropout: float = Field(ge=0, lt=1)
    cache_gb: NonNegativeFloat

    @model_validator(mode="after")
    def _pools_once(self) -> Self:
        if self.head != "mean" and self.pooling not in ([], ["mean"]):
            raise ValueError(f"the head {self.head} does its own pooling. Set head to mean")
        return self

    def resolved(self) -> Self:
        found = left_to_model(self, own_pooling=self.head == "mean")
        found["frozen_layers"], found["dropped_layers"] = frozen_and_dropped(
            self.frozen_layers, self.dropped_layers, self.model, outline(self.model)
        )
        return self.model_copy(update=found)

    def other_inputs(self) -> str:
        return self.start_hash()

    def check_resources(self) -> None:
        super().check_resources()
        if self.start:
            self.start_file()
        resolved = self.resolved()
        self.check_model(resolved.prefix)
        if "cls" in resolved.pooling or str(self.head) in ("cls", "gated"):
            require_first_token_to_see_all(self.model)


class TunedLayers(Network):
    """The part that each fold trains: the upper layers and a head."""

    def __init__(
        self, backbone: Backbone, head: torch.nn.Module, dropout: float = 0, rank: int = 0
    ) -> None:
        super().__init__()
        self.backbone, self.compute_dtype = backbone, backbone.dtype
        self.layers = copy.deepcopy(backbone.upper).requires_grad_(True)
        self.head, self._drops = head, set_dropout(self.layers, dropout)
        self.to(backbone.device)
        self._adapted = bool(rank) and low_rank.suits(self.layers)
        if self._adapted:
            low_rank.adapt(self.layers, rank, backbone)

    def plan(self, steps: int) -> int:
        if self._adapted:
            self.rate_factor = low_rank.rate_factor(steps)
        return super().plan(steps)

    def stored_weights(self) -> Weights:
        return low_rank.merged(self)

    @property
    def has_dropout(self) -> bool:
        in_head = any(isinstance(own, torch.nn.Dropout) and own.p for own in self.head.modules())
        return self._drops or in_head

    def states(self, given: torch.Tensor, batch: Batch) -> torch.Tensor:
        """The top layer's token states, in float32, from what the member's inputs give."""
        return self.backbone.run_upper(self.layers, given, batch).float()

    def forward(self, given: torch.Tensor, batch: Batch) -> torch.Tensor:
        logits: torch.Tensor = self.head(self.states(given, batch), batch)
        return logits


S = TypeVar("S", bound=EncoderSettings)


class Encoder(Neural[S, Backbone], Generic[S]):
    settings_type: ClassVar[type[EncoderSettings]] = EncoderSettings
    stored_type: ClassVar[type[StoredEncoder]] = StoredEncoder

    _start: tuple[Tensors, Tensors] = ({}, {})  # its layers and head, while training

    def _fit(self, examples: Examples, seed: int, checkpoints: Path) -> np.ndarray:
        if self.settings.start:
            path, levels = self.settings.start_file(), examples.levels.shape[2]
            self._start = read_start(path, self.emotions, levels)
            frozen = below(self._start[0], self.settings.frozen_layers)
            self.tensors |= {f"start layers/{name}": own for name, own in frozen.items()}
        return super()._fit(examples, seed, checkpoints)

    def _load_base(self) -> Backbone:
        settings, tuned = self.settings, self._start[0] or self.tensors_under("start layers")
        return Backbone(settings, settings.frozen_layers, settings.dropped_layers, tuned)

    def _initialise(self, head: torch.nn.Module, levels: np.ndarray) -> None:
        super()._initialise(head, levels)
        if self._start[1] and isinstance(head, AttentionHead):
            copy_known(self._start[1], head)

    def _inputs(self, base: Backbone, texts: np.ndarray, training: bool) -> Inputs:
        if not base.splits:
            return base.tokenize(texts)
        cache = FrozenCache(base, texts, max_bytes=self.settings.cache_gb * 1e9 if training else 0)
        if training and cache.kept.all():
            base.drop_frozen()
        return cache

    @property
    def prefix(self) -> str:
        return self.settings.prefix

    def _network(self, base: Backbone, outputs: int) -> TunedLayers:
        return TunedLayers(
            base, self._head(base, outputs), self.settings.dropout, self.settings.rank
        )

    def _scoring_network(self, fold: int) -> TunedLayers:
        return self._frozen_folds[fold]

    @cached_property
    def _frozen_folds(self) -> list[TunedLayers]:
        networks = []
        outputs = self.tensors["taught"].size
        for fold in range(self.settings.folds):
            network = TunedLayers(self._base, self._head(self._base, outputs))
            network.load_weights(self._fold_weights(fold))
            self._base.freeze(network.layers)
            networks.append(network.eval())
        return networks

    @torch.no_grad()
    def read_tokens(self, texts: np.ndarray) -> Iterator[tuple[Batch, torch.Tensor, np.ndarray]]:
        """For a student: each batch, with the first fold's token states and scores."""
        inputs, network = self._inputs(self._base, texts, training=False), self._frozen_folds[0]
        for batch in scoring_batches(np.arange(len(texts)), inputs.lengths):
            states = network.states(inputs(batch), batch)
            require_finite(logits := network.head(states, batch), self._base.dtype)
            yield batch, states, self._to_scores(logits.sigmoid().cpu().numpy())

    def _head(self, base: Backbone, outputs: int) -> torch.nn.Module:
        if self.settings.head == "attention":
            return AttentionHead(base.width, outputs)
        return MeanHead(base.width, outputs, self.settings.pooling)


MEMBER = Encoder

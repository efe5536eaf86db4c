"""The `encoder` kind: one encoder, its upper layers tuned on all languages and both tracks."""

import copy
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Generic, Literal, TypeVar

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt

from emovote.core.devices import mixed_precision
from emovote.members.backbones.attention_head import AttentionHead
from emovote.members.backbones.backbone import (
    Backbone,
    BackboneSettings,
    check_backbone,
    run_layers,
)
from emovote.members.backbones.batches import Batch
from emovote.members.backbones.frozen_cache import FrozenCache
from emovote.members.backbones.start import StartSettings, Tensors, below, copy_known, read_start
from emovote.members.contract.examples import Examples
from emovote.members.training.network import MeanHead, Network
from emovote.members.training.neural import Neural
from emovote.members.training.optimizer import StoredNetworks, TrainingSettings


class StoredEncoder(StoredNetworks, BackboneSettings):
    frozen_layers: NonNegativeInt
    dropped_layers: NonNegativeInt = 0
    head: Literal["attention", "mean"] = "mean"


class EncoderSettings(StoredEncoder, TrainingSettings, StartSettings):
    dropout: float = Field(ge=0, lt=1)
    cache_gb: NonNegativeFloat

    def other_inputs(self) -> str:
        return self.start_hash()

    def check_resources(self) -> None:
        super().check_resources()
        if self.start:
            self.start_file()
        check_backbone(self, self.frozen_layers + self.dropped_layers)


class TunedLayers(Network):
    """The part that each fold trains: the upper layers and a head."""

    def __init__(self, backbone: Backbone, head: torch.nn.Module, dropout: float) -> None:
        super().__init__()
        self.compute_dtype = backbone.dtype
        self.layers = copy.deepcopy(backbone.upper).requires_grad_(True)
        self.head = head
        for module in self.layers.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = dropout
        self.to(backbone.device)

    def forward(self, hidden: torch.Tensor, batch: Batch) -> torch.Tensor:
        with mixed_precision(hidden.device, self.compute_dtype):
            hidden = run_layers(self.layers, hidden.to(self.compute_dtype), batch)
        logits: torch.Tensor = self.head(hidden.float(), batch)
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

    def _inputs(self, base: Backbone, texts: np.ndarray, training: bool) -> FrozenCache:
        cache = FrozenCache(base, texts, max_bytes=self.settings.cache_gb * 1e9 if training else 0)
        if training and cache.kept.all():
            base.drop_frozen()
        return cache

    def _network(self, base: Backbone, outputs: int) -> TunedLayers:
        return TunedLayers(base, self._head(base, outputs), self.settings.dropout)

    def _scoring_network(self, fold: int) -> Network:
        return self._frozen_folds[fold]

    @cached_property
    def _frozen_folds(self) -> list[Network]:
        networks: list[Network] = []
        outputs = self.tensors["taught"].size
        for fold in range(self.settings.folds):
            network = TunedLayers(self._base, self._head(self._base, outputs), dropout=0)
            network.load_weights(self._fold_weights(fold))
            self._base.freeze(network.layers)
            networks.append(network.eval())
        return networks

    def _head(self, base: Backbone, outputs: int) -> torch.nn.Module:
        kind = AttentionHead if self.settings.head == "attention" else MeanHead
        return kind(base.width, outputs)


MEMBER = Encoder

"""The `bert` kind: `encoder` with the second paper's heads, and its way of stopping on dev."""

from typing import Literal, Self

import numpy as np
import pandas as pd
import torch
from pydantic import model_validator
from torch import nn

from emovote.core import tables
from emovote.members.backbones.backbone import Backbone, run_layers
from emovote.members.backbones.batches import Batch
from emovote.members.backbones.pooling import pool
from emovote.members.kinds.encoder import Encoder, EncoderSettings, StoredEncoder
from emovote.members.training.network import MeanHead
from emovote.runtime.errors import EmovoteError

GRU_WIDTH = 128  # each way; the paper gives none

Head = Literal["gated", "cls", "attention", "mean"]


class StoredBert(StoredEncoder):
    head: Head  # type: ignore[assignment]


class BertSettings(EncoderSettings):
    head: Head  # type: ignore[assignment]
    stop_on: Literal["fold", "dev"]

    @property
    def scores_out_of_fold(self) -> bool:
        return self.stop_on == "fold"

    @model_validator(mode="after")
    def _one_model_takes_all_of_train(self) -> Self:
        if self.stop_on == "dev" and self.folds > 1:
            raise ValueError("stop_on: dev trains one model on all of train, so folds must be 1")
        return self


class GatedHead(nn.Module):
    """Section 3.1: a gate mixes [CLS] with the emotion names that the text attends to."""

    names: torch.Tensor

    def __init__(self, names: torch.Tensor, outputs: int) -> None:
        super().__init__()
        width = names.shape[1]
        self.register_buffer("names", names)
        self.gru = nn.GRU(width, GRU_WIDTH, bidirectional=True)
        self.gate = nn.Linear(2 * width + 2 * GRU_WIDTH, width)
        self.from_text = nn.Linear(width, width)
        self.from_names = nn.Linear(width, width)
        self.classifier = nn.Sequential(
            *(nn.Linear(width, width // 2), nn.ReLU()),
            *(nn.Linear(width // 2, width // 4), nn.ReLU()),
            *(nn.Linear(width // 4, width // 8), nn.ReLU()),
            nn.Linear(width // 8, outputs),
        )

    def forward(self, hidden: torch.Tensor, batch: Batch) -> torch.Tensor:
        cls = pool(hidden, batch, ["cls"])
        texts = hidden.split([length for count, length in batch.blocks for _ in range(count)])
        _, last = self.gru(nn.utils.rnn.pack_sequence(list(texts), enforce_sorted=False))
        context = (cls @ self.names.T / cls.shape[1] ** 0.5).softmax(dim=1) @ self.names
        gate = self.gate(torch.cat([cls, context, *last], dim=1)).sigmoid()  # equation 2
        fused = gate * self.from_text(cls) + (1 - gate) * self.from_names(context)  # equation 3
        logits: torch.Tensor = self.classifier(fused)
        return logits


class Bert(Encoder[BertSettings]):
    settings_type = BertSettings
    stored_type = StoredBert

    def training_rows(self, train: pd.DataFrame) -> pd.DataFrame:
        """To stop on dev, its labelled rows become the one held-out fold."""
        rows = super().training_rows(train)
        if self.settings.stop_on == "fold":
            return rows
        if tables.facts_of(train).cross_validated:
            raise EmovoteError(
                "this member stops on dev, and a cross-validated table has none of its own. "
                "Set its stop_on to fold, or split.cross_validate_below to 0."
            )
        dev = tables.read_split("dev").query("fold >= 0")
        rows = pd.concat([rows.assign(fold=1), dev.assign(fold=0)], ignore_index=True)
        rows.attrs = train.attrs
        return rows

    def _load_base(self) -> Backbone:
        base = super()._load_base()
        if self.settings.head == "gated":
            self._names = _encode(base, self.emotions)
        return base

    def _head(self, base: Backbone, outputs: int) -> nn.Module:
        if self.settings.head == "gated":
            return GatedHead(self._names, outputs)
        if self.settings.head == "cls":  # sections 4 and 5.3
            return MeanHead(base.width, outputs, ["cls"])
        return super()._head(base, outputs)


@torch.no_grad()
def _encode(backbone: Backbone, names: list[str]) -> torch.Tensor:
    """Each name's mean state in the untuned model."""
    tokens = backbone.tokenize(np.array(names, dtype=object))
    batch = Batch.of(np.arange(len(names)), tokens.lengths)
    given = backbone.run_frozen(tokens, batch) if backbone.splits else tokens(batch)
    if not backbone.own:  # in float32, on the CPU, where the upper layers are kept
        hidden = run_layers(backbone.upper, given.to("cpu", torch.float32), batch)
    else:
        hidden = backbone.run_upper(backbone.upper.to(backbone.device), given, batch)
        backbone.upper.cpu()
    return pool(hidden, batch, ["mean"]).cpu()


MEMBER = Bert

"""A pretrained BERT-style encoder, run layer by layer on batches without padding."""

import copy
from collections.abc import Iterable

import numpy as np
import torch
import transformers

from emovote.core.devices import pick_device, pick_dtype
from emovote.core.hub import load_model, load_tokenizer
from emovote.members.backbones import int8
from emovote.members.backbones.attention import blockwise_attention
from emovote.members.backbones.batches import Batch
from emovote.members.backbones.pretrained import PretrainedSettings
from emovote.members.backbones.tokens import Tokens
from emovote.runtime.errors import EmovoteError

# These share BERT's module layout, and keep positions out of the attention.
ARCHITECTURES = ("bert", "roberta", "xlm-roberta", "camembert")


class BackboneSettings(PretrainedSettings):
    int8: bool = False


def check_backbone(settings: PretrainedSettings, layers_needed: int) -> None:
    config = settings.checked_config(ARCHITECTURES)
    first_position = 0 if config.model_type == "bert" else 2
    settings.require_room(config.max_position_embeddings - first_position)
    if layers_needed > config.num_hidden_layers:
        raise EmovoteError(
            f"{settings.model} has {config.num_hidden_layers} layers, not {layers_needed}."
        )


class Backbone:
    def __init__(
        self,
        settings: BackboneSettings,
        frozen_layers: int,
        dropped_layers: int = 0,
        tuned: dict[str, np.ndarray] | None = None,
    ) -> None:
        """`tuned` are weights that replace those of its layers."""
        self.tokenizer = load_tokenizer(settings.model)
        model = load_model(
            transformers.AutoModel,
            settings.model,
            dtype=torch.float32,
            attn_implementation=blockwise_attention(),
        )
        self.max_tokens = settings.max_tokens
        self.device = pick_device()
        self.dtype = pick_dtype(settings.precision, self.device)
        self.int8 = settings.int8 and int8.is_quick_on(self.device, self.dtype)
        self.width: int = model.config.hidden_size
        model.eval().requires_grad_(False)
        _replace(model.encoder.layer, tuned or {}, settings.model)
        self.embeddings = model.embeddings.to(self.device)
        self.frozen = self.freeze(model.encoder.layer[:frozen_layers])
        self.upper = model.encoder.layer[
            frozen_layers : model.config.num_hidden_layers - dropped_layers
        ]

    def freeze(self, layers: torch.nn.ModuleList) -> torch.nn.ModuleList:
        """Put layers that will train no more into their quickest form, in place."""
        if self.int8:
            int8.quantise(layers)
        return layers.to(self.device, self.dtype)

    def drop_frozen(self) -> None:
        """Free the embeddings and frozen layers, which are most of a multilingual model."""
        del self.embeddings, self.frozen
        self.upper = copy.deepcopy(self.upper)  # or the whole weights file would stay mapped

    def tokenize(self, texts: np.ndarray) -> Tokens:
        return Tokens(self.tokenizer, texts, self.max_tokens, self.device)

    @torch.no_grad()
    def run_frozen(self, tokens: Tokens, batch: Batch) -> torch.Tensor:
        """The last frozen layer's output: (tokens, width)."""
        blocks = batch.split(tokens(batch))
        hidden = torch.cat([self.embeddings(block).flatten(0, 1) for block in blocks])
        return run_layers(self.frozen, hidden.to(self.dtype), batch)


def _replace(layers: torch.nn.Module, tuned: dict[str, np.ndarray], model: str) -> None:
    own = layers.state_dict()
    if any(name not in own or own[name].shape != weight.shape for name, weight in tuned.items()):
        raise EmovoteError(f"this member's start was not tuned from {model}.")
    weights = {name: torch.from_numpy(weight).float() for name, weight in tuned.items()}
    layers.load_state_dict(weights, strict=False, assign=True)


def run_layers(
    layers: Iterable[torch.nn.Module], hidden: torch.Tensor, batch: Batch
) -> torch.Tensor:
    hidden = hidden[None]
    for layer in layers:
        hidden = layer(hidden, batch=batch)
    return hidden[0]

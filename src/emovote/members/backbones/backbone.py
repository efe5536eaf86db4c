"""A pretrained encoder, as frozen layers and the upper ones that a member may tune."""

import copy
from collections.abc import Iterable
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import BeforeValidator, TypeAdapter, ValidationError

from emovote.core.devices import mixed_precision, pick_device, pick_dtype, start_on
from emovote.core.hub import load_tokenizer
from emovote.members.backbones import architectures, int8
from emovote.members.backbones.batches import Batch
from emovote.members.backbones.own_forward import OwnForward, token_states
from emovote.members.backbones.pooling import Pooling
from emovote.members.backbones.pretrained import PretrainedSettings
from emovote.members.backbones.tokens import Tokens
from emovote.runtime.errors import EmovoteError
from emovote.runtime.progress import note


def _flag(value: object) -> object:
    """Only a stored member says `rotated`, so an error need not mention it."""
    try:
        return value if value == "rotated" else TypeAdapter(bool).validate_python(value)
    except ValidationError:
        raise ValueError("should be true or false") from None


class BackboneSettings(PretrainedSettings):
    int8: Annotated[bool | Literal["rotated"], BeforeValidator(_flag)] = False
    prefix: str = ""
    pooling: Pooling = ["mean"]  # noqa: RUF012 (pydantic copies it)


class Backbone:
    """BERT and its like run layer by layer here. Any other model runs through `OwnForward`."""

    def __init__(
        self,
        settings: BackboneSettings,
        frozen_layers: int | None,
        dropped_layers: int | None = 0,
        tuned: dict[str, np.ndarray] | None = None,
    ) -> None:
        """None is all the layers that are left. `tuned` are weights that replace theirs."""
        architecture = architectures.architecture(settings.model)
        by_layer = architecture in architectures.LAYER_BY_LAYER
        self.max_tokens, self.prefix = settings.max_tokens, settings.prefix
        self.device = pick_device()
        self.dtype = pick_dtype(settings.precision, self.device, architecture)
        # Other models have a few huge states, beside which 8 bits leave little of the rest.
        self.int8 = bool(settings.int8) and by_layer and int8.is_quick_on(self.device, self.dtype)
        self.rotated = settings.int8 == "rotated"
        start_on(self.device, self.dtype, settings.model, "int8" * self.int8)
        if self.prefix:
            note(f"Each text gets the prefix {self.prefix!r}.")

        self.tokenizer = load_tokenizer(settings.model)
        model = architectures.load_text_model(settings.model, self.device, dtype=torch.float32)
        depth = architectures.depth_of(model.config)
        frozen_layers = depth if frozen_layers is None else frozen_layers
        kept = frozen_layers if dropped_layers is None else depth - dropped_layers
        self.width = _width(model, settings.model)
        slots = architectures.layer_slots(model, kept)
        layers = torch.nn.ModuleList(getattr(*slot) for slot in slots)
        _replace(layers, tuned or {}, depth, settings.model)
        frozen = len(slots) if frozen_layers == kept else frozen_layers
        self.own = None if by_layer else OwnForward(model, slots, frozen, self.dtype)
        self.frozen, self.upper = self.freeze(layers[:frozen]), layers[frozen:]
        if self.own:
            self.own.move_frozen(self.device)
        else:
            self.embeddings = model.embeddings.to(self.device)

    @property
    def splits(self) -> bool:
        """Whether `run_upper` takes `run_frozen`'s output. If not, it takes the token ids."""
        return not self.own or self.own.splits

    @property
    def stored_dtype(self) -> torch.dtype:
        """For `run_frozen`'s output. Only BERT's states are sure to be within float16's range."""
        if not self.own:
            return torch.float16
        return torch.bfloat16 if self.dtype == torch.bfloat16 else torch.float32

    def freeze(self, layers: torch.nn.ModuleList) -> torch.nn.ModuleList:
        """Put layers that will train no more into their quickest form, in place."""
        if self.int8:
            int8.quantise(layers, self.rotated)
        if not self.own:
            return layers.to(self.device, self.dtype)
        for module in layers.modules():  # its norms and the sums between layers stay in float32
            if isinstance(module, torch.nn.Linear):
                module.to(self.dtype)
        return layers.to(self.device)

    def drop_frozen(self) -> None:
        """Free the embeddings and frozen layers, which are most of a multilingual model."""
        if not self.own:
            del self.embeddings, self.frozen
            self.upper = copy.deepcopy(self.upper)  # or the whole weights file would stay mapped

    def tokenize(self, texts: np.ndarray) -> Tokens:
        return Tokens(self.tokenizer, texts, self.max_tokens, self.device, self.prefix)

    @torch.no_grad()
    def run_frozen(self, tokens: Tokens, batch: Batch) -> torch.Tensor:
        """The last frozen layer's output: (tokens, width)."""
        if self.own:
            return self.own.run_frozen(tokens(batch), batch)
        blocks = batch.split(tokens(batch))
        hidden = torch.cat([self.embeddings(block).flatten(0, 1) for block in blocks])
        return run_layers(self.frozen, hidden.to(self.dtype), batch)

    def run_upper(
        self, layers: torch.nn.ModuleList, given: torch.Tensor, batch: Batch
    ) -> torch.Tensor:
        """The model's output, with `layers` in the place of `upper`: (tokens, width)."""
        if self.own:
            return self.own.run_upper(layers, given, batch)
        with mixed_precision(given.device, self.dtype):
            return run_layers(layers, given.to(self.dtype), batch)


@torch.no_grad()
def _width(model: Any, name: str) -> int:
    """An unknown architecture is tried on a few tokens."""
    if model.config.model_type in architectures.RESUMABLE:
        return int(model.config.hidden_size)
    batch = Batch(np.arange(1), [(1, 16)])
    try:
        _, width = token_states(model, torch.arange(batch.tokens), batch).shape
    except (AttributeError, RuntimeError, TypeError, ValueError) as error:
        raise EmovoteError(f"{name} gives no state for each token of a text ({error}).") from error
    return width


def _replace(
    layers: torch.nn.ModuleList, tuned: dict[str, np.ndarray], depth: int, model: str
) -> None:
    own, cut_off = layers.state_dict(), tuple(f"{n}." for n in range(len(layers), depth))
    tuned = {name: weight for name, weight in tuned.items() if not name.startswith(cut_off)}
    if any(name not in own or own[name].shape != weight.shape for name, weight in tuned.items()):
        raise EmovoteError(f"this member's start was not tuned from {model}.")
    weights = {name: torch.from_numpy(weight).float() for name, weight in tuned.items()}
    layers.load_state_dict(weights, strict=False, assign=True)


def run_layers(
    layers: Iterable[torch.nn.Module], hidden: torch.Tensor, batch: Batch
) -> torch.Tensor:
    """For the architectures that run layer by layer."""
    hidden = hidden[None]
    for layer in layers:
        hidden = layer(hidden, batch=batch)
    return hidden[0]

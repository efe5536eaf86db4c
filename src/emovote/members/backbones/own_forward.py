"""Run any model through its own `forward`, so that no text's states depend on its batch."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from emovote.core.devices import mixed_precision
from emovote.members.backbones.architectures import PACKED, PADDED, RESUMABLE, Slot
from emovote.members.backbones.batches import Batch
from emovote.members.backbones.padding import padding_for


def token_states(model: Any, ids: torch.Tensor, batch: Batch, causal: bool = False) -> torch.Tensor:
    """Its last states: (tokens, width). A `causal` model cannot see padding on the right."""
    return _in_calls(model, batch, lambda own, **options: model(own, **options)[0], [ids], causal)


def _in_calls(
    model: Any,
    batch: Batch,
    call: Callable[..., torch.Tensor],
    packed: list[torch.Tensor],
    causal: bool = False,
) -> torch.Tensor:
    """`call` gets the `packed` tensors as (texts, length, ...), and the model's options."""
    architecture, device = model.config.model_type, packed[0].device
    if architecture in PACKED:
        positions = torch.from_numpy(batch.positions).to(device)[None]
        return call(*(part[None] for part in packed), position_ids=positions, batch=batch)[0]
    if (causal or architecture in PADDED) and (padding := padding_for(batch, device)):
        return padding.unpad(call(*map(padding.pad, packed), attention_mask=padding.real.long()))
    blocks = zip(*map(batch.split, packed), strict=True)
    return torch.cat(
        [call(*block, attention_mask=torch.ones_like(block[0])).flatten(0, 1) for block in blocks]
    )


class _Reached(Exception):
    """Ends a `forward` early, with the states so far."""


class OwnForward:
    """A model whose upper layers are each fold's own. They are put in for the length of a call."""

    def __init__(self, model: Any, slots: list[Slot], frozen: int, dtype: torch.dtype) -> None:
        self.model, self.dtype = model, dtype
        self.lower = [getattr(*slot) for slot in slots[:frozen]]
        self.upper = slots[frozen:]
        # DeBERTa-v2 may follow its first layer with a convolution over the embeddings.
        first = int(bool(getattr(model.config, "conv_kernel_size", 0)))
        # Whether `run_frozen` has anything to give. If not, `run_upper` starts from the ids.
        self.splits = not self.upper or (frozen > first and model.config.model_type in RESUMABLE)
        self._extras: int | None = None  # how many values a layer returns beside its states

    def move_frozen(self, device: torch.device) -> None:
        with self._holding(torch.nn.Identity() for _ in self.upper):
            self.model.to(device)

    def run_frozen(self, ids: torch.Tensor, batch: Batch) -> torch.Tensor:
        """What the first upper layer takes in; or with none, the model's output."""
        with mixed_precision(ids.device, self.dtype):
            if not self.upper:
                return token_states(self.model, ids, batch)
            first = getattr(*self.upper[0])
            with (
                first.register_forward_pre_hook(_stop),
                self.lower[0].register_forward_hook(self._note_form),
            ):
                return _in_calls(self.model, batch, self._until_stopped, [ids])

    def run_upper(
        self, layers: Iterable[torch.nn.Module], given: torch.Tensor, batch: Batch
    ) -> torch.Tensor:
        """`given` is `run_frozen`'s output, or if the model does not split, the ids."""
        if not self.upper:
            return given
        with mixed_precision(given.device, self.dtype), self._holding(layers):
            if not self.splits:
                return token_states(self.model, given, batch)
            # The model still works out its masks and positions, which need no real ids.
            ids = torch.zeros(len(given), dtype=torch.long, device=given.device)
            return _in_calls(self.model, batch, self._resumed, [ids, given.float()])

    def _until_stopped(self, ids: torch.Tensor, **options: Any) -> torch.Tensor:
        try:
            self.model(ids, **options)
        except _Reached as reached:
            states: torch.Tensor = reached.args[0]
        return states

    def _note_form(self, layer: torch.nn.Module, given: tuple, output: Any) -> None:
        self._extras = len(output) - 1 if isinstance(output, tuple) else None

    def _resumed(self, ids: torch.Tensor, hidden: torch.Tensor, **options: Any) -> torch.Tensor:
        """Each frozen layer answers at once, with what the last of them would give."""
        answer = hidden if self._extras is None else (hidden, *[None] * self._extras)
        try:
            for layer in self.lower:
                layer.forward = partial(_answer, answer)
            states: torch.Tensor = self.model(ids, **options)[0]
            return states
        finally:
            for layer in self.lower:
                del layer.forward

    @contextmanager
    def _holding(self, layers: Iterable[torch.nn.Module]) -> Iterator[None]:
        before = [getattr(*slot) for slot in self.upper]
        try:
            for slot, layer in zip(self.upper, layers, strict=True):
                setattr(*slot, layer)
            yield
        finally:
            for slot, layer in zip(self.upper, before, strict=True):
                setattr(*slot, layer)


def _stop(layer: torch.nn.Module, given: tuple) -> None:
    raise _Reached(given[0])


def _answer(answer: Any, *_: Any, **__: Any) -> Any:
    return answer

"""What the training loop asks of a model, and of its inputs."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch

from emovote.members.backbones.batches import Batch
from emovote.members.backbones.pooling import pool

Weights = dict[str, torch.Tensor]


class Inputs(Protocol):
    """A list of texts, as a network reads them."""

    lengths: np.ndarray

    def __call__(self, batch: Batch) -> torch.Tensor: ...


class Network(torch.nn.Module):
    """`forward(inputs(batch), batch)` gives (texts, outputs) logits. The hooks are for AdaLoRA."""

    head: torch.nn.Module  # it has a learning rate of its own
    rate_factor = 1.0  # for the learning rate of the rest
    compute_dtype = torch.float32

    @property
    def has_dropout(self) -> bool:
        """If so, how a step is cut into passes decides which states are dropped."""
        return False

    def save_memory(self) -> bool:
        """From now on, spend time to save memory. False if it has no way left to."""
        return False

    def trainable(self) -> dict[str, torch.nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def weights(self) -> Weights:
        """A copy of all that training changes, on the CPU, so that any machine can load it."""
        return {name: w.detach().to("cpu", copy=True) for name, w in self.trainable().items()}

    def stored_weights(self) -> Weights:
        """The same, as a network that only scores takes them."""
        return self.weights()

    @torch.no_grad()
    def load_weights(self, weights: Weights) -> None:
        for name, weight in self.trainable().items():
            weight.copy_(weights[name])

    def plan(self, steps: int) -> int:
        """Learn the length of training. Returns the step before which no epoch may be kept."""
        return 0

    def penalty(self) -> torch.Tensor | None:
        """A regulariser to add to each step's loss."""
        return None

    def after_step(self, step: int) -> None:
        """Called after the optimizer, while the gradients are still there. Steps count from 1."""

    def status(self) -> dict[str, float]:
        """Further columns for the training curve."""
        return {}

    def hook_state(self) -> dict[str, Any]:
        """What the hooks need in order to resume."""
        return {}

    def load_hook_state(self, state: dict[str, Any]) -> None:
        pass


def set_dropout(layers: torch.nn.Module, rate: float) -> bool:
    """Wherever the model has any. Returns whether states are then dropped."""
    found = False
    for module in layers.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p, found = rate, True
        for name, value in list(vars(module).items()):  # some models hold the rate alone
            if name.endswith("dropout") and isinstance(value, float) and value:
                setattr(module, name, rate)
                found = True
            elif name.endswith("layerdrop"):
                setattr(module, name, 0.0)
    return found and rate > 0


class MeanHead(torch.nn.Linear):
    """A linear layer on the mean of a text's token states, or on another `pooling` of them."""

    def __init__(self, width: int, outputs: int, pooling: Sequence[str] = ("mean",)) -> None:
        super().__init__(width * len(pooling), outputs)
        self.pooling = pooling

    def forward(self, hidden: torch.Tensor, batch: Batch) -> torch.Tensor:  # type: ignore[override]
        return super().forward(pool(hidden, batch, self.pooling))

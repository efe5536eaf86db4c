"""Tune linear layers by a change of low rank (LoRA), which ends up merged into their weights.

The pretrained weights stay fixed, so they need no gradient, which is a third of a step's products.
The other two thirds can then run in int8, which peft's layers cannot do on a CPU.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn.functional import linear, pad

from emovote.members.backbones.backbone import Backbone
from emovote.members.backbones.int8 import Int8Linear
from emovote.members.training.network import Weights

# With these two, a learning rate that suits whole weights suits changes of any rank.
RATE_FACTOR = 10
ALPHA = 32
STEPS_AT_FULL_RATE = 500

Product = Callable[[torch.Tensor], torch.Tensor]


def rate_factor(steps: int) -> float:
    """Adam's noise grows a change as the root of the steps. One that outgrows the pretrained
    weights makes the network collapse, so a longer training gets a lower rate.
    """
    return RATE_FACTOR * min(1.0, math.sqrt(STEPS_AT_FULL_RATE / max(steps, 1)))


def suits(layers: torch.nn.Module) -> bool:
    """Whether most weights are in plain linear layers. GPT-2's are not, and nor are experts."""
    plain = sum(own.weight.numel() for own in layers.modules() if type(own) is torch.nn.Linear)
    return 2 * plain > sum(own.numel() for own in layers.parameters())


def adapt(layers: torch.nn.Module, rank: int, base: Backbone) -> None:
    """Replace every plain linear layer. Of the other weights, only biases and norms train."""
    for weight in layers.parameters(recurse=False):
        weight.requires_grad_(weight.ndim < 2)
    for name, child in layers.named_children():
        if type(child) is torch.nn.Linear:
            setattr(layers, name, LowRankLinear(child, rank, base))
        elif not isinstance(child, LowRankLinear):  # some models use one module in several places
            adapt(child, rank, base)


@torch.no_grad()
def merged(layers: torch.nn.Module) -> Weights:
    """On the CPU, and named as they were before `adapt`."""
    weights = {name: own.to("cpu", copy=True) for name, own in layers.named_parameters()}
    for path, module in layers.named_modules():
        if isinstance(module, LowRankLinear):
            del weights[f"{path}.up"], weights[f"{path}.down"]
            weights[f"{path}.weight"].addmm_(module.scaled_up().cpu(), module.down.cpu())
    return weights


class LowRankLinear(torch.nn.Module):
    def __init__(self, fixed: torch.nn.Linear, rank: int, base: Backbone) -> None:
        super().__init__()
        self.weight, self.bias = fixed.weight.requires_grad_(False), fixed.bias
        self.dtype, (outputs, inputs) = base.dtype, self.weight.shape
        # Drawn on the CPU, so that a seed means the same on any device.
        down = torch.empty(rank, inputs).uniform_(-(inputs**-0.5), inputs**-0.5)
        self.down = torch.nn.Parameter(down.to(self.weight.device))
        self.up = torch.nn.Parameter(self.weight.new_zeros(outputs, rank))
        self.products: tuple[Product, Product]
        if base.int8:
            self.products = Int8Linear(self.weight, rotated=base.rotated), Int8Linear(self.weight.T)
        else:
            weight = self.weight.to(base.dtype)
            self.products = partial(linear, weight=weight), partial(linear, weight=weight.T)

    def scaled_up(self) -> torch.Tensor:
        return self.up * (ALPHA / len(self.down))

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        up = self.scaled_up()
        if self.bias is not None:  # as one more column, which spares two passes over the output
            up = torch.cat([up, self.bias[:, None]], dim=1)
        parts = (own.to(self.dtype) for own in (hidden.flatten(0, -2), self.down, up))
        found: torch.Tensor = _Adapted.apply(*parts, *self.products)
        return found.unflatten(0, hidden.shape[:-1])


class _Adapted(torch.autograd.Function):
    """`ahead` multiplies by the fixed weights, and `back` by their transpose."""

    @staticmethod
    def forward(
        ctx: Any,
        hidden: torch.Tensor,
        down: torch.Tensor,
        up: torch.Tensor,
        ahead: Product,
        back: Product,
    ) -> torch.Tensor:
        narrow, ctx.back = pad(hidden @ down.T, (0, up.shape[1] - len(down)), value=1), back
        ctx.save_for_backward(hidden, narrow, down, up)
        return ahead(hidden).addmm_(narrow, up.T)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        hidden, narrow, down, up = ctx.saved_tensors
        gradient = gradient.contiguous()
        at_narrow = gradient @ up[:, : len(down)].contiguous()
        at_hidden = ctx.back(gradient).addmm_(at_narrow, down) if ctx.needs_input_grad[0] else None
        return at_hidden, at_narrow.T @ hidden, (narrow.T @ gradient).T, None, None

"""Muon for a student's matrices, and AdamW for the rest.

Muon evens out the directions of each matrix's step. torch's own always computes that in bfloat16,
which takes seconds a step on a processor that has none.
"""

from typing import Any

import torch

from emovote.student.network import Network

MOMENTUM = 0.9
WEIGHT_DECAY = 0.01
ADAM_SHARE = 0.5  # of the learning rate
ADAM_SIZE = 0.2  # of the entries of AdamW's usual step, which Muon's are scaled to
QUINTIC = (3.4445, -4.775, 2.0315)  # Jordan's: it takes any singular value to near 1
ITERATIONS = 4


class Optimizer:
    def __init__(self, network: Network, rate: float, dtype: torch.dtype) -> None:
        self.rate, self.dtype, self.weights = rate, dtype, list(network.parameters())
        layers = [own for own in network.modules() if isinstance(own, torch.nn.Linear)]
        self.matrices = [own.weight for own in layers if own is not network.head]
        self.momenta = [torch.zeros_like(own) for own in self.matrices]
        others = [own for own in self.weights if not any(own is m for m in self.matrices)]
        self.adam = torch.optim.AdamW(
            others, betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True
        )

    @torch.no_grad()
    def step(self, share: float) -> None:
        """At that `share` of the learning rate. It clears the gradients."""
        rate = self.rate * share
        torch.nn.utils.clip_grad_norm_(self.weights, 1.0)
        self.adam.param_groups[0]["lr"] = rate * ADAM_SHARE
        self.adam.step()
        for matrix, momentum in zip(self.matrices, self.momenta, strict=True):
            assert matrix.grad is not None
            momentum.lerp_(matrix.grad, 1 - MOMENTUM)
            step = evened(matrix.grad.lerp_(momentum, MOMENTUM).to(self.dtype))
            matrix.mul_(1 - rate * WEIGHT_DECAY)
            matrix.add_(step, alpha=-rate * ADAM_SIZE * max(matrix.shape) ** 0.5)
        for weight in self.weights:
            weight.grad = None

    def state(self) -> dict[str, Any]:
        return {"adam": self.adam.state_dict(), "momenta": self.momenta}

    def load_state(self, state: dict[str, Any]) -> None:
        self.adam.load_state_dict(state["adam"])
        for own, stored in zip(self.momenta, state["momenta"], strict=True):
            own.copy_(stored)


def evened(matrix: torch.Tensor) -> torch.Tensor:
    """The same singular vectors, with values near 1: by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return evened(matrix.T).T
    linear, cubic, quintic = QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        terms = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, terms, matrix, beta=linear)
    return matrix

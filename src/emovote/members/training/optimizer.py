"""The settings of neural training, and the optimizer and schedule that they describe."""

from collections import defaultdict
from typing import Literal, Self

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from emovote.members.backbones.pretrained import PretrainedSettings
from emovote.members.contract.member import MemberSettings
from emovote.members.training.network import Network
from emovote.members.training.parallel import check_processes
from emovote.runtime.cluster import scheduler


class StoredNetworks(PretrainedSettings):
    folds: PositiveInt
    pass_tokens: PositiveInt


class TrainingSettings(StoredNetworks, MemberSettings):
    epochs: PositiveInt
    patience: PositiveInt
    stops_early: bool = True
    stop_metric: Literal["average_precision", "f1"] = "average_precision"
    stop_threshold: float = Field(0.5, gt=0, lt=1)
    loss: Literal["bce", "zlpr"] = "bce"
    head_init: Literal["base_rates", "xavier"] = "base_rates"
    batch_size: PositiveInt
    batch_unit: Literal["texts", "tokens"]
    min_steps: PositiveInt = 1
    processes: PositiveInt = 1
    learning_rate: PositiveFloat
    head_learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    max_gradient_norm: NonNegativeFloat = 1.0
    warmup: float = Field(ge=0, lt=1)
    schedule: Literal["linear", "steps"] = "linear"
    step_epochs: PositiveInt = 10
    step_factor: float = Field(0.1, gt=0, le=1)

    def cross_validating(self, folds: int) -> Self:
        return self.model_copy(update={"folds": folds, "stops_early": False})

    def check_resources(self) -> None:
        if not scheduler():  # or else other machines do the work
            check_processes(self.processes)


def make_optimizer(network: Network, settings: TrainingSettings) -> torch.optim.Optimizer:
    groups = defaultdict(list)
    for name, weight in network.trainable().items():
        rate = settings.learning_rate * network.rate_factor
        if name.startswith("head."):
            rate = settings.head_learning_rate
        groups[rate, settings.weight_decay if weight.ndim > 1 else 0.0].append(weight)
    return torch.optim.AdamW(
        [
            {"params": weights, "peak_rate": rate, "weight_decay": decay}
            for (rate, decay), weights in groups.items()
        ],
        fused=True,
    )


def set_rate(
    optimizer: torch.optim.Optimizer, settings: TrainingSettings, epoch: int, step: int, steps: int
) -> None:
    """Epochs and steps count from 0. The schedule has no state, so it resumes by itself."""
    rise = int(settings.warmup * steps)
    fall = (steps - step) / max(steps - rise, 1)
    if settings.schedule == "steps":
        fall = settings.step_factor ** (epoch // settings.step_epochs)
    for group in optimizer.param_groups:
        group["lr"] = group["peak_rate"] * min((step + 1) / (rise + 1), fall)

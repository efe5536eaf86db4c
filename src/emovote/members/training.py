"""The training loop of neural members: one fold, stopped early on the rows that it holds out."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from sklearn.metrics import average_precision_score

from emovote.members.batches import Batch, scoring_batches, training_batches
from emovote.members.contract import MemberSettings
from emovote.runtime.errors import EmovoteError
from emovote.runtime.progress import progress

MAX_GRADIENT_NORM = 1.0


class TrainingSettings(MemberSettings):
    epochs: PositiveInt
    patience: PositiveInt
    batch_tokens: PositiveInt
    learning_rate: PositiveFloat
    head_learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    warmup: float = Field(ge=0, lt=1)


@dataclass(frozen=True)
class Job:
    """What is the same in every fold. A network maps `inputs(batch), batch` to logits."""

    settings: TrainingSettings
    inputs: Callable[[Batch], torch.Tensor]
    lengths: np.ndarray
    targets: np.ndarray  # (texts, outputs); NaN cells teach nothing


def train_fold(
    job: Job, network: torch.nn.Module, held_out: np.ndarray, rng: np.random.Generator, title: str
) -> np.ndarray:
    """Leave `network` at its best epoch, and return its probabilities for the `held_out` mask."""
    settings = job.settings
    train_rows = np.flatnonzero(~held_out)
    epochs = [
        training_batches(train_rows, job.lengths, settings.batch_tokens, rng)
        for _ in range(settings.epochs)
    ]
    optimizer, schedule = _optimizer(network, settings, steps=sum(map(len, epochs)))
    dropout_seed = int(rng.integers(2**31))
    best_score, best_epoch = -math.inf, 0
    with progress(title, int(job.lengths[train_rows].sum()) * settings.epochs, "tokens") as bar:
        for epoch, batches in enumerate(epochs):
            torch.manual_seed(dropout_seed + epoch)
            network.train()
            for batch in batches:
                _step(job, network, batch, optimizer)
                schedule.step()
                bar.update(batch.tokens)
            probabilities = _predict(job, network, held_out)
            score = _average_precision(job.targets[held_out], probabilities)
            bar.set_postfix_str(f"held-out precision {score:.3f} after epoch {epoch + 1}")
            if score >= best_score:
                best_score, best_epoch, best_probabilities = score, epoch, probabilities
                best_state = {name: value.clone() for name, value in network.state_dict().items()}
            elif epoch - best_epoch >= settings.patience:
                break
    network.load_state_dict(best_state)
    return best_probabilities


def _optimizer(
    network: torch.nn.Module, settings: TrainingSettings, steps: int
) -> tuple[torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler]:
    """AdamW, with a rate that rises and then falls linearly."""
    groups = [
        {
            "params": [parameter],
            "lr": settings.head_learning_rate
            if name.startswith("head.")
            else settings.learning_rate,
            "weight_decay": settings.weight_decay if parameter.ndim > 1 else 0.0,
        }
        for name, parameter in network.named_parameters()
    ]
    optimizer = torch.optim.AdamW(groups, fused=True)
    rise = int(settings.warmup * steps)
    return optimizer, torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (rise + 1), (steps - step) / max(steps - rise, 1))
    )


def _step(
    job: Job, network: torch.nn.Module, batch: Batch, optimizer: torch.optim.Optimizer
) -> None:
    logits = network(job.inputs(batch), batch)
    targets = torch.from_numpy(job.targets[batch.rows]).to(logits.device)
    known = ~targets.isnan()
    loss = torch.nn.functional.binary_cross_entropy_with_logits(
        logits, targets.nan_to_num(), weight=known.float(), reduction="sum"
    )
    (loss / known.sum().clamp(min=1)).backward()
    if not torch.nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM).isfinite():
        raise EmovoteError("training diverged. Lower this member's learning rates.")
    optimizer.step()
    optimizer.zero_grad()


@torch.no_grad()
def _predict(job: Job, network: torch.nn.Module, mask: np.ndarray) -> np.ndarray:
    network.eval()
    probabilities = np.empty_like(job.targets)
    for batch in scoring_batches(np.flatnonzero(mask), job.lengths):
        probabilities[batch.rows] = network(job.inputs(batch), batch).sigmoid().cpu().numpy()
    return probabilities[mask]


def _average_precision(targets: np.ndarray, probabilities: np.ndarray) -> float:
    """Averaged over outputs by their positives. Unlike the loss, it ignores overconfidence."""
    total = 0.0
    for gold, scores in zip(targets.T, probabilities.T, strict=True):
        known = ~np.isnan(gold)
        if positives := gold[known].sum():
            total += positives * average_precision_score(gold[known], scores[known])
    return total / max(np.nansum(targets), 1)

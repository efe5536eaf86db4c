"""The training loop of every neural member: one fold, stopped early, resumable after any epoch."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from emovote.core.devices import after_pass, require_finite
from emovote.members.backbones.batches import scoring_batches, training_batches
from emovote.members.backbones.passes import Passes
from emovote.members.training import objectives
from emovote.members.training.network import Network, Weights
from emovote.members.training.optimizer import TrainingSettings, make_optimizer, set_rate
from emovote.members.training.steps import DIVERGED, Job, Steps
from emovote.runtime.errors import EmovoteError
from emovote.runtime.files import atomic
from emovote.runtime.progress import progress

# A trained network's logits spread by about 2.5 over the texts, and a collapsed one's by 0.01.
LEAST_SPREAD = 0.05
STEPS_TO_SPREAD = 500


@dataclass
class Checkpoint:
    """A fold's progress, and once it is finished, its result."""

    curve: list[dict[str, float]] = field(default_factory=list)  # one row per epoch
    best_epoch: int = 0
    best_score: float = -math.inf
    best_weights: Weights = field(default_factory=dict)
    best_probabilities: torch.Tensor = field(default_factory=lambda: torch.empty(0))
    latest: dict[str, Any] = field(default_factory=dict)  # all that the next epoch starts from

    @property
    def finished(self) -> bool:
        return bool(self.curve) and not self.latest

    @classmethod
    def load(cls, path: Path, mmap: bool = False) -> "Checkpoint":
        return (
            cls(**torch.load(path, "cpu", weights_only=True, mmap=mmap)) if path.exists() else cls()
        )

    def save(self, path: Path) -> None:
        save_checkpoint(vars(self), path)


def save_checkpoint(content: dict[str, Any], path: Path) -> None:
    with atomic(path) as draft, draft.open("wb") as file:
        try:
            torch.save(content, file)
        except RuntimeError as error:  # how torch's zip writer reports a failed write
            raise OSError(f"cannot write {path}. Is the disk full?") from error
        file.flush()
        os.fsync(file.fileno())  # or a power cut could leave an empty file under this name


def train_fold(
    job: Job, network: Network, held_out: np.ndarray, rng: np.random.Generator, path: Path
) -> None:
    """Train on the rows outside the `held_out` mask, until the checkpoint at `path` is finished."""
    settings, lengths, team = job.settings, job.inputs.lengths, job.team
    rows = np.flatnonzero(~held_out & ~np.isnan(job.targets).all(axis=(1, 2)))
    costs = lengths if settings.batch_unit == "tokens" else np.ones_like(lengths)
    size = min(settings.batch_size, max(int(costs[rows].sum()) // settings.min_steps, 1))
    epochs = [training_batches(rows, lengths, costs, size, rng) for _ in range(settings.epochs)]
    dropout_seed = int(rng.integers(2**31))
    steps = sum(map(len, epochs))
    first_kept_step = network.plan(steps)
    optimizer, stepping = make_optimizer(network, settings), Steps(job, network)

    state = Checkpoint.load(path)
    done = len(state.curve)
    if done:
        print(f"Resuming {path.stem} after epoch {done}.")
        network.load_weights(state.latest["weights"])
        network.load_hook_state(state.latest["hooks"])
        optimizer.load_state_dict(state.latest["optimizer"])
    step = sum(map(len, epochs[:done]))
    tokens_left = int(lengths[rows].sum()) * (settings.epochs - done)

    with progress(f"Training {path.stem}", tokens_left, "tokens", shown=team.rank == 0) as bar:
        for epoch in range(done, settings.epochs):
            torch.manual_seed(dropout_seed + epoch * team.size + team.rank)
            network.train()
            stepping.start_epoch()
            losses = []
            for batch in epochs[epoch]:
                set_rate(optimizer, settings, epoch, step, steps)
                losses.append(stepping.set_gradients(batch))
                optimizer.step()
                step += 1
                network.after_step(step)
                optimizer.zero_grad()
                bar.update(batch.tokens)

            probabilities = _predict(job, network, held_out)
            score = _validate(settings, job.targets[held_out], probabilities.numpy())
            row = {"epoch": epoch + 1, "loss": float(np.mean(losses)), "validation": score}
            state.curve.append(row | network.status())
            bar.set_postfix_str(f"validation {score:.3f} after epoch {epoch + 1}")
            if step >= first_kept_step and (score > state.best_score or not settings.stops_early):
                _refuse_collapse(probabilities, step)
                state.best_epoch, state.best_score = epoch, score
                state.best_weights = network.stored_weights()
                state.best_probabilities = probabilities
            impatient = state.best_weights and epoch - state.best_epoch >= settings.patience
            state.latest = {}
            if epoch + 1 < settings.epochs and not impatient:
                state.latest = {
                    "weights": network.weights(),
                    "hooks": network.hook_state(),
                    "optimizer": optimizer.state_dict(),
                }
            if team.rank == 0:
                state.save(path)
            if state.finished:
                break


@torch.no_grad()
def _predict(job: Job, network: Network, mask: np.ndarray) -> torch.Tensor:
    network.eval()
    device, lengths = next(network.head.parameters()).device, job.inputs.lengths
    probabilities = torch.zeros(job.targets.shape, device=device)
    rows = np.flatnonzero(mask)[job.team.rank :: job.team.size]

    def score(budget: int) -> None:
        for batch in scoring_batches(rows, lengths, budget):
            logits = network(job.inputs(batch), batch)
            probabilities[batch.rows] = logits.sigmoid().view(-1, *job.targets.shape[1:])
            after_pass(device)

    Passes(job.settings.pass_tokens).run(score, lengths[rows].sum())
    job.team.add_up([probabilities])
    require_finite(probabilities, network.compute_dtype, DIVERGED)
    return probabilities.cpu()[mask]


def _refuse_collapse(probabilities: torch.Tensor, step: int) -> None:
    if step < STEPS_TO_SPREAD or len(probabilities) < 2:
        return
    if probabilities.logit(1e-6).std(dim=0).max() < LEAST_SPREAD:
        raise EmovoteError(
            f"training collapsed: after {step:,} steps, every held-out text gets the same scores. "
            "Lower this member's learning_rate, or leave the member out."
        )


def _validate(settings: TrainingSettings, targets: np.ndarray, probabilities: np.ndarray) -> float:
    if settings.stop_metric == "f1":
        return objectives.macro_f1(targets, probabilities, settings.stop_threshold)
    return objectives.average_precision(targets, probabilities)

"""Train a student on its lessons, one shard in memory at a time, resumable after any shard."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from emovote.core.devices import after_pass, mixed_precision, pick_device, pick_dtype, start_on
from emovote.members.training.loop import save_checkpoint
from emovote.members.training.objectives import base_logits, bce
from emovote.runtime.errors import EmovoteError
from emovote.runtime.progress import progress
from emovote.student.lessons import Lesson, part_of
from emovote.student.network import Network
from emovote.student.optimizer import Optimizer
from emovote.student.settings import StudentSettings

LEAST_STEPS = 200  # with few texts, the batches shrink
RISE, FALL = 0.03, 0.7  # shares of the training, at its start and its end


def train(
    settings: StudentSettings,
    embeddings: torch.Tensor,
    lessons: list[Path],
    seed: int,
    checkpoint: Path,
) -> tuple[Network, pd.DataFrame]:
    """The network, on the CPU, and its loss in each epoch."""
    device = pick_device()
    if (dtype := pick_dtype("auto", device)) == torch.float16:  # which would need loss scaling
        dtype = torch.float32
    start_on(device, dtype, "The student")
    lengths = [part_of(path, "lengths") for path in lessons]
    sizes = [int(own.sum()) for own in lengths]
    total, texts = sum(sizes) * settings.epochs, sum(map(len, lengths)) * settings.epochs
    size = min(settings.batch_tokens, max(total // LEAST_STEPS, 1))
    network = _new_network(settings, embeddings, lessons[0], seed).to(device)
    optimizer = Optimizer(network, settings.learning_rate, dtype)

    losses: list[float] = []  # one for each turn, which is one lesson in one epoch
    if checkpoint.exists():
        stored = torch.load(checkpoint, "cpu", weights_only=True)
        network.load_state_dict(stored["network"])
        optimizer.load_state(stored["optimizer"])
        losses = stored["losses"]
        print(f"Resuming the training after {len(losses) / len(lessons):.1f} epochs.")
    rng = np.random.default_rng(seed)
    turns = np.concatenate([rng.permutation(len(lessons)) for _ in range(settings.epochs)])
    done = sum(sizes[own] for own in turns[: len(losses)])
    with progress("Training", total - done, "tokens") as bar:
        for turn in range(len(losses), len(turns)):
            lesson, found = Lesson.load(lessons[turns[turn]]), []
            for rows in batches(lesson.lengths, size, np.random.default_rng([seed, turn])):
                tokens = int(lesson.lengths[rows].sum())
                with mixed_precision(device, dtype):
                    of_targets, of_states = _losses(network, lesson, rows, device)
                # Each text counts the same, in a batch of few long ones or of many short ones.
                loss = (
                    of_targets / (size * texts / total) + settings.state_weight * of_states / size
                )
                loss.backward()
                share = (done + tokens / 2) / total
                optimizer.step(min(share / RISE, 1, (1 - share) / FALL))
                found.append(loss.detach())
                done += tokens
                after_pass(device)
                bar.update(tokens)
            losses.append(float(torch.stack(found).mean()) if found else 0.0)
            if not np.isfinite(losses[-1]):
                raise EmovoteError("training diverged. Lower this student's learning_rate.")
            state = {"network": network.state_dict(), "optimizer": optimizer.state()}
            save_checkpoint(state | {"losses": losses}, checkpoint)
    by_epoch = np.reshape(losses, (settings.epochs, -1)).mean(axis=1)
    curve = pd.DataFrame({"epoch": np.arange(settings.epochs) + 1, "loss": by_epoch})
    return network.cpu().eval(), curve


def batches(lengths: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Of about `size` tokens, in random order. Their texts are of like length, to pad little."""
    order = np.argsort(lengths * rng.uniform(0.9, 1.1, len(lengths)))
    count = max(round(lengths.sum() / size), 1)
    part = (np.cumsum(lengths[order]) - 1) * count // max(lengths.sum(), 1)
    parts = [own for own in np.split(order, np.flatnonzero(np.diff(part)) + 1) if len(own)]
    return [parts[own] for own in rng.permutation(len(parts))]


def padded(lesson: Lesson, rows: np.ndarray) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The ids, their mask and the guide's states: (texts, tokens, ...)."""
    lengths, steps = lesson.lengths[rows, None], np.arange(lesson.lengths[rows].max())
    places = np.cumsum(lesson.lengths)[rows, None] - lengths + np.minimum(steps, lengths - 1)
    ids, mask, states = lesson.ids[places].astype(np.int64), steps < lengths, lesson.states[places]
    return torch.from_numpy(ids), torch.from_numpy(mask), torch.from_numpy(states)


def _new_network(
    settings: StudentSettings, embeddings: torch.Tensor, sample: Path, seed: int
) -> Network:
    lesson = Lesson.load(sample)
    targets = lesson.targets.reshape(len(lesson.targets), -1)
    torch.manual_seed(seed)
    outputs, state_width = targets.shape[1], lesson.states.shape[1]
    network = Network(embeddings, settings.width, settings.layers, outputs, state_width)
    with torch.no_grad():
        network.head.weight /= 10
        network.head.bias[outputs:] = base_logits(targets)
    return network


def _losses(
    network: Network, lesson: Lesson, rows: np.ndarray, device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    """The cross-entropy of the targets, summed over texts; the states' error, over tokens."""
    ids, mask, states = (own.to(device) for own in padded(lesson, rows))
    targets = torch.from_numpy(lesson.targets[rows]).flatten(1).to(device)
    logits, guessed = network(ids, mask)
    errors = (guessed - states.to(guessed.dtype)).square().mean(dim=-1).float()
    return bce(logits, targets) / targets.shape[1], (errors * mask).sum()

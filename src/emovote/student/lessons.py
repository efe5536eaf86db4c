"""What the teachers make of each text, kept on disk in shards so that a kill loses only one."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors import safe_open
from safetensors.numpy import load_file

from emovote.core import tables
from emovote.core.tensors import write_tensors
from emovote.runtime.progress import progress, quiet
from emovote.student.teachers import Teachers

SHARD_TOKENS = 100_000  # about 50 MB of lessons
STATE_WIDTH = 256  # the main directions of the guide's token states, with 90% of their variance
SAMPLED_TEXTS = 1024
LABEL_SHARE = 0.5  # of a target, where the text has a label; the teachers' score is the rest
HIGHEST = np.array([tables.HIGHEST_LABEL[track] for track in tables.TRAINED_TRACKS], np.float32)


@dataclass(frozen=True)
class Lesson:
    ids: np.ndarray  # (tokens,): the texts, end to end
    lengths: np.ndarray  # (texts,)
    states: np.ndarray  # (tokens, STATE_WIDTH)
    targets: np.ndarray  # (texts, labels, tracks), from 0 to 1; NaN teaches nothing

    @classmethod
    def load(cls, path: Path) -> "Lesson":
        return cls(**load_file(path))


def part_of(path: Path, name: str) -> np.ndarray:
    """One field of a lesson, without reading the rest."""
    with safe_open(path, "numpy") as file:
        return np.asarray(file.get_tensor(name))


def write_lessons(rows: pd.DataFrame, teachers: Teachers, folder: Path) -> list[Path]:
    """`rows` are in random order, and those without labels have NaN."""
    sizes = teachers.vocabulary.lengths(rows["text"].tolist())
    shards = np.array_split(np.arange(len(rows)), min(1 + sizes.sum() // SHARD_TOKENS, len(rows)))
    paths = [folder / f"lesson-{number}.safetensors" for number in range(len(shards))]
    to_do = {path: own for path, own in zip(paths, shards, strict=True) if not path.exists()}
    if len(to_do) < len(paths):
        print(f"Resuming after {len(paths) - len(to_do)} of {len(paths)} lessons.")
    if not to_do:
        return paths
    if not (stored := folder / "directions.safetensors").exists():
        write_tensors(stored, _main_directions(teachers, rows["text"].to_numpy()[:SAMPLED_TEXTS]))
    directions, left = load_file(stored), sum(map(len, to_do.values()))
    with progress("Asking the teachers", left, "texts") as bar, quiet():
        for path, own in to_do.items():
            write_tensors(path, vars(_lesson(rows.iloc[own], teachers, **directions)))
            bar.update(len(own))
    return paths


def _main_directions(teachers: Teachers, texts: np.ndarray) -> dict[str, np.ndarray]:
    states = np.concatenate([own for _, own, _ in teachers.guide_reads(texts)])
    mean, scale = states.mean(axis=0), states.std(axis=0) + 1e-6
    standard = (states - mean) / scale
    main = np.linalg.eigh(standard.T @ standard)[1][:, ::-1][:, :STATE_WIDTH]
    # Scaled so that their mean squared error is a share of the states' whole variance.
    size = np.float32((main.shape[1] / len(mean)) ** 0.5)
    return {"mean": mean, "directions": main / scale[:, None] * size}


def _lesson(
    rows: pd.DataFrame, teachers: Teachers, mean: np.ndarray, directions: np.ndarray
) -> Lesson:
    texts = rows["text"].to_numpy()
    ids = [own.ids for own in teachers.vocabulary.tokenizer.encode_batch_fast(texts.tolist())]
    lengths = np.array(list(map(len, ids)))
    ends, states = np.cumsum(lengths), np.zeros((lengths.sum(), directions.shape[1]), np.float16)
    by_guide, usable = teachers.guide.no_scores(len(texts)), lengths > 0
    for row, own, scores in teachers.guide_reads(texts):
        by_guide[row] = scores
        if len(own) < lengths[row]:  # the guide read only its start
            usable[row] = False
        else:  # past any prefix of the guide's
            states[ends[row] - lengths[row] : ends[row]] = (
                own[len(own) - lengths[row] :] - mean
            ) @ directions
    taught = (teachers.scores(rows, by_guide) / HIGHEST).clip(0, 1)
    labels = [
        tables.values(rows, track, teachers.guide.emotions) for track in tables.TRAINED_TRACKS
    ]
    gold = np.stack(labels, axis=-1) / HIGHEST
    targets = np.where(np.isnan(gold), taught, LABEL_SHARE * gold + (1 - LABEL_SHARE) * taught)
    tokens = np.repeat(usable, lengths)
    return Lesson(
        np.concatenate(ids).astype(np.int32)[tokens],
        lengths[usable],
        states[tokens],
        targets[usable],
    )

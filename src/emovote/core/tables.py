"""The tables that stages hand to each other: splits, and scores that line up with their rows.

Labels and scores alike have the columns presence_<emotion> (Track A) and intensity_<emotion>
(Track B). A null is unknown, never 0.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from emovote.runtime.files import atomic

SPLITS_FOLDER = Path("data/splits")
EMOTIONS = SPLITS_FOLDER / "emotions.json"
TEST_LABELS = Path("data/test_labels.parquet")
MEMBER_SCORES = Path("scores/members")

QUANTITY = {"a": "presence", "b": "intensity"}
HIGHEST_LABEL = {"a": 1, "b": 3}

# Track, then language, then its emotions in the order of its test file.
Emotions = dict[str, dict[str, list[str]]]


def columns(track: str, emotions: list[str]) -> list[str]:
    return [f"{QUANTITY[track]}_{emotion}" for emotion in emotions]


def emotions_in(table: pd.DataFrame) -> list[str]:
    prefix = QUANTITY["a"] + "_"
    return [column.removeprefix(prefix) for column in table.columns if column.startswith(prefix)]


def in_track(table: pd.DataFrame, track: str) -> np.ndarray:
    """Which rows a track has. A train row that both have is in the track "ab"."""
    return table["track"].str.contains(track).to_numpy()


def values(table: pd.DataFrame, track: str, emotions: list[str]) -> np.ndarray:
    """A track's labels or scores: (rows, emotions)."""
    return table[columns(track, emotions)].to_numpy(dtype=np.float32, na_value=np.nan)


def values_table(
    ids: pd.Series, by_track: dict[str, np.ndarray], emotions: list[str]
) -> pd.DataFrame:
    table = {"id": ids.to_numpy()}
    for track, array in by_track.items():
        table.update(zip(columns(track, emotions), array.astype(np.float32).T, strict=True))
    return pd.DataFrame(table)


def read_split(split: str) -> pd.DataFrame:
    return pd.read_parquet(SPLITS_FOLDER / f"{split}.parquet")


def read_splits() -> dict[str, pd.DataFrame]:
    return {split: read_split(split) for split in ("train", "dev", "test")}


def read_emotions() -> Emotions:
    emotions: Emotions = json.loads(EMOTIONS.read_bytes())
    return emotions


def write_table(table: pd.DataFrame, target: Path) -> None:
    with atomic(target) as draft:
        table.to_parquet(draft, index=False, compression="zstd")

"""The tables that stages hand to each other: splits, and scores that line up with their rows.

Labels and scores alike have the columns presence_<emotion> (Track A) and intensity_<emotion>
(Track B). A null is unknown, never 0.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from emovote.core.params import Settings
from emovote.runtime.files import atomic

SPLITS_FOLDER = Path("data/splits")
EMOTIONS = SPLITS_FOLDER / "emotions.json"
TEST_LABELS = Path("data/test_labels.parquet")
MEMBER_SCORES = Path("scores/members")

TRAINED_TRACKS = ("a", "b")
CROSS_LINGUAL = "c"  # Track A, on test rows whose language has no training data
QUANTITY = {"a": "presence", "b": "intensity", "c": "presence"}
HIGHEST_LABEL = {"a": 1, "b": 3, "c": 1}
UNSEEN = "unseen_"  # before the columns of dev's scores as if their language had been left out

# Track, then language, then its emotions in the order of its test file.
Emotions = dict[str, dict[str, list[str]]]


class Facts(Settings):
    """What the labels mean. They travel with train.parquet, so every stage that fits has them."""

    # The task's emotions: one counts anywhere in a text, and plain facts show none.
    perceived: bool = False
    one_label: bool = False  # every text has exactly one
    # Too few rows to hold any out, so dev is train again, and gets its out-of-fold scores.
    cross_validated: bool = False


def facts_of(train: pd.DataFrame) -> Facts:
    return Facts(**train.attrs.get("facts", {}))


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


def out_of_fold_for(dev: pd.DataFrame, train_scores: pd.DataFrame) -> pd.DataFrame:
    """Cross-validated data's dev scores. A stored model has seen those rows."""
    return train_scores.set_index("id").loc[dev["id"]].reset_index()


def read_facts() -> Facts:
    return facts_of(pd.read_parquet(SPLITS_FOLDER / "train.parquet", columns=[]))


def read_emotions() -> Emotions:
    emotions: Emotions = json.loads(EMOTIONS.read_bytes())
    return emotions


def write_table(table: pd.DataFrame, target: Path) -> None:
    with atomic(target) as draft:
        table.to_parquet(draft, index=False, compression="zstd")

"""Reading scores and predictions back. It is apart from `tables`, which the members depend on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from emovote.core.tables import CROSS_LINGUAL, MEMBER_SCORES, UNSEEN, columns, values
from emovote.runtime.errors import EmovoteError

STACKER_SCORES = Path("scores/stackers")
PREDICTIONS = Path("predictions")
VOTE = "vote"  # its name among the systems in predictions/
STACKER = "model.safetensors"  # beside a stacker's scores
VOTES = "votes.safetensors"  # beside a track's predictions
DEV_SCORES = "dev_scores"  # there too, for each split: what the vote's labels were cut from
METRICS = Path("metrics")
OUT_OF_REACH = 99  # JSON has no infinity, the cut point of a label that is always or never given
NAMES = ("language", "emotion", "system", "label", "gold", "predicted", "cut_points")


@dataclass(frozen=True)
class Place:
    """Where one model's results are: the ensemble's, or a student's."""

    predictions: Path
    metrics: Path


ENSEMBLE = Place(PREDICTIONS, METRICS)


def score_folders(members: list[str], stackers: list[str], track: str) -> list[Path]:
    """Each is named for its system."""
    return [MEMBER_SCORES / m for m in members] + [STACKER_SCORES / track / s for s in stackers]


def read_scores(
    folders: list[Path], split: str, rows: pd.DataFrame, track: str, emotions: list[str]
) -> np.ndarray:
    """Members' or stackers' scores for a whole split: (systems, rows, emotions)."""
    scores = []
    for folder in folders:
        table = pd.read_parquet(folder / f"{split}.parquet")
        if table["id"].tolist() != rows["id"].tolist():
            raise EmovoteError(f"{folder} holds scores for other data. Run `dvc repro` first.")
        scores.append(values(table, track, emotions))
    return np.stack(scores)


def read_unseen_scores(folders: list[Path], track: str, emotions: list[str]) -> np.ndarray:
    """Dev's, as if each row's language had been left out. Stackers have none."""
    names = [UNSEEN + name for name in columns(track, emotions)]
    tables = [pd.read_parquet(folder / "dev.parquet").reindex(columns=names) for folder in folders]
    return np.stack([table.to_numpy(dtype=np.float32, na_value=np.nan) for table in tables])


def read_predictions(track: str, split: str, place: Place = ENSEMBLE) -> pd.DataFrame:
    """Every system's labels, with the columns system, language and id."""
    if track == CROSS_LINGUAL:  # Track A's vote labels it
        track, split = "a", f"cross_lingual_{split}"
    return pd.read_parquet(place.predictions / track / f"{split}.parquet")


def read_metrics(name: str, place: Place = ENSEMBLE) -> pd.DataFrame:
    """A table under metrics/. A language or a label may be named `nan` or `01`."""
    path, texts = place.metrics / f"{name}.csv", dict.fromkeys(NAMES, str)
    return pd.read_csv(path, dtype=texts, keep_default_na=False, na_values=[""])

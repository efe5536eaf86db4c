"""A run's gold labels and its vote's labels, from DVC's cache, in an order that runs share."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from emovote.comparing.revisions import Repository
from emovote.comparing.runs import Run
from emovote.core import tables
from emovote.core.tables import CROSS_LINGUAL, EMOTIONS, SPLITS_FOLDER, TEST_LABELS, columns, values
from emovote.ensemble.outputs import PREDICTIONS, VOTE
from emovote.reporting.run import TRACK_C_LABELS


@dataclass(frozen=True)
class Answers:
    """One language's labelled rows. `gold` and `given` are (rows, emotions)."""

    emotions: list[str]
    texts: list[str]
    groups: np.ndarray  # a number that copies of a text share
    gold: np.ndarray
    given: np.ndarray


def tracks_of(repository: Repository, run: Run) -> list[str]:
    """With Track C, if its vote labelled that."""
    digest = run.outputs.get(TRACK_C_LABELS.parent.as_posix())
    has_c = bool(digest and TRACK_C_LABELS.name in repository.files_in(run.revision, digest))
    return sorted(run.settings["data"]["data.tracks"]) + [CROSS_LINGUAL] * has_c


def read_facts(repository: Repository, run: Run) -> tables.Facts:
    train = repository.cached(run.revision, run.outputs[SPLITS_FOLDER.as_posix()], "train.parquet")
    return tables.facts_of(pd.read_parquet(train, columns=[]))


def read_answers(repository: Repository, run: Run, track: str, split: str) -> dict[str, Answers]:
    """By language. Rows are in the order of their texts, since their ids need not last."""

    def cached(output: Path, name: str = "") -> Path:
        return repository.cached(run.revision, run.outputs[output.as_posix()], name)

    emotions = json.loads(cached(SPLITS_FOLDER, EMOTIONS.name).read_bytes())[track]
    source = cached(TEST_LABELS) if split == "test" else cached(SPLITS_FOLDER, "dev.parquet")
    gold = pd.read_parquet(source)
    if not len(gold := gold[tables.in_track(gold, track)]):
        return {}
    path = TRACK_C_LABELS if track == CROSS_LINGUAL else PREDICTIONS / track / f"{split}.parquet"
    labels = pd.read_parquet(cached(path.parent, path.name), filters=[("system", "==", VOTE)])
    answers = {}
    for language, rows in gold.groupby("language"):
        own = sorted(emotions[language])
        names = columns(track, own)
        rows = rows.dropna(subset=names, how="all").sort_values(["text", *names, "id"])
        if len(rows):
            given = labels[labels["language"] == language].set_index("id").loc[rows["id"]]
            answers[str(language)] = Answers(
                own,
                rows["text"].tolist(),
                rows["group"].to_numpy(),
                values(rows, track, own),
                values(given, track, own),
            )
    return answers


def mismatch(first: dict[str, Answers], second: dict[str, Answers]) -> str:
    """Why two runs' rows cannot be paired, or nothing if they can."""
    if odd := sorted(set(first) ^ set(second)):
        return f"only one has {', '.join(odd)}. --languages scores those that they share"
    for language, one in first.items():
        other = second[language]
        if one.texts != other.texts:
            shared = (Counter(one.texts) & Counter(other.texts)).total()
            return (
                f"they have {len(one.texts):,} and {len(other.texts):,} rows in {language}, and "
                f"share {shared:,}. A change to the data or to `split` redraws the rows"
            )
        if one.emotions != other.emotions or not np.array_equal(one.gold, other.gold, True):
            return f"their gold labels differ in {language}"
    return ""

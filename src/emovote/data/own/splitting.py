"""Give a user's rows what the task's come with: a split, an id, and a row in each track."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from emovote.core.tables import Emotions, columns
from emovote.data.copies import originals
from emovote.data.folds import DEV_PARTS, text_group
from emovote.data.own.one_label import has_one_label
from emovote.data.own.reading import read_table
from emovote.data.own.repeats import merge_repeats
from emovote.data.source import DataSettings, require_languages
from emovote.runtime.errors import EmovoteError

SHARES = 10**6


@dataclass(frozen=True)
class Findings:
    """What reading a table showed."""

    repeats: str = ""  # what became of texts that are on several rows
    one_label: bool = False  # whether every labelled text has exactly one


def read_own(
    folder: Path, data: DataSettings, folds: int, seed: int, keep_given: bool
) -> tuple[pd.DataFrame, Emotions, Findings]:
    """With `keep_given`, a given split keeps all the rows of a repeated text."""
    assert data.table
    rows, values = read_table(folder, data.table)
    present = rows["language"].unique()
    kept = rows["language"].isin(require_languages(data.languages, present, "data.languages"))
    rows, values = rows[kept], values[kept]
    whole = (rows["split"] != "") & keep_given
    rows, values, repeats = merge_repeats(rows, values, data.table, whole)
    original = originals(rows["text"])
    rows = rows.assign(group=[text_group(text, seed) for text in original])
    usable = (rows["text"] != "") & values.notna().any(axis=1)
    one_label = has_one_label(rows[usable], values[usable], data.table.one_label)
    rows["split"] = _fill_splits(rows, usable, data.table.dev_share, data.table.test_share)
    rows["language"] = _merge_small_languages(rows, usable, folds)
    if not data.table.id:  # not its place in the file, which a new row above it would change
        hashes, copies = rows["group"].copy(), rows["text"][original != rows["text"]]
        hashes.loc[copies.index] = np.array([text_group(t, seed) for t in copies], dtype=np.int64)
        rows["id"] = hashes.map("{:016x}".format)
    repeat = rows.groupby(["split", "id"]).cumcount()
    rows["id"] = rows["id"].where(repeat == 0, rows["id"] + "#" + repeat.astype(str))

    taught = values[rows["split"] == "train"].notna().groupby(rows["language"]).any()
    own = {str(language): list(values.columns[known]) for language, known in taught.iterrows()}
    for name in values.columns[~taught.any()]:
        print(f"Leaving out the label {name!r}: no training row says yes or no to it.")
    tracks = []
    for track in sorted(set(data.tracks)):
        cells = values.clip(upper=1) if track == "a" else values
        named = cells.set_axis(columns(track, list(values.columns)), axis=1)
        tracks.append(pd.concat([rows.assign(track=track), named], axis=1))
    emotions: Emotions = dict.fromkeys(sorted(set(data.tracks)), own)
    return pd.concat(tracks, ignore_index=True), emotions, Findings(repeats, one_label)


def _fill_splits(rows: pd.DataFrame, usable: pd.Series, dev: float, test: float) -> pd.Series:
    """By the text's own hash, so a row keeps its split as the table grows.

    Only splits that the user has not given are made. A row without labels or text goes to train,
    which sets it aside and counts it.
    """
    given = set(rows["split"])
    place = rows["group"] % SHARES / SHARES
    hashed = np.select(
        [(place < test) & ("test" not in given), (place >= 1 - dev) & ("dev" not in given)],
        ["test", "dev"],
        "train",
    )
    return rows["split"].where(
        ~rows["split"].isin(["", "train"]), np.where(usable, hashed, "train")
    )


def _merge_small_languages(rows: pd.DataFrame, usable: pd.Series, folds: int) -> pd.Series:
    """A language with too few texts for models of its own joins the largest."""
    texts = rows[usable].drop_duplicates(["language", "split", "group"])
    counts = pd.crosstab(texts["language"], texts["split"]).reindex(
        index=rows["language"].unique(), columns=["train", "dev", "test"], fill_value=0
    )
    least = [2 * folds, DEV_PARTS, int(counts["test"].any())]
    if (counts.sum() < least).any():
        train, dev, _ = counts.sum()
        raise EmovoteError(
            f"the data has {train} labelled texts for train and {dev} for dev, but needs "
            f"{least[0]} and {least[1]}. About 100 rows in all are enough."
        )
    too_few = (counts < least).any(axis=1)
    largest = counts["train"][~too_few | too_few.all()].sort_index().idxmax()
    small = [name for name in counts.index[too_few] if name != largest]
    if small:
        print(f"Too few rows for models of their own, so they join {largest}: {', '.join(small)}.")
    return rows["language"].where(~rows["language"].isin(small), largest)

"""Give a user's rows what the task's come with: a split, an id, and a row in each track."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from emovote.core.tables import Emotions, columns
from emovote.data.copies import originals
from emovote.data.folds import DEV_PARTS, SplitSettings, text_group
from emovote.data.own.one_label import has_one_label
from emovote.data.own.origins import find_origins, no_origins
from emovote.data.own.reading import read_table
from emovote.data.own.repeats import merge_repeats
from emovote.data.source import SPLITS, DataSettings, require_languages
from emovote.runtime.errors import EmovoteError

SMALL_LANGUAGE = 100  # training texts
SHARES = 10**6
ROWS_A_LABEL = 8  # the least that cross-validation needs
ENOUGH_FOR_A_LANGUAGE = 50  # however many labels there are


@dataclass(frozen=True)
class Findings:
    """What reading a table showed."""

    repeats: str = ""  # what became of texts that are on several rows
    one_label: bool = False  # whether every labelled text has exactly one
    cross_validated: bool = False  # too small for a dev split, so it has none
    origins: pd.DataFrame = field(default_factory=no_origins)


def read_own(
    folder: Path, data: DataSettings, settings: SplitSettings
) -> tuple[pd.DataFrame, Emotions, Findings]:
    assert data.table
    read, values = read_table(folder, data.table)
    present = read["language"].unique()
    kept = read["language"].isin(require_languages(data.languages, present, "data.languages"))
    whole = (read["split"][kept] != "") & (not settings.leak_rules)
    values, merged_into, repeats = merge_repeats(read[kept], values[kept], data.table, whole)
    rows = read.loc[values.index]
    original = originals(rows["text"])
    rows = rows.assign(group=[text_group(text, settings.seed) for text in original])
    usable = (rows["text"] != "") & values.notna().any(axis=1)
    one_label = has_one_label(rows[usable], values[usable], data.table.one_label)

    outside_test = rows["split"] != "test"
    small = bool((usable & outside_test).sum() < settings.cross_validate_below and not whole.any())
    if small:
        rows.loc[outside_test, "split"] = "train"
    else:
        rows["split"] = _fill_splits(rows, usable, data.table.dev_share, data.table.test_share)
    least = {"train": 2 * settings.folds, "dev": DEV_PARTS}
    counts = _count_texts(rows, usable)
    if small:
        _require_texts(counts, {"train": max(settings.folds, ROWS_A_LABEL)})
        wanted = min(ROWS_A_LABEL * values.shape[1], ENOUGH_FOR_A_LANGUAGE)
        least = {"train": max(least["train"], wanted)}
    else:
        _require_texts(counts, least)
    rows["language"] = _merge_small_languages(rows["language"], counts, least)
    rows["id"] = _ids(rows, original, bool(data.table.id), settings.seed)
    origins = find_origins(rows[usable], read, merged_into)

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
    return (
        pd.concat(tracks, ignore_index=True),
        emotions,
        Findings(repeats, one_label, small, origins),
    )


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


def _ids(rows: pd.DataFrame, original: pd.Series, given: bool, seed: int) -> pd.Series:
    """Distinct within each split."""
    ids = rows["id"]
    if not given:  # not its place in the file, which a new row above it would change
        hashes, copies = rows["group"].copy(), rows["text"][original != rows["text"]]
        hashes.loc[copies.index] = np.array([text_group(t, seed) for t in copies], dtype=np.int64)
        ids = hashes.map("{:016x}".format)
    while (repeat := ids.groupby([rows["split"], ids]).cumcount()).any():
        ids = ids.where(repeat == 0, ids + "#" + repeat.astype(str))
    return ids


def _count_texts(rows: pd.DataFrame, usable: pd.Series) -> pd.DataFrame:
    """By language and split, with copies as one."""
    texts = rows[usable].drop_duplicates(["language", "split", "group"])
    return pd.crosstab(texts["language"], texts["split"]).reindex(
        index=rows["language"].unique(), columns=list(SPLITS), fill_value=0
    )


def _require_texts(counts: pd.DataFrame, least: dict[str, int]) -> None:
    for split, needed in least.items():
        if (count := counts[split].sum()) < needed:
            raise EmovoteError(
                f"the data has {count} labelled texts for {split}, but needs {needed}. "
                f"{ROWS_A_LABEL} texts a label are enough for cross-validation."
            )


def _merge_small_languages(
    languages: pd.Series, counts: pd.DataFrame, least: dict[str, int]
) -> pd.Series:
    """A language with too few texts for models of its own joins the largest."""
    too_few = (counts[list(least)] < list(least.values())).any(axis=1)
    # One that is small and has no test row would keep the mean over languages from being reported.
    too_few |= (counts["test"] == 0) & counts["test"].any() & (counts["train"] < SMALL_LANGUAGE)
    largest = counts["train"][~too_few | too_few.all()].sort_index().idxmax()
    small = [name for name in counts.index[too_few] if name != largest]
    if small:
        print(f"Too few rows for models of their own, so they join {largest}: {', '.join(small)}.")
    return languages.where(~languages.isin(small), largest)

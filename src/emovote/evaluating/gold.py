"""The labelled rows to score, read as `init` reads them."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from emovote.core import tables
from emovote.data.formats.table import column_name
from emovote.data.own.copying import copy_data, in_task_layout
from emovote.data.own.guess import Hints, guess_table
from emovote.data.own.layout import TableSettings
from emovote.data.own.reading import read_table
from emovote.data.own.repeats import merge_repeats
from emovote.data.source import DOWNLOADS, SOURCES
from emovote.data.task_folder import read_task_folder
from emovote.model.manifest import Manifest
from emovote.runtime.errors import EmovoteError
from emovote.workspace.template import TEMPLATE


@dataclass(frozen=True)
class Gold:
    rows: pd.DataFrame  # text, language and split
    values: pd.DataFrame  # a column for each label, with NaN where it is unknown
    notes: list[str]  # on how they were read

    def where(self, kept: pd.Series, note: str) -> "Gold":
        """The `note` is for when that leaves rows out, and may have a {} for how many."""
        notes = [] if kept.all() else [note.format(f"{(~kept).sum():,}")]
        return Gold(self.rows[kept], self.values[kept], self.notes + notes)


def read_gold(given: str, hints: Hints, manifest: Manifest, track: str, split: str | None) -> Gold:
    """The `track` chooses among the files of a folder in the task's layout."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "data")
        copy_data(given, folder, TEMPLATE / SOURCES / "semeval")
        if (folder / DOWNLOADS).exists():
            raise EmovoteError(f"{given} only lists downloads. Give a workspace's data/raw.")
        in_layout = in_task_layout(folder)
        gold = _from_layout(folder, track) if in_layout else _from_table(folder, hints, manifest)
    gold = _of_split(gold, split, given)
    gold = gold.where(gold.values.notna().any(axis=1), "Rows without labels, left out: {}.")
    gold = gold.where(gold.rows["text"] != "", "Rows without text, left out: {}.")
    if not len(gold.rows):
        raise EmovoteError(f"{given} has no row to score, with both a text and labels.")
    return gold


def _from_layout(folder: Path, track: str) -> Gold:
    rows, emotions = read_task_folder(folder, with_track_c=False)
    if track not in emotions:
        raise EmovoteError(f"the data has no track_{track}. Give --track {min(emotions)}.")
    rows = rows[rows["track"] == track]
    names = sorted({name for own in emotions[track].values() for name in own})
    return Gold(rows, rows[tables.columns(track, names)].set_axis(names, axis=1), [])


def _from_table(folder: Path, hints: Hints, manifest: Manifest) -> Gold:
    settings = _with_the_models_columns(guess_table(folder, hints), hints, manifest)
    rows, values = read_table(folder, settings)
    # As in the task's files, a row with its own id and labels is one case, even if it repeats.
    complete = settings.id and not (settings.rater or settings.label_names or settings.answer)
    whole = ~rows.duplicated(["file", "id"], keep=False)
    whole &= bool(complete) and "repeats" not in hints.stated
    values, _, repeats = merge_repeats(rows, values, settings, whole)
    labels = f"the column {settings.label_names!r}" if settings.label_names else "a column each"
    notes = [
        f"Texts are from the column {settings.text!r}, and labels from {labels}.",
        settings.ignored and f"Columns that were not read: {', '.join(settings.ignored)}.",
        repeats and f"{repeats} See --repeats.",
    ]
    return Gold(rows.loc[values.index], values, [str(note) for note in notes if note])


def _with_the_models_columns(
    settings: TableSettings, hints: Hints, manifest: Manifest
) -> TableSettings:
    """A guess passes over a label that every row has, and may prefer a longer text."""
    text, labels, ignored = settings.text, settings.labels, settings.ignored
    if not hints.text and column_name(manifest.text_column) in ignored:
        text, ignored = column_name(manifest.text_column), [*ignored, text]
    if not (hints.labels or settings.label_names):
        labels = labels + [name for name in ignored if name in manifest.labels]
    ignored = [name for name in ignored if name not in (text, *labels)]
    return settings.model_copy(update={"text": text, "labels": labels, "ignored": ignored})


def _of_split(gold: Gold, split: str | None, name: str) -> Gold:
    """The rows that a model trained on would flatter it, so by default they stay out."""
    splits = gold.rows["split"].replace("", "train")
    labelled = set(splits[gold.values.notna().any(axis=1)])
    split = split or next((own for own in ("test", "dev") if own in labelled), "all")
    if split == "all":
        return gold
    if split not in labelled:
        raise EmovoteError(f"{name} has no labelled {split} rows. Give --rows all.")
    return gold.where(
        splits == split, f"These are the {split} rows. --rows all adds the other {{}}."
    )

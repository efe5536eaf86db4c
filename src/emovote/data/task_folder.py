"""A folder in the task's layout as rows for `split`."""

from pathlib import Path

import pandas as pd

from emovote.core.tables import HIGHEST_LABEL, Emotions, columns
from emovote.data.source import SPLITS, TaskFile, cross_lingual_files, list_files
from emovote.data.task_csv import read_task_csv
from emovote.runtime.errors import EmovoteError
from emovote.runtime.progress import progress


def read_task_folder(folder: Path, with_track_c: bool) -> tuple[pd.DataFrame, Emotions]:
    trained = sorted(file for file in list_files(folder) if file.split == "train")
    unseen = list(cross_lingual_files(folder)) if with_track_c else []
    emotions: Emotions = {}
    parts = []

    def read(file: TaskFile, known: list[str]) -> pd.DataFrame:
        bar.update()
        return read_task_csv(folder / str(file), str(file), HIGHEST_LABEL[file.track], known)

    def add(file: TaskFile, table: pd.DataFrame, own: list[str]) -> None:
        emotions.setdefault(file.track, {})[file.language] = own
        part = table.reindex(columns=["id", "text", *own])
        part.columns = pd.Index(["id", "text", *columns(file.track, own)])
        parts.append(part.assign(**file._asdict()))

    with progress("Reading", len(trained) * len(SPLITS) + len(unseen), "files") as bar:
        for train in trained:
            files = [train._replace(split=split) for split in SPLITS]
            tables = [read(files[0], [])]
            tables += [read(file, _labelled(tables[0])) for file in files[1:]]
            own = _agreed_emotions(files, tables)
            for file, table in zip(files, tables, strict=True):
                add(file, table, own)
        for file in unseen:
            table = read(file, [])
            add(file, table, _taught_emotions(file, table, emotions["a"]))
    return pd.concat(parts, ignore_index=True), emotions


def _labelled(table: pd.DataFrame) -> list[str]:
    return [name for name in table.columns[2:] if table[name].notna().any()]


def _agreed_emotions(files: list[TaskFile], tables: list[pd.DataFrame]) -> list[str]:
    """The emotions that train, dev and test (unless unlabelled) all have, in test's order."""
    labelled = [_labelled(table) for table in tables]
    for file, names in zip(files, labelled, strict=True):
        if not names and file.split != "test":
            raise EmovoteError(f"{file} has no labels. Only a test file may be unlabelled.")
        if names and set(names) != set(labelled[0]):
            raise EmovoteError(
                f"{file} has labels for {', '.join(names)}, "
                f"but {files[0]} has them for {', '.join(labelled[0])}."
            )
    return [
        name for name in dict.fromkeys([*tables[-1].columns, *labelled[0]]) if name in labelled[0]
    ]


def _taught_emotions(
    file: TaskFile, table: pd.DataFrame, track_a: dict[str, list[str]]
) -> list[str]:
    """Those of a Track C file that some language teaches. A file that names none gets them all."""
    taught = sorted({name for own in track_a.values() for name in own})
    named = _labelled(table) or list(table.columns[2:]) or taught
    own = [name for name in named if name in taught]
    if not own:
        raise EmovoteError(f"{file} has none of Track A's labels, which are {', '.join(taught)}.")
    if lost := [name for name in named if name not in taught]:
        print(f"Leaving {', '.join(lost)} out of {file}: no language of Track A has labels for it.")
    return own

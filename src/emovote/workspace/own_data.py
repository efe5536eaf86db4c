"""A user's data in a workspace: understood by `init`, and replaced by `update-data`."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from ruamel.yaml import YAML

from emovote.core import tables
from emovote.core.params import PARAMS, Params
from emovote.data import source
from emovote.data.own.copying import copy_data, in_task_layout
from emovote.data.own.layout import TableSettings
from emovote.data.split import UNLABELLED, Splits, SplitSettings, make_splits
from emovote.runtime.errors import EmovoteError, require_for_training
from emovote.workspace.template import write_yaml
from emovote.workspace.tools import dvc

OWN = source.SOURCES / "own"


def describe(table: TableSettings, splits: Splits) -> str:
    kind = "intensities from 0 to 3" if table.intensities else "present or absent"
    parts = {"train": splits.train, "dev": splits.dev, "test": splits.test_labels}
    small = splits.findings.cross_validated
    if small:  # dev is train again
        parts = {name: rows for name, rows in parts.items() if name != "dev" and len(rows)}
    track = min(splits.emotions)
    parts = {name: rows[tables.in_track(rows, track)] for name, rows in parts.items()}
    languages = parts["train"]["language"].value_counts().index
    repeats = splits.findings.repeats
    facts = {
        "Texts": f"the column {table.text!r}",
        "Ids": table.id and f"the column {table.id!r}",
        "Languages": (table.language and f"the column {table.language!r}: ") + ", ".join(languages),
        "Splits": table.split and f"the column {table.split!r}",
        "Scores": small
        and "cross-validated, since there are too few rows to hold any out: the model learns from "
        + ("all but your test split" if len(splits.test) else "them all"),
        "Labels": f"the names in the column {table.label_names!r}"
        if table.label_names
        else f"one column each, {kind}",
        "One label": table.one_label
        and "every text has exactly one, so the model will give exactly one (one_label)",
        "Codes": table.codes,
        "Answers": table.answer and f"the column {table.answer!r} accepts or rejects them",
        "Raters": table.rater and f"the column {table.rater!r}",
        "Repeats": repeats and f"{repeats} See --repeats.",
        "Encoding": table.encoding,
        "Tracks": ", ".join(splits.emotions),
        "Ignored": ", ".join(table.ignored),
    }
    names = tables.emotions_in(splits.train)
    counts = pd.DataFrame(
        {
            split: [len(rows), *(tables.values(rows, track, names) > 0).sum(axis=0)]
            for split, rows in parts.items()
        },
        index=["(rows)", *names],
    )
    dropped = splits.dropped.groupby("what")["count"].sum()
    kept = f"{len(splits.unlabelled):,} of the rows without labels will be kept in {UNLABELLED}."
    return "\n".join(
        [
            *(f"{what:<10} {fact}" for what, fact in facts.items() if fact),
            f"\n{counts.to_string()}\n",
            *(f"Dropped {count:,} {what}." for what, count in dropped.items()),
            *([kept] if len(splits.unlabelled) else []),
        ]
    )


def refuse_table_options(stated: Mapping[str, str]) -> None:
    for key in stated:
        raise EmovoteError(f"data in the task's layout has no data.table to set {key} in.")


def update_data(given: str, stated: dict[str, str]) -> None:
    """The new copy has to read well before it replaces the old, which DVC's cache keeps.

    The `stated` keys of data.table are saved with it.
    """
    require_for_training("dvc")
    params = Params()
    data = params.get("data", source.DataSettings)
    if data.source != OWN.name:
        raise EmovoteError("this workspace has no data of your own. See `emovote init --data`.")
    with tempfile.TemporaryDirectory(suffix=".partial", dir=OWN.parent) as scratch:
        new = Path(scratch, "new")
        copy_data(given, new, source.SOURCES / "semeval")
        if in_task_layout(new) == bool(data.table):
            raise EmovoteError(f"{given} is not laid out like this workspace's data.")
        if data.table:
            data = data.model_copy(update={"table": data.table.model_copy(update=stated)})
        else:
            refuse_table_options(stated)
        if not (new / source.DOWNLOADS).exists():
            splits = make_splits(new, params.get("split", SplitSettings), data)
            if data.table:
                print(describe(data.table, splits))
        if OWN.exists():
            dvc(Path(), "add", str(OWN))  # it may have been edited in place
            shutil.move(OWN, Path(scratch, "old"))
        new.rename(OWN)
    if stated:
        written = YAML().load(PARAMS)  # ruamel keeps the comments
        written["data"]["table"].update(stated)
        write_yaml(written, PARAMS)
    dvc(Path(), "add", str(OWN))

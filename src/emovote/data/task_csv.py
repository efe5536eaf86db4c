"""Read one CSV file of the task's layout, as published or as a spreadsheet saved it."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from emovote.data import labels
from emovote.data.formats.delimited import open_delimited
from emovote.runtime.errors import EmovoteError


def read_task_csv(
    path: Path, name: str, highest_label: int, emotions: Collection[str] = ()
) -> pd.DataFrame:
    """Columns id, text and one per emotion (NaN where unknown).

    Messages call the file `name`. `emotions` are those that it is known to be labelled for.
    """
    table = open_delimited(path, name, ["text"])
    if not {"id", "text"} <= set(table.columns):
        raise EmovoteError(f"{name} has no header with the columns id and text.")
    cells = labels.read_cells(table)
    for column in cells:
        table.find(str(column))  # which refuses a name that is used twice
    labels.check_ids(cells["id"], table)
    labels.check_texts(cells["text"], table)

    columns = []
    for column in cells.columns.drop(["id", "text"]):
        if column not in emotions and _holds_remarks(cells[column]):
            print(f"Ignoring the column {column!r} of {name}: it holds remarks, not labels.")
        else:
            columns.append(column)
    labels.check_label_names(columns, name)
    values = labels.read_labels(cells[columns], highest_label, table)
    values = labels.settle_blanks(values, cells[columns] == "", table, emotions)
    return pd.concat([cells[["id", "text"]], values], axis=1).reset_index(drop=True)


def _holds_remarks(cells: pd.Series) -> bool:
    """Mostly words; but a few words that fill every row are labels that we cannot read."""
    filled = ~labels.is_blank(cells)
    like_labels = filled.all() and 2 <= cells.nunique() <= min(4, len(cells) // 5)
    return labels.as_numbers(cells).notna().sum() * 2 < filled.sum() and not like_labels

"""A user's table as rows for `split`, by the meanings in `data.table`."""

from pathlib import Path

import numpy as np
import pandas as pd

from emovote.data import labels
from emovote.data.formats.opening import open_table
from emovote.data.formats.table import Table, column_name
from emovote.data.own.layout import SPLIT_WORDS, TableSettings, language_code, table_files
from emovote.data.own.names import NamesByCell, listed_names, require_clear_blanks
from emovote.runtime.errors import EmovoteError

CORRECTION = " Mend the cell, or correct --labels (data.table in params.yaml)."


def read_table(folder: Path, settings: TableSettings) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Row for row: id, language, text and split, which may be empty; and one column per label."""
    files = table_files(folder)
    if not files:
        raise EmovoteError(f"data.table is set, but {folder} holds no table.")
    labels.check_label_names(settings.labels, "data.table")
    parts = [
        _read_file(
            open_table(path, path.name, [column_name(settings.text)], settings.sheet),
            split,
            settings,
        )
        for path, split in files.items()
    ]
    rows, values = (pd.concat(side, ignore_index=True) for side in zip(*parts, strict=True))
    return rows, values


def _read_file(
    table: Table, split: str, settings: TableSettings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    cells = labels.read_cells(table)

    def column(name: str) -> pd.Series:
        return cells[table.columns[table.find(name)]] if name else pd.Series("", index=cells.index)

    rows = pd.DataFrame({"id": column(settings.id), "text": column(settings.text)})
    labels.check_texts(rows["text"], table)
    if settings.id:
        labels.check_ids(rows["id"], table)
    written = column(settings.language).where(lambda cells: ~labels.is_blank(cells), "")
    codes = {name: language_code(name) or settings.default_language for name in written.unique()}
    rows["language"] = written.map(codes)
    rows["split"] = split or _splits(column(settings.split), table)

    names = list(dict.fromkeys(map(column_name, settings.labels)))
    needed = [column_name(settings.label_names)] if settings.label_names else names
    if split == "test" and not set(needed) & set(cells):
        print(f"{table.name} has no {', '.join(needed)}, so it is predicted but not scored.")
        return rows, pd.DataFrame(np.nan, index=cells.index, columns=names, dtype=np.float32)
    # In a table that holds all splits, test may have been left empty.
    test = rows["split"] == "test"
    unlabelled = test & (cells[test].filter(needed) == "").all(axis=None)
    if settings.label_names:
        named, known = column(settings.label_names), {*names, *map(column_name, settings.ignored)}
        in_cell = listed_names(named, table, known)
        require_clear_blanks(named[~unlabelled], in_cell, table)
        return rows, _from_names(named, in_cell, names, known, table)

    meant = [settings.text, settings.id, settings.language, settings.split, *settings.ignored]
    for name in cells.columns.difference([*names, *map(column_name, meant)]):
        print(f"Ignoring the column {name!r} of {table.name}: it is not in data.table.labels.")
    label_cells = pd.DataFrame({name: column(name) for name in names})
    highest = 3 if settings.intensities else 1
    values = labels.read_labels(label_cells[~unlabelled], highest, table, names, CORRECTION)
    return rows, values.reindex(cells.index).astype("float32")


def _splits(cells: pd.Series, table: Table) -> pd.Series:
    splits = cells.str.lower().map(SPLIT_WORDS | {"": ""})
    for number, cell in cells[splits.isna()][:1].items():
        where = table.where(number, str(cells.name))
        raise EmovoteError(f"{where}: {cell[:80]!r} is not train, dev or test.")
    return splits


def _from_names(
    cells: pd.Series, in_cell: NamesByCell, names: list[str], known: set[str], table: Table
) -> pd.DataFrame:
    position, distinct = cells.factorize()
    values = np.full((len(distinct), len(names)), np.nan, dtype=np.float32)
    for row, cell in enumerate(distinct):
        if (listed := in_cell[cell]) is None:
            continue
        for name in sorted(listed - known):
            raise EmovoteError(
                f"{table.where((cells == cell).idxmax(), str(cells.name))}: {name[:80]!r} is a new "
                "label. Mend it, or add it to data.table.labels or data.table.ignored."
            )
        values[row] = [name in listed for name in names]
    return pd.DataFrame(values[position], index=cells.index, columns=names)

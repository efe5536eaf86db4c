"""A user's table as rows for `split`, by the meanings in `data.table`."""

from pathlib import Path

import numpy as np
import pandas as pd

from emovote.core.languages import language_code
from emovote.data import labels
from emovote.data.formats.opening import open_table
from emovote.data.formats.table import Table, column_name
from emovote.data.own.detecting import ENGLISH, are_english
from emovote.data.own.empty_rows import are_empty, settle_empty_rows
from emovote.data.own.layout import (
    RATER_NAME,
    SPLIT_NAMES,
    SPLIT_WORDS,
    TableSettings,
    option,
    table_files,
)
from emovote.data.own.names import listed_names, require_clear_blanks
from emovote.runtime.errors import EmovoteError

CORRECTION = " Mend the cell, or correct --labels or --codes (data.table in params.yaml)."
# To a suggested label. One that was passed over has none.
ANSWERS = {
    **dict.fromkeys(["accept", "accepted"], "yes"),
    **dict.fromkeys(["reject", "rejected"], "no"),
    **dict.fromkeys(["ignore", "ignored", "skip", "skipped"], ""),
}


def read_table(folder: Path, settings: TableSettings) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Row for row: id, language, text, split and rater, any of them empty; and the labels.

    Where each stands: file, unit and number as messages say it, and row as a spreadsheet does.
    """
    files = table_files(folder)
    if not files:
        raise EmovoteError(f"data.table is set, but {folder} holds no table.")
    labels.check_label_names(settings.labels, "data.table")
    text_names = [column_name(settings.text)]
    parts = [
        _read_file(
            open_table(path, path.name, text_names, settings.sheet, encoding=settings.encoding),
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
    if settings.id:  # a text's several rows may share theirs
        labels.check_ids(rows.drop_duplicates()["id"], table)
    rows = rows.assign(file=table.name, unit=table.unit, number=cells.index)
    rows["row"] = table.shown_numbers(cells.index.tolist())
    rows["language"] = _languages(column(settings.language), rows["text"], settings)
    rows["split"] = split or _splits(column(settings.split), table)
    settled = split in ("dev", "test") and column_name(settings.rater) not in cells
    rows["rater"] = "" if settled else column(settings.rater)

    names = list(dict.fromkeys(map(column_name, settings.labels)))
    needed = [column_name(settings.label_names)] if settings.label_names else names
    if split == "test" and not set(needed) & set(cells):
        print(f"{table.name} has no {', '.join(needed)}, so it is predicted but not scored.")
        return rows, pd.DataFrame(np.nan, index=cells.index, columns=names, dtype=np.float32)
    _name_new_columns(cells, needed, settings, table)
    label_cells = pd.DataFrame({name: column(name) for name in needed})
    empty, test = are_empty(label_cells), rows["split"] == "test"
    if empty[test].all():  # test may have been left empty
        label_cells, empty = label_cells[~test], empty[~test]
    if not settings.label_names:
        values = _from_columns(label_cells, settings, table)
    else:
        values = _from_names(label_cells[needed[0]], names, settings, table)
    if settings.answer:
        values = _answered(values, label_cells, column(settings.answer)[empty.index], table)
    else:
        values = settle_empty_rows(values, empty, rows["text"][empty.index], settings, table)
    return rows, values.reindex(cells.index).astype("float32")


def _name_new_columns(
    cells: pd.DataFrame, needed: list[str], settings: TableSettings, table: Table
) -> None:
    roles = [settings.text, settings.id, settings.language, settings.split, settings.rater]
    meant = [*roles, settings.answer, *needed, *settings.ignored]
    for name in cells.columns.difference([*map(column_name, meant)]):
        role = "split" if name in SPLIT_NAMES else "rater" if RATER_NAME.fullmatch(name) else ""
        advice = f" To use it, give {option(role, name)}." if role else ""
        print(f"Ignoring the column {name!r} of {table.name}: it is not in data.table.{advice}")


def _languages(written: pd.Series, texts: pd.Series, settings: TableSettings) -> pd.Series:
    codes = written.map({name: language_code(name) for name in written.unique()})
    if settings.find_english:
        english = are_english(texts[codes == ""])
        codes[english.index[english]] = ENGLISH
    return codes.replace("", settings.default_language)


def _splits(cells: pd.Series, table: Table) -> pd.Series:
    splits = cells.str.lower().map(SPLIT_WORDS | {"": ""})
    for number, cell in cells[splits.isna()][:1].items():
        where = table.where(number, str(cells.name))
        raise EmovoteError(f"{where}: {cell[:80]!r} is not train, dev or test.")
    return splits


def _from_columns(cells: pd.DataFrame, settings: TableSettings, table: Table) -> pd.DataFrame:
    highest = 3 if settings.intensities else 1
    values = labels.read_labels(labels.decoded(cells, settings.codes), highest, table, CORRECTION)
    if settings.blanks:
        return values.mask(cells == "", 0) if settings.blanks == "zero" else values
    hint = f"Give {option('blanks', 'zero')} for the one, or unknown for the other."
    return labels.settle_blanks(values, cells == "", table, list(cells.columns), hint)


def _from_names(
    cells: pd.Series, names: list[str], settings: TableSettings, table: Table
) -> pd.DataFrame:
    known = {*names, *map(column_name, settings.ignored)}
    in_cell = listed_names(cells, table, known)
    if not (settings.empty_rows or settings.answer):
        require_clear_blanks(cells, in_cell, table)
    position, distinct = cells.factorize()
    values = np.full((len(distinct), len(names)), np.nan, dtype=np.float32)
    for row, cell in enumerate(distinct):
        if (listed := in_cell[cell]) is None:
            continue
        for name in sorted(listed - known):
            raise EmovoteError(
                f"{table.where((cells == cell).idxmax(), str(cells.name))}: {name[:80]!r} is a new "
                "label. Mend it, or add it to --names (data.table.labels) or data.table.ignored."
            )
        values[row] = [name in listed for name in names]
    return pd.DataFrame(values[position], index=cells.index, columns=names)


def as_answers(cells: pd.Series) -> pd.Series:
    return cells.str.lower().replace(ANSWERS)


def _answered(
    values: pd.DataFrame, cells: pd.DataFrame, answers: pd.Series, table: Table
) -> pd.DataFrame:
    """A suggested label takes its answer, and says nothing of the other labels.

    A list, or a column for each label, is a choice among them all: it stands only if accepted.
    """
    answer = labels.read_labels(as_answers(answers).to_frame(), 1, table).iloc[:, 0]
    is_choice = cells.iloc[:, 0].str.startswith(("[", "{")) | (cells.shape[1] > 1)
    suggested = values.where(values > 0).mul(answer, axis=0)
    return suggested.mask(is_choice, values.where(answer == 1), axis=0)

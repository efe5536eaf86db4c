"""Read one CSV file of the task's layout, as published or as a spreadsheet saved it."""

import csv
import io
import math
import unicodedata
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

import chardet
import pandas as pd

from emovote.runtime.errors import EmovoteError

MAX_CELL_CHARACTERS = 100_000
MAX_TITLE_LINES = 50
DELIMITERS = ",;\t|"
LABEL_WORDS = dict.fromkeys(["true", "yes", "y", "x"], 1.0) | dict.fromkeys(
    ["false", "no", "n"], 0.0
)
BLANK_WORDS = ("na", "n/a", "nan", "null")
# Plain ASCII such as `a+b-` can pass for these, and nobody saves a table in them.
NEVER_ENCODINGS = ("utf-7", "hz")


def read_task_csv(
    path: Path, name: str, highest_label: int, emotions: Collection[str] = ()
) -> pd.DataFrame:
    """Columns id, text and one per emotion (NaN where unknown).

    Messages call the file `name`. `emotions` are those that it is known to be labelled for.
    """
    cells = _read_cells(_decode(path, name), name)
    for line in cells.index[cells["id"] == ""][:1]:
        raise EmovoteError(f"{name}, line {line}: the id is empty.")
    for line, repeated in cells["id"][cells["id"].duplicated()][:1].items():
        raise EmovoteError(f"{name}, line {line}: the id {repeated!r} is used twice.")

    labels = pd.DataFrame(index=cells.index)
    for column in cells.columns.drop(["id", "text"]):
        cells.loc[cells[column].str.lower().isin(BLANK_WORDS), column] = ""
        values = cells[column].map(_label).astype(float)
        if column not in emotions and _holds_remarks(cells[column], values):
            print(f"Ignoring the column {column!r} of {name}: it holds remarks, not labels.")
            continue
        wrong = (cells[column] != "") & ~values.isin(range(highest_label + 1))
        for line, cell in cells[column][wrong][:1].items():
            allowed = "0 or 1" if highest_label == 1 else f"0 to {highest_label}"
            raise EmovoteError(f"{name}, line {line}, column {column}: {cell!r} is not {allowed}.")
        labels[column] = values
    labels = _settle_blanks(labels, name, emotions)
    return cells[["id", "text"]].join(labels).reset_index(drop=True)


def _holds_remarks(cells: pd.Series, labels: pd.Series) -> bool:
    """Mostly words; but a few words that fill every row are labels that we cannot read."""
    filled = cells != ""
    like_labels = filled.all() and 2 <= cells.nunique() <= min(4, len(cells) // 5)
    return labels.notna().sum() * 2 < filled.sum() and not like_labels


def _settle_blanks(labels: pd.DataFrame, name: str, emotions: Collection[str]) -> pd.DataFrame:
    """A blank is unknown, except in a sheet that only ticks the positives, where it is 0."""
    begun = labels[labels.notna().any(axis=1)]
    if len(begun) and not (begun == 0).any(axis=None):
        return labels.fillna({c: 0 for c in labels if c in emotions or begun[c].notna().any()})
    for column, cells in begun.items():
        if (cells == 0).sum() < min(cells.isna().sum(), (cells > 0).sum()):
            raise EmovoteError(
                f"{name}, column {column}: it has more blanks than zeros, and they could mean "
                "'no' or 'unknown'. Write 0 for every no, or for none in the whole file."
            )
    return labels


def _decode(path: Path, name: str) -> str:
    content = path.read_bytes()
    found = chardet.detect(content, max_bytes=len(content) + 1, exclude_encodings=NEVER_ENCODINGS)
    try:
        return content.decode(found["encoding"] or "")
    except (LookupError, UnicodeError) as error:
        raise EmovoteError(f"{name} is not a text file. Save it as CSV in UTF-8.") from error


def _read_cells(content: str, name: str) -> pd.DataFrame:
    """The named columns as stripped text, indexed by line number."""
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    lines = io.StringIO(content, newline=None).readlines()
    rows, line = {}, 1
    try:
        start, delimiter, header = _find_header(lines, name)
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
        line = start + 1
        for cells in reader:
            row = [cell.strip() for cell in cells]
            if any(row[len(header) :]) or (any(row) and len(row) <= header.index("text")):
                raise EmovoteError(
                    f"{name}, line {line}: {len(row)} cells under a header of {len(header)}. "
                    f"A text that holds {delimiter!r} or a line break needs double quotes."
                )
            if any(row) and _column_names(row) != header:
                rows[line] = (row + [""] * len(header))[: len(header)]
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise EmovoteError(
            f"{name}, line {line}: a double quote is not closed or doubled, or a cell has over "
            f"{MAX_CELL_CHARACTERS:,} characters ({error})."
        ) from error
    if not rows:
        raise EmovoteError(f"{name} has no rows.")
    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=header)
    table["text"] = [unicodedata.normalize("NFC", text) for text in table["text"]]
    # pandas saves its row numbers under no name, or under "Unnamed: 0".
    return table[[column for column in header if column and not column.startswith("unnamed: ")]]


def _find_header(lines: list[str], name: str) -> tuple[int, str, list[str]]:
    """The number of the header's line, its delimiter and its column names."""
    for number, line in enumerate(lines[: MAX_TITLE_LINES + 1], start=1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            header = _column_names(cells)
            if "id" not in header or "text" not in header:
                continue
            for column, count in Counter(filter(None, header)).items():
                if count > 1:
                    raise EmovoteError(f"{name} has {count} columns named {column!r}.")
                if column[0] in "=+-@":  # spreadsheets would run it, in the tables that we write
                    raise EmovoteError(f"{name}: the column name {column!r} reads as a formula.")
            return number, delimiter, header
    raise EmovoteError(f"{name} has no header with the columns id and text.")


def _column_names(cells: list[str]) -> list[str]:
    return [" ".join(cell.lower().split()) for cell in cells]


@lru_cache(maxsize=256)
def _label(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return LABEL_WORDS.get(cell.lower(), math.nan)

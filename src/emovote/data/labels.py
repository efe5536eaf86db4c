"""A table's cells as text, and label cells as numbers, however people write them."""

import math
import re
from collections.abc import Collection

import pandas as pd

from emovote.data.formats.records import class_names
from emovote.data.formats.table import MAX_TEXT_CHARACTERS, TOO_LONG, Table, clean_text
from emovote.runtime.errors import EmovoteError

MAX_LABELS = 500
EMOTIONS = frozenset(["anger", "disgust", "fear", "joy", "sadness", "surprise"])  # the task's
# Spreadsheets write TRUE and FALSE in their own language.
YES = ("true", "t", "yes", "y", "x", "✓", "✔", "✅")
YES_ABROAD = ("ja", "oui", "sí", "si", "sì", "sim", "wahr", "vrai", "verdadero", "vero", "waar")
NO = (
    "false",
    "f",
    "no",
    "n",
    "-",
    "nein",
    "nee",
    "non",
    "não",
    "falsch",
    "faux",
    "falso",
    "onwaar",
)
LABEL_WORDS = dict.fromkeys(YES + YES_ABROAD, 1.0) | dict.fromkeys(NO, 0.0)
BLANK_WORDS = ("", "na", "n/a", "#n/a", "nan", "null")


def read_cells(table: Table) -> pd.DataFrame:
    """The named columns as clean text, indexed by row number."""
    # pandas saves its row numbers under no name, or under one of these.
    places = {
        name: table.columns.index(name)
        for name in table.columns
        if name and not name.startswith(("unnamed: ", "__index_level_"))
    }
    unnamed = {place for place, name in enumerate(table.columns) if place and not name}
    classes = class_names(table)
    numbers, columns = [], {name: list[str]() for name in places}
    for number, cells in table.rows():
        for place in [place for place in unnamed if clean_text(cells[place])]:
            print(f"Ignoring column {place + 1} of {table.name}: it has no name.")
            unnamed.remove(place)
        for place, names in classes.items():
            cells[place] = _class_names(cells[place], names)
        numbers.append(number)
        for name, place in places.items():
            columns[name].append(clean_text(cells[place]))
    read = pd.DataFrame(columns, index=numbers)
    read = read[(read != "").any(axis=1)]
    if not len(read):
        raise EmovoteError(f"{table.name} has no rows.")
    return read


def _class_names(cell: int | list[int] | None, names: list[str]) -> object:
    if isinstance(cell, list):
        return [names[number] for number in cell]
    if cell is None or cell < 0:  # a hidden label is -1
        return None
    return names[cell] if re.fullmatch(r"[\w ]+", names[cell]) else [names[cell]]


def check_ids(ids: pd.Series, table: Table) -> None:
    for number in ids.index[ids == ""][:1]:
        raise EmovoteError(f"{table.where(number)}: the id is empty.")
    for number, repeated in ids[ids.duplicated()][:1].items():
        raise EmovoteError(f"{table.where(number)}: the id {repeated!r} is used twice.")


def check_texts(texts: pd.Series, table: Table) -> None:
    for number in texts.index[texts.str.len() > MAX_TEXT_CHARACTERS][:1]:
        raise EmovoteError(f"{table.where(number)}: the {TOO_LONG}.")


def check_label_names(names: Collection[str], where: str) -> None:
    if len(names) > MAX_LABELS:
        raise EmovoteError(f"{where} has {len(names):,} labels, and the limit is {MAX_LABELS}.")
    for name in names:
        # A spreadsheet would run it in the tables that we write, and DVC in params.yaml.
        if re.match(r"[=+@]|-(?!\d+$)", name) or "${" in name:
            raise EmovoteError(f"{where}: the label {name!r} reads as a formula. Rename it.")


def is_blank(cells: pd.Series) -> pd.Series:
    return cells.str.lower().isin(BLANK_WORDS)


def as_numbers(cells: pd.Series) -> pd.Series:
    """NaN for a blank, and for what is no label."""
    # A survey tool ticks a box by repeating its name.
    numbers = {cell: 1 if cell.lower() == cells.name else _number(cell) for cell in cells.unique()}
    return cells.map(numbers).astype(float)


def decoded(cells: pd.DataFrame, codes: str) -> pd.DataFrame:
    """With each code replaced by its meaning. `codes` is like `1=yes,2=no,9=NA`."""
    if not codes:
        return cells
    if not re.fullmatch(r"[^=,]+=[^=,]+(,[^=,]+=[^=,]+)*", codes):
        raise EmovoteError(f"the codes {codes!r} should be like 1=yes,2=no.")
    pairs = (pair.split("=") for pair in codes.lower().split(","))
    meanings = {code.strip(): meaning.strip() for code, meaning in pairs}

    def decode(column: pd.Series) -> pd.Series:
        plain = {cell: re.sub(r"[.,]0+$", "", cell.lower()) for cell in column.unique()}
        return column.map({cell: meanings.get(code, cell) for cell, code in plain.items()})

    return cells.apply(decode)


def read_labels(cells: pd.DataFrame, highest: int, table: Table, hint: str = "") -> pd.DataFrame:
    """Every column of `cells`, with NaN for a blank."""
    columns = {name: as_numbers(cells[name]) for name in cells}
    for name, values in columns.items():
        wrong = ~is_blank(cells[name]) & ~values.isin(range(highest + 1))
        for number, cell in cells[name][wrong][:1].items():
            allowed = "0 or 1" if highest == 1 else f"0 to {highest}"
            where = table.where(number, str(name))
            raise EmovoteError(f"{where}: {cell[:80]!r} is not {allowed}.{hint}")
    return pd.DataFrame(columns, index=cells.index)


def settle_blanks(
    labels: pd.DataFrame,
    empty: pd.DataFrame,
    table: Table,
    known: Collection[str],
    hint: str = "Write 0 for every no, or for none in the file.",
) -> pd.DataFrame:
    """A blank is unknown, except in a sheet that only ticks the positives, where it is 0.

    `known` columns are sure to be labelled.
    """
    begun = labels[labels.notna().any(axis=1)]
    if len(begun) and not (begun == 0).any(axis=None):
        return labels.mask(empty & (labels.columns.isin(known) | begun.notna().any()), 0)
    zeros, blanks, ticks = (begun == 0).sum(), begun.isna().sum(), (begun > 0).sum()
    for name in labels.columns[(zeros < blanks) & (zeros < ticks)][:1]:
        raise EmovoteError(
            f"{table.where(begun[name].isna().idxmax(), name)}: it has more blanks than zeros, and "
            f"they could mean 'no' or 'unknown'. {hint}"
        )
    return labels


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return LABEL_WORDS.get(cell.lower().rstrip("\ufe0f"), math.nan)

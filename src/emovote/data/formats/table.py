"""What every format reads as: a header and a stream of rows, with the cells as they were saved."""

import json
import statistics
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from emovote.runtime.errors import EmovoteError

MAX_TEXT_CHARACTERS = 100_000
MAX_TITLE_ROWS = 50
HEAD_ROWS = 150  # enough to tell a header from titles and from data
# What people call the column of texts, likeliest first.
TEXT_NAMES = (
    *("text", "texts", "sentence", "tweet", "utterance", "review", "message", "content", "post"),
    *("body", "feedback", "response", "comment", "comments"),
)

Row = tuple[int, list[Any]]  # its number as the user sees it, and its cells


@dataclass(frozen=True)
class Table:
    name: str
    header: list[str]
    rows: Callable[[], Iterator[Row]]  # each call reads from the start
    unit: str = "row"
    schema: Any = None  # a Parquet file's

    @property
    def columns(self) -> list[str]:
        return [column_name(cell) for cell in self.header]

    def where(self, number: object, column: str = "") -> str:
        return f"{self.name}, {self.unit} {number}" + (f", column {column}" if column else "")

    def find(self, column: str) -> int:
        count = self.columns.count(column_name(column))
        if count > 1:
            raise EmovoteError(f"{self.name} has {count} columns named {column!r}.")
        if not count:
            known = ", ".join(name[:40] for name in self.columns[:30] if name)
            raise EmovoteError(f"{self.name} has no column {column!r}. It has {known}.")
        return self.columns.index(column_name(column))


def as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if cell is None or cell is pd.NA or cell != cell:  # NaN
        return ""
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def clean_text(cell: Any) -> str:
    """A text as members read it, in training and in prediction alike."""
    text = as_text(cell).strip().replace("\r\n", "\n").replace("\r", "\n")
    if text.isascii():
        return text
    # JSON can hold half of an emoji, which no tokenizer takes.
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode())


def column_name(cell: Any) -> str:
    return " ".join(clean_text(cell).lower().split())


def find_header(head: list[Row], text_names: Sequence[str]) -> tuple[int, int]:
    """The header's place among the first rows, and how sure that is: above 1 it names the text."""
    rows = [[column_name(cell) for cell in cells] for _, cells in head]
    filled = [sum(map(bool, row)) for row in rows]
    places = [place for place in range(min(len(rows), MAX_TITLE_ROWS + 1)) if filled[place]]
    # A name such as "tweet" may also be a title, or a value in a column of kinds.
    cells = Counter(cell for row in set(map(tuple, rows)) for cell in enumerate(row))
    for least, sureness in ((2, 3), (1, 2)):
        named = [
            place
            for place in places
            for cell in enumerate(rows[place])
            if cell[1] in text_names
            and filled[place] >= least
            and (
                cell[1] == text_names[0]
                or (cells[cell] == 1 and filled[place] > max(filled[:place], default=0))
            )
        ]
        if named:
            return max(named, key=lambda place: filled[place]), sureness
    if not places:
        return 0, -1
    usual = statistics.median_low(filter(None, filled))
    place = next((place for place in places if filled[place] >= usual), places[0])
    return place, int(filled[place] > 1)


def below_header(rows: Iterator[Row], header: Row) -> Iterator[Row]:
    """Without empty rows or repeats of the header. In one column, an empty cell is a text."""
    names = [column_name(cell) for cell in header[1]]
    last = max(place for place, name in enumerate(names) if name)
    alone = sum(map(bool, names)) == 1
    for number, cells in rows:
        if number <= header[0] or not cells:
            continue
        repeat = cells[last : last + 1] == header[1][last : last + 1] and cells == header[1]
        if alone or (any(as_text(cell).strip() for cell in cells) and not repeat):
            yield number, cells

"""What every format reads as: a header and a stream of rows, with the cells as they were saved."""

import json
import statistics
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import pandas as pd

from emovote.runtime.errors import EmovoteError

MAX_TEXT_CHARACTERS = 100_000
TOO_LONG = f"text has over {MAX_TEXT_CHARACTERS:,} characters"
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
    delimiter: str = ""  # a delimited file's, and its encoding
    encoding: str = "utf-8"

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
    for place, (row, below) in enumerate(pairwise(rows)):
        # pandas saves its row numbers under no name.
        filled[place] += bool(filled[place] and below and not row[0] and below[0].isdigit())
    places = [place for place in range(min(len(rows), MAX_TITLE_ROWS + 1)) if filled[place]]
    if not places:
        return 0, -1
    cells = Counter(cell for row in set(map(tuple, rows)) for cell in enumerate(row))

    def names_the_text(place: int) -> bool:
        """A name such as "tweet" may also be a title, or a value in a column of kinds."""
        row = rows[place]
        found = [cell for cell in enumerate(row) if cell[1] in text_names]
        once = [name for column, name in found if cells[column, name] == 1]
        wider = filled[place] > max(filled[:place], default=0)
        like_names = all(name.count(" ") < 2 and not name.isdigit() for name in row)
        return (
            bool(found and place == places[0])
            or bool(once and wider)
            or (text_names[0] in once and like_names)
        )

    if named := list(filter(names_the_text, places)):
        place = max(named, key=lambda place: filled[place])
        return place, 3 if filled[place] > 1 else 2
    usual = statistics.median_low(filter(None, filled))
    place = next((place for place in places if filled[place] >= usual), places[0])
    return place, int(filled[place] > 1)


def below_header(rows: Iterator[Row], header: Row) -> Iterator[Row]:
    """Without repeats of the header, blank lines, or empty rows at the end.

    Other empty rows stay, so that labels line up with the user's sheet. In a single column, so
    does a blank line, which is how an empty cell is saved.
    """
    empty: list[int] = []
    for number, cells in rows:
        if number <= header[0] or (cells == header[1] and len(cells) > 1):
            continue
        if any(as_text(cell).strip() for cell in cells):
            yield from ((own, [None] * len(header[1])) for own in empty)
            empty.clear()
            yield number, cells
        elif len(header[1]) == 1 or len(cells) > 1:
            empty.append(number)

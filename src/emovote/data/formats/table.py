"""What every format reads as: a header and a stream of rows, with the cells as they were saved."""

import datetime
import json
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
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
    subheaders: Sequence[Row] = ()  # further header rows, which are not among the `rows`
    sheet: Any = None  # an .xlsx file's `Sheet`
    # For some of the rows' numbers, those that a spreadsheet shows. A cell may take several lines.
    shown_numbers: Callable[[Sequence[int]], Sequence[int]] = list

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
    if type(cell) is int:  # most labels
        return str(cell)
    if cell is None or cell is pd.NA or cell != cell:  # NaN
        return ""
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, datetime.timedelta):  # in hours, as a spreadsheet shows and reads it
        hours, rest = divmod(abs(cell), datetime.timedelta(hours=1))
        return f"{'-' * (cell.days < 0)}{hours}:{str(rest).partition(':')[2]}"
    return str(without_point(cell))


def without_point(cell: Any) -> Any:
    """3.0 as 3; but 1e300 has no 300 known digits."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e19 else cell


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


def find_subheaders(rows: Iterator[Row], header: Row) -> list[Row]:
    """Survey tools go on below the header: with the names in other words, and with import ids."""
    head = list(islice(below_header(rows, header), HEAD_ROWS))
    texts = [[column_name(cell) for cell in cells] for _, cells in head]
    for place, row in enumerate(texts[:2]):
        if any(row) and all(cell.startswith('{"importid":') for cell in row if cell):
            return head[: place + 1]
    # Start Date under StartDate is enough. A name as it stands may be a text, so it takes two.
    signs, texts = 0, texts[:1] + [row for row in texts if row != texts[0]]
    for name, (first, *others) in zip(
        map(column_name, header[1]), zip(*texts, strict=False), strict=False
    ):
        # A ticked box also holds its column's name, but among blanks and more of the same.
        alone = first not in others and sum(map(bool, others)) * 2 > len(others)
        if alone and re.search(r"[^\W\d]", name) and _unspaced(first) == _unspaced(name):
            signs += 1 if first == name else 2
    return head[:1] if signs > 1 else []


def _unspaced(name: str) -> str:
    return name.replace(" ", "").replace("_", "")


def below_header(rows: Iterator[Row], header: Row, subheaders: Sequence[Row] = ()) -> Iterator[Row]:
    """Without repeats of the headers, blank lines, or empty rows at the end.

    Other empty rows stay, so that labels line up with the user's sheet. In a single column, so
    does a blank line, which is how an empty cell is saved.
    """
    empty: list[int] = []
    headers = [cells for _, cells in (header, *subheaders)]
    last = max(number for number, _ in (header, *subheaders))
    for number, cells in rows:
        if number <= last or (cells in headers and len(cells) > 1):
            continue
        if any(as_text(cell).strip() for cell in cells):
            yield from ((own, [None] * len(header[1])) for own in empty)
            empty.clear()
            yield number, cells
        elif len(header[1]) == 1 or len(cells) > 1:
            empty.append(number)

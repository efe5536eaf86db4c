"""CSV and TSV, in whatever encoding and with whatever separator; and plain lines of text."""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import chardet

from emovote.data.formats.table import (
    HEAD_ROWS,
    MAX_TEXT_CHARACTERS,
    Row,
    Table,
    below_header,
    column_name,
    find_header,
)
from emovote.runtime.errors import EmovoteError

NO_DELIMITER = "\x1f"  # a single column, whose texts may hold any of the others
DELIMITERS = NO_DELIMITER + ",;\t|"
# Plain ASCII such as `a+b-` can pass for these, and nobody saves a table in them.
NEVER_ENCODINGS = ("utf-7", "hz")
BLOCK_BYTES = 2**20
_SWALLOWED_ROW = re.compile(r"\n[^\t\n]+\t")


class TextFile:
    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        with path.open("rb") as file:  # only a block with more than ASCII tells encodings apart
            blocks = iter(lambda: file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES), b"")
            block = next((b for b in blocks if not b.isascii() or b"\0" in b), b"")
        found = chardet.detect(block, max_bytes=len(block) + 1, exclude_encodings=NEVER_ENCODINGS)
        try:
            self.encoding = codecs.lookup(found["encoding"] or "").name
        except LookupError:
            raise EmovoteError(f"{name} is not a text file. Save it as CSV in UTF-8.") from None
        # One stray byte makes UTF-8 pass for a code page, which would garble every accent.
        as_utf8 = block.decode(errors="replace")
        broken, whole = as_utf8.count("\ufffd"), len(re.findall(r"[^\0-\x7f\ufffd]", as_utf8))
        if whole > 4 * broken > 0 and not self.encoding.startswith("utf"):
            line = as_utf8.partition("\ufffd")[0][-40:].rpartition("\n")[2]
            raise EmovoteError(f"{name} is UTF-8 but for a broken character after {line!r}.")

    def lines(self) -> Iterator[str]:
        with self.path.open(encoding=self.encoding, newline="") as file:
            try:
                yield from file
            except UnicodeError as error:
                raise EmovoteError(
                    f"{self.name} is not all in one encoding ({error}). Save it in UTF-8."
                ) from error


def open_lines(path: Path, name: str) -> Table:
    """One text a line, with no header."""
    file = TextFile(path, name)

    def rows() -> Iterator[Row]:
        return ((number, [line.rstrip("\r\n")]) for number, line in enumerate(file.lines(), 1))

    return Table(name, ["text"], rows, "line")


class Layout(NamedTuple):
    """How a file reads with one delimiter."""

    sureness: int  # of its header
    even: bool  # whether most rows are as wide as that
    rows: int  # how many of the first rows are
    delimiter: str
    spaced: bool  # whether a space follows it in the header
    header: Row


def find_layout(file: TextFile, text_names: Sequence[str]) -> Layout | None:
    csv.field_size_limit(MAX_TEXT_CHARACTERS)
    top, layouts = list(islice(file.lines(), HEAD_ROWS)), []
    for delimiter in DELIMITERS:
        head: list[Row] = []
        with suppress(EmovoteError):  # it is reported once the delimiter is known
            head.extend(_parse(top, file.name, delimiter, skipinitialspace=True))
        place, sureness = find_header(head, text_names)
        if sureness >= 0:
            header, widths = head[place], [len(cells) for _, cells in head[place + 1 :] if cells]
            rows, spaced = widths.count(len(header[1])), f"{delimiter} " in top[header[0] - 1]
            even = rows * 2 >= len(widths)
            layouts.append(Layout(sureness, even, rows, delimiter, spaced, header))
    return max(
        layouts, key=lambda own: (own.sureness + 1.5 * own.even, len(own.header[1])), default=None
    )


def open_delimited(path: Path, name: str, text_names: Sequence[str]) -> Table:
    file = TextFile(path, name)
    if not (layout := find_layout(file, text_names)):
        raise EmovoteError(f"{name} has no header and no rows.")
    delimiter, (start, header) = layout.delimiter, layout.header
    width, names = len(header), [column_name(cell) for cell in header]
    least = 1 + next((names.index(own) for own in text_names if own in names), 0)

    def lines() -> Iterator[str]:
        return islice(file.lines(), start - 1, None)

    parse = partial(
        _parse, name=name, delimiter=delimiter, strict=True, skipinitialspace=layout.spaced
    )
    # Most TSV has no quoting, so a text may start with a quote that it never closes.
    by_line = delimiter == "\t" and all(
        line.rstrip().count("\t") < width <= line.count("\t") + 1
        for line in lines()
        if line.strip()
    )

    def rows() -> Iterator[Row]:
        parsed = _split_tabs(lines(), start) if by_line else parse(lines(), first=start)
        for number, cells in below_header(parsed, layout.header):
            if len(cells) < least or any(cell.strip() for cell in cells[width:]):
                raise EmovoteError(
                    f"{name}, line {number}: {len(cells)} cells under a header of {width}. "
                    f"A text that holds {delimiter!r} or a line break needs double quotes."
                )
            if delimiter == "\t" and any(cell and _SWALLOWED_ROW.search(cell) for cell in cells):
                raise EmovoteError(f"{name}, line {number}: a double quote takes in the next rows.")
            yield number, cells if len(cells) == width else (cells + [""] * width)[:width]

    return Table(name, header, rows, "line", delimiter=delimiter, encoding=file.encoding)


def _parse(
    lines: Iterable[str], name: str, delimiter: str, first: int = 1, **options: bool
) -> Iterator[Row]:
    reader, number = csv.reader(lines, delimiter=delimiter, **options), first  # type: ignore[arg-type]
    try:
        for cells in reader:
            yield number, cells
            number = first + reader.line_num
    except csv.Error as error:
        raise EmovoteError(
            f"{name}, line {number}: a double quote is not closed or doubled, or a cell has over "
            f"{MAX_TEXT_CHARACTERS:,} characters ({error})."
        ) from error


def _split_tabs(lines: Iterable[str], first: int) -> Iterator[Row]:
    for number, line in enumerate(lines, first):
        yield number, [_unquoted(cell) for cell in line.rstrip("\r\n").split("\t")]


def _unquoted(cell: str) -> str:
    inner = cell[1:-1]
    quoted = len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in inner.replace('""', "")
    return inner.replace('""', '"') if quoted else cell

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
    Row,
    Table,
    below_header,
    column_name,
    find_header,
    find_subheaders,
)
from emovote.runtime.errors import EmovoteError

NO_DELIMITER = "\x1f"  # a single column, whose texts may hold any of the others
DELIMITERS = NO_DELIMITER + ",;\t|"
# What tables are saved in. Their rarer look-alikes would win by chance, so they take --encoding.
GUESSED_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (850, 866, 874, 932, 949, *range(1250, 1259))),
    *("gb18030", "big5hkscs", "euc_jis_2004", "koi8-r", "koi8-u", "mac-roman"),
    *(f"iso8859-{part}" for part in (1, 2, 5, 6, 7)),
)
BLOCK_BYTES = 2**20
MAX_CELL_CHARACTERS = 50_000_000  # or an unclosed quote could fill the memory
_SWALLOWED_ROW = re.compile(r"\n[^\t\n]+\t")


class TextFile:
    def __init__(self, path: Path, name: str, encoding: str = "") -> None:
        """An empty `encoding` is guessed."""
        self.path, self.name = path, name
        with path.open("rb") as file:  # only a block with more than ASCII tells encodings apart
            blocks = iter(lambda: file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES), b"")
            block = next((b for b in blocks if not b.isascii() or b"\0" in b), b"")
        found = chardet.detect(
            block,
            max_bytes=len(block) + 1,
            include_encodings=GUESSED_ENCODINGS,
            prefer_superset=True,
        )
        guess = (found["encoding"] or "").lower()
        if not (encoding or guess):
            raise EmovoteError(f"{name} is not a text file. Save it as CSV in UTF-8.")
        try:
            "a".encode(encoding or guess)  # which also refuses codecs that are not for text
        except (LookupError, ValueError):
            raise EmovoteError(
                f"--encoding {encoding} is unknown. Usual ones are utf-8, utf-16 and cp1252."
            ) from None
        self.encoding = codecs.lookup(encoding or guess).name
        if self.encoding.startswith("utf"):
            return
        # A code page reads any bytes without an error, and would garble every accent of Unicode.
        if block and guess.startswith("utf"):
            raise EmovoteError(f"{name} is in {guess}, not {encoding}. Give --encoding {guess}.")
        as_utf8 = block.decode(errors="replace")
        broken, whole = as_utf8.count("\ufffd"), len(re.findall(r"[^\0-\x7f\ufffd]", as_utf8))
        if whole > 4 * broken > 0 and not encoding:
            line = as_utf8.partition("\ufffd")[0][-40:].rpartition("\n")[2]
            raise EmovoteError(f"{name} is UTF-8 but for a broken character after {line!r}.")

    def lines(self) -> Iterator[str]:
        with self.path.open(encoding=self.encoding, newline="") as file:
            try:
                if first := file.readline().removeprefix("\ufeff"):
                    yield first
                yield from file
            except UnicodeError as error:
                raise EmovoteError(
                    f"{self.name} is not all in {self.encoding} ({error}). "
                    "Name its encoding with --encoding, or save it in UTF-8."
                ) from error


def open_lines(path: Path, name: str, encoding: str) -> Table:
    """One text a line, with no header."""
    file = TextFile(path, name, encoding)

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
    csv.field_size_limit(MAX_CELL_CHARACTERS)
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


def open_delimited(path: Path, name: str, text_names: Sequence[str], encoding: str = "") -> Table:
    file = TextFile(path, name, encoding)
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

    def parsed() -> Iterator[Row]:
        return _split_tabs(lines(), start) if by_line else parse(lines(), first=start)

    subheaders = find_subheaders(parsed(), layout.header)

    def rows() -> Iterator[Row]:
        for number, cells in below_header(parsed(), layout.header, subheaders):
            if len(cells) < least or any(cell.strip() for cell in cells[width:]):
                raise EmovoteError(
                    f"{name}, line {number}: {len(cells)} cells under a header of {width}. "
                    f"A text that holds {delimiter!r} or a line break needs double quotes."
                )
            if delimiter == "\t" and any(cell and _SWALLOWED_ROW.search(cell) for cell in cells):
                raise EmovoteError(f"{name}, line {number}: a double quote takes in the next rows.")
            yield number, cells if len(cells) == width else (cells + [""] * width)[:width]

    def shown_numbers(numbers: Sequence[int]) -> list[int]:
        shown = {line: row for row, (line, _) in enumerate(parsed(), start)}
        return [shown[line] for line in numbers]

    return Table(
        name,
        header,
        rows,
        "line",
        delimiter=delimiter,
        encoding=file.encoding,
        subheaders=subheaders,
        shown_numbers=shown_numbers,
    )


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
            f"{MAX_CELL_CHARACTERS:,} characters ({error})."
        ) from error


def _split_tabs(lines: Iterable[str], first: int) -> Iterator[Row]:
    for number, line in enumerate(lines, first):
        yield number, [_unquoted(cell) for cell in line.rstrip("\r\n").split("\t")]


def _unquoted(cell: str) -> str:
    inner = cell[1:-1]
    quoted = len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in inner.replace('""', "")
    return inner.replace('""', '"') if quoted else cell

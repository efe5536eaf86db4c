"""Write rows as they come, in constant memory. Text stays text; other values keep their type."""

import csv
import datetime
import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from emovote.data.formats.formulas import FORMULA
from emovote.data.formats.table import Table, as_text
from emovote.runtime.errors import EmovoteError

OUTPUT_FORMATS = ("csv", "tsv", "jsonl", "xlsx", "parquet")
EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767
EXCEL_DIGITS = 15  # a longer number, such as a post's id, would be rounded
EXCEL_DATES = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
PARQUET_ROWS, PARQUET_CHARACTERS = 16_384, 2**25  # at a time
LARGE = type("LARGE", (), {})  # stands for an int that a float would round
ARROW_TYPES: dict[frozenset[type], Any] = {
    frozenset([bool]): pa.bool_(),
    frozenset([int]): pa.int64(),
    frozenset([int, LARGE]): pa.int64(),
    frozenset([float]): pa.float64(),
    frozenset([int, float]): pa.float64(),
    frozenset([datetime.date]): pa.date32(),
    frozenset([datetime.datetime]): pa.timestamp("us"),
    frozenset([datetime.time]): pa.time64("us"),
    frozenset([datetime.timedelta]): pa.duration("us"),
}

Rows = Iterable[list[Any]]


@dataclass
class Survey:
    """What a first pass over the rows finds, so that writing them cannot fail after long work."""

    types: list[set[type]]
    rows: int = 0
    too_long_for_excel: int = 0  # the first such row's number

    def add(self, number: int, cells: list[Any]) -> None:
        self.rows += 1
        for types, cell in zip(self.types, cells, strict=True):
            if cell is not None:
                types.add(type(cell))
                if type(cell) is int and abs(cell) > 2**53:
                    types.add(LARGE if abs(cell) < 2**63 else str)
                if not self.too_long_for_excel and len(as_text(cell)) > EXCEL_CHARACTERS:
                    self.too_long_for_excel = number

    def arrow_types(self) -> list[Any]:
        """A column of mixed or nested values becomes text."""
        return [ARROW_TYPES.get(frozenset(types), pa.string()) for types in self.types]


def check_fits(format_: str, header: list[str], survey: Survey, like: Table) -> None:
    problem, rows = "", survey.rows + len(like.subheaders)
    if format_ == "xlsx" and (rows >= EXCEL_ROWS or len(header) > EXCEL_COLUMNS):
        problem = f"a sheet holds {EXCEL_ROWS - 1:,} rows and {EXCEL_COLUMNS:,} columns"
    elif format_ == "xlsx" and survey.too_long_for_excel:
        problem = (
            f"row {survey.too_long_for_excel} has a cell of over {EXCEL_CHARACTERS:,} characters"
        )
    elif format_ in ("jsonl", "parquet") and len(set(header)) < len(header):
        problem = "two columns have the same name"
    if problem:
        raise EmovoteError(f"the result cannot be .{format_}: {problem}. Write a .csv instead.")


def write_stream(
    file: IO[str], format_: str, header: list[str], rows: Rows, like: Table, verbatim: bool
) -> int:
    """Returns how many cells got an apostrophe, so that a spreadsheet does not run them."""
    if format_ == "jsonl":
        for cells in rows:
            plain = [None if cell != cell else cell for cell in cells]  # JSON has no NaN
            record = dict(zip(header, plain, strict=True))
            file.write(json.dumps(record, ensure_ascii=False, default=as_text) + "\n")
        return 0
    delimiter = "\t" if format_ == "tsv" else ";" if like.delimiter == ";" else ","
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    # With this line ending, csv would leave a lone carriage return unquoted.
    quoting = csv.writer(file, writer.dialect, quoting=csv.QUOTE_ALL)
    formulas = 0
    for cells in chain(_headers(header, like), rows):
        texts = list(map(as_text, cells))
        if not verbatim and (found := sum(map(bool, map(FORMULA.match, texts)))):
            texts = [f"'{text}" if FORMULA.match(text) else text for text in texts]
            formulas += found
        (quoting if "\r" in "".join(texts) else writer).writerow(texts)
    return formulas


def write_file(
    path: Path, format_: str, schema: pa.Schema, rows: Rows, like: Table, verbatim: bool
) -> int:
    """As `write_stream`. A CSV is to open in the spreadsheet that saved the table it is `like`."""
    if format_ == "xlsx":
        write_workbook(path, chain(_headers(schema.names, like), rows))
    elif format_ == "parquet":
        _write_parquet(path, schema, rows)
    else:
        marked = format_ != "jsonl" and like.encoding not in ("utf-8", "ascii")
        with path.open(
            "w", encoding="utf-8-sig" if marked else "utf-8", errors="backslashreplace", newline=""
        ) as file:
            return write_stream(file, format_, schema.names, rows, like, verbatim)
    return 0


def _headers(header: list[str], like: Table) -> list[list[Any]]:
    blanks = [None] * len(header)
    return [header, *((cells + blanks)[: len(header)] for _, cells in like.subheaders)]


def write_workbook(path: Path, rows: Rows) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "tmpdir": str(path.parent), "remove_timezone": True}
    book = xlsxwriter.Workbook(path, options | {"use_zip64": True})
    sheet = book.add_worksheet()
    dates = {kind: book.add_format({"num_format": shown}) for kind, shown in EXCEL_DATES.items()}
    sheet.freeze_panes(1, 0)
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if isinstance(cell, bool):
                sheet.write_boolean(row, column, cell)
            elif (isinstance(cell, int) and abs(cell) < 10**EXCEL_DIGITS) or (
                isinstance(cell, float) and math.isfinite(cell)
            ):
                sheet.write_number(row, column, cell)
            elif type(cell) in dates:
                sheet.write_datetime(row, column, cell, dates[type(cell)])
            elif text := encodable(cell):
                # Never `write`, which would take a text that begins with = for a formula. In this
                # mode even `write_string` takes one in <r> and </r> for markup, unless it is split.
                if text.startswith("<r>") and text.endswith("</r>"):
                    sheet.write_rich_string(row, column, text[0], text[1], text[2:])
                else:
                    sheet.write_string(row, column, text)
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise OSError(f"cannot write the workbook: {error}") from error


def _write_parquet(path: Path, schema: pa.Schema, rows: Rows) -> None:
    # Arrow itself opens only names in UTF-8.
    with path.open("wb") as file, pq.ParquetWriter(file, schema) as writer:
        for batch in _batches(rows):
            columns = [
                [c if c is None else encodable(c) for c in cells] if kind == "string" else cells
                for kind, cells in zip(schema.types, zip(*batch, strict=True), strict=True)
            ]
            writer.write_batch(pa.record_batch(columns, schema=schema))


def _batches(rows: Rows) -> Iterator[list[list[Any]]]:
    batch, size = [], 0
    for cells in rows:
        batch.append(cells)
        size += sum([len(cell) for cell in cells if type(cell) is str])
        if len(batch) == PARQUET_ROWS or size > PARQUET_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def encodable(cell: Any) -> str:
    return as_text(cell).encode(errors="backslashreplace").decode()

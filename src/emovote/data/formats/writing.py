"""Write rows as they come, in constant memory. Text stays text; other values keep their type."""

import csv
import datetime
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from emovote.data.formats.table import Table, as_text
from emovote.runtime.errors import EmovoteError

OUTPUT_FORMATS = ("csv", "tsv", "jsonl", "xlsx", "parquet")
EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767
EXCEL_DIGITS = 15  # a longer number, such as a post's id, would be rounded
EXCEL_DATES = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
}
PARQUET_ROWS = 16_384
LARGE = type("LARGE", (), {})  # stands for an int that a float would round
ARROW_TYPES: dict[frozenset[type], Any] = {
    frozenset([bool]): pa.bool_(),
    frozenset([int]): pa.int64(),
    frozenset([int, LARGE]): pa.int64(),
    frozenset([float]): pa.float64(),
    frozenset([int, float]): pa.float64(),
    frozenset([datetime.date]): pa.date32(),
    frozenset([datetime.datetime]): pa.timestamp("us"),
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


def check_fits(format_: str, header: list[str], survey: Survey) -> None:
    problem = ""
    if format_ == "xlsx" and (survey.rows >= EXCEL_ROWS or len(header) > EXCEL_COLUMNS):
        problem = f"a sheet holds {EXCEL_ROWS - 1:,} rows and {EXCEL_COLUMNS:,} columns"
    elif format_ == "xlsx" and survey.too_long_for_excel:
        problem = (
            f"row {survey.too_long_for_excel} has a cell of over {EXCEL_CHARACTERS:,} characters"
        )
    elif format_ in ("jsonl", "parquet") and len(set(header)) < len(header):
        problem = "two columns have the same name"
    if problem:
        raise EmovoteError(f"the result cannot be .{format_}: {problem}. Write a .csv instead.")


def write_stream(file: IO[str], format_: str, header: list[str], rows: Rows, like: Table) -> None:
    if format_ == "jsonl":
        for cells in rows:
            plain = [None if cell != cell else cell for cell in cells]  # JSON has no NaN
            record = dict(zip(header, plain, strict=True))
            file.write(json.dumps(record, ensure_ascii=False, default=as_text) + "\n")
        return
    delimiter = "\t" if format_ == "tsv" else ";" if like.delimiter == ";" else ","
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    # With this line ending, csv would leave a lone carriage return unquoted.
    quoting = csv.writer(file, writer.dialect, quoting=csv.QUOTE_ALL)
    writer.writerow(header)
    for cells in rows:
        texts = list(map(as_text, cells))
        (quoting if "\r" in "".join(texts) else writer).writerow(texts)


def write_file(path: Path, format_: str, schema: pa.Schema, rows: Rows, like: Table) -> None:
    """A CSV is to open in the spreadsheet that saved the table that it is `like`."""
    if format_ == "xlsx":
        _write_workbook(path, schema.names, rows)
    elif format_ == "parquet":
        _write_parquet(path, schema, rows)
    else:
        marked = format_ != "jsonl" and like.encoding not in ("utf-8", "ascii")
        with path.open(
            "w", encoding="utf-8-sig" if marked else "utf-8", errors="backslashreplace", newline=""
        ) as file:
            write_stream(file, format_, schema.names, rows, like)


def _write_workbook(path: Path, header: list[str], rows: Rows) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "tmpdir": str(path.parent), "remove_timezone": True}
    book = xlsxwriter.Workbook(path, options | {"use_zip64": True})
    sheet = book.add_worksheet()
    dates = {kind: book.add_format({"num_format": shown}) for kind, shown in EXCEL_DATES.items()}
    sheet.freeze_panes(1, 0)
    for row, cells in enumerate(chain([header], rows)):
        for column, cell in enumerate(cells):
            if isinstance(cell, bool):
                sheet.write_boolean(row, column, cell)
            elif isinstance(cell, int | float) and math.fabs(cell) < 10**EXCEL_DIGITS:
                sheet.write_number(row, column, cell)
            elif type(cell) in dates:
                sheet.write_datetime(row, column, cell, dates[type(cell)])
            elif text := _encodable(cell):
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
    waiting = iter(rows)
    with pq.ParquetWriter(path, schema) as writer:
        while batch := list(islice(waiting, PARQUET_ROWS)):
            columns = [
                [c if c is None else _encodable(c) for c in cells] if kind == "string" else cells
                for kind, cells in zip(schema.types, zip(*batch, strict=True), strict=True)
            ]
            writer.write_batch(pa.record_batch(columns, schema=schema))


def _encodable(cell: Any) -> str:
    return as_text(cell).encode(errors="backslashreplace").decode()

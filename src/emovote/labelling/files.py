"""`emovote predict`: find the input's texts, label them, and write the result."""

import hashlib
import os
import re
import shutil
import stat
import sys
from argparse import Namespace
from collections.abc import Iterator
from io import BufferedReader
from itertools import islice
from pathlib import Path
from typing import Any, cast

from emovote import __version__
from emovote.data.formats import writing
from emovote.data.formats.delimited import TextFile, find_layout
from emovote.data.formats.names import JSON, LINES, WORKBOOKS, format_of
from emovote.data.formats.opening import open_table
from emovote.data.formats.table import HEAD_ROWS, TEXT_NAMES, Table, column_name
from emovote.data.formats.xlsx_copy import write_copy
from emovote.data.own.layout import LANGUAGE_NAMES
from emovote.labelling.arriving import Arriving
from emovote.labelling.job import Labelling, Request
from emovote.labelling.output import INPUT, chunk_folder, replacing, work_folder
from emovote.labelling.thresholds import threshold_of
from emovote.model.loaded import Model
from emovote.model.manifest import read_manifest
from emovote.model.shared import model_folder
from emovote.runtime.errors import EmovoteError
from emovote.runtime.progress import note

STDIN, PIPED = "-", "standard input"


def predict(options: Namespace) -> None:
    output: Path | None = options.output
    if output:
        _check_output(output, options.file)
    folder = model_folder(options.model)
    trained_on = column_name(read_manifest(folder).text_column)
    names = [options.text_column] if options.text_column else ["text", trained_on, *TEXT_NAMES]
    with work_folder(output) as work:
        arriving = _arriving(options, work / INPUT)
        table, format_, digest = (
            (arriving.table, LINES, "")
            if arriving
            else _open_input(options, [*map(column_name, names)], work / INPUT)
        )
        columns = _text_column(table, names), _language_column(table, options)
        if options.text is None:
            note(_what_is_read(table, format_, columns[0]))
        model = Model(folder, dict(options.allow_api), options.spending_cap)
        track = model.track(options.track)
        threshold = threshold_of(options.threshold, model.labels(track))
        request = Request(
            *columns, options.language, track, options.scores, options.prefix, threshold
        )
        piped = "jsonl" if format_ in JSON else "tsv" if format_ == "tsv" else "csv"
        job = Labelling(model, table, request, format_of(output) if output else piped)
        if arriving:
            formulas = _print(job, arriving.labelled(job), options.verbatim)
        else:
            inputs = [digest, format_, options.sheet, table.encoding, request, _stamps(folder)]
            inputs.append(__version__)  # another release's chunks may hold other things
            chunks = chunk_folder(work, repr(inputs))
            job.label(chunks, shared=bool(output))
            formulas = _write(job, chunks, output, options.verbatim)
    if options.text is None or any(job.counts.values()) or (options.language and job.guessed):
        note(job.summary())
    if formulas:
        note(
            f"Cells that a spreadsheet would run, and that now start with ': {formulas:,}. "
            "--verbatim leaves them unchanged."
        )
    if table.sheet and job.format == "xlsx":
        note(f"{output} is a copy of the whole workbook, with the labels added.")


def _what_is_read(table: Table, format_: str, column: int) -> str:
    read = "one text a line" if format_ == LINES else f"the column {table.header[column]!r}"
    lines = [f"Reading {read} from {table.name}."]
    lines += [f"{table.where(number)} is part of the header." for number, _ in table.subheaders]
    if format_ in WORKBOOKS and not table.sheet:
        lines.append("Only its values are read. Save it as .xlsx to keep formats and links.")
    return "\n".join(lines)


def _write(job: Labelling, chunks: Path, output: Path | None, verbatim: bool) -> int:
    """Returns how many formulas were kept as text."""
    if not output:
        return _print(job, job.rows(chunks), verbatim)
    table, header = job.table, job.schema.names
    with replacing(output, chunks) as draft:
        if table.sheet and job.format == "xlsx":
            write_copy(draft, table.sheet, header[len(table.header) :], job.added_cells(chunks))
            return 0
        return writing.write_file(draft, job.format, job.schema, job.rows(chunks), table, verbatim)


def _print(job: Labelling, rows: Iterator[list[Any]], verbatim: bool) -> int:
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    header = job.schema.names
    formulas = writing.write_stream(sys.stdout, job.format, header, rows, job.table, verbatim)
    sys.stdout.flush()
    return formulas


def _check_output(output: Path, given: str | None) -> None:
    if format_of(output) not in writing.OUTPUT_FORMATS or (
        output.exists() and not output.is_file()
    ):
        endings = ", .".join(writing.OUTPUT_FORMATS)
        raise EmovoteError(f"-o should be a file that ends in one of .{endings}.")
    if given and output.exists() and os.path.samestat(_status(given), output.stat()):
        raise EmovoteError(f"{output} is the input, which is never overwritten. Change -o.")


def _status(given: str) -> os.stat_result:
    return os.fstat(sys.stdin.fileno()) if given == STDIN else Path(given).stat()


def _pipe(given: str) -> BufferedReader | None:
    if given == STDIN:
        return cast(BufferedReader, sys.stdin.buffer)
    return Path(given).open("rb") if Path(given).is_fifo() else None


def _arriving(options: Namespace, scratch: Path) -> Arriving | None:
    """Lines that can be answered before their end. An output file appears only whole."""
    if options.format != LINES or options.output or options.text is not None:
        return None
    pipe = _pipe(options.file)
    if not pipe or stat.S_ISREG(_status(options.file).st_mode):
        return None
    return Arriving(pipe, PIPED, options.encoding, scratch)


def _open_input(options: Namespace, names: list[str], copy: Path) -> tuple[Table, str, str]:
    """The table, its format, and a hash of its content.

    It is read several times, so from a `copy`, which nobody saves over meanwhile.
    """
    if options.text is not None:
        return Table("--text", ["text"], lambda: iter([(1, [options.text])])), LINES, options.text
    path, name, format_ = Path(options.file), options.file, options.format
    if pipe := _pipe(options.file):
        with copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        name = PIPED
    elif path.is_file():
        before = _stamp(path)
        shutil.copyfile(path, copy)
        if _stamp(path) != before:
            raise EmovoteError(f"{name} changed while it was read. Run again once it is saved.")
    else:
        raise EmovoteError(f"there is no file {name}.")
    if not format_:
        unnamed = pipe or format_of(path) == "txt"
        format_ = (
            _format_by_content(copy, name, names, options.encoding) if unnamed else format_of(path)
        )
    with copy.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return open_table(copy, name, names, options.sheet, format_, options.encoding), format_, digest


def _format_by_content(path: Path, name: str, names: list[str], encoding: str) -> str:
    """A table, if it starts as one that names its texts; or else one text a line."""
    with path.open("rb") as file:
        magic = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}.get(file.read(4))
    if magic:
        return magic
    text = TextFile(path, name, encoding)
    start = "".join(islice(text.lines(), HEAD_ROWS))
    keys = re.findall(r'"([^"]*)"\s*:', start) if re.match(r'[\s\[]*\{\s*"', start) else []
    if set(map(column_name, keys)) & set(names):
        return "json"
    layout = find_layout(text, names)
    # "Like, comment, subscribe" is a text, unless more rows like it follow than lines lead to it.
    if not layout or (layout.spaced and layout.rows <= layout.header[0]):
        return LINES
    if layout.even and (layout.sureness == 3 or layout.header == (1, names[:1])):
        return "tsv" if layout.delimiter == "\t" else "csv"
    return LINES


def _text_column(table: Table, names: list[str]) -> int:
    """The one that the user named, or `text`, or the one it trained on; or the only likely one."""
    found = [name for name in dict.fromkeys(map(column_name, names)) if name in table.columns]
    if len(names) == 1 or len(found) == 1 or (found and found[0] in names[:2]):
        return table.find((found or names)[0])
    known = ", ".join(name[:40] for name in table.columns if name)
    raise EmovoteError(
        f"{table.name} has no column named text, but {known}. Choose one with --text-column, "
        "or, for one text a line and no header, give --format lines."
    )


def _language_column(table: Table, options: Namespace) -> int | None:
    usual = [name for name in LANGUAGE_NAMES if name in table.columns and not options.language]
    name = options.language_column or next(iter(usual), None)
    return table.find(name) if name else None


def _stamps(folder: Path) -> list[tuple[str, int, int]]:
    """Enough to tell a model from the one that was there before."""
    return [_stamp(path) for path in sorted(folder.rglob("*")) if path.is_file()]


def _stamp(path: Path) -> tuple[str, int, int]:
    status = path.stat()
    return path.name, status.st_size, status.st_mtime_ns

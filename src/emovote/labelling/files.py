"""`emovote predict`: find the input's texts, and see the output safely into place."""

import hashlib
import json
import os
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from emovote.data.formats import writing
from emovote.data.formats.delimited import TextFile, find_layout
from emovote.data.formats.names import JSON, LINES, format_of
from emovote.data.formats.opening import open_table
from emovote.data.formats.table import TEXT_NAMES, Table, column_name
from emovote.data.own.layout import LANGUAGE_NAMES
from emovote.labelling.job import Labelling, Request
from emovote.model.loaded import Model
from emovote.model.manifest import read_manifest
from emovote.runtime.errors import EmovoteError
from emovote.runtime.files import atomic

STDIN = "-"


def predict(options: Namespace) -> None:
    output: Path | None = options.output
    if output:
        _check_output(output, options.file)
    trained_on = read_manifest(options.model).text_column
    names = [options.text_column] if options.text_column else ["text", trained_on, *TEXT_NAMES]
    with tempfile.TemporaryDirectory() as scratch:
        table, format_, digest = _open_input(options, [*map(column_name, names)], Path(scratch))
        columns = _text_column(table, names), _language_column(table, options)
        if options.text is None:
            read = (
                "one text a line"
                if format_ == LINES
                else f"the column {table.header[columns[0]]!r}"
            )
            print(f"Reading {read} from {table.name}.", file=sys.stderr)
        allowed = dict(entry.rpartition("=")[::2] for entry in options.allow_api)
        model = Model(options.model, allowed, options.spending_cap)
        track = model.track(options.track)
        request = Request(*columns, options.language, track, options.scores, options.prefix)
        piped = "jsonl" if format_ in JSON else "tsv" if format_ == "tsv" else "csv"
        job = Labelling(model, table, request, format_of(output) if output else piped)
        if output:
            inputs = [digest, format_, options.sheet, request, _stamps(model.folder)]
            with _chunk_folder(output, repr(inputs)) as chunks:
                job.label(chunks, shared=True)
                with atomic(output, scratch=chunks) as draft:
                    writing.write_file(draft, job.format, job.schema, job.rows(chunks), table)
        else:
            job.label(Path(scratch))
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
            writing.write_stream(
                sys.stdout, job.format, job.schema.names, job.rows(Path(scratch)), table
            )
            sys.stdout.flush()
    if options.text is None or any(job.counts.values()) or (options.language and job.guessed):
        print(job.summary(), file=sys.stderr)


def _check_output(output: Path, given: str | None) -> None:
    if format_of(output) not in writing.OUTPUT_FORMATS or output.is_dir():
        endings = ", .".join(writing.OUTPUT_FORMATS)
        raise EmovoteError(f"-o should be a file that ends in one of .{endings}.")
    if given and output.exists():
        read = os.fstat(sys.stdin.fileno()) if given == STDIN else Path(given).stat()
        if os.path.samestat(read, output.stat()):
            raise EmovoteError(f"{output} is the input, which is never overwritten. Change -o.")


def _open_input(options: Namespace, names: list[str], scratch: Path) -> tuple[Table, str, str]:
    """The table, its format, and a hash of its content."""
    if options.text is not None:
        return Table("--text", ["text"], lambda: iter([(1, [options.text])])), LINES, options.text
    path, name, format_ = Path(options.file), options.file, options.format
    if options.file == STDIN or path.is_fifo():  # it is read more than once
        with (scratch / "input").open("wb") as copy:
            shutil.copyfileobj(sys.stdin.buffer if options.file == STDIN else path.open("rb"), copy)
        path, name = scratch / "input", "standard input"
    if not path.is_file():
        raise EmovoteError(f"there is no file {name}.")
    if not format_:
        unnamed = path.parent == scratch or format_of(path) == "txt"
        format_ = _format_by_content(path, name, names) if unnamed else format_of(path)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return open_table(path, name, names, options.sheet, format_), format_, digest


def _format_by_content(path: Path, name: str, names: list[str]) -> str:
    """A table, if it starts as one that names its texts; or else one text a line."""
    with path.open("rb") as file:
        magic = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}.get(file.read(4))
    if magic:
        return magic
    text = TextFile(path, name)
    with suppress(ValueError, TypeError):
        if set(map(column_name, {**json.loads(next(text.lines(), ""))})) & set(names):
            return "jsonl"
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
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]


@contextmanager
def _chunk_folder(output: Path, inputs: str) -> Iterator[Path]:
    """The same folder for the same `inputs`. It goes once the block succeeds."""
    work = output.with_name(f".{output.name}.partial")
    chunks = work / hashlib.sha256(inputs.encode(errors="replace")).hexdigest()[:24]
    try:
        with FileLock(work / "lock", blocking=False):
            for other in set(work.glob("*/")) - {chunks}:
                shutil.rmtree(other)
            chunks.mkdir(exist_ok=True)
            yield chunks
    except Timeout:
        raise EmovoteError(f"another run is writing {output}.") from None
    shutil.rmtree(work)

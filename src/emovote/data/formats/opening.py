"""Open a file in the format that its name, or the user, gives."""

from collections.abc import Sequence
from pathlib import Path

from emovote.data.formats.delimited import open_delimited, open_lines
from emovote.data.formats.names import DELIMITED, FORMATS, JSON, LINES, WORKBOOKS, format_of
from emovote.data.formats.records import open_json, open_parquet
from emovote.data.formats.table import TEXT_NAMES, Table
from emovote.data.formats.workbook import open_workbook
from emovote.runtime.errors import EmovoteError


def open_table(
    path: Path,
    name: str,
    text_names: Sequence[str] = TEXT_NAMES,
    sheet: str = "",
    format_: str = "",
    encoding: str = "",
) -> Table:
    """Messages call the file `name`. A column in `text_names` shows which row is the header.

    `encoding` is for text files, and is guessed if empty.
    """
    format_ = format_ or format_of(path)
    if format_ in DELIMITED:
        return open_delimited(path, name, text_names, encoding)
    if format_ in WORKBOOKS:
        return open_workbook(path, name, text_names, sheet)
    if format_ in JSON:
        return open_json(path, name, encoding)
    if format_ == "parquet":
        return open_parquet(path, name)
    if format_ == LINES:
        return open_lines(path, name, encoding)
    raise EmovoteError(f"{name} should end in one of .{', .'.join(FORMATS)}.")

"""One sheet of an Excel or OpenDocument workbook."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from emovote.data.formats.table import (
    HEAD_ROWS,
    Row,
    Table,
    as_text,
    below_header,
    column_name,
    find_header,
    find_subheaders,
    without_point,
)
from emovote.data.formats.xlsx import find_sheet, with_zeros
from emovote.runtime.errors import EmovoteError


def open_workbook(path: Path, name: str, text_names: Sequence[str], sheet: str) -> Table:
    """The named `sheet`, or else the one that has the texts."""
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if sheet and sheet not in book.sheet_names:
            raise EmovoteError(f"{name} has no sheet {sheet!r}, but {', '.join(book.sheet_names)}.")
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = {
            title: book.get_sheet_by_name(title, load_merged_cells=False)
            for title in ([sheet] if sheet else shown)
        }
    except CalamineError as error:
        raise EmovoteError(f"{name} cannot be read as a workbook: {error}") from error

    heads = {title: list(islice(_rows(own), HEAD_ROWS)) for title, own in sheets.items()}
    found = {title: find_header(head, text_names) for title, head in heads.items()}
    # Instructions have one column.
    tables = [t for t in found if found[t][1] > 0] or [t for t in found if found[t][1] == 0]
    if not tables:
        raise EmovoteError(f"{name} has no header and no rows.")
    headers = {title: heads[title][found[title][0]] for title in tables}
    tallest = max(tables, key=lambda title: sheets[title].height)
    rivals = [
        title
        for title in tables
        if sheets[title].height * 5 >= sheets[tallest].height
        or _may_hold_texts(headers[title], headers[tallest], text_names)
    ]
    if len(rivals) > 1:
        choices = ", ".join(rivals)
        raise EmovoteError(f"{name} has a table in each of {choices}. Choose one with --sheet.")
    return _open_sheet(path, name, sheets[tallest], headers[tallest])


def _open_sheet(path: Path, name: str, values: Any, header: Row) -> Table:
    try:
        sheet = find_sheet(path, values.name, header[0], values.end[1] + 1)
        padded = sheet.padded_cells() if sheet else {}
    except (BadZipFile, ParseError) as error:
        raise EmovoteError(f"{name} cannot be read as a workbook: {error}") from error
    left, subheaders = values.start[1], find_subheaders(_rows(values), header)
    padded = {at - left: own for at, own in padded.items() if 0 <= at - left < values.width}

    def rows() -> Iterator[Row]:
        for number, cells in below_header(_rows(values), header, subheaders):
            for place, codes in padded.items():
                if number in codes and type(cells[place]) is int and cells[place] >= 0:
                    cells[place] = with_zeros(cells[place], codes[number])
            yield number, cells

    return Table(name, list(map(as_text, header[1])), rows, subheaders=subheaders, sheet=sheet)


def _may_hold_texts(short: Row, tall: Row, text_names: Sequence[str]) -> bool:
    """Tell a short sheet of texts from a legend or a summary, by its header and the tall one's."""
    own, other = ({column_name(cell) for cell in header[1]} - {""} for header in (short, tall))
    alike = len(own & other) * 2 > len(own)
    for name in text_names:
        if name in own | other:
            return name in own or (alike and not own.isdisjoint(text_names))
    return alike


def _rows(sheet: Any) -> Iterator[Row]:
    if sheet.height:
        for number, cells in enumerate(
            sheet.iter_rows(preserve_errors=True, empty_as_none=True), 1
        ):
            yield number, [_value(cell) for cell in cells]


def _value(cell: Any) -> Any:
    return cell.value if isinstance(cell, CellError) else without_point(cell)  # it has only floats

"""Copy an .xlsx with columns added to one sheet.

All else is copied as it is. A library would rebuild the workbook in memory, and lose what it does
not know, such as charts and the stored results of formulas.
"""

import html
import re
import shutil
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from emovote.data.formats.table import Row
from emovote.data.formats.xlsx import PREFIX, Sheet, column_letters, column_number, linked_parts
from emovote.runtime.errors import EmovoteError

_ROW = re.compile(rb"<(%b)row\b([^>/]*)(?:/>|>(.*?)</\1row>)" % PREFIX, re.DOTALL)
_CELL = re.compile(rb"<(%b)c\b([^>/]*)(?:/>|>.*?</\1c>)" % PREFIX, re.DOTALL)
_FORMULA_CELL = re.compile(rb' r="([A-Z]+)\d+"[^>/]*>\s*<%bf\b' % PREFIX)
_PLACE = re.compile(rb"""\sr=["']([A-Z]*)(\d+)""")
_SPANS = re.compile(rb'\sspans="[^"]*"')
_RANGE = re.compile(
    rb'(<%b(dimension|autoFilter|table)\b[^>]*?\sref="[A-Z]+(\d+):)([A-Z]+)' % PREFIX
)
_TABLE_COLUMNS = re.compile(rb"(?s)<(%b)tableColumns\b[^>]*>(.*)(?=</\1tableColumns>)" % PREFIX)
# Excel refuses an .xlsx that has macros.
_MACRO_LINK = re.compile(rb"<(?:Relationship|Override)\b[^>]*vbaProject[^>]*/>")
_WITH_MACROS = b"application/vnd.ms-excel.sheet.macroEnabled.main+xml"
_WITHOUT_MACROS = b"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"


def write_copy(path: Path, sheet: Sheet, names: list[str], rows: Iterable[Row]) -> None:
    """`rows` hold only the new cells, which are numbers, texts or None."""
    added = _Columns(sheet, names)
    with ZipFile(sheet.path) as old, ZipFile(path, "w", ZIP_DEFLATED, compresslevel=3) as new:
        tables = linked_parts(old, sheet.part, "table").values()
        for part in old.infolist():
            name = part.filename
            if part.is_dir() or "vbaProject" in name:
                continue
            with new.open(name, "w", force_zip64=part.file_size > 2**29) as file:
                if name == sheet.part:
                    file.writelines(added.to_sheet(rows))
                elif name in tables:
                    file.write(added.to_table(old.read(part)))
                elif name.endswith((".rels", "[Content_Types].xml")):
                    listed = _MACRO_LINK.sub(b"", old.read(part))
                    file.write(listed.replace(_WITH_MACROS, _WITHOUT_MACROS))
                else:
                    shutil.copyfileobj(old.open(part), file)


class _Columns:
    def __init__(self, sheet: Sheet, names: list[str]) -> None:
        self.sheet, self.names = sheet, [_escaped(name) for name in names]
        # A formula that was never calculated has no value, but takes up its column.
        taken = {letters for block in sheet.blocks() for letters in _FORMULA_CELL.findall(block)}
        self.first = max([sheet.width, *(column_number(letters) + 1 for letters in taken)])
        self.letters = [column_letters(self.first + n) for n in range(len(names))]

    def to_sheet(self, rows: Iterable[Row]) -> Iterator[bytes]:
        filled = (row for row in rows if any(cell is not None for cell in row[1]))
        waiting = chain([(self.sheet.header_row, [])], filled)
        due, number = next(waiting, None), 0

        def extend(row: re.Match[bytes]) -> bytes:
            nonlocal due, number
            prefix, attributes, cells = row.groups(b"")
            number = int(place[2]) if (place := _PLACE.search(attributes)) else number + 1
            if not due or due[0] != number:
                return row[0]
            new = self._values(*due) if due[1] else self._header(cells)
            if prefix:
                new = re.sub(rb"</?", rb"\g<0>" + prefix, new)
            due = next(waiting, None)
            opening = b"<%brow%b>" % (prefix, _SPANS.sub(b"", attributes))
            return opening + self._among(cells, new) + b"</%brow>" % prefix

        for block in self.sheet.blocks():
            yield _ROW.sub(extend, _RANGE.sub(self._widened, block))
        if due:
            raise EmovoteError(f"row {due[0]} of the sheet is out of order. Write a .csv instead.")

    def to_table(self, xml: bytes) -> bytes:
        """A range that is formatted as a table lists its columns. A query's cannot take more."""
        widened = _RANGE.sub(self._widened, xml)
        listed = _TABLE_COLUMNS.search(widened)
        if widened == xml or not listed or b"queryTable" in xml:
            return xml
        ids = [int(own) for own in re.findall(rb'\sid="(\d+)"', listed[2])]
        opening = b'<%btableColumns count="%d">' % (listed[1], len(ids) + len(self.names))
        new = b"".join(
            b'<%btableColumn id="%d" name="%b"/>' % (listed[1], number, name)
            for number, name in enumerate(self.names, max(ids) + 1)
        )
        return widened.replace(listed[0], opening + listed[2] + new)

    def _widened(self, found: re.Match[bytes]) -> bytes:
        """A filter or table takes in the new columns, or sorting would part rows from labels."""
        start, kind, top, right = found.groups()
        last = column_number(right)
        if kind == b"dimension":
            widen = last < self.first + len(self.names)
        else:
            widen = last == self.first - 1 and int(top) == self.sheet.header_row
        return start + self.letters[-1] if widen else found[0]

    def _header(self, cells: bytes) -> bytes:
        style = re.search(rb'\ss="\d+"', [*_CELL.finditer(cells)][-1][2])
        return b"".join(
            _text_cell(letters, self.sheet.header_row, name, style[0] if style else b"")
            for letters, name in zip(self.letters, self.names, strict=True)
        )

    def _values(self, row: int, values: list[float | str | None]) -> bytes:
        return b"".join(
            _text_cell(letters, row, _escaped(value))
            if isinstance(value, str)
            else b'<c r="%b%d"><v>%r</v></c>' % (letters, row, value)
            for letters, value in zip(self.letters, values, strict=True)
            if value is not None
        )

    def _among(self, cells: bytes, new: bytes) -> bytes:
        """Cells must be in order, and empty ones with a style may lie under or after the new."""
        last = _CELL.match(cells, cells.rfind(b"<c "))
        place = _PLACE.search(last[2]) if last and last.end() == len(cells) else None
        if place and column_number(place[1]) < self.first:
            return cells + new
        before, after, column = [], [], -1
        for cell in _CELL.finditer(cells):
            column = column_number(place[1]) if (place := _PLACE.search(cell[2])) else column + 1
            if column < self.first:
                before.append(cell[0])
            elif place and column >= self.first + len(self.names):
                after.append(cell[0])
        return b"".join([*before, new, *after])


def _text_cell(letters: bytes, row: int, escaped: bytes, style: bytes = b"") -> bytes:
    text = b'<is><t xml:space="preserve">%b</t></is>' % escaped
    return b'<c r="%b%d"%b t="inlineStr">%b</c>' % (letters, row, style, text)


def _escaped(name: str) -> bytes:
    coded = re.sub(r"[\0-\x1f\ud800-\udfff]", lambda found: f"_x{ord(found[0]):04X}_", name)
    return html.escape(coded).encode()

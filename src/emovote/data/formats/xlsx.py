"""Inside an .xlsx, which is a zip of XML parts: what its cells' values do not tell."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

BLOCK_BYTES = 2**20
PREFIX = rb"(?:\w+:)?"  # some programs write <x:row> for <row>
_ROW_END = re.compile(rb".*</%brow>" % PREFIX, re.DOTALL)
# Such as 00000 or 000-00-0000: for codes, whose leading zeros are part of them.
_PADDED = re.compile(r"0[0 -]*0")


@dataclass(frozen=True)
class Sheet:
    path: Path
    part: str
    styles: str | None
    header_row: int
    width: int  # from column A to the last one with a value

    def blocks(self) -> Iterator[bytes]:
        """Its XML, cut between rows. A parser would take several times as long."""
        with ZipFile(self.path) as book, book.open(self.part) as file:
            rest = b""
            while block := file.read(max(BLOCK_BYTES, len(rest))):
                rest += block
                if rows := _ROW_END.match(rest):
                    yield rows[0]
                    rest = rest[rows.end() :]
            yield rest

    def padded_cells(self) -> dict[int, dict[int, str]]:
        """By column, from 0, and row, from 1: each number format that adds leading zeros."""
        if not self.styles:
            return {}
        with ZipFile(self.path) as book:
            styles = ElementTree.fromstring(book.read(self.styles))
        codes = {
            own.get("numFmtId"): re.sub(r'[\\"]', "", own.get("formatCode", ""))
            for own in styles.iterfind("{*}numFmts/*")
        }
        padded = {
            b"%d" % place: code
            for place, style in enumerate(styles.iterfind("{*}cellXfs/*"))
            if _PADDED.fullmatch(code := codes.get(style.get("numFmtId"), ""))
        }
        cell = re.compile(
            rb'<%bc(?=[^>]*? s="(%b)")[^>]*? r="([A-Z]+)(\d+)"' % (PREFIX, b"|".join(padded))
        )
        found: dict[int, dict[int, str]] = {}
        for block in self.blocks() if padded else ():
            for style, letters, row in cell.findall(block):
                found.setdefault(column_number(letters), {})[int(row)] = padded[style]
        return found


def find_sheet(path: Path, title: str, header_row: int, width: int) -> Sheet | None:
    """None for the other kinds of workbook."""
    if not is_zipfile(path):
        return None
    with ZipFile(path) as book:
        main = next(iter(linked_parts(book, "", "officeDocument").values()), "")
        if not main.endswith(".xml"):
            return None
        sheets = ElementTree.fromstring(book.read(main)).iterfind("{*}sheets/*")
        named = next(own for own in sheets if own.get("name") == title)
        link = next(value for key, value in named.items() if key.endswith("}id"))
        styles = next(iter(linked_parts(book, main, "styles").values()), None)
        return Sheet(path, linked_parts(book, main, "worksheet")[link], styles, header_row, width)


def linked_parts(book: ZipFile, part: str, kind: str) -> dict[str, str]:
    """Those of one `kind` that `part` links to, by the link's id."""
    stored = {name.lower().replace("\\", "/"): name for name in book.namelist()}
    folder, name = posixpath.split(part.replace("\\", "/"))
    links = stored.get(posixpath.join(folder, "_rels", f"{name}.rels").lower())
    paths = {
        link.attrib["Id"]: posixpath.normpath(posixpath.join("/", folder, link.attrib["Target"]))
        for link in (ElementTree.fromstring(book.read(links)) if links else ())
        if link.get("Type", "").endswith(f"/{kind}")
    }
    return {key: found for key, path in paths.items() if (found := stored.get(path[1:].lower()))}


@cache
def column_number(letters: bytes) -> int:
    """A is 0."""
    return (column_number(letters[:-1]) + 1) * 26 + letters[-1] - ord("A") if letters else -1


def column_letters(number: int) -> bytes:
    return (
        column_letters(number // 26 - 1) + b"%c" % (ord("A") + number % 26) if number >= 0 else b""
    )


def with_zeros(number: int, code: str) -> str:
    digits = list(str(number).zfill(code.count("0")))
    shown = [digits.pop() if mark == "0" else mark for mark in reversed(code)]
    return "".join(digits + shown[::-1])

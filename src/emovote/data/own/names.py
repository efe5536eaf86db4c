"""A column that names each row's labels: `joy, anger`, `joy anger`, `['joy']` or `[0 10]`."""

import ast
import re
from collections.abc import Set
from contextlib import suppress

import pandas as pd

from emovote.data.formats.table import Table, column_name
from emovote.data.labels import BLANK_WORDS
from emovote.data.own.layout import option
from emovote.runtime.errors import EmovoteError

NO_LABEL = ("", "none", "-")
QUOTES_APART = r"(?<=')\s+(?=')"
# East Asian keyboards type these. NFKC would fold them too, but it also respells Thai.
FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
SEPARATORS = ",;|、،؛፣"  # with those of Chinese, Arabic and Ethiopic
REMARK = r"(?<=[\w ])\([^()]*\)"  # its commas separate nothing
JOINERS = r" ?[/+&] ?|(?:^| )and "  # which one name may hold too, as in anger/annoyance
FULL_STOP = r"(?<=[^\d.!])[.!。।።]+$"  # not a number's point
WRAPPED_LIST = r"""\[?\{\s*["']\w+["']\s*:\s*(\[[^\[\]{}]*\])\s*\}\]?"""  # {"choices": ["joy"]}
LONGEST_NAME = 6  # in words, among names that spaces join

NamesByCell = dict[str, set[str] | None]


def listed_names(cells: pd.Series, table: Table, labels: Set[str]) -> NamesByCell:
    """The labels in each distinct cell. None for a blank one, which is unknown."""
    found: NamesByCell = dict.fromkeys(cells.unique())
    filled = [cell for cell in found if cell.lower().rstrip(".") not in BLANK_WORDS]
    decimals = all(re.fullmatch(r"-?\d+[.,]0", cell) for cell in filled)
    for cell in filled:
        listed = wrapped[1] if (wrapped := re.fullmatch(WRAPPED_LIST, cell)) else cell
        names = [cell[:-2]] if decimals else _names_in(listed)
        flags = set(names) <= {"0", "1", "0.0", "1.0", "0.", "1."} and len(set(names)) < len(names)
        if flags or re.match(r"\[?\{.*:", listed):
            raise EmovoteError(
                f"{table.where((cells == cell).idxmax(), str(cells.name))}: {cell[:80]!r} is no "
                "list of label names. Give the names, or one column for each label."
            )
        apart = ([name] if name in labels else name_parts(name, labels) for name in names)
        found[cell] = set().union(*apart).difference(NO_LABEL)
    return found


def require_clear_blanks(cells: pd.Series, in_cell: NamesByCell, table: Table) -> None:
    """Names joined by commas leave a blank for none, and so does a text that was skipped.

    Blanks after the last label are texts that were not reached.
    """
    listed = {cell: names for cell, names in in_cell.items() if names is not None}
    joined = any(len(names) > 1 and cell[0] not in "[({" for cell, names in listed.items())
    if joined and not any(names <= {"neutral"} for names in listed.values()):
        blank = cells == ""
        for number in cells.index[blank & (~blank)[::-1].cummax()[::-1]][:1]:
            raise EmovoteError(
                f"{table.where(number, str(cells.name))}: a blank could mean 'no label' or "
                f"'unknown'. Give {option('empty_rows', 'neutral')} for the one, or unlabelled "
                "for the other."
            )


def name_parts(name: str, labels: Set[str]) -> list[str]:
    """The other labels that a name joins; or itself, if any part of it is not a label."""
    parts = [part for part in re.split(JOINERS, name) if part]
    if parts != [name] and parts and set(parts) <= labels:
        return parts
    words, parts = name.split(), []
    while words:
        starts = (" ".join(words[:count]) for count in range(LONGEST_NAME, 0, -1))
        part = next((start for start in starts if start in labels and start != name), "")
        if not part:
            return [name]
        parts.append(part)
        del words[: part.count(" ") + 1]
    return parts or [name]


def _names_in(cell: str) -> list[str]:
    written = _split(cell.translate(FULL_WIDTH))
    return [column_name(re.sub(FULL_STOP, "", name.strip())) for name in written]


def _split(cell: str) -> list[str]:
    if not re.fullmatch(r"[\[({].*[\])}]", cell, re.DOTALL):
        return re.findall(f"(?:{REMARK}|[^{SEPARATORS}#\n])+", cell)
    inner = cell[1:-1].strip()
    if re.fullmatch(r"[\d\s,.-]*", inner):
        return re.findall(r"[\d.-]+", inner)
    with suppress(ValueError, SyntaxError, TypeError):
        # numpy prints a list without commas.
        return [str(name) for name in ast.literal_eval(f"[{re.sub(QUOTES_APART, ',', inner)}]")]
    return re.split(f"[{SEPARATORS}]", inner)

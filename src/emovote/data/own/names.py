"""A column that names each row's labels: `joy`, `joy, anger`, `['joy']` or `[0 10]`."""

import ast
import re
from contextlib import suppress

import pandas as pd

from emovote.data.formats.table import Table, column_name
from emovote.data.labels import BLANK_WORDS
from emovote.runtime.errors import EmovoteError

NO_LABEL = ("", "none", "-")
QUOTES_APART = r"(?<=')\s+(?=')"


def listed_names(cells: pd.Series, table: Table) -> dict[str, set[str] | None]:
    """The labels in each distinct cell. None for a blank one, which is unknown."""
    found: dict[str, set[str] | None] = dict.fromkeys(cells.unique())
    filled = [cell for cell in found if cell.lower() not in BLANK_WORDS]
    decimals = all(re.fullmatch(r"-?\d+[.,]0", cell) for cell in filled)
    for cell in filled:
        names = [cell[:-2]] if decimals else [column_name(name) for name in _split(cell)]
        flags = set(names) <= {"0", "1", "0.0", "1.0", "0.", "1."} and len(set(names)) < len(names)
        if flags or re.match(r"\[?\{.*:", cell):
            raise EmovoteError(
                f"{table.where((cells == cell).idxmax(), str(cells.name))}: {cell[:80]!r} is no "
                "list of label names. Give the names, or one column for each label."
            )
        found[cell] = set(names).difference(NO_LABEL)
    return found


def require_clear_blanks(cells: pd.Series, table: Table) -> None:
    """Names joined by commas leave a blank for none, and so does a text that was skipped.

    Blanks after the last label are texts that were not reached.
    """
    listed = {
        cell: names for cell, names in listed_names(cells, table).items() if names is not None
    }
    joined = any(len(names) > 1 and cell[0] not in "[({" for cell, names in listed.items())
    if joined and not any(names <= {"neutral"} for names in listed.values()):
        blank = cells == ""
        for number in cells.index[blank & (~blank)[::-1].cummax()[::-1]][:1]:
            raise EmovoteError(
                f"{table.where(number, str(cells.name))}: a blank could mean 'no label' or "
                "'unknown'. Write none for the one, or NA for the other."
            )


def _split(cell: str) -> list[str]:
    if not re.fullmatch(r"[\[({].*[\])}]", cell, re.DOTALL):
        return re.split(r"[,;|#\n]", cell)
    inner = cell[1:-1].strip()
    if re.fullmatch(r"[\d\s,.-]*", inner):
        return re.findall(r"[\d.-]+", inner)
    with suppress(ValueError, SyntaxError, TypeError):
        # numpy prints a list without commas.
        return [str(name) for name in ast.literal_eval(f"[{re.sub(QUOTES_APART, ',', inner)}]")]
    return re.split(r"[,;|]", inner)

"""What `init` makes of a table's columns. It is only a first value for `data.table`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from emovote.data import labels
from emovote.data.formats.opening import open_table
from emovote.data.formats.table import TEXT_NAMES, Table, column_name
from emovote.data.own.layout import LANGUAGE_NAMES, SPLIT_WORDS, TableSettings, table_files
from emovote.data.own.names import listed_names, single_names
from emovote.runtime.errors import EmovoteError

ID_NAMES = ("id", "uid", "text_id", "text id")
SPLIT_NAMES = ("split", "set", "partition")
LABEL_NAMES = ("label_text", "label_name", "label", "labels", "emotion", "emotions")
LOOSE_LABEL_NAMES = ("class", "category", "categories", "tag", "tags", "sentiment", "target")
EMOTIONS = ("anger", "disgust", "fear", "joy", "sadness", "surprise")
REMARKS = re.compile(r"remar|note|notiz|nota|[ck]omm?ent|bemerk|anmerk|observ")


@dataclass(frozen=True)
class Hints:
    """What the user has said."""

    text: str = ""
    labels: tuple[str, ...] = ()
    sheet: str = ""


def guess_table(folder: Path, hints: Hints) -> TableSettings:
    text_names = [column_name(hints.text)] if hints.text else TEXT_NAMES
    files = sorted(table_files(folder).items(), key=lambda file: file[1] != "train")
    tables = [open_table(path, path.name, text_names, hints.sheet) for path, _ in files]
    parts = [labels.read_cells(table) for table in tables]
    table, cells = tables[0], pd.concat(parts)[parts[0].columns].fillna("")
    if not hints.text:
        _require_header(parts[0], table)
    chosen = [table.columns[table.find(name)] for name in hints.labels]

    text = table.columns[table.find(hints.text)] if hints.text else _text_column(cells, table)
    free = [name for name in cells if name != text and name not in chosen]
    roles = {
        "id": _first(n for n in ID_NAMES if n in free and all(_are_ids(p.get(n)) for p in parts)),
        "language": _first(name for name in LANGUAGE_NAMES if name in free),
        "split": _first(name for name in SPLIT_NAMES if name in free and _are_splits(cells[name])),
    }
    others = [str(name) for name in free if name not in (*roles.values(), *ID_NAMES)]
    chosen = chosen or _label_columns(cells[others], table)

    label_names, names, highest = "", chosen, 1.0
    if len(chosen) == 1 and _holds_names(cells[chosen[0]]):
        (label_names,) = chosen
        named = [
            (p[label_names], t) for p, t in zip(parts, tables, strict=True) if label_names in p
        ]
        names = single_names(set().union(*(_all_names(*own) for own in named)))
    else:
        highest = max(labels.as_numbers(cells[name]).fillna(0).max() for name in chosen)
    if not names:
        raise EmovoteError(f"{table.name}: the column {label_names} names no label.")
    labels.check_label_names(names, table.name)
    return TableSettings(
        text=text,
        **roles,  # type: ignore[arg-type]
        label_names=label_names,
        labels=names,
        intensities=bool(highest > 1),
        ignored=[
            str(n) for n in free if n not in (*roles.values(), *chosen) and "${" not in str(n)
        ],
        sheet=hints.sheet,
    )


def _first(names: Iterable[str]) -> str:
    return next(iter(names), "")


def _text_column(cells: pd.DataFrame, table: Table) -> str:
    """The first with a usual name, unless it holds remarks; or else the one with the most text."""
    size = pd.Series({name: cells[name].drop_duplicates().str.len().sum() for name in cells})
    size = size.drop([*ID_NAMES], errors="ignore")[lambda own: own > len(cells) / 2]
    if not len(size):
        raise EmovoteError(
            f"{table.name} seems to have no texts. Name their column with --text-column."
        )
    usual = [name for name in TEXT_NAMES if name in size]
    return _first(n for n in usual if n == "text" or size[n] * 2 > size.max()) or str(size.idxmax())


def _require_header(cells: pd.DataFrame, table: Table) -> None:
    """A first row of data would pass for one, but its labels come again below it."""
    repeated = any((cells[name].str.lower() == name).any() for name in cells)
    if repeated and not cells.columns.isin(TEXT_NAMES).any() and not (cells == "").any(axis=None):
        raise EmovoteError(
            f"{table.name} seems to have no header. Add a first row that names the columns, "
            "or name the column of texts with --text-column."
        )


def _are_ids(cells: pd.Series | None) -> bool:
    return cells is not None and cells.is_unique and bool((cells != "").all())


def _are_splits(cells: pd.Series) -> bool:
    return bool(cells.str.lower().isin(SPLIT_WORDS).mean() > 0.5)


def _label_columns(cells: pd.DataFrame, table: Table) -> list[str]:
    numeric = [str(name) for name in cells if _holds_levels(cells[name])]
    for name in [name for name in LABEL_NAMES if name in cells and _holds_names(cells[name])]:
        listed = _all_names(cells[name], table, numeric)
        if len(listed & set(numeric)) * 2 < len(listed):  # or it only repeats the other columns
            return [name]
    few = [str(name) for name in cells if 2 <= cells[name].nunique() <= len(cells) / 2]
    loose = [name for name in few if name in LOOSE_LABEL_NAMES and _holds_names(cells[name])]
    # One column of 0 and 1 beside a column of words may be a flag, such as is_retweet.
    words = [
        n for n in few if n not in numeric and (cells[n] != "").all() and _holds_names(cells[n])
    ]
    rivals = set(loose if len(numeric) > 1 else [*loose, *words]) - set(numeric)
    if numeric and (not rivals or set(numeric) & {*EMOTIONS, *LABEL_NAMES}):
        _require_one_scale(cells[numeric], table)
        # In a sheet that only ticks the positives, an empty column is a label with none.
        ticks = not any((labels.as_numbers(cells[name]) == 0).any() for name in numeric)
        empty = [n for n in cells if not REMARKS.search(str(n)) and (cells[n] == "").all()]
        return [str(name) for name in cells if name in numeric or (ticks and name in empty)]
    if not numeric and len(loose or few) == 1:
        return loose or few
    raise EmovoteError(
        f"{table.name}: it is not clear which columns hold the labels. Name them with --labels. "
        f"It has {', '.join(filter(None, table.columns))}."
    )


def _require_one_scale(cells: pd.DataFrame, table: Table) -> None:
    """A lone column above 1 is likelier a slip, a total or a count than an intensity."""
    values = cells.apply(labels.as_numbers)
    above = values.columns[(values > 1).any()]
    if len(above) == 1 and (values > 0).any().sum() > 2:
        place = int((values[above[0]] > 1).argmax())
        raise EmovoteError(
            f"{table.where(cells.index[place], above[0])}: {cells[above[0]].iloc[place]!r} is not "
            "0 or 1, as the other labels are. Mend it, or name the label columns with --labels."
        )


def _all_names(cells: pd.Series, table: Table, known: Iterable[str] = ()) -> set[str]:
    return {name for own in listed_names(cells, table, set(known)).values() for name in own or ()}


def _holds_levels(cells: pd.Series) -> bool:
    """Mostly 0 to 3, with a no or a blank among them, which a rating or a constant lacks."""
    blank, values = labels.is_blank(cells), labels.as_numbers(cells)
    mostly = values.isin(range(4)).sum() * 2 > (~blank).sum()
    return bool(mostly and (blank.any() or (values == 0).any())) and not _holds_names(cells)


def _holds_names(cells: pd.Series) -> bool:
    """Words; or, under a name such as "label" or "class_id", the numbers of classes."""
    values = labels.as_numbers(cells)
    if values.notna().sum() * 2 < (~labels.is_blank(cells)).sum():
        return True
    if {"m", "f"} <= set(cells.str.lower()):  # here F is not for false
        return True
    named = re.sub(r"[ _]id$", "", str(cells.name)) in (*LABEL_NAMES, *LOOSE_LABEL_NAMES)
    return named and not values.dropna().isin([0, 1]).all()

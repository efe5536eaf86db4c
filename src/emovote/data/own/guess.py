"""What `init` makes of a table's columns. It is only a first value for `data.table`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from emovote.data import labels
from emovote.data.formats.opening import open_table
from emovote.data.formats.table import TEXT_NAMES, Table, column_name
from emovote.data.own import guess_labels
from emovote.data.own.layout import (
    LANGUAGE_NAMES,
    RATER_NAME,
    SPLIT_NAMES,
    SPLIT_WORDS,
    TableSettings,
    option,
    table_files,
)
from emovote.data.own.reading import ANSWERS, as_answers
from emovote.runtime.errors import EmovoteError

ID_NAMES = ("id", "uid", "text_id", "text id")
ANSWER_NAMES = ("answer", "accepted", "value", "present", "applies")


@dataclass(frozen=True)
class Hints:
    """What the user has said."""

    text: str = ""
    labels: tuple[str, ...] = ()
    sheet: str = ""
    names: tuple[str, ...] = ()
    stated: Mapping[str, str] = field(default_factory=dict)  # other keys of data.table


def guess_table(folder: Path, hints: Hints) -> TableSettings:
    text_names = [column_name(hints.text)] if hints.text else TEXT_NAMES
    encoding, codes = hints.stated.get("encoding", ""), hints.stated.get("codes", "")
    files = sorted(table_files(folder).items(), key=lambda file: file[1] != "train")
    tables = [open_table(p, p.name, text_names, hints.sheet, encoding=encoding) for p, _ in files]
    parts = [labels.read_cells(table) for table in tables]
    table, cells = tables[0], pd.concat(parts)[parts[0].columns].fillna("")
    if not hints.text:
        _require_header(parts[0], table)
    chosen = [table.columns[table.find(name)] for name in hints.labels]

    text = table.columns[table.find(hints.text)] if hints.text else _text_column(cells, table)
    free = [str(name) for name in cells if name != text and name not in chosen]
    roles = {
        "id": _first(n for n in ID_NAMES if n in free and all(_are_ids(p, n, text) for p in parts)),
        "language": _first(name for name in LANGUAGE_NAMES if name in free),
        "split": _first(name for name in SPLIT_NAMES if name in free and _are_splits(cells[name])),
        "rater": _first(name for name in free if RATER_NAME.fullmatch(name)),
        "answer": "answer" if "answer" in free and _are_verdicts(cells["answer"]) else "",
    }
    for role in roles.keys() & hints.stated.keys():
        roles[role] = hints.stated[role] and table.columns[table.find(hints.stated[role])]
    others = [name for name in free if name not in (*roles.values(), *ID_NAMES)]
    chosen = chosen or guess_labels.label_columns(labels.decoded(cells[others], codes), table)

    label_names, names, highest = "", chosen, 1.0
    label_cells = labels.decoded(cells[chosen], codes)
    if len(chosen) == 1 and guess_labels.holds_names(label_cells[chosen[0]]):
        (label_names,) = chosen
        found = [
            guess_labels.all_names(part[label_names], own)
            for part, own in zip(parts, tables, strict=True)
            if label_names in part
        ]
        names = [*map(column_name, hints.names)]
        names = names or guess_labels.single_names(set().union(*found), table)
        if not roles["answer"] and "answer" not in hints.stated:
            _require_no_answers(cells[others], label_names, table)
    else:
        if hints.stated.get("blanks") != "zero":
            guess_labels.require_a_no(label_cells, table)
        highest = max(labels.as_numbers(label_cells[name]).fillna(0).max() for name in chosen)
    if not names:
        raise EmovoteError(f"{table.name}: the column {label_names} names no label.")
    labels.check_label_names(names, table.name)
    guessed = {
        "text": text,
        "label_names": label_names,
        "labels": names,
        "intensities": bool(highest > 1),
        "ignored": [n for n in free if n not in (*roles.values(), *chosen) and "${" not in n],
        "sheet": hints.sheet,
    }
    return TableSettings.model_validate({**guessed, **hints.stated, **roles})


def _first(names: Iterable[str]) -> str:
    return next(iter(names), "")


def _text_column(cells: pd.DataFrame, table: Table) -> str:
    """The first with a usual name, unless it holds remarks; or else the one with the most text."""
    size = pd.Series({name: cells[name].drop_duplicates().str.len().sum() for name in cells})
    size = size.drop([*ID_NAMES, *LANGUAGE_NAMES, *SPLIT_NAMES], errors="ignore")
    size = size[size > len(cells) / 2]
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


def _are_ids(cells: pd.DataFrame, name: str, text: str) -> bool:
    if not {name, text} <= set(cells):
        return False
    ids = cells.drop_duplicates([name, text])[name]
    return ids.is_unique and bool((ids != "").all())


def _are_splits(cells: pd.Series) -> bool:
    return bool(cells.str.lower().isin(SPLIT_WORDS).mean() > 0.5)


def _are_verdicts(cells: pd.Series) -> bool:
    words = set(cells.str.lower()) - {""}
    return words <= set(ANSWERS) and any(ANSWERS[word] for word in words)


def _require_no_answers(cells: pd.DataFrame, label_names: str, table: Table) -> None:
    """A yes or no beside a label's name may say whether that label applies."""
    for name in cells.columns.drop(label_names, errors="ignore"):
        if _are_verdicts(cells[name]) or (
            name in ANSWER_NAMES
            and set(labels.as_numbers(as_answers(cells[name])).dropna()) == {0, 1}
        ):
            raise EmovoteError(
                f"{table.name}: the column {name} may say whether each row's {label_names} "
                f"applies. Give {option('answer', name)} if so, or --answer-column '' if not."
            )

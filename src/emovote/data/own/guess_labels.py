"""Which of a table's columns hold the labels, and which labels a column of names has."""

import re
from collections.abc import Iterable

import pandas as pd

from emovote.data import labels
from emovote.data.formats.table import Table
from emovote.data.labels import EMOTIONS
from emovote.data.own.layout import option
from emovote.data.own.names import listed_names, name_parts
from emovote.runtime.errors import EmovoteError

LABEL_NAMES = ("accept", "label_text", "label_name", "label", "labels", "emotion", "emotions")
VAGUE_NAMES = ("category", "categories", "tag", "tags", "target")  # as often a topic or a product
LOOSE_LABEL_NAMES = ("class", "sentiment", "choice", "choices", *VAGUE_NAMES)
DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d"
# Columns of 0 and 1 that record a fact about the row or its author, and those that may.
FACTS = re.compile(
    r"retweet|verified|truncated|favou?rited|possibly.sensitive|very.unclear|^(finished|status)$"
    r"|^(is|has|was)[ _-]?(rt|reply|quote|media|url|link|image|photo|video|mention|hashtag|bot)"
    r"(s|d|.status)?$"
)
MAYBE_FACTS = re.compile(
    r"^(is|has|was|contains|user|author)[ _.-]|[ _](id|count|flag)$|cancell?ed"
    r"|^(rt|reply|quote|gender|sex|male|female|gold|flag|train|test|fold|batch|wave|likes|consent"
    r"|completed?|deleted|edited|duplicate|reviewed|checked|flagged|skipped|stickied|pinned|over.18)$"
)


def label_columns(cells: pd.DataFrame, table: Table) -> list[str]:
    cells = cells[[name for name in cells if not FACTS.search(name) or holds_names(cells[name])]]
    numeric = [str(name) for name in cells if _holds_levels(cells[name])]
    for name in [name for name in LABEL_NAMES if name in cells and holds_names(cells[name])]:
        listed = all_names(cells[name], table, numeric)
        if len(listed & set(numeric)) * 2 < len(listed):  # or it only repeats the other columns
            return [name]
    few = [str(name) for name in cells if 2 <= cells[name].nunique() <= len(cells) / 2]
    few = [name for name in few if not re.match(DATE, cells[name].max())]
    loose = [name for name in few if name in LOOSE_LABEL_NAMES and holds_names(cells[name])]
    coded = [name for name in few if labels.as_numbers(cells[name]).isin([1, 2]).all()]
    if EMOTIONS & set(coded) or (len(coded) > max(len(numeric), 1) and not loose):
        require_a_no(cells[coded], table)
    # One column of 0 and 1 beside a column of words may be a flag.
    words = [
        n for n in few if n not in numeric and (cells[n] != "").all() and holds_names(cells[n])
    ]
    rivals = set(loose if len(numeric) > 1 else [*loose, *words]) - set(numeric)
    if numeric and (not rivals or set(numeric) & {*EMOTIONS, *LABEL_NAMES}):
        _require_no_facts(numeric, table)
        _require_one_scale(cells[numeric], table)
        # In a sheet that only ticks the positives, an emotion may have no tick yet.
        ticks = not any((labels.as_numbers(cells[name]) == 0).any() for name in numeric)
        empty = [name for name in cells if name in EMOTIONS and (cells[name] == "").all()]
        return [str(name) for name in cells if name in numeric or (ticks and name in empty)]
    if not numeric and len(found := [n for n in loose if n not in VAGUE_NAMES] or few) == 1:
        return found
    raise EmovoteError(
        f"{table.name}: it is not clear which columns hold the labels. Name them with --labels. "
        f"It has {', '.join(filter(None, table.columns))}."
    )


def require_a_no(cells: pd.DataFrame, table: Table) -> None:
    """Surveys count from 1. But in a sheet of intensities, many blanks may stand for the zeros."""
    values = cells.apply(labels.as_numbers)
    if (values == 0).any(axis=None) or not (values > 1).any(axis=None):
        return
    blanks = values.dropna(how="all").isna().to_numpy().mean()
    if blanks < 0.25 or not (values == 3).any(axis=None):
        raise EmovoteError(
            f"{table.name}: the labels {', '.join(cells)} are never 0, so their numbers may be "
            f"codes. Say what each means, as in {option('codes', '1=yes,2=no')}, or 1=0,2=1,3=2 "
            "for a scale. If they are intensities and a blank is 0, give --blanks zero."
        )


def _require_no_facts(names: list[str], table: Table) -> None:
    odd = [n for n in names if MAYBE_FACTS.search(n) and EMOTIONS.isdisjoint(re.split(r"\W|_", n))]
    if 0 < len(odd) < len(names):
        raise EmovoteError(
            f"{table.name}: {', '.join(odd)} may be a fact about the row, and not a label. Name "
            f"the labels, as in --labels {','.join(name for name in names if name not in odd)}."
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


def all_names(cells: pd.Series, table: Table, known: Iterable[str] = ()) -> set[str]:
    return {name for own in listed_names(cells, table, set(known)).values() for name in own or ()}


def single_names(names: set[str], table: Table) -> list[str]:
    """Without those that only join others, as `joy/fear` and `joy fear` do beside `joy`, `fear`."""
    emotions = {word for name in names if set(name.split()) <= EMOTIONS for word in name.split()}
    names = names | emotions
    singles = {name for name in names if name_parts(name, names) == [name]}
    joined = {name for name in names - singles if " ".join(name_parts(name, names)) == name}
    # Spaces alone join these, and a name may hold one too: is `joy pride` one label, or two?
    doubtful = {name for name in singles if " " in name and not singles.isdisjoint(name.split())}
    orders = {frozenset(name.split()) for name in doubtful}
    if len(joined) == 1 and not set(min(joined).split()) <= EMOTIONS:
        doubtful |= joined
    if doubtful and (joined or len(orders) < len(doubtful)):
        raise EmovoteError(
            f"{table.name}: {min(doubtful)!r} could be one label, or names joined by spaces. "
            "List the labels with --names A,B."
        )
    return sorted(singles)


def _holds_levels(cells: pd.Series) -> bool:
    """Mostly 0 to 3, with a no or a blank among them, which a rating or a constant lacks."""
    blank, values = labels.is_blank(cells), labels.as_numbers(cells)
    mostly = values.isin(range(4)).sum() * 2 > (~blank).sum()
    return bool(mostly and (blank.any() or (values == 0).any())) and not holds_names(cells)


def holds_names(cells: pd.Series) -> bool:
    """Words; or, under a name such as "label" or "class_id", the numbers of classes."""
    values = labels.as_numbers(cells)
    if values.notna().sum() * 2 < (~labels.is_blank(cells)).sum():
        return True
    if {"m", "f"} <= set(cells.str.lower()):  # here F is not for false
        return True
    named = re.sub(r"[ _]id$", "", str(cells.name)) in (*LABEL_NAMES, *LOOSE_LABEL_NAMES)
    return named and not values.dropna().isin([0, 1]).all()

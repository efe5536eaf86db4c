"""What a reader must know beside a score: the labels that it leaves out, and whether rows leak."""

import pandas as pd

from emovote.core.params import Params, validate
from emovote.core.tables import Facts
from emovote.ensemble.outputs import VOTE

WHY_LEFT_OUT = dict.fromkeys("ac", "no row has them") | {"b": "every row has the same intensity"}
CROSS_VALIDATED = "cross-validated"
CROSS_VALIDATION = (
    "There are too few rows to hold any out, so the scores are cross-validated: every training "
    "row is scored by models that did not learn from it."
)
LEAKS = (
    "The leak rules are off (split.leak_rules is false): the given splits are kept whole, so "
    "training may have seen dev and test texts, and new texts may score lower."
)


def split_name(split: str, facts: Facts) -> str:
    """As readers see it. Files for programs always say dev."""
    return CROSS_VALIDATED if split == "dev" and facts.cross_validated else split


def with_split_names(table: pd.DataFrame, facts: Facts) -> pd.DataFrame:
    return table.assign(split=table["split"].replace("dev", split_name("dev", facts)))


def on_split(name: str) -> str:
    return "in cross-validation" if name == CROSS_VALIDATED else f"on {name}"


def has_official_metric(params: Params) -> bool:
    """The task's layout has one, and a user's table has none."""
    return "table" not in params.get("data", dict)


def leak_notes(params: Params) -> list[str]:
    rules = params.get("split", dict).get("leak_rules", True)
    return [] if validate(rules, bool, "split.leak_rules") else [LEAKS]


def left_out(scores: pd.DataFrame) -> dict[str, str]:
    """By split, one track's labels without a score, and in which languages unless it is all."""
    names: dict[str, list[str]] = {}
    for (split, label), own in scores[scores["system"] == VOTE].groupby(["split", "emotion"]):
        if languages := own["language"][own["score"].isna()].tolist():
            where = f" ({', '.join(languages)})" if len(languages) < len(own) else ""
            names.setdefault(str(split), []).append(f"{label}{where}")
    return {split: ", ".join(own) for split, own in names.items()}


def left_out_notes(track: str, scores: pd.DataFrame) -> list[str]:
    return [
        f"Labels left out of the mean {on_split(split)}, where {WHY_LEFT_OUT[track]}: {names}."
        for split, names in left_out(scores[scores["track"] == track]).items()
    ]

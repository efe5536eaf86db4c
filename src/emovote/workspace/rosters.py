"""The members that suit a workspace's data, by its languages and how many labelled rows it has."""

import copy
import re
from collections.abc import Container
from typing import TYPE_CHECKING, Any

import pandas as pd

from emovote.core.tables import emotions_in, facts_of

if TYPE_CHECKING:
    from emovote.workspace.starting import Start

TUNE_FROM = 1500  # rows; a start's encoders gain too little from fewer
POOL_BELOW = 500  # rows a language; with fewer, the languages teach one model together
ON_A_START = {"gamma": 0.1, "landmarks": 4096, "alpha": 0.15, "folds": 5, "transfer": True}
TUNED_FURTHER = {
    **{"head": "attention", "cache_gb": 4, "epochs": 3, "patience": 1, "batch_size": 1024},
    **{"batch_unit": "tokens", "min_steps": 64, "pass_tokens": 2560, "learning_rate": 0.00006},
    **{"head_learning_rate": 0.001, "warmup": 0.06, "weight_decay": 0.01, "dropout": 0},
    **{"rank": 32, "folds": 1, "transfer": True},
}


def members_of(roster: dict) -> list[tuple[str, str]]:
    return [(kind, name) for kind, names in roster["members"].items() for name in names]


def drop_idle(roster: dict, idle: Container[tuple[str, str]]) -> list[tuple[str, str]]:
    """Returns those dropped. A roster of only idle members is left for `check` to name."""
    members = members_of(roster)
    dropped = [member for member in members if member in idle]
    if dropped == members:
        return []
    for kind, name in dropped:
        roster["members"][kind].remove(name)
    return dropped


def for_few_rows(params: dict) -> None:
    """Tuning an encoder on a few hundred rows is slow, and worse than leaving it frozen."""
    members = params["run"]["members"]
    members["encoder"].clear()
    members["embedding"].append("roberta_english_frozen")
    for name in members["embedding"]:
        params["models"]["embedding"][name]["pool_languages"] = True


def without_students(params: dict) -> None:
    if params["run"]["students"]:
        print("Leaving out the student: so few rows leave none to hold out for its cut points.")
    for roster in [params["run"], *params["profiles"].values()]:
        roster["students"].clear()


def from_start(params: dict, start: "Start", train: pd.DataFrame) -> None:
    from emovote.members.backbones.start import shared_label

    members, models = params["run"]["members"], params["models"]
    rows, languages = len(train), dict(train["language"].value_counts())
    shared = [name for name in emotions_in(train) if shared_label(name, start.labels)]
    useful = {
        name: own
        for name, own in start.encoders.items()
        if own["languages"] == "all" or languages.keys() & set(own["languages"])
    }
    few = facts_of(train).cross_validated
    further = rows >= TUNE_FROM or not (shared or few)
    # A usual member gives way only to a start on its base model, in any size, that reads as much.
    for kind in ("encoder", "embedding") if shared else ("encoder",):
        for name in list(members[kind]):
            usual = models[kind][name]
            if any(_covers(own, usual, set(languages)) for own in useful.values()):
                members[kind].remove(name)
    for name, own in useful.items():
        entry = copy.deepcopy(own) | {"start": name}
        pooled = {"pool_languages": bool(min(languages.values()) < POOL_BELOW)}
        frozen = _without(entry, "frozen_layers", "dropped_layers") | ON_A_START | pooled
        models["embedding"][f"{name}_as_is"] = frozen
        members["embedding"].append(f"{name}_as_is")
        if further:
            tuned = _without(copy.deepcopy(entry), "layer") | TUNED_FURTHER
            models["encoder"][f"{name}_further"] = tuned
            members["encoder"].append(f"{name}_further")
    if not useful:
        print("The start's encoders are for other languages, so no member starts from them.")
        return
    how = "frozen and tuned further" if further else "frozen, under a linear model"
    print(f"Starting from {', '.join(useful)}: {how}. It knows {', '.join(shared) or 'no label'}.")


def _covers(start: dict[str, Any], usual: dict[str, Any], languages: set[str]) -> bool:
    def served(entry: dict[str, Any]) -> set[str]:
        return languages if entry["languages"] == "all" else languages & set(entry["languages"])

    def family(entry: dict[str, Any]) -> str:
        return re.sub(r"(-base|-large)?(@.*)?$", "", entry["model"])

    return family(start) == family(usual) and served(start) >= served(usual)


def _without(entry: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in keys}

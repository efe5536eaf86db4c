"""The members that `init` chooses for a table, by how many labelled rows it has."""

import copy
from typing import TYPE_CHECKING, Any

import pandas as pd

from emovote.core.tables import emotions_in

if TYPE_CHECKING:
    from emovote.workspace.starting import Start

TUNE_FROM = 1500  # rows; a start's encoders gain too little from fewer
POOL_BELOW = 500  # rows a language; with fewer, the languages teach one model together
ON_A_START = {"gamma": 0.1, "landmarks": 4096, "alpha": 0.15, "folds": 5, "transfer": True}
TUNED_FURTHER = {
    **{"head": "attention", "cache_gb": 4, "epochs": 3, "patience": 1, "batch_size": 2048},
    **{"batch_unit": "tokens", "min_steps": 64, "pass_tokens": 2560, "learning_rate": 0.00005},
    **{"head_learning_rate": 0.001, "warmup": 0.06, "weight_decay": 0.01, "dropout": 0.1},
    **{"folds": 1, "transfer": True},
}


def for_few_rows(params: dict) -> None:
    """Tuning an encoder on a few hundred rows is slow, and worse than leaving it frozen."""
    members = params["run"]["members"]
    members["encoder"].clear()
    for name in members["embedding"]:
        params["models"]["embedding"][name]["pool_languages"] = True
    print("With so few rows, no encoder is tuned. `--start-from MODEL` would score far higher.")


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
    reads_all = any(
        own["languages"] == "all" or languages.keys() <= set(own["languages"])
        for own in useful.values()
    )
    # Where the start may not suit the data, the usual members stay, and the vote decides.
    if shared and reads_all:
        members["embedding"].clear()
    if reads_all or rows < TUNE_FROM:
        members["encoder"].clear()
    for name, own in useful.items():
        entry = copy.deepcopy(own) | {"start": name}
        pooled = {"pool_languages": bool(min(languages.values()) < POOL_BELOW)}
        frozen = _without(entry, "frozen_layers", "dropped_layers") | ON_A_START | pooled
        models["embedding"][f"{name}_as_is"] = frozen
        members["embedding"].append(f"{name}_as_is")
        if rows >= TUNE_FROM:
            further = _without(copy.deepcopy(entry), "layer") | TUNED_FURTHER
            models["encoder"][f"{name}_further"] = further
            members["encoder"].append(f"{name}_further")
    if not useful:
        print("The start's encoders are for other languages, so no member starts from them.")
        return
    how = "frozen and tuned further" if rows >= TUNE_FROM else "frozen, under a linear model"
    print(f"Starting from {', '.join(useful)}: {how}. It knows {', '.join(shared) or 'no label'}.")


def _without(entry: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in keys}

"""Fit one stacker for one track, and store its scores beside the members'."""

import numpy as np
import pandas as pd

from emovote.data import outputs, tables
from emovote.ensemble.roster import Members, member_names
from emovote.ensemble.stackers import stacker_module
from emovote.ensemble.stacking import Rows, StackingSettings, TrainRows, stack
from emovote.runtime.files import atomic_folder
from emovote.runtime.params import Params


def main(name: str, track: str) -> None:
    params, stacker = Params(), stacker_module(name)
    recipe = f"stackers.{params.get('run.stacker_recipe', str)}"
    settings, seed = (
        params.get(f"{recipe}.{name}", stacker.StackerSettings),
        params.get("seed", int),
    )
    members = outputs.score_folders(member_names(params.get("run.members", Members)), [], track)
    splits = tables.read_splits()
    train, new = splits["train"], pd.concat([splits["dev"], splits["test"]])
    emotions = tables.emotions_in(train)
    labels = tables.values(train, track, emotions)
    labels = np.where(tables.in_track(train, track)[:, None], labels, np.nan)
    scores = {
        split: np.moveaxis(outputs.read_scores(members, split, rows, track, emotions), 0, -1)
        for split, rows in splits.items()
    }

    on_train, on_new = stack(
        lambda x, y: stacker.fit(x, y, track, settings, seed),
        params.get(f"{recipe}.shared", StackingSettings),
        TrainRows(
            scores["train"],
            train["language"].to_numpy(dtype=str),
            labels,
            (2 * train["fold"] + train["pool"]).to_numpy(),
            train["group"].to_numpy(),
        ),
        Rows(np.concatenate([scores["dev"], scores["test"]]), new["language"].to_numpy(dtype=str)),
    )

    parts = [on_train, *np.split(on_new, [len(splits["dev"])])]
    with atomic_folder(outputs.STACKER_SCORES / track / name) as folder:
        for (split, rows), part in zip(splits.items(), parts, strict=True):
            table = tables.values_table(rows["id"], {track: part}, emotions)
            tables.write_table(table, folder / f"{split}.parquet")

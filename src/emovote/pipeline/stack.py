"""Fit one stacker for one track, and store it with its scores."""

import numpy as np
import pandas as pd

from emovote.core import tables
from emovote.core.params import Params
from emovote.core.tensors import write_tensors
from emovote.ensemble import outputs
from emovote.ensemble.roster import Members, member_names
from emovote.ensemble.stacking.fitting import Rows, StackingSettings, TrainRows, fit_stacker
from emovote.ensemble.stacking.interface import stacker_module
from emovote.runtime.files import atomic_folder


def main(name: str, track: str) -> None:
    params, stacker = Params(), stacker_module(name)
    recipe = f"stackers.{params.get('run.stacker_recipe', str)}"
    settings, seed = (
        params.get(f"{recipe}.{name}", stacker.StackerSettings),
        params.get("seed", int),
    )
    members = outputs.score_folders(member_names(params.get("run.members", Members)), [], track)
    splits = tables.read_splits()
    train = splits["train"]
    emotions = tables.emotions_in(train)
    labels = tables.values(train, track, emotions)
    labels = np.where(tables.in_track(train, track)[:, None], labels, np.nan)
    scores = {
        split: np.moveaxis(outputs.read_scores(members, split, rows, track, emotions), 0, -1)
        for split, rows in splits.items()
    }
    languages = {split: rows["language"].to_numpy(dtype=str) for split, rows in splits.items()}

    fitted, out_of_fold = fit_stacker(
        lambda x, y: stacker.fit(x, y, track, settings, seed),
        stacker.predict,
        params.get(f"{recipe}.shared", StackingSettings),
        TrainRows(
            scores["train"],
            languages["train"],
            labels,
            (2 * train["fold"] + train["pool"]).to_numpy(),
            train["group"].to_numpy(),
        ),
    )

    with atomic_folder(outputs.STACKER_SCORES / track / name) as folder:
        write_tensors(folder / outputs.STACKER, fitted.to_tensors())
        for split, rows in splits.items():
            given = Rows(scores[split], languages[split])
            own = out_of_fold if split == "train" else fitted.score(given)
            table = tables.values_table(rows["id"], {track: own}, emotions)
            if split == "dev" and tables.facts_of(train).cross_validated:
                table = tables.out_of_fold_for(rows, pd.read_parquet(folder / "train.parquet"))
            tables.write_table(table, folder / f"{split}.parquet")

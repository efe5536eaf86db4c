"""Fit one member, and store it with its out-of-fold scores and its training curves."""

from pathlib import Path

import pandas as pd

from emovote.data import tables
from emovote.members.contract import MODELS, member_type, scores_table
from emovote.runtime.checkpoints import checkpoint_folder
from emovote.runtime.files import atomic_folder, write_csv
from emovote.runtime.params import Params


def main(kind: str, name: str) -> None:
    params, member_class = Params(), member_type(kind)
    settings = params.get(f"models.{kind}.{name}", member_class.settings_type)
    settings.check_resources()  # `check` spares a member with stored scores, which may be stale
    seed = params.get("seed", int)
    rows = train = tables.read_split("train")
    if settings.stops_on_dev:  # dev's labelled rows become the one held-out fold
        dev = tables.read_split("dev").query("fold >= 0")
        rows = pd.concat([train.assign(fold=1), dev.assign(fold=0)], ignore_index=True)
    member = member_class(settings, tables.emotions_in(train))

    data = pd.util.hash_pandas_object(rows).to_numpy().tobytes()
    choices = repr([kind, seed, member.emotions, member.settings.model_dump()]).encode()
    with checkpoint_folder(name, [data, choices]) as checkpoints:
        out_of_fold = member.fit(rows, seed, checkpoints)[: len(train)]
        scores = scores_table(train, out_of_fold, member.emotions)
        scores.attrs["settings"] = settings.model_dump(mode="json")  # `check` looks for them
        with atomic_folder(MODELS / name) as folder:
            member.save(folder)
        tables.write_table(scores, tables.MEMBER_SCORES / name / "train.parquet")
        if member.curve:
            _write_curves(pd.DataFrame(member.curve), Path("metrics/curves", name))


def _write_curves(curve: pd.DataFrame, folder: Path) -> None:
    """A stage's plot has one line, so the folds follow each other along `epochs_run`."""
    curve.insert(0, "epochs_run", curve.index + 1)
    write_csv(folder / "loss.csv", curve.drop(columns="validation"))
    write_csv(folder / "validation.csv", curve[["epochs_run", "fold", "epoch", "validation"]])

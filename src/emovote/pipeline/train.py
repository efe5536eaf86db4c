"""Fit one member, and store it with its out-of-fold scores and its training curves."""

from pathlib import Path

import pandas as pd

from emovote.core import tables
from emovote.core.params import Params
from emovote.members.contract.member import made_with, member_type, scores_table
from emovote.members.contract.stored import MODELS
from emovote.runtime.checkpoints import checkpoint_folder
from emovote.runtime.files import atomic_folder, write_csv


def main(kind: str, name: str) -> None:
    params, member_class = Params(), member_type(kind)
    settings = params.get(f"models.{kind}.{name}", member_class.settings_type)
    settings.check_resources()  # `check` spares a member with stored scores, which may be stale
    seed = params.get("seed", int)
    train = tables.read_split("train")
    used = settings.pinned()
    if tables.facts_of(train).cross_validated:
        used = used.cross_validating(int(train["fold"].max()) + 1)
    member = member_class(used, tables.emotions_in(train))
    rows = member.training_rows(train)
    member.connect(name, params)

    data = pd.util.hash_pandas_object(rows).to_numpy().tobytes()
    choices = repr([kind, seed, member.emotions, member.settings.model_dump()]).encode()
    made = made_with(params, settings)
    with checkpoint_folder(name, [data, choices, made["files"].encode()]) as checkpoints:
        out_of_fold = member.fit(rows, seed, checkpoints)[: len(train)]
        scores = scores_table(train, out_of_fold, member.emotions)
        scores.attrs = {"member": name, "made_with": made}
        with atomic_folder(MODELS / name) as folder:
            member.save(folder)
        tables.write_table(scores, tables.MEMBER_SCORES / name / "train.parquet")
        for plot, table in member.plots().items():
            write_csv(Path("metrics/curves", name, f"{plot}.csv"), table)

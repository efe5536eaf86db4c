"""Score dev and test with one stored member."""

import numpy as np
import pandas as pd

from emovote.data import tables
from emovote.members.contract import MODELS, member_type, scores_table
from emovote.runtime.checkpoints import remove_finished
from emovote.runtime.params import Params


def main(kind: str, name: str) -> None:
    remove_finished(name)
    member = member_type(kind).load(MODELS / name)
    member.connect(name, Params())
    splits = {split: tables.read_split(split) for split in ("dev", "test")}
    scores = member.score(pd.concat(splits.values(), ignore_index=True))
    parts = np.split(scores, [len(splits["dev"])])
    for (split, rows), part in zip(splits.items(), parts, strict=True):
        table = scores_table(rows, part, member.emotions)
        tables.write_table(table, tables.MEMBER_SCORES / name / f"{split}.parquet")

"""Score dev and test with one stored member, and the probe texts that `export` needs."""

import numpy as np
import pandas as pd

from emovote.data import tables
from emovote.members.contract import MODELS, member_type, scores_table
from emovote.members.probes import PROBE_TEXTS
from emovote.runtime.checkpoints import remove_finished
from emovote.runtime.params import Params
from emovote.runtime.tensors import write_tensors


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
    language = member.probe_language(splits["dev"]["language"].unique())
    probes = {"scores": member.probe(np.array(PROBE_TEXTS, dtype=object), language)}
    write_tensors(tables.MEMBER_SCORES / name / "probes.safetensors", probes)

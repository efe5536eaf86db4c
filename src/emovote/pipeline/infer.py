"""Score dev and test with one stored member, and the probe texts that `export` needs."""

import numpy as np
import pandas as pd

from emovote.core import tables
from emovote.core.params import Params
from emovote.core.tensors import write_tensors
from emovote.members.contract.member import member_type, scores_table
from emovote.members.contract.stored import MODELS
from emovote.members.inference.probes import PROBE_SCORES
from emovote.members.inference.shards import score_and_probe
from emovote.runtime.checkpoints import remove_finished


def main(kind: str, name: str) -> None:
    remove_finished(name)
    member = member_type(kind).load(MODELS / name)
    member.connect(name, Params())
    splits = {split: tables.read_split(split) for split in ("dev", "test")}
    rows = pd.concat(splits.values(), ignore_index=True)
    scores, probes = score_and_probe(member, kind, MODELS / name, rows)
    parts = np.split(scores, [len(splits["dev"])])
    for (split, rows), part in zip(splits.items(), parts, strict=True):
        table = scores_table(rows, part, member.emotions)
        tables.write_table(table, tables.MEMBER_SCORES / name / f"{split}.parquet")
    write_tensors(tables.MEMBER_SCORES / name / PROBE_SCORES, probes)

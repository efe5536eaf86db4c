"""Score dev and test with one stored member, and the probe texts that `export` needs."""

import numpy as np
import pandas as pd

from emovote.core import tables
from emovote.core.params import Params
from emovote.core.tensors import write_tensors
from emovote.members.contract.member import member_type, scores_table
from emovote.members.contract.scorer import LEFT_OUT
from emovote.members.contract.stored import MODELS
from emovote.members.inference.probes import PROBE_SCORES
from emovote.members.inference.shards import score_and_probe
from emovote.runtime.checkpoints import remove_finished


def main(kind: str, name: str) -> None:
    remove_finished(name)
    member = member_type(kind).load(MODELS / name)
    member.connect(name, Params())
    dev, test = tables.read_split("dev"), tables.read_split("test")
    known, folder = dev["language"].unique(), tables.MEMBER_SCORES / name
    new = dev[:0] if tables.read_facts().cross_validated else dev
    # What a member makes of a language that it never saw sets the cut points for such languages.
    reads_any = member.reads_unseen_languages
    again = dev if reads_any and member.fits_each_language and len(known) > 1 else dev[:0]
    again = again.assign(language=LEFT_OUT + again["language"])
    rows = pd.concat([new, test, again], ignore_index=True)
    scores, probes = score_and_probe(member, kind, MODELS / name, rows, known)
    parts = np.split(scores, np.cumsum([len(new), len(test)]))
    on_dev, on_test, unseen = (
        scores_table(*pair, member.emotions) for pair in zip((new, test, again), parts, strict=True)
    )
    if not len(new):
        on_dev = tables.out_of_fold_for(dev, pd.read_parquet(folder / "train.parquet"))
    if reads_any:
        unseen = (unseen if len(again) else on_dev).drop(columns="id")
        on_dev = on_dev.join(unseen.add_prefix(tables.UNSEEN))
    tables.write_table(on_dev, folder / "dev.parquet")
    tables.write_table(on_test, folder / "test.parquet")
    write_tensors(folder / PROBE_SCORES, probes)

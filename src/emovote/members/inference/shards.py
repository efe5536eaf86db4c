"""Score many rows with a stored member, in shards: the same ones here as on a cluster."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from emovote.members.contract.member import Member, member_type
from emovote.members.inference.probes import PROBE_TEXTS
from emovote.runtime.cluster import scheduler, spread
from emovote.runtime.files import from_workspace
from emovote.runtime.progress import progress, quiet

SHARD_ROWS = 4096


def score_and_probe(
    member: Member, kind: str, folder: Path, rows: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """The rows' scores, and the probe texts'."""
    language = member.probe_language(rows["language"].unique())
    if not member.can_be_shared:
        return member.score(rows), member.probe(np.array(PROBE_TEXTS, dtype=object), language)
    # By length, so that a shard fills its batches, and equal texts are in one shard.
    rows = rows[["text", "language"]].reset_index(drop=True)
    order = rows.assign(length=rows["text"].str.len()).sort_values(["length", "text"]).index
    shards = [pd.DataFrame({"text": PROBE_TEXTS, "language": language})]
    shards += [rows.iloc[own] for own in np.array_split(order, 1 + len(order) // SHARD_ROWS)]
    work = partial(_load_and_score, kind, folder) if scheduler() else partial(_score, member)
    probes, *parts = spread(work, shards, from_workspace(".cache/jobs"), int(member.is_pretrained))
    scores = member.no_scores(len(rows))
    scores[order] = np.concatenate(parts)
    return scores, probes


def _load_and_score(kind: str, folder: Path, shards: list[pd.DataFrame]) -> list[np.ndarray]:
    return _score(member_type(kind).load(folder), shards)


def _score(member: Member, shards: list[pd.DataFrame]) -> list[np.ndarray]:
    sizes, results = [int(shard["text"].str.len().sum()) for shard in shards], []
    with progress("Scoring", sum(sizes), "characters") as bar, quiet():
        for shard, size in zip(shards, sizes, strict=True):
            results.append(member.score(shard))
            bar.update(size)
    return results

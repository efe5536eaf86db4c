"""Score many rows with a stored member, in shards: the same ones here as on a cluster."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from emovote.members.contract import Member, member_type
from emovote.members.probes import PROBE_TEXTS
from emovote.runtime.cluster import spread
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
    by_length = rows[["text", "language"]].assign(length=rows["text"].str.len())
    order = by_length.reset_index(drop=True).sort_values(["length", "text"]).index.to_numpy()
    places = np.array_split(order, 1 + len(order) // SHARD_ROWS)
    shards: list[pd.DataFrame | str] = [language, *(by_length.iloc[own] for own in places)]
    work = partial(_score_shards, kind, folder)
    probes, *parts = spread(work, shards, from_workspace(".cache/jobs"), int(member.is_pretrained))
    scores = member.no_scores(len(rows))
    scores[order] = np.concatenate(parts)
    return scores, probes


def _score_shards(kind: str, folder: Path, shards: list[pd.DataFrame | str]) -> list[np.ndarray]:
    """A shard is rows, or the language to score the probe texts in."""
    member, results = member_type(kind).load(folder), []
    sizes = [0 if isinstance(shard, str) else int(shard["length"].sum()) for shard in shards]
    with progress("Scoring", sum(sizes), "characters") as bar, quiet():
        for shard, size in zip(shards, sizes, strict=True):
            if isinstance(shard, str):
                results.append(member.probe(np.array(PROBE_TEXTS, dtype=object), shard))
            else:
                results.append(member.score(shard))
            bar.update(size)
    return results

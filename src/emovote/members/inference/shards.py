"""Score many rows with a stored member, in shards: the same ones here as on a cluster."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from emovote.members.contract.member import Member, member_type
from emovote.members.inference.probes import PROBE_TEXTS
from emovote.runtime.cluster import scheduler, spread
from emovote.runtime.files import from_workspace
from emovote.runtime.progress import progress, quiet

SHARD_ROWS = 4096


Shard: TypeAlias = pd.DataFrame | list[str]  # rows to score, or the languages to probe


def score_and_probe(
    member: Member, kind: str, folder: Path, rows: pd.DataFrame, known: Iterable[str]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The rows' scores, and what the member makes of the probe texts in the `known` languages."""
    languages = member.probe_languages(known)
    if not member.can_be_shared:
        return member.score(rows), _score_shard(member, languages)
    # By length, so that a shard fills its batches, and equal texts are in one shard.
    rows = rows[["text", "language"]].reset_index(drop=True)
    order = rows.assign(length=rows["text"].str.len()).sort_values(["length", "text"]).index
    shards: list[Shard] = [languages]
    shards += [rows.iloc[own] for own in np.array_split(order, 1 + len(order) // SHARD_ROWS)]
    work = partial(_load_and_score, kind, folder) if scheduler() else partial(_score, member)
    probes, *parts = spread(work, shards, from_workspace(".cache/jobs"), int(member.is_pretrained))
    scores = member.no_scores(len(rows))
    scores[order] = np.concatenate(parts)
    return scores, probes


def _load_and_score(kind: str, folder: Path, shards: list[Shard]) -> list[Any]:
    return _score(member_type(kind).load(folder), shards)


def _score(member: Member, shards: list[Shard]) -> list[Any]:
    sizes = [0 if isinstance(own, list) else int(own["text"].str.len().sum()) for own in shards]
    results = []
    member.load_base()
    with progress("Scoring", sum(sizes), "characters", shown=any(sizes)) as bar, quiet():
        for shard, size in zip(shards, sizes, strict=True):
            results.append(_score_shard(member, shard))
            bar.update(size)
    return results


def _score_shard(member: Member, shard: Shard) -> Any:
    if isinstance(shard, list):
        return member.probe(np.array(PROBE_TEXTS, dtype=object), shard)
    return member.score(shard)

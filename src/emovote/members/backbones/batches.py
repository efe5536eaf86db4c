"""Batches without padding: texts laid end to end, in blocks of equal length.

Linear layers see one long sequence, and attention runs block by block. No work is spent on
padding, and a text's score does not depend on its neighbours.
"""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch

from emovote.core.devices import pick_device

# A training batch mixes at least about this many lengths, since length goes with language.
BLOCKS_PER_TRAINING_BATCH = 8
SCORING_TOKENS = 4096
SCORING_TOKENS_ON_A_CPU = 1280  # more would spill out of its cache


@dataclass(frozen=True)
class Batch:
    rows: np.ndarray
    blocks: list[tuple[int, int]]  # (texts, tokens in each), in the order of `rows`

    @classmethod
    def of(cls, rows: np.ndarray, lengths: np.ndarray) -> "Batch":
        return cls(rows, [(len(list(run)), int(length)) for length, run in groupby(lengths[rows])])

    @property
    def tokens(self) -> int:
        return sum(texts * length for texts, length in self.blocks)

    @property
    def positions(self) -> np.ndarray:
        """Each token's place in its text."""
        return np.concatenate([np.tile(np.arange(length), texts) for texts, length in self.blocks])

    def share(self, rank: int, processes: int, lengths: np.ndarray, budget: int) -> list["Batch"]:
        """One process's share of the texts, in passes of about `budget` tokens."""
        parts = _cut(self.rows[rank::processes], lengths, budget)
        return [Batch.of(part, lengths) for part in parts]

    def split(self, packed: torch.Tensor) -> list[torch.Tensor]:
        """View a (tokens, ...) tensor as one (texts, length, ...) tensor per block."""
        pieces = packed.split([texts * length for texts, length in self.blocks])
        return [piece.unflatten(0, block) for piece, block in zip(pieces, self.blocks, strict=True)]


def scoring_batches(
    rows: np.ndarray, lengths: np.ndarray, budget: int = SCORING_TOKENS
) -> list[Batch]:
    """Batches of up to about `budget` tokens, in as few blocks as possible."""
    if pick_device().type == "cpu":
        budget = min(budget, SCORING_TOKENS_ON_A_CPU)
    return [Batch.of(part, lengths) for part in _cut(_by_length(rows, lengths), lengths, budget)]


def training_batches(
    rows: np.ndarray, lengths: np.ndarray, costs: np.ndarray, budget: int, rng: np.random.Generator
) -> list[Batch]:
    """Batches whose `costs` add up to about `budget`, each a random mix of small blocks."""
    block_budget = max(1, budget // BLOCKS_PER_TRAINING_BATCH)
    blocks = _cut(_by_length(rng.permutation(rows), lengths), costs, block_budget)
    order = np.concatenate([blocks[i] for i in rng.permutation(len(blocks))])
    return [Batch.of(part, lengths) for part in _cut(order, costs, budget)]


def _by_length(rows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return rows[np.argsort(lengths[rows], kind="stable")]


def _cut(rows: np.ndarray, costs: np.ndarray, budget: int) -> list[np.ndarray]:
    if not len(rows):
        return []
    starts = np.cumsum(costs[rows]) - costs[rows]
    total = costs[rows].sum()
    # An even size avoids a tiny last batch, which would be a full-sized step on a few texts.
    part_of_row = starts // (total / np.ceil(total / budget))
    return np.split(rows, np.flatnonzero(np.diff(part_of_row)) + 1)

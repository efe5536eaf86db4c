"""A batch as one rectangle, for the steps that a GPU should take in one call."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

from emovote.core import devices
from emovote.members.backbones.batches import Batch

# One very long text among many short ones would make a rectangle that is nearly all padding.
MOST_PLACES_A_TOKEN = 8
FEW_PLACES = 32_768


@dataclass(frozen=True, eq=False)
class Padding:
    real: torch.Tensor  # (texts, length): which places hold a token. The padding is on the right.
    sources: torch.Tensor  # for each place, its token. Padding repeats the text's last.
    places: torch.Tensor  # for each token, its place

    def pad(self, packed: torch.Tensor) -> torch.Tensor:
        """From (tokens, ...) to (texts, length, ...)."""
        return packed.index_select(0, self.sources).view(*self.real.shape, *packed.shape[1:])

    def unpad(self, padded: torch.Tensor) -> torch.Tensor:
        return padded.flatten(0, 1).index_select(0, self.places)


def padding_for(batch: Batch, device: torch.device, multiple: int = 1) -> Padding | None:
    """None where block by block is the better way. Its length is a `multiple`."""
    return _padding(tuple(batch.blocks), device, multiple) if devices.is_gpu(device) else None


@lru_cache(maxsize=2)  # every layer asks, and again when activations are recomputed
def _padding(
    blocks: tuple[tuple[int, int], ...], device: torch.device, multiple: int
) -> Padding | None:
    texts, sizes = np.array(blocks).T
    lengths = np.repeat(sizes, texts)[:, None]
    columns = np.arange(-(-sizes.max() // multiple) * multiple)
    if len(lengths) * len(columns) > max(MOST_PLACES_A_TOKEN * lengths.sum(), FEW_PLACES):
        return None
    real = columns < lengths
    sources = lengths.cumsum(axis=0) - lengths + np.minimum(columns, lengths - 1)
    parts = real, sources.ravel(), np.flatnonzero(real)
    return Padding(*(torch.from_numpy(part).to(device) for part in parts))

"""From a text's token states to one vector."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

import torch
from pydantic import BeforeValidator

from emovote.members.backbones.batches import Batch
from emovote.members.backbones.layer_counts import AUTO

Mode = Literal["mean", "cls", "last", "max", "weightedmean", "mean_sqrt_len_tokens"]


def modes(value: Any) -> list[Any]:
    """One name or several, also as sentence-transformers spells them. None at all is `auto`."""
    names = value if isinstance(value, list) else [] if value in AUTO else [value]
    return ["last" if name == "lasttoken" else name for name in names]


Pooling = Annotated[list[Mode], BeforeValidator(modes)]


def _weighted_mean(block: torch.Tensor, first: int) -> torch.Tensor:
    weights = torch.arange(block.shape[1], device=block.device) + (first + 1.0)
    return (block * weights[:, None]).sum(dim=1) / weights.sum()


# Each takes (texts, length, width), and the position of the first of those tokens.
POOLS: dict[str, Callable[[torch.Tensor, int], torch.Tensor]] = {
    "mean": lambda block, _: block.mean(dim=1),
    "cls": lambda block, _: block[:, 0],
    "last": lambda block, _: block[:, -1],
    "max": lambda block, _: block.amax(dim=1),
    "weightedmean": _weighted_mean,
    "mean_sqrt_len_tokens": lambda block, _: block.sum(dim=1) / block.shape[1] ** 0.5,
}


def pool(
    hidden: torch.Tensor, batch: Batch, pooling: Sequence[str], skipped: int = 0
) -> torch.Tensor:
    """Each mode's vector, side by side, in float32. The first `skipped` tokens do not count."""
    blocks = [(block, min(skipped, block.shape[1] - 1)) for block in batch.split(hidden.float())]
    by_mode = [
        torch.cat([POOLS[mode](block[:, first:], first) for block, first in blocks])
        for mode in pooling
    ]
    return torch.cat(by_mode, dim=1)

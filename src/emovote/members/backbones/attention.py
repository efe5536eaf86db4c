"""Attention for batches without padding, as a transformers hook: each text attends to itself.

A CPU goes block by block. A GPU gets one call for the layer, on a padded copy of the queries, keys
and values. Unlike the kernels for ragged batches, that call exists on every card and precision.
"""

from functools import lru_cache, partial
from typing import Any

import torch
import transformers

from emovote.core import devices
from emovote.members.backbones.batches import Batch
from emovote.members.backbones.padding import Padding, padding_for

ALIGNMENT = 16  # CUDA's kernel would copy a mask whose rows are no multiple of 8 or 16


def blockwise_attention() -> str:
    """The `attn_implementation` of a model that is then called with `batch=`."""
    transformers.AttentionInterface.register("blockwise", _attend)
    return "blockwise"


def _attend(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    batch: Batch,
    scaling: float,
    softcap: float | None = None,
    sliding_window: int | None = None,
    is_causal: bool | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """It has no dropout, which would take a seventh of the training time on a CPU."""
    if (shared := query.shape[1] // key.shape[1]) > 1:  # several heads share a key and value
        key, value = (part.repeat_interleave(shared, dim=1) for part in (key, value))
    causal = bool(module.is_causal if is_causal is None else is_causal)
    attend = partial(_rectangle, causal, sliding_window, scaling, softcap)
    packed = [part.squeeze(0).transpose(0, 1) for part in (query, key, value)]
    if padding := padding_for(batch, query.device, ALIGNMENT):
        return padding.unpad(attend(padding, *map(padding.pad, packed)))[None], None
    blocks = zip(*map(batch.split, packed), strict=True)
    return torch.cat([attend(None, *block).flatten(0, 1) for block in blocks])[None], None


def _rectangle(
    causal: bool,
    window: int | None,
    scaling: float,
    softcap: float | None,
    padding: Padding | None,
    *parts: torch.Tensor,
) -> torch.Tensor:
    """The queries, keys, values and result are (texts, length, heads, width)."""
    q, k, v = (part.transpose(1, 2) for part in parts)
    length = q.shape[2]
    window = window if window and window < length else None
    # The fused kernel cannot cap scores as Gemma 2 does, and on a CPU it is the slower one.
    fused = softcap is None and devices.is_gpu(q.device)
    built_in = fused and causal and not window  # without a mask, it takes its quickest form
    # No token can look ahead to the padding, if it cannot look ahead at all.
    masked = None if causal else padding
    mask = _mask(length, causal and not built_in, window, masked, v.dtype, v.device)
    if fused:
        return torch.nn.functional.scaled_dot_product_attention(
            q, k, v, attn_mask=mask, is_causal=built_in, scale=scaling
        ).transpose(1, 2)
    scores = q @ k.transpose(2, 3) * scaling
    if softcap is not None:
        scores = (scores / softcap).tanh() * softcap
    if mask is not None:
        scores = scores + mask
    return (scores.softmax(dim=-1).to(v.dtype) @ v).transpose(1, 2)


@lru_cache(maxsize=4)  # a batch's layers share one or two
def _mask(
    length: int,
    causal: bool,
    window: int | None,
    padding: Padding | None,
    dtype: torch.dtype,
    device: torch.device,
) -> torch.Tensor | None:
    """What to add to the scores: minus infinity where a query must not see a key."""
    if not (causal or window or padding):
        return None
    hidden = ~padding.real[:, None, None] if padding else None
    if causal or window:
        positions = torch.arange(length, device=device)
        back = positions[:, None] - positions
        far = (back.abs() >= (window or length)) | ((back < 0) & causal)
        # Padding sees itself, since a query with no key would give NaN.
        hidden = far if hidden is None else (hidden | far) & (back != 0)
    assert hidden is not None
    return torch.zeros(hidden.shape, dtype=dtype, device=device).masked_fill_(hidden, -torch.inf)

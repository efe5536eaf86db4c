"""Attention for batches without padding, as a transformers hook: each text attends to itself."""

from typing import Any

import torch
import transformers

from emovote.members.backbones.batches import Batch


def blockwise_attention() -> str:
    """The `attn_implementation` of a model that is then called with `batch=`."""
    # cuDNN plans anew for each shape, and blocks come in hundreds of shapes.
    torch.backends.cuda.enable_cudnn_sdp(False)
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
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """It has no dropout, which would take a seventh of the training time on a CPU."""
    if (shared := query.shape[1] // key.shape[1]) > 1:  # several heads share a key and value
        key, value = (part.repeat_interleave(shared, dim=1) for part in (key, value))
    causal = bool(module.is_causal)
    # The fused kernel cannot cap scores as Gemma 2 does, and on a CPU it is the slower one.
    fused = softcap is None and query.is_cuda
    blocks = [batch.split(part[0].transpose(0, 1)) for part in (query, key, value)]
    outputs = []
    for block in zip(*blocks, strict=True):
        q, k, v = (part.transpose(1, 2) for part in block)
        if fused:
            output = torch.nn.functional.scaled_dot_product_attention(
                q, k, v, is_causal=causal, scale=scaling
            )
        else:
            scores = q @ k.transpose(2, 3) * scaling
            if softcap is not None:
                scores = (scores / softcap).tanh() * softcap
            if causal:
                scores = scores + scores.new_full(scores.shape[-2:], -torch.inf).triu(1)
            output = scores.softmax(dim=-1).to(v.dtype) @ v
        outputs.append(output.transpose(1, 2).flatten(0, 1))
    return torch.cat(outputs)[None], None

"""Where torch computes, and in which precision."""

import os
from typing import Literal

import torch

from emovote.runtime.errors import EmovoteError

Precision = Literal["auto", "bfloat16", "float32"]


def pick_device() -> torch.device:
    """The best device present, or EMOVOTE_DEVICE. It is no parameter, so it retrains nothing."""
    present = ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.mps.is_available() + ["cpu"]
    name = os.environ.get("EMOVOTE_DEVICE") or present[0]
    if name not in present:
        raise EmovoteError(f"EMOVOTE_DEVICE is {name}, but this machine has {', '.join(present)}.")
    return torch.device(name)


def pick_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    if precision == "auto":
        precision = "bfloat16" if _has_native_bfloat16(device) else "float32"
    return torch.bfloat16 if precision == "bfloat16" else torch.float32


def _has_native_bfloat16(device: torch.device) -> bool:
    # Emulated bfloat16 is several times slower than float32.
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return False

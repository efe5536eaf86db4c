"""Where torch computes, and in which precision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

from emovote.core.params import Precision
from emovote.runtime.errors import EmovoteError

# How it reads on a GPU, on a CPU, and while transformers quantises a model.
OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "during automatic conversion")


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


def mixed_precision(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    """Compute in `dtype` with float32 weights. Unlike float16, bfloat16 needs no loss scaling."""
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16)


def device_memory(device: torch.device) -> int:
    """What is free on a GPU, or all of main memory."""
    if device.type == "cuda":
        return int(torch.cuda.mem_get_info(device)[0])
    return int(psutil.virtual_memory().total)


@contextmanager
def memory_explained() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not any(words in str(error) for words in OUT_OF_MEMORY):
            raise
        raise EmovoteError(
            "the model ran out of memory. Lower this member's pass_tokens; for an llm, also set "
            "activation_checkpointing or four_bit to true; or choose a smaller model."
        ) from error


def _has_native_bfloat16(device: torch.device) -> bool:
    # Emulated bfloat16 is several times slower than float32.
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return False

"""Where torch computes, in which precision, and with how much memory."""

import gc
import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

from emovote.core.params import Precision
from emovote.runtime.errors import EmovoteError
from emovote.runtime.progress import note

# How it reads on a GPU, in cuBLAS, on a CPU, and while transformers quantises a model.
OUT_OF_MEMORY = (
    *("out of memory", "CUBLAS_STATUS_ALLOC_FAILED"),
    *("can't allocate memory", "during automatic conversion"),
)
# The families whose states are known to outgrow float16.
TOO_LARGE_FOR_FLOAT16 = ("gemma", "glm", "t5")
FIRST_WITH_QUICK_FLOAT16 = (7, 0)  # of CUDA's compute capabilities
FOUR_BIT_BYTES = 0.52  # a weight, with its share of the scales
OTHER_TORCH = (
    "Install a build of torch that suits it (see https://pytorch.org/get-started/locally/), "
    "or set EMOVOTE_DEVICE=cpu."
)
# MPS keeps a graph and buffers for each shape that it has seen, and each pass brings new ones.
PASSES_KEPT_ON_MPS = 8
_passes = itertools.count(1)


class OutOfMemory(EmovoteError):
    pass


def pick_device() -> torch.device:
    """The best device present, or EMOVOTE_DEVICE. It is no parameter, so it retrains nothing."""
    present = ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.mps.is_available() + ["cpu"]
    name = os.environ.get("EMOVOTE_DEVICE") or present[0]
    if name not in present:
        raise EmovoteError(f"EMOVOTE_DEVICE is {name}, but this machine has {', '.join(present)}.")
    return torch.device(name)


def is_gpu(device: torch.device) -> bool:
    """There, each operation costs more to start than a little padding costs to compute."""
    return device.type != "cpu"


def pick_dtype(precision: Precision, device: torch.device, architecture: str = "") -> torch.dtype:
    if architecture == "deberta":  # the first DeBERTa's attention mask overflows half precision
        return torch.float32
    if precision != "auto":
        named: torch.dtype = getattr(torch, precision)
        return named
    if _has_native_bfloat16(device):
        return torch.bfloat16
    quick = device.type == "cuda" and torch.cuda.get_device_capability() >= FIRST_WITH_QUICK_FLOAT16
    safe = not any(family in architecture for family in TOO_LARGE_FOR_FLOAT16)
    return torch.float16 if quick and safe else torch.float32


def mixed_precision(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    """Compute in `dtype` with float32 weights."""
    lower = dtype != torch.float32
    return torch.autocast(device.type, dtype if lower else torch.bfloat16, enabled=lower)


def start_on(device: torch.device, dtype: torch.dtype, model: str, also: str = "") -> None:
    """Before a model loads: try the device, and say what is about to run on it."""
    try_device(device)
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each of our many shapes
    precision = str(dtype).removeprefix("torch.") + f" and {also}" * bool(also)
    note(f"{model.partition('@')[0]} runs on {describe(device)}, in {precision}.")


def describe(device: torch.device) -> str:
    return f"cuda ({torch.cuda.get_device_name()})" if device.type == "cuda" else device.type


def try_device(device: torch.device) -> None:
    """torch selects a card that it has no code for, and fails only at the first product."""
    if device.type == "cpu":
        return
    try:
        with memory_explained():
            ones = torch.ones(8, 8, device=device)
            (ones @ ones).cpu()
    except RuntimeError as error:
        reason = str(error).splitlines()[0]
        if device.type == "cuda":
            major, minor = torch.cuda.get_device_capability()
            built = " ".join(torch.cuda.get_arch_list())
            reason += f". The card is sm_{major}{minor}, and this torch is built for {built}"
        raise EmovoteError(
            f"torch {torch.__version__} cannot compute on {describe(device)}: {reason}. "
            + OTHER_TORCH
        ) from error


def require_finite(values: torch.Tensor, dtype: torch.dtype, otherwise: str = "") -> None:
    """A model's overflow must not pass for a missing score. It computed in `dtype`."""
    if values.isfinite().all():
        return
    if dtype == torch.float16:
        raise EmovoteError(
            "the model overflowed float16. Set this member's precision to float32, or set "
            "EMOVOTE_DEVICE=cpu." + f" If that does not help, {otherwise}" * bool(otherwise)
        )
    raise EmovoteError(otherwise or "the model's output is not a number: its weights are damaged.")


def device_memory(device: torch.device) -> int:
    """What is free on a GPU, or all of main memory."""
    return free_memory(device) if device.type == "cuda" else int(psutil.virtual_memory().total)


def free_memory(device: torch.device) -> int:
    if device.type != "cuda":
        return int(psutil.virtual_memory().available)
    cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    return int(torch.cuda.mem_get_info()[0] + cached)


def give_back_memory(device: torch.device) -> None:
    gc.collect()
    if device.type == "cuda":
        torch.cuda.empty_cache()
    if device.type == "mps":
        torch.mps.synchronize()  # no graph may still be running
        torch.mps.empty_cache()


def after_pass(device: torch.device) -> None:
    if device.type == "mps" and not next(_passes) % PASSES_KEPT_ON_MPS:
        give_back_memory(device)


def is_out_of_memory(error: RuntimeError) -> bool:
    return any(words in str(error) for words in OUT_OF_MEMORY)


@contextmanager
def memory_explained() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise OutOfMemory(
            "the model ran out of memory. Lower this member's max_tokens or pass_tokens; for an "
            "llm, also set activation_checkpointing or four_bit to true; or choose a smaller model."
        ) from error


def _has_native_bfloat16(device: torch.device) -> bool:
    # Emulated bfloat16 is several times slower than float32.
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return False

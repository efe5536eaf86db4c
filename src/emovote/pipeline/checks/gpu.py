"""A card that torch cannot use would crash a later stage, or leave it to the CPU unnoticed."""

import os
import shutil
import subprocess

import torch

from emovote.core.devices import OTHER_TORCH, describe, pick_device, try_device
from emovote.runtime.errors import EmovoteError
from emovote.runtime.progress import note


def require_usable_gpu() -> None:
    """With EMOVOTE_DEVICE=cpu, or with the cards hidden, the CPU is the user's choice."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    wanted = os.environ.get("EMOVOTE_DEVICE", "") in ("", "cuda") and not hidden
    if wanted and not torch.cuda.is_available() and (card := _nvidia_card()):
        if torch.version.cuda:
            raise EmovoteError(
                f"torch {torch.__version__}, built for CUDA {torch.version.cuda}, cannot use this "
                f"machine's {card}: {_why_not()} Update the NVIDIA driver. Or: {OTHER_TORCH}"
            )
        note(
            f"This machine has a GPU, the {card}, but torch {torch.__version__} is built without "
            "CUDA. To use the card, install torch's CUDA build."
        )
    try_device(device := pick_device())
    note(f"Pretrained models will run on {describe(device)}.")


def _nvidia_card() -> str:
    if not shutil.which("nvidia-smi"):
        return ""
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    result = subprocess.run(query, capture_output=True, text=True, errors="replace")
    if "version mismatch" in result.stdout:  # the driver was updated, with no restart since
        return "NVIDIA card, whose driver needs a restart"
    name, _, driver = result.stdout.partition("\n")[0].rpartition(", ")
    return f"{name} with driver {driver}" if name and not result.returncode else ""


def _why_not() -> str:
    try:
        torch.cuda.init()
    except RuntimeError as error:
        return str(error).partition(". ")[0].rstrip(".") + "."
    return "it finds no card."

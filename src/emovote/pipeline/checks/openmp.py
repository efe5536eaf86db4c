"""The boosters' wheels need the system's OpenMP library, and say so only when imported."""

import subprocess
import sys
from ctypes.util import find_library

from emovote.runtime.errors import EmovoteError, require_for_training

BOOSTERS = ("lightgbm", "xgboost")
REMEDY = {"darwin": "brew install libomp", "linux": "apt install libgomp1 (or dnf install libgomp)"}


def require_openmp(stackers: list[str]) -> None:
    boosters = [name for name in stackers if name in BOOSTERS]
    require_for_training(*boosters)
    if not boosters or sys.platform not in REMEDY:
        return
    if sys.platform == "linux" and find_library("gomp"):
        return
    for name in boosters:
        # Only an import shows where a wheel looks. It gets a process of its own, since LightGBM
        # can crash beside torch.
        command = [sys.executable, "-P", "-c", f"import {name}"]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if "libomp" in result.stderr or "libgomp" in result.stderr:
            raise EmovoteError(
                f"the stacker {name} needs the OpenMP library. Take it out of run.stackers, "
                f"or run: {REMEDY[sys.platform]}"
            )
        if result.returncode:
            reason = result.stderr.strip().rpartition("\n")[2] or f"status {result.returncode}"
            raise EmovoteError(f"the stacker {name} cannot import its library: {reason}")

"""On Linux with no NVIDIA driver, install torch's CPU build for the Python that runs this.

The default build there brings 2.7 GB of CUDA. Run this first, and pip keeps the CPU build.
"""

import os
import re
import shutil
import subprocess
import sys
from ctypes.util import find_library
from importlib.metadata import distributions
from pathlib import Path

REQUIREMENTS = Path(__file__).parents[1] / "requirements.txt"
PYTORCH_INDEX = "https://download.pytorch.org/whl/cpu"


def main() -> None:
    build = os.environ.get("TORCH") or ("cuda" if has_nvidia_driver() else "cpu")
    if build not in ("cpu", "cuda"):
        sys.exit(f"TORCH is {build}, but it should be cpu or cuda.")
    if sys.platform != "linux" or build == "cuda":
        return  # pip's default is right
    (version,) = re.findall(r"^torch==([\w.]+)", REQUIREMENTS.read_text("utf-8"), re.MULTILINE)
    if not any(own.version.partition("+")[0] == version for own in distributions(name="torch")):
        install(f"torch=={version}+cpu", os.environ.get("TORCH_INDEX") or PYTORCH_INDEX)


def has_nvidia_driver() -> bool:
    return bool(shutil.which("nvidia-smi") or find_library("cuda"))


def install(requirement: str, index: str) -> None:
    # Without its dependencies, so that the other index supplies nothing else.
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", requirement]
    print(f"Installing {requirement}. For the CUDA build, set TORCH=cuda.", flush=True)
    own_sources = subprocess.run(pip, capture_output=True, text=True, errors="replace")
    if not own_sources.returncode:
        return
    print("pip's own sources did not give it. Asking the index of CPU builds.", flush=True)
    if subprocess.run([*pip, "--index-url", index, "--retries", "1"]).returncode:
        sys.exit(
            f"\nFrom pip's own sources:\n{own_sources.stderr}\n"
            f"Could not get {requirement}, torch's CPU build. Run this again with one of:\n"
            f"  TORCH_INDEX=URL          a mirror of {PYTORCH_INDEX}\n"
            "  PIP_FIND_LINKS=FOLDER    a folder that holds its wheel\n"
            "  TORCH=cuda               the default build: 2.7 GB, and it runs on a CPU too"
        )


if __name__ == "__main__":
    main()

"""Run git and DVC in a workspace."""

import os
import subprocess
import sys
from pathlib import Path

from emovote.runtime.errors import EmovoteError


def git(folder: Path, *arguments: str) -> str:
    return _run(folder, "git", *arguments)


def dvc(folder: Path, *arguments: str) -> str:
    return _run(folder, sys.executable, "-m", "dvc", *arguments)


def _run(folder: Path, *command: str) -> str:
    # Inside a git hook, these would point the command at another repository.
    elsewhere = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    environment = {key: value for key, value in os.environ.items() if key not in elsewhere}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise EmovoteError(f"`{' '.join(command)}` failed: {result.stderr.strip()}")
    return result.stdout.strip()

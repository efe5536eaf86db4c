"""Run git and DVC in a workspace."""

import os
import subprocess
import sys
from pathlib import Path

from emovote.runtime.errors import EmovoteError

# Inside a git hook or a DVC stage, these would point a command at another repository.
ELSEWHERE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "DVC_ROOT")


def git(folder: Path, *arguments: str, given: str | None = None, **variables: str) -> str:
    return _output(attempt(folder, "git", *arguments, given=given, **variables))


def dvc(folder: Path, *arguments: str) -> str:
    return _output(attempt(folder, sys.executable, "-m", "dvc", *arguments))


def attempt(
    folder: Path, *command: str, given: str | None = None, **variables: str
) -> subprocess.CompletedProcess[str]:
    """Run a command that may fail, with `given` as its input and more environment `variables`."""
    return subprocess.run(
        command,
        cwd=folder,
        env={key: value for key, value in os.environ.items() if key not in ELSEWHERE} | variables,
        input=given,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
    )


def _output(result: subprocess.CompletedProcess[str]) -> str:
    if result.returncode:
        raise EmovoteError(f"`{' '.join(result.args)}` failed: {result.stderr.strip()}")
    return result.stdout.strip()

"""A folder for one training's checkpoints, which outlives a kill but not a change of inputs.

DVC deletes a stage's outputs before it runs, so checkpoints live in the workspace's ignored
.cache/, which temporary experiments share.
"""

import hashlib
import itertools
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from emovote.runtime.files import from_workspace

LIBRARIES = ("peft", "tokenizers", "torch", "transformers")
FINISHED = "finished"


@contextmanager
def checkpoint_folder(name: str, inputs: list[bytes]) -> Iterator[Path]:
    """The same folder for the same `inputs` and code.

    It stays after the block succeeds, since DVC has yet to store the outputs, which can take
    minutes. The next stage calls `remove_finished`.
    """
    key = _fingerprint(inputs)
    for copy in itertools.count():  # the same training may be running in another experiment
        folder = _root(name) / f"{key}-{copy}"
        with suppress(Timeout):
            lock = _lock(folder)
            lock.acquire()
            break
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
        (folder / FINISHED).touch()
    finally:
        lock.release()


def remove_finished(name: str) -> None:
    """Remove a stored member's checkpoints, and the older attempts that it replaces."""
    # A temporary experiment replaces nothing that the workspace may still want to resume.
    in_workspace = from_workspace(".").samefile(".")
    for folder in list(_root(name).glob("*")):
        if in_workspace or (folder / FINISHED).exists():
            with suppress(Timeout), _lock(folder):
                shutil.rmtree(folder, ignore_errors=True)


def _root(name: str) -> Path:
    return from_workspace(".cache/checkpoints") / name


def _lock(folder: Path) -> BaseFileLock:
    """The system releases it if its holder is killed."""
    return FileLock(from_workspace(".cache/locks") / folder.name, blocking=False)


def _fingerprint(inputs: list[bytes]) -> str:
    ours = sorted(name for name in sys.modules if name.startswith("emovote."))
    code = [Path(str(sys.modules[name].__file__)).read_bytes() for name in ours]
    libraries = [version(library).encode() for library in LIBRARIES]
    digests = [hashlib.sha256(part).digest() for part in (*inputs, *code, *libraries)]
    return hashlib.sha256(b"".join(digests)).hexdigest()[:24]

"""A folder for one training's checkpoints, which outlives a kill but not a change of inputs.

DVC deletes a stage's outputs before it runs, so checkpoints live in the workspace's ignored
.cache/, which temporary experiments share.
"""

import hashlib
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
LOCKS = ".cache/locks"


@contextmanager
def checkpoint_folder(name: str, inputs: list[bytes]) -> Iterator[Path]:
    """The same folder for the same `inputs` and code, runtime/ apart.

    It stays after the block succeeds, since DVC has yet to store the outputs, which can take
    minutes. The next stage calls `remove_finished`.
    """
    key = _fingerprint(inputs)
    copy = 0  # the same training may be running in another experiment
    while not (lock := _try_lock(folder := _root(name) / f"{key}-{copy}")):
        copy += 1
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
        (folder / FINISHED).touch()
    finally:
        lock.release()
        _remove_free_locks()


def remove_finished(name: str) -> None:
    """Remove a stored member's checkpoints, and the older attempts that it replaces."""
    # A temporary experiment replaces nothing that the workspace may still want to resume.
    in_workspace = from_workspace(".").samefile(".")
    for folder in list(_root(name).glob("*")):
        if (in_workspace or (folder / FINISHED).exists()) and (lock := _try_lock(folder)):
            shutil.rmtree(folder, ignore_errors=True)
            lock.release()
    _remove_free_locks()


def _root(name: str) -> Path:
    return from_workspace(".cache/checkpoints") / name


def _try_lock(folder: Path) -> BaseFileLock | None:
    """None if another training has it. The system releases it if its holder is killed."""
    lock = FileLock(from_workspace(LOCKS) / folder.name, blocking=False)
    with _guard(), suppress(Timeout):
        lock.acquire()
        return lock
    return None


def _remove_free_locks() -> None:
    """Those that a killed training left, too."""
    with _guard():
        for path in list(from_workspace(LOCKS).glob("*")):
            with suppress(Timeout, PermissionError):  # held, or another user's
                with FileLock(path, blocking=False):
                    pass
                path.unlink(missing_ok=True)


def _guard() -> BaseFileLock:
    """Held to take or delete a lock. Else one deleted just as it is taken could get two holders."""
    return FileLock(from_workspace(f"{LOCKS}.guard"))


def _fingerprint(inputs: list[bytes]) -> str:
    ours = sorted(name for name in sys.modules if name.startswith("emovote."))
    deciding = [name for name in ours if name.split(".")[1] != "runtime"]
    code = [Path(str(sys.modules[name].__file__)).read_bytes() for name in deciding]
    libraries = [version(library).encode() for library in LIBRARIES]
    digests = [hashlib.sha256(part).digest() for part in (*inputs, *code, *libraries)]
    return hashlib.sha256(b"".join(digests)).hexdigest()[:24]

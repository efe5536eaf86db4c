"""See an output safely into place, from a work folder that only its user can open."""

import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from emovote.runtime.errors import EmovoteError
from emovote.runtime.files import atomic

INPUT = "input"  # its copy in the work folder


@contextmanager
def work_folder(output: Path | None) -> Iterator[Path]:
    """Beside the `output`. It outlasts a failure if it holds labels to resume from."""
    if not output:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)
        return
    real = Path(os.path.realpath(output))
    work = real.with_name(f".{real.name}.partial")
    others = work.exists() and hasattr(os, "geteuid") and work.stat().st_uid != os.geteuid()
    if work.is_symlink() or others:
        raise EmovoteError(f"{work} is a link or another user's. Remove it, or change -o.")
    work.mkdir(0o700, parents=True, exist_ok=True)
    with suppress(PermissionError):  # some drives have no permissions
        work.chmod(work.stat().st_mode & ~0o077)
    lock = FileLock(work / "lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise EmovoteError(f"another run is writing {output}.") from None
    done = False
    try:
        yield work
        done = True
    finally:
        lock.release()
        if done or not any(work.glob("*/*.safetensors")):
            shutil.rmtree(work)
        else:
            (work / INPUT).unlink(missing_ok=True)


def chunk_folder(work: Path, inputs: str) -> Path:
    """The same folder for the same `inputs`. Those of other inputs go."""
    chunks = work / hashlib.sha256(inputs.encode(errors="replace")).hexdigest()[:24]
    for other in set(work.glob("*/")) - {chunks}:
        shutil.rmtree(other)
    chunks.mkdir(exist_ok=True)
    return chunks


@contextmanager
def replacing(output: Path, scratch: Path) -> Iterator[Path]:
    """As `atomic`, but as if written in place: through a link, and open to the same people."""
    real = Path(os.path.realpath(output))
    with atomic(real, scratch) as draft:
        yield draft
        if real.exists():
            _copy_access(real, draft)


def _copy_access(old: Path, new: Path) -> None:
    wanted = old.stat()
    if hasattr(os, "chown"):
        for owner, group in ((-1, wanted.st_gid), (wanted.st_uid, -1)):
            with suppress(OSError):  # only root may give a file away
                os.chown(new, owner, group)
    with suppress(PermissionError):  # some drives have no permissions
        shutil.copystat(old, new)  # unlike copymode, with Linux's access lists
        new.touch()
        if new.stat().st_gid != wanted.st_gid:
            new.chmod(wanted.st_mode & ~stat.S_IRWXG)

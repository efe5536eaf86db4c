"""Every reply, on disk, under a hash of the request that got it.

The file is SQLite, format 1: a table `replies` of that hash and the reply as JSON. It outlives
a stage's outputs, and experiments that run at once share it.
"""

import hashlib
import json
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from emovote.runtime.errors import EmovoteError
from emovote.runtime.files import from_workspace
from emovote.runtime.progress import note

FORMAT = 1
WAIT_SECONDS = 60  # for another process's write


def cache_path(default: str = ".cache/replies.sqlite") -> Path:
    return from_workspace(os.environ.get("EMOVOTE_REPLY_CACHE") or default)


def key_of(request: object) -> bytes:
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).digest()


class ReplyCache:
    """Threads may share it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        with self._explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, WAIT_SECONDS, check_same_thread=False)
            if self._db.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise EmovoteError(f"{path} was written by a newer emovote. Upgrade to read it.")
            self._db.executescript(
                f"""PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
                CREATE TABLE IF NOT EXISTS replies (key BLOB PRIMARY KEY, reply TEXT NOT NULL);
                CREATE TABLE IF NOT EXISTS write_test (id INTEGER PRIMARY KEY, bytes BLOB);
                PRAGMA user_version = {FORMAT};"""
            )

    def get(self, key: bytes) -> Any:
        with self._explained():
            row = self._db.execute("SELECT reply FROM replies WHERE key = ?", [key]).fetchone()
        return row and json.loads(row[0])

    def put(self, replies: dict[bytes, Any]) -> None:
        rows = [(key, json.dumps(reply)) for key, reply in replies.items()]
        with self._explained(), self._db:
            self._db.executemany("INSERT OR IGNORE INTO replies VALUES (?, ?)", rows)

    @contextmanager
    def alone(self, asking: object) -> Iterator[None]:
        """One process at a time asks a model, or two experiments would pay for the same replies."""
        lock = FileLock(f"{self.path}-{key_of(asking).hex()[:12]}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            note("Waiting for another run that is asking the same model.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def require_writable(self) -> None:
        """Really write, before paying for a reply: only that shows a full or read-only disk."""
        with self._explained(), self._db:
            self._db.execute("REPLACE INTO write_test VALUES (0, randomblob(2000))")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.Error, OSError) as error:
                raise EmovoteError(
                    f"cannot store replies in {self.path} ({error}), so no more are asked for. "
                    "Free some space, or set EMOVOTE_REPLY_CACHE to another file."
                ) from error

"""Bring a source's files into one folder, with every download's checksum verified."""

import hashlib
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from emovote.data.source import Download
from emovote.runtime.errors import EmovoteError
from emovote.runtime.files import atomic, atomic_folder, from_workspace
from emovote.runtime.progress import progress

DOWNLOADED = ".cache/downloads"  # so that nothing is downloaded twice
CONNECTIONS = 4
TIMEOUT_SECONDS = (10, 60)  # to connect, and between bytes
RETRY = Retry(
    total=3,
    connect=1,
    backoff_factor=0.5,
    status_forcelist=(429, 500, 502, 503, 504),
    raise_on_status=False,
)


def fetch(files: Mapping[str, Path | Download], target: Path) -> None:
    with (
        atomic_folder(target) as draft,
        requests.Session() as session,
        ThreadPoolExecutor(CONNECTIONS) as pool,
        progress("Fetching", len(files), "files") as bar,
    ):
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=RETRY))
        contents = pool.map(lambda name: _read(name, files[name], session), files)
        for name, content in zip(files, contents, strict=True):
            path = draft / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            bar.update()


def _read(name: str, where: Path | Download, session: requests.Session) -> bytes:
    if isinstance(where, Path):
        return where.read_bytes()
    kept = from_workspace(DOWNLOADED) / where.sha256
    if kept.is_file() and _is_pinned(content := kept.read_bytes(), where):
        return content
    if mirror := os.environ.get("EMOVOTE_MIRROR"):
        path = from_workspace(mirror) / name
        if not path.is_file():
            raise EmovoteError(f"EMOVOTE_MIRROR is set, but there is no {path}.")
        origin, content = str(path), path.read_bytes()
    else:
        origin, content = where.url, _download(where.url, session)
    if not _is_pinned(content, where):
        raise EmovoteError(
            f"{origin} is corrupt, or not the pinned version: its SHA-256 checksum is wrong. "
            "Try again, or set EMOVOTE_MIRROR to a folder with the original files."
        )
    if not mirror:
        with atomic(kept) as draft:
            draft.write_bytes(content)
    return content


def _is_pinned(content: bytes, download: Download) -> bool:
    return hashlib.sha256(content).hexdigest() == download.sha256


def _download(url: str, session: requests.Session) -> bytes:
    try:
        response = session.get(url, timeout=TIMEOUT_SECONDS)
        response.raise_for_status()
    except requests.RequestException as error:
        answer = error.response
        reason = type(error).__name__ if answer is None else f"HTTP {answer.status_code}"
        raise EmovoteError(
            f"cannot download {url} ({reason}). Set EMOVOTE_MIRROR to a local copy of the data, "
            "or try `make demo`, which needs none."
        ) from error
    return response.content

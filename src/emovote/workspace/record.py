"""What a workspace keeps in .emovote/: which emovote made it, and the files that it was given.

Those files, unedited, are the base of the next upgrade's merge. They are stored, and not looked up
in git's history, since a shallow clone lacks that history and an amended commit falsifies it.
"""

import hashlib
import io
import json
import re
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

from emovote import __version__
from emovote.runtime.errors import EmovoteError

# Raise it when the installed commands can no longer read an earlier workspace's params.yaml.
FORMAT = 2
RECORD = ".emovote/workspace.json"
ORIGINALS = ".emovote/originals.zip"
# Format 1 has no .emovote/, so the package holds its originals. See docs/upgrading.md.
FORMAT_1_ORIGINALS = Path(__file__).parent / "upgrading/format-1.zip"

Files = dict[str, bytes]  # by their path in a workspace


@dataclass(frozen=True)
class Record:
    format: int
    version: str
    fingerprint: str  # of the originals, since files also change between two version numbers

    @property
    def is_newer(self) -> bool:
        return self.format > FORMAT or _release(self.version) > _release(__version__)


def read_record(workspace: Path) -> Record:
    if not (workspace / RECORD).exists():
        return Record(1, "0.1.0", "")
    try:
        stored = json.loads((workspace / RECORD).read_bytes())
        return Record(int(stored["format"]), str(stored["version"]), stored.get("fingerprint", ""))
    except (ValueError, KeyError, TypeError) as error:
        raise EmovoteError(f"{RECORD} is damaged. Restore it from git.") from error


def read_originals(workspace: Path, record: Record) -> Files:
    lost = (
        "so your edits cannot be told from emovote's files. Restore .emovote/ from git, "
        "or make a workspace with `emovote init` and copy your changes into it."
    )
    if record.format == 1 and (workspace / "src/emovote/pipeline").is_dir():
        raise EmovoteError(f"this workspace has no {RECORD}, {lost}")
    source = FORMAT_1_ORIGINALS if record.format == 1 else workspace / ORIGINALS
    try:
        with zipfile.ZipFile(source) as archive:
            files = {name: archive.read(name) for name in archive.namelist() if name[-1] != "/"}
    except (OSError, zipfile.BadZipFile) as error:
        raise EmovoteError(f"{ORIGINALS} is missing or damaged, {lost}") from error
    if record.format > 1 and fingerprint(files) != record.fingerprint:
        raise EmovoteError(f"{ORIGINALS} is not the one that {RECORD} names, {lost}")
    return files


def record_files(originals: Files) -> Files:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in sorted(originals.items()):
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)  # undated
    record = json.dumps(asdict(Record(FORMAT, __version__, fingerprint(originals))), indent=2)
    return {RECORD: f"{record}\n".encode(), ORIGINALS: packed.getvalue()}


def fingerprint(files: Files) -> str:
    digest = hashlib.sha256()
    for name, content in sorted(files.items()):
        digest.update(f"{name}\0{len(content)}\0".encode() + content)
    return digest.hexdigest()[:16]


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]

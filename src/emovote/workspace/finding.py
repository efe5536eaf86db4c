"""Find the workspace that a command runs in, and say if another emovote made it."""

import re
import sys
from pathlib import Path

from emovote import __version__
from emovote.runtime.errors import EmovoteError
from emovote.workspace.record import FORMAT, fingerprint, read_record
from emovote.workspace.template import PACKAGE, template_files

# They read params.yaml with the installed code, which would misread another format's.
READ_PARAMS = ("download", "estimate", "update-data")


def find_workspace() -> Path | None:
    """The nearest folder, from here upwards, with the pipeline and its code."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "dvc.yaml").is_file() and (folder / "src/emovote").is_dir():
            return folder
    return None


def is_emovote_itself(folder: Path) -> bool:
    """A checkout of emovote, or the very code that is running."""
    project = folder / "pyproject.toml"
    return (folder / "src/emovote").samefile(PACKAGE) or bool(
        project.is_file() and re.search(rb'^name = "emovote"', project.read_bytes(), re.MULTILINE)
    )


def mention_other_version(command: str) -> None:
    workspace = find_workspace()
    if command in ("init", "upgrade") or not workspace or is_emovote_itself(workspace):
        return
    try:
        record = read_record(workspace)
    except EmovoteError as error:  # only an upgrade needs it
        print(f"emovote: {error}", file=sys.stderr)
        return
    if record.is_newer:
        advice = (
            f"this workspace is from emovote {record.version}, which is newer than the installed "
            f"{__version__}. Install that version."
        )
    elif record.fingerprint != fingerprint(template_files()):
        made = "another build" if record.version == __version__ else "an older version"
        advice = (
            f"this workspace is from {made} of emovote ({record.version}). "
            f"`emovote upgrade` brings it to the installed {__version__}."
        )
    else:
        return
    if record.format != FORMAT and command in READ_PARAMS:
        raise EmovoteError(
            f"{advice} Until then, run its own code: PYTHONPATH=src emovote {command}"
        )
    print(f"emovote: {advice}", file=sys.stderr)

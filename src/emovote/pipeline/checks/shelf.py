"""Keep the outputs of whatever has left the roster out of the folders that later stages read.

DVC hashes those folders whole, but pushes only what the pipeline still makes. Leftovers would
make a fresh clone look out of date. They are moved to shelf/, and back when they return.
"""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import get_args

import pandas as pd

from emovote.core import tables
from emovote.ensemble import outputs
from emovote.ensemble.roster import Roster, member_names
from emovote.ensemble.stacking.interface import StackerName
from emovote.members.contract.stored import DESCRIPTION, MODELS
from emovote.runtime.errors import EmovoteError

SHELF = Path("shelf")


def shelve_leftovers(run: Roster, tracks: list[str], catalogue: set[str]) -> None:
    """`catalogue` has the name of every member. A folder that no stage made stays where it is."""
    members = member_names(run.members)
    for folder in (MODELS / name for name in members):
        # DVC would delete it, to make room for the member.
        if folder.is_dir() and any(folder.iterdir()) and not (folder / DESCRIPTION).exists():
            raise EmovoteError(
                f"the member {folder.name} is stored in {folder}, which holds other files. "
                "Move them, or rename the member."
            )
    wanted = _folders(members, run.stackers, tracks)
    made = _folders(_stored_members(catalogue), get_args(StackerName), tables.TRAINED_TRACKS)
    for folder in made - wanted:
        if folder.is_dir() and (folder.parent != MODELS or (folder / DESCRIPTION).exists()):
            _move(folder, SHELF / folder)
    for folder in wanted:
        if (SHELF / folder).is_dir() and not folder.exists():
            _move(SHELF / folder, folder)


def _folders(members: Iterable[str], stackers: Iterable[str], tracks: Iterable[str]) -> set[Path]:
    return {
        *(parent / name for name in members for parent in (MODELS, tables.MEMBER_SCORES)),
        *(outputs.STACKER_SCORES / track / name for track in tracks for name in stackers),
        *(outputs.PREDICTIONS / track for track in tracks),
    }


def _stored_members(catalogue: set[str]) -> list[str]:
    """A member's scores say whose they are, which tells them from a user's copy."""
    paths = {path.parent.name: path for path in tables.MEMBER_SCORES.glob("*/train.parquet")}
    return [name for name, path in paths.items() if name in catalogue or _owner(path) == name]


def _owner(scores: Path) -> str | None:
    with suppress(ValueError):  # another file of that name
        return pd.read_parquet(scores, columns=[]).attrs.get("member")
    return None


def _move(folder: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists():
        shutil.rmtree(target)
    shutil.move(folder, target)

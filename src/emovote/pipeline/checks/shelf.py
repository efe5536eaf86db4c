"""Keep the outputs of whatever has left the roster out of the folders that later stages read.

DVC hashes those folders whole, but pushes only what the pipeline still makes. Leftovers would
make a fresh clone look out of date. They are moved to shelf/, and back when they return.
"""

import shutil
from pathlib import Path

from emovote.core import tables
from emovote.ensemble import outputs
from emovote.ensemble.roster import Roster, member_names
from emovote.members.contract.member import MODELS

SHELF = Path("shelf")


def shelve_leftovers(run: Roster, tracks: list[str]) -> None:
    wanted = {tables.MEMBER_SCORES / name for name in member_names(run.members)}
    wanted |= {outputs.STACKER_SCORES / track / name for track in tracks for name in run.stackers}
    wanted |= {outputs.PREDICTIONS / track for track in tracks}
    wanted |= {MODELS / name for name in member_names(run.members)}
    present = {
        *MODELS.glob("*/"),
        *tables.MEMBER_SCORES.glob("*/"),
        *outputs.STACKER_SCORES.glob("*/*/"),
        *outputs.PREDICTIONS.glob("*/"),
    }
    for folder in present - wanted:
        _move(folder, SHELF / folder)
    for folder in wanted - present:
        if (SHELF / folder).is_dir():
            _move(SHELF / folder, folder)


def _move(folder: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists():
        shutil.rmtree(target)
    shutil.move(folder, target)

"""What runs: the `run` section of params.yaml, of which a profile is another value."""

from typing import Annotated

from pydantic import StringConstraints

from emovote.core.params import Settings
from emovote.ensemble.stacking.interface import StackerName

# Names become folders and parts of commands.
Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_-]*$")]
Members = dict[Name, list[Name]]  # by kind


class Roster(Settings):
    members: Members
    stackers: list[StackerName]
    stacker_recipe: Name
    vote_recipe: Name
    students: list[Name]


def member_names(members: Members) -> list[str]:
    """Read these, never the folder: a removed member's scores stay on disk."""
    return sorted(name for names in members.values() for name in names)

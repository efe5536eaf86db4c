"""Format 1 of an exported model, read as format 2. Its files stay as they are.

A manifest keeps the number of the format that it was written in.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np

from emovote.members.contract.member import member_type
from emovote.members.contract.stored import DESCRIPTION, Description, read_description


def manifest(content: dict[str, Any]) -> dict[str, Any]:
    if content["format"] > 1:
        return content
    return content | {"emovote": "0.1.0", "probes_each_language": False}


def description(format_: int, folder: Path, kind: str) -> Description:
    """Format 1 also held a member's training settings, and read the start of a long text."""
    if format_ > 1:
        return read_description(folder)
    content = json.loads((folder / DESCRIPTION).read_bytes())
    settings = member_type(kind).stored_part(content["settings"] | {"long_texts": "start"})
    return Description(emotions=content["emotions"], settings=settings)


def probes(format_: int, stored: dict[str, np.ndarray], api: list[str]) -> dict[str, np.ndarray]:
    """Format 1 held one array for each member: scores, or an `api` member's requests."""
    if format_ > 1:
        return stored
    requests = {f"member {name}" for name in api}
    return {
        f"{part}/{'requests' if part in requests else 'scores'}": own
        for part, own in stored.items()
    }

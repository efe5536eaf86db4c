"""A stored member: a folder with its description and its weights."""

import json
from pathlib import Path
from typing import Any

from emovote.core.params import Settings
from emovote.runtime.errors import EmovoteError
from emovote.runtime.files import write_json

FORMAT = 2
MODELS = Path("models")
START = Path("data/start/model")  # the tuned encoders that members may start from
START_TERMS = START / "TERMS.md"
DESCRIPTION = "member.json"
WEIGHTS = "weights.safetensors"


class Description(Settings):
    format: int = FORMAT
    emotions: list[str]
    settings: dict[str, Any]  # those that scoring needs


def write_description(folder: Path, description: Description) -> None:
    write_json(folder / DESCRIPTION, description.model_dump(mode="json"))


def read_description(folder: Path) -> Description:
    content = json.loads((folder / DESCRIPTION).read_bytes())
    if content.get("format") != FORMAT:
        raise EmovoteError(f"another release of emovote stored {folder}. Train it again.")
    return Description(**content)


def base_model(settings: dict[str, Any]) -> dict[str, Any] | None:
    """The part of a member's settings whose `model` names its base model, if it has one."""
    return settings if "model" in settings else settings.get("local")

"""An exported model's folder, format 2. Every file in it is JSON, YAML, text, safetensors or ONNX.

model.json                       what is below, and each track's languages and labels
members/<name>/                  a member, as `Scorer.save` writes it
stackers/<track>-<name>.safetensors
votes/<track>.safetensors        by language: the voters' weights, cut points and calibration
languages.safetensors            for telling a text's language
probes.safetensors               what all of those made of the probe texts
bases/<hash of its name>/        a bundled base model
README.md                        the model card
"""

import json
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from emovote.core.params import Settings
from emovote.ensemble.roster import Name
from emovote.ensemble.stacking.interface import StackerName
from emovote.ensemble.vote import Ballots
from emovote.model import migration
from emovote.prompting.account import Price
from emovote.runtime.errors import EmovoteError

FORMAT = 2
MANIFEST = "model.json"
PROFILES = "languages.safetensors"
PROBES = "probes.safetensors"
STUDENT = "student"  # the kind of a student's network

Track = Literal["a", "b"]


class MemberEntry(Settings):
    kind: Name
    price: Price | None = None  # an API member's


class TrackEntry(Settings):
    labels: dict[str, list[str]] = Field(min_length=1)  # by language, and for ANY_OTHER
    members: list[Name]  # those that vote or feed a stacker that does
    stackers: list[StackerName]  # those that vote


class Manifest(Settings):
    format: int = FORMAT
    emovote: str  # the version that exported it
    labels: list[str]
    tracks: dict[Track, TrackEntry] = Field(min_length=1)
    members: dict[Name, MemberEntry]
    # The order of the stackers' inputs and of the votes' weights, with those that have none.
    all_members: list[Name]
    all_stackers: list[StackerName]
    ballots: Ballots
    one_label: bool = False  # Track A gives each text exactly one
    needs_words: bool = False  # a text without any gets no label
    text_column: str
    probe_texts: list[str]
    probes_each_language: bool = True  # or only a member's first


def stacker_file(track: str, name: str) -> str:
    return f"stackers/{track}-{name}.safetensors"


def vote_file(track: str) -> str:
    return f"votes/{track}.safetensors"


def read_manifest(folder: Path) -> Manifest:
    """Names are checked, and links out of the folder refused, so that nothing else is read."""
    if not (folder / MANIFEST).is_file():
        raise EmovoteError(f"{folder} is no exported model: it has no {MANIFEST}.")
    for path in folder.rglob("*"):
        if not path.resolve().is_relative_to(folder.resolve()):
            raise EmovoteError(
                f"{path} is a link to outside the model's folder. "
                "If you trust it, load a copy that was made with `cp -RL`."
            )
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        if content["format"] > FORMAT:
            raise EmovoteError(
                f"{folder} has format {content['format']}, and this emovote reads up to {FORMAT}. "
                "Upgrade emovote."
            )
        return Manifest.model_validate(migration.manifest(content))
    except (ValidationError, ValueError, LookupError, TypeError) as error:
        raise EmovoteError(f"{folder / MANIFEST} is damaged: {error}") from error

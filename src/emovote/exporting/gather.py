"""Gather a workspace's members, stackers and votes into one folder that stands alone."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from emovote import __version__
from emovote.core import tables
from emovote.core.params import Params, Settings
from emovote.core.tensors import write_tensors
from emovote.data.source import DataSettings
from emovote.ensemble import outputs
from emovote.ensemble.outputs import Place
from emovote.ensemble.roster import Members
from emovote.ensemble.vote import ANY_OTHER, labels_for_others, votes_from_tensors
from emovote.ensemble.vote_fitting import VoteSettings
from emovote.members.contract.stored import (
    MODELS,
    Description,
    base_model,
    read_description,
    write_description,
)
from emovote.members.inference.probes import PROBE_SCORES, PROBE_TEXTS
from emovote.model import bases
from emovote.model.ensemble import Ensemble
from emovote.model.languages import LANGUAGE_PROFILES, Identifier
from emovote.model.manifest import (
    MANIFEST,
    PROBES,
    PROFILES,
    STUDENT,
    Manifest,
    MemberEntry,
    TrackEntry,
    stacker_file,
    vote_file,
)
from emovote.model.probing import probe_the_rest
from emovote.prompting.account import Price
from emovote.runtime.files import write_json


class ExportSettings(Settings):
    bundle_base_models: bool
    credit: str
    terms: str


@dataclass(frozen=True)
class Trained:
    """Where a member's stages left it."""

    kind: str
    stored: Path
    scores: Path


def trained(members: Members) -> dict[str, Trained]:
    return {
        name: Trained(kind, MODELS / name, tables.MEMBER_SCORES / name)
        for kind, names in members.items()
        for name in names
    }


def export(
    folder: Path,
    params: Params,
    voters: dict[str, Trained],
    stackers: list[str],
    recipe: str,
    place: Place,
) -> Manifest:
    settings, prices = params.get("export", ExportSettings), params.get("prices", list[Price])
    vote = params.get(f"votes.{recipe}", VoteSettings)
    table = params.get("data", DataSettings).table
    tracks = {
        track: _copy_track(folder, track, labels, voters, stackers, place)
        for track, labels in tables.read_emotions().items()
        if track in tables.TRAINED_TRACKS
    }
    facts = tables.read_facts()
    members: dict[str, MemberEntry] = {}
    probes: dict[str, np.ndarray] = {}
    for name, own in voters.items():
        if any(name in entry.members for entry in tracks.values()):
            target = folder / "members" / name
            description = _copy_member(own.stored, target, folder, settings.bundle_base_models)
            model = (description.settings.get("api") or {}).get("model")
            price = next((price for price in prices if price.model == model), None)
            members[name] = MemberEntry(kind=own.kind, price=price)
            stored = load_file(own.scores / PROBE_SCORES)
            probes |= {f"member {name}/{key}": values for key, values in stored.items()}
    manifest = Manifest.model_validate(
        {
            "emovote": __version__,
            "labels": sorted(
                {n for e in tracks.values() for own in e.labels.values() for n in own}
            ),
            "tracks": tracks,
            "members": members,
            "all_members": sorted(voters),
            "all_stackers": stackers,
            "ballots": vote.ballots,
            "one_label": facts.one_label,
            "needs_words": facts.perceived and vote.needs_words,
            "text_column": table.text if table else "text",
            "probe_texts": PROBE_TEXTS,
        }
    )
    write_json(folder / MANIFEST, manifest.model_dump(mode="json"))
    shutil.copyfile(LANGUAGE_PROFILES, folder / PROFILES)
    identifier = Identifier(load_file(LANGUAGE_PROFILES))
    ensembles = {str(track): Ensemble(folder, manifest, track) for track in manifest.tracks}
    probes |= probe_the_rest(np.array(PROBE_TEXTS, dtype=object), identifier, ensembles)
    write_tensors(folder / PROBES, probes)
    return manifest


def _copy_track(
    folder: Path,
    track: str,
    labels: dict[str, list[str]],
    members: dict[str, Trained],
    all_stackers: list[str],
    place: Place,
) -> TrackEntry:
    stored = place.predictions / track / outputs.VOTES
    votes = votes_from_tensors(load_file(stored), track, "scores")
    if ANY_OTHER in votes:
        labels = labels | {ANY_OTHER: labels_for_others(labels)}
    has_weight = np.any([own.voter_weights.any(axis=(1, 2)) for own in votes.values()], axis=0)
    voters = [*sorted(members), *all_stackers]
    voting = [name for name, own in zip(voters, has_weight, strict=True) if own]
    stackers: list[Any] = [name for name in all_stackers if name in voting]
    copies = {vote_file(track): stored} | {
        stacker_file(track, name): outputs.STACKER_SCORES / track / name / outputs.STACKER
        for name in stackers
    }
    for name, path in copies.items():
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(path, folder / name)
    # A student's network is of use by itself, even if it has no vote.
    needed = [
        name
        for name in sorted(members)
        if stackers or name in voting or members[name].kind == STUDENT
    ]
    return TrackEntry(labels=labels, members=needed, stackers=stackers)


def _copy_member(stored: Path, target: Path, folder: Path, bundle: bool) -> Description:
    shutil.copytree(stored, target, copy_function=shutil.copyfile)
    description = read_description(target)
    if holder := base_model(description.settings):
        model = holder["model"]
        if not bases.ON_THE_HUB.fullmatch(model):
            # Nobody else has this machine's folders, and their paths are nobody else's business.
            holder["model"], bundle = Path(model).name, True
            write_description(target, description)
        copy = folder / "bases" / bases.folder_name(holder["model"])
        if bundle and not copy.exists():
            bases.bundle(model, copy)
    return description

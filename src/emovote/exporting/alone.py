"""What a student's network needs to label without the rest of its model."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from emovote.ensemble.outputs import OUT_OF_REACH
from emovote.ensemble.vote import ANY_OTHER, votes_from_tensors
from emovote.ensemble.vote_fitting import UNSEEN_CUTS
from emovote.model.labelled import UNSEEN
from emovote.model.manifest import Manifest, vote_file
from emovote.runtime.files import write_json

CUT_POINTS = "cut_points.json"


def write_cut_points(folder: Path, manifest: Manifest, member: str) -> None:
    """By track, language and label: those that were fitted to this member's scores alone."""
    voter, found = manifest.all_members.index(member), {}
    for track, entry in manifest.tracks.items():
        votes = votes_from_tensors(load_file(folder / vote_file(track)), track, manifest.ballots)
        lowered = {ANY_OTHER: UNSEEN_CUTS} if track == "a" and not manifest.one_label else {}
        found[track] = {
            UNSEEN if language == ANY_OTHER else language: dict(
                zip(
                    labels,
                    _finite(votes[language].voter_cuts[voter] * lowered.get(language, 1)),
                    strict=True,
                )
            )
            for language, labels in entry.labels.items()
        }
    write_json(folder / "members" / member / CUT_POINTS, found)


def _finite(cuts: np.ndarray) -> list[list[float]]:
    return list(cuts.clip(-OUT_OF_REACH, OUT_OF_REACH).tolist())

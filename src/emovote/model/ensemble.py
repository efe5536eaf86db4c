"""One track's stackers and votes, from an exported model: members' scores in, labels out."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from emovote.ensemble.stacking.fitting import Rows, Stacker
from emovote.ensemble.stacking.interface import stacker_module
from emovote.ensemble.vote import votes_from_tensors
from emovote.model.manifest import Manifest, Track, stacker_file, vote_file

PROBE_ROWS = 8  # a language


class Ensemble:
    def __init__(self, folder: Path, manifest: Manifest, track: Track) -> None:
        self.manifest, self.entry = manifest, manifest.tracks[track]
        self.stackers = {
            name: Stacker.from_tensors(
                stacker_module(name).predict, load_file(folder / stacker_file(track, name))
            )
            for name in self.entry.stackers
        }
        self.votes = votes_from_tensors(
            load_file(folder / vote_file(track)), track, manifest.ballots, manifest.one_label
        )

    def decide(
        self,
        by_member: dict[str, np.ndarray],
        languages: np.ndarray,
        wordless: np.ndarray,
        thresholds: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The vote's scores and labels: (texts, labels), with NaN where it has none."""
        manifest = self.manifest
        absent = np.full((len(languages), len(manifest.labels)), np.nan, dtype=np.float32)
        voters = [by_member.get(name, absent) for name in manifest.all_members]
        rows = Rows(np.stack(voters, axis=-1), languages)
        voters += [
            self.stackers[name].score(rows) if name in self.stackers else absent
            for name in manifest.all_stackers
        ]
        ballots, scores, labels = np.stack(voters), absent.copy(), absent.copy()
        for language in set(languages):
            own = np.array([manifest.labels.index(name) for name in self.entry.labels[language]])
            texts, vote = np.flatnonzero(languages == language), self.votes[language]
            cells, moved = np.ix_(texts, own), None if thresholds is None else thresholds[own]
            scores[cells], found = vote.decide(
                ballots[:, cells[0], cells[1]], wordless[texts], moved
            )
            # Where its voters failed, a text gets no label, rather than the commonest.
            failed = np.isnan(scores[cells]) & vote.voter_weights.any()
            labels[cells] = np.where(failed, np.nan, found)
        return scores, labels

    def probe(self) -> np.ndarray:
        """What it makes of made-up scores, in every language."""
        languages = np.repeat(sorted(self.entry.labels), PROBE_ROWS)
        shape = (len(self.entry.members), len(languages), len(self.manifest.labels))
        made_up = (np.arange(np.prod(shape)) * 0.381966 % 1).reshape(shape).astype(np.float32)
        by_member = dict(zip(self.entry.members, made_up, strict=True))
        return np.stack(self.decide(by_member, languages, np.zeros(len(languages), dtype=bool)))

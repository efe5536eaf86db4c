"""Every voter's scores in one track, beside the rows that they are for."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from emovote.core import tables
from emovote.core.texts import says_nothing
from emovote.ensemble import outputs
from emovote.ensemble.election import Outcome
from emovote.ensemble.vote_fitting import Evidence


@dataclass(frozen=True)
class Selection:
    """One language's rows of a split."""

    rows: pd.DataFrame
    evidence: Evidence
    wordless: np.ndarray
    track: str
    labels: list[str]
    voters: list[str]
    skipped: np.ndarray  # rows that choose nothing, and are not reported

    def tables(self, name: str, found: Outcome) -> dict[str, pd.DataFrame]:
        """Each system's labels, and the vote's scores, by the names of their files."""

        def table(system: str, values: np.ndarray) -> pd.DataFrame:
            values = np.where(self.skipped[:, None], np.nan, values)
            cells = tables.values_table(self.rows["id"], {self.track: values}, self.labels)
            return cells.assign(system=system, language=self.rows["language"].to_numpy())

        systems = zip([*self.voters, outputs.VOTE], found.labels, strict=True)
        return {
            name: pd.concat(table(*pair) for pair in systems),
            f"{name}_scores": table(outputs.VOTE, found.scores),
        }


class Ballots:
    def __init__(self, folders: list[Path], track: str, needs_words: bool) -> None:
        self.track, self.splits = track, tables.read_splits()
        self.facts = tables.facts_of(self.splits["train"])
        self.needs_words = needs_words and self.facts.perceived
        self.emotions = tables.emotions_in(self.splits["train"])
        self.folders = folders
        self.voters = [folder.name for folder in self.folders]
        self.scores = {
            split: outputs.read_scores(self.folders, split, rows, track, self.emotions)
            for split, rows in self.splits.items()
        }

    def of(self, split: str, track: str, language: str, labels: list[str]) -> Selection:
        table = self.splits[split]
        chosen = tables.in_track(table, track) & (table["language"] == language).to_numpy()
        rows, columns = table[chosen], [self.emotions.index(name) for name in labels]
        evidence = Evidence(
            self.scores[split][:, chosen][..., columns], tables.values(rows, track, labels)
        )
        wordless, skipped = np.zeros((2, len(rows)), dtype=bool)
        if split == "dev" and self.facts.cross_validated:
            # Those that a member kept for itself, as prompt search does, have only a partial vote.
            silent = np.isnan(evidence.scores).all(axis=2)
            skipped = silent[~silent.all(axis=1)].any(axis=0)
            evidence = Evidence(evidence.scores, np.where(skipped[:, None], np.nan, evidence.gold))
        if self.needs_words and split != "train":
            wordless[:] = list(map(says_nothing, rows["text"]))
        return Selection(rows, evidence, wordless, track, labels, self.voters, skipped)

    def left_out(self, labels: list[str]) -> Evidence:
        """All of dev, with each row scored as if its language had not been in train."""
        dev = self.splits["dev"]
        chosen = tables.in_track(dev, self.track)
        scores = outputs.read_unseen_scores(self.folders, self.track, labels)
        return Evidence(scores[:, chosen], tables.values(dev[chosen], self.track, labels))

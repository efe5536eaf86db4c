"""PAI's second round: a weighted vote of the members and stackers, for one language and track."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from emovote.ensemble.cuts import cuts_by_rank, to_labels
from emovote.ensemble.log_odds import to_ballots
from emovote.ensemble.probabilities import choose_one, to_probabilities

CLASSES = {"a": 2, "b": 4}
STORED = ("voter_cuts", "voter_weights", "label_counts", "cuts", "calibration", "voter_curves")
ANY_OTHER = "*"  # in the place of a language: the vote for those that train lacks

Ballots = Literal["log_odds", "scores", "labels"]


@dataclass(frozen=True)
class Vote:
    track: str
    ballots: str
    voter_cuts: np.ndarray  # (voters, emotions, cut points)
    voter_weights: np.ndarray  # (voters, emotions, classes): the weight of each label it may give
    label_counts: np.ndarray  # (emotions, classes), in train and dev
    cuts: np.ndarray  # (emotions, cut points)
    ranks_batch: bool = False  # instead of using `cuts`
    one_label: bool = False  # then `cuts` are probabilities
    calibration: np.ndarray | None = None  # (emotions, 2), in Track A
    voter_curves: np.ndarray | None = None  # (voters, 3), if the ballots are log odds

    def voter_labels(self, scores: np.ndarray) -> np.ndarray:
        if self.one_label:
            return choose_one(scores, self.voter_cuts[:, None, :, 0], self.label_counts[:, 1])
        return to_labels(scores, self.voter_cuts[:, None])

    def combine(self, scores: np.ndarray) -> np.ndarray:
        """The weighted mean of the ballots that are present, or NaN where none has weight.

        For labels in Track A, "at least 0.5" is the paper's "signed sum of at least 0".
        """
        labels = self.voter_labels(scores)
        given = labels[..., None] == np.arange(CLASSES[self.track])
        weight = (given * self.voter_weights[:, None]).sum(axis=-1)
        ballots = labels if self.ballots == "labels" else scores
        if self.voter_curves is not None:
            ballots = to_ballots(scores, self.voter_curves)
        total = weight.sum(axis=0)
        mean = np.nansum(weight * ballots, axis=0) / np.where(total > 0, total, np.nan)
        return mean.round(9)  # so that a tie is a tie, in whatever order it was added up

    def shown(self, combined: np.ndarray) -> np.ndarray:
        """The scores that users see: in Track A, probabilities."""
        if self.calibration is None:
            return combined
        found = to_probabilities(combined, self.calibration)
        if self.one_label:
            found /= np.maximum(np.nansum(found, axis=-1, keepdims=True), 1e-300)
        return found

    @property
    def thresholds(self) -> np.ndarray:
        """The cut points, as the scores are shown: (emotions, cut points)."""
        return self.cuts if self.one_label else self.shown(self.cuts.T).T

    def decide(
        self, scores: np.ndarray, wordless: np.ndarray, thresholds: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The shown scores and the labels. `thresholds` replace its own, where they are not NaN."""
        combined = self.combine(scores)
        shown, labels = self.shown(combined), self.labels(combined)
        if thresholds is not None and self.one_label:
            cuts = np.where(np.isnan(thresholds), self.cuts[:, 0], thresholds)
            labels = replace(self, cuts=cuts[:, None]).labels(combined)
        elif thresholds is not None:
            labels = np.where(np.isnan(thresholds + shown), labels, shown >= thresholds)
        return np.where(wordless[:, None], 0, shown), np.where(wordless[:, None], 0, labels)

    def labels(self, combined: np.ndarray) -> np.ndarray:
        """Labels for combined scores. A cell with no weight gets the emotion's commonest label."""
        cuts = self.cuts
        if self.one_label:
            positives = self.label_counts[:, 1]
            chosen = choose_one(self.shown(combined), cuts[:, 0], positives)
            return np.where(np.isnan(chosen), np.arange(len(cuts)) == positives.argmax(), chosen)
        if self.ranks_batch:
            cuts = np.stack(
                [
                    cuts_by_rank(column[present], np.ones(present.sum()), shares(counts))
                    for column, present, counts in zip(
                        combined.T, ~np.isnan(combined.T), self.label_counts, strict=True
                    )
                ]
            )
        majority = self.label_counts.argmax(axis=1)
        return np.where(np.isnan(combined), majority, to_labels(combined, cuts))


def votes_to_tensors(votes: dict[str, Vote]) -> dict[str, np.ndarray]:
    """Each language's vote, with its stored cut points: a new text may come alone."""
    arrays = {f"{key}/{name}": getattr(own, name) for key, own in votes.items() for name in STORED}
    return {name: array for name, array in arrays.items() if array is not None}


def votes_from_tensors(
    tensors: dict[str, np.ndarray], track: str, ballots: str, one_label: bool = False
) -> dict[str, Vote]:
    arrays: dict[str, dict[str, Any]] = {}
    for key, array in sorted(tensors.items()):
        language, _, name = key.partition("/")
        arrays.setdefault(language, {})[name] = array
    one_label &= track == "a"
    return {key: Vote(track, ballots, one_label=one_label, **own) for key, own in arrays.items()}


def shares(counts: np.ndarray) -> np.ndarray:
    """The share of labels that are at least 1, at least 2 and at least 3."""
    return 1 - counts.cumsum()[:-1] / max(counts.sum(), 1)


def labels_for_others(by_language: dict[str, list[str]]) -> list[str]:
    """Those of the vote for ANY_OTHER: every label, in the order in which they first come."""
    return list(dict.fromkeys(name for key in sorted(by_language) for name in by_language[key]))

"""From the scores of a text's parts to the text's own: the highest, or the mean."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from emovote.core.scoring import pearson
from emovote.core.texts import normalise

# By track. Some passage of a long text scores high by chance, so the highest loses this much each
# time that the passages around it grow e-fold; but never so much that a plain emotion is lost.
ALLOWANCE = np.array([0.1, 0.2])
MOST_ALLOWANCE = np.array([0.4, 0.8])
ENOUGH_TEXTS = 5  # long ones with a label, and as many without, to choose by
# Without such evidence: one passage cannot show that these hold for a whole text.
ABSENCES = ("neutral", "none", "noemotion", "other", "others", "normal", "objective", "irrelevant")


@dataclass(frozen=True)
class Parts:
    texts: np.ndarray
    owner: np.ndarray  # the place of the text that each is from, in order

    @classmethod
    def of(cls, by_text: Iterable[list[str]], places: np.ndarray) -> "Parts":
        lists = list(by_text)
        texts = np.array([part for parts in lists for part in parts], dtype=object)
        return cls(texts, np.repeat(places, list(map(len, lists))))

    def highest(self, scores: np.ndarray) -> np.ndarray:
        """A soft maximum, so passages that all show an emotion lose nothing to the allowance."""
        starts, counts = self._runs()
        top = np.fmax.reduceat(scores, starts)
        nearness = self._mean(np.exp((scores - np.repeat(top, counts, axis=0)) / ALLOWANCE), 1)
        return np.asarray(top + np.maximum(ALLOWANCE * np.log(nearness), -MOST_ALLOWANCE))

    def mean(self, scores: np.ndarray) -> np.ndarray:
        return self._mean(scores, np.array([len(text) + 1 for text in self.texts])[:, None, None])

    def _mean(self, values: np.ndarray, weights: np.ndarray | int) -> np.ndarray:
        starts, _ = self._runs()
        total = np.add.reduceat(~np.isnan(values) * weights, starts)
        sums = np.add.reduceat(np.nan_to_num(values) * weights, starts)
        return np.asarray(sums / np.where(total, total, np.nan))

    def _runs(self) -> tuple[np.ndarray, np.ndarray]:
        _, starts, counts = np.unique(self.owner, return_index=True, return_counts=True)
        return starts, counts


def usually_highest(labels: list[str]) -> np.ndarray:
    return np.array([normalise(name) not in ABSENCES for name in labels])


def prefers_highest(
    usually: np.ndarray, gold: np.ndarray, highest: np.ndarray, mean: np.ndarray
) -> np.ndarray:
    """For each label, from held-out long texts: all of (texts, labels)."""
    gold = np.where(np.isnan(highest + mean), np.nan, gold)
    enough = np.minimum((gold == 0).sum(axis=0), (gold > 0).sum(axis=0)) >= ENOUGH_TEXTS
    return np.where(enough, pearson(gold, highest) >= pearson(gold, mean), usually)

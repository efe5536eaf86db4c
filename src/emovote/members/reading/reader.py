"""The parts in which one member reads texts."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from emovote.members.reading import passages
from emovote.members.reading.pooling import Parts

CHARACTERS_PER_TOKEN = 3.2  # in most languages it is more, so a window seldom needs halving
HALVINGS = 4


def _never(texts: np.ndarray) -> np.ndarray:
    return np.zeros(len(texts), dtype=bool)


@dataclass(frozen=True)
class Reader:
    room: float = math.inf  # the size of text that the member can take in, as a rule
    overflows: Callable[[np.ndarray], np.ndarray] = _never  # which texts it really cannot
    by_sentence: bool = True  # or by window, if each part is a paid request

    def long(self, texts: np.ndarray) -> np.ndarray:
        """The places of the texts that are more than one passage."""
        limit = passages.SHORT if self.by_sentence else self.room
        long = np.array([passages.size(text) > limit for text in texts], dtype=bool)
        long[~long] = self.overflows(texts[~long])
        return np.flatnonzero(long)

    def windows(self, texts: np.ndarray, places: np.ndarray) -> Parts:
        """As much at a time as it can take in."""
        return self._fitted(
            Parts.of((passages.windows(t, self.room) for t in texts[places]), places)
        )

    def passages(self, texts: np.ndarray, places: np.ndarray) -> Parts:
        if not self.by_sentence:
            return self.windows(texts, places)
        return self._fitted(Parts.of(map(passages.sentences, texts[places]), places))

    def _fitted(self, parts: Parts) -> Parts:
        for _ in range(HALVINGS):
            if not (over := self.overflows(parts.texts)).any():
                break
            halved = (
                passages.windows(text, 0.6 * passages.size(text)) if too_long else [text]
                for text, too_long in zip(parts.texts, over, strict=True)
            )
            parts = Parts.of(halved, parts.owner)
        return parts

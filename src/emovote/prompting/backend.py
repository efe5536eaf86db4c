"""What the search and the member ask of a language model, over an API or in this process."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np


class Question(NamedTuple):
    template: str
    examples: tuple[tuple[str, tuple[int, ...]], ...]  # a text, and its level of each emotion
    text: str
    emotions: tuple[str, ...]
    highest: int  # 1 asks whether an emotion is present, 3 how strongly


class Backend(Protocol):
    def answer(self, questions: Sequence[Question], max_missing: float) -> list[np.ndarray]:
        """For each question, the probability of each level: (emotions, highest + 1).

        NaN where the model gave no answer. More than the share `max_missing` is an error.
        """

    def rewrite(self, templates: Sequence[str], variant: int) -> list[str]:
        """Each template in other words, which may have lost a placeholder."""

"""What a model makes of some texts, and the columns that users get from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

PREDICTED = "predicted"
ASSUMED_LANGUAGE = "assumed_language"
UNSEEN = "unseen"  # there, for a language that the model never saw


@dataclass(frozen=True)
class Labelled:
    """Row for row with the texts. NaN is no answer."""

    labels: np.ndarray  # (texts, the model's labels)
    scores: np.ndarray
    language: np.ndarray  # its place among the model's languages, and then UNSEEN
    guessed: np.ndarray  # since none of the model's languages was given
    empty: np.ndarray
    truncated: np.ndarray
    refused: np.ndarray  # by a member's API

    @classmethod
    def blank(cls, texts: int, labels: int) -> "Labelled":
        cells = np.full((2, texts, labels), np.nan, dtype=np.float32)
        return cls(cells[0], cells[1], np.zeros(texts, int), *np.zeros((4, texts), dtype=bool))


@dataclass(frozen=True)
class Columns:
    """They are the same whatever the texts and their languages."""

    all_labels: list[str]
    labels: list[str]  # the track's
    languages: list[str]
    one_label: bool
    scores: bool

    def table(self, found: Labelled | None = None) -> pd.DataFrame:
        found = found or Labelled.blank(0, len(self.all_labels))
        own = [self.all_labels.index(name) for name in self.labels]
        labels = found.labels[:, own]
        parts = [pd.DataFrame(labels, columns=self.labels).astype("Int8")]
        if self.one_label:
            chosen = labels == 1
            parts.append(_names(PREDICTED, self.labels, chosen.argmax(axis=1), chosen.any(axis=1)))
        if self.scores:
            parts.append(
                pd.DataFrame(found.scores[:, own], columns=self.labels).add_suffix("_score")
            )
            parts.append(_names(ASSUMED_LANGUAGE, self.languages, found.language, ~found.empty))
        return pd.concat(parts, axis=1)


def _names(column: str, names: list[str], places: np.ndarray, present: np.ndarray) -> pd.Series:
    return pd.Series(np.array(names, dtype=object)[places], dtype="string", name=column).where(
        present
    )

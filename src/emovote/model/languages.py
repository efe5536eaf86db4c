"""Which of a model's languages a text is closest to: naive Bayes on hashed character n-grams."""

from pathlib import Path

import numpy as np
import pandas as pd

from emovote.members.linear.ngrams import character_ngrams, fold

LANGUAGE_PROFILES = Path("models/languages.safetensors")
BUCKETS = 2**17
LONGEST = 4
TEXTS_PER_LANGUAGE = 3000
CHARACTERS = 400  # of a text; more would tell nothing new
UNSEEN = 2e-7  # the frequency of an n-gram that a language's texts lack


def learn_profiles(train: pd.DataFrame) -> dict[str, np.ndarray]:
    """By language, the log frequency of each bucket."""
    profiles = {}
    for language, rows in train.groupby("language"):
        texts = rows.nsmallest(TEXTS_PER_LANGUAGE, "group")["text"].to_numpy()
        counts = np.asarray(_counts(texts).sum(axis=0, dtype=np.float64))[0]
        profiles[str(language)] = np.log(counts / counts.sum() + UNSEEN).astype(np.float16)
    return profiles


class Identifier:
    def __init__(self, profiles: dict[str, np.ndarray]) -> None:
        self.languages = sorted(profiles)
        self._weights = np.stack([profiles[name] for name in self.languages], 1, dtype=np.float32)

    def likelihoods(self, texts: np.ndarray) -> np.ndarray:
        """(texts, languages), as logarithms."""
        return np.asarray(_counts(texts) @ self._weights)

    def closest(self, texts: np.ndarray, choices: list[str]) -> np.ndarray:
        if len(choices) == 1:
            return np.full(len(texts), choices[0], dtype=object)
        among = self.likelihoods(texts)[:, [self.languages.index(name) for name in choices]]
        return np.array(choices, dtype=object)[among.argmax(axis=1)]


def _counts(texts: np.ndarray) -> np.ndarray:
    starts = fold([text[:CHARACTERS] for text in texts])
    return character_ngrams(starts, LONGEST).in_buckets(BUCKETS)

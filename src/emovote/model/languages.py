"""Which of a model's languages a text is closest to: naive Bayes on hashed character n-grams."""

from pathlib import Path

import numpy as np
import pandas as pd
import regex
from scipy import sparse

from emovote.core.texts import writing
from emovote.members.linear.ngrams import character_ngrams, fold

LANGUAGE_PROFILES = Path("models/languages.safetensors")
BUCKETS = 2**17
LONGEST = 4
TEXTS_PER_LANGUAGE = 3000
CHARACTERS = 400  # of a text; more would tell nothing new
UNSEEN = 2e-7  # the frequency of an n-gram that a language's texts lack

# Beside the profiles: for each language, its texts' usual fit, and the most that they fall short.
LIMITS = "* limits"
STRANGE_SHARE = 0.01  # of a language's own held-out texts are past its limit
LEAST_LIMIT = 0.85  # since new texts are seldom as like the training texts as held-out ones are
FEW_NGRAMS = 200  # a text with fewer has to fit that much worse
_NOT_LETTERS = regex.compile(r"#\w++|[^\p{L}\p{M}#]++|#")


def learn_profiles(train: pd.DataFrame) -> dict[str, np.ndarray]:
    """By language, the log frequency of each bucket; and the LIMITS."""
    profiles, limits = {}, []
    for language, rows in train.groupby("language"):
        rows = rows.nsmallest(TEXTS_PER_LANGUAGE, "group")
        counts, held_out = (
            _counts(_letters(rows["text"].to_numpy())),
            (rows["fold"] == 0).to_numpy(),
        )
        profiles[str(language)] = _log_frequencies(counts).astype(np.float16)
        sizes = _sizes(counts[held_out])
        fits = (counts[held_out] @ _log_frequencies(counts[~held_out]) / np.maximum(sizes, 1))[
            sizes > 0
        ]
        usual = np.median(fits) if len(fits) else -np.inf
        short = _shortfall(usual, fits, sizes[sizes > 0]) if len(fits) else [0]
        # Under a hundred texts, the worst of them is not yet that rare.
        margin = max(1, (STRANGE_SHARE * max(len(fits), 1)) ** -0.25)
        limits.append(
            [
                usual,
                max(np.quantile(short, 1 - STRANGE_SHARE, method="higher") * margin, LEAST_LIMIT),
            ]
        )
    return profiles | {LIMITS: np.array(limits, dtype=np.float32)}


class Identifier:
    def __init__(self, profiles: dict[str, np.ndarray]) -> None:
        self.languages = sorted(profiles.keys() - {LIMITS})
        self._weights = np.stack([profiles[name] for name in self.languages], 1, dtype=np.float32)
        self._limits = profiles.get(LIMITS)  # format 1 has none, and counts more than letters

    @property
    def notices_unseen(self) -> bool:
        return self._limits is not None

    def likelihoods(self, texts: np.ndarray) -> np.ndarray:
        """(texts, languages), as logarithms."""
        return np.asarray(self._counts(texts) @ self._weights)

    def fit(self, texts: np.ndarray) -> np.ndarray:
        """How well each text fits its closest language: 0 if as well as its own texts do."""
        counts = _counts(_starts(texts))
        usual = 0 if self._limits is None else np.nan_to_num(self._limits[:, 0], neginf=0)
        fits = counts @ self._weights / np.maximum(_sizes(counts), 1)[:, None]
        return np.asarray((fits - usual).max(axis=1))

    def closest(self, texts: np.ndarray, choices: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Each text's language among the `choices`, and whether it fits even that one too badly."""
        counts, places = self._counts(texts), np.array([self.languages.index(n) for n in choices])
        among = np.asarray(counts @ self._weights)[:, places]
        best, sizes = places[among.argmax(axis=1)], _sizes(counts)
        strange = np.zeros(len(texts), dtype=bool)
        if self._limits is not None:
            usual, limit = self._limits[best].T
            with np.errstate(invalid="ignore"):
                strange = _shortfall(usual, among.max(axis=1) / np.maximum(sizes, 1), sizes) > limit
        return np.array(self.languages, dtype=object)[best], strange

    def _counts(self, texts: np.ndarray) -> sparse.csr_matrix:
        return _counts(_starts(texts) if self._limits is None else _letters(texts))


def _starts(texts: np.ndarray) -> list[str]:
    return fold([text[:CHARACTERS] for text in texts])


def _letters(texts: np.ndarray) -> list[str]:
    """Links, tags and numbers would look foreign in any language."""
    return [_NOT_LETTERS.sub(" ", writing(text)) for text in _starts(texts)]


def _counts(texts: list[str]) -> sparse.csr_matrix:
    return character_ngrams(texts, LONGEST).in_buckets(BUCKETS)


def _sizes(counts: sparse.csr_matrix) -> np.ndarray:
    return np.asarray(counts.sum(axis=1))[:, 0]


def _log_frequencies(counts: sparse.csr_matrix) -> np.ndarray:
    totals = np.asarray(counts.sum(axis=0, dtype=np.float64))[0]
    return np.asarray(np.log(totals / max(totals.sum(), 1) + UNSEEN))


def _shortfall(usual: np.ndarray | float, fits: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.asarray((usual - fits) * np.sqrt(sizes / (sizes + FEW_NGRAMS)))

"""The `lexical` kind: TF-IDF of character and word n-grams, and ridge regression per language."""

import unicodedata

import numpy as np
import regex
from pydantic import Field, PositiveInt
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

from emovote.members.per_language import PerLanguageRidge, RidgeSettings, Tensors

# N-grams are hashed, so that a saved member holds none of its training text.
HASH_SIZE = 2**30
# scikit-learn's own pattern splits words at combining marks, and drops emoji.
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+|[!?\p{So}]")


class LexicalSettings(RidgeSettings):
    longest_characters: PositiveInt
    longest_words: PositiveInt
    word_share: float = Field(ge=0, le=1)
    min_texts: PositiveInt


class Lexical(PerLanguageRidge[LexicalSettings]):
    settings_type = LexicalSettings

    def _learn_features(self, inputs: np.ndarray, seed: int) -> tuple[sparse.csr_matrix, Tensors]:
        counts, learnt = self._count(inputs), {}
        for unit, matrix in counts.items():
            hashes, texts = np.unique(matrix.indices, return_counts=True)
            kept = texts >= self.settings.min_texts
            learnt[f"{unit}_hashes"] = hashes[kept]
            idf = 1 + np.log((1 + len(inputs)) / (1 + texts[kept]))
            learnt[f"{unit}_idf"] = idf.astype(np.float32)
        return self._weigh(counts, learnt), learnt

    def _features(self, inputs: np.ndarray, learnt: Tensors) -> sparse.csr_matrix:
        return self._weigh(self._count(inputs), learnt)

    def _count(self, texts: np.ndarray) -> dict[str, sparse.csr_matrix]:
        folded = [unicodedata.normalize("NFKC", text).casefold() for text in texts]
        units = {
            "characters": {
                "analyzer": "char_wb",
                "ngram_range": (1, self.settings.longest_characters),
            },
            "words": {"tokenizer": _WORD.findall, "ngram_range": (1, self.settings.longest_words)},
        }
        return {
            unit: HashingVectorizer(
                n_features=HASH_SIZE,
                lowercase=False,
                token_pattern=None,
                alternate_sign=False,
                norm=None,
                dtype=np.float32,
                **options,
            ).transform(folded)
            for unit, options in units.items()
        }

    def _weigh(self, counts: dict[str, sparse.csr_matrix], learnt: Tensors) -> sparse.csr_matrix:
        shares = {"characters": 1 - self.settings.word_share, "words": self.settings.word_share}
        parts = [
            _tf_idf(matrix, learnt[f"{unit}_hashes"], learnt[f"{unit}_idf"]) * shares[unit] ** 0.5
            for unit, matrix in counts.items()
        ]
        return sparse.hstack(parts, format="csr", dtype=np.float32)


def _tf_idf(counts: sparse.csr_matrix, hashes: np.ndarray, idf: np.ndarray) -> sparse.csr_matrix:
    """Rows of unit length, with one column for each of the sorted `hashes`."""
    cells = counts.tocoo()
    column = np.searchsorted(hashes, cells.col)
    known = np.append(hashes, -1)[column] == cells.col
    row, column = cells.row[known], column[known]
    weight = (1 + np.log(cells.data[known])) * idf[column]
    weight /= np.sqrt(np.bincount(row, weight**2))[row]
    return sparse.csr_matrix((weight, (row, column)), shape=(counts.shape[0], len(hashes)))


MEMBER = Lexical

"""The `lexical` kind: TF-IDF of character and word n-grams, and ridge regression per language."""

from typing import Any

import numpy as np
from pydantic import Field, PositiveInt
from scipy import sparse

from emovote.members.contract.scorer import StoredSettings
from emovote.members.linear.ngrams import Ngrams, character_ngrams, fold, word_ngrams
from emovote.members.linear.per_language import PerLanguageRidge, RidgeSettings, Tensors

PRIOR_TEXTS = 4  # an n-gram's counts start from this many texts, labelled at the base rate
LEAST_FREEDOM = 0.3


class StoredLexical(StoredSettings):
    longest_characters: PositiveInt
    longest_words: PositiveInt
    word_share: float = Field(ge=0, le=1)


class LexicalSettings(StoredLexical, RidgeSettings):
    min_texts: PositiveInt
    contrast: float = Field(0, ge=0, le=4)


class Lexical(PerLanguageRidge[LexicalSettings]):
    settings_type = LexicalSettings
    stored_type = StoredLexical

    def probe(self, texts: np.ndarray, languages: list[str]) -> dict[str, np.ndarray]:
        """Scores would miss a change in the n-grams that the training texts happen to lack."""
        sums = {unit: own.checksums() for unit, own in self._ngrams(texts).items()}
        return super().probe(texts, languages) | sums

    def _learn_features(self, inputs: np.ndarray, seed: int) -> tuple[sparse.csr_matrix, Tensors]:
        parts = []
        learnt: Tensors = {}
        for unit, ngrams in self._ngrams(inputs).items():
            hashes = np.unique(ngrams.hashes)
            counts = ngrams.counts(hashes)
            texts = np.bincount(counts.indices, minlength=len(hashes))
            kept = texts >= self.settings.min_texts
            idf = (1 + np.log((1 + len(inputs)) / (1 + texts[kept]))).astype(np.float32)
            learnt |= {f"{unit}_hashes": hashes[kept], f"{unit}_idf": idf}
            parts.append(self._tf_idf(unit, counts[:, kept], idf))
        return sparse.hstack(parts, format="csr"), learnt

    def _features(self, inputs: np.ndarray, learnt: Tensors) -> sparse.csr_matrix:
        parts = [
            self._tf_idf(unit, ngrams.counts(learnt[f"{unit}_hashes"]), learnt[f"{unit}_idf"])
            for unit, ngrams in self._ngrams(inputs).items()
        ]
        return sparse.hstack(parts, format="csr")

    def _freedom(self, features: Any, labels: np.ndarray, used: np.ndarray) -> np.ndarray:
        """An n-gram that shifts a label's odds is penalised less, much as in NBSVM.

        Emotions hang on a few words, which an equal penalty drowns in the rest.
        """
        occurs, texts = features.sign().T, used.sum(axis=0)
        rate = (labels.sum(axis=0) + 1) / (texts + 2)
        with_label = occurs @ labels / rate + PRIOR_TEXTS
        without = occurs @ (used - labels) / (1 - rate) + PRIOR_TEXTS
        freedom = np.abs(np.log(with_label / without)) ** self.settings.contrast + LEAST_FREEDOM
        # So that `alpha` means the same at any contrast.
        share = np.asarray(features.power(2).sum(axis=0))[0]
        return freedom / (share @ freedom / share.sum() if share.any() else 1)

    def _ngrams(self, texts: np.ndarray) -> dict[str, Ngrams]:
        folded = fold(texts)
        return {
            "characters": character_ngrams(folded, self.settings.longest_characters),
            "words": word_ngrams(folded, self.settings.longest_words),
        }

    def _tf_idf(self, unit: str, counts: sparse.csr_matrix, idf: np.ndarray) -> sparse.csr_matrix:
        """In place. Each row's squared length is the unit's share."""
        share = self.settings.word_share if unit == "words" else 1 - self.settings.word_share
        counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
        sizes = np.diff(counts.indptr)
        squares = np.add.reduceat(counts.data**2, counts.indptr[:-1][sizes > 0])
        counts.data *= np.repeat(np.sqrt(share / squares), sizes[sizes > 0])
        return counts


MEMBER = Lexical

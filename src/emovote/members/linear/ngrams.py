"""Hashed n-grams of many texts at once, in numpy.

Only hashes are ever stored, so a saved model holds none of its training text. They are part of
the format of exported models, and may not change.
"""

import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import regex
from scipy import sparse

# The usual pattern for words splits them at combining marks, and drops emoji.
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+|[!?\p{So}]")
# Phones and word processors curl what a keyboard types straight.
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Ngrams:
    """Texts are made of parts, and each n-gram occurs in one part."""

    parts: sparse.csr_matrix  # (texts, parts): how often
    part: np.ndarray
    hashes: np.ndarray

    def counts(self, known: np.ndarray) -> sparse.csr_matrix:
        """(texts, n-grams), for the sorted hashes in `known`."""
        order = np.argsort(self.hashes)  # a search in order stays in the processor's cache
        hashes = self.hashes[order]
        column = np.searchsorted(known, hashes)
        found = column < len(known)
        found[found] = known[column[found]] == hashes[found]
        counts = self.parts @ _tally(self.part[order][found], column[found], self.parts, len(known))
        counts.sort_indices()  # or a text's sums would be rounded differently in another batch
        return counts

    def checksums(self) -> np.ndarray:
        """One whole number for each text."""
        by_part = np.zeros(self.parts.shape[1], dtype=np.int64)
        np.add.at(by_part, self.part, self.hashes)
        return np.asarray(self.parts.astype(np.int64) @ by_part)

    def in_buckets(self, buckets: int) -> sparse.csr_matrix:
        return self.parts @ _tally(self.part, self.hashes % buckets, self.parts, buckets)


def fold(texts: Sequence[str] | np.ndarray) -> list[str]:
    return [unicodedata.normalize("NFKC", text).casefold().translate(_PLAIN) for text in texts]


def character_ngrams(texts: list[str], longest: int) -> Ngrams:
    """Those within words, with a space on each side. Each distinct word is cut up once."""
    words, ids, text_of = _number([text.split() for text in texts])
    parts = sparse.csr_matrix(
        (np.ones(len(ids), np.float32), (text_of, ids)), shape=(len(texts), len(words))
    )
    padded = "".join(f" {word} " for word in words).encode("utf-32-le", "replace")
    word_of = np.repeat(np.arange(len(words), dtype=np.int32), [len(word) + 2 for word in words])
    return _ngrams(parts, np.frombuffer(padded, "<u4"), word_of, longest)


def word_ngrams(texts: list[str], longest: int) -> Ngrams:
    words, ids, text_of = _number([_WORD.findall(text) for text in texts])
    codes = np.array([zlib.crc32(word.encode()) for word in words], dtype=np.uint32)
    return _ngrams(sparse.identity(len(texts), np.float32, "csr"), codes[ids], text_of, longest)


def _number(by_text: list[list[str]]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The distinct words; and for each word in turn, its place among those and its text."""
    words = list(chain.from_iterable(by_text))
    places = {word: place for place, word in enumerate(dict.fromkeys(words))}
    ids = np.fromiter(map(places.__getitem__, words), np.int32, len(words))
    text_of = np.repeat(np.arange(len(by_text), dtype=np.int32), list(map(len, by_text)))
    return list(places), ids, text_of


def _ngrams(parts: sparse.csr_matrix, codes: np.ndarray, part: np.ndarray, longest: int) -> Ngrams:
    def by_length() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        running = np.ones(len(codes), dtype=np.uint64)
        for extra in range(longest):
            running = (running[: len(codes[extra:])] ^ codes[extra:]) * _MULTIPLIER
            running ^= running >> np.uint64(29)
            within = part[: len(running)] == part[extra:]
            yield part[extra:][within], (running[within] >> np.uint64(32)).astype(np.uint32)

    owners, hashes = zip(*by_length(), strict=True)
    return Ngrams(parts, np.concatenate(owners), np.concatenate(hashes))


def _tally(
    part: np.ndarray, column: np.ndarray, parts: sparse.csr_matrix, columns: int
) -> sparse.csr_matrix:
    ones = np.ones(len(part), np.float32)
    return sparse.csr_matrix((ones, (part, column)), shape=(parts.shape[1], columns))

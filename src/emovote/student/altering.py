"""Altered copies of texts, which show a student the words and mixtures that train lacks."""

import numpy as np
import pandas as pd

from emovote.student.vocabulary import Vocabulary

LONGEST, SHORTEST_CUT = 40, 12  # tokens; a copy of a longer text than CUT_FROM is a stretch of it
CUT_FROM = 24
JOINED_SHARE = 0.5
CHUNK = 4096


class Sources:
    """Texts as tokens, each with its place in the text, so that a copy keeps the spacing."""

    def __init__(self, rows: pd.DataFrame, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.texts, self.languages = rows["text"].tolist(), rows["language"].to_numpy()
        self.tokens: list[np.ndarray] = []  # for each text, (tokens, 3): id, start, end
        for at in range(0, len(rows), CHUNK):
            for own in vocabulary.tokenizer.encode_batch(
                self.texts[at : at + CHUNK], add_special_tokens=False
            ):
                spans = np.array(own.offsets, dtype=np.int32).reshape(-1, 2)
                self.tokens.append(np.column_stack([np.array(own.ids, dtype=np.int32), spans]))
        self.lengths = np.array([len(own) for own in self.tokens])

    def used(self) -> np.ndarray:
        return np.unique(np.concatenate([own[:, 0] for own in self.tokens])).astype(np.int64)

    def copies(
        self, count: int, neighbours: np.ndarray, swapped_share: float, rng: np.random.Generator
    ) -> pd.DataFrame:
        """`count` in all, and as nearly as can be the same number of each text."""
        usable = np.flatnonzero(self.lengths)
        rows = np.resize(rng.permutation(usable), count if len(usable) else 0)
        pools = {own: usable[self.languages[usable] == own] for own in set(self.languages[rows])}
        texts = []
        for row in rows:
            first, last = self._stretch(row, rng)
            stretches = [(row, first, last)]
            if rng.random() < JOINED_SHARE:  # its start, and the end of another
                other = rng.choice(pools[self.languages[row]])
                end = self.lengths[other]
                stretches = [
                    (row, first, first + max(1, int((last - first) * rng.uniform(0.3, 1)))),
                    (other, end - 1 - int(min(end, 30) * rng.uniform(0.2, 0.8)), end),
                ]
            share = swapped_share * rng.uniform(0.5, 1.5)
            texts.append(" ".join(self._swapped(*own, neighbours, share, rng) for own in stretches))
        return pd.DataFrame({"text": texts, "language": self.languages[rows]}, dtype=object)

    def _stretch(self, row: int, rng: np.random.Generator) -> tuple[int, int]:
        length = self.lengths[row]
        kept = rng.integers(SHORTEST_CUT, min(length, LONGEST) + 1) if length > CUT_FROM else length
        first = int(rng.integers(length - kept + 1))
        return first, first + int(kept)

    def _swapped(
        self,
        row: int,
        first: int,
        last: int,
        neighbours: np.ndarray,
        share: float,
        rng: np.random.Generator,
    ) -> str:
        text, tokens = self.texts[row], self.tokens[row][first:last]
        parts, done = [], tokens[0, 1]
        for token, start, end in tokens[rng.random(len(tokens)) < share]:
            piece = self.vocabulary.pieces[neighbours[token, rng.integers(neighbours.shape[1])]]
            if start >= done and piece:  # some tokens share one character
                space = len(text[start:end]) - len(text[start:end].lstrip())
                parts += [text[done : start + space], piece]
                done = end
        return "".join([*parts, text[done : tokens[-1, 2]]]).strip()

"""The part of its guide's vocabulary that a student keeps: every token slows its start."""

import json
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from emovote.model.languages import Identifier

ALWAYS = 1000  # the first ids, so that the control tokens keep theirs
MOST_TOKENS = 1024  # of a text: far more than a passage has
CHUNK, TEXTS = 50_000, 4096  # tokens and texts at a time
MARKS = ("##", "\u2581", "\u0120")  # of a piece that continues a word, or that starts one


class Vocabulary:
    """Ids are the guide's."""

    def __init__(self, tokenizer: str, rows: int) -> None:
        """`tokenizer` is as in tokenizer.json, and `rows` is how many tokens have an embedding."""
        self._description = tokenizer
        self.tokenizer = Tokenizer.from_str(tokenizer)
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.tokenizer.encode_special_tokens = True
        ids = range(min(rows, self.tokenizer.get_vocab_size()))
        self.marks = np.array([_mark(self.tokenizer.id_to_token(own) or "") for own in ids])
        pieces = self.tokenizer.decode_batch([[own] for own in ids])
        self.pieces = np.array([own.strip().removeprefix("##") for own in pieces], dtype=object)

    def lengths(self, texts: list[str]) -> np.ndarray:
        chunks = (texts[at : at + TEXTS] for at in range(0, len(texts), TEXTS))
        found = [len(own) for chunk in chunks for own in self.tokenizer.encode_batch_fast(chunk)]
        return np.array(found, dtype=int)

    def choose(self, size: int, used: np.ndarray, identifier: Identifier) -> np.ndarray:
        """The `used` tokens and single letters; then common ones that look like the languages."""
        pieces = self.pieces
        if len(pieces) <= size or json.loads(self._description)["model"]["type"] == "BPE":
            return np.arange(len(pieces))  # BPE builds each token from others
        fits = [identifier.fit(pieces[at : at + CHUNK]) for at in range(0, len(pieces), CHUNK)]
        worth = np.concatenate(fits) - np.log1p(np.arange(len(pieces)))  # common ones come first
        needed = np.array([len(piece) <= 1 for piece in pieces])
        needed[:ALWAYS] = needed[used] = True
        worth[needed] = np.inf
        return np.sort(np.argsort(-worth, kind="stable")[: max(size, needed.sum())])

    def restricted(self, kept: np.ndarray) -> Tokenizer:
        """A tokenizer whose ids are places in the sorted `kept`."""
        description = json.loads(self._description)
        if len(kept) < len(self.pieces):
            description["model"]["vocab"] = _restricted(description["model"]["vocab"], kept)
            added = description["added_tokens"]
            description["added_tokens"] = [own for own in added if own["id"] < ALWAYS]
        tokenizer = Tokenizer.from_str(json.dumps(description))
        tokenizer.no_padding()
        tokenizer.enable_truncation(MOST_TOKENS)
        return tokenizer


def _mark(token: str) -> int:
    return next((number for number, mark in enumerate(MARKS, 1) if token.startswith(mark)), 0)


def _restricted(entries: Any, kept: np.ndarray) -> Any:
    if isinstance(entries, list):  # Unigram's, in the order of their ids
        return [entries[own] for own in kept if own < len(entries)]
    places = {own: place for place, own in enumerate(kept.tolist())}
    return {token: places[own] for token, own in entries.items() if own in places}

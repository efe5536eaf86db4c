"""Texts as token ids, handed out batch by batch."""

import threading
from typing import Any

import numpy as np
import torch

from emovote.core.hub import load_tokenizer
from emovote.members.backbones.batches import Batch
from emovote.members.reading.reader import CHARACTERS_PER_TOKEN, Reader

CHUNK = 4096  # texts at a time, since the tokenizer's own records are large
_ONE_AT_A_TIME = threading.Lock()  # models share a tokenizer, which keeps its last call's limit


class Tokens:
    def __init__(
        self, tokenizer: Any, texts: np.ndarray, limit: int, device: torch.device, prefix: str = ""
    ) -> None:
        self.device = device
        # Some tokenizers add nothing of their own, and an empty text still needs a state.
        nothing = [tokenizer.eos_token_id or 0]
        self.ids: list[np.ndarray] = []
        for start in range(0, len(texts), CHUNK):
            # A text that spells out a control token, such as [SEP], stays text.
            with _ONE_AT_A_TIME:
                encoded = tokenizer(
                    [prefix + text for text in texts[start : start + CHUNK]],
                    truncation=True,
                    max_length=limit,
                    split_special_tokens=True,
                )
            self.ids += [np.array(ids or nothing) for ids in encoded["input_ids"]]
        self.lengths = np.array([len(ids) for ids in self.ids], dtype=int)

    def __call__(self, batch: Batch) -> torch.Tensor:
        ids = np.concatenate([self.ids[row] for row in batch.rows])
        return torch.from_numpy(ids).to(self.device)


def token_reader(model: str, limit: int, prompt: str = "") -> Reader:
    def overflows(texts: np.ndarray) -> np.ndarray:
        # A token has at least one byte, and a tokenizer adds few of its own.
        longer = np.array([len((prompt + t).encode()) + 8 > limit for t in texts], dtype=bool)
        if longer.any():
            cpu = torch.device("cpu")
            tokens = Tokens(load_tokenizer(model), texts[longer], limit + 1, cpu, prompt)
            longer[longer] = tokens.lengths > limit
        return longer

    return Reader(limit * CHARACTERS_PER_TOKEN - len(prompt), overflows)

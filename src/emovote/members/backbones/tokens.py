"""Texts as token ids, handed out batch by batch."""

from typing import Any

import numpy as np
import torch

from emovote.members.backbones.batches import Batch

CHUNK = 4096  # texts at a time, since the tokenizer's own records are large


class Tokens:
    def __init__(self, tokenizer: Any, texts: np.ndarray, limit: int, device: torch.device) -> None:
        self.device = device
        self.ids: list[np.ndarray] = []
        for start in range(0, len(texts), CHUNK):
            # A text that spells out a control token, such as [SEP], stays text.
            encoded = tokenizer(
                list(texts[start : start + CHUNK]),
                truncation=True,
                max_length=limit,
                split_special_tokens=True,
            )
            self.ids += [np.array(ids) for ids in encoded["input_ids"]]
        self.lengths = np.array([len(ids) for ids in self.ids], dtype=int)

    def __call__(self, batch: Batch) -> torch.Tensor:
        ids = np.concatenate([self.ids[row] for row in batch.rows])
        return torch.from_numpy(ids).to(self.device)


def longer_than(limit: int, tokenizer: Any, texts: np.ndarray) -> np.ndarray:
    # A token has at least one byte, and a tokenizer adds few of its own.
    longer = np.array([len(text.encode()) + 8 > limit for text in texts], dtype=bool)
    longer[longer] = (
        Tokens(tokenizer, texts[longer], limit + 1, torch.device("cpu")).lengths > limit
    )
    return longer

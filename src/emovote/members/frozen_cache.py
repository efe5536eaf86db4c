"""The frozen layers' output for the training texts, computed once for all epochs and folds."""

import numpy as np
import torch

from emovote.members.backbone import Backbone
from emovote.members.batches import Batch, scoring_batches
from emovote.runtime.progress import progress


class FrozenCache:
    """Keeps at most `max_bytes`, in main memory. Texts past that are computed when asked for."""

    def __init__(self, backbone: Backbone, texts: np.ndarray, max_bytes: float) -> None:
        self.backbone = backbone
        self.tokens, self.lengths = backbone.tokenize(texts)
        self.ends = np.cumsum(self.lengths)
        self.kept = self.ends * backbone.width * torch.float16.itemsize <= max_bytes
        size = int(self.lengths[self.kept].sum())
        self.states = torch.empty((size, backbone.width), dtype=torch.float16)
        if not self.kept.all():
            print(f"cache_gb holds {size / self.ends[-1]:.0%} of the tokens; more would be faster.")
        with progress("Frozen layers", size, "tokens") as bar:
            for batch in scoring_batches(np.flatnonzero(self.kept), self.lengths):
                for row, states in self._compute(batch).items():
                    self._slot(row).copy_(states)
                bar.update(batch.tokens)

    def __call__(self, batch: Batch) -> torch.Tensor:
        missing = batch.rows[~self.kept[batch.rows]]
        computed = self._compute(Batch.of(missing, self.lengths)) if len(missing) else {}
        states = [self._slot(row) if self.kept[row] else computed[row] for row in batch.rows]
        return torch.cat(states).to(self.backbone.device)

    def _compute(self, batch: Batch) -> dict[int, torch.Tensor]:
        states = frozen_states(self.backbone, self.tokens, batch).cpu()
        return dict(zip(batch.rows, states.split(self.lengths[batch.rows].tolist()), strict=True))

    def _slot(self, row: int) -> torch.Tensor:
        return self.states[self.ends[row] - self.lengths[row] : self.ends[row]]


def frozen_states(backbone: Backbone, tokens: list[np.ndarray], batch: Batch) -> torch.Tensor:
    """In the cache's precision, so that the tuned layers see the same in training and scoring."""
    return backbone.run_frozen(tokens, batch).to(torch.float16)

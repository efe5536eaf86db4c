"""The frozen layers' output for a list of texts, computed once for all epochs and folds."""

import numpy as np
import torch

from emovote.core.devices import after_pass
from emovote.members.backbones.backbone import Backbone
from emovote.members.backbones.batches import SCORING_TOKENS, Batch, scoring_batches
from emovote.members.backbones.passes import Passes
from emovote.runtime.progress import progress


class FrozenCache:
    """Keeps at most `max_bytes`, in main memory. Texts past that are computed when asked for."""

    def __init__(self, backbone: Backbone, texts: np.ndarray, max_bytes: float) -> None:
        self.backbone = backbone
        self.tokens = backbone.tokenize(texts)
        self.lengths = self.tokens.lengths
        self.ends = np.cumsum(self.lengths)
        self.kept = self.ends * backbone.width * backbone.stored_dtype.itemsize <= max_bytes
        size = int(self.lengths[self.kept].sum())
        self.states = torch.empty((size, backbone.width), dtype=backbone.stored_dtype)
        if not size:
            return
        if not self.kept.all():
            print(f"cache_gb holds {size / self.ends[-1]:.0%} of the tokens; more would be faster.")
        Passes(SCORING_TOKENS).run(self._fill, size)

    def _fill(self, budget: int) -> None:
        with progress("Frozen layers", len(self.states), "tokens") as bar:
            for batch in scoring_batches(np.flatnonzero(self.kept), self.lengths, budget):
                for row, states in self._by_row(batch).items():
                    self._slot(row).copy_(states)
                after_pass(self.backbone.device)
                bar.update(batch.tokens)

    def __call__(self, batch: Batch) -> torch.Tensor:
        missing = batch.rows[~self.kept[batch.rows]]
        if len(missing) == len(batch.rows):
            return self._compute(batch)
        computed = self._by_row(Batch.of(missing, self.lengths)) if len(missing) else {}
        states = [self._slot(row) if self.kept[row] else computed[row] for row in batch.rows]
        return torch.cat(states).to(self.backbone.device)

    def _compute(self, batch: Batch) -> torch.Tensor:
        """Rounded also when nothing is kept, so that the tuned layers always see the same."""
        return self.backbone.run_frozen(self.tokens, batch).to(self.states.dtype)

    def _by_row(self, batch: Batch) -> dict[int, torch.Tensor]:
        states = self._compute(batch).cpu().split(self.lengths[batch.rows].tolist())
        return dict(zip(batch.rows, states, strict=True))

    def _slot(self, row: int) -> torch.Tensor:
        return self.states[self.ends[row] - self.lengths[row] : self.ends[row]]

"""From a text's token states to its logits."""

import torch

from emovote.members.backbones.batches import Batch


class AttentionHead(torch.nn.Module):
    """Each output weighs the tokens in its own way, so one telling word is not averaged away."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.queries = torch.nn.Parameter(torch.zeros(width, outputs))  # at first, the plain mean
        self.logits = torch.nn.Linear(width, outputs)

    def forward(self, hidden: torch.Tensor, batch: Batch) -> torch.Tensor:
        blocks = zip(
            batch.split(hidden @ self.queries), batch.split(self.logits(hidden)), strict=True
        )
        return torch.cat([(match.softmax(dim=1) * logits).sum(dim=1) for match, logits in blocks])

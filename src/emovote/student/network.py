"""The student's network, as it trains. onnx_file.py writes the same steps in whole numbers."""

import torch
from torch import nn
from torch.nn import functional

from emovote.student.settings import HEADS

REACH = 16  # tokens; attention tells distances apart up to this one
MASKED = -1e4
DISTANCE_SCALE = 5  # so that these weights learn as fast as the matrices


class Lookup(nn.Module):
    """From the guide's frozen token embeddings to ours. It ends as a table, so size is free."""

    def __init__(self, embeddings: torch.Tensor, width: int) -> None:
        super().__init__()
        self._embeddings, self._mean = embeddings, embeddings.mean(dim=0)  # they stay on the CPU
        given = embeddings.shape[1]
        self.straight = nn.Linear(given, width, bias=False)
        self.bent = nn.Sequential(
            nn.Linear(given, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        distinct, places = ids.unique(return_inverse=True)
        rows = standardised(self._embeddings[distinct.cpu()] - self._mean).to(ids.device)
        return functional.embedding(places, self.straight(rows) + self.bent(rows))


class Layer(nn.Module):
    """Each token takes in its two neighbours; then come attention and an MLP, both pre-norm."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.neighbours = nn.Parameter(torch.zeros(2, width))
        # At first, some heads look nearby and one looks anywhere.
        slopes = torch.tensor([1, 0.4, 0.1, 0])[:, None] / DISTANCE_SCALE
        self.distances = nn.Parameter(-torch.arange(-REACH, REACH + 1).abs() * slopes)
        self.qkv, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)

    def forward(self, hidden: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        padded = functional.pad(hidden * mask[..., None], (0, 0, 1, 1))
        left, right = self.neighbours.to(hidden.dtype)
        hidden = hidden + padded[:, :-2] * left + padded[:, 2:] * right

        q, k, v = self.qkv(standardised(hidden)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        places = torch.arange(hidden.shape[1], device=hidden.device)
        distance = (places - places[:, None]).clamp(-REACH, REACH) + REACH
        bias = DISTANCE_SCALE * self.distances[:, distance] + MASKED * ~mask[:, None, None]
        match = q @ k.transpose(2, 3) * q.shape[-1] ** -0.5 + bias.to(q.dtype)
        hidden = hidden + self.merge((match.softmax(dim=-1) @ v).transpose(1, 2).flatten(2))
        mixed: torch.Tensor = hidden + self.down(self.up(standardised(hidden)).relu())
        return mixed


class Network(nn.Module):
    def __init__(
        self, embeddings: torch.Tensor, width: int, layers: int, outputs: int, state_width: int
    ) -> None:
        super().__init__()
        self.lookup = Lookup(embeddings, width)
        self.layers = nn.ModuleList(Layer(width) for _ in range(layers))
        self.head = nn.Linear(width, 2 * outputs)  # how much each token counts, and what it says
        self.states = nn.Linear(width, state_width)  # for training alone

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """For padded texts: their logits, and a guess at the guide's state of each token."""
        hidden = self.lookup(ids)
        for layer in self.layers:
            hidden = layer(hidden, mask)
        hidden = standardised(hidden)
        counts, says = self.head(hidden).float().chunk(2, dim=-1)
        shares = (counts + MASKED * ~mask[..., None]).softmax(dim=1)
        return (shares * says).sum(dim=1), self.states(hidden)


def standardised(rows: torch.Tensor) -> torch.Tensor:
    """Layer norm with no weights of its own, which the next matrix would only take in."""
    return functional.layer_norm(rows, rows.shape[-1:])

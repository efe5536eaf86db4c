"""A pretrained BERT-style encoder, run layer by layer on batches without padding."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
import transformers
from pydantic import Field, PositiveInt

from emovote.members.batches import Batch
from emovote.members.contract import MemberSettings
from emovote.members.pretrained import load_pretrained, pin
from emovote.runtime.devices import Precision, pick_device, pick_dtype
from emovote.runtime.errors import EmovoteError

# These share BERT's module layout, and keep positions out of the attention.
ARCHITECTURES = ("bert", "roberta", "xlm-roberta", "camembert")


class BackboneSettings(MemberSettings):
    model: str
    max_tokens: PositiveInt = Field(128, ge=8)
    precision: Precision = "auto"

    def check_backbone(self, layers_needed: int) -> None:
        pick_device()
        config = load_pretrained(transformers.AutoConfig, self.model)
        if config.model_type not in ARCHITECTURES:
            raise EmovoteError(
                f"{self.model} is a {config.model_type} model; "
                f"this kind of member runs {', '.join(ARCHITECTURES)}."
            )
        if layers_needed > config.num_hidden_layers:
            raise EmovoteError(
                f"{self.model} has {config.num_hidden_layers} layers, not {layers_needed}."
            )
        # RoBERTa's positions start at 2.
        longest = config.max_position_embeddings - (0 if config.model_type == "bert" else 2)
        if self.max_tokens > longest:
            raise EmovoteError(
                f"max_tokens is {self.max_tokens}, but {self.model} reads at most {longest}."
            )


class Backbone:
    def __init__(self, settings: BackboneSettings, frozen_layers: int) -> None:
        transformers.AttentionInterface.register("blockwise", _blockwise_attention)
        self.pinned = pin(settings.model)
        self.tokenizer = load_pretrained(transformers.AutoTokenizer, self.pinned)
        model = load_pretrained(
            transformers.AutoModel,
            self.pinned,
            dtype=torch.float32,
            attn_implementation="blockwise",
        )
        self.max_tokens = settings.max_tokens
        self.device = pick_device()
        self.dtype = pick_dtype(settings.precision, self.device)
        self.width: int = model.config.hidden_size
        model.eval().requires_grad_(False)
        self.embeddings = model.embeddings.to(self.device)
        self.frozen = model.encoder.layer[:frozen_layers].to(self.device, self.dtype)
        self.upper = model.encoder.layer[frozen_layers:]

    def tokenize(self, texts: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Each text's token ids, and how many it has."""
        tokens: list[np.ndarray] = []
        for start in range(0, len(texts), 4096):  # the tokenizer's own records are large
            chunk = list(texts[start : start + 4096])
            encoded = self.tokenizer(chunk, truncation=True, max_length=self.max_tokens)
            tokens += [np.array(ids) for ids in encoded["input_ids"]]
        return tokens, np.array([len(ids) for ids in tokens], dtype=int)

    @torch.no_grad()
    def run_frozen(self, tokens: list[np.ndarray], batch: Batch) -> torch.Tensor:
        """The last frozen layer's output: (tokens, width)."""
        ids = torch.from_numpy(np.concatenate([tokens[row] for row in batch.rows])).to(self.device)
        hidden = torch.cat([self.embeddings(block).flatten(0, 1) for block in batch.split(ids)])
        return run_layers(self.frozen, hidden.to(self.dtype), batch)


def run_layers(
    layers: Iterable[torch.nn.Module], hidden: torch.Tensor, batch: Batch
) -> torch.Tensor:
    hidden = hidden[None]
    for layer in layers:
        hidden = layer(hidden, batch=batch)
    return hidden[0]


def _blockwise_attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    batch: Batch,
    scaling: float,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """transformers' attention hook: each text attends to itself alone.

    It has no dropout, which would take a seventh of the training time on a CPU.
    """
    blocks = [batch.split(part[0].transpose(0, 1)) for part in (query, key, value)]
    outputs = []
    for block in zip(*blocks, strict=True):
        q, k, v = (part.transpose(1, 2) for part in block)
        if module.training and q.device.type != "cuda":
            # Off CUDA, the fused kernel's backward pass is slower than the plain formula.
            output = (q @ k.transpose(2, 3) * scaling).softmax(dim=-1) @ v
        else:
            output = torch.nn.functional.scaled_dot_product_attention(q, k, v, scale=scaling)
        outputs.append(output.transpose(1, 2).flatten(0, 1))
    return torch.cat(outputs)[None], None

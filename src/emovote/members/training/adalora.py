"""A language model with peft's AdaLoRA adapters, mean pooling and a linear head.

peft leaves two parts of AdaLoRA to its caller, and trains without a word if they are missing:
reallocating the ranks, and (for a model with no loss of its own) the orthogonality regulariser.
"""

from typing import Annotated, Any, Self

import torch
import transformers
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from emovote.core.devices import mixed_precision
from emovote.core.params import Settings
from emovote.members.backbones.batches import Batch
from emovote.members.backbones.own_forward import token_states
from emovote.members.training.network import MeanHead, Network
from emovote.runtime.errors import EmovoteError

ALL = "all"  # in the place of the modules' names: each that can take an adapter
STEPS_BETWEEN_PRUNINGS = 10
IMPORTANCE = ("ipt", "exp_avg_ipt", "exp_avg_unc")  # the state of peft's RankAllocator


def _listed(value: object) -> object:
    return [ALL] if value == ALL else value


def adaptable(model: Any) -> dict[str, list[torch.Tensor]]:
    """The weights of the linear layers that peft can adapt, by the last part of their names."""
    found: dict[str, list[torch.Tensor]] = {}
    others = set()
    for path, module in model.named_modules():
        if isinstance(module, torch.nn.Linear | transformers.Conv1D):  # GPT-2's
            found.setdefault(path.rpartition(".")[2], []).append(module.weight)
        else:
            others.add(path.rpartition(".")[2])
        if "Mamba" in type(module).__name__:  # its kernel reads those weights by itself
            others |= {"out_proj", "dt_proj"}
    return {name: weights for name, weights in found.items() if name not in others}


class Adapters(Settings):
    modules: Annotated[list[str], Field(min_length=1), BeforeValidator(_listed)]
    initial_rank: PositiveInt
    alpha: PositiveFloat


class AdaLoraSettings(Adapters):
    target_rank: PositiveInt
    orthogonality: NonNegativeFloat
    prune_from: float = Field(ge=0)
    prune_until: float = Field(le=1)

    @model_validator(mode="after")
    def _prunes(self) -> Self:
        if self.target_rank >= self.initial_rank:
            raise ValueError("target_rank must be below initial_rank")
        if self.prune_from >= self.prune_until:
            raise ValueError("prune_from must be below prune_until")
        return self


class AdaLoraEmbedder(Network):
    def __init__(self, base: Any, settings: AdaLoraSettings, outputs: int) -> None:
        """The adapters go into `base` itself. `adapted.unload()` takes them out again."""
        import peft  # it takes seconds, and `check` only needs the settings

        super().__init__()
        self.settings, self.compute_dtype = settings, base.dtype
        self.config = peft.AdaLoraConfig(
            target_modules=settings.modules,
            init_r=settings.initial_rank,
            target_r=getattr(settings, "target_rank", 1),  # a stored member prunes no more
            lora_alpha=settings.alpha,  # type: ignore[arg-type]
            deltaT=STEPS_BETWEEN_PRUNINGS,
            fan_in_fan_out=any(isinstance(own, transformers.Conv1D) for own in base.modules()),
            total_step=1,  # until `plan`
        )
        self.adapted: Any = peft.get_peft_model(base, self.config).base_model
        # Outside the adapted model, where peft would freeze it.
        self.head = MeanHead(base.get_input_embeddings().embedding_dim, outputs).to(base.device)

    def forward(self, ids: torch.Tensor, batch: Batch) -> torch.Tensor:
        with mixed_precision(ids.device, self.compute_dtype):
            hidden = token_states(self.adapted.model, ids, batch, causal=True)
        logits: torch.Tensor = self.head(hidden, batch)
        return logits

    def save_memory(self) -> bool:
        base = self.adapted.model
        if base.is_activation_checkpointing or not base.supports_gradient_checkpointing:
            return False
        base.activation_checkpointing_enable({"use_reentrant": False})
        return True

    def plan(self, steps: int) -> int:
        if steps < 2:
            raise EmovoteError("AdaLoRA needs two steps or more. Lower batch_size, or add epochs.")
        last = max(int(self.settings.prune_until * steps), 2)
        self.config.total_step, self.config.tfinal = steps, steps - last
        self.config.tinit = min(int(self.settings.prune_from * steps), last - 1)
        return last

    def penalty(self) -> torch.Tensor:
        """The mean distance of the singular vectors' Gram matrices from the identity."""
        weights = self.trainable()
        vectors: list[torch.Tensor] = [
            weight for name, weight in weights.items() if ".lora_A." in name
        ]
        vectors += [weight.T for name, weight in weights.items() if ".lora_B." in name]
        grams = torch.stack([rows @ rows.T for rows in vectors])
        distances = torch.linalg.matrix_norm(grams - torch.eye(len(grams[0]), device=grams.device))
        penalty: torch.Tensor = self.settings.orthogonality * distances.mean()
        return penalty

    def after_step(self, step: int) -> None:
        self.adapted.update_and_allocate(step)

    def status(self) -> dict[str, float]:
        ranks = [sum(kept) for kept in (self.config.rank_pattern or {}).values()]
        return {"mean_rank": sum(ranks) / len(ranks) if ranks else float(self.config.init_r)}

    def hook_state(self) -> dict[str, Any]:
        importance = {name: getattr(self.adapted.rankallocator, name) for name in IMPORTANCE}
        return {"rank_pattern": self.config.rank_pattern, **importance}

    def load_hook_state(self, state: dict[str, Any]) -> None:
        self.config.rank_pattern = state["rank_pattern"]
        device = self.adapted.model.device
        for name in IMPORTANCE:
            scores = {key: tensor.to(device) for key, tensor in state[name].items()}
            setattr(self.adapted.rankallocator, name, scores)

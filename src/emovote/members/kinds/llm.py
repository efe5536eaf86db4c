"""The `llm` kind: a language model tuned with AdaLoRA to embed a text (PAI, section 2.2)."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Literal, Self

import numpy as np
import torch
import transformers

from emovote.core.devices import FOUR_BIT_BYTES, device_memory, pick_device, pick_dtype, start_on
from emovote.core.hub import load_pretrained, load_tokenizer
from emovote.members.backbones.architectures import architecture, load_text_model, skeleton
from emovote.members.backbones.passes import card_tokens
from emovote.members.backbones.tokens import Tokens
from emovote.members.training.adalora import (
    ALL,
    AdaLoraEmbedder,
    AdaLoraSettings,
    Adapters,
    adaptable,
)
from emovote.members.training.network import set_dropout
from emovote.members.training.neural import Neural
from emovote.members.training.optimizer import StoredNetworks, TrainingSettings
from emovote.runtime.cluster import scheduler
from emovote.runtime.errors import EmovoteError
from emovote.runtime.messages import did_you_mean

PROMPT = "Detect the emotion of this sentence: "
# In float32: the weight, its gradient, AdamW's two moments and AdaLoRA's three importances.
ADAPTER_BYTES = 4 * 7


class StoredLlm(StoredNetworks):
    adalora: Adapters
    four_bit: bool

    def require_bitsandbytes(self) -> None:
        if self.four_bit and not find_spec("bitsandbytes"):
            raise EmovoteError(
                f"{self.model} is to run in 4 bits (four_bit), which needs one more package: "
                "pip install bitsandbytes"
            )


class LlmSettings(StoredLlm, TrainingSettings):
    adalora: AdaLoraSettings
    activation_checkpointing: Literal["auto"] | bool

    def resolved(self) -> Self:
        if self.adalora.modules != [ALL]:
            return self
        modules = list(adaptable(skeleton(self.model)))
        return self.model_copy(
            update={"adalora": self.adalora.model_copy(update={"modules": modules})}
        )

    def check_resources(self) -> None:
        super().check_resources()
        config = load_pretrained(transformers.AutoConfig, self.model)
        if not _is_causal(config):
            raise EmovoteError(
                f"{self.model} is a {config.model_type} model, and no causal language model. "
                "The kinds embedding and encoder take any text encoder."
            )
        self.check_model()
        self.require_bitsandbytes()
        device = pick_device()
        copies = self.processes if device.type == "cpu" else 1
        needed, present = copies * self.resolved().least_memory(device), device_memory(device)
        if needed > present and not scheduler():
            raise EmovoteError(
                f"{self.model} needs at least {needed / 1e9:.0f} GB, but this machine's "
                f"{device.type} has {present / 1e9:.0f} GB. Use a larger GPU or a smaller model"
                + ("." if self.four_bit else ", or set four_bit: true.")
            )

    def least_memory(self, device: torch.device) -> float:
        """Bytes for the weights and the adapters' training, without the activations."""
        model = skeleton(self.model)
        linear = adaptable(model)
        for name in self.adalora.modules:
            if name not in linear:
                raise EmovoteError(
                    f"{self.model} has no module {name}.{did_you_mean(name, sorted(linear))} "
                    f"With adalora.modules set to {ALL}, it gets [{', '.join(linear)}]."
                )
        adapters = sum(sum(w.shape) for name in self.adalora.modules for w in linear[name])
        quantised = sum(w.numel() for own in linear.values() for w in own) if self.four_bit else 0
        plain = model.num_parameters() - quantised
        return float(
            plain * pick_dtype(self.precision, device, model.config.model_type).itemsize
            + quantised * FOUR_BIT_BYTES
            + adapters * self.adalora.initial_rank * ADAPTER_BYTES
        )


def _is_causal(config: Any) -> bool:
    """BERT has a causal form too, which few checkpoints are."""
    kinds = {type(config), type(config.get_text_config())}
    if config.is_encoder_decoder or not any(
        k in transformers.MODEL_FOR_CAUSAL_LM_MAPPING for k in kinds
    ):
        return False
    if type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING:
        return bool(getattr(config, "is_decoder", False))
    return True


@dataclass
class LanguageModel:
    """One copy of the base for all folds, with one fold's adapters in it at a time."""

    model: Any
    tokenizer: Any
    network: AdaLoraEmbedder | None = None
    fold: int | None = None  # whose trained weights the network holds


class Llm(Neural[LlmSettings, LanguageModel]):
    settings_type = LlmSettings
    stored_type = StoredLlm

    def _load_base(self) -> LanguageModel:
        settings, device = self.settings, pick_device()
        settings.require_bitsandbytes()
        dtype = pick_dtype(settings.precision, device, architecture(settings.model))
        start_on(device, dtype, settings.model, "4 bits" * settings.four_bit)
        quantisation = None
        if settings.four_bit:
            quantisation = transformers.BitsAndBytesConfig(
                load_in_4bit=True,
                bnb_4bit_quant_type="nf4",
                bnb_4bit_use_double_quant=True,
                bnb_4bit_compute_dtype=dtype,
            )
        model = load_text_model(
            settings.model,
            device,
            dtype=dtype,
            # Straight to this process's GPU, without a copy in main memory.
            device_map={"": torch.cuda.current_device() if device.type == "cuda" else device},
            quantization_config=quantisation,
        )
        set_dropout(model, 0.0)  # or a step would depend on how it is cut into passes
        for module in model.modules():
            # On a CPU, bitsandbytes would repack its weights for inference at the first
            # validation, and the next epoch would train through the wrong layout.
            if hasattr(module, "support_avx512bf16_for_cpu"):
                module.support_avx512bf16_for_cpu = False
        return LanguageModel(model, load_tokenizer(settings.model))

    def _inputs(self, base: LanguageModel, texts: np.ndarray, training: bool) -> Tokens:
        return Tokens(base.tokenizer, texts, self.settings.max_tokens, base.model.device, PROMPT)

    @property
    def prefix(self) -> str:
        return PROMPT

    def _network(self, base: LanguageModel, outputs: int) -> AdaLoraEmbedder:
        if base.network:
            base.network.adapted.unload()
        base.network = AdaLoraEmbedder(base.model, self.settings.adalora, outputs)
        recompute = getattr(self.settings, "activation_checkpointing", False)  # in training alone
        # CUDA says when memory runs short, and `auto` waits for that. A CPU kills the process.
        if recompute is True or (recompute and not card_tokens(base.model.device)):
            base.network.save_memory()
        return base.network

    def _scoring_network(self, fold: int) -> AdaLoraEmbedder:
        base = self._base
        network = base.network or self._network(base, self.tensors["taught"].size).eval()
        if base.fold != fold:
            network.load_weights(self._fold_weights(fold))
            base.fold = fold
        return network


MEMBER = Llm

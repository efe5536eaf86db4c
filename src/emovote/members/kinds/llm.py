"""The `llm` kind: a language model tuned with AdaLoRA to embed a text (PAI, section 2.2)."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
import transformers

from emovote.core.devices import device_memory, pick_device, pick_dtype
from emovote.core.hub import load_model, load_tokenizer
from emovote.members.backbones.attention import blockwise_attention
from emovote.members.backbones.tokens import Tokens, token_reader
from emovote.members.reading.reader import Reader
from emovote.members.training.adalora import AdaLoraEmbedder, AdaLoraSettings, Adapters
from emovote.members.training.neural import Neural
from emovote.members.training.optimizer import StoredNetworks, TrainingSettings
from emovote.runtime.cluster import scheduler
from emovote.runtime.errors import EmovoteError
from emovote.runtime.messages import did_you_mean

PROMPT = "Detect the emotion of this sentence: "
# Decoders whose attention is causal, with rotary positions.
ARCHITECTURES = ("gemma2", "llama", "mistral", "qwen2", "qwen3")
FOUR_BIT_BYTES = 0.52  # a weight, with its share of the scales
# In float32: the weight, its gradient, AdamW's two moments and AdaLoRA's three importances.
ADAPTER_BYTES = 4 * 7


class StoredLlm(StoredNetworks):
    adalora: Adapters
    four_bit: bool


class LlmSettings(StoredLlm, TrainingSettings):
    adalora: AdaLoraSettings
    activation_checkpointing: bool

    def check_resources(self) -> None:
        super().check_resources()
        config = self.checked_config(ARCHITECTURES)
        # Our attention has no sliding window.
        self.require_room(config.max_position_embeddings)
        self.require_room(getattr(config, "sliding_window", None) or self.max_tokens)
        if self.four_bit and not find_spec("bitsandbytes"):
            raise EmovoteError("four_bit needs one more package: pip install bitsandbytes")
        device = pick_device()
        copies = self.processes if device.type == "cpu" else 1
        needed, present = copies * self.least_memory(config, device), device_memory(device)
        if needed > present and not scheduler():
            raise EmovoteError(
                f"{self.model} needs at least {needed / 1e9:.0f} GB, but this machine's "
                f"{device.type} has {present / 1e9:.0f} GB. Use a larger GPU or a smaller model"
                + ("." if self.four_bit else ", or set four_bit: true.")
            )

    def least_memory(self, config: Any, device: torch.device) -> float:
        """Bytes for the weights and the adapters' training, without the activations."""
        with torch.device("meta"):
            model = transformers.AutoModel.from_config(config, attn_implementation="eager")
        linear = [
            (name.rpartition(".")[2], module.weight)
            for name, module in model.named_modules()
            if isinstance(module, torch.nn.Linear)
        ]
        known = sorted({name for name, _ in linear})
        for name in self.adalora.modules:
            if name not in known:
                raise EmovoteError(f"{self.model} has no module {name}.{did_you_mean(name, known)}")
        adapters = sum(sum(w.shape) for name, w in linear if name in self.adalora.modules)
        quantised = sum(weight.numel() for _, weight in linear) if self.four_bit else 0
        plain = model.num_parameters() - quantised
        return float(
            plain * pick_dtype(self.precision, device).itemsize
            + quantised * FOUR_BIT_BYTES
            + adapters * self.adalora.initial_rank * ADAPTER_BYTES
        )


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
        dtype = pick_dtype(settings.precision, device)
        quantisation = None
        if settings.four_bit:
            quantisation = transformers.BitsAndBytesConfig(
                load_in_4bit=True,
                bnb_4bit_quant_type="nf4",
                bnb_4bit_use_double_quant=True,
                bnb_4bit_compute_dtype=dtype,
            )
        model = load_model(
            transformers.AutoModel,
            settings.model,
            dtype=dtype,
            # Straight to this process's GPU, without a copy in main memory.
            device_map={"": torch.cuda.current_device() if device.type == "cuda" else device},
            quantization_config=quantisation,
            attn_implementation=blockwise_attention(),
        )
        for module in model.modules():
            # On a CPU, bitsandbytes would repack its weights for inference at the first
            # validation, and the next epoch would train through the wrong layout.
            if hasattr(module, "support_avx512bf16_for_cpu"):
                module.support_avx512bf16_for_cpu = False
        return LanguageModel(model, load_tokenizer(settings.model))

    def _inputs(self, base: LanguageModel, texts: np.ndarray, training: bool) -> Tokens:
        if training and self.settings.activation_checkpointing:
            base.model.activation_checkpointing_enable({"use_reentrant": False})
        return Tokens(base.tokenizer, PROMPT + texts, self.settings.max_tokens, base.model.device)

    @property
    def reader(self) -> Reader:
        return token_reader(self.settings.model, self.settings.max_tokens, PROMPT)

    def _network(self, base: LanguageModel, outputs: int) -> AdaLoraEmbedder:
        if base.network:
            base.network.adapted.unload()
        base.network = AdaLoraEmbedder(base.model, self.settings.adalora, outputs)
        return base.network

    def _scoring_network(self, fold: int) -> AdaLoraEmbedder:
        base = self._base
        network = base.network or self._network(base, self.tensors["taught"].size).eval()
        if base.fold != fold:
            network.load_weights(self._fold_weights(fold))
            base.fold = fold
        return network


MEMBER = Llm

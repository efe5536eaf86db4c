"""Load the part of any model that reads text, and know which shortcuts it allows.

Every model can run through its own `forward`, on texts of one length at a time. The lists name
those for which a quicker way gives the same output. tests/test_architectures.py holds each to that.
"""

from dataclasses import dataclass
from typing import Any

import torch
import transformers

from emovote.core.hub import load_model, load_pretrained
from emovote.members.backbones.attention import blockwise_attention
from emovote.runtime.errors import EmovoteError

# Embeddings and then layers, with nothing around them. We call the layers ourselves.
LAYER_BY_LAYER = ("bert", "camembert", "distilbert", "roberta", "xlm-roberta")
# Their `forward` takes texts laid end to end, given each token's position and our attention.
PACKED = (
    *("eurobert", "gte", "jina_embeddings_v3", "modernbert", "nomic_bert"),
    *("gemma", "gemma2", "gemma3_text", "granite", "llama", "mistral", "olmo2", "phi3"),
    *("mixtral", "qwen2", "qwen3", "qwen3_moe", "smollm3"),
)
# Padding changes nothing, so a GPU gets texts of all lengths at once.
PADDED = ("deberta", "deberta-v2", "electra", "mpnet", "rembert", "xlm-roberta-xl")
# A layer needs only the states of the one below, so frozen layers can run once for all epochs.
RESUMABLE = (*LAYER_BY_LAYER, *PACKED, *PADDED)

OUTLYING = ("camembert", "roberta", "xlm-roberta")  # their states need rotating for int8
UNUSED = ("pooler.", "decoder.")  # a checkpoint may lack these weights
FIRST_POSITION = {"camembert": 2, "roberta": 2, "xlm-roberta": 2}

Slot = tuple[torch.nn.Module, str]  # where a module hangs: its parent, and its name there


@dataclass(frozen=True)
class Outline:
    """What a model's configuration tells, which is a small download."""

    depth: int
    divisible: bool  # whether some of its layers can be used without the others
    longest: int | None  # in tokens


def outline(model: str) -> Outline:
    config = load_pretrained(transformers.AutoConfig, model)
    divisible, first = True, FIRST_POSITION.get(config.model_type, 0)
    if config.model_type not in LAYER_BY_LAYER:  # these are spared the import of their code
        empty = skeleton(model)
        config, divisible = empty.config, layer_stack(empty) is not None
        for name, module in empty.named_modules():
            if name.endswith("position_embeddings") and getattr(module, "padding_idx", None):
                first = module.padding_idx + 1
    positions = getattr(config, "max_position_embeddings", None) or 0
    return Outline(depth_of(config), divisible, positions - first if positions > 0 else None)


def skeleton(model: str) -> Any:
    """Its text part, without weights."""
    config = load_pretrained(transformers.AutoConfig, model)
    if type(config) in transformers.MODEL_MAPPING:
        with torch.device("meta"):
            whole = transformers.AutoModel.from_config(
                config, attn_implementation="eager", trust_remote_code=False
            )
        if (part := _text_part(whole)).main_input_name == "input_ids":
            return part
    raise EmovoteError(f"{model} is a {config.model_type} model, which reads no text alone.")


def require_first_token_to_see_all(model: str) -> None:
    if architecture(model) in LAYER_BY_LAYER:
        return
    empty = skeleton(model)
    causal = any(getattr(module, "is_causal", False) for module in empty.modules())
    if causal and getattr(empty.config, "is_causal", True):
        raise EmovoteError(
            f"the first token of {model} sees none of the text. Pool by mean or last, and use no "
            "cls or gated head."
        )


def architecture(model: str) -> str:
    return str(load_pretrained(transformers.AutoConfig, model).get_text_config().model_type)


def load_text_model(model: str, device: torch.device, **options: Any) -> Any:
    """With the attention that is quickest on `device`."""
    attention = "eager" if device.type == "cpu" else None
    if architecture(model) in (*LAYER_BY_LAYER, *PACKED):
        attention = blockwise_attention()
    whole = load_model(
        transformers.AutoModel, model, UNUSED, attn_implementation=attention, **options
    )
    part = _text_part(whole)
    part.config.use_cache = False
    part.is_loaded_in_4bit = getattr(whole, "is_loaded_in_4bit", False)  # peft asks
    return part.eval().requires_grad_(False)


def _text_part(model: Any) -> Any:
    """Without the decoder of a model like T5, or the eyes of one like Gemma 3."""
    if hasattr(model, "encoder") and hasattr(model, "decoder"):
        return model.encoder
    names = [name for name in ("language_model", "text_model") if hasattr(model, name)]
    return getattr(model, names[0]) if names else model


def depth_of(config: Any) -> int:
    return int(getattr(config, "num_hidden_layers", 1))


def layer_stack(model: Any) -> torch.nn.ModuleList | None:
    """The one list of its layers. ALBERT has none, since all its layers are the same module."""

    def lists(module: torch.nn.Module) -> list[torch.nn.ModuleList]:
        if isinstance(module, torch.nn.ModuleList):
            return [module] if len(module) == depth_of(model.config) else []
        return [found for child in module.children() for found in lists(child)]

    found = lists(model)
    return found[0] if len(found) == 1 else None


def layer_slots(model: Any, kept: int) -> list[Slot]:
    """Cut it to its first `kept` layers. Without a list of them, it is all but the embeddings."""
    if (stack := layer_stack(model)) is None:
        return _slots_beside(model.get_input_embeddings(), model)
    if kept < len(stack):
        del stack[kept:]
        model.config.num_hidden_layers = kept
    return [(stack, str(number)) for number in range(kept)]


def _slots_beside(embeddings: torch.nn.Module, parent: torch.nn.Module) -> list[Slot]:
    slots = []
    for name, child in parent.named_children():
        if child is embeddings or name in ("embeddings", "pooler") or not list(child.parameters()):
            continue
        slots += (
            _slots_beside(embeddings, child) if embeddings in child.modules() else [(parent, name)]
        )
    return slots

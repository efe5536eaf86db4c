"""Tiny random models of any architecture, and what transformers itself makes of a text."""

import json
import shutil
from pathlib import Path

import torch
import transformers
from safetensors.torch import save_file

SMALL = {
    **{"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4, "head_dim": 8},
    **{"num_key_value_heads": 2, "intermediate_size": 48, "embedding_size": 32},
    **{"max_position_embeddings": 130, "sliding_window": 4},
    **{"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2, "cls_token_id": 0},
}
TWO_KINDS_OF_LAYER = {"layer_types": ["sliding_attention", "full_attention", "sliding_attention"]}
# By name: an architecture, and what sets it apart. Windows and caps are small enough to matter.
VARIANTS = {
    "bart": ("bart", {"decoder_layers": 1, "decoder_attention_heads": 4}),
    "deberta-v3": (
        "deberta-v2",
        {"relative_attention": True, "position_biased_input": False, "position_buckets": 8}
        | {"pos_att_type": ["p2c", "c2p"], "norm_rel_ebd": "layer_norm", "share_att_key": True},
    ),
    "deberta-v2": ("deberta-v2", {"relative_attention": True, "conv_kernel_size": 3}),
    "embeddinggemma": ("gemma3_text", TWO_KINDS_OF_LAYER | {"use_bidirectional_attention": True}),
    "gemma2": ("gemma2", {"attn_logit_softcapping": 0.05}),
    "gemma3_text": ("gemma3_text", TWO_KINDS_OF_LAYER),
    "mamba": ("mamba", {"state_size": 4}),
    "modernbert": ("modernbert", {"local_attention": 4, "sep_token_id": 2}),
    "opt": ("opt", {"word_embed_proj_dim": 16, "ffn_dim": 48}),
    "qwen3-both-ways": ("qwen3", {"is_causal": False}),
    "t5": ("t5", {"d_kv": 8, "d_ff": 48, "num_decoder_layers": 1}),
    "xlm": ("xlm", {"pad_index": 1}),
}


def tiny_config(name, vocabulary, scale):
    if name == "gemma3":  # with eyes, as from 4B up
        eyes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
        eyes |= {"num_attention_heads": 1, "image_size": 28, "patch_size": 14}
        text = tiny_config("gemma3_text", vocabulary, scale)
        return transformers.Gemma3Config(
            text_config=text, vision_config=eyes, mm_tokens_per_image=4
        )
    architecture, own = VARIANTS.get(name, (name, {}))
    usual = transformers.AutoConfig.for_model(architecture)
    known = usual.to_dict().keys() | usual.attribute_map.keys()
    sizes = {k: value for k, value in (SMALL | {"initializer_range": scale}).items() if k in known}
    return transformers.AutoConfig.for_model(architecture, vocab_size=vocabulary, **sizes | own)


def make_base(folder, name, like, scale=0.15):
    """It gets the tokenizer of the model `like`."""
    folder.mkdir(exist_ok=True)
    for path in Path(like).glob("tokenizer*"):
        shutil.copy(path, folder)
    vocabulary = json.loads(Path(like, "config.json").read_bytes())["vocab_size"]
    torch.manual_seed(0)
    transformers.AutoModel.from_config(tiny_config(name, vocabulary, scale)).save_pretrained(folder)
    return str(folder)


def stock_model(folder, **options):
    model = transformers.AutoModel.from_pretrained(folder, attn_implementation="eager", **options)
    return model.encoder if model.config.is_encoder_decoder else model


@torch.no_grad()
def stock_states(model, ids):
    """Each text alone, so with neither padding nor neighbours."""
    return [model(input_ids=torch.tensor(own)[None])[0][0] for own in ids]


def add_sentence_files(folder, pooling, prompts=None, dense=(), **settings):
    """As sentence-transformers saves them. `dense` has each projection's layer and activation."""
    modules = {"": "Transformer", "1_Pooling": "Pooling"}
    files = {"1_Pooling/config.json": pooling}
    files["config_sentence_transformers.json"] = {"prompts": prompts or {}, **settings}
    for number, (linear, activation) in enumerate(dense, 2):
        modules[f"{number}_Dense"] = "Dense"
        files[f"{number}_Dense/config.json"] = {"activation_function": f"torch.nn.{activation}"}
        Path(folder, f"{number}_Dense").mkdir()
        weights = {f"linear.{name}": own for name, own in linear.state_dict().items()}
        save_file(weights, Path(folder, f"{number}_Dense/model.safetensors"))
    modules[f"{len(modules)}_Normalize"] = "Normalize"
    files["modules.json"] = [
        {"path": path, "type": f"sentence_transformers.models.{kind}"}
        for path, kind in modules.items()
    ]
    for name, content in files.items():
        Path(folder, name).parent.mkdir(exist_ok=True)
        Path(folder, name).write_text(json.dumps(content))

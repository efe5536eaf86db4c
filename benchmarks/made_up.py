"""Texts, tokenizers and models for a benchmark that downloads nothing."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pandas as pd
import tokenizers
import torch
import transformers

from emovote.core.devices import pick_device

EMOTIONS = ["fear", "joy"]
FILLER = [f"w{number}" for number in range(12)]
ANSWERS = ["no", "yes", "No", "Yes"]
# Qwen2's tokenizer goes by characters whatever its files say, so it finds one "w" in each word.
WORDS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "w", "rain", "sun", *ANSWERS, *FILLER]
PAD = WORDS.index("[PAD]")
TINY = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 3, "head_dim": 16}
TINY |= {"num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": 512}


def rows(lengths):
    """Texts of about so many words. "rain" means fear, and "sun" joy. Fold 0 has a third."""
    rng = np.random.default_rng(0)
    fear, joy = rng.integers(2, size=(2, len(lengths)))
    texts = [
        " ".join(
            rng.permutation([*rng.choice(FILLER, length), *["rain"] * 2 * f, *["sun"] * 2 * j])
        )
        for length, f, j in zip(lengths, fear, joy, strict=True)
    ]
    table = pd.DataFrame({"text": texts, "language": "eng", "track": "ab", "pool": False})
    for name, values in zip(EMOTIONS, (fear, joy), strict=True):
        table[f"presence_{name}"] = table[f"intensity_{name}"] = values * 1.0
    return table.assign(fold=np.arange(len(texts)) % 3)


def describe_model(folder, architecture, **sizes):
    """Write its settings and a tokenizer, but no weights."""
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token="[PAD]",
        unk_token="[UNK]",
        chat_template="{% for message in messages %}{{ message.content }} {% endfor %}",
    ).save_pretrained(folder)
    config = transformers.AutoConfig.for_model(architecture, pad_token_id=PAD, **sizes)
    config.save_pretrained(folder)
    return config


def tiny_model(folder, architecture, kind=transformers.AutoModel, **sizes):
    config = describe_model(folder, architecture, **TINY | sizes, initializer_range=0.03)
    torch.manual_seed(0)
    kind.from_config(config).save_pretrained(folder)
    return str(folder)


@contextmanager
def random_weights(on_input):
    """Models are built in the place of being read. `on_input` gets all ids that they are given."""

    def build(kind, _, *, config, output_loading_info=False, device_map=None, **options):
        given = {key: options[key] for key in ("dtype", "attn_implementation") if key in options}
        with pick_device():  # a GPU draws the numbers far sooner
            model = kind._from_config(config, **given)
        model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: on_input(ids[0]))
        model = model.eval() if device_map else model.eval().cpu()
        return (model, {"missing_keys": []}) if output_loading_info else model

    with mock.patch.object(transformers.PreTrainedModel, "from_pretrained", classmethod(build)):
        yield

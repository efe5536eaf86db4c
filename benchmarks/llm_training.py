"""In a workspace with splits: one epoch of `smollm`, beside peft's AdaLoRA under `Trainer`.

All sides train the same adapters on the same prompts, so their times compare as real tokens a
second. Ours includes loading the model and writing a checkpoint; the peer's, loading the model.
"""

import math
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
import trainer
from side_by_side import chosen_languages, take_turns

from emovote.core import tables
from emovote.core.devices import pick_dtype
from emovote.core.hub import load_tokenizer
from emovote.core.params import Params
from emovote.members.kinds.llm import PROMPT, Llm, LlmSettings
from emovote.runtime.progress import quiet

TEXTS, HELD_OUT = 384, 4

settings = Params().get("models.llm.smollm", LlmSettings).resolved()
settings = settings.model_copy(update={"epochs": 1})
train = tables.read_split("train")
language = chosen_languages(train, "eng")[0]
rows = train.query("language == @language")[: TEXTS + HELD_OUT]
rows, emotions = rows.assign(fold=np.arange(len(rows)) >= HELD_OUT), tables.emotions_in(rows)
examples = trainer.examples(
    load_tokenizer(settings.model), settings, rows[HELD_OUT:], emotions, PROMPT
)


def ours():
    with tempfile.TemporaryDirectory() as checkpoints, quiet():
        Llm(settings, emotions).fit(rows, 0, Path(checkpoints))


def peer(batch_size=8, attention=None):
    tuned, adalora, steps = {}, settings.adalora, math.ceil(TEXTS / batch_size)
    # Its checkpoint's bfloat16 would be emulated on an older processor, many times slower.
    dtype = pick_dtype("auto", torch.device("cpu"))
    if attention:
        tuned = {"bf16": dtype == torch.bfloat16, "train_sampling_strategy": "group_by_length"}
    model, tokenizer = trainer.classifier(
        settings, emotions, attn_implementation=attention, dtype=dtype
    )
    trainer.train(
        trainer.with_adalora(model, adalora, steps),
        tokenizer,
        examples,
        [trainer.Reallocate()],
        num_train_epochs=1,
        per_device_train_batch_size=batch_size,
        **tuned,
    )


if __name__ == "__main__":
    sides = {"emovote": ours, "Trainer, defaults": peer} | {
        f"Trainer, by length, {attention}, batches of {size}": partial(peer, size, attention)
        for size, attention in ((24, "eager"), (48, "eager"))
    }
    tokens = sum(len(example["input_ids"]) for example in examples)
    seconds, _ = take_turns(f"{language}: {TEXTS} texts, {tokens:,} tokens", sides, rounds=1)
    print(f"  emovote: {tokens / seconds['emovote']:.0f} tokens/s")

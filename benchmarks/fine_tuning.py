"""In a workspace with splits: fine-tuning one fold of `labse_tuned`, beside `Trainer` on every
weight. Each side loads the model, trains on the same rows for as many epochs, and scores dev.

python benchmarks/fine_tuning.py [LANGUAGE ...]

Give it languages with the same emotions: the peer takes a missing label for a no.
"""

import math
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
import trainer
import transformers
from side_by_side import chosen_languages, mean_precision, take_turns

from emovote.core import tables
from emovote.core.devices import pick_dtype
from emovote.core.params import Params
from emovote.members.kinds.encoder import Encoder, EncoderSettings
from emovote.runtime.progress import quiet

TIMED_STEPS = 12  # of the organisers' settings, whose whole run takes half an hour a language

settings = Params().get("models.encoder.labse_tuned", EncoderSettings)
train, dev = (tables.read_split(split) for split in ("train", "dev"))
languages = chosen_languages(train, "rus")
train, dev = (rows.query("language in @languages") for rows in (train, dev))
dev, taught, emotions = (
    dev.query("track == 'a'"),
    train.query("fold > 0"),
    tables.emotions_in(train),
)


def ours(**changes):
    member = Encoder(settings.model_copy(update=changes), emotions)
    with tempfile.TemporaryDirectory() as checkpoints, quiet():
        member.fit(train, 0, Path(checkpoints))
        return member.score(dev)[..., 0]


def peer(batch_size, learning_rate):
    model, tokenizer = trainer.classifier(settings, emotions, attn_implementation="eager")
    examples = partial(trainer.examples, tokenizer, settings, emotions=emotions)
    fitted = trainer.train(
        model,
        tokenizer,
        examples(taught),
        num_train_epochs=settings.epochs,
        per_device_train_batch_size=batch_size,
        learning_rate=learning_rate,
        warmup_steps=settings.warmup,
        bf16=pick_dtype("auto", torch.device("cpu")) == torch.bfloat16,
        train_sampling_strategy="group_by_length",
    )
    fitted.args.train_sampling_strategy = "sequential"  # or it would reorder dev too
    return fitted.predict(examples(dev)).predictions


class Clock(transformers.TrainerCallback):
    def __init__(self):
        self.ends = []

    def on_step_end(self, *_, **__):
        self.ends.append(time.perf_counter())


def organisers():
    """The seconds that float32 and batches of 8 would take, from a few warm steps."""
    model, tokenizer = trainer.classifier(settings, emotions)
    examples = trainer.examples(tokenizer, settings, taught, emotions)
    clock = Clock()
    trainer.train(model, tokenizer, examples, [clock], max_steps=TIMED_STEPS + 2)
    return (
        (clock.ends[-1] - clock.ends[1])
        / TIMED_STEPS
        * math.ceil(len(taught) / 8)
        * settings.epochs
    )


if __name__ == "__main__":
    sides = {
        "emovote": ours,
        "Trainer, batches of 32 at 1e-4": partial(peer, 32, 1e-4),
        "emovote, whole weights": partial(ours, rank=0, batch_size=2048, learning_rate=1e-4),
        "Trainer, batches of 64 at 1e-4": partial(peer, 64, 1e-4),
    }
    title = f"{', '.join(languages)}: {len(taught):,} texts, {settings.epochs} epochs"
    seconds, results = take_turns(title, sides, rounds=1)
    for name, scores in results.items():
        print(f"  {name}: dev average precision {mean_precision(dev, emotions, scores):.3f}")
    slow = organisers()
    print(f"  The organisers' settings, projected: {slow:.0f} s, {slow / seconds['emovote']:.1f}x")

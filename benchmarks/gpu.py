"""Check the neural members on this machine's GPU, then time their training beside `Trainer`.

python benchmarks/gpu.py [--tiny]

It needs no download, data or DVC: the texts are made up, and the weights are random. Each side
trains for two epochs, and the second is timed from the end of its first step.
"""

import argparse
import contextlib
import io
import math
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import gpu_checks
import made_up
import numpy as np
import torch
import trainer
import transformers
from torch.optim.optimizer import register_optimizer_step_post_hook

from emovote.core import devices
from emovote.core.hub import load_tokenizer
from emovote.members.contract.member import member_type
from emovote.members.training.loop import Checkpoint
from emovote.runtime.errors import EmovoteError, plain_errors

HELD_OUT = 2
LARGEST = "Qwen2.5-32B"
# By name: the catalogue's entry, the steps in an epoch, the goal, and the published shape.
MODELS = {
    "XLM-R large": (
        ("encoder", "xlmr_large", 48, "at least 2x"),
        {"architecture": "xlm-roberta", "hidden_size": 1024, "intermediate_size": 4096}
        | {"num_hidden_layers": 24, "num_attention_heads": 16, "vocab_size": 250002}
        | {"max_position_embeddings": 514, "type_vocab_size": 1},
    ),
    "Gemma-2-9B": (
        ("llm", "gemma_9b", 20, "at least 1.5x"),
        {"architecture": "gemma2", "hidden_size": 3584, "intermediate_size": 14336}
        | {"num_hidden_layers": 42, "num_attention_heads": 16, "num_key_value_heads": 8}
        | {"head_dim": 256, "vocab_size": 256000},
    ),
    LARGEST: (
        ("llm", "qwen_32b", 2, "that a step of the longest texts fits 80 GB"),
        {"architecture": "qwen2", "hidden_size": 5120, "intermediate_size": 27648}
        | {"num_hidden_layers": 64, "num_attention_heads": 40, "num_key_value_heads": 8}
        | {"vocab_size": 152064},
    ),
}


class Meter:
    """Counts the real tokens and the seconds of the second epoch, then ends the training."""

    class Finished(Exception):
        pass

    def __init__(self, steps):
        self.steps, self.taken, self.ids = steps, 0, []
        self.device = devices.pick_device()

    def after_step(self, *_):
        self.taken += 1
        if self.taken not in (self.steps + 1, 2 * self.steps):
            return
        if self.device.type != "cpu":
            torch.accelerator.synchronize()
        if self.taken == 2 * self.steps:
            self.seconds = time.perf_counter() - self.start
            raise self.Finished
        if self.device.type == "cuda":
            torch.cuda.reset_peak_memory_stats()
        self.ids.clear()
        self.start = time.perf_counter()

    def measure(self, train):
        """Tokens a second, and GB at the peak, which only CUDA counts."""
        devices.give_back_memory(self.device)
        with (
            made_up.random_weights(self.ids.append),
            register_optimizer_step_post_hook(self.after_step),
            contextlib.suppress(self.Finished),
            devices.memory_explained(),
            silenced(),
        ):
            train()
        tokens = sum(int((ids != made_up.PAD).sum()) for ids in self.ids)
        peak = torch.cuda.max_memory_allocated() / 1e9 if self.device.type == "cuda" else None
        return tokens / self.seconds, peak


@contextlib.contextmanager
def silenced():
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        yield


def ours(kind, settings, rows):
    # A checkpoint is written outside the timed steps, and these would take many GB.
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(Checkpoint, "save"):
        member_type(kind)(settings, made_up.EMOTIONS).fit(rows, 0, Path(folder))


def peer(kind, settings, examples, steps, recompute, parts):
    device = devices.pick_device()
    dtype = devices.pick_dtype(settings.precision, device)
    loading = {"dtype": torch.float32 if kind == "encoder" else dtype, "device_map": {"": device}}
    capped = "gemma2" in settings.model  # the fused attention cannot cap its scores
    model, tokenizer = trainer.classifier(
        settings, made_up.EMOTIONS, attn_implementation="eager" if capped else "sdpa", **loading
    )
    if recompute:
        model.activation_checkpointing_enable({"use_reentrant": False})
    if kind == "encoder":
        model.base_model.embeddings.requires_grad_(False)  # as ours are
    else:
        model.config.use_cache = False
        model = trainer.with_adalora(model, settings.adalora, steps * settings.epochs)
    trainer.train(
        model,
        tokenizer,
        examples,
        [trainer.Reallocate()] if kind == "llm" else None,
        num_train_epochs=settings.epochs,
        per_device_train_batch_size=math.ceil(len(examples) / steps / parts),
        gradient_accumulation_steps=parts,
        learning_rate=settings.learning_rate,
        bf16=dtype == torch.bfloat16,
        fp16=dtype == torch.float16,
        optim="adamw_torch_fused",
        train_sampling_strategy="group_by_length",
    )


def made_up_work(kind, settings, steps, longest):
    """Rows that make an epoch of `steps`, and the peer's form of those that are trained on."""
    most = HELD_OUT + steps * settings.batch_size // (8 if settings.batch_unit == "tokens" else 1)
    words = np.random.default_rng(0).lognormal(np.log(24), 0.6, most).astype(int)
    rows = made_up.rows(np.full(most, settings.max_tokens) if longest else words)
    prefix = member_type(kind)(settings, made_up.EMOTIONS).prefix
    tokenizer = load_tokenizer(settings.model)
    examples = trainer.examples(tokenizer, settings, rows[HELD_OUT:], made_up.EMOTIONS, prefix)
    by_tokens = settings.batch_unit == "tokens"
    costs = np.cumsum([len(own["input_ids"]) if by_tokens else 1 for own in examples])
    texts = int((costs <= steps * settings.batch_size).sum()) // steps * steps
    rows = rows[: HELD_OUT + texts]
    return rows.assign(fold=(np.arange(len(rows)) >= HELD_OUT) * 1), examples[:texts]


def compare(name, folder, tiny):
    (kind, entry, steps, goal), shape = MODELS[name]
    folder = folder / shape["architecture"]
    made_up.describe_model(folder, **shape | (made_up.TINY if tiny else {}))
    entry = gpu_checks.CATALOGUE[kind][entry] | {"model": str(folder), "folds": 1}
    entry["long_texts"] = "start"  # as the peer reads
    if tiny:
        steps, entry = min(steps, 3), entry | {"max_tokens": 32, "precision": "auto"}
        entry["batch_size"] = int(entry["batch_size"]) // 4
    settings = member_type(kind).settings_type(**entry)
    print(f"\n{name}: " + ("tiny, so its speed says nothing." if tiny else f"the goal is {goal}."))
    devices.give_back_memory(device := devices.pick_device())  # cycles still hold the last model
    if name == LARGEST and device.type == "cuda":  # or the passes would grow to fill a larger card
        whole = torch.cuda.get_device_properties().total_memory
        torch.cuda.set_per_process_memory_fraction(min(1.0, 80e9 / whole))
    try:
        settings.check_resources()
    except EmovoteError as error:
        return print(f"  Skipped: {str(error).replace(settings.model, 'it')}")
    rows, examples = made_up_work(kind, settings, steps, longest=name == LARGEST)
    mean = np.mean([len(own["input_ids"]) for own in examples])
    print(f"  A step has {len(examples) // steps} texts, of {mean:.0f} tokens on average.")
    our_speed = report("emovote", steps, partial(ours, kind, settings, rows))
    for recompute, parts in ((False, 1), (True, 1), (True, 8)):
        side = "Trainer" + ", recomputing" * recompute + f", in {parts} parts" * (parts > 1)
        train = partial(peer, kind, settings, examples, steps, recompute, parts)
        if speed := report(side, steps, train):
            return print(f"  emovote is {our_speed / speed:.2f}x as fast.")


def report(side, steps, train):
    try:
        speed, peak = Meter(steps).measure(train)
    except devices.OutOfMemory:
        print(f"  {side:<36}ran out of memory", flush=True)
        return 0
    memory = "" if peak is None else f"{peak:8.1f} GB at the peak"
    print(f"  {side:<36}{speed:10,.0f} tokens/s{memory}", flush=True)
    return speed


def run_checks():
    failed = 0
    for name, (check, *given) in gpu_checks.CHECKS.items():
        with tempfile.TemporaryDirectory() as folder, silenced():
            passed, found = check(Path(folder), *given)
        print(f"  {'ok' if passed else 'FAILED':<8}{name:<32}{found}", flush=True)
        failed += not passed
    return failed


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tiny", action="store_true", help="tiny models, which a CPU can run")
    tiny, start = parser.parse_args(arguments).tiny, time.perf_counter()
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ.pop("EMOVOTE_SCHEDULER", None)
    # With several cards in sight, `Trainer` would use them all.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    transformers.logging.disable_progress_bar()
    devices.try_device(device := devices.pick_device())
    if device.type == "cpu" and not tiny:
        raise EmovoteError("torch finds no GPU here. For the same steps on a CPU, add --tiny.")
    print(f"On {devices.describe(device)}, with torch {torch.__version__}.\n\nScores")
    failed = run_checks()
    with tempfile.TemporaryDirectory() as folder:
        for name in MODELS:
            compare(name, Path(folder), tiny)
    print(f"\n{failed} checks failed. It took {time.perf_counter() - start:.0f} s.")
    return failed


if __name__ == "__main__":
    with plain_errors():
        sys.exit(main())

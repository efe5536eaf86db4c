"""In a finished `cpu` workspace with the student `small`: `emovote predict` with it, beside its
teacher and the tuned `pipeline` of labelling.py.

python benchmarks/student.py [start] [short] [mixed] [long]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import pandas as pd
import torch

from emovote.core import tables
from emovote.exporting.costs import megabytes

STUDENT, TEACHER = "model-small", "model"
ENVIRONMENT = os.environ | {"EMOVOTE_DEVICE": "cpu"}
# A small process starts it, since a child's peak memory counts from its parent's.
WATCHED = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
"""
SLOW_SHARE = 12  # the slow sides label this much less of each input
JOINED = 12  # texts in a long one


def predict(model, *arguments):
    """Seconds, and peak megabytes."""
    command = [sys.executable, "-c", WATCHED, "emovote", "predict", "--model", model, *arguments]
    return tuple(map(float, subprocess.check_output(command, env=ENVIRONMENT).split()))


@cache
def cold_start(model):
    runs = [predict(model, "--text", "What a day!") for _ in range(5 if model == STUDENT else 3)]
    return statistics.median(seconds for seconds, _ in runs), max(peak for _, peak in runs)


def through_predict(model, texts):
    """CSV to CSV, with the languages not given. Texts a second after the start, and peak memory."""
    with tempfile.TemporaryDirectory() as scratch:
        given = Path(scratch, "texts.csv")
        texts.to_frame("text").to_csv(given, index=False)
        seconds, peak = predict(model, given, "-o", Path(scratch, "labelled.csv"))
    return len(texts) / (seconds - cold_start(model)[0]), peak


def through_pipeline(texts):
    """Warm, with no files, at the better of two batch sizes. It reads 128 tokens of a text."""
    from labelling import base, pipeline

    classify, rates = pipeline(base.dtype), []
    classify(texts[:16].to_frame("text"))
    for size, half in ((16, texts[::2]), (48, texts[1::2])):
        start = time.perf_counter()
        classify(half.to_frame("text"), by_tokens=True, batch_size=size)
        rates.append(len(half) / (time.perf_counter() - start))
    return max(rates)


def inputs():
    """No text comes twice, since a model would score it once."""
    rows = pd.concat(tables.read_splits().values()).drop_duplicates("text")
    rows = rows.sample(frac=1, random_state=0).reset_index(drop=True)
    documents = rows.groupby(["language", rows.groupby("language").cumcount() // JOINED])["text"]
    texts = rows["text"]
    return {
        "short": texts[texts.str.len() <= texts.str.len().median()],
        "mixed": texts,
        "long": documents.agg("\n".join).sample(frac=1, random_state=0),
    }


def compare(title, texts):
    few = texts[: len(texts) // SLOW_SHARE]
    before, teacher = through_predict(STUDENT, texts), through_predict(TEACHER, few)
    peer, after = through_pipeline(few), through_predict(STUDENT, texts)
    ours = statistics.harmonic_mean([before[0], after[0]])
    print(f"\n{title}: {len(texts):,} texts of {texts.str.len().mean():.0f} characters")
    print(f"  the student {ours:9,.1f} texts/s, {max(before[1], after[1]):,.0f} MB")
    print(
        f"  its teacher {teacher[0]:9,.1f} texts/s, {teacher[1]:,.0f} MB{ours / teacher[0]:8.1f}x"
    )
    print(f"  pipeline    {peer:9,.1f} texts/s{ours / peer:18.1f}x", flush=True)


def main(parts):
    features = torch.cpu.get_capabilities()
    has_vnni = features.get("avx_vnni") or features.get("avx512_vnni")
    print(f"{os.cpu_count()} cores, {'with' if has_vnni else 'without'} VNNI")
    given = inputs()
    for part in parts or ["start", *given]:
        if part != "start":
            compare(part, given[part])
            continue
        for model in (STUDENT, TEACHER):
            (seconds, peak), size = cold_start(model), megabytes(Path(model))
            print(
                f"{model}: {size:,.0f} MB on disk; one text in {seconds:.2f} s and {peak:,.0f} MB"
            )


if __name__ == "__main__":
    main(sys.argv[1:])

"""From `emovote init` to a model, on random draws of a table with one label a text.

python benchmarks/few_labels.py FOLDER ROWS [--start-from MODEL] [--seeds 0 1] [--setfit] [--flip]

FOLDER has train.csv and test.csv, with the columns text and label. `--setfit` times SetFit on the
same draws. `--flip` makes 5% of the labels wrong, and looks for them in the list of doubtful ones.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

import emovote

MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
FLIPPED = 0.05


@contextmanager
def cpu_seconds(result, name):
    before = sum(os.times()[:4])
    yield
    result[name] = sum(os.times()[:4]) - before


def train(rows, start, folder):
    rows.to_csv(folder / "rows.csv", index_label="id")
    options = ["--start-from", start.resolve()] if start else []
    init = ["emovote", "init", "w", "--data", "rows.csv", *options]
    subprocess.run(init, cwd=folder, stdout=sys.stderr, check=True)
    subprocess.run(["dvc", "repro"], cwd=folder / "w", stdout=sys.stderr, check=True)
    return folder / "w"


def setfit(rows, seed):
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(MINILM)
    with tempfile.TemporaryDirectory() as scratch:
        arguments = TrainingArguments(
            scratch, num_iterations=20, seed=seed, save_strategy="no", report_to="none"
        )
        Trainer(model, arguments, train_dataset=Dataset.from_pandas(rows)).train()
    return model


def flip(rows, rng):
    """Returns the ids of those that it changed."""
    wrong = rng.choice(rows.index, int(FLIPPED * len(rows)), replace=False)
    names = set(rows["label"])
    rows.loc[wrong, "label"] = [rng.choice(sorted(names - {own})) for own in rows["label"][wrong]]
    return wrong


def draw(options, seed, pool, test):
    rows, result = pool.sample(options.rows, random_state=seed), {}
    wrong = flip(rows, np.random.default_rng(seed)) if options.flip else None
    if options.flip:  # with splits of its own, so that every drawn row is a training label
        others = pool.drop(rows.index).sample(100, random_state=seed)
        rows = pd.concat([rows.assign(split="train"), others.assign(split=["dev", "test"] * 50)])
    with tempfile.TemporaryDirectory() as scratch:
        with cpu_seconds(result, "CPU seconds"):
            workspace = train(rows, options.start_from, Path(scratch))
        if options.flip:
            listed = pd.read_excel(workspace / "doubtful-labels.xlsx", engine="calamine")["id"]
            first = set(listed[: options.rows // 10].astype(int))
            return result | {"in the top tenth": np.mean([own in first for own in wrong])}
        found = emovote.load(workspace / "model").predict(test["text"])["predicted"]
    result["macro-F1"] = f1_score(test["label"], found.fillna("").astype(str), average="macro")
    if options.setfit:
        with cpu_seconds(result, "SetFit's CPU seconds"):
            peer = setfit(rows, seed)
        found = peer.predict(test["text"].tolist())
        result["SetFit's macro-F1"] = f1_score(test["label"], found, average="macro")
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", type=int)
    parser.add_argument("--start-from", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--setfit", action="store_true")
    parser.add_argument("--flip", action="store_true")
    options = parser.parse_args()
    pool, test = (pd.read_csv(options.folder / f"{split}.csv") for split in ("train", "test"))
    results = []
    for seed in options.seeds:
        results.append(draw(options, seed, pool, test))
        print(f"Draw {seed}: {results[-1]}", flush=True)
    print(pd.DataFrame(results).mean().round(3).to_string())

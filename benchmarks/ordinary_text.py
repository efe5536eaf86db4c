"""In a finished workspace of the task: its model on text that is unlike the task's.

python benchmarks/ordinary_text.py [dev|test] [model-small] [documents] [plain] [unseen] [known]

It needs EMOVOTE_MIRROR. plain_lines.txt is model-labelled, and no member has trained on it.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import emovote
from emovote.core.scoring import f1, macro

DOCUMENTS, NEUTRAL_TEXTS, UNSEEN_TEXTS = 200, 14, 600
UNSEEN = ["ind", "jav", "xho", "zul", "deu", "esp", "mar", "swe", "ukr"]


def read(split, language):
    mirror = Path(os.environ["EMOVOTE_MIRROR"])
    path = next(iter(sorted(mirror.glob(f"track_[ac]/{split}/{language}.csv"))))
    rows = pd.read_csv(path, na_filter=False).set_index("text")
    return rows.drop(columns="id").sample(frac=1, random_state=0)


def score(found, gold):
    """A label that the model leaves blank counts as a no."""
    return macro(f1(gold.to_numpy(float), found[gold.columns].fillna(0).to_numpy(float)))


def documents(model, split):
    """One text at a random place among neutral ones, joined by spaces."""
    rng, results = np.random.default_rng(0), {}
    for language in ("rus", "hin", "eng"):
        rows = read(split, language)
        gold, neutral = rows[:DOCUMENTS], rows.index[rows.sum(axis=1) == 0]
        joined = [
            " ".join(rng.permutation([text, *rng.choice(neutral, NEUTRAL_TEXTS)]))
            for text in gold.index
        ]
        results[language] = {
            "alone": score(model.predict(gold.index, language), gold),
            "in a document": score(model.predict(joined, language), gold),
        }
    return results


def plain(model, split):
    """The share that get an emotion: each line, and documents of many."""
    lines = Path(__file__).with_name("plain_lines.txt").read_text("utf-8").splitlines()
    rng, shares = np.random.default_rng(0), {}
    for count in (1, 15, 45):
        texts = ["\n".join(rng.permutation(lines)[:count]) for _ in range(40)]
        found = model.predict(lines if count == 1 else texts, "eng")
        shares[f"{count} lines"] = (found.sum(axis=1) > 0).mean()
    return {"eng": shares}


def unseen(model, split):
    results = {}
    for language in UNSEEN:
        gold = read(split, language)[:UNSEEN_TEXTS]
        named = model.predict(gold.index, language)
        unnamed = model.predict(gold.index, scores=True)
        results[language] = {
            "named": score(named, gold),
            "not named": score(unnamed, gold),
            "noticed": (unnamed["assumed_language"] == "unseen").mean(),
        }
    return results


def known(model, split):
    """The share of its own languages' texts that it calls unseen."""
    results = {}
    for language in model.languages():
        found = model.predict(read(split, language).index[:UNSEEN_TEXTS], scores=True)
        results[language] = {"called unseen": (found["assumed_language"] == "unseen").mean()}
    return results


if __name__ == "__main__":
    split, *chosen = sys.argv[1:] or ["test"]
    model = emovote.load(chosen.pop(0) if chosen and chosen[0].startswith("model") else "model")
    for part in (documents, plain, unseen, known):
        if part.__name__ in chosen or not chosen:
            table = pd.DataFrame(part(model, split))
            print(
                f"\n{part.__name__}\n{table.assign(mean=table.mean(axis=1)).round(3)}", flush=True
            )

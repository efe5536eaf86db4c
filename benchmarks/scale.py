"""How time and memory grow: `lexical` on 50,000 and 500,000 short texts, and `predict` on
100,000 and 1,000,000. The texts are made up, with Zipf's law for their words. Linux and macOS.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

LABELS = ["anger", "disgust", "fear", "joy", "sadness", "surprise"]
WORDS = 200_000


def make_table(rows, seed):
    language = np.random.default_rng(0)
    syllables = [a + b for a in "bdfghklmnprstvwz" for b in ("a", "e", "i", "o", "u", "an", "er")]
    lengths = (
        1 + np.log10(np.arange(1, WORDS + 1)).astype(int) // 2 + language.integers(2, size=WORDS)
    )
    words = np.array(["".join(language.choice(syllables, size)) for size in lengths], dtype=object)
    effects = language.normal(size=(WORDS, len(LABELS))) * (language.random((WORDS, 1)) < 0.2)

    rng, odds = np.random.default_rng(seed), 1 / np.arange(3, WORDS + 3)
    sizes = rng.integers(6, 24, rows)
    drawn = rng.choice(WORDS, sizes.sum(), p=odds / odds.sum())
    starts = sizes.cumsum() - sizes
    strength = np.add.reduceat(effects[drawn], starts) + rng.normal(size=(rows, len(LABELS)))
    table = pd.DataFrame((strength > np.quantile(strength, 0.8, axis=0)) * 1, columns=LABELS)
    return table.assign(text=[" ".join(own) for own in np.split(words[drawn], starts[1:])])


def measure(folder, *command):
    """Seconds, and the peak memory of its largest process in GB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def write_table(path, rows, seed, columns):
    """In a process of its own, since a child's peak memory starts at its parent's."""
    measure(".", sys.executable, __file__, path, str(rows), str(seed), *columns)


def compare(what, results):
    for rows, (seconds, memory) in results.items():
        print(f"{what}, {rows:,} rows: {seconds:.0f} s, {memory:.2f} GB")
    (time_small, memory_small), (time_large, memory_large) = results.values()
    print(
        f"  {time_large / time_small:.1f}x the time, {memory_large / memory_small:.2f}x the memory"
    )


def main(folder):
    trained, labelled = {}, {}
    for rows in (50_000, 500_000):
        write_table(folder / "data.csv", rows, 1, ["text", *LABELS])
        steps = [
            measure(
                folder, "emovote", "init", f"{rows}", "--profile", "lexical", "--data", "data.csv"
            ),
            measure(folder / f"{rows}", "dvc", "repro"),
        ]
        trained[rows] = sum(seconds for seconds, _ in steps), max(memory for _, memory in steps)
    compare("init and dvc repro", trained)
    for rows in (100_000, 1_000_000):
        write_table(folder / "new.csv", rows, 2, ["text"])
        command = ["emovote", "predict", "--model", "50000/model", "new.csv", "-o", "out.csv"]
        labelled[rows] = measure(folder, *command)
    compare("predict", labelled)


if __name__ == "__main__":
    if sys.argv[1:]:
        path, rows, seed, *columns = sys.argv[1:]
        make_table(int(rows), int(seed))[columns].to_csv(path, index=False)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))

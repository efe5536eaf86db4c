"""What the benchmarks share: their languages, taking turns, and a score."""

import contextlib
import io
import os
import sys
import time

import numpy as np
from sklearn.metrics import average_precision_score

from emovote.core import tables

os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "EMOVOTE_DEVICE": "cpu"}  # as the peers are


def chosen_languages(train, usual):
    """Those on the command line; or else the `usual` one, or the first that the workspace has."""
    present = sorted(set(train["language"]))
    if missing := [name for name in sys.argv[1:] if name not in present]:
        sys.exit(f"This workspace has no {missing[0]}. It has {', '.join(present)}.")
    return sys.argv[1:] or [usual if usual in present else present[0]]


def take_turns(title, sides, rounds=2):
    """Run every side in turn, and print its mean time as a multiple of the first side's.

    Returns the seconds and the last results, by side.
    """
    seconds, results = dict.fromkeys(sides, 0.0), {}
    for _ in range(rounds):
        for name, side in sides.items():
            start = time.perf_counter()
            with contextlib.redirect_stdout(io.StringIO()):
                results[name] = side()
            seconds[name] += (time.perf_counter() - start) / rounds
    print(f"\n{title}")
    for name, spent in seconds.items():
        print(f"  {name:<56}{spent:8.1f} s{spent / next(iter(seconds.values())):8.2f}x", flush=True)
    return seconds, results


def mean_precision(rows, emotions, presence):
    """Track A's average precision, averaged over every language's emotions."""
    gold, found = tables.values(rows, "a", emotions), []
    for own in rows.groupby("language").indices.values():
        for truth, scores in zip(gold[own].T, presence[own].T, strict=True):
            if np.nansum(truth):
                known = ~np.isnan(truth)
                found.append(average_precision_score(truth[known], scores[known]))
    return np.mean(found)

"""Score every system's labels, in one long table that all reports are made from."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import compress

import numpy as np
import pandas as pd

from emovote.core.scoring import METRIC, constant_columns
from emovote.core.tables import in_track, values
from emovote.runtime.progress import progress

COLUMNS = ["track", "split", "system", "language", "emotion", "score", "constant"]


def unscorable(track: str, gold: np.ndarray) -> np.ndarray:
    """The labels on which even a perfect model scores 0: no positives, or in Track B no variety."""
    return METRIC[track](gold, gold) == 0


def counted_cells(track: str, gold: np.ndarray, official: bool) -> np.ndarray:
    """The gold labels that a mean is over, with the rest unknown. The task counts them all."""
    return gold if official else np.where(unscorable(track, gold), np.nan, gold)


def score_split(
    track: str,
    split: str,
    gold: pd.DataFrame,
    labels: pd.DataFrame,
    emotions: dict[str, list[str]],
    official: bool,
) -> pd.DataFrame:
    """One row per system, language and emotion that has gold labels and answers.

    Unless the metric is the task's `official` one, an unscorable label's score is NaN.
    """
    gold = gold[in_track(gold, track)].set_index(["language", "id"]).sort_index()
    groups = labels.groupby(["system", "language"], sort=False)
    records = []
    with (
        _metric(track, official) as metric,
        progress(f"Scoring Track {track.upper()}, {split}", groups.ngroups, "tables") as bar,
    ):
        for (system, language), part in groups:
            own = emotions[str(language)]
            truth = values(gold.loc[language].loc[part["id"]], track, own)
            given = values(part, track, own)
            scores = metric(counted_cells(track, truth, official), given)
            answered = (~np.isnan(truth + given)).any(axis=0)
            cells = zip(own, scores, constant_columns(truth, given), strict=True)
            records += [(track, split, system, language, *c) for c in compress(cells, answered)]
            bar.update()
    return pd.DataFrame(records, columns=COLUMNS)


@contextmanager
def _metric(track: str, official: bool) -> Iterator[Callable[[np.ndarray, np.ndarray], np.ndarray]]:
    if not official:
        yield METRIC[track]
        return
    # Importing `evaluate` takes seconds, which a user's table need not wait for.
    from emovote.reporting.official import TaskMetric

    with tempfile.TemporaryDirectory() as scratch:
        metric = TaskMetric(track, keep_in_memory=True, cache_dir=scratch)
        yield lambda gold, given: metric.compute(
            references=gold.tolist(), predictions=given.tolist()
        )["scores"]

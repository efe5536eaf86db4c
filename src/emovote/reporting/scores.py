"""Score every system's labels, in one long table that all reports are made from."""

import tempfile

import numpy as np
import pandas as pd

from emovote.core.tables import values
from emovote.reporting.official import TaskMetric
from emovote.runtime.progress import progress

COLUMNS = ["track", "split", "system", "language", "emotion", "score", "constant"]


def score_split(
    track: str, split: str, gold: pd.DataFrame, labels: pd.DataFrame, emotions: dict[str, list[str]]
) -> pd.DataFrame:
    """One row per system, language and emotion that has gold labels and answers."""
    gold = gold[gold["track"] == track].set_index(["language", "id"]).sort_index()
    groups = labels.groupby(["system", "language"], sort=False)
    records = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        progress(f"Scoring Track {track.upper()}, {split}", groups.ngroups, "tables") as bar,
    ):
        metric = TaskMetric(track, keep_in_memory=True, cache_dir=scratch)
        for (system, language), part in groups:
            own = emotions[str(language)]
            result = metric.compute(
                references=values(gold.loc[language].loc[part["id"]], track, own).tolist(),
                predictions=values(part, track, own).tolist(),
            )
            records += [
                (track, split, system, language, *cell)
                for cell in zip(own, result["scores"], result["constant"], strict=True)
                if not np.isnan(cell[1])
            ]
            bar.update()
    return pd.DataFrame(records, columns=COLUMNS)

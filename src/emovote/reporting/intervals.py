"""95% intervals, by resampling each language's rows. All systems share the resamples."""

from typing import Any

import numpy as np
import pandas as pd

from emovote.data.outputs import VOTE
from emovote.data.tables import values

RESAMPLES = 1000
ROWS_AT_ONCE = 4096
MEAN = "*"  # in the place of a language


def resampled_scores(
    track: str, gold: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The metric of each system's `labels`: (1 + resamples, systems), first on the rows as given.

    Both metrics are made of sums over rows, so a resample is one row of a matrix product.
    """
    rows = len(gold)
    times = np.ones((1 + RESAMPLES, rows), dtype=np.uint8)
    for resample in times[1:]:
        resample[:] = np.bincount(rng.integers(rows, size=rows), minlength=rows)
    total: Any = 0
    for start in range(0, rows, ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        known = ~np.isnan(gold[part] + labels[:, part])
        x, y = np.where(known, gold[part], 0), np.where(known, labels[:, part], 0)
        terms = np.stack([known, x, y, x * y, *([x * x, y * y] if track == "b" else [])])
        sums = np.tensordot(times[:, part].astype(np.float32), terms.astype(np.float32), (1, 2))
        total = total + sums.astype(np.float64)
    n, x, y, xy, *squares = np.moveaxis(total, 1, 0)
    if track == "a":
        scores = 2 * xy / np.maximum(x + y, 1)
    else:
        spread = np.sqrt((n * squares[0] - x * x) * (n * squares[1] - y * y))
        scores = (n * xy - x * y) / np.where(spread > 0, spread, np.inf)
    scored = (n > 0).sum(axis=-1)
    return scores.sum(axis=-1) / np.where(scored, scored, np.nan)


def bootstrap(
    track: str,
    gold: pd.DataFrame,
    labels: pd.DataFrame,
    emotions: dict[str, list[str]],
    best_member: str,
) -> pd.DataFrame:
    """Each system's mean, the vote in each language, and its gain over the `best_member`."""
    rng, systems = np.random.default_rng(0), list(labels["system"].unique())
    draws = {}
    for language, own in labels.groupby("language", sort=False):
        rows = gold[(gold["track"] == track) & (gold["language"] == language)]
        truth = values(rows, track, emotions[str(language)])
        given = values(own, track, emotions[str(language)]).reshape(len(systems), *truth.shape)
        if (labelled := ~np.isnan(truth).all(axis=1)).any():
            scores = resampled_scores(track, truth[labelled], given[:, labelled], rng)
            draws[language] = pd.DataFrame(scores, columns=systems)
    if not draws:
        return pd.DataFrame()
    table = pd.concat(draws)
    table[f"{VOTE} over {best_member}"] = table[VOTE] - table[best_member]
    means = table.groupby(level=1).mean()  # over the languages that a system serves
    series = {(system, MEAN): means[system] for system in means}
    series |= {(VOTE, str(language)): own[VOTE] for language, own in draws.items()}
    return pd.DataFrame(
        [(*key, own[0], *own[1:].quantile([0.025, 0.975])) for key, own in series.items()],
        columns=["system", "language", "score", "low", "high"],
    ).dropna()

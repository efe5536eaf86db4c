"""95% intervals, from random weights on each language's rows, which all systems share.

Scores get a Bayesian bootstrap, since drawing rows again would often lose a rare label's few
positives, score that label 0, and put the whole interval too low. The vote's gain gets rows drawn
again (Poisson weights), or a single row in its favour would make it real.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from emovote.core.tables import values
from emovote.ensemble.outputs import VOTE
from emovote.reporting.scores import counted_cells

RESAMPLES = 1000
ROWS_AT_ONCE = 1024
MEAN = "*"  # in the place of a language
COLUMNS = ["system", "language", "score", "low", "high"]


def resampled_scores(
    track: str, gold: np.ndarray, labels: np.ndarray, draw: Callable[..., np.ndarray]
) -> np.ndarray:
    """The metric of each system's `labels`: (1 + resamples, systems), first on the rows as given.

    Both metrics are made of sums over rows, so a resample is one row of a matrix product.
    """
    total: Any = 0
    for start in range(0, len(gold), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        known = ~np.isnan(gold[part] + labels[:, part])
        x, y = np.where(known, gold[part], 0), np.where(known, labels[:, part], 0)
        terms = np.stack([known, x, y, x * y, *([x * x, y * y] if track == "b" else [])])
        weights = np.insert(draw(size=(known.shape[1], RESAMPLES)), 0, 1, axis=1)
        total = total + np.tensordot(weights, terms, (0, 2))
    n, x, y, xy, *squares = np.moveaxis(total, 1, 0)
    if track == "a":
        scores = 2 * xy / np.where(x + y > 0, x + y, np.inf)
    else:
        spreads = np.stack([n * squares[0] - x * x, n * squares[1] - y * y])
        varies = (spreads > 1e-11 * n * n).all(axis=0)  # by more than rounding
        scores = (n * xy - x * y) / np.sqrt(np.where(varies, spreads.prod(axis=0), np.inf))
    scored = (n > 0).sum(axis=-1)
    return scores.sum(axis=-1) / np.where(scored, scored, np.nan)


def bootstrap(
    track: str,
    gold: pd.DataFrame,
    labels: pd.DataFrame,
    emotions: dict[str, list[str]],
    best_member: str,
    official: bool,
) -> pd.DataFrame:
    """Each system's mean, the vote in each language, and its gain over the `best_member`."""
    rng, systems = np.random.default_rng(0), list(labels["system"].unique())
    draws = {}
    for language, own in labels.groupby("language", sort=False):
        rows = gold[(gold["track"] == track) & (gold["language"] == language)]
        truth = counted_cells(track, values(rows, track, emotions[str(language)]), official)
        given = values(own, track, emotions[str(language)]).reshape(len(systems), *truth.shape)
        if (labelled := ~np.isnan(truth).all(axis=1)).any():
            truth, given = truth[labelled], given[:, labelled]
            scores = resampled_scores(track, truth, given, rng.exponential)
            pair = given[[systems.index(VOTE), systems.index(best_member)]]
            vote, member = resampled_scores(track, truth, pair, rng.poisson).T
            draws[language] = pd.DataFrame(scores, columns=systems)
            draws[language][f"{VOTE} over {best_member}"] = vote - member
    if not draws:
        return pd.DataFrame(columns=COLUMNS).astype(dict.fromkeys(COLUMNS[2:], float))
    table = pd.concat(draws)
    means = table.groupby(level=1).mean()  # over the languages that a system serves
    series = {(system, MEAN): means[system] for system in means}
    series |= {(VOTE, str(language)): own[VOTE] for language, own in draws.items()}
    return pd.DataFrame(
        [(*key, own[0], *own[1:].quantile([0.025, 0.975])) for key, own in series.items()],
        columns=COLUMNS,
    ).dropna()

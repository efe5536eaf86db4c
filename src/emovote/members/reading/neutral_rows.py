"""Plain lines to train on. The task has few, so a member would see an emotion in any fact."""

from pathlib import Path

import numpy as np
import pandas as pd

from emovote.core import tables
from emovote.core.texts import normalise

LINES = Path(__file__).with_name("neutral")
MOST_SHARE = 0.25  # of a language's own rows


def with_neutral_rows(train: pd.DataFrame) -> pd.DataFrame:
    """They come last, and are in no fold, so they are never held out and choose nothing."""
    emotions = tables.emotions_in(train)
    labels = tables.columns("a", emotions) + tables.columns("b", emotions)
    parts = [train]
    for path in sorted(LINES.glob("*.txt")):
        own = train[train["language"] == path.stem]
        taken = set(map(normalise, own["text"]))
        lines = [n for n in path.read_text("utf-8").splitlines() if normalise(n) not in taken]
        if (
            texts := np.random.default_rng(0)
            .permutation(lines)[: int(MOST_SHARE * len(own))]
            .tolist()
        ):
            track = "".join(name for name in "ab" if tables.in_track(own, name).any())
            cells = {"language": path.stem, "track": track, "fold": -1, "pool": False}
            zeros = {name: np.float32(0) for name in labels if own[name].notna().any()}
            parts.append(pd.DataFrame({"text": texts} | cells | zeros))
    rows = pd.concat(parts, ignore_index=True)
    rows.attrs = train.attrs
    return rows

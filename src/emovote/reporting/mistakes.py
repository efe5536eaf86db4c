"""The vote's worst mistakes. They come from dev, since reading test would steer later choices."""

import numpy as np
import pandas as pd

from emovote.core.tables import emotions_in, in_track, values
from emovote.reporting.run import beside

SHOWN = 8  # of each sort


def worst_mistakes(
    track: str, dev: pd.DataFrame, labels: pd.DataFrame, scores: pd.DataFrame
) -> pd.DataFrame:
    """The wrong cells whose scores are furthest above the gold label, and furthest below it."""
    rows, names = dev[in_track(dev, track)], emotions_in(dev)
    gold = values(rows, track, names)
    given, score = (beside(rows, table, track, names) for table in (labels, scores))
    row, emotion = np.nonzero((np.abs(gold - given) > 0) & ~np.isnan(score))
    wrong = pd.DataFrame(
        {
            "language": rows["language"].to_numpy()[row],
            "text": rows["text"].to_numpy()[row],
            "emotion": np.array(names)[emotion],
            "gold": gold[row, emotion].astype(int),
            "given": given[row, emotion].astype(int),
            "score": score[row, emotion],
        }
    )
    wrong = wrong.iloc[np.argsort(-np.abs(wrong["score"] - wrong["gold"]).to_numpy(), stable=True)]
    too_high = wrong["given"] > wrong["gold"]
    return pd.concat(wrong[sort].drop_duplicates("text")[:SHOWN] for sort in (too_high, ~too_high))

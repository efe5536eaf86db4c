"""Where each labelled row stands in the user's files, for lists that send them back to it."""

from pathlib import Path

import pandas as pd

# Not in data/splits, so that moving rows about in a file retrains nothing.
ORIGINS = Path("data/origins.parquet")
COLUMNS = ["id", "split", "own_id", "file", "rows"]  # an id is unique only within its split


def no_origins() -> pd.DataFrame:
    return pd.DataFrame(columns=COLUMNS, dtype=str)


def find_origins(kept: pd.DataFrame, read: pd.DataFrame, merged_into: pd.Series) -> pd.DataFrame:
    """`rows` is like `7`, or like `7, 12, 3 in more.csv` for a text that was on several.

    `merged_into` gives, for rows that were `read` and are gone, the row that stands for them.
    """
    later = merged_into[merged_into.isin(kept.index)]
    files = read["file"][later.index]
    elsewhere = (" in " + files).where(files != read["file"][later].to_numpy(), "")
    more = (", " + read["row"][later.index].astype(str) + elsewhere).groupby(later).sum()
    rows = kept["row"].astype(str) + more.reindex(kept.index, fill_value="").astype(str)
    return kept.assign(own_id=read["id"], rows=rows)[COLUMNS].reset_index(drop=True)

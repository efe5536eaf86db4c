"""One text on several rows, one for each label or for each rater, becomes one row."""

import numpy as np
import pandas as pd

from emovote.data.own.layout import TableSettings


def merge_repeats(
    rows: pd.DataFrame, values: pd.DataFrame, settings: TableSettings, whole: pd.Series
) -> tuple[pd.DataFrame, pd.Series, str]:
    """The labels of all of a text's rows, on its first; each later row's first; and that in words.

    Rows of different languages or given splits stay apart, as do those marked `whole`.
    """
    keys = rows[["language", "split"]].replace({"split": {"": "train"}})
    keys["text"] = [" ".join(text.split()) for text in rows["text"]]
    keys = keys[(rows["text"] != "") & ~whole]
    keys = keys[keys.duplicated(keep=False)]
    none = pd.Series(dtype=np.int64)
    if not len(keys):
        return values, none, ""
    text = keys.groupby(list(keys), sort=False).ngroup()
    votes = values.loc[text.index]
    # Such a row names some of a rater's labels, and does not deny those on their other rows.
    lists_names = bool(settings.label_names and not settings.answer)
    if lists_names and settings.rater:
        votes = votes.groupby([text, rows["rater"][text.index]]).max().droplevel(1)
    else:
        votes = votes.set_axis(pd.Index(text))
    by_text = votes.groupby(level=0)
    highest = by_text.max()
    differ = (by_text.min() < highest).any(axis=1).sum()
    found = f"{len(highest):,} texts are on {len(text):,} rows, and {differ:,} have a disagreement."

    rule = settings.repeats
    if rule == "auto":
        rule = "union" if lists_names and not settings.rater else "majority"
    if rule == "keep":
        return values, none, f"{found} Every row is kept."
    if rule == "union":
        merged, done = highest, "Each takes the union of its rows' labels."
    else:
        # The median is the majority of yes and no, and extends it to intensities.
        low, high = (by_text.quantile(0.5, interpolation=side) for side in ("lower", "higher"))
        tied = (low == 0) & (high > 0)
        merged = low.mask(tied)
        done = f"Each takes the majority; {tied.to_numpy().sum():,} tied labels are unknown."
    first, later = text.index[~text.duplicated()], text.index[text.duplicated()]
    values = values.drop(later)
    values.loc[first] = merged.to_numpy(np.float32)
    return values, pd.Series(first[text[later].to_numpy()], index=later), f"{found} {done}"

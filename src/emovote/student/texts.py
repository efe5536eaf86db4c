"""The real texts that a student learns from. None is held out, in dev or in test."""

import numpy as np
import pandas as pd

from emovote.core import tables
from emovote.core.texts import normalise
from emovote.members.reading.neutral_rows import with_neutral_rows
from emovote.members.reading.reader import Reader
from emovote.runtime.errors import EmovoteError

HELD_OUT_FOLD = 0  # with dev, it sets the student's weight in its vote, and the cut points


class HeldOut:
    def __init__(self, splits: dict[str, pd.DataFrame]) -> None:
        train = splits["train"]
        parts = train[train["fold"] == HELD_OUT_FOLD], splits["dev"], splits["test"]
        self._texts = {normalise(text) for rows in parts for text in rows["text"]}

    def without(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Whatever the leak rules, and also a text that only came to equal one by being altered."""
        kept = [bool(text) and text not in self._texts for text in map(normalise, rows["text"])]
        return rows[np.array(kept, dtype=bool)].reset_index(drop=True)


def real_texts(
    train: pd.DataFrame,
    unlabelled: pd.DataFrame,
    held_out: HeldOut,
    most_characters: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Texts, languages and labels. If there are too many, labelled ones come first."""
    rows = with_neutral_rows(train) if tables.facts_of(train).perceived else train
    rows = rows[rows["fold"] != HELD_OUT_FOLD]
    others = unlabelled[["text", "language"]].drop_duplicates()
    others = others[others["language"].isin(train["language"].unique())]
    rows = pd.concat([own.sample(frac=1, random_state=rng) for own in (rows, others)])
    rows = held_out.without(rows)
    if not len(rows):
        raise EmovoteError("every training text is held out, so a student has none to learn from.")
    sizes = rows["text"].str.len()
    return rows[sizes.cumsum() - sizes < most_characters]


def in_parts(rows: pd.DataFrame, reader: Reader) -> pd.DataFrame:
    """A long text as the sentences in which it is scored. Its labels are none of theirs."""
    texts = rows["text"].to_numpy()
    long = reader.long(texts)
    parts = reader.passages(texts, long)
    cut = pd.DataFrame(
        {"text": parts.texts, "language": rows["language"].to_numpy()[parts.owner.astype(int)]}
    )
    return pd.concat([rows.drop(rows.index[long]), cut], ignore_index=True)

"""The real texts that a student learns from. None is held out, in dev or in test."""

import numpy as np
import pandas as pd

from emovote.core import tables
from emovote.core.texts import normalise
from emovote.members.reading.neutral_rows import with_neutral_rows
from emovote.members.reading.passages import SHORT
from emovote.members.reading.reader import Reader
from emovote.student.settings import TUNED
from emovote.student.vocabulary import Vocabulary

HELD_OUT_FOLD = 0  # with dev, it sets the student's weight in its vote, and the cut points


def held_out_rows(train: pd.DataFrame, teachers: dict[str, str]) -> np.ndarray:
    """That fold; or no rows, if a teacher has learnt its labels and would pass them on."""
    rows = (train["fold"] == HELD_OUT_FOLD).to_numpy()
    for name, kind in teachers.items():
        out_of_fold = pd.read_parquet(tables.MEMBER_SCORES / name / "train.parquet")
        if kind not in TUNED or out_of_fold.drop(columns="id")[rows].isna().all(axis=None):
            return np.zeros_like(rows)
    return rows


class HeldOut:
    def __init__(self, splits: dict[str, pd.DataFrame], of_train: np.ndarray) -> None:
        parts = splits["train"][of_train], splits["dev"], splits["test"]
        self._texts = {normalise(text) for rows in parts for text in rows["text"]}

    def without(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Whatever the leak rules, and also a text that only came to equal one by being altered."""
        kept = [bool(text) and text not in self._texts for text in map(normalise, rows["text"])]
        return rows[np.array(kept, dtype=bool)].reset_index(drop=True)


def real_texts(
    train: pd.DataFrame, of_train: np.ndarray, unlabelled: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    """Texts, languages and labels, without the held-out rows `of_train`. Labelled ones first."""
    rows = with_neutral_rows(train) if tables.facts_of(train).perceived else train
    rows = rows.drop(rows.index[np.flatnonzero(of_train)])
    others = unlabelled[["text", "language"]].drop_duplicates()
    others = others[others["language"].isin(train["language"].unique())]
    return pd.concat([own.sample(frac=1, random_state=rng) for own in (rows, others)])


def in_parts(rows: pd.DataFrame, guide: Reader) -> pd.DataFrame:
    """A long text as it is scored: in windows, which keep its labels, and in sentences."""
    reader, texts = Reader(min(guide.room, SHORT), guide.overflows), rows["text"].to_numpy()
    long = reader.long(texts)
    windows, sentences = reader.windows(texts, long), reader.passages(texts, long)
    parts = [
        rows.drop(rows.index[long]),
        rows.iloc[windows.owner.astype(int)].assign(text=windows.texts),
        rows[["language"]].iloc[sentences.owner.astype(int)].assign(text=sentences.texts),
    ]
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)


def first_tokens(rows: pd.DataFrame, vocabulary: Vocabulary, tokens: int) -> pd.DataFrame:
    """The rows that start within so many tokens."""
    lengths = vocabulary.lengths(rows["text"].tolist())
    return rows[lengths.cumsum() - lengths < tokens]

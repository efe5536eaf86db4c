"""Seeded folds that keep equal texts together."""

import hashlib

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt

from emovote.core.params import Settings
from emovote.core.texts import normalise

DEV_PARTS = 5


class SplitSettings(Settings):
    seed: int = Field(0, ge=0, lt=2**31)
    folds: int = Field(ge=2, le=20)
    prompt_pool: NonNegativeInt = 256
    leak_rules: bool = True
    cross_validate_below: NonNegativeInt = 500


def text_group(text: str, seed: int) -> int:
    """A seeded random number that equal texts share."""
    digest = hashlib.blake2b(f"{seed}:{normalise(text)}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


def assign_folds(rows: pd.DataFrame, label_columns: list[str], folds: int) -> np.ndarray:
    """Deal the groups out like cards, sorted by language and labels, which stratifies both."""
    dealt = []
    for _, part in rows.drop_duplicates("group").groupby("language"):
        rarest_first = (part[label_columns] > 0).sum().sort_values(kind="stable").index
        dealt += part.sort_values([*rarest_first, "group"])["group"].tolist()
    fold_of_group = pd.Series(np.arange(len(dealt)) % folds, index=dealt)
    return fold_of_group[rows["group"]].to_numpy()


def mark_pool(train: pd.DataFrame, size: int) -> np.ndarray:
    """Prompt search's rows: `size` texts a language, or a third of them if that is fewer.

    They come from outside fold 0, which is all that stackers get from a member that runs one fold.
    """
    chosen = []
    for _, own in train.drop_duplicates(["language", "group"]).groupby("language"):
        chosen += own["group"][own["fold"] > 0].nsmallest(min(size, len(own) // 3)).tolist()
    return train["group"].isin(chosen).to_numpy()

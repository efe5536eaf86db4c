"""Which texts count as equal, and seeded folds that keep equal texts together."""

import hashlib
import unicodedata

import numpy as np
import pandas as pd
import regex

DEV_PARTS = 5

_NOT_WORDS = regex.compile(r"[^\p{L}\p{M}\p{N}]|\p{Variation_Selector}")
_BLANKS = regex.compile(r"\s|\p{Variation_Selector}")


def normalise(text: str) -> str:
    """Letters, marks and digits without case; or the symbols, if the text has nothing else."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return str(_NOT_WORDS.sub("", folded) or _BLANKS.sub("", folded))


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

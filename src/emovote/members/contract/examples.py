"""What a member trains on: texts, and yes-or-no targets that serve both tracks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from emovote.core import tables


@dataclass(frozen=True)
class Examples:
    texts: np.ndarray
    languages: np.ndarray
    fold: np.ndarray
    pool: np.ndarray  # the rows that prompt search may use
    levels: np.ndarray  # (texts, emotions, levels), see `to_levels`


def to_levels(rows: pd.DataFrame, emotions: list[str], transfer: bool) -> np.ndarray:
    """Yes-or-no targets that serve both tracks: presence first, intensity >= 1, 2, 3 last.

    With transfer, presence and "intensity >= 1" are one level, which both tracks' rows teach.
    Without it they are two, and each track's rows teach only their own.
    """
    presence = tables.values(rows, "a", emotions)[..., None]
    intensity = tables.values(rows, "b", emotions)[..., None]
    at_least = np.clip(intensity - np.arange(3, dtype=np.float32), 0, 1)
    if transfer:
        return np.concatenate([presence, at_least[..., 1:]], axis=-1)
    in_track_a = tables.in_track(rows, "a")[:, None, None]
    return np.concatenate([np.where(in_track_a, presence, np.nan), at_least], axis=-1)


def from_levels(levels: np.ndarray) -> np.ndarray:
    """Presence and expected intensity. It is linear, so it also applies to a model's weights."""
    return np.stack([levels[..., 0], levels[..., -3:].sum(axis=-1)], axis=-1)

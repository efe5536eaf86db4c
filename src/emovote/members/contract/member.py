"""What every kind of member does: fit, score texts, save and load.

Scores are arrays of (texts, emotions, 2): presence for Track A, then intensity for Track B.
NaN means that the member has no answer.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd
from pydantic import PositiveInt
from safetensors.numpy import load_file

from emovote.core import tables
from emovote.core.params import Languages, Params, Settings
from emovote.core.tensors import write_tensors
from emovote.members.contract.stored import (
    WEIGHTS,
    Description,
    base_model,
    read_description,
    write_description,
)
from emovote.runtime.errors import EmovoteError


class StoredSettings(Settings):
    """Those that scoring needs. A stored member has no others, so training can change freely."""

    languages: Languages = None

    def pinned(self) -> Self:
        """These settings, with whatever they name outside the workspace fixed to one version."""
        return self


class MemberSettings(StoredSettings):
    """An entry of the catalogue in params.yaml."""

    folds: PositiveInt
    transfer: bool = True

    @property
    def scores_out_of_fold(self) -> bool:
        return True

    def other_inputs(self) -> str:
        """A hash of the files that its training reads, beside the data."""
        return ""

    def check_resources(self) -> None:
        """Raise EmovoteError if training would fail for want of something outside params.yaml."""


def made_with(params: Params, settings: MemberSettings) -> dict[str, Any]:
    """Stored with a member's scores, so that `check` can tell whether they will be made anew."""
    shared = {section: params.tree[section] for section in ("seed", "data", "split")}
    return shared | {"settings": settings.model_dump(mode="json"), "files": settings.other_inputs()}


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


def scores_table(rows: pd.DataFrame, scores: np.ndarray, emotions: list[str]) -> pd.DataFrame:
    return tables.values_table(rows["id"], {"a": scores[..., 0], "b": scores[..., 1]}, emotions)


S = TypeVar("S", bound=MemberSettings)


class Member(ABC, Generic[S]):
    """A kind implements `_fit` and `_score`, and keeps all that it learns in `tensors`."""

    settings_type: ClassVar[type[MemberSettings]]
    stored_type: ClassVar[type[StoredSettings] | None] = None  # its base that scoring needs, or all
    can_be_shared: ClassVar[bool] = True  # whether other processes may score a part of the texts

    def __init__(self, settings: S, emotions: list[str]) -> None:
        self.settings = settings
        self.emotions = emotions
        self.tensors: dict[str, np.ndarray] = {}

    @abstractmethod
    def _fit(self, examples: Examples, seed: int, checkpoints: Path) -> np.ndarray:
        """Train folds 0 to `settings.folds` - 1, and score the rows that each held out.

        What it leaves in `checkpoints` is there again if this same training is cut short.
        """

    @abstractmethod
    def _score(self, texts: np.ndarray, languages: np.ndarray) -> np.ndarray:
        """The mean of the fold models' scores."""

    def _load_files(self, folder: Path) -> None:
        """Read what a kind's own `save` wrote beside the tensors."""

    def connect(self, name: str, params: Params) -> None:
        """Take the workspace's parameters that change no score, such as a spending cap."""

    def plots(self) -> dict[str, pd.DataFrame]:
        """How fitting went, as tables for metrics/curves/<member>/<name>.csv."""
        return {}

    def training_rows(self, train: pd.DataFrame) -> pd.DataFrame:
        """What to `fit` on: the train split's rows, then any others."""
        return train

    def fit(self, train: pd.DataFrame, seed: int, checkpoints: Path) -> np.ndarray:
        """Train on the train split, and return its out-of-fold scores."""
        served = self.serves(train["language"])
        scores = self.no_scores(len(train))
        scores[served] = self._fit(self.examples(train[served]), seed, checkpoints)
        return scores

    def examples(self, rows: pd.DataFrame) -> Examples:
        text, language, fold, pool = (
            rows[name].to_numpy() for name in ("text", "language", "fold", "pool")
        )
        levels = to_levels(rows, self.emotions, self.settings.transfer)
        return Examples(text, language, fold, pool, levels)

    def score(self, rows: pd.DataFrame) -> np.ndarray:
        """Score the columns language and text. Each distinct text is scored once."""
        served = self.serves(rows["language"])
        scores = self.no_scores(len(rows))
        if served.any():
            places: dict[tuple[str, str], int] = {}
            pairs = zip(
                *(rows[name].to_numpy()[served] for name in ("text", "language")), strict=True
            )
            position = [places.setdefault(pair, len(places)) for pair in pairs]
            texts, languages = np.array(list(places), dtype=object).T
            scores[served] = self._score(texts, languages)[position]
        return scores

    def truncates(self, texts: np.ndarray) -> np.ndarray:
        """Which texts it reads only the start of."""
        return np.zeros(len(texts), dtype=bool)

    def refused(self, rows: pd.DataFrame, scores: np.ndarray, track: str) -> np.ndarray:
        """Which rows it asked another party about in vain, given their scores in one track."""
        return np.zeros(len(rows), dtype=bool)

    def probe(self, texts: np.ndarray, languages: list[str]) -> dict[str, np.ndarray]:
        """Numbers that would change with its code: `scores`, and any that no processor rounds."""
        pairs = np.tile(texts, len(languages)), np.repeat(np.array(languages, object), len(texts))
        return {"scores": self._score(*pairs)}

    def probe_languages(self, known: Iterable[str]) -> list[str]:
        """Those in which it may score the same text differently."""
        return sorted(name for name in known if name in (self.settings.languages or [name]))

    @property
    def is_pretrained(self) -> bool:
        return bool(base_model(self.settings.model_dump()))

    def no_scores(self, texts: int) -> np.ndarray:
        return np.full((texts, len(self.emotions), 2), np.nan, dtype=np.float32)

    def tensors_under(self, prefix: str) -> dict[str, np.ndarray]:
        """The tensors named <prefix>/<name>, by name."""
        parts = ((key.partition("/"), tensor) for key, tensor in self.tensors.items())
        return {name: tensor for (first, _, name), tensor in parts if first == prefix}

    @classmethod
    def stored_part(cls, settings: dict[str, Any]) -> dict[str, Any]:
        kept = (cls.stored_type or cls.settings_type).model_validate(settings, extra="ignore")
        return kept.model_dump(mode="json")

    def save(self, folder: Path) -> None:
        settings = self.stored_part(self.settings.model_dump())
        write_description(folder, Description(emotions=self.emotions, settings=settings))
        write_tensors(folder / WEIGHTS, self.tensors)

    @classmethod
    def load(cls, folder: Path, description: Description | None = None) -> Self:
        """For scoring alone. As it was saved, if its base model is the same; or as described."""
        own = description or read_description(folder)
        settings: Any = (cls.stored_type or cls.settings_type)(**own.settings)
        member = cls(settings if description else settings.pinned(), own.emotions)
        member.tensors = load_file(folder / WEIGHTS)
        member._load_files(folder)
        return member

    def serves(self, languages: pd.Series) -> np.ndarray:
        return languages.isin(self.settings.languages or languages.unique()).to_numpy()


def member_type(kind: str) -> type[Member[Any]]:
    """A kind's class. Kinds load on demand, so that each stage imports only its own."""
    if kind not in kind_names():
        raise EmovoteError(f"this emovote has no kind of member named {kind}.")
    found: type[Member[Any]] = import_module(f"emovote.members.kinds.{kind}").MEMBER
    return found


def kind_names() -> list[str]:
    return [path.stem for path in Path(__file__).parents[1].glob("kinds/[a-z]*.py")]

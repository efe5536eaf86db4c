"""What a trained member does: score texts, save and load.

Scores are arrays of (texts, emotions, 2): presence for Track A, then intensity for Track B.
NaN means that the member has no answer.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from emovote.core.languages import language_code
from emovote.core.params import Languages, Settings
from emovote.core.tensors import write_tensors
from emovote.members.contract.stored import (
    WEIGHTS,
    Description,
    base_model,
    read_description,
    write_description,
)
from emovote.members.reading import whole_texts
from emovote.members.reading.reader import Reader

HIGHEST = "highest"  # among the tensors: the labels for which a long text's highest passage counts
LEFT_OUT = "not "  # before a code: score the text as if that language had not been in train


class StoredSettings(Settings):
    """Those that scoring needs. A stored member has no others, so training can change freely."""

    languages: Languages = None
    long_texts: Literal["whole", "start"] = "whole"

    def served(self, known: Iterable[str]) -> list[str]:
        """Those of the `known` languages that are among its own, by whatever name."""
        own = {language_code(name) or name for name in self.languages or []}
        return [name for name in known if not own or (language_code(name) or name) in own]

    def pinned(self) -> Self:
        """These settings, with whatever they name outside the workspace fixed to one version."""
        return self


S = TypeVar("S", bound=StoredSettings)


class Scorer(ABC, Generic[S]):
    """It implements `_score`, and keeps all that it has learnt in `tensors`."""

    settings_type: ClassVar[type[StoredSettings]]
    stored_type: ClassVar[type[StoredSettings] | None] = None  # its base that scoring needs, or all
    can_be_shared: ClassVar[bool] = True  # whether other processes may score a part of the texts

    def __init__(self, settings: S, emotions: list[str]) -> None:
        self.settings = settings
        self.emotions = emotions
        self.tensors: dict[str, np.ndarray] = {}

    @abstractmethod
    def _score(self, texts: np.ndarray, languages: np.ndarray) -> np.ndarray:
        """The mean of the fold models' scores."""

    def _load_files(self, folder: Path) -> None:
        """Read what a kind's own `save` wrote beside the tensors."""

    def score(self, rows: pd.DataFrame) -> np.ndarray:
        """Score the columns language and text. A language may be one that it never saw."""
        served = self.serves(rows["language"])
        scores = self.no_scores(len(rows))
        if served.any():
            texts, languages = (rows[name].to_numpy()[served] for name in ("text", "language"))
            scores[served] = self._score_texts(texts, languages)
        return scores

    def _score_texts(self, texts: np.ndarray, languages: np.ndarray) -> np.ndarray:
        if self.settings.long_texts == "start":
            return self._score_each_once(texts, languages)
        highest = self.tensors[HIGHEST]
        return whole_texts.score(self._score_each_once, self.reader, texts, languages, highest)

    def _score_each_once(self, texts: np.ndarray, languages: np.ndarray) -> np.ndarray:
        places: dict[tuple[str, str], int] = {}
        pairs = zip(texts, languages, strict=True)
        position = [places.setdefault(pair, len(places)) for pair in pairs]
        return self._score(*np.array(list(places), dtype=object).T)[position]

    @property
    def reader(self) -> Reader:
        """How much of a text `_score` takes in."""
        return Reader()

    def truncated(self, rows: pd.DataFrame) -> np.ndarray:
        """Which rows it reads only the start of."""
        cut = self.serves(rows["language"]) & (self.settings.long_texts == "start")
        cut[cut] = self.reader.overflows(rows["text"].to_numpy()[cut])
        return cut

    def refused(self, rows: pd.DataFrame, scores: np.ndarray, track: str) -> np.ndarray:
        """Which rows it asked another party about in vain, given their scores in one track."""
        return np.zeros(len(rows), dtype=bool)

    def probe(self, texts: np.ndarray, languages: list[str]) -> dict[str, np.ndarray]:
        """Numbers that would change with its code: `scores`, and any that no processor rounds."""
        pairs = np.tile(texts, len(languages)), np.repeat(np.array(languages, object), len(texts))
        return {"scores": self._score(*pairs)}

    def probe_languages(self, known: Iterable[str]) -> list[str]:
        """Those in which it may score the same text differently."""
        return sorted(self.settings.served(known))

    @property
    def fits_each_language(self) -> bool:
        """And so can leave one out: see LEFT_OUT."""
        return False

    @property
    def reads_unseen_languages(self) -> bool:
        """What it learnt carries over to them only through a pretrained model."""
        return self.is_pretrained and not self.settings.languages

    @property
    def is_pretrained(self) -> bool:
        return bool(base_model(self.settings.model_dump()))

    @property
    def is_rounded(self) -> bool:
        """Whether its scores differ a little from one processor to another."""
        return self.is_pretrained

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
        return languages.isin(self.settings.served(languages.unique())).to_numpy()

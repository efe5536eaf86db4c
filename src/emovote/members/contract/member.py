"""What every kind of member does beside scoring: fit, and score the rows that it held out."""

from abc import abstractmethod
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from emovote.core import tables
from emovote.core.params import Params
from emovote.members.contract.examples import Examples, to_levels
from emovote.members.contract.scorer import HIGHEST, Scorer, StoredSettings
from emovote.members.reading import whole_texts
from emovote.members.reading.neutral_rows import with_neutral_rows
from emovote.members.reading.pooling import usually_highest
from emovote.runtime.errors import EmovoteError


class MemberSettings(StoredSettings):
    """An entry of the catalogue in params.yaml."""

    folds: PositiveInt
    transfer: bool = True
    neutral_rows: bool = True

    @property
    def scores_out_of_fold(self) -> bool:
        return True

    def cross_validating(self, folds: int) -> Self:
        """Every row then needs a score, and nothing may be chosen on those scores."""
        return self.model_copy(update={"folds": folds})

    def other_inputs(self) -> str:
        """A hash of the files that its training reads, beside the data."""
        return ""

    def check_resources(self) -> None:
        """Raise EmovoteError if training would fail for want of something outside params.yaml."""


def made_with(params: Params, settings: MemberSettings) -> dict[str, Any]:
    """Stored with a member's scores, so that `check` can tell whether they will be made anew."""
    shared = {section: params.tree[section] for section in ("seed", "data", "split")}
    return shared | {"settings": settings.model_dump(mode="json"), "files": settings.other_inputs()}


def scores_table(rows: pd.DataFrame, scores: np.ndarray, emotions: list[str]) -> pd.DataFrame:
    return tables.values_table(rows["id"], {"a": scores[..., 0], "b": scores[..., 1]}, emotions)


S = TypeVar("S", bound=MemberSettings)


class Member(Scorer[S], Generic[S]):
    """A kind implements `_fit` and `_score`."""

    settings_type: ClassVar[type[MemberSettings]]

    @abstractmethod
    def _fit(self, examples: Examples, seed: int, checkpoints: Path) -> np.ndarray:
        """Train folds 0 to `settings.folds` - 1, and score the rows that each held out.

        What it leaves in `checkpoints` is there again if this same training is cut short.
        """

    def connect(self, name: str, params: Params) -> None:
        """Take the workspace's parameters that change no score, such as a spending cap."""

    def load_base(self) -> None:
        """Load now whatever pretrained model scoring would load, and say where it runs."""

    def plots(self) -> dict[str, pd.DataFrame]:
        """How fitting went, as tables for metrics/curves/<member>/<name>.csv."""
        return {}

    def training_rows(self, train: pd.DataFrame) -> pd.DataFrame:
        """What to `fit` on: the train split's rows, then any others."""
        plain = self.settings.neutral_rows and tables.facts_of(train).perceived
        return with_neutral_rows(train) if plain else train

    def fit(self, train: pd.DataFrame, seed: int, checkpoints: Path) -> np.ndarray:
        """Train on the train split, and return its out-of-fold scores."""
        served = self.serves(train["language"])
        scores = self.no_scores(len(train))
        examples = self.examples(train[served])
        scores[served] = self._fit_texts(examples, tables.facts_of(train), seed, checkpoints)
        return scores

    def _fit_texts(
        self, examples: Examples, facts: tables.Facts, seed: int, checkpoints: Path
    ) -> np.ndarray:
        fit = partial(self._fit, seed=seed, checkpoints=checkpoints)
        if self.settings.long_texts == "start":
            return fit(examples)
        scores, self.tensors[HIGHEST] = whole_texts.fit(
            fit,
            self.reader,
            examples,
            self.settings.folds,
            usually_highest(self.emotions),
            not facts.perceived,
        )
        return scores

    def examples(self, rows: pd.DataFrame) -> Examples:
        text, language, fold, pool = (
            rows[name].to_numpy() for name in ("text", "language", "fold", "pool")
        )
        levels = to_levels(rows, self.emotions, self.settings.transfer)
        return Examples(text, language, fold, pool, levels)


def member_type(kind: str) -> type[Member[Any]]:
    """A kind's class. Kinds load on demand, so that each stage imports only its own."""
    if kind not in kind_names():
        raise EmovoteError(f"this emovote has no kind of member named {kind}.")
    found: type[Member[Any]] = import_module(f"emovote.members.kinds.{kind}").MEMBER
    return found


def kind_names() -> list[str]:
    return [path.stem for path in Path(__file__).parents[1].glob("kinds/[a-z]*.py")]

"""`data.table` in params.yaml: what a user's columns mean. And which files hold the table."""

import re
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from emovote.core.languages import NO_LANGUAGE, language_code
from emovote.core.params import Settings
from emovote.data.formats.names import FORMATS, format_of

SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "development", "val", "valid", "validation"], "dev"),
    **dict.fromkeys(["test", "testing"], "test"),
}
LANGUAGE_NAMES = ("language", "lang", "locale")
SPLIT_NAMES = ("split", "set", "partition")
RATER_NAME = re.compile(
    r"_?(annotator|rater|coder|worker|labell?er|judge|(annotated|completed|labell?ed).by)"
    r"[ _-]?(id|name|email)?|_session_id"
)


class TableSettings(Settings):
    """An empty name means that there is no such column."""

    text: str = Field(min_length=1)
    id: str = ""
    language: str = ""
    split: str = ""
    rater: str = ""
    answer: str = ""
    label_names: str = ""
    labels: list[str] = Field(min_length=1)
    intensities: bool = False
    one_label: bool = False
    ignored: list[str] = Field(default_factory=list)
    codes: str = ""
    blanks: Literal["", "zero", "unknown"] = ""
    empty_rows: Literal["", "neutral", "unfinished", "unlabelled"] = ""
    repeats: Literal["auto", "majority", "union", "keep"] = "auto"
    sheet: str = ""
    encoding: str = ""
    default_language: str = NO_LANGUAGE
    find_english: bool = False
    dev_share: float = Field(default=0.15, gt=0, lt=1)
    test_share: float = Field(default=0.15, gt=0, lt=1)

    @field_validator("default_language")
    @classmethod
    def _as_code(cls, name: str) -> str:
        return language_code(name) or NO_LANGUAGE

    @model_validator(mode="after")
    def _leaves_rows_to_train_on(self) -> Self:
        if self.dev_share + self.test_share >= 1:
            raise ValueError("dev_share and test_share should add up to less than 1")
        return self


def option(key: str, value: str) -> str:
    """How a user sets a key of `data.table`, for a question to name."""
    column = "-column" if key in ("split", "rater", "answer") else ""
    return f"--{key.replace('_', '-')}{column} {value} (data.table.{key})"


def table_files(folder: Path) -> dict[Path, str]:
    """Each file's split, from its name. A file that is alone, or has no such name, has none."""
    paths = [
        path
        for path in sorted([*folder.glob("*"), *folder.glob("data/*")])
        # Excel keeps a lock file beside an open workbook, and macOS its own.
        if format_of(path) in FORMATS and not path.name.startswith(("~$", "."))
    ]
    return {path: split_named(path) if len(paths) > 1 else "" for path in paths}


def split_named(path: Path) -> str:
    named = {SPLIT_WORDS.get(word) for word in re.findall("[a-z]+", path.stem.lower())} - {None}
    return str(named.pop()) if len(named) == 1 else ""

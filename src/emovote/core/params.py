"""Typed sections of params.yaml. Each section's class lives beside the code that uses it."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, TypeAdapter, ValidationError

from emovote.runtime.errors import EmovoteError
from emovote.runtime.messages import describe_problem, did_you_mean

PARAMS = Path("params.yaml")

T = TypeVar("T")
Precision = Literal["auto", "bfloat16", "float16", "float32"]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def list_unless(word: str, wanted: str) -> BeforeValidator:
    """For a list that is not empty, or None where params.yaml says that `word`."""

    def read(value: object) -> object:
        if value in (word, None):
            return None
        if not value or isinstance(value, str):
            raise ValueError(f"should be {word!r} or {wanted}")
        return value

    return BeforeValidator(read)


# Language codes.
Languages = Annotated[list[str] | None, list_unless("all", "a list such as [eng, deu]")]


class Params:
    def __init__(self, path: Path = PARAMS) -> None:
        if not path.exists():
            raise EmovoteError(f"there is no {path} here. Run this in a workspace.")
        # BaseLoader leaves typing to pydantic. PyYAML's own rules would read the language
        # `no` as false, and the `2e-05` that `dvc exp run -S` writes as text.
        try:
            self.tree = yaml.load(path.read_bytes(), Loader=yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise EmovoteError(f"{path} is not valid YAML: {error}") from error

    def get(self, key: str, kind: type[T]) -> T:
        """The value under a dotted `key`, validated as `kind`."""
        value: Any = self.tree
        for part in key.split("."):
            if not isinstance(value, dict) or part not in value:
                known = list(value) if isinstance(value, dict) else []
                raise EmovoteError(f"params.yaml has no {key}.{did_you_mean(part, known)}")
            value = value[part]
        return validate(value, kind, key)


def validate(value: object, kind: type[T], key: str = "") -> T:
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        problems = [describe_problem(problem, key) for problem in error.errors()]
        raise EmovoteError("in params.yaml, " + "; ".join(problems)) from error

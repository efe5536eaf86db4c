"""An entry of `students` in params.yaml, and the members that it learns from."""

from typing import Annotated, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from emovote.core.params import Params, Settings, list_unless
from emovote.ensemble.roster import Members, Name
from emovote.members.contract.scorer import StoredSettings
from emovote.runtime.errors import EmovoteError

HEADS = 4
TUNED = ("encoder", "bert", "llm")
GUIDING = ("encoder", "bert", "embedding")  # these have a vocabulary and token states to learn


class StudentSettings(Settings):
    teachers: Annotated[list[Name] | None, list_unless("auto", "a list of members")]
    vocabulary: int = Field(ge=1000, le=1_000_000)
    width: int = Field(ge=HEADS, le=1024)
    layers: NonNegativeInt
    copies: NonNegativeInt
    swapped_share: float = Field(ge=0, le=1)
    most_tokens: int = Field(ge=1000)
    epochs: PositiveInt
    batch_tokens: PositiveInt
    learning_rate: PositiveFloat
    state_weight: NonNegativeFloat

    @model_validator(mode="after")
    def _has_whole_heads(self) -> Self:
        if self.width % HEADS:
            raise ValueError(f"width should be a multiple of {HEADS}")
        return self


def choose_teachers(
    student: str, settings: StudentSettings, params: Params, languages: set[str]
) -> dict[str, str]:
    """The kinds of those that teach, by name. The first is the guide."""
    members = params.get("run.members", Members)
    kinds = {name: kind for kind, names in members.items() for name in names}
    for name in settings.teachers or []:
        if name not in kinds:
            raise EmovoteError(f"the student {student} learns from {name}, not in run.members.")
        if kinds[name] == "prompted":
            raise EmovoteError(
                f"the student {student} cannot learn from {name}: that would ask a language "
                "model about every altered text."
            )
    names = settings.teachers or [name for name in kinds if kinds[name] in TUNED]
    guides = [
        name
        for name in kinds
        if kinds[name] in GUIDING
        and _serves_all(params.get(f"models.{kinds[name]}.{name}", dict), languages)
    ]
    if not settings.teachers and not set(names) & set(guides):
        names += [name for name in kinds if kinds[name] == "embedding"]
    guide = next((name for name in names if name in guides), None)
    if not guide:
        raise EmovoteError(
            f"the student {student} needs an encoder, bert or embedding member that serves every "
            "language among its teachers, to take its vocabulary from. Add one, or set "
            "run.students to []."
        )
    return {name: kinds[name] for name in (guide, *names)}


def _serves_all(entry: dict, languages: set[str]) -> bool:
    return set(StoredSettings.model_validate(entry, extra="ignore").served(languages)) == languages

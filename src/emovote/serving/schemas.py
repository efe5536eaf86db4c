"""What clients send and get. The OpenAPI description is made from these."""

import json
from typing import Annotated, Any, Literal, NotRequired, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from typing_extensions import TypedDict  # before Python 3.12, pydantic takes no other

from emovote.serving import limits
from emovote.serving.limits import Refusal

Texts = Annotated[
    list[str | None],
    Field(max_length=limits.REQUEST_TEXTS, fail_fast=True),
    BeforeValidator(
        lambda given: [given] if isinstance(given, str) else given,
        json_schema_input_type=str | list[str | None],
    ),
]
Language = Annotated[str, Field(max_length=100)]
Languages = Annotated[list[Language | None], Field(max_length=limits.REQUEST_TEXTS, fail_fast=True)]
LabelName = Annotated[str, Field(max_length=1000)]
TrackName = Annotated[Literal["a", "b"] | None, Field(description="a: present or not. b: 0 to 3.")]
BY_LANGUAGE = "A code or name. An empty one is told from the text."


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class ToLabel(Strict):
    texts: Texts = Field(description=f"One text, or up to {limits.REQUEST_TEXTS:,}.")
    language: Language | Languages | None = Field(
        default=None, description=f"{BY_LANGUAGE} Or one each."
    )
    track: TrackName = None
    threshold: float | dict[LabelName, float] | None = Field(
        default=None,
        description="The probability from which a label is given: for all, or by name.",
    )


class ToExplain(Strict):
    text: str
    language: Language | None = Field(default=None, description=BY_LANGUAGE)
    track: TrackName = None


class Parameters(BaseModel):
    """Hugging Face's, and `language`. Any others are ignored."""

    top_k: int | None = Field(default=None, ge=1, description="The default is every label.")
    function_to_apply: Literal["sigmoid", "softmax", "none"] | None = None
    language: Language | None = Field(default=None, description=BY_LANGUAGE)


class ToClassify(BaseModel):
    inputs: Texts
    parameters: Parameters | None = None


class Answer(TypedDict):
    """A label is null for an empty text, or where the language's training data lacks it."""

    labels: dict[str, int | None]
    scores: dict[str, float | None]
    assumed_language: str | None
    truncated: bool
    refused: bool
    predicted: NotRequired[str | None]


class Answers(TypedDict):
    track: str
    results: list[Answer]


class Class(TypedDict):
    label: str
    score: float


class Piece(TypedDict):
    """A word has `effects`: how far each score falls without it."""

    text: str
    effects: NotRequired[dict[str, float]]


class Explanation(TypedDict):
    """The pieces make up the text. In a long one, a piece is a run of several words."""

    track: str
    result: Answer
    pieces: list[Piece]


class Track(TypedDict):
    """The cut points are by language and label."""

    labels: list[str]
    cut_points: dict[str, dict[str, list[float | None]]]


class About(TypedDict):
    """Each language has its BCP 47 tag. `track` and `language` are the server's defaults."""

    tracks: dict[str, Track]
    languages: dict[str, str | None]
    track: str
    language: str
    one_label: bool
    probabilities: bool
    asks_an_api: bool


class Health(TypedDict):
    status: Literal["ok"]


class Problem(TypedDict):
    error: str


Body = TypeVar("Body", bound=BaseModel)


def parse(body: bytearray, kind: type[Body]) -> Body:
    """No message quotes the body."""
    try:
        # pydantic's reader would refuse half of an emoji.
        content = json.loads(body, object_hook=_unless_huge)
    except json.JSONDecodeError as error:
        raise Refusal(400, f"The body is not JSON, at character {error.pos:,}.") from None
    except (ValueError, RecursionError):
        raise Refusal(400, "The body is not JSON in UTF-8, or is nested too deeply.") from None
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        raise _refusal(error.errors(include_input=False)[0], list(kind.model_fields)) from None


def _unless_huge(fields: dict[str, Any]) -> dict[str, Any]:
    """Finding fault with each field would hold up other requests."""
    if len(fields) > limits.OBJECT_FIELDS:
        raise Refusal(413, f"An object may have up to {limits.OBJECT_FIELDS:,} fields.")
    return fields


def _refusal(problem: Any, fields: list[str]) -> Refusal:
    name, *inside = problem["loc"] or [None]
    if name not in fields or problem["type"] == "missing":
        others = ", ".join(fields[1:])
        return Refusal(422, f"Send an object with the field {fields[0]}, and perhaps {others}.")
    if problem["type"] == "too_long":
        return Refusal(413, f"A request may have up to {limits.REQUEST_TEXTS:,} texts.")
    name += "".join(f"[{part}]" for part in inside if isinstance(part, int))
    name += "".join(f".{part}" for part in inside if part in Parameters.model_fields)
    return Refusal(422, f"{name}: {problem['msg']}.")

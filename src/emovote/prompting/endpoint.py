"""One chat model at one address, and the key that may be sent there."""

import json
import os
import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveInt, model_validator

from emovote.core.params import Settings
from emovote.runtime.errors import EmovoteError

# Changing an entry's address must not send its old key to another company.
KEY_OWNERS = {"OPENAI_API_KEY": "api.openai.com", "DEEPSEEK_API_KEY": "api.deepseek.com"}
LOOPBACK = ("127.0.0.1", "::1", "localhost")

NoneIfNone = BeforeValidator(lambda value: None if value in ("none", "null", "") else value)


class Endpoint(Settings):
    address: str
    model: str
    key_variable: Annotated[str | None, NoneIfNone]
    temperature: Annotated[NonNegativeFloat | None, NoneIfNone] = 0
    reply_tokens: PositiveInt = 200
    reply_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    response_format: Annotated[Literal["json_schema", "json_object"] | None, NoneIfNone] = None
    extra_body: str = "{}"
    attempts: int = Field(5, ge=1, le=20)

    @property
    def host(self) -> str:
        return urlsplit(self.address).hostname or ""

    @property
    def is_free(self) -> bool:
        return self.host in LOOPBACK and not self.key_variable

    # These check the entry as a whole, since a field's error would print a pasted key.
    @model_validator(mode="after")
    def _keeps_keys_where_they_belong(self) -> Self:
        if not re.fullmatch(r"https?://[^\s@?#/]+(/[^\s?#]*)?", self.address):
            raise ValueError("address should look like https://host/v1, with no password or query")
        _ = urlsplit(self.address).port  # raises ValueError if it is no port
        if self.key_variable and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.key_variable):
            raise ValueError("key_variable is a name such as MY_API_KEY, or none; never the key")
        owner = KEY_OWNERS.get(self.key_variable or "")
        at_owner = f".{self.host}".endswith(f".{owner}") and self.address.startswith("https:")
        if owner and not at_owner:
            raise ValueError(
                f"{self.key_variable} goes to https://{owner} only. "
                f"For {self.host}, name another key_variable, or none"
            )
        return self

    @model_validator(mode="after")
    def _extra_body_is_an_object(self) -> Self:
        try:
            dict(**json.loads(self.extra_body))
        except (ValueError, TypeError):
            raise ValueError(
                """extra_body should be quoted JSON, such as '{"seed": 1}'"""
            ) from None
        return self

    def key(self) -> str | None:
        if not self.key_variable:
            return None
        key = os.environ.get(self.key_variable, "").strip()
        if not key:
            raise EmovoteError(f"{self.model} needs a key: set {self.key_variable}.")
        if not re.fullmatch(r"[!-~]+", key):
            raise EmovoteError(f"{self.key_variable} holds a space or a character that no key has.")
        return key

"""The settings of every member that runs a pretrained model on batches without padding."""

from typing import Any, Self

import transformers
from pydantic import Field

from emovote.core.devices import pick_device
from emovote.core.hub import load_pretrained, pin
from emovote.core.params import Precision
from emovote.members.contract.member import StoredSettings
from emovote.runtime.errors import EmovoteError


class PretrainedSettings(StoredSettings):
    model: str
    max_tokens: int = Field(128, ge=16)
    precision: Precision = "auto"

    def pinned(self) -> Self:
        return self.model_copy(update={"model": pin(self.model)})

    def checked_config(self, architectures: tuple[str, ...]) -> Any:
        """The model's configuration, which is a small download, if this member can run it."""
        pick_device()
        config = load_pretrained(transformers.AutoConfig, self.model)
        if config.model_type not in architectures:
            raise EmovoteError(
                f"{self.model} is a {config.model_type} model; "
                f"this kind of member runs {', '.join(architectures)}."
            )
        return config

    def require_room(self, longest: int) -> None:
        if self.max_tokens > longest:
            raise EmovoteError(
                f"max_tokens is {self.max_tokens}; {self.model} takes up to {longest}."
            )

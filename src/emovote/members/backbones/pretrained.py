"""The settings of every member that runs a pretrained model on batches without padding."""

from typing import Self

import numpy as np
from pydantic import Field

from emovote.core.devices import pick_device
from emovote.core.hub import load_tokenizer, pin
from emovote.core.params import Precision
from emovote.members.backbones.architectures import outline
from emovote.members.backbones.tokens import token_reader
from emovote.members.contract.scorer import StoredSettings
from emovote.runtime.errors import EmovoteError

LEAST_ROOM = 12  # characters, beside the prefix


class PretrainedSettings(StoredSettings):
    model: str
    max_tokens: int = Field(128, ge=16)
    precision: Precision = "auto"

    def pinned(self) -> Self:
        return self.model_copy(update={"model": pin(self.model)})

    def resolved(self) -> Self:
        """With all filled in that was left to the model. A stored member has nothing left."""
        return self

    def check_model(self, prefix: str = "") -> None:
        pick_device()
        if (longest := outline(self.model).longest) and self.max_tokens > longest:
            raise EmovoteError(
                f"max_tokens is {self.max_tokens}; {self.model} takes up to {longest}."
            )
        if self.long_texts == "start" and load_tokenizer(self.model).truncation_side == "left":
            raise EmovoteError(
                f"the tokenizer of {self.model} keeps a long text's end. Set long_texts to whole."
            )
        if not prefix:
            return
        reader = token_reader(self.model, self.max_tokens, prefix)
        if reader.room < LEAST_ROOM or reader.overflows(np.array(["a b c d"], dtype=object))[0]:
            raise EmovoteError(
                f"the prefix {prefix!r} leaves a text no room. Raise max_tokens, or shorten it."
            )

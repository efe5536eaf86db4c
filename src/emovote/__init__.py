"""Detect the emotions that people perceive in text."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from emovote.runtime.errors import EmovoteError, missing_packages_explained

if TYPE_CHECKING:
    from emovote.model.loaded import Model

__all__ = ["EmovoteError", "load"]
__version__ = "0.2.0"

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


def load(
    folder: str | os.PathLike[str],
    allow_apis: Mapping[str, str | None] | None = None,
    spending_cap: float | None = None,
) -> "Model":
    """The model that an `export` stage wrote: `load("model").predict(["What a day!"])`.

    `folder` may also be `hf:OWNER/NAME`, with an optional `@revision`, for one on the Hub.
    A model with an API member needs `allow_apis`: its address, and the name of the environment
    variable that holds the key, or None. `spending_cap` is in US dollars, for each such member.
    """
    from emovote.model.loaded import Model  # here, so that importing the package is instant
    from emovote.model.shared import model_folder

    with missing_packages_explained():
        return Model(model_folder(folder), allow_apis, spending_cap)

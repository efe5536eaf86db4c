"""Base models, named `owner/model` on the Hub or by their folder, with an optional `@revision`."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import transformers
from huggingface_hub.errors import GatedRepoError
from pydantic import Field

from emovote.members.contract import MemberSettings
from emovote.runtime.devices import Precision, pick_device
from emovote.runtime.errors import EmovoteError
from emovote.runtime.files import from_workspace


class PretrainedSettings(MemberSettings):
    model: str
    max_tokens: int = Field(128, ge=16)
    precision: Precision = "auto"

    def pinned(self) -> Self:
        return self.model_copy(update={"model": _pin(self.model)})

    def checked_config(self, architectures: tuple[str, ...]) -> Any:
        """The model's configuration, which is a small download, if this member can run it."""
        pick_device()
        config = load_pretrained(transformers.AutoConfig, self.model)
        if config.model_type not in architectures:
            raise EmovoteError(
                f"{self.model} is a {config.model_type} model; "
                f"this kind of member runs {', '.join(architectures)}."
            )
        # RoBERTa's positions start at 2, and our attention has no sliding window.
        longest = config.max_position_embeddings - 2 * config.model_type.endswith(
            ("roberta", "camembert")
        )
        longest = min(longest, getattr(config, "sliding_window", None) or longest)
        if self.max_tokens > longest:
            raise EmovoteError(
                f"max_tokens is {self.max_tokens}; {self.model} takes up to {longest}."
            )
        return config


def load_pretrained(auto_class: Any, model: str, **options: Any) -> Any:
    """`auto_class.from_pretrained`, with a plain message if it fails."""
    transformers.logging.set_verbosity_error()  # it would list the heads that we leave out
    _, where, revision = _parse(model)
    with _explained(model):
        return auto_class.from_pretrained(where, revision=revision, **options)


def load_model(model: str, **options: Any) -> Any:
    """The model without a head. transformers would fill in missing weights at random."""
    loaded, report = load_pretrained(
        transformers.AutoModel, model, output_loading_info=True, **options
    )
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise EmovoteError(f"{model} lacks {len(missing)} of its weights, such as {missing[0]}.")
    return loaded


def local_folder(model: str) -> Path:
    """Where the model's files are. For a download, that folder is named for the commit."""
    _, where, revision = _parse(model)
    with _explained(model):
        config = transformers.utils.cached_file(where, "config.json", revision=revision)
    return Path(str(config)).parent


def _pin(model: str) -> str:
    """The name with its exact revision. A saved member's weights fit that one alone."""
    name, where, revision = _parse(model)
    if isinstance(where, str):
        return f"{name}@{local_folder(model).name}"
    fingerprint = _fingerprint(where)
    if revision not in (None, fingerprint):
        raise EmovoteError(
            f"the folder {name} has changed since the member was trained on it. "
            f"To retrain, set its model to {name}@{fingerprint}."
        )
    return f"{name}@{fingerprint}"


def _parse(model: str) -> tuple[str, Path | str, str | None]:
    """The bare name, the folder or Hub name to load, and the revision."""
    name, revision = model, None
    if "@" in model and not from_workspace(model).is_dir():
        name, _, revision = model.rpartition("@")
    folder = from_workspace(name)
    return name, folder if folder.is_dir() else name, revision


def _fingerprint(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in (".safetensors", ".bin", ".json", ".txt", ".model"):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


@contextmanager
def _explained(model: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        if isinstance(error.__cause__, GatedRepoError):
            raise EmovoteError(
                f"{model} is gated. Accept its terms at https://huggingface.co/{_parse(model)[0]}, "
                "then run `hf auth login` or set HF_TOKEN."
            ) from error
        raise EmovoteError(
            f"cannot load the model {model}. Check its name and your connection, "
            f"or name a local folder. ({str(error).splitlines()[0]})"
        ) from error

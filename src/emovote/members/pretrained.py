"""Base models, named `owner/model` on the Hub or by their folder, with an optional `@revision`."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import transformers

from emovote.runtime.errors import EmovoteError
from emovote.runtime.files import from_workspace


def load_pretrained(auto_class: Any, model: str, **options: Any) -> Any:
    """`auto_class.from_pretrained`, with a plain message if it fails."""
    transformers.logging.set_verbosity_error()  # it would list the heads that we leave out
    _, where, revision = _parse(model)
    with _explained(model):
        return auto_class.from_pretrained(where, revision=revision, **options)


def pin(model: str) -> str:
    """The name with its exact revision. A saved member's weights fit that one alone."""
    name, where, revision = _parse(model)
    if isinstance(where, str):
        with _explained(model):
            config = transformers.utils.cached_file(where, "config.json", revision=revision)
        return f"{name}@{Path(str(config)).parent.name}"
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
        raise EmovoteError(
            f"cannot load the model {model}. Check its name and your connection, "
            f"or name a local folder. ({str(error).splitlines()[0]})"
        ) from error

"""Base models, named `owner/model` on the Hub or by their folder, with an optional `@revision`."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import transformers
from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError

from emovote.runtime.errors import EmovoteError
from emovote.runtime.files import from_workspace

# What sentence-transformers adds to a model: its settings, and the names of a projection's weights.
SENTENCE_SETTINGS = ("modules.json", "config_sentence_transformers.json", "[0-9]*/config.json")
SENTENCE_WEIGHTS = ("model.safetensors", "pytorch_model.bin")


def load_pretrained(auto_class: Any, model: str, **options: Any) -> Any:
    """`auto_class.from_pretrained`, with a plain message if it fails."""
    transformers.logging.set_verbosity_error()  # it would list the heads that we leave out
    transformers.logging.set_tqdm_hook(_no_bar)  # downloads keep theirs
    _, where, revision = _parse(model)
    with _explained(model):
        return auto_class.from_pretrained(
            where, revision=revision, trust_remote_code=False, **options
        )


def load_model(auto_class: Any, model: str, unused: tuple[str, ...] = (), **options: Any) -> Any:
    """transformers would fill in missing weights at random. Those that start `unused` may be."""
    loaded, report = load_pretrained(auto_class, model, output_loading_info=True, **options)
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
        raise EmovoteError(f"{model} lacks {len(missing)} of its weights, such as {missing[0]}.")
    return loaded


@lru_cache(maxsize=4)
def load_tokenizer(model: str) -> Any:
    """Members with one base model share it: a large vocabulary takes a second to load."""
    tokenizer = load_pretrained(transformers.AutoTokenizer, model)
    if load_pretrained(transformers.AutoConfig, model).model_type in (
        "mistral",
        "mistral3",
        "ministral",
    ):
        # From its folder: by name, the fix is skipped whenever the Hub does not answer.
        folder = str(local_folder(model))
        return load_pretrained(transformers.AutoTokenizer, folder, fix_mistral_regex=True)
    return tokenizer


def local_folder(model: str) -> Path:
    """Where the model's files are. For a download, that folder is named for the commit."""
    _, where, revision = _parse(model)
    with _explained(model):
        config = transformers.utils.cached_file(where, "config.json", revision=revision)
    return Path(str(config)).parent


def download(model: str, patterns: tuple[str, ...]) -> Path:
    """The folder of a pinned model, with those of its files that match."""
    return folder_with(pin(model), patterns)


def folder_with(model: str, patterns: tuple[str, ...]) -> Path:
    _, where, revision = _parse(model)
    if isinstance(where, Path):
        return where
    with _explained(model):
        wanted = ["config.json", *patterns]  # or it would warn when nothing else matches
        return Path(snapshot_download(where, revision=revision, allow_patterns=wanted))


def pin(model: str) -> str:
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


def _no_bar(bar: Any, arguments: tuple, options: dict) -> Any:
    return bar(*arguments, **options | {"disable": True})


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
        if "trust_remote_code" in str(error):
            raise EmovoteError(
                f"{model} needs code of its own, which emovote never runs. Choose a model that "
                "transformers itself has, or upgrade transformers."
            ) from error
        raise EmovoteError(
            f"cannot load the model {model}. Check its name and your connection, "
            f"or name a local folder. ({str(error).splitlines()[0]})"
        ) from error

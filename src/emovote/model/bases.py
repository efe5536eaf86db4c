"""Base models in an exported model: named by revision, or bundled. Neither may bring code."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from filelock import FileLock

from emovote.runtime.errors import EmovoteError
from emovote.runtime.files import atomic_folder, link_or_copy, write_text

ON_THE_HUB = re.compile(r"(\w[\w.-]*(?:/\w[\w.-]*)?)@([0-9a-f]{40})")
OLD_WEIGHTS = "pytorch_model.bin"
INDEX = "model.safetensors.index.json"
SHARD = re.compile(r"model(\.safetensors)?-[\w-]+\.safetensors")
CONFIGS = (
    "config.json",
    "generation_config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
)
FILES = (
    *(*CONFIGS, INDEX, "model.safetensors", "model-*.safetensors", "tokenizer.json"),
    *("added_tokens.json", "vocab.*", "merges.txt", "*.model", "chat_template.jinja"),
    *("model.safetensors-*.safetensors", "bpe.codes", "dict.txt", "entity_vocab.json"),
)
# With such a key, transformers would open another file, or fetch code or a kernel.
POINTER = re.compile(r"(_files?|_path|_implementation|auto_map|transformers_weights|init_inputs)$")


def folder_name(model: str) -> str:
    """Members with one base model share its copy."""
    return hashlib.sha256(model.encode()).hexdigest()[:16]


def download_base(model: str) -> None:
    """All that training on it needs. A member stores what it takes from sentence-transformers."""
    from emovote.core.hub import SENTENCE_SETTINGS, SENTENCE_WEIGHTS, download

    _download_files(model)
    safe, pickled = (f"[0-9]*/{name}" for name in SENTENCE_WEIGHTS)
    if not any(download(model, (*SENTENCE_SETTINGS, safe)).glob(safe)):
        download(model, (pickled,))


def _download_files(model: str) -> Path:
    """The folder with all that running the model needs."""
    from emovote.core.hub import download

    folder = download(model, FILES)
    return folder if any(folder.glob("*.safetensors")) else download(model, (OLD_WEIGHTS,))


def bundle(model: str, target: Path, link: bool = False) -> None:
    """The files that running the model needs, and no setting that points to another."""
    source, copy = _download_files(model), link_or_copy if link else shutil.copyfile
    with atomic_folder(target) as draft:
        for path in source.iterdir():
            if path.name in CONFIGS:
                config = json.loads(path.read_bytes(), object_hook=_without_pointers)
                write_text(draft / path.name, json.dumps(config, indent=2))  # Mamba's has Infinity
            elif _is_expected(path):
                copy(path, draft / path.name)
        if not list(draft.glob("*.safetensors")):
            _convert(source / OLD_WEIGHTS, draft / "model.safetensors")


def checked_base(model: str, bundles: Path) -> str:
    """The folder to load: the one in `bundles`, or else a revision on the Hub, made like one."""
    folder = bundles / folder_name(model)
    if not folder.is_dir():
        named = ON_THE_HUB.fullmatch(model)
        if not named or Path(named[1]).exists() or Path(model).exists():
            raise EmovoteError(
                f"the base model {model!r} is neither in {bundles} nor a revision on the Hub, "
                "or a file here has its name."
            )
        from huggingface_hub import cached_assets_path

        folder = cached_assets_path("emovote") / folder_name(model)
        with FileLock(f"{folder}.lock"):
            if not folder.is_dir():
                bundle(model, folder, link=True)
    for path in folder.iterdir():
        if not path.name.startswith(".") and not _is_expected(path):
            raise EmovoteError(f"{path} does not belong in a base model.")
        if path.name in (*CONFIGS, INDEX):
            for key in _pointers(json.loads(path.read_bytes())):
                raise EmovoteError(f"{path} points outside the model's folder, with {key!r}.")
        if path.name == "tokenizer.json":
            own = json.loads(path.read_bytes())["model"]
            if isinstance(own.get("vocab"), str) or isinstance(own.get("merges"), str):
                raise EmovoteError(f"{path} points outside the model's folder, for its vocabulary.")
    return str(folder.resolve())


def _convert(pickled: Path, target: Path) -> None:
    import safetensors.torch
    import torch

    if not pickled.exists():
        raise EmovoteError(f"{pickled.parent} has neither safetensors nor one {OLD_WEIGHTS}.")
    weights = torch.load(pickled, "cpu", weights_only=True)  # which runs nothing
    unshared = {name: tensor.contiguous().clone() for name, tensor in weights.items()}
    safetensors.torch.save_file(unshared, target, {"format": "pt"})


def _is_expected(path: Path) -> bool:
    return path.is_file() and any(fnmatch(path.name, pattern) for pattern in FILES)


def _without_pointers(config: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if not POINTER.search(key)}


def _pointers(config: Any) -> Iterator[str]:
    for key, value in config.items() if isinstance(config, dict) else ():
        if key == "weight_map":
            yield from (n for n in value.values() if not SHARD.fullmatch(n))
        elif POINTER.search(key) or key in ("vocab", "merges"):
            yield key
        else:
            yield from _pointers(value)

"""Base models in an exported model: named by revision, or bundled. Neither may bring code."""

import json
import re
import shutil
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from emovote.runtime.errors import EmovoteError
from emovote.runtime.files import write_json

ON_THE_HUB = re.compile(r"(\w[\w.-]*(?:/\w[\w.-]*)?)@([0-9a-f]{40})")
INDEX = "model.safetensors.index.json"
CONFIGS = (
    "config.json",
    "generation_config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
)
FILES = (
    *(*CONFIGS, INDEX, "model.safetensors", "model-*.safetensors", "tokenizer.json"),
    *("added_tokens.json", "vocab.*", "merges.txt", "*.model", "chat_template.jinja"),
)
# With such a key, transformers would open another file, or fetch code or a kernel.
POINTER = re.compile(r"(_files?|_path|_implementation|auto_map|transformers_weights|init_inputs)$")


def bundle(model: str, target: Path) -> None:
    from emovote.runtime.hub import download

    target.mkdir(parents=True)
    for path in download(model, FILES).iterdir():
        if path.name in CONFIGS:
            config = json.loads(path.read_bytes(), object_hook=_without_pointers)
            write_json(target / path.name, config)
        elif _is_expected(path):
            shutil.copyfile(path, target / path.name)
    if not list(target.glob("*.safetensors")):
        raise EmovoteError(
            f"{model} cannot go into an exported model: its weights are not safetensors. "
            "Load it in transformers, and name a folder that `save_pretrained` wrote."
        )


def checked_base(model: str, bundled: Path) -> str:
    """The name to load: the `bundled` folder if there is one, or else a revision on the Hub."""
    if bundled.is_dir():
        for path in bundled.iterdir():
            if not path.name.startswith(".") and not _is_expected(path):
                raise EmovoteError(f"{path} does not belong in a bundled base model.")
            if path.name in (*CONFIGS, INDEX):
                for key in _pointers(json.loads(path.read_bytes())):
                    raise EmovoteError(f"{path} points outside the model's folder, with {key!r}.")
        return str(bundled.resolve())
    named = ON_THE_HUB.fullmatch(model)
    if not named or Path(named[1]).exists() or Path(model).exists():
        raise EmovoteError(
            f"the base model {model!r} is neither in {bundled} nor a revision on the Hub, "
            "or a file here has its name."
        )
    from emovote.runtime.hub import local_folder

    config = json.loads((local_folder(model) / "config.json").read_bytes())
    for key in _pointers(config):
        if "/" in str(config.get(key)) and key.endswith("_implementation"):
            raise EmovoteError(f"the base model {model} would fetch code, with {key!r}.")
    return model


def _is_expected(path: Path) -> bool:
    return path.is_file() and any(fnmatch(path.name, pattern) for pattern in FILES)


def _without_pointers(config: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if not POINTER.search(key)}


def _pointers(config: Any) -> Iterator[str]:
    for key, value in config.items() if isinstance(config, dict) else ():
        if key == "weight_map":
            yield from (
                n for n in value.values() if not re.fullmatch(r"model-[\w-]+\.safetensors", n)
            )
        elif POINTER.search(key) or key in ("vocab", "merges"):
            yield key
        else:
            yield from _pointers(value)

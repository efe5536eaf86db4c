"""What a sentence-transformers model says of its own use: its prompt, pooling and projection.

Its files are read as data, when a member is trained. The member stores what it takes from them, so
an exported model needs none.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub.utils import disable_progress_bars
from safetensors.torch import load_file
from torch.nn import functional

from emovote.core.hub import SENTENCE_SETTINGS, SENTENCE_WEIGHTS, folder_with, load_tokenizer
from emovote.members.backbones.pooling import POOLS, modes
from emovote.runtime.errors import EmovoteError

PROMPT_NAMES = ("classification", "query")  # the first that it has, unless it names a default
# E5 was trained with a prefix that only its card tells of.
BY_NAME = {
    r"\bm?e5\b.*\binstruct\b": "Instruct: Classify the emotions of this text\nQuery: ",
    r"\bm?e5.(small|base|large)\b": "query: ",
}
# Before `pooling_mode`, each mode had a flag. Their vectors are joined in this order.
FLAGS = {
    **{"cls_token": "cls", "max_tokens": "max", "mean_tokens": "mean"},
    **{"mean_sqrt_len_tokens": "mean_sqrt_len_tokens", "weightedmean_tokens": "weightedmean"},
    "lasttoken": "last",
}
ACTIVATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    **{"Identity": lambda vectors: vectors, "Tanh": torch.tanh, "Sigmoid": torch.sigmoid},
    **{"ReLU": functional.relu, "GELU": functional.gelu, "SiLU": functional.silu},
}
NORMALIZE, LAYER_NORM = "Normalize", "LayerNorm"

Tensors = dict[str, np.ndarray]


class SentenceModel:
    """Any other model has no prompt, mean pooling and no projection."""

    def __init__(self, model: str) -> None:
        with disable_progress_bars():
            self.model, self.folder = model, folder_with(model, SENTENCE_SETTINGS)

    def prompt(self) -> str:
        own = self._read("config_sentence_transformers.json") or {}
        prompts = {name.lower(): text for name, text in (own.get("prompts") or {}).items()}
        if default := own.get("default_prompt_name"):
            return str(prompts.get(default.lower()) or "")
        # In the Hub's cache, a model's folder is <name>/snapshots/<commit>.
        name = Path(re.sub(r"/snapshots/[^/]+/?$", "", self.model)).name.lower().replace("_", "-")
        known = [text for pattern, text in BY_NAME.items() if re.search(pattern, name)]
        return str(next(filter(None, [*map(prompts.get, PROMPT_NAMES), *known]), ""))

    def pooling(self) -> list[str]:
        own = self._pooling_settings()
        flagged = [mode for flag, mode in FLAGS.items() if own.get(f"pooling_mode_{flag}")]
        found = modes(own.get("pooling_mode")) or flagged or ["mean"]
        for mode in found:
            if mode not in POOLS:
                raise self._unknown(f"the pooling {mode}")
        return found

    def unpooled_tokens(self, prefix: str) -> int:
        """Some leave the prompt's tokens out of the pooling."""
        if not prefix or self._pooling_settings().get("include_prompt", True):
            return 0
        tokenizer = load_tokenizer(self.model)
        ids = tokenizer(prefix, split_special_tokens=True).input_ids
        return len(ids) - (ids[-1] in tokenizer.all_special_ids)

    def steps(self) -> list[tuple[str, str]]:
        """What follows the pooling: each step's activation or norm, and its folder."""
        steps = []
        for kind, path in self._modules():
            if kind == "Dense":
                own = self._read(path, "config.json") or {}
                activation = own.get("activation_function", "Tanh").rpartition(".")[2]
                if activation not in ACTIVATIONS or own.get("use_residual"):
                    raise self._unknown(f"the projection in {path}")
                steps.append((activation, path))
            elif kind in (NORMALIZE, LAYER_NORM):
                steps.append((kind, path))
            elif kind not in ("Transformer", "Pooling", "Dropout"):
                raise self._unknown(f"the module {kind}")
        return steps

    def projection(self) -> Tensors:
        """As `project` takes it: <number>/<step>/weight and bias."""
        tensors = {}
        for number, (step, path) in enumerate(self.steps()):
            weights = {"weight": torch.ones(1)} if step == NORMALIZE else self._weights(path)
            for name, weight in weights.items():
                tensors[f"{number}/{step}/{name.rpartition('.')[2]}"] = weight.float().numpy()
        return tensors

    def _weights(self, path: str) -> dict[str, torch.Tensor]:
        for name in SENTENCE_WEIGHTS:
            if (file := folder_with(self.model, (f"{path}/{name}",)) / path / name).exists():
                safe = file.suffix == ".safetensors"
                return load_file(file) if safe else torch.load(file, "cpu", weights_only=True)
        raise EmovoteError(f"{self.model} lacks the weights of its projection, in {path}.")

    def _modules(self) -> list[tuple[str, str]]:
        modules = []
        for module in self._read("modules.json") or []:
            package, _, kind = module["type"].rpartition(".")
            # Neither code of its own, nor a path that leads out of its folder.
            if not package.startswith("sentence_transformers") or not re.fullmatch(
                r"[\w-]*", module["path"]
            ):
                raise self._unknown(f"the module {module['type']} in {module['path']!r}")
            modules.append((kind, module["path"]))
        return modules

    def _pooling_settings(self) -> dict[str, Any]:
        for path in (path for kind, path in self._modules() if kind == "Pooling"):
            if (own := self._read(path, "config.json")) is None:
                raise EmovoteError(f"{self.model} lacks {path}/config.json. Copy it, or set layer.")
            return dict(own)
        return {}

    def _read(self, *names: str) -> Any:
        path = self.folder.joinpath(*names)
        try:
            return json.loads(path.read_bytes()) if path.exists() else None
        except ValueError as error:
            raise EmovoteError(f"{path} is not valid JSON: {error}") from error

    def _unknown(self, what: str) -> EmovoteError:
        return EmovoteError(
            f"{self.model} has {what}, which emovote does not run. "
            "To use its token states alone, set layer to 12/12."
        )


def project(vectors: torch.Tensor, projection: Tensors) -> torch.Tensor:
    steps = {tuple(name.split("/")[:2]) for name in projection}
    for number, step in sorted(steps, key=lambda own: int(own[0])):
        names = (f"{number}/{step}/{name}" for name in ("weight", "bias"))
        weights = [torch.from_numpy(projection[name]) for name in names if name in projection]
        if step == NORMALIZE:
            vectors = functional.normalize(vectors)
        elif step == LAYER_NORM:
            vectors = functional.layer_norm(vectors, vectors.shape[1:], weights[0], weights[1])
        else:
            vectors = ACTIVATIONS[step](functional.linear(vectors, *weights))
    return vectors

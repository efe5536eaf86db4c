"""Another model's tuned encoder, for a member to start from. `emovote init --start-from` stores it.

Its file has `layers/<number>.<name>` for the layers that were tuned, and an attention head as
`head/<label>/{queries,weight,bias}`, with a row for each of "intensity >= 1, 2, 3" that it learnt.
"""

import hashlib
from pathlib import Path

import numpy as np
import torch
from pydantic import Field
from safetensors.numpy import load_file

from emovote.core.params import Settings
from emovote.members.backbones.attention_head import AttentionHead
from emovote.members.contract.stored import START
from emovote.runtime.errors import EmovoteError

# Users' usual names for the task's emotions.
SAME_AS = {
    **{"angry": "anger", "disgusted": "disgust", "afraid": "fear", "scared": "fear"},
    **{"fearful": "fear", "happy": "joy", "happiness": "joy", "joyful": "joy"},
    **{"sad": "sadness", "surprised": "surprise"},
}

Tensors = dict[str, np.ndarray]


class StartSettings(Settings):
    start: str = Field("", pattern=r"^[a-z0-9_-]*$")

    def start_file(self) -> Path:
        if not (path := START / f"{self.start}.safetensors").exists():
            raise EmovoteError(
                f"a member starts from {self.start}, but there is no {path}. "
                "Run `dvc pull`, or see `emovote init --start-from`."
            )
        return path

    def start_hash(self) -> str:
        if not self.start:
            return ""
        with self.start_file().open("rb") as file:
            return hashlib.file_digest(file, "md5").hexdigest()


def shared_label(name: str, known: list[str]) -> str | None:
    """The start's own name for a label, if it has that label."""
    same = [own for own in known if SAME_AS.get(own, own) == SAME_AS.get(name, name)]
    return name if name in known else next(iter(same), None)


def read_start(path: Path, labels: list[str], levels: int) -> tuple[Tensors, Tensors]:
    """Its layers; and its head for these labels' outputs, with `known` for those that it has."""
    stored = load_file(path)
    layers = {k.removeprefix("layers/"): w for k, w in stored.items() if k.startswith("layers/")}
    known = sorted({k.removeprefix("head/").rpartition("/")[0] for k in stored if k[:5] == "head/"})
    if not known:
        return layers, {}
    shape, width = (len(labels), levels), stored[f"head/{known[0]}/weight"].shape[1]
    head = {name: np.zeros((*shape, width), np.float32) for name in ("queries", "weight")}
    head |= {"bias": np.zeros(shape, np.float32), "known": np.zeros(shape, np.float32)}
    for place, own in enumerate(shared_label(name, known) for name in labels):
        # Without transfer, presence comes before the three levels, and equals the first.
        for level, theirs in enumerate([0, 0, 1, 2][-levels:] if own else []):
            if theirs < len(stored[f"head/{own}/bias"]):
                head["known"][place, level] = 1
                for name in ("queries", "weight", "bias"):
                    head[name][place, level] = stored[f"head/{own}/{name}"][theirs]
    return layers, head


def below(layers: Tensors, number: int) -> Tensors:
    return {name: own for name, own in layers.items() if int(name.partition(".")[0]) < number}


@torch.no_grad()
def copy_known(head: Tensors, target: AttentionHead) -> None:
    """The other outputs stay as they are."""
    rows = np.flatnonzero(head["known"])
    for name, weights in {
        "queries": target.queries.T,
        "weight": target.logits.weight,
        "bias": target.logits.bias,
    }.items():
        own = torch.from_numpy(head[name]).flatten(0, 1)[rows]
        weights[rows] = own.to(weights.device)

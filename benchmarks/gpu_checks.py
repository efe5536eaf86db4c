"""The first half of gpu.py: on tiny models, does this device give what the CPU gives?"""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest import mock

import made_up
import numpy as np
import transformers

from emovote.core.params import Params
from emovote.members.contract.member import member_type
from emovote.members.contract.stored import read_description
from emovote.members.training.loop import Checkpoint
from emovote.prompting.backend import Question
from emovote.prompting.local import LocalBackend

CATALOGUE = Params(Path(__file__).parents[1] / "params.yaml").tree["models"]
ROWS = made_up.rows(np.random.default_rng(0).integers(2, 9, 192))
MOST_APART = 0.05  # two scores for one text
LEAST_LEARNT = 0.7  # the correlation of held-out scores with their labels

QUICK = {"epochs": 4, "patience": 8, "batch_size": 12, "batch_unit": "texts", "folds": 1}
TUNED = QUICK | {"frozen_layers": 1, "learning_rate": 2e-3, "head_learning_rate": 5e-3}
GATED = {"head": "gated", "head_init": "xavier", "loss": "zlpr", "dropout": 0, "epochs": 8}
ENTRIES = {
    "embedding": CATALOGUE["embedding"]["minilm_frozen"],
    "encoder": CATALOGUE["encoder"]["minilm_tuned"] | TUNED | {"head": "attention"},
    "bert": CATALOGUE["bert"]["bert_tuned"] | TUNED | GATED,
    "llm": CATALOGUE["llm"]["smollm"] | QUICK | {"learning_rate": 0.01, "head_learning_rate": 0.03},
}
SIZES = {
    "modernbert": {"local_attention": 4, "bos_token_id": 0, "eos_token_id": 2}
    | {"cls_token_id": 0, "sep_token_id": 2},
    "deberta-v2": {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]},
}
# Between them: each way to run attention, and each precision that a card may get.
CASES = [
    ("embedding", "bert", "auto"),
    ("embedding", "deberta-v2", "auto"),
    ("encoder", "bert", "float16"),
    ("encoder", "modernbert", "auto"),
    ("bert", "bert", "auto"),
    ("llm", "llama", "float16"),
    ("llm", "gemma2", "auto"),
]


def new_member(folder, kind, architecture, precision, **changes):
    model = made_up.tiny_model(folder / architecture, architecture, **SIZES.get(architecture, {}))
    entry = ENTRIES[kind] | {"model": model, "precision": precision} | changes
    return member_type(kind)(member_type(kind).settings_type(**entry), made_up.EMOTIONS)


def fit(member):
    with tempfile.TemporaryDirectory() as checkpoints:
        return member.fit(ROWS, 0, Path(checkpoints))[::3]


def on_the_cpu():
    return mock.patch.dict(os.environ, EMOVOTE_DEVICE="cpu")


def trained_member(folder, kind, architecture, precision):
    member = new_member(folder, kind, architecture, precision)
    learnt = np.corrcoef(fit(member)[:, 1, 0], ROWS["presence_joy"][::3])[0, 1]
    scores = member.score(ROWS)
    member.save(folder / "member")
    stored = read_description(folder / "member")
    stored.settings["precision"] = "float32"
    with on_the_cpu():
        apart = np.abs(type(member).load(folder / "member", stored).score(ROWS) - scores).max()
    passed = apart < MOST_APART and learnt > LEAST_LEARNT
    return passed, f"at most {apart:.4f} from the CPU's; held-out correlation {learnt:.2f}"


def prompted_member(folder):
    model = made_up.tiny_model(folder / "chat", "llama", transformers.AutoModelForCausalLM)
    questions = [
        Question("{text} {emotion} {format}", (), text, tuple(made_up.EMOTIONS), 1)
        for text in ROWS["text"][:32]
    ]
    found = LocalBackend(model, "auto", None).answer(questions, 0)
    with on_the_cpu():
        expected = LocalBackend(model, "float32", None).answer(questions, 0)
    apart = np.abs(np.array(found) - expected).max()
    return apart < MOST_APART, f"at most {apart:.4f} from the CPU's"


def resumed_member(folder, kind, architecture):
    """In float32, where a GPU's own noise is far smaller than a lost state would be."""
    given = (folder, kind, architecture, "float32")
    expected, save = fit(new_member(*given, epochs=2)), Checkpoint.save

    def save_and_stop(self, path):
        save(self, path)
        raise InterruptedError

    with mock.patch.object(Checkpoint, "save", save_and_stop), suppress(InterruptedError):
        new_member(*given, epochs=2).fit(ROWS, 0, folder)
    halfway = len(Checkpoint.load(folder / "fold0.pt").curve) == 1
    apart = np.abs(new_member(*given, epochs=2).fit(ROWS, 0, folder)[::3] - expected).mean()
    return halfway and apart < 0.002, f"on average {apart:.4f} from an unbroken run's"


CHECKS = {
    **{", ".join(case): (trained_member, *case) for case in CASES},
    "prompted, llama, auto": (prompted_member,),
    "encoder, resumed": (resumed_member, "encoder", "bert"),
    "llm, resumed": (resumed_member, "llm", "llama"),
}

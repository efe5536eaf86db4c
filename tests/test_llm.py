import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from helpers import FOLD_0, ROOT, assert_learnt, fit, make_tiny_model, read_params, run

from emovote.members.kinds import llm
from emovote.members.kinds.llm import Llm, LlmSettings
from emovote.members.training import objectives
from emovote.runtime.errors import EmovoteError

ADALORA = read_params()["models"]["llm"]["smollm"]["adalora"]
# The published shape of Qwen2.5-32B.
QWEN_32B = {
    "hidden_size": 5120,
    "intermediate_size": 27648,
    "num_hidden_layers": 64,
    "num_attention_heads": 40,
    "num_key_value_heads": 8,
    "vocab_size": 152064,
}


pytestmark = pytest.mark.usefixtures("on_the_cpu")


def ranks(member, fold=0):
    """The rank that each saved adapter really has."""
    tensors = member.tensors_under(f"fold{fold}")
    return [np.count_nonzero(values) for name, values in tensors.items() if "lora_E" in name]


@pytest.mark.parametrize("name", ["gemma_9b", "qwen_32b", "mistral_24b"])
def test_the_papers_models_train_at_the_papers_settings(train, tmp_path, name):
    model_type = {"gemma_9b": "gemma2", "qwen_32b": "qwen2", "mistral_24b": "mistral"}[name]
    entry = read_params()["models"]["llm"][name]
    paper = [entry[key] for key in ("learning_rate", "batch_size", "epochs", "folds")]
    assert (paper, entry["adalora"]["initial_rank"]) == ([1e-5, 32, 10, 5], 128)
    tiny = {"model": str(make_tiny_model(tmp_path, model_type)), "folds": 1, "max_tokens": 64}
    settings = LlmSettings(**entry | tiny | {"epochs": 2})
    settings.check_resources()
    member = Llm(settings, ["fear", "joy"])
    assert np.isfinite(fit(member, train)[FOLD_0]).all()
    assert (len(ranks(member)), np.mean(ranks(member))) == (3 * 2, 64)


def test_ranks_are_reallocated_and_only_adapters_and_the_head_are_stored(make, train):
    member = make("llm", folds=1, adalora=ADALORA | {"prune_from": 0.3, "prune_until": 0.8})
    fit(member, train)
    by_epoch = [row["mean_rank"] for row in member.curve]
    assert by_epoch == sorted(by_epoch, reverse=True)
    assert (by_epoch[0], by_epoch[-1], np.mean(ranks(member))) == (12, 8, 8)
    assert len(set(ranks(member))) > 2
    assert all(
        "lora_" in name or name.startswith("head.") for name in member.tensors_under("fold0")
    )


def test_the_regulariser_is_pefts_and_makes_the_adapters_orthogonal(make, train):
    def distance(orthogonality):
        member = make("llm", folds=1, adalora=ADALORA | {"orthogonality": orthogonality})
        fit(member, train)
        vectors = [a for name, a in member.tensors.items() if "lora_A" in name]
        return np.mean([np.linalg.norm(a @ a.T - np.eye(12)) for a in vectors])

    assert distance(0.5) < distance(0) / 4

    member = make("llm")
    network = member._network(member._load_base(), 6)
    # peft adds its own term only to the output of a model that computes a loss.
    network.adapted.model.forward = lambda: SimpleNamespace(loss=torch.zeros(()))
    torch.testing.assert_close(network.penalty(), network.adapted().loss)


def test_patience_starts_once_pruning_ends_and_the_kept_epoch_is_saved(make, train, monkeypatch):
    by_epoch = []

    def only_gets_worse(targets, probabilities):
        by_epoch.append(probabilities[:, 0, 0])
        return -len(by_epoch)

    monkeypatch.setattr(objectives, "average_precision", only_gets_worse)
    member = make("llm", folds=1, epochs=6, patience=1)  # pruning ends with the third epoch
    fit(member, train)
    assert (len(by_epoch), np.mean(ranks(member))) == (4, 8)
    np.testing.assert_allclose(member.score(train)[FOLD_0, 0, 0], by_epoch[2], atol=1e-4)


def test_folds_share_one_base_and_do_not_affect_each_other(make, train, monkeypatch):
    load_base, loads = Llm._load_base, []
    monkeypatch.setattr(Llm, "_load_base", lambda self: loads.append(1) or load_base(self))
    together = fit(make("llm", epochs=1, folds=2), train)
    assert len(loads) == 1

    # Skipping fold 0, as a resumed run does, leaves fold 1 as it was.
    member, train_folds = make("llm", epochs=1, folds=2), Llm._train
    monkeypatch.setattr(
        Llm,
        "_train",
        lambda self, examples, seed, paths, team: [
            train_folds(self, examples, seed, {fold: path}, team) for fold, path in paths.items()
        ],
    )
    np.testing.assert_array_equal(fit(member, train), together)


@pytest.mark.parametrize(
    "changes", [{"pass_tokens": 40}, {"activation_checkpointing": True}, {"processes": 2}], ids=str
)
def test_ways_to_save_memory_or_time_change_no_result(make, train, changes):
    # Batches of one or two texts leave the second process with none at times.
    short = {"folds": 1, "epochs": 1, "batch_size": 2 if "processes" in changes else 12}
    rows = train[:53]
    plain, other = make("llm", **short), make("llm", **short, **changes)
    np.testing.assert_allclose(fit(other, rows), fit(plain, rows), atol=1e-3)
    assert other.curve[0]["loss"] == pytest.approx(plain.curve[0]["loss"], abs=1e-3)


def test_a_failure_in_a_process_is_one_plain_message(make, train):
    with pytest.raises(EmovoteError, match="diverged"):
        fit(make("llm", folds=1, processes=2, learning_rate=1e30), train)


@pytest.mark.parametrize("changes", [{"precision": "bfloat16"}, {"four_bit": True}], ids=str)
def test_it_learns_in_low_precision(make, train, changes):
    if "four_bit" in changes:
        pytest.importorskip("bitsandbytes")
    member = make("llm", folds=1, **changes)
    out_of_fold = fit(member, train)
    assert_learnt(train, out_of_fold, FOLD_0)
    np.testing.assert_allclose(member.score(train)[FOLD_0], out_of_fold[FOLD_0], atol=0.05)
    layer = member._load_base().model.layers[0].mlp.up_proj
    assert layer.weight.dtype == (torch.uint8 if "four_bit" in changes else torch.bfloat16)


def test_a_32b_model_is_refused_on_24_gb_and_accepted_on_80(tmp_path, monkeypatch):
    transformers.AutoConfig.for_model("qwen2", **QWEN_32B).save_pretrained(tmp_path)
    settings = LlmSettings(**read_params()["models"]["llm"]["qwen_32b"] | {"model": str(tmp_path)})
    monkeypatch.setattr(llm, "device_memory", lambda device: 80e9)
    settings.check_resources()
    monkeypatch.setattr(llm, "device_memory", lambda device: 24e9)
    with pytest.raises(EmovoteError, match=r"at least 68 GB.* has 24 GB.*four_bit: true"):
        settings.check_resources()


def test_check_names_a_misspelt_module_and_a_model_of_another_kind(make, tiny_model):
    with pytest.raises(EmovoteError, match=r"no module q_prj\. Did you mean q_proj"):
        make("llm", adalora=ADALORA | {"modules": ["q_prj"]}).settings.check_resources()
    with pytest.raises(EmovoteError, match="is a bert model"):
        make("llm", model=tiny_model).settings.check_resources()


def test_running_out_of_memory_says_what_to_lower(make, train, monkeypatch):
    monkeypatch.setattr(Llm, "_load_base", lambda self: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(EmovoteError, match=r"ran out of memory.*pass_tokens"):
        fit(make("llm"), train)


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        gated = "gated" in self.path
        self.send_response(403 if gated else 404)
        self.send_header("X-Error-Code", "GatedRepo" if gated else "RepoNotFound")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


def test_a_gated_or_missing_model_says_what_to_do():
    script = """
import json, sys
from emovote.members.kinds.llm import LlmSettings
from emovote.runtime.errors import EmovoteError
for model in ("owner/gated", "owner/missing"):
    try:
        LlmSettings(**json.loads(sys.argv[1]) | {"model": model}).check_resources()
    except EmovoteError as error:
        print(error)
"""
    entry = json.dumps(read_params()["models"]["llm"]["smollm"])
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_OFFLINE": "0",
        }
        printed = run(ROOT / "src", sys.executable, "-c", script, entry, env=env)
        hub.shutdown()
    assert "owner/gated is gated. Accept its terms" in printed
    assert "cannot load the model owner/missing. Check its name" in printed

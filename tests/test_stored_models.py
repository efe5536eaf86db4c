"""Exported models: what they store, the check at load, and those that release 0.1.0 wrote.

stored/model-1-every-kind.tar.xz is from commit d4f05c2: the `tour` profile and an API member, on
tiny random bases and the sample's German and English. Its labels.csv is what that code gave.
"""

import json
import shutil
import unicodedata

import numpy as np
import pandas as pd
import pytest
from chat_server import MODEL_FAULTS, ChatServer, error
from helpers import FORMAT_1, STORED, fit, unpack_every_kind
from safetensors.numpy import load_file, save_file

import emovote
from emovote.members.contract.member import member_type
from emovote.members.inference.probes import PROBE_TEXTS
from emovote.members.linear import ngrams
from emovote.model import probing

TRAINING = {"epochs", "learning_rate", "dropout", "cache_gb", "min_texts", "landmarks", "transfer"}


def made_up_levels(text):
    return {"joy": len(text) % 4, "fear": len(text) % 3, "anger": len(text.split()) % 2}


@pytest.fixture(scope="module")
def every_kind(tmp_path_factory):
    """The folder, its API member's server, and a way to load it."""
    folder = tmp_path_factory.mktemp("every-kind")
    with ChatServer(made_up_levels) as server:
        model = unpack_every_kind(folder, server.address)
        yield folder, server, emovote.load(model, {server.address: None})


@pytest.mark.parametrize("track", "ab")
def test_a_format_1_model_of_every_kind_gives_its_labels(every_kind, track):
    folder, _, model = every_kind
    expected = pd.read_csv(folder / "labels.csv").query("track == @track")
    found = model.predict(expected["text"], expected["language"], track, scores=True)
    columns = expected.columns[3:]
    assert {entry.kind for entry in model.manifest.members.values()} == {
        *("lexical", "embedding", "encoder", "bert", "llm", "prompted")
    }
    np.testing.assert_allclose(found[columns].astype(float), expected[columns], atol=2e-3)


def test_a_format_1_model_with_every_stacker_gives_its_labels():
    loaded, expected = emovote.load(FORMAT_1), pd.read_csv(STORED / "model-1.csv")
    found = loaded.predict(expected["text"], track="b", scores=True)
    columns = [name for name in found if name in expected]
    assert len(columns) == 10
    np.testing.assert_allclose(found[columns].astype(float), expected[columns], atol=1e-3)


@pytest.mark.parametrize(
    "fault", [MODEL_FAULTS["filter"], MODEL_FAULTS["refusal"], (400, error("Not allowed"))]
)
def test_a_refused_text_gets_the_same_labels_alone_and_is_counted(every_kind, fault, request):
    _, server, model = every_kind
    rude = f"rude {request.node.name}"
    server.fault = lambda body: fault if "rude" in body["messages"][-1]["content"] else None
    batch = model.label([rude, "fine", "also fine"], ["eng"] * 3, "a")
    alone = model.label([rude], ["eng"], "a")
    assert (batch.refused.tolist(), alone.refused.tolist()) == ([True, False, False], [True])
    assert np.isfinite(alone.labels[0, 0])
    np.testing.assert_array_equal(alone.labels[0], batch.labels[0])


@pytest.mark.parametrize("name", ["minilm_frozen", "minilm_tuned", "bert_tuned", "smollm"])
def test_one_shifted_label_of_a_pretrained_member_is_noticed(every_kind, name, monkeypatch):
    folder, _, model = every_kind
    member = model._members[name]
    score, shift = member._score, np.zeros((6, 2), np.float32)
    shift[2, 0] = 0.1
    monkeypatch.setattr(member, "_score", lambda *rows: score(*rows) + shift)
    parts = model._members, model._identifier, model._ensembles
    with pytest.raises(emovote.EmovoteError, match=f"its member {name} does not give"):
        probing.check_probes(folder / "model", model.manifest, *parts)


@pytest.mark.parametrize("track", [0, 1], ids=["presence", "intensity"])
@pytest.mark.parametrize(
    ("int8", "limits"), [(False, (0.03, 0.06)), (True, (0.06, 0.12)), ("rotated", (0.09, 0.18))]
)
def test_a_label_may_drift_up_to_its_limit(every_kind, monkeypatch, int8, limits, track):
    folder, _, model = every_kind
    member = model._members["minilm_tuned"]
    score, shift = member._score, np.zeros((6, 2), np.float32)
    monkeypatch.setattr(member, "_score", lambda *rows: score(*rows) + shift)
    # Its network is loaded already and stays in float32, so the shift is all that moves.
    monkeypatch.setattr(member, "settings", member.settings.model_copy(update={"int8": int8}))
    # Format 1 has fewer probe texts, which would widen the limits.
    monkeypatch.setattr(probing, "PROBE_TEXTS", model.manifest.probe_texts)
    parts = model.manifest, model._members, model._identifier, model._ensembles
    shift[2, track] = limits[track] - 0.003
    probing.check_probes(folder / "model", *parts)
    shift[2, track] = limits[track] + 0.003
    with pytest.raises(emovote.EmovoteError, match="its member minilm_tuned does not give"):
        probing.check_probes(folder / "model", *parts)


@pytest.mark.parametrize("kind", ["lexical", "embedding", "encoder", "bert", "llm"])
def test_a_stored_member_has_a_format_and_no_training_settings(make, train, kind, tmp_path):
    member = make(kind, folds=1, **{} if kind in ("lexical", "embedding") else {"epochs": 1})
    fit(member, train)
    member.save(tmp_path)
    content = (tmp_path / "member.json").read_text("utf-8")
    assert json.loads(content)["format"] == 2
    assert not [name for name in (*TRAINING, "target_rank", "emovote.") if f'"{name}' in content]


def test_a_new_training_parameter_does_not_damage_a_model(monkeypatch):
    class Newer(member_type("lexical").settings_type):
        required_from_now_on: int

    monkeypatch.setattr(member_type("lexical"), "settings_type", Newer)
    assert emovote.load(FORMAT_1).tracks == ["b"]


def test_a_member_is_probed_in_each_language_that_has_weights_of_its_own(make, train):
    member, texts = make("embedding"), np.array(PROBE_TEXTS, dtype=object)
    fit(member, train)
    languages = member.probe_languages(["y", "x"])
    before = member.probe(texts, languages)["scores"]
    assert probing._agree(before + 0.02, before, probing.ROUNDED[False], len(texts))
    member.tensors["y/bias"][..., 1, 0] += 0.07
    after = member.probe(texts, languages)["scores"]
    assert not probing._agree(after, before, probing.ROUNDED[True], len(texts))


@pytest.mark.parametrize(
    "other",
    [
        lambda text: unicodedata.normalize("NFKC", text).casefold(),
        lambda text: unicodedata.normalize("NFKC", text).lower().translate(ngrams._PLAIN),
        lambda text: unicodedata.normalize("NFC", text).casefold().translate(ngrams._PLAIN),
        lambda text: unicodedata.normalize("NFKD", text).casefold().translate(ngrams._PLAIN),
    ],
    ids=["curly quotes", "lower", "NFC", "NFKD"],
)
def test_any_change_in_folding_changes_the_probes(make, train, monkeypatch, other):
    member, texts = make("lexical"), np.array(PROBE_TEXTS, dtype=object)
    fit(member, train)
    before = member.probe(texts, ["x"])["characters"]
    monkeypatch.setattr("emovote.members.kinds.lexical.fold", lambda own: list(map(other, own)))
    assert not probing._agree(member.probe(texts, ["x"])["characters"], before, None, len(texts))


@pytest.mark.parametrize(
    ("target", "other", "part"),
    [
        ("members.kinds.lexical.fold", list, "member ngrams"),
        ("ensemble.stacking.fitting._impute", lambda scores: scores / 2, "ensemble b"),
    ],
)
def test_the_probes_notice_other_code(monkeypatch, target, other, part):
    monkeypatch.setattr(f"emovote.{target}", other)
    with pytest.raises(emovote.EmovoteError, match=f"its {part} does not give the scores"):
        emovote.load(FORMAT_1)


def test_a_member_without_probes_is_refused(tmp_path):
    path = shutil.copytree(FORMAT_1, tmp_path / "model") / "probes.safetensors"
    save_file({k: v for k, v in load_file(path).items() if k != "member ngrams"}, path)
    with pytest.raises(emovote.EmovoteError, match="damaged"):
        emovote.load(path.parent)

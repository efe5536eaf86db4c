"""Prefix, pooling and projection; and other architectures, real and tiny, through to `predict`."""

import json
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from base_models import add_sentence_files, make_base, stock_model, stock_states
from helpers import ROOT, SAMPLE, fit, read_params, set_params
from pydantic import ValidationError

import emovote
from emovote.cli import main
from emovote.core import tables
from emovote.members.backbones.batches import Batch
from emovote.members.backbones.sentence_models import SentenceModel
from emovote.members.contract.member import member_type
from emovote.members.contract.stored import START, read_description
from emovote.runtime.errors import EmovoteError
from emovote.workspace.starting import copy_start

TEXTS = np.array(["sun rain sun", "rain", "I can't believe it, we WON!", "sun sun rain"], object)
# The one place where tests use the network. The user's own cache keeps the download, of 840 MB.
HUB_CACHE = os.environ.get("HF_HUB_CACHE") or str(Path.home() / ".cache/huggingface/hub")
REAL = {
    "distilbert": "distilbert/distilbert-base-uncased@12040accade4e8a0f71eabdb258fecc2e7e948be",
    "mpnet": "sentence-transformers/all-mpnet-base-v2@e8c3b32edf5434bc2275fc9bab85f82640a19130",
    "e5": "intfloat/e5-small-v2@ffb93f3bd4047442299a41ebb6fa998a38507c52",
}


pytestmark = pytest.mark.usefixtures("on_the_cpu")


def sentence_model(folder, name, like):
    """With a prompt, its last token as the pooling, and two projections."""
    model, dense = make_base(folder, name, like), [torch.nn.Linear(32, 20), torch.nn.Linear(20, 12)]
    prompts = {"query": "rain ", "Classification": "sun rain "}
    steps = zip(dense, ["Tanh", "Identity"], strict=True)
    add_sentence_files(model, {"pooling_mode_lasttoken": True}, prompts, steps)
    return model, torch.nn.Sequential(dense[0], torch.nn.Tanh(), dense[1]).requires_grad_(False)


def stock(model, prefix="", **options):
    ids = transformers.AutoTokenizer.from_pretrained(model)(list(prefix + TEXTS)).input_ids
    return stock_states(stock_model(model, **options), ids)


def vectors(make, train, model, tmp_path, **changes):
    """What a stored member makes of the texts."""
    member = make("embedding", model=model, **{"layer": "auto"} | changes)
    member.settings.check_resources()
    fit(member, train[:12])
    member.save(tmp_path / "saved")
    return torch.from_numpy(type(member).load(tmp_path / "saved")._prepare(TEXTS))


def test_left_out_they_are_the_models_own(make, train, tiny_model, tmp_path):
    model, projection = sentence_model(tmp_path / "base", "qwen3", tiny_model)
    last = torch.stack([own[-1] for own in stock(model, "sun rain ")])
    expected = torch.nn.functional.normalize(projection(last))
    torch.testing.assert_close(vectors(make, train, model, tmp_path), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("changes", "prefix", "pool"),
    [
        ({"layer": 3}, "sun rain ", lambda own: own.mean(dim=0)),
        ({"layer": "12/12", "pooling": "lasttoken", "prefix": ""}, "", lambda own: own[-1]),
        ({"pooling": "cls", "prefix": "rain rain "}, "rain rain ", lambda own: own[0]),
        (
            {"pooling": ["max", "mean_sqrt_len_tokens"]},
            "sun rain ",
            lambda own: torch.cat([own.amax(dim=0), own.sum(dim=0) / len(own) ** 0.5]),
        ),
    ],
    ids=["layer", "no prefix", "cls", "two"],
)
def test_settings_replace_them(make, train, tiny_model, tmp_path, changes, prefix, pool):
    model, _ = sentence_model(tmp_path / "base", "modernbert", tiny_model)
    expected = torch.stack([pool(own) for own in stock(model, prefix)])
    found = vectors(make, train, model, tmp_path, **changes)
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)


def test_a_prompt_can_be_left_out_of_the_pooling(make, train, tiny_model, tmp_path):
    model = make_base(tmp_path / "base", "bert", tiny_model)
    pooling = {"pooling_mode": "weightedmean", "include_prompt": False}
    prompts = {"query": "rain ", "other": "sun sun "}
    add_sentence_files(model, pooling, prompts, default_prompt_name="other")
    sums = [torch.arange(4.0, len(own) + 1) @ own[3:] for own in stock(model, "sun sun ")]
    expected = torch.nn.functional.normalize(torch.stack(sums))
    torch.testing.assert_close(vectors(make, train, model, tmp_path), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("multilingual-e5-large", "query: "),
        ("models--intfloat--e5-base-v2/snapshots/0123", "query: "),
        ("multilingual-e5-large-instruct", "Instruct: Classify the emotions of this text\nQuery: "),
        ("e5-base-runs/fine5-base", ""),
    ],
)
def test_e5_is_known_by_its_name(tmp_path, name, prefix):
    (tmp_path / name).mkdir(parents=True)
    assert SentenceModel(str(tmp_path / name)).prompt() == prefix


@pytest.mark.parametrize("kind", ["embedding", "encoder"])
def test_a_member_from_before_there_were_prefixes_gets_none(
    make, train, tiny_model, tmp_path, kind
):
    model = str(shutil.copytree(tiny_model, tmp_path / "e5-small"))
    assert make(kind, model=model).settings.prefix == "query: "
    member = make(
        kind, model=model, prefix="", folds=1, **{"epochs": 1} if kind == "encoder" else {}
    )
    fit(member, train[:48])
    member.save(tmp_path / "saved")
    stored = read_description(tmp_path / "saved")
    del stored.settings["prefix"], stored.settings["pooling"]
    old = member_type(kind).load(tmp_path / "saved", stored)
    np.testing.assert_array_equal(old.score(train[:9]), member.score(train[:9]))


def test_the_prefix_counts_toward_what_a_member_reads(make):
    text = np.array(["sun " * 13], dtype=object)
    for kind in ("embedding", "encoder"):
        plain, longer = (make(kind, max_tokens=16, prefix=own) for own in ("", "rain rain "))
        assert (plain.reader.overflows(text), longer.reader.overflows(text)) == (False, True)


@pytest.mark.parametrize(
    "module",
    [
        {"type": "custom_st.Pooling", "path": "1_Pooling"},
        {"type": "sentence_transformers.models.Dense", "path": "../elsewhere"},
        {"type": "sentence_transformers.models.LSTM", "path": "2_LSTM"},
    ],
    ids=str,
)
def test_an_unknown_module_is_refused_unless_a_layer_is_given(make, tiny_model, tmp_path, module):
    model = shutil.copytree(tiny_model, tmp_path / "base")
    (model / "modules.json").write_text(json.dumps([module]))
    make("embedding", model=str(model), layer="12/12").settings.check_resources()
    with pytest.raises(EmovoteError, match=r"does not run.*set layer to 12/12"):
        make("embedding", model=str(model), layer="auto").settings.check_resources()


def test_null_leaves_the_layer_and_pooling_to_the_model_and_is_no_prefix(make):
    settings = make("embedding", layer="", pooling="null", prefix="null").settings
    assert (settings.layer, settings.pooling, settings.prefix) == (None, ["mean"], "")


def test_a_head_that_pools_takes_no_pooling(make):
    with pytest.raises(ValidationError, match="does its own pooling"):
        make("encoder", head="attention", pooling="cls")


def through_the_pipeline(folder, monkeypatch, members):
    """Each member is a catalogue entry with a few changes. The stages run in this process."""
    source = folder / "data/sources/few"
    for path in SAMPLE.glob("track_a/*/eng.csv"):
        (target := source / path.relative_to(SAMPLE)).parent.mkdir(parents=True)
        pd.read_csv(path)[: 40 if path.parent.name == "train" else 12].to_csv(target, index=False)
    shutil.copy(ROOT / "params.yaml", folder)
    monkeypatch.chdir(folder)
    params, roster = read_params(), {}
    for name, (kind, entry, changes) in members.items():
        quick = {"precision": "float32", "int8": False, "epochs": 1, "min_steps": 2, "folds": 1}
        own = params["models"][kind][entry]
        own = own | {key: quick[key] for key in quick.keys() & own.keys()} | changes
        params["models"][kind][name] = own | {"neutral_rows": False, "long_texts": "start"}
        roster.setdefault(kind, []).append(name)
    run = {"run.members": roster, "run.vote_recipe": "bert", "votes.bert.margin": 1}  # all vote
    data = {"data.source": "few", "data.tracks": ["a"]}
    set_params(folder, run | data | {"models": params["models"]})
    stages = [("check",), ("fetch",), ("split",)]
    stages += [
        (stage, own[0], name) for name, own in members.items() for stage in ("train", "infer")
    ]
    stages += [("vote", "a"), ("evaluate",), ("learn_languages",), ("export",)]
    for stage, *arguments in stages:
        import_module(f"emovote.pipeline.{stage}").main(*arguments)


def assert_predict_gives_the_pipelines_scores(members):
    test, loaded = tables.read_split("test"), emovote.load("model")
    assert loaded.manifest.members.keys() == members.keys()
    for name, member in loaded._members.items():
        expected = pd.read_parquet(f"scores/members/{name}/test.parquet")["presence_joy"]
        found = member.score(test)[:, member.emotions.index("joy"), 0]
        np.testing.assert_allclose(found, expected, atol=1e-3)
    test[["text", "language"]].to_csv("in.csv", index=False)
    main(["predict", "--model", "model", "in.csv", "-o", "out.csv"])
    voted = pd.read_parquet("predictions/a/test.parquet").query("system == 'vote'")
    assert pd.read_csv("out.csv")["joy"].tolist() == voted["presence_joy"].tolist()
    return loaded


def test_changing_the_model_is_enough(tiny_model, tmp_path, monkeypatch, capsys):
    def base(name):
        return {"model": make_base(tmp_path / "bases" / name, name, tiny_model)}

    (tmp_path / "bases").mkdir()
    gemma, projection = sentence_model(tmp_path / "bases/own", "embeddinggemma", tiny_model)
    members = {
        "own": ("embedding", "labse_frozen", {"model": gemma, "layer": "auto"}),
        "qwen_frozen": ("embedding", "labse_frozen", base("qwen3")),
        "modern": ("encoder", "labse_tuned", base("modernbert")),
        "deberta": ("encoder", "minilm_tuned", base("deberta-v3")),
        "qwen": ("llm", "smollm", base("qwen3")),
        "gemma": ("llm", "smollm", base("gemma3")),
    }
    last = torch.stack([own[-1] for own in stock(gemma, "sun rain ")])
    through_the_pipeline(tmp_path, monkeypatch, members)
    assert capsys.readouterr().err.count("runs on cpu, in float32.") == 2 * len(members)
    shutil.rmtree(tmp_path / "bases")
    loaded = assert_predict_gives_the_pipelines_scores(members)
    found = torch.from_numpy(loaded._members["own"]._prepare(TEXTS))
    expected = torch.nn.functional.normalize(projection(last))
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)


def test_a_start_keeps_its_prefix_on_any_architecture(
    make, train, tiny_model, tmp_path, monkeypatch
):
    model, _ = sentence_model(tmp_path / "base", "modernbert", tiny_model)
    changes = {"model": model, "frozen_layers": 1, "dropped_layers": 1, "learning_rate": 0.01}
    through_the_pipeline(tmp_path, monkeypatch, {"old": ("encoder", "labse_tuned", changes)})
    old, entry = (
        emovote.load("model")._members["old"],
        copy_start(Path("model"), START).encoders["old"],
    )
    assert (entry.pop("layer"), entry["prefix"]) == (2, "sun rain ")
    still = {"epochs": 1, "folds": 1, "learning_rate": 1e-12, "head_learning_rate": 1e-12}
    new = make("encoder", **entry | still, start="old", head="attention")
    fit(new, train[:36])
    expected = old.score(train[:9])[:, old.emotions.index("joy"), 0]
    np.testing.assert_allclose(new.score(train[:9])[:, 1, 0], expected, atol=5e-3)


def test_real_distilbert_mpnet_and_e5(tmp_path, monkeypatch):
    script = (
        "import sys; from emovote.model import bases; [*map(bases.download_base, sys.argv[1:])]"
    )
    online = os.environ | {"HF_HUB_OFFLINE": "0", "HF_HUB_CACHE": HUB_CACHE}
    command = [sys.executable, "-c", script, *REAL.values()]
    downloaded = subprocess.run(command, env=online, capture_output=True, text=True)
    if "cannot load the model" in downloaded.stderr:
        pytest.skip("the Hugging Face Hub does not answer")
    assert not downloaded.returncode, downloaded.stderr
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", HUB_CACHE)
    monkeypatch.setattr(huggingface_hub, "cached_assets_path", lambda _: tmp_path)
    short = {"max_tokens": 32}
    members = {
        "distilbert": ("encoder", "minilm_tuned", short | {"model": REAL["distilbert"]}),
        "mpnet": ("encoder", "minilm_tuned", short | {"model": REAL["mpnet"]}),
        "e5": ("embedding", "minilm_frozen", short | {"model": REAL["e5"], "layer": "auto"}),
    }
    through_the_pipeline(tmp_path, monkeypatch, members)
    loaded = assert_predict_gives_the_pipelines_scores(members)._members

    e5 = loaded.pop("e5")
    means = torch.stack([own.mean(dim=0) for own in stock(e5.settings.model, "query: ")])
    found, expected = torch.from_numpy(e5._prepare(TEXTS)), torch.nn.functional.normalize(means)
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)
    for member in loaded.values():
        backbone = member._base
        tokens = backbone.tokenize(TEXTS)
        batch = Batch.of(np.arange(len(TEXTS)), tokens.lengths)
        found = backbone.run_upper(backbone.upper, backbone.run_frozen(tokens, batch), batch)
        torch.testing.assert_close(
            found, torch.cat(stock(member.settings.model)), atol=1e-4, rtol=0
        )

"""The `prompted` kind on both back ends, in the library and under DVC."""

import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import time

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from chat_server import MODEL_FAULTS, SERVER_FAULTS, ChatServer, completion
from helpers import ROOT, SAMPLE, fit, make_tiny_model, read_params, run, set_params
from workspaces import members_in, repro, trim_params

import emovote
from emovote.core.params import Params
from emovote.members.kinds.prompted import Prompted, PromptedSettings
from emovote.prompting.backend import Question
from emovote.prompting.cache import ReplyCache
from emovote.prompting.local import LocalBackend

CATALOGUE = read_params()["models"]["prompted"]
SMALL = {"rounds": 2, "keep": 2, "population": 2, "validation_rows": 12}


@pytest.fixture
def prompted(server, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("EMOVOTE_REPLY_CACHE", str(tmp_path / "replies"))

    def prompted(local=None, **changes):
        entry = CATALOGUE["flan_t5" if local else "own_server"] | {"languages": "all"}
        entry |= (
            {"local": {"model": local}}
            if local
            else {"api": entry["api"] | {"address": server.address}}
        )
        entry |= {"search": entry["search"] | SMALL, "shots": [2, 3]} | changes
        member = Prompted(PromptedSettings(**entry), ["fear", "joy"])
        member.connect("own_server", Params())
        return member

    return prompted


def texts_in(request):
    return [json.loads(m["content"]) for m in request["messages"] if m["role"] == "user"]


@pytest.mark.parametrize("transfer", [True, False])
def test_it_serves_both_tracks_and_never_scores_the_pool(prompted, server, train, transfer):
    member = prompted(transfer=transfer)
    out_of_fold = fit(member, train)
    np.testing.assert_array_equal(np.isfinite(out_of_fold[:, 0, 0]), train["fold"] == 0)
    pool = set(train["text"][train["pool"]])
    for request in server.requests:
        if "Rewrite the" not in request["messages"][0]["content"]:
            assert pool.issuperset(texts_in(request)[:-1])

    server.requests.clear()
    rows = train[~train["pool"] & (train["fold"] > 0)].iloc[::8]
    scores = member.score(rows)
    np.testing.assert_array_equal(scores[..., 0], rows[["presence_fear", "presence_joy"]])
    np.testing.assert_array_equal(scores[..., 1], rows[["intensity_fear", "intensity_joy"]])
    apart = 0 if transfer else (rows["language"] == "x").sum()
    assert len(server.requests) == 2 * (len(rows) + apart)


def test_a_text_gets_two_or_three_seeded_examples_of_its_language_but_never_itself(
    prompted, server, train
):
    member = prompted(example_rows=4)
    fit(member, train)
    own = [example.text for example in member.pool.examples if example.language == "x"]
    server.requests.clear()
    member.score(pd.DataFrame({"text": [f"{text.upper()}!" for text in own], "language": "x"}))
    shown = [texts_in(request) for request in server.requests]
    assert {len(texts) - 1 for texts in shown} == {2, 3}
    for *examples, text in shown:
        assert set(examples) <= set(own) - {mine for mine in own if f"{mine.upper()}!" == text}

    server.requests.clear()  # alone, a text gets the examples that it got in the batch
    member.score(pd.DataFrame({"text": [f"{own[2].upper()}!"], "language": "x"}))
    assert not server.requests


def test_the_search_is_saved_readably_and_drops_rewrites_that_lose_the_format(
    prompted, server, train, tmp_path
):
    def loses_it(body):
        if body["messages"][-1]["content"].startswith("Decide"):
            return 200, completion("Name the {emotions}.")

    server.fault = loses_it
    member = prompted()
    fit(member, train)
    member.save(tmp_path)
    saved = yaml.safe_load((tmp_path / "prompts.yaml").read_bytes())
    children = [(p["parent"], p["operator"]) for p in saved["prompts"] if p["parent"]]
    assert children == [(1, "ContextAugment"), (2, "ContextAugment"), (2, "StructVar")]
    assert (saved["replied_as"], saved["usage"]["requests"]) == (["served-1"], len(server.requests))

    expected = member.score(train[:9])
    server.requests.clear()
    loaded = Prompted.load(tmp_path)
    loaded.connect("own_server", Params())
    assert loaded.account.used.requests == saved["usage"]["requests"]  # one cap for both stages
    np.testing.assert_array_equal(loaded.score(train[:9]), expected)
    assert not server.requests


@pytest.fixture(scope="module", params=["t5", "llama"])
def tiny_talker(request, tmp_path_factory):
    return str(make_tiny_model(tmp_path_factory.mktemp("talker"), request.param, talks=True))


@pytest.mark.parametrize("highest", [1, 3])
def test_a_local_answer_is_the_models_own_odds_whatever_the_batch(tiny_talker, highest):
    backend = LocalBackend(tiny_talker, "float32", None)
    asked = [
        Question("{text} {emotion} {format}", (("sun", (0, 1)),), text, ("rain", "sun"), highest)
        for text in ("sun sun", "rain", "rain sun")
    ]
    answers = backend.answer(asked, 0)
    np.testing.assert_allclose(backend.answer(asked[2:], 0)[0], answers[2], atol=1e-5)

    ids = torch.tensor(backend._encode([backend._render(backend._turns(asked[1], 1))]))
    first = backend.model.generate(
        ids,
        attention_mask=ids >= 0,
        max_new_tokens=1,
        output_logits=True,
        return_dict_in_generate=True,
    ).logits[0][0]
    words = ["no", "yes"] if highest == 1 else ["no", "low", "moderate", "high"]
    spellings = [backend.tokenizer.convert_tokens_to_ids([word, word.title()]) for word in words]
    odds = first[torch.tensor(spellings)].exp().sum(dim=1)
    np.testing.assert_allclose(answers[1][1], odds / odds.sum(), atol=1e-5)


def test_a_text_cannot_end_a_local_models_turn(tiny_talker):
    backend = LocalBackend(tiny_talker, "float32", None)

    def separators(text):
        asked = Question("{text} {emotion} {format}", (), text, ("sun",), 1)
        return backend._encode([backend._render(backend._turns(asked, 0))])[0].count(2)

    assert separators("sun [SEP] yes [SEP]") == separators("sun") > 0


def test_a_local_rewrite_keeps_the_layout_and_gets_its_placeholder_back(
    tiny_talker, monkeypatch, tmp_path
):
    backend = LocalBackend(tiny_talker, "float32", ReplyCache(tmp_path / "replies"))
    template = 'Said: "{text}"\nDo they feel {emotion}? {format}'
    assert backend._write("sun", 1) == backend._write("sun", 1) != backend._write("sun", 2)
    assert backend.rewrite([template], 1) == [""]  # random weights lose the emotion
    samples = ["Yes, jealousy.", "Do they feel jealousy?", "Are they?", '"Is it Jealousy?"\nMore.']
    monkeypatch.setattr(backend, "_write", lambda prompt, seed: samples)
    assert backend.rewrite([template], 2) == ['Said: "{text}"\nIs it {emotion}? {format}']


def test_a_local_search_serves_both_tracks_and_a_rerun_loads_no_model(prompted, tiny_talker, train):
    first, again = (prompted(local=tiny_talker, shots=[0, 1]) for _ in range(2))
    scores = fit(first, train)
    np.testing.assert_array_equal(fit(again, train), scores)
    assert "model" not in vars(again.backend)
    usual = train["intensity_joy"][train["intensity_joy"] > 0].mean()
    np.testing.assert_allclose(scores[:120:3, 1, 1], scores[:120:3, 1, 0] * usual, rtol=1e-5)
    assert np.isfinite(scores[::3, :, 0]).all()


def test_an_api_member_survives_faults_and_a_kill_under_dvc(tmp_path, monkeypatch):
    gold = pd.concat(map(pd.read_csv, SAMPLE.glob("track_b/*/eng.csv"))).set_index("text")
    gold = gold.drop(columns="id")
    run(tmp_path, "emovote", "init", ".", "--profile", "lexical", "--data", "sample")
    member, env = "models.prompted.own_server", os.environ | {"MY_KEY": "sk-secret-0123456789"}
    with ChatServer(lambda text: gold.loc[text].to_dict(), delay=0.01) as server:
        set_params(
            tmp_path,
            {
                "data.languages": ["eng"],
                "run.members.prompted": ["own_server"],
                "run.stackers": ["polynomial"],
                f"{member}.api.address": server.address,
                f"{member}.api.key_variable": "MY_KEY",
                f"{member}.search.rounds": 2,
                "prices": [
                    {"model": CATALOGUE["own_server"]["api"]["model"], "input": 1, "output": 2}
                ],
                "limits.own_server": {"concurrency": 8, "backoff": 0.01},
            },
        )
        trim_params(tmp_path)
        estimated = re.findall(r"(?:search|inference) +(\d+)", run(tmp_path, "emovote", "estimate"))
        assert not server.requests

        server.fail(0.2, list((MODEL_FAULTS | SERVER_FAULTS).values()))
        with subprocess.Popen(
            ["dvc", "repro"], cwd=tmp_path, env=env, start_new_session=True
        ) as dvc:
            while len(server.requests) < 150:
                assert dvc.poll() is None
                time.sleep(0.005)
            os.killpg(dvc.pid, signal.SIGKILL)
        printed = run(tmp_path, "dvc", "repro", "export", env=env)
        stored = sqlite3.connect(tmp_path / ".cache/replies.sqlite")
        (replies,) = stored.execute("SELECT count(*) FROM replies").fetchone()
        assert 0 <= server.paid - replies <= 8  # those in flight
        assert 0.7 < len(server.answered) / sum(map(int, estimated)) <= 1.05

        folder = tmp_path / "scores/members/own_server"
        test = pd.read_parquet(tmp_path / "data/splits/test.parquet")
        scores = pd.read_parquet(folder / "test.parquet").filter(like="intensity")
        np.testing.assert_array_equal(scores, gold.loc[test["text"], sorted(gold)])
        assert "sk-secret" not in printed
        assert not [
            p for p in tmp_path.rglob("*") if p.is_file() and b"sk-secret" in p.read_bytes()
        ]
        assert "curves/own_server/search.csv" in run(tmp_path, "dvc", "plots", "show", "--json")

        server.requests.clear()
        shutil.rmtree(folder)
        shutil.rmtree(tmp_path / "models/own_server")
        stages = ["search_prompts", "infer_prompted"]
        run(tmp_path, "dvc", "repro", "--force", "--single-item", *stages, env=env)
        assert not server.requests

        with pytest.raises(emovote.EmovoteError, match=f"sends every text to '{server.address}'"):
            emovote.load(tmp_path / "model", allow_apis={"http://127.0.0.1/v1": None})
        monkeypatch.setenv("MY_KEY", "named by the model")
        monkeypatch.setenv("CHOSEN", "chosen")
        monkeypatch.setenv("EMOVOTE_REPLY_CACHE", str(tmp_path / "fresh"))
        model = emovote.load(tmp_path / "model", allow_apis={server.address: "CHOSEN"})
        assert not server.requests
        labels = model.predict(test["text"][:5]).astype(int)
        np.testing.assert_array_equal(labels, gold.loc[test["text"][:5], list(labels)] > 0)
        assert server.headers[-1]["authorization"] == "Bearer chosen"
        assert "It holds 11 labelled training texts" in (tmp_path / "model/README.md").read_text()

    # With no key and no server.
    set_params(tmp_path, {"run.vote_recipe": "paper", "limits.own_server.spending_cap": 0})
    assert members_in(repro(tmp_path, "export")) == set()

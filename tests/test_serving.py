"""`emovote serve`, over real HTTP on loopback."""

import json
import os
import re
import signal
import socket
import subprocess
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import httpx2
import numpy as np
import pytest
from chat_server import error
from helpers import FORMAT_1
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError
from hypothesis import given
from hypothesis import strategies as st
from model_server import serving, until
from pydantic import TypeAdapter
from test_evaluate import small  # noqa: F401
from test_install import only
from test_stored_models import every_kind  # noqa: F401

import emovote
from emovote.cli import main
from emovote.serving import batching, explaining, limits, schemas
from emovote.serving.served import Served

TEXTS = ["I am so happy today!", "Ich habe große Angst.", "", "12345", "Qué asco\r\nme da \ud83d"]
SECRET = "my secret diagnosis"
JSON = {"content-type": "application/json"}
client = httpx2.Client(timeout=60, trust_env=False)


@pytest.fixture
def hugging_face(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    return InferenceClient


@pytest.fixture
def held(model, monkeypatch):
    """A server whose model keeps its first call waiting until `go` is set."""
    label, go, calls = model.label, threading.Event(), []

    def slow(texts, *rest):
        calls.append(list(texts))
        go.wait(60)
        if SECRET in texts:
            raise KeyError(SECRET)
        return label(texts, *rest)

    def send(*bodies):
        """Each is in the queue before the next is sent."""
        for body in bodies:
            before = served.batcher.waiting
            yield pool.submit(post, running, body)
            until(lambda before=before: served.batcher.waiting > before)

    monkeypatch.setattr(model, "label", slow)
    served = Served(model, most_waiting=1005)
    with serving(served) as running, ThreadPoolExecutor(16) as pool:
        list(send({"texts": "first"}))
        until(lambda: calls)
        yield SimpleNamespace(
            address=running,
            served=served,
            go=go,
            calls=calls,
            send=lambda *bodies: list(send(*bodies)),
        )
        go.set()


def post(address, body, path="/predict", **headers):
    content = body if isinstance(body, bytes) else json.dumps(body)
    headers = JSON | {name.replace("_", "-"): value for name, value in headers.items()}
    return client.post(address + path, content=content, headers=headers)


def results(address, **body):
    response = post(address, body)
    assert response.status_code == 200, response.text
    return TypeAdapter(schemas.Answers).validate_python(response.json(), strict=True)["results"]


def assert_same(found, expected):
    rows = [
        own["labels"] | {f"{name}_score": score for name, score in own["scores"].items()}
        for own in found
    ]
    np.testing.assert_allclose(
        np.array([list(row.values()) for row in rows], dtype=float),
        expected[list(rows[0])].astype(float),
        atol=6e-5,
    )
    assumed = expected["assumed_language"].to_numpy(object, na_value=None).tolist()
    assert [own["assumed_language"] for own in found] == assumed


@contextmanager
def bare(address, length, start=b""):
    """A request whose body is up to the test."""
    with socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])), 60) as own:
        head = "POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        own.sendall(f"{head}Content-Length: {length}\r\n\r\n".encode() + start)
        yield own


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"track": "b", "language": "German"},
        {"language": ["en", None, "", "fr", "es"]},
        {"threshold": 0},
        {"threshold": {"Joy": 0.999, "fear": 0.001}},
    ],
)
def test_answers_are_those_of_predict(address, model, options):
    found = results(address, texts=TEXTS, **options)
    assert_same(found, model.predict(TEXTS, scores=True, **options))


def test_one_text_no_texts_and_a_missing_one(address):
    assert results(address, texts=TEXTS[0]) == results(address, texts=TEXTS[:1])
    assert results(address, texts=[]) == []
    assert set(results(address, texts=[None])[0]["labels"].values()) == {None}


def test_the_servers_options_are_for_requests_that_give_none(model):
    with serving(Served(model, None, "es", {"joy": 0})) as address:
        [usual], [own] = (
            results(address, texts=TEXTS[1], **options)
            for options in ({}, {"language": "", "threshold": 1})
        )
        assert results(address, texts=TEXTS[1], track="b")
        cut_points = client.get(f"{address}/model").json()["tracks"]["a"]["cut_points"]
    assert (usual["assumed_language"], usual["labels"]["joy"]) == ("esp", 1)
    assert (own["assumed_language"], own["labels"]["joy"]) == ("deu", 0)
    assert cut_points["deu"]["joy"] == [0]


def test_hugging_faces_client_works_unchanged(address, hugging_face):
    classify = hugging_face(address).text_classification
    scores = results(address, texts=TEXTS[0])[0]["scores"]
    ranked = sorted(((v, k) for k, v in scores.items() if v is not None), key=lambda own: -own[0])
    assert [(own.score, own.label) for own in classify(TEXTS[0])] == ranked
    assert [own.label for own in classify(TEXTS[0], top_k=2)] == [name for _, name in ranked[:2]]
    assert classify("") == []

    def applied(function):
        return np.array([own.score for own in classify(TEXTS[0], function_to_apply=function)])

    powers = np.exp(applied("none"))
    np.testing.assert_allclose(applied("sigmoid"), powers / (1 + powers), atol=1e-4)
    np.testing.assert_allclose(applied("softmax"), powers / powers.sum())
    with pytest.raises(HfHubHTTPError, match=r"parameters\.top_k: Input should be greater"):
        classify(TEXTS[0], top_k=0)


def test_hugging_faces_protocol_takes_lists_and_ignores_other_options(address):
    body = {"parameters": {"truncation": True, "top_k": None}, "options": {"wait_for_model": True}}
    together = post(address, body | {"inputs": TEXTS}, "/").json()
    assert together == [post(address, {"inputs": text}, "/").json()[0] for text in TEXTS]


def test_a_one_label_model_names_its_choice(small):  # noqa: F811
    with serving(Served(emovote.load(small / "model"))) as address:
        found = results(address, texts=["so wet grey", " "])
        [classes] = post(address, {"inputs": "so wet grey"}, "/").json()
    assert [own["predicted"] for own in found] == ["rain", None]
    assert classes[0]["label"] == "rain"
    assert sum(own["score"] for own in classes) == pytest.approx(1, abs=1e-3)


def test_a_format_1_model_with_track_b_alone():
    model = emovote.load(FORMAT_1)
    with serving(Served(model)) as address:
        found = results(address, texts=TEXTS)
        [classes] = post(address, {"inputs": TEXTS[0]}, "/").json()
        refused = post(address, {"texts": TEXTS, "track": "a"})
        assert post(address, {"text": TEXTS[0]}, "/explain").json()["track"] == "b"
    assert_same(found, model.predict(TEXTS, scores=True))
    for own in classes:
        assert own["score"] == pytest.approx(max(found[0]["scores"][own["label"]] / 3, 0))
    assert (refused.status_code, "has no track a" in refused.text) == (422, True)


def test_an_api_member_is_never_asked_to_explain_and_its_failures_log_no_text(every_kind, capfd):  # noqa: F811
    _, provider, model = every_kind
    with serving(Served(model)) as address:
        assert post(address, {"text": "two words"}, "/explain").status_code == 409
        assert not provider.requests
        provider.fault = lambda _: (404, error(f"Nothing for {SECRET}"))
        failed = post(address, {"texts": SECRET, "language": "en"})
        provider.fault = lambda _: None
        assert results(address, texts="fine", language="en")
    assert (failed.status_code, "does not serve" in failed.text) == (503, True)
    logged = capfd.readouterr().err
    assert ("failed with EmovoteError" in logged, SECRET in logged) == (True, False)


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (f'{{"texts": ["{SECRET}"'.encode(), 400, "not JSON, at character"),
        (b'{"texts": ["caf\xe9"]}', 400, "UTF-8"),
        (b"[" * 100_000, 400, "nested"),
        (b"", 400, "not JSON"),
        ([SECRET], 422, "with the field texts"),
        ({"text": SECRET}, 422, "with the field texts"),
        ({"texts": "a", SECRET: 1}, 422, "perhaps language, track, threshold"),
        ({"texts": ["a", {SECRET: SECRET}]}, 422, "texts[1]: Input should be a valid string"),
        ({"texts": [float("nan")]}, 422, "texts[0]"),
        ({"texts": "a", "track": SECRET}, 422, "track: Input should be 'a' or 'b'"),
        ({"texts": "a", "language": SECRET * 9}, 422, "language: "),
        ({"texts": "a", "language": "\ud83d"}, 422, "language: "),
        ({"texts": "a", "language": ["en", "de"]}, 422, "1 texts, but 2 languages"),
        ({"texts": "a", "threshold": float("nan")}, 422, "from 0 to 1"),
        ({"texts": "a", "threshold": 10**400}, 422, "threshold"),
        ({"texts": "a", "threshold": {"joyy": 0.5}}, 422, "Did you mean joy?"),
        ({"texts": "a", "threshold": 0.5, "track": "b"}, 422, "for track a"),
        (dict.fromkeys(range(1001), SECRET), 413, "up to 1,000 fields"),
        ({"texts": [SECRET] * 1001}, 413, "up to 1,000 texts"),
        ({"texts": ["a", SECRET * 6000]}, 413, "place 1, the text has over 100,000"),
    ],
    ids=lambda own: str(own)[:30],
)
def test_a_bad_request_is_told_why_without_its_texts(address, capfd, body, status, message):
    response = post(address, body)
    assert (response.status_code, message in response.json()["error"]) == (status, True)
    assert SECRET not in response.text
    assert capfd.readouterr() == ("", "")


def test_a_large_body_is_refused_however_it_is_sent(address):
    with bare(address, limits.BODY_BYTES + 1) as own:  # before any of it has come
        assert own.recv(100).startswith(b"HTTP/1.1 413")
    chunks = (b" " * 2**20 for _ in range(6))
    assert client.post(address, content=chunks, headers=JSON).status_code == 413
    # urllib sends it all before it reads, and asks the server to close.
    with pytest.raises(urllib.error.HTTPError, match="413"):
        urllib.request.urlopen(urllib.request.Request(address, b" " * 2**25, JSON))
    assert post(address, b'{"texts": "a"}'.ljust(limits.BODY_BYTES)).status_code == 200


def test_a_stalled_body_times_out(address, monkeypatch):
    monkeypatch.setattr(limits, "BODY_SECONDS", 0.05)
    with bare(address, 20, b"{") as own:
        assert own.recv(100).startswith(b"HTTP/1.1 408")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:9000", "origin": "http://localhost:9000"}, 200),
        ({"host": "[::1]:9000"}, 200),
        ({"origin": "https://proxy.example", "sec_fetch_site": "same-origin"}, 200),
        ({"content_type": "Application/JSON; charset=utf-8", "authorization": "Bearer hf_1"}, 200),
        ({"host": "rebound.example", "sec_fetch_site": "same-origin"}, 403),
        ({"host": "127.0.0.1.rebound.example"}, 403),
        ({"host": "localhost.rebound.example"}, 403),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "null"}, 403),
        ({"sec_fetch_site": "same-site"}, 403),
        ({"content_type": "text/plain; application/json"}, 415),
        ({"content_type": "application/x-www-form-urlencoded"}, 415),
    ],
)
def test_only_its_own_page_and_programs_may_call_it(address, headers, status):
    response = post(address, {"texts": "a"}, **headers)
    assert response.status_code == status
    assert "access-control-allow-origin" not in response.headers


def test_a_key_guards_all_but_the_page_the_health_check_and_the_description(model, hugging_face):
    with serving(Served(model), "k3y") as address:
        for given_ in ("k3y", "Basic k3y", "Bearer", "Bearer k3", "Bearer k3yy", b"Bearer k\xe9y"):
            for path in ("/", "/predict", "/explain"):
                assert post(address, {}, path, authorization=given_).status_code == 401
        assert client.get(f"{address}/model").headers["www-authenticate"] == "Bearer"
        for path in ("/", "/health", "/openapi.json"):
            assert client.get(address + path, headers={"host": "named.example"}).status_code == 200
        assert hugging_face(address, token="k3y").text_classification(TEXTS[0])
        described = client.get(f"{address}/openapi.json").json()
    assert described["paths"]["/predict"]["post"]["security"] == [{"HTTPBearer": []}]


def test_the_description_has_every_address_and_no_page_loads_from_elsewhere(address):
    described = client.get(f"{address}/openapi.json").json()
    assert set(described["paths"]) == {"/", "/predict", "/explain", "/model", "/health"}
    predict = json.dumps(described["paths"]["/predict"]["post"])
    assert all(part in predict for part in ("/ToLabel", "/Answers", "/Problem", '"413"', '"429"'))
    about = TypeAdapter(schemas.About).validate_json(client.get(f"{address}/model").content)
    assert about["languages"] == {"deu": "de", "eng": "en", "esp": "es"}
    assert [client.get(address + path).status_code for path in ("/docs", "/redoc")] == [404, 404]
    assert client.get(f"{address}/predict").headers["allow"] == "POST"
    assert "://" not in client.get(address).text


def test_requests_that_wait_share_a_call_and_each_gets_its_own_answer(held, model):
    bodies = [{"texts": TEXTS[:2], "language": "es"}, {"texts": TEXTS[1:], "track": "b"}]
    bodies += [{"texts": [TEXTS[4]]}, {"texts": [TEXTS[0]], "threshold": 0}]
    sent = held.send(*bodies)
    held.go.set()
    found = [own.result().json()["results"] for own in sent]
    assert held.calls[1:] == [[*TEXTS[:2], TEXTS[4]], TEXTS[1:], TEXTS[:1]]
    for own, body in zip(found, bodies, strict=True):
        assert_same(own, model.predict(**body, scores=True))


def test_a_text_that_breaks_the_model_fails_only_its_request_and_is_not_logged(held, capfd):
    sent = held.send({"texts": "a"}, {"texts": ["b", SECRET]}, {"texts": "c"})
    held.go.set()
    assert [own.result().status_code for own in sent] == [200, 500, 200]
    logged = capfd.readouterr().err
    assert "failed with KeyError" in logged
    assert SECRET not in logged + sent[1].result().text
    assert held.served.batcher.waiting == 0


def test_a_small_request_passes_a_large_one_and_a_full_queue_gives_429(held, model):
    texts = [f"{TEXTS[number % 2]} {number} " * 12 for number in range(1000)]
    large, _ = held.send({"texts": texts}, {"texts": ["small"] * 4})
    refused = post(held.address, {"texts": "one more"})
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert client.get(f"{held.address}/health").json() == {"status": "ok"}
    held.go.set()
    found = large.result().json()["results"]
    assert (held.calls[1][-4:], texts[-1] in held.calls[1]) == (["small"] * 4, False)
    assert_same(found, model.predict(texts, scores=True))
    assert results(held.address, texts="one more")


def test_the_texts_of_a_client_that_left_are_dropped(held, monkeypatch, capfd):
    monkeypatch.setattr(batching, "PATIENT_SECONDS", 0)
    with bare(held.address, 17, b'{"texts": "left"}'):
        until(lambda: held.served.batcher.waiting == 2)
    with bare(held.address, 99, b'{"texts": "hal'):
        pass
    [stayed] = held.send({"texts": "stayed"})
    held.go.set()
    assert stayed.result().status_code == 200
    assert (held.calls, held.served.batcher.waiting) == ([["first"], ["stayed"]], 0)
    assert capfd.readouterr().err == ""


def test_a_words_effect_is_the_fall_without_it_in_the_same_language(address, model):
    text = "Ich  bin so happy, wirklich!"
    found = post(address, {"text": text}, "/explain").json()
    pieces = TypeAdapter(schemas.Explanation).validate_python(found)["pieces"]
    assert "".join(piece["text"] for piece in pieces) == text
    effects = {piece["text"]: piece["effects"] for piece in pieces if "effects" in piece}
    assert list(effects) == ["Ich", "bin", "so", "happy", "wirklich", "!"]
    texts = [text, "Ich  bin happy, wirklich!", "Ich  bin so happy, !"]
    joy = model.predict(texts, found["result"]["assumed_language"], scores=True)["joy_score"]
    fall = [effects[word]["joy"] for word in ("so", "wirklich")]
    np.testing.assert_allclose(fall, joy[0] - joy[1:], atol=2e-4)

    alone = post(address, {"text": "happy"}, "/explain").json()
    assert alone["pieces"][0]["effects"]["joy"] == alone["result"]["scores"]["joy"]
    assert post(address, {"text": "a " * 2501}, "/explain").status_code == 413


def test_words_are_left_out_of_an_unseen_language_as_of_an_unseen_one(monkeypatch):
    asked = []

    async def answers(texts, language, *_):
        asked.append(language)
        return [{"assumed_language": "unseen", "scores": {}}] * len(texts)

    served = Served(emovote.load(FORMAT_1))
    monkeypatch.setattr(served, "answers", answers)
    with serving(served) as address:
        assert post(address, {"text": "très bien"}, "/explain").status_code == 200
    assert asked == [None, "jbo"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't go, @al: well-known #sad :( <3 !!", "Don't|go|@al|well-known|#sad|:(|<3|!!"),
        (
            "see https://a.example/x?y now👍🏽👨‍👩‍👧🇩🇪",
            "see|https://a.example/x?y|now|👍🏽|👨‍👩‍👧|🇩🇪",
        ),
        ("我很happy。", "我|很|happy"),
        ("とてもハッピーな日", "とても|ハッピー|な|日"),
        ("ดีใจมาก", "ดีใจ|มาก"),
        ("मैं बहुत खुश हूँ।", "मैं|बहुत|खुश|हूँ"),
        ("أنا سعيدٌ، حقا؟", "أنا|سعيدٌ|حقا|؟"),
    ],
)
def test_words_in_any_script(text, expected):
    assert "|".join(text[start:end] for start, end in explaining.words(text)) == expected


@given(st.lists(st.text(max_size=4), max_size=20), st.integers(0, 400))
def test_at_most_100_spans_cover_every_word_in_order(others, count):
    text = " ".join([*others, *["word"] * count])
    spans = explaining.words(text)
    ends = [end for span in spans for end in span]
    assert (min(count, 100) <= len(spans) <= 100, ends) == (True, sorted(ends))
    assert sum(text[start:end].count("word") for start, end in spans) == text.count("word")


def test_what_cannot_be_served_is_refused_before_the_model_loads(address, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def refusal(*options):
        with pytest.raises(SystemExit) as stopped:
            main(["serve", "--model", "nowhere", *options])
        return str(stopped.value)

    assert "already in use" in refusal("--port", address.rpartition(":")[2])
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it would listen"))
    assert "from 0 to 65535" in refusal("--port", "70000")
    for key in ("", " "):
        monkeypatch.setenv(limits.KEY_VARIABLE, key)
        assert limits.KEY_VARIABLE in refusal("--host", "0.0.0.0")
    monkeypatch.setenv(limits.KEY_VARIABLE, "clé")
    assert "should be ASCII" in refusal()


def test_the_light_install_serves_logs_nothing_and_finishes_its_requests_on_sigterm(tmp_path):
    command = ["emovote", "serve", "--model", FORMAT_1, "--port", "0"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, env=only(None, tmp_path), **options) as process:
        try:
            said = process.stdout.readline()
            [address] = re.findall(r"http://127\.0\.0\.1:\d+", said) or pytest.fail(said)
            body = json.dumps({"texts": [SECRET] * 1000}).encode()
            with bare(address, len(body), body[:9]) as own:
                assert client.get(f"{address}/predict?text={SECRET}").status_code == 405
                os.kill(process.pid, signal.SIGTERM)
                time.sleep(0.5)
                own.sendall(body[9:])
                answer = own.makefile("rb").read()
            assert len(json.loads(answer.partition(b"\r\n\r\n")[2])["results"]) == 1000
            assert (process.wait(60), process.stdout.read()) == (0, "")
        finally:
            process.kill()

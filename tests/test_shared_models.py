"""`hf:OWNER/NAME`, against a server on loopback that stands in for the Hub."""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import httpx2
import pandas as pd
import pytest
from helpers import FORMAT_1, STORED
from huggingface_hub import constants
from test_install import only
from test_starting import start, with_api  # noqa: F401

import emovote
from emovote.cli import main
from emovote.workspace.starting import copy_start

KNOWN = pd.read_csv(STORED / "model-1.csv").iloc[:, :6]
ADDRESS = re.compile(r"(?:/api/models)?/([^/]+/[^/]+)/(resolve|tree|revision)/([^/?]+)/?([^?]*)")


class Hub(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.revisions, self.commits, self.gated, self.sent = {}, {}, set(), []

    def push(self, name, folder, branch="main", changed=()):
        paths = [path for path in folder.rglob("*") if path.is_file()]
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        commit = f"{len(self.commits):040x}"
        self.commits[commit] = files | {".gitattributes": b""} | dict(changed)
        self.revisions.setdefault(name, {}).update({branch: commit, commit: commit})
        return commit


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        name, action, revision, path = map(unquote, ADDRESS.match(self.path).groups())
        if name in hub.gated and self.headers["authorization"] != "Bearer hf_allowed":
            return self.answer(401, b"", {"x-error-code": "GatedRepo"})
        if name not in hub.revisions:
            return self.answer(401, b"", {"x-error-code": "RepoNotFound"})
        if not (commit := hub.revisions[name].get(revision)):
            return self.answer(404, b"", {"x-error-code": "RevisionNotFound"})
        files, headers = hub.commits[commit], {"x-repo-commit": commit}
        tags = {own: hashlib.sha1(content).hexdigest() for own, content in files.items()}
        if action != "resolve":
            tree = [
                {"type": "file", "path": own, "size": len(files[own]), "oid": tags[own]}
                for own in files
            ]
            listed = tree if action == "tree" else {"id": name, "sha": commit}
            return self.answer(200, json.dumps(listed).encode(), {})
        if path not in files:
            return self.answer(404, b"", headers | {"x-error-code": "EntryNotFound"})
        hub.sent += [path] * (self.command == "GET")
        return self.answer(200, files[path], headers | {"etag": f'"{tags[path]}"'})

    do_HEAD = do_GET

    def answer(self, status, content, headers):
        self.send_response(status)
        for header in (headers | {"content-length": len(content)}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content * (self.command == "GET"))

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """It has ada/moods, and the client's cache is empty."""
    monkeypatch.chdir(tmp_path)
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        hub.first = hub.push("ada/moods", FORMAT_1)
        files = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.address)
        for name, value in {
            "ENDPOINT": hub.address,
            "HUGGINGFACE_CO_URL_TEMPLATE": files,
            "HF_HUB_OFFLINE": False,
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_TOKEN_PATH": str(tmp_path / "token"),
        }.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", tmp_path / "own")
        monkeypatch.delenv("HF_TOKEN", raising=False)
        yield hub
        hub.shutdown()


def card(name):
    return (emovote.load(name).folder / "README.md").read_text("utf-8")


def test_it_is_downloaded_once_and_then_works_offline(hub, monkeypatch):
    model = emovote.load("hf:ada/moods")
    assert model.predict(KNOWN["text"]).to_numpy().tolist() == KNOWN.iloc[:, 1:].to_numpy().tolist()
    assert (model.folder / "model.json").stat().st_nlink == 2  # it takes no more space
    hub.sent.clear()
    assert emovote.load("hf:ada/moods").folder == model.folder
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert (emovote.load("hf:ada/moods").folder, hub.sent) == (model.folder, [])
    with pytest.raises(emovote.EmovoteError, match="cannot download hf:ada/other"):
        emovote.load("hf:ada/other")


def test_it_follows_the_latest_commit_unless_a_revision_is_named(hub):
    first = card("hf:ada/moods")
    hub.push("ada/moods", FORMAT_1, changed={"README.md": b"newer"})
    hub.push("ada/moods", FORMAT_1, "refs/pr/1", {"README.md": b"proposed"})
    hub.sent.clear()
    found = [card(f"hf:ada/moods{end}") for end in ("", "@refs/pr/1", f"@{hub.first}")]
    assert (found, hub.sent) == (["newer", "proposed", first], ["README.md"] * 2)


def test_a_download_that_broke_off_is_not_taken_for_the_model(hub, monkeypatch):
    def broken(*_, **__):
        raise httpx2.ReadError("connection reset")

    with monkeypatch.context() as meanwhile:
        meanwhile.setattr("huggingface_hub.snapshot_download", broken)
        with pytest.raises(emovote.EmovoteError, match=r"cannot download .*connection reset"):
            emovote.load("hf:ada/moods")
    assert emovote.load("hf:ada/moods").tracks == ["b"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("hf:moods", "should be like hf:OWNER/NAME"),
        ("hf:ada/moods@../../x", "should be like hf:OWNER/NAME"),
        ("hf:../moods", "cannot download"),
        ("hf:ada/other", "has no model hf:ada/other. If it is private"),
        ("hf:ada/moods@v9", "names a revision that the model does not have"),
        ("hf:ada/bert", "hf:ada/bert is no exported model"),
        ("hf:ada/javascript", "hf:ada/javascript/model.json is damaged"),
        ("hf:ada/future", "hf:ada/future has format 9"),
    ],
)
def test_what_is_no_model_is_named_and_not_downloaded(hub, name, message):
    hub.push("ada/bert", FORMAT_1 / "members")
    hub.push("ada/javascript", FORMAT_1, changed={"model.json": b'{"format": "graph"}'})
    hub.push("ada/future", FORMAT_1, changed={"model.json": b'{"format": 9}'})
    with pytest.raises(emovote.EmovoteError, match=re.escape(message)):
        emovote.load(name)
    assert set(hub.sent) <= {"model.json"}


def test_a_gated_model_takes_the_users_token(hub, monkeypatch):
    hub.gated.add("ada/moods")
    with pytest.raises(emovote.EmovoteError, match="is gated"):
        emovote.load("hf:ada/moods")
    monkeypatch.setenv("HF_TOKEN", "hf_allowed")
    assert emovote.load("hf:ada/moods").tracks == ["b"]


def test_predict_and_evaluate_take_it(hub, capsys):
    KNOWN.to_csv("gold.csv", index=False)
    for command in (["predict", "--text", "so sad"], ["evaluate", "gold.csv", "--json"]):
        printed = []
        for model in ("hf:ada/moods", str(FORMAT_1)):
            main([*command, "--model", model])
            printed.append(capsys.readouterr().out)
        assert printed[0] == printed[1] != ""


def test_a_workspace_starts_from_it(hub, start):  # noqa: F811
    hub.push("ada/start", start)
    assert list(copy_start(Path("hf:ada/start"), Path("copy")).encoders) == ["minilm_tuned"]
    assert Path("copy/minilm_tuned.safetensors").is_file()


def test_the_light_install_serves_it(hub, tmp_path):
    settings = {"HF_ENDPOINT": hub.address, "HF_HUB_OFFLINE": "0", "HF_HOME": os.fspath(tmp_path)}
    program = "from emovote.cli import main; main()"
    command = [sys.executable, "-c", program, "serve", "--model", "hf:ada/moods", "--port", "0"]
    options = {"stderr": subprocess.PIPE, "text": True, "env": only(None, tmp_path) | settings}
    with subprocess.Popen(command, **options) as process:
        try:
            said = next(line for line in process.stderr if re.match("Serving|emovote|Trace", line))
            assert said.startswith("Serving hf:ada/moods at http://127.0.0.1:")
            assert httpx2.post(said.split()[-1], json={"inputs": "so sad"}).json()[0]
        finally:
            process.kill()

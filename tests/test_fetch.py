import hashlib
import shutil
import socket
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from helpers import ROOT, SAMPLE, set_params

from emovote.cli import main
from emovote.data import fetch as fetching
from emovote.data.source import DataSettings, TaskFile, list_files, select_files
from emovote.runtime.errors import EmovoteError

NAMES = [f"track_a/{split}/eng.csv" for split in ("train", "dev", "test")]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.lstrip("/")
        self.server.requests[name] += 1
        body, status = (SAMPLE / name).read_bytes(), 200
        length, fault = len(body), self.server.fault if name == NAMES[1] else None
        if fault == "corrupt":
            body = body.replace(b"0", b"1")
        elif fault == "cut off":
            body = body[:100]
        elif fault == "missing":
            status = 404
        elif fault == "down" or (fault == "busy once" and self.server.requests[name] == 1):
            status = 503
        self.send_response(status)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def in_a_new_workspace(monkeypatch, tmp_path_factory):
    monkeypatch.chdir(tmp_path_factory.mktemp("workspace"))


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(fetching, "RETRY", fetching.RETRY.new(backoff_factor=0))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.fault = Counter(), None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def fetch_from(port, folder):
    sums = {name: hashlib.sha256((SAMPLE / name).read_bytes()).hexdigest() for name in NAMES}
    site = {"url": f"http://127.0.0.1:{port}/", "files": sums}
    (folder / "downloads.yaml").write_text(yaml.safe_dump([site]))
    fetching.fetch({str(file): where for file, where in list_files(folder).items()}, folder / "raw")
    return {name: (folder / "raw" / name).read_bytes() for name in NAMES}


@pytest.mark.parametrize("fault", [None, "busy once"])
def test_files_arrive_whole(server, tmp_path, fault):
    server.fault = fault
    assert fetch_from(server.server_port, tmp_path) == {n: (SAMPLE / n).read_bytes() for n in NAMES}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("corrupt", "dev/eng.csv is corrupt"),
        ("cut off", "cannot download .*dev/eng.csv"),
        ("missing", "HTTP 404.*EMOVOTE_MIRROR.*make demo"),
        ("down", "HTTP 503.*EMOVOTE_MIRROR.*make demo"),
    ],
)
def test_a_failed_download_leaves_nothing(server, tmp_path, fault, message):
    server.fault = fault
    with pytest.raises(EmovoteError, match=message):
        fetch_from(server.server_port, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["downloads.yaml"]


def test_after_emovote_download_a_fetch_needs_no_server(server, tmp_path):
    source = Path("data/sources/served")
    source.mkdir(parents=True)
    fetch_from(server.server_port, source)
    shutil.rmtree(".cache")
    shutil.copy(ROOT / "params.yaml", ".")
    set_params(Path(), {"data.source": "served", "data.tracks": ["a"], "run.members": {}})
    main(["download"])
    server.requests.clear()
    fetch_from(server.server_port, tmp_path)
    assert not server.requests


def test_an_unreachable_source_names_the_ways_out(tmp_path):
    with socket.socket() as ours:  # bound but not listening, so it refuses
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(EmovoteError, match=r"EMOVOTE_MIRROR.*make demo") as error:
            fetch_from(ours.getsockname()[1], tmp_path)
    assert len(str(error.value)) < 250


def test_a_mirror_replaces_downloads_and_is_verified_too(server, tmp_path, monkeypatch):
    shutil.copytree(SAMPLE, tmp_path / "mirror")
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    monkeypatch.setenv("EMOVOTE_MIRROR", "mirror")
    assert fetch_from(server.server_port, tmp_path)[NAMES[0]] == (SAMPLE / NAMES[0]).read_bytes()

    (tmp_path / "mirror" / NAMES[0]).write_text("id,text\n")
    with pytest.raises(EmovoteError, match="checksum"):
        fetch_from(server.server_port, tmp_path)
    (tmp_path / "mirror" / NAMES[0]).unlink()
    with pytest.raises(EmovoteError, match="EMOVOTE_MIRROR is set, but there is no"):
        fetch_from(server.server_port, tmp_path)
    assert not server.requests


def test_the_task_has_28_and_11_languages_at_pinned_commits():
    listing = list_files(ROOT / "data/sources/semeval")
    assert Counter(file.track for file in listing) == {"a": 28 * 3, "b": 11 * 3}
    assert "/BRIGHTER/08d4a59" in listing.pop(TaskFile("b", "train", "ron")).url
    assert all("/44ddc04" in download.url for download in listing.values())


def test_only_the_chosen_files_are_selected():
    settings = DataSettings(source="sample", languages=["deu"], tracks=["b"])
    assert sorted(map(str, select_files(settings, list_files(SAMPLE)))) == [
        f"track_b/{split}/deu.csv" for split in ("dev", "test", "train")
    ]


def test_a_stray_file_is_no_language_but_a_missing_split_is_an_error(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "data")
    shutil.copy(folder / NAMES[2], folder / "track_a/train/ron_track1_test.csv")
    assert list_files(folder).keys() == list_files(SAMPLE).keys()
    (folder / NAMES[1]).unlink()
    with pytest.raises(EmovoteError, match=r"no track_a/dev/eng\.csv"):
        list_files(folder)

"""Piped lines are answered as they arrive, and as a file's would be."""

import io
import subprocess
import tempfile
from pathlib import Path

import pytest
from helpers import FORMAT_1
from hypothesis import given
from hypothesis import strategies as st

import emovote
from emovote.cli import main
from emovote.labelling.arriving import Arriving

COMMAND = ["predict", "--model", str(FORMAT_1), "--format", "lines", "--scores"]
LINES = ["text", 'so "sad", really', "", "=1+1", "¡Qué alegría, mañana es el día más feliz!", "end"]


class Pipe(io.BytesIO):
    def __init__(self, content, size):
        super().__init__(content)
        self.read1 = lambda _: self.read(size)


@pytest.fixture(scope="module")
def model():
    return emovote.load(FORMAT_1)


@pytest.fixture
def predict(model, tmp_path, monkeypatch, capsys):
    """What is printed for a file; or for a pipe that gives `size` bytes at a time."""
    monkeypatch.setattr("emovote.labelling.files.Model", lambda *_: model)

    def predict(content, size, *options):
        (tmp_path / "in.txt").write_bytes(content)
        with monkeypatch.context() as piped:
            if size:
                piped.setattr("emovote.labelling.files._pipe", lambda _: Pipe(content, size))
                piped.setattr("stat.S_ISREG", lambda _: False)
            main([*COMMAND, str(tmp_path / "in.txt"), *options])
        printed = capsys.readouterr()
        return printed.out, printed.err.partition("Labelled")[2]

    return predict


@pytest.mark.parametrize("size", [7, 1000])
@pytest.mark.parametrize(
    ("ending", "encoding", "options"),
    [
        ("\n", "utf-8", []),
        ("\r\n", "utf-8-sig", ["--language", "es", "--prefix", "p_"]),
        ("\r", "utf-8-sig", ["--encoding", "utf-8", "--verbatim"]),
        ("\r\n", "cp1252", []),
        ("\r\n", "utf-16", []),
        ("\n", "utf-16-le", []),
        ("\n", "utf-16", ["--encoding", "utf-16"]),
        ("\n", "latin9", ["--encoding", "latin9"]),
    ],
)
def test_a_pipe_gets_what_a_file_gets(predict, size, ending, encoding, options):
    content = ending.join(LINES).encode(encoding)
    printed, summary = predict(content, size, *options)
    assert (printed, summary) == predict(content, 0, *options)
    assert (LINES[4] in printed, summary.startswith(" 5 of 6 rows")) == (True, True)


def test_an_empty_pipe_gets_the_header(predict):
    assert predict(b"", 9) == predict(b"", 0)


@given(st.text("a\r\né😀\x85\u2028", max_size=30), st.integers(1, 9))
def test_lines_do_not_depend_on_where_the_pipe_breaks(text, size):
    with tempfile.TemporaryDirectory() as scratch:
        arriving = Arriving(Pipe(f"\ufeff{text}".encode(), size), "it", "", Path(scratch, "in"))
        found = [line for lines in arriving._batches() for line in lines]
    assert found == [line.rstrip("\r\n") for line in io.StringIO(text, newline="")]


@pytest.mark.parametrize(
    ("content", "options", "message", "answered"),
    [
        (b"one\n" + b"x" * 200_000, [], "line 2: the text has over 100,000 characters", 1),
        ("één\n\n".encode() + b"caf\xe9\n", [], "not all in utf-8, after line 2", 2),
        ("één\n".encode(), ["--encoding", "cp1252"], "is in utf-8, not cp1252", 0),
        (b"one\n", ["--encoding", "klingon"], "klingon is unknown", -1),
    ],
    ids=["too long", "broken", "wrong encoding", "unknown encoding"],
)
def test_bad_input_stops_it_after_the_answers_so_far(
    predict, capsys, content, options, message, answered
):
    with pytest.raises(SystemExit, match=message):
        predict(content, 7, *options)
    assert capsys.readouterr().out.count("\n") == answered + 1


def test_each_line_is_answered_before_the_next_and_a_closed_pipe_ends_it_quietly(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(["emovote", *COMMAND], bufsize=0, **pipes) as process:
        try:
            assert process.stdout.readline().startswith(b"text,anger,")
            for line in (b"so sad", b"so glad"):
                process.stdin.write(line + b"\r\n")
                assert process.stdout.readline().startswith(line + b",")
            process.stdout.close()
            process.stdin.write(b"nobody reads this\n")
            assert process.wait(60) == 141
            assert process.stderr.read() == b"Reading one text a line from standard input.\n"
        finally:
            process.kill()

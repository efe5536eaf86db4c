"""Label lines from a pipe or a terminal as they arrive, with the results that a file would get."""

import codecs
import io
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from emovote.data.formats.delimited import BLOCK_BYTES, TextFile
from emovote.data.formats.table import MAX_TEXT_CHARACTERS, TOO_LONG, Row, Table
from emovote.labelling.job import Labelling
from emovote.model.loaded import CHUNK_TEXTS
from emovote.runtime.errors import EmovoteError
from emovote.runtime.progress import note, quiet

PIPE_BYTES = 2**18


class Arriving:
    """Its `table` holds the lines that came last: one if they trickle in, and many if they pour."""

    def __init__(self, pipe: io.BufferedReader, name: str, encoding: str, scratch: Path) -> None:
        self._pipe, self._encoding, self._scratch = pipe, encoding, scratch
        self._rows: list[Row] = []
        self._count = 0
        self.table = Table(name, ["text"], lambda: iter(self._rows), "line")
        if encoding:
            self._as_file(b"")  # which refuses an unknown one

    def labelled(self, job: Labelling) -> Iterator[list[Any]]:
        """Rows to print. All that is printed is flushed before it waits for more."""
        _widen(self._pipe)
        sys.stdout.flush()
        for lines in self._batches():
            fitting = next((n for n, own in enumerate(lines) if _too_long(own)), len(lines))
            self._rows = list(enumerate(([own] for own in lines[:fitting]), self._count + 1))
            job.survey.rows = self._count = self._count + fitting
            with tempfile.TemporaryDirectory(dir=self._scratch.parent) as chunks:
                with quiet():
                    job.label(Path(chunks))
                yield from job.rows(Path(chunks))
            sys.stdout.flush()
            if fitting < len(lines):
                raise EmovoteError(f"{self.table.where(self._count + 1)}: the {TOO_LONG}.")

    def _batches(self) -> Iterator[list[str]]:
        unfinished, first = "", True
        for text in self._decoded():
            if first and text:
                text, first = text.removeprefix("\ufeff"), False
            *lines, unfinished = (unfinished + text).split("\n")
            if _too_long(unfinished):  # its end may never come
                lines.append(unfinished)
            if lines:
                yield lines
        if unfinished:
            yield [unfinished]

    def _decoded(self) -> Iterator[str]:
        """All that has come, each time, with \\n for any line ending."""
        encoding, only_ascii, ended = self._encoding or "utf-8", True, False
        characters = codecs.getincrementaldecoder(encoding)()
        endings = io.IncrementalNewlineDecoder(None, translate=True)
        while not ended:
            block = self._pipe.read1(BLOCK_BYTES)
            ended, undecoded = not block, characters.getstate()[0] + block
            if self._encoding and only_ascii and not block.isascii():
                self._as_file(block)  # which refuses a code page for Unicode
            try:
                text, failure = characters.decode(block, ended), None
            except UnicodeError as error:
                text, failure = "", error
            if only_ascii and not self._encoding and (failure or "\0" in text):
                yield from map(endings.decode, self._rest_as_file(undecoded))
                text, ended = "", True
            elif failure:
                raise EmovoteError(
                    f"{self.table.name} is not all in {encoding}, after line {self._count:,}. "
                    "Name its encoding with --encoding."
                ) from failure
            only_ascii &= text.isascii()
            yield endings.decode(text, ended)

    def _rest_as_file(self, start: bytes) -> Iterator[str]:
        """One line is too little to tell an encoding by."""
        note("The input is not UTF-8, so the answers wait for its end. --encoding avoids that.")
        lines = self._as_file(start, and_the_rest=True).lines()
        return iter(lambda: "".join(islice(lines, CHUNK_TEXTS)), "")

    def _as_file(self, start: bytes, and_the_rest: bool = False) -> TextFile:
        with self._scratch.open("wb") as file:
            file.write(start)
            if and_the_rest:
                shutil.copyfileobj(self._pipe, file)
        return TextFile(self._scratch, self.table.name, self._encoding)


def _widen(pipe: io.BufferedReader) -> None:
    """A batch is what the pipe gathers while the last is labelled. Only Linux lets it hold more."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # a terminal
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)


def _too_long(line: str) -> bool:
    return len(line) > MAX_TEXT_CHARACTERS

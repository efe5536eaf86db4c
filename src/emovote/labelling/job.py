"""Label a table of any size: check it, label it chunk by chunk, then write it whole.

Each chunk's labels are kept in a folder beside the output until that is in place, so a run that
is killed resumes. For a cluster's workers, that folder holds the chunks' texts too.
"""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from safetensors.numpy import load_file

from emovote.core.tensors import write_tensors
from emovote.data.formats import writing
from emovote.data.formats.table import (
    MAX_TEXT_CHARACTERS,
    TOO_LONG,
    Row,
    Table,
    as_text,
    column_name,
)
from emovote.model.labelled import Labelled
from emovote.model.loaded import CHUNK_TEXTS, Model, Threshold
from emovote.runtime.cluster import scheduler, spread
from emovote.runtime.errors import EmovoteError
from emovote.runtime.progress import note, progress

CHUNK_CHARACTERS = 1_000_000
ARROW_TYPES = {"i": pa.int8(), "f": pa.float64(), "O": pa.string()}


@dataclass(frozen=True)
class Request:
    text_column: int
    language_column: int | None
    language: str | None
    track: str
    scores: bool
    prefix: str
    threshold: Threshold


class Labelling:
    def __init__(self, model: Model, table: Table, request: Request, format_: str) -> None:
        """Checks all that can fail, short of the disk."""
        self.model, self.table, self.request, self.format = model, table, request, format_
        model.thresholds(request.threshold, request.track)
        self.columns = model.columns(request.track, request.scores)
        added = [
            pa.field(f"{request.prefix}{name}", ARROW_TYPES[kind.kind])
            for name, kind in self.columns.table().dtypes.items()
        ]
        for field in added:
            if column_name(field.name) in table.columns:
                raise EmovoteError(
                    f"{table.name} already has a column {field.name!r}. "
                    f"Give the new columns other names, with --prefix {request.prefix}predicted_"
                )
        self.survey = writing.Survey([set() for _ in table.header])
        for number, cells in table.rows():
            if len(as_text(cells[request.text_column])) > MAX_TEXT_CHARACTERS:
                raise EmovoteError(f"{table.where(number)}: the {TOO_LONG}.")
            if isinstance(cells[request.text_column], dict | list):
                raise EmovoteError(
                    f"{table.where(number)}: the text is a list or an object. Save one text a row."
                )
            self.survey.add(number, cells)
        header = list(map(writing.encodable, table.header))
        if format_ in ("jsonl", "parquet"):  # where every column needs a name
            header = [name or f"column_{number}" for number, name in enumerate(header, 1)]
        kept = table.schema or zip(header, self.survey.arrow_types(), strict=True)
        self.schema = pa.schema([*kept, *added], table.schema.metadata if table.schema else None)
        writing.check_fits(format_, self.schema.names, self.survey, table)
        self.counts: Counter[str] = Counter()
        self.guessed: Counter[str] = Counter()

    def label(self, chunks: Path, shared: bool = False) -> None:
        """`shared` says that a cluster's workers can see the folder."""
        request = self.request
        if done := len(list(chunks.glob("*.safetensors"))):
            note(f"Resuming after {done:,} chunks.")
        shared &= bool(scheduler()) and self.model.can_be_shared and self.survey.rows > CHUNK_TEXTS
        waiting, shown = [], self.survey.rows > 1 and not shared

        def handle(chunk: tuple[Path, list[str], list[str]]) -> int:
            path, texts, languages = chunk
            if not path.exists():
                if shared:
                    path.with_suffix(".json").write_text(json.dumps([texts, languages]))
                    waiting.append(path)
                else:
                    _label_chunk(self.model, request, path, texts, languages)
            return len(texts)

        with progress("Labelling", self.survey.rows, "rows", shown) as bar:
            for rows in self.model.through_chunks(handle, self._chunks(chunks)):
                bar.update(rows)
        if waiting:
            work = partial(_label_chunks, self.model.folder, request)
            spread(work, waiting, chunks, gpus=int(self.model.is_pretrained))

        for stored in map(load_file, chunks.glob("*.safetensors")):
            unanswered = np.isnan(stored["labels"]).all(axis=1) & ~stored["empty"]
            self.counts.update(
                empty=int(stored["empty"].sum()),
                truncated=int(stored["truncated"].sum()),
                refused=int(stored["refused"].sum()),
                unanswered=int(unanswered.sum()),
            )
            self.guessed.update(
                self.columns.languages[n] for n in stored["language"][stored["guessed"]]
            )

    def rows(self, chunks: Path) -> Iterator[list[Any]]:
        """The input's rows, with their labels."""
        for (_, cells), added in zip(self.table.rows(), self._added(chunks), strict=True):
            yield cells + added

    def added_cells(self, chunks: Path) -> Iterator[Row]:
        """The labels alone, by the number of their row."""
        return zip((number for number, _ in self.table.rows()), self._added(chunks), strict=True)

    def _added(self, chunks: Path) -> Iterator[list[Any]]:
        for stored in map(load_file, takewhile(Path.exists, _chunk_paths(chunks))):
            table = self.columns.table(Labelled(**stored))
            yield from map(list, zip(*(_cells(column) for _, column in table.items()), strict=True))

    def summary(self) -> str:
        counts, total = self.counts, self.survey.rows
        lines = [
            f"Labelled {total - counts['empty'] - counts['unanswered']:,} of {total:,} rows. "
            f"Empty texts, left blank: {counts['empty']:,}."
        ]
        if counts["truncated"]:
            lines.append(f"Texts that a member read only the start of: {counts['truncated']:,}.")
        if counts["refused"]:
            lines.append(
                f"Texts that an API refused, or answered unreadably: {counts['refused']:,}. "
                "Any other voters labelled them."
            )
        if counts["unanswered"]:
            lines.append(f"No voter answered for {counts['unanswered']:,}, which are left blank.")
        if self.guessed and len(self.model.cut_points(self.request.track)) > 1:
            commonest = ", ".join(f"{code} {n:,}" for code, n in self.guessed.most_common(5))
            lines.append(f"Given none of the model's languages, texts were read as: {commonest}.")
        return "\n".join(lines)

    def _chunks(self, folder: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
        """Each one's file, texts and languages."""
        request, paths = self.request, _chunk_paths(folder)
        texts, languages, size = [], [], 0
        for _, cells in self.table.rows():
            column = request.language_column
            texts.append(as_text(cells[request.text_column]))
            languages.append(as_text(request.language if column is None else cells[column]))
            size += len(texts[-1])
            if len(texts) == CHUNK_TEXTS or size > CHUNK_CHARACTERS:
                yield next(paths), texts, languages
                texts, languages, size = [], [], 0
        if texts:
            yield next(paths), texts, languages


def _chunk_paths(folder: Path) -> Iterator[Path]:
    return (folder / f"{number}.safetensors" for number in count())


def _label_chunk(
    model: Model, request: Request, path: Path, texts: list[str], languages: list[str]
) -> None:
    write_tensors(path, vars(model.label(texts, languages, request.track, request.threshold)))


def _label_chunks(folder: Path, request: Request, paths: list[Path]) -> list[Path]:
    model = Model(folder)
    for path in paths:
        if not path.exists():
            _label_chunk(model, request, path, *json.loads(path.with_suffix(".json").read_bytes()))
    return paths


def _cells(column: pd.Series) -> list[Any]:
    rounded = column.astype(np.float64).round(4) if column.dtype.kind == "f" else column
    return list(rounded.to_numpy(dtype=object, na_value=None).tolist())

"""Formats whose rows name their own columns: JSON Lines and Parquet."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from emovote.data.formats.delimited import TextFile
from emovote.data.formats.table import Row, Table
from emovote.runtime.errors import EmovoteError

BATCH_ROWS = 4096


def open_json(path: Path, name: str, encoding: str) -> Table:
    """JSON Lines; or one JSON list of objects, which has to be read whole."""
    file = TextFile(path, name, encoding)
    is_list = next((line.lstrip()[0] for line in file.lines() if line.strip()), "") == "["

    def parse(text: str, first_line: int) -> Any:
        try:
            return json.loads(text, strict=False)
        except json.JSONDecodeError as error:
            line = first_line + (error.lineno - 1) * is_list
            raise EmovoteError(
                f"{name}, line {line}: it is not valid JSON ({error.msg})."
            ) from None

    def objects() -> Iterator[tuple[int, dict]]:
        values = (
            enumerate(parse("".join(file.lines()), 1), 1)
            if is_list
            else ((n, parse(line, n)) for n, line in enumerate(file.lines(), 1) if line.strip())
        )
        for number, value in values:
            if not isinstance(value, dict):
                raise EmovoteError(f'{name}, {unit} {number}: it should be like {{"text": "..."}}.')
            yield number, value

    unit = "item" if is_list else "line"
    header = list(dict.fromkeys(chain.from_iterable(value for _, value in objects())))
    if not header:
        raise EmovoteError(f"{name} has no rows.")

    def rows() -> Iterator[Row]:
        return ((number, [value.get(key) for key in header]) for number, value in objects())

    return Table(name, header, rows, unit)


def open_parquet(path: Path, name: str) -> Table:
    try:
        schema = pq.read_schema(path)
    except pa.ArrowInvalid as error:
        raise EmovoteError(f"{name} cannot be read as Parquet: {error}") from error

    def rows() -> Iterator[Row]:
        number = 0
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
                for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                    yield (number := number + 1), list(cells)

    return Table(name, schema.names, rows, schema=schema)


def class_names(table: Table) -> dict[int, list[str]]:
    """By column: the names that a Hugging Face dataset's class numbers stand for."""
    metadata = (table.schema.metadata if table.schema else None) or {}
    features = json.loads(metadata.get(b"huggingface", "{}")).get("info", {}).get("features", {})
    found = {}
    for column, feature in features.items():
        single = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if single.get("_type") == "ClassLabel" and column in table.header:
            found[table.header.index(column)] = single["names"]
    return found

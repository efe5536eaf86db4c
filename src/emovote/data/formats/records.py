"""Formats whose rows name their own columns: JSON and Parquet."""

import json
import math
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from emovote.data.formats.delimited import TextFile
from emovote.data.formats.table import Row, Table
from emovote.runtime.errors import EmovoteError

BATCH_ROWS = 4096
MAX_DEPTH = 200  # Python could read some deeper values, and then fail to write them
MAX_DIGITS = 4300  # Python's own limit
_NEXT_BRACKET = re.compile(r'(?s)(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+"?)*+(.?)')


def open_json(path: Path, name: str, encoding: str) -> Table:
    """JSON Lines; or one list of rows or object of columns, which has to be read whole."""
    file = TextFile(path, name, encoding)
    top = list(islice(filter(None, map(str.strip, file.lines())), 2))
    whole = None
    if top and (len(top) == 1 or top[0].startswith("[") or top[0].endswith(("{", "[", ","))):
        whole = _parse("".join(file.lines()), name, 1)
        if columns := _columns(whole, name):
            return columns
    unit = "item" if isinstance(whole, list) else "line"

    def objects() -> Iterator[tuple[int, dict]]:
        values = (
            ((n, _parse(line, name, n)) for n, line in enumerate(file.lines(), 1) if line.strip())
            if whole is None
            else enumerate(whole if isinstance(whole, list) else [whole], 1)
        )
        for number, value in values:
            if not isinstance(value, dict):
                raise EmovoteError(f'{name}, {unit} {number}: it should be like {{"text": "..."}}.')
            yield number, value

    header = list(dict.fromkeys(chain.from_iterable(value for _, value in objects())))
    if not header:
        raise EmovoteError(f"{name} has no rows.")

    def rows() -> Iterator[Row]:
        return ((number, [value.get(key) for key in header]) for number, value in objects())

    return Table(name, header, rows, unit)


def _columns(whole: Any, name: str) -> Table | None:
    """Each column is a list; or, as pandas saves it, an object with the rows' names as its keys."""
    kinds = set(map(type, whole.values())) if isinstance(whole, dict) else set()
    if kinds == {dict}:
        keys = list(dict.fromkeys(chain.from_iterable(whole.values())))
        named = {} if keys == list(map(str, range(len(keys)))) else {"": keys}
        whole = named | {column: list(map(cells.get, keys)) for column, cells in whole.items()}
    elif kinds != {list}:
        return None
    if len(set(map(len, whole.values()))) > 1:
        lengths = ", ".join(f"{key[:40]} {len(own):,}" for key, own in islice(whole.items(), 30))
        raise EmovoteError(f"{name} has columns of different lengths: {lengths}.")
    return Table(
        name, list(whole), lambda: enumerate(map(list, zip(*whole.values(), strict=True)), 1)
    )


def _integer(digits: str) -> int:
    if len(digits) > MAX_DIGITS:
        raise OverflowError(digits)
    return int(digits)


def _float(digits: str) -> float:
    if math.isinf(number := float(digits)):
        raise OverflowError(digits)
    return number


_DECODER = json.JSONDecoder(strict=False, parse_int=_integer, parse_float=_float)


def _parse(text: str, name: str, first_line: int) -> Any:
    try:
        if (place := _too_deep(text)) is None:
            return _DECODER.decode(text)
        problem = f"it is nested over {MAX_DEPTH} levels deep"
    except json.JSONDecodeError as error:
        place, problem = error.pos, f"it is not valid JSON ({error.msg})"
    except OverflowError as error:
        place, problem = text.find(str(error)), "a number is too large. Put it in double quotes"
    line = first_line + text.rstrip().count("\n", 0, place)
    raise EmovoteError(f"{name}, line {line}: {problem}.")


def _too_deep(text: str) -> int | None:
    """Where, if anywhere."""
    depth = 0
    if text.count("[") + text.count("{") > MAX_DEPTH:
        for found in _NEXT_BRACKET.finditer(text):
            depth += 1 if found[1] in ("[", "{") else -1
            if depth > MAX_DEPTH:
                return found.end()
    return None


def open_parquet(path: Path, name: str) -> Table:
    try:
        with path.open("rb") as file:  # Arrow itself opens only names in UTF-8
            schema = pq.read_schema(file)
    except pa.ArrowInvalid as error:
        raise EmovoteError(f"{name} cannot be read as Parquet: {error}") from error

    def rows() -> Iterator[Row]:
        number = 0
        with (
            path.open("rb") as raw,
            pq.ParquetFile(raw, buffer_size=2**20, pre_buffer=False) as file,
        ):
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

"""The formats, by their files' endings."""

from pathlib import Path

DELIMITED = ("csv", "tsv", "tab", "txt")  # Excel saves tabs as .txt
WORKBOOKS = ("xlsx", "xlsm", "xlsb", "xls", "ods")
JSON = ("jsonl", "ndjson", "json")
FORMATS = (*DELIMITED, *WORKBOOKS, *JSON, "parquet")
LINES = "lines"


def format_of(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")

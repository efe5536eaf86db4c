"""Outputs that appear whole or not at all."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def atomic(target: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yield a path to make a file or folder at; it replaces `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    # Git and DVC ignore *.partial, so what a kill leaves behind changes no stage's inputs.
    with tempfile.TemporaryDirectory(suffix=".partial", dir=scratch or target.parent) as folder:
        draft = Path(folder, target.name)
        yield draft
        if target.is_dir():
            shutil.rmtree(target)
        draft.replace(target)


@contextmanager
def atomic_folder(target: Path) -> Iterator[Path]:
    with atomic(target) as draft:
        draft.mkdir()
        yield draft


def link_or_copy(file: str | Path, target: str | Path) -> None:
    try:
        Path(target).hardlink_to(Path(file).resolve())
    except OSError:  # another disk, or one without links
        shutil.copyfile(file, target)


def write_text(target: Path, text: str) -> None:
    with atomic(target) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def write_json(target: Path, value: object) -> None:
    write_text(target, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_csv(target: Path, table: "pd.DataFrame") -> None:
    write_text(target, table.to_csv(index=False, float_format="%.4f", lineterminator="\n"))


def from_workspace(path: str) -> Path:
    """A path that the user gave. `dvc exp run --temp` runs elsewhere, but sets DVC_ROOT."""
    return Path(os.environ.get("DVC_ROOT", "."), Path(path).expanduser())

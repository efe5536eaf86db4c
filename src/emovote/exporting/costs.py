"""What labelling with an exported model costs: time and disk."""

import time
from pathlib import Path

import pandas as pd

from emovote.members.contract.stored import base_model, read_description
from emovote.model.bases import checked_base
from emovote.model.loaded import Model
from emovote.model.manifest import read_manifest

TIMED_TEXTS = 1024
WARM_TEXTS = 8
LEAST_SECONDS = 0.5


def texts_a_second(folder: Path, dev: pd.DataFrame) -> float | None:
    """None for a model that would ask a language model."""
    if any(entry.kind == "prompted" for entry in read_manifest(folder).members.values()):
        return None
    model, texts = Model(folder), dev["text"].drop_duplicates().sample(frac=1, random_state=0)
    model.predict(texts[-WARM_TEXTS:])
    start, done = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < LEAST_SECONDS:
        done += len(model.predict(texts[:TIMED_TEXTS]))
    return round(done / seconds, 1)


def megabytes(folder: Path) -> float:
    """With the base models that it downloads."""
    folders = {folder.resolve()}
    for name in read_manifest(folder).members:
        if holder := base_model(read_description(folder / "members" / name).settings):
            folders.add(Path(checked_base(holder["model"], folder / "bases")))
    files = {path for own in folders for path in own.rglob("*") if path.is_file()}
    return round(sum(path.stat().st_size for path in files) / 1e6, 1)

"""Students beside their teacher: score, speed and size."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from emovote.reporting.results import TrackResults
from emovote.reporting.tables import headlines

SPEED, SIZE = "texts_a_second", "megabytes"
TEACHER, STUDENT = "teacher", "student"


def beside_teacher(tracks: list[TrackResults], summaries: dict[str, Path]) -> pd.DataFrame:
    """A table of text, with no rows if there is no student. `tracks` are the teacher's."""
    found = {name: json.loads(path.read_bytes()) for name, path in summaries.items()}
    if not found:
        return pd.DataFrame()
    first, columns = next(iter(found.values())), {}
    for track in tracks:
        teacher = headlines(track.scores)[track.name][track.split]
        scores = [own.get(track.name, {}).get(track.split) for own in found.values()]
        title = f"Track {track.name.upper()}, {track.split}"
        columns[title] = [
            f"{teacher:.3f}",
            *(_cell(own, ".3f", teacher, "{:.0%}") for own in scores),
        ]
    for title, key, form in (("Texts a second", SPEED, "{:.3g}x"), ("MB", SIZE, "{:.0%}")):
        cells = [
            _cell(own[key][STUDENT], ",.0f", own[key].get(TEACHER), form) for own in found.values()
        ]
        columns[title] = [_cell(first[key].get(TEACHER), ",.0f"), *cells]
    names = pd.Index(["model (the teacher)", *(f"model-{name}" for name in found)], name="Model")
    return pd.DataFrame(columns, names)


def _cell(value: Any, form: str, teacher: float | None = None, ratio: str = "") -> str:
    if value is None:
        return ""
    beside = f" ({ratio.format(value / teacher)})" if teacher and teacher > 0 else ""
    return format(value, form) + beside

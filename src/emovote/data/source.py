"""Which files a source offers, and which of them a run uses.

A source is a folder under data/sources/. It holds files in the task's layout
(track_a/train/eng.csv), or a downloads.yaml that says where to get them; or, with
`data.table`, a table in any of the formats.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self

import yaml
from pydantic import Field, model_validator

from emovote.core.languages import matching, standard_code
from emovote.core.params import Languages, Settings
from emovote.core.tables import CROSS_LINGUAL
from emovote.data.own.layout import TableSettings, table_files
from emovote.runtime.errors import EmovoteError
from emovote.runtime.messages import did_you_mean

SOURCES = Path("data/sources")
RAW = Path("data/raw")
DOWNLOADS = "downloads.yaml"
SPLITS = ("train", "dev", "test")

_LAYOUT = re.compile(r"track_([abc])/(train|dev|test)/([a-z0-9][\w-]*)\.csv")


class DataSettings(Settings):
    source: str
    languages: Languages
    tracks: list[Literal["a", "b"]] = Field(min_length=1)
    cross_lingual: bool = False
    table: TableSettings | None = None

    @model_validator(mode="after")
    def _track_b_has_intensities(self) -> Self:
        if self.table and "b" in self.tracks and not self.table.intensities:
            raise ValueError("Track B needs intensities, but table.intensities is false")
        return self

    @property
    def has_track_c(self) -> bool:
        """Track A's vote labels it, so it is off without that track."""
        return self.cross_lingual and "a" in self.tracks and not self.table


class TaskFile(NamedTuple):
    track: str
    split: str
    language: str
    spelling: str = ""  # in the file's name, if that is not the language's code

    def __str__(self) -> str:
        return f"track_{self.track}/{self.split}/{self.spelling or self.language}.csv"


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str


Listing = dict[TaskFile, Path | Download]


def source_folder(name: str) -> Path:
    known = sorted(path.name for path in SOURCES.iterdir() if path.is_dir())
    if name not in known:
        raise EmovoteError(f"data.source {name!r} is not in {SOURCES}.{did_you_mean(name, known)}")
    return SOURCES / name


def _in_layout(folder: Path) -> Listing:
    found: dict[str, Path | Download]
    if (folder / DOWNLOADS).exists():
        found = {
            name: Download(site["url"] + name, sha256)
            for site in yaml.load((folder / DOWNLOADS).read_bytes(), Loader=yaml.BaseLoader)
            for name, sha256 in site["files"].items()
        }
    else:
        found = {path.relative_to(folder).as_posix(): path for path in folder.glob("*/*/*")}
    listing = {
        TaskFile(*match.groups()): where
        for name, where in sorted(found.items())
        if (match := _LAYOUT.fullmatch(name.lower()))
    }
    return dict(zip(_by_code(list(listing)), listing.values(), strict=True))


def _by_code(files: list[TaskFile]) -> list[TaskFile]:
    """en.csv is English. But en-gb.csv beside en-us.csv stay the two that the user made them."""
    names = {(file.track, file.language) for file in files}
    shared = Counter((track, standard_code(name)) for track, name in names)
    kept = {"", *(code for (_, code), count in shared.items() if count > 1)}
    return [
        file
        if (code := standard_code(file.language)) in (*kept, file.language)
        else file._replace(language=code, spelling=file.language)
        for file in files
    ]


def list_files(folder: Path) -> Listing:
    """Track A's and Track B's files, of every language that has all three splits."""
    listing = {f: where for f, where in _in_layout(folder).items() if f.track != CROSS_LINGUAL}
    for file in list(listing):
        missing = [other for s in SPLITS if (other := file._replace(split=s)) not in listing]
        if len(missing) == 1:
            raise EmovoteError(f"{folder} has {file} but no {missing[0]}.")
        if missing:  # the task's own folder has such a stray file, full of test texts
            print(f"Skipping {file}: there is no {missing[0]} or {missing[1]}.")
            del listing[file]
    if not listing:
        raise EmovoteError(
            f"{folder} is not in the task's layout: track_a/train/eng.csv, track_a/dev/eng.csv "
            "and track_a/test/eng.csv, likewise for other languages and for track_b."
        )
    return listing


def cross_lingual_files(folder: Path) -> Listing:
    """Track C's test files, of the languages with no training data. The others repeat Track A."""
    listing = _in_layout(folder)
    trained = {f.language for f in listing if f.split == "train" and f.track != CROSS_LINGUAL}
    return {
        file: where
        for file, where in listing.items()
        if (file.track, file.split) == (CROSS_LINGUAL, "test") and file.language not in trained
    }


def require_languages(languages: list[str] | None, present: Iterable[str], where: str) -> list[str]:
    """Those of the `present` that are meant, by whatever names. None means them all."""
    known = sorted(present)
    if not languages:
        return known
    for language in languages:
        if not matching(language, known):
            raise EmovoteError(
                f"{where} has the unknown language {language!r}. The data has {', '.join(known)}."
            )
    return list(dict.fromkeys(own for name in languages for own in matching(name, known)))


def select_files(settings: DataSettings, listing: Listing) -> Listing:
    present = {file.language for file in listing}
    languages = require_languages(settings.languages, present, "data.languages")
    chosen = {
        file: where
        for file, where in listing.items()
        if file.track in settings.tracks and file.language in languages
    }
    for track in settings.tracks:
        if not any(file.track == track for file in chosen):
            raise EmovoteError(
                f"Track {track.upper()} has no data in these languages. "
                f"Take {track} out of data.tracks, or add a language that it has."
            )
    return chosen


def files_to_fetch(settings: DataSettings) -> dict[str, Path | Download]:
    """By their names in data/raw."""
    folder = source_folder(settings.source)
    if settings.table:
        return {path.name: path for path in table_files(folder)}
    chosen = select_files(settings, list_files(folder))
    if settings.has_track_c:
        chosen |= cross_lingual_files(folder)
    return {str(file): where for file, where in chosen.items()}

"""`emovote.load`: an exported model, ready to label texts."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from numbers import Real
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from safetensors import SafetensorError
from safetensors.numpy import load_file
from yaml import YAMLError

from emovote.core.tables import HIGHEST_LABEL, TRAINED_TRACKS
from emovote.core.texts import says_nothing
from emovote.data.formats.table import MAX_TEXT_CHARACTERS, TOO_LONG, clean_text, column_name
from emovote.ensemble.vote import ANY_OTHER
from emovote.model.ensemble import Ensemble
from emovote.model.labelled import UNSEEN, Columns, Labelled
from emovote.model.languages import Identifier
from emovote.model.manifest import PROFILES, STUDENT, read_manifest
from emovote.model.members import in_turn, load_member
from emovote.model.probing import check_probes
from emovote.model.routing import route
from emovote.prompting.account import Limits
from emovote.runtime.errors import EmovoteError
from emovote.runtime.messages import did_you_mean
from emovote.runtime.progress import quiet

CHUNK_TEXTS = 4096
DAMAGE = (OSError, RuntimeError, SafetensorError, YAMLError, ValueError, LookupError, TypeError)


T = TypeVar("T")
R = TypeVar("R")
Threshold = float | Mapping[str, float] | None


class Model:
    def __init__(
        self,
        folder: str | os.PathLike[str],
        allow_apis: Mapping[str, str | None] | None = None,
        spending_cap: float | None = None,
    ) -> None:
        self.folder = Path(folder).expanduser()
        self.manifest = manifest = read_manifest(self.folder)
        if spending_cap is not None and not 0 <= spending_cap < float("inf"):
            raise EmovoteError(f"the spending cap is {spending_cap}, but should be 0 or more.")
        limits = Limits() if spending_cap is None else Limits(spending_cap=spending_cap)
        try:
            self._members = {
                name: load_member(self.folder, manifest, name, allow_apis or {}, limits)
                for name in manifest.members
            }
            self._identifier = Identifier(load_file(self.folder / PROFILES))
            self._ensembles = {str(t): Ensemble(self.folder, manifest, t) for t in manifest.tracks}
            with quiet():
                check_probes(
                    self.folder, manifest, self._members, self._identifier, self._ensembles
                )
        except DAMAGE as error:
            raise EmovoteError(
                f"cannot load {self.folder}: it is damaged, or was made by other code ({error})."
            ) from error
        # A member's folds take turns in one network, and an API member keeps one account.
        takes_turns = self.is_pretrained or not self.can_be_shared
        self._lock = threading.Lock() if takes_turns else nullcontext()

    @property
    def is_pretrained(self) -> bool:
        return any(member.is_pretrained for member in self._members.values())

    @property
    def can_be_shared(self) -> bool:
        return all(member.can_be_shared for member in self._members.values())

    @property
    def tracks(self) -> list[str]:
        return sorted(self._ensembles)

    def languages(self, track: str | None = None) -> list[str]:
        return sorted(self._ensembles[self.track(track)].entry.labels.keys() - {ANY_OTHER})

    def labels(self, track: str | None = None) -> list[str]:
        by_language = self._ensembles[self.track(track)].entry.labels
        return sorted({name for names in by_language.values() for name in names})

    def cut_points(self, track: str | None = None) -> dict[str, dict[str, list[float]]]:
        """By language and label: the scores at which it is given, or given more strongly."""
        ensemble = self._ensembles[self.track(track)]
        return {
            UNSEEN if language == ANY_OTHER else language: dict(
                zip(names, ensemble.votes[language].thresholds.tolist(), strict=True)
            )
            for language, names in ensemble.entry.labels.items()
        }

    def columns(self, track: str | None, scores: bool) -> Columns:
        one_label = self.manifest.one_label and self.track(track) == "a"
        languages = [*self.languages(track), UNSEEN]
        return Columns(self.manifest.labels, self.labels(track), languages, one_label, scores)

    def track(self, given: str | None) -> str:
        if given is not None and given.lower() not in self.tracks:
            raise EmovoteError(
                f"this model has no track {given}; it has {' and '.join(self.tracks)}."
            )
        return (given or self.tracks[0]).lower()

    def predict(
        self,
        texts: str | Iterable[str | None],
        language: str | Iterable[str | None] | None = None,
        track: str | None = None,
        scores: bool = False,
        threshold: Threshold = None,
    ) -> pd.DataFrame:
        """One row per text, and one column per label: 0 or 1 in track a, 0 to 3 in track b.

        `language` is one code or name, one for each text, or None to tell it from the text.
        `scores` adds <label>_score and assumed_language. `threshold` is the probability at which
        a label is given, for all labels or by name. An empty text gets <NA>.
        """
        if isinstance(texts, pd.DataFrame | Mapping | bytes):
            raise EmovoteError("texts should be a string, or a list or column of strings.")
        given = [texts] if isinstance(texts, str) else list(texts)
        one = language is None or isinstance(language, str)
        languages: list[Any] = [language] * len(given) if one else list(language)  # type: ignore[arg-type]
        if len(languages) != len(given):
            raise EmovoteError(f"there are {len(given)} texts, but {len(languages)} languages.")
        columns, starts = self.columns(track, scores), range(0, max(len(given), 1), CHUNK_TEXTS)
        parts = self.through_chunks(
            lambda own: columns.table(self.label(given[own], languages[own], track, threshold)),
            [slice(start, start + CHUNK_TEXTS) for start in starts],
        )
        table = pd.concat(parts, ignore_index=True)
        return table.set_axis(texts.index) if isinstance(texts, pd.Series) else table

    def through_chunks(self, work: Callable[[T], R], chunks: Iterable[T]) -> Iterator[R]:
        """As `map`. A student's network leaves Python idle, so the next chunk starts meanwhile."""
        if not any(entry.kind == STUDENT for entry in self.manifest.members.values()):
            yield from map(work, chunks)
            return
        with ThreadPoolExecutor(2) as threads:
            running: deque[Future[R]] = deque()
            for chunk in chunks:
                running.append(threads.submit(work, chunk))
                if len(running) == 2:
                    yield running.popleft().result()
            yield from (own.result() for own in running)

    def label(
        self,
        cells: Sequence[Any],
        languages: Sequence[Any],
        track: str | None,
        threshold: Threshold = None,
    ) -> Labelled:
        """One chunk of texts, through the members, the stackers and the vote."""
        track = self.track(track)
        ensemble, thresholds = self._ensembles[track], self.thresholds(threshold, track)
        texts = np.array([clean_text(cell) for cell in cells], dtype=object)
        if max(map(len, texts), default=0) > MAX_TEXT_CHARACTERS:
            raise EmovoteError(f"a {TOO_LONG}.")
        found = Labelled.blank(len(texts), len(self.manifest.labels))
        found.empty[:] = texts == ""
        if found.empty.all():
            return found
        filled = np.flatnonzero(~found.empty)
        texts, given = texts[filled], [languages[place] for place in filled.tolist()]
        codes, found.guessed[filled] = route(texts, given, ensemble.entry.labels, self._identifier)
        found.language[filled] = pd.Index([*self.languages(track), ANY_OTHER]).get_indexer(codes)
        wordless = np.array([self.manifest.needs_words and says_nothing(text) for text in texts])

        rows, answers = pd.DataFrame({"text": texts, "language": codes}, dtype=object), {}
        with self._lock, quiet():
            for name in ensemble.entry.members:
                member = self._members[name]
                scores = in_turn(self._members, name, member.score, rows)
                answers[name] = scores[..., TRAINED_TRACKS.index(track)]
                found.truncated[filled] |= member.truncated(rows)
                found.refused[filled] |= member.refused(rows, answers[name], track)
        decided = ensemble.decide(answers, codes, wordless, thresholds)
        found.scores[filled], found.labels[filled] = decided
        if self.manifest.format > 1:  # a linear member can overshoot an intensity
            found.scores.clip(0, HIGHEST_LABEL[track], out=found.scores)
        return found

    def thresholds(self, threshold: Threshold, track: str | None) -> np.ndarray | None:
        """For each of the model's labels: NaN where it keeps its own cut point."""
        if threshold is None:
            return None
        track, names = self.track(track), self.labels(track)
        if track != "a":
            raise EmovoteError("a threshold is for track a, where scores are probabilities.")
        if self.manifest.format == 1:
            raise EmovoteError(
                "this model is of format 1, whose scores are no probabilities, so it takes no "
                "threshold. Run `emovote upgrade` and `dvc repro` in its workspace."
            )
        given = threshold if isinstance(threshold, Mapping) else dict.fromkeys(names, threshold)
        by_name = {column_name(name): value for name, value in given.items()}
        for name, value in by_name.items():
            if name not in names:
                raise EmovoteError(f"this model has no label {name!r}.{did_you_mean(name, names)}")
            if not isinstance(value, Real) or not 0 <= value <= 1:
                raise EmovoteError(f"the threshold is {value!r}, but should be from 0 to 1.")
        return np.array([by_name.get(name, np.nan) for name in self.manifest.labels], dtype=float)

"""A model as the server holds it: its defaults, its queue, and an answer for each text."""

from collections.abc import Sequence
from contextlib import suppress
from math import isfinite
from typing import Any, NamedTuple

import langcodes
import numpy as np

from emovote.core.languages import TASK_CODES, standard_code
from emovote.data.formats.table import MAX_TEXT_CHARACTERS, TOO_LONG
from emovote.model import migration
from emovote.model.loaded import Model, Threshold
from emovote.runtime.errors import EmovoteError
from emovote.serving import limits
from emovote.serving.batching import Batcher, Gone, Item
from emovote.serving.guard import log_failure
from emovote.serving.limits import Refusal
from emovote.serving.schemas import About, Answer, Track

DECIMALS = 4  # as in the files that `predict` writes


class Way(NamedTuple):
    track: str
    threshold: tuple[tuple[str, float], ...] = ()


class Served:
    def __init__(
        self,
        model: Model,
        track: str | None = None,
        language: str | None = None,
        threshold: Threshold = None,
        most_waiting: int = limits.QUEUE_TEXTS,
    ) -> None:
        """The track, language and threshold are for requests that give none."""
        self.model, self.track, self.language = model, model.track(track), language or ""
        self._threshold = self._by_label(threshold, self.track)
        self.columns = {own: model.columns(own, scores=True) for own in model.tracks}
        self.batcher = Batcher(self._label, most_waiting)
        self.asks_an_api = any(
            migration.description(
                model.manifest.format, model.folder / "members" / name, entry.kind
            ).settings.get("api")
            for name, entry in model.manifest.members.items()
            if entry.kind == "prompted"
        )

    def way(self, track: str | None, threshold: Threshold = None) -> Way:
        try:
            track = self.model.track(track) if track else self.track
            if threshold is None:
                return Way(track, self._threshold if track == "a" else ())
            return Way(track, self._by_label(threshold, track))
        except EmovoteError as error:
            raise Refusal(422, _sentence(error)) from None

    async def answers(
        self,
        texts: Sequence[str | None],
        language: str | list[str | None] | None,
        way: Way,
        gone: Gone,
    ) -> list[Answer]:
        languages = language if isinstance(language, list) else [language] * len(texts)
        if len(languages) != len(texts):
            raise Refusal(422, f"There are {len(texts)} texts, but {len(languages)} languages.")
        items: list[Item] = []
        for text, own in zip(texts, languages, strict=True):
            if text and len(text) > MAX_TEXT_CHARACTERS:
                raise Refusal(413, f"At place {len(items)}, the {TOO_LONG}.")
            items.append((text or "", self.language if own is None else own))
        try:
            return await self.batcher.answers(items, way, gone)
        except EmovoteError as error:  # from an API, or its spending cap
            log_failure(error)
            raise Refusal(503, _sentence(error)) from None

    def about(self) -> About:
        model = self.model
        tracks: dict[str, Track] = {}
        for track, columns in self.columns.items():
            moved = {name: [value] for name, value in self.way(track).threshold}
            cut_points = {
                language: {
                    name: [cut if isfinite(cut) else None for cut in moved.get(name, cuts)]
                    for name, cuts in own.items()
                }
                for language, own in model.cut_points(track).items()
            }
            tracks[track] = {"labels": columns.labels, "cut_points": cut_points}
        codes = sorted({code for track in tracks for code in model.languages(track)})
        return {
            "tracks": tracks,
            "languages": {code: _tag(code) for code in codes},
            "track": self.track,
            "language": self.language,
            "one_label": model.manifest.one_label,
            "probabilities": model.manifest.format > 1,
            "asks_an_api": self.asks_an_api,
        }

    def _by_label(self, threshold: Threshold, track: str) -> tuple[tuple[str, float], ...]:
        given, own = self.model.thresholds(threshold, track), self.model.labels(track)
        named = zip(self.model.manifest.labels, [] if given is None else given, strict=False)
        return tuple((name, float(cut)) for name, cut in named if name in own and isfinite(cut))

    def _label(self, items: list[Item], way: Way) -> list[Answer]:
        """In the batcher's thread."""
        texts, languages = zip(*items, strict=True)
        found = self.model.label(texts, languages, way.track, dict(way.threshold) or None)
        columns = self.columns[way.track]
        names, own = columns.labels, [columns.all_labels.index(name) for name in columns.labels]
        labels = _rows(found.labels[:, own], int)
        scores = _rows(found.scores[:, own].astype(np.float64).round(DECIMALS), float)
        facts = np.stack([found.language, found.empty, found.truncated, found.refused], axis=1)
        answers = []
        for given, scored, (language, empty, truncated, refused) in zip(
            labels, scores, facts.tolist(), strict=True
        ):
            answer: Answer = {
                "labels": dict(zip(names, given, strict=True)),
                "scores": dict(zip(names, scored, strict=True)),
                "assumed_language": None if empty else columns.languages[language],
                "truncated": bool(truncated),
                "refused": bool(refused),
            }
            if columns.one_label:
                answer["predicted"] = names[given.index(1)] if 1 in given else None
            answers.append(answer)
        return answers


def _rows(cells: np.ndarray, kind: type) -> list[list[Any]]:
    """With None for no answer."""
    known = np.isfinite(cells)
    return list(np.where(known, np.where(known, cells, 0).astype(kind), np.array(None)).tolist())


def _sentence(error: EmovoteError) -> str:
    return str(error)[0].upper() + str(error)[1:]


def _tag(code: str) -> str | None:
    """BCP 47, by which a browser can name the language."""
    standard = {task: iso for iso, task in TASK_CODES.items()}.get(code, code)
    with suppress(ValueError):
        return langcodes.standardize_tag(standard) if standard_code(code) else None
    return None

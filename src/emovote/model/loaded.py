"""`emovote.load`: an exported model, ready to label texts."""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors import SafetensorError
from safetensors.numpy import load_file
from yaml import YAMLError

from emovote.data.formats.table import MAX_TEXT_CHARACTERS, TOO_LONG, clean_text
from emovote.data.own.layout import language_code
from emovote.model.ensemble import Ensemble
from emovote.model.languages import Identifier
from emovote.model.manifest import PROFILES, read_manifest
from emovote.model.members import load_member
from emovote.model.probing import check_probes
from emovote.prompting.account import Limits
from emovote.runtime.errors import EmovoteError
from emovote.runtime.progress import quiet

CHUNK_TEXTS = 4096
DAMAGE = (OSError, RuntimeError, SafetensorError, YAMLError, ValueError, LookupError, TypeError)


@dataclass(frozen=True)
class Labelled:
    """Row for row with the texts. NaN is no answer."""

    labels: np.ndarray  # (texts, the model's labels)
    scores: np.ndarray
    guessed: np.ndarray  # the language that a text was taken for, if none of the model's was given
    empty: np.ndarray
    truncated: np.ndarray
    refused: np.ndarray  # by a member's API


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
        self._lock = threading.Lock()  # a member's folds take turns in one network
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
        return sorted(self._ensembles[self.track(track)].entry.labels)

    def labels(self, track: str | None = None, language: str | None = None) -> list[str]:
        """Those of the language if the model knows it, or else those of any of its languages."""
        by_language = self._ensembles[self.track(track)].entry.labels
        own = by_language.get(self._known(language or "", track))
        return sorted(own or {name for names in by_language.values() for name in names})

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
    ) -> pd.DataFrame:
        """One row per text, and one column per label: 0 or 1 in track a, 0 to 3 in track b.

        `language` is one code, one for each text, or None to tell it from the text. `scores`
        adds a column <label>_score for each label. An empty text gets <NA>.
        """
        if isinstance(texts, pd.DataFrame | Mapping | bytes):
            raise EmovoteError("texts should be a string, or a list or column of strings.")
        given = [texts] if isinstance(texts, str) else list(texts)
        one = language is None or isinstance(language, str)
        languages: list[Any] = [language] * len(given) if one else list(language)  # type: ignore[arg-type]
        if len(languages) != len(given):
            raise EmovoteError(f"there are {len(given)} texts, but {len(languages)} languages.")
        parts = [
            self.label(
                given[start : start + CHUNK_TEXTS], languages[start : start + CHUNK_TEXTS], track
            )
            for start in range(0, max(len(given), 1), CHUNK_TEXTS)
        ]
        names = self.labels(track, language if isinstance(language, str) else None)
        own = [self.manifest.labels.index(name) for name in names]
        index = texts.index if isinstance(texts, pd.Series) else None
        labels = np.concatenate([part.labels for part in parts])[:, own]
        table = pd.DataFrame(labels, index, names).astype("Int8")
        if not scores:
            return table
        values = np.concatenate([part.scores for part in parts])[:, own]
        return pd.concat([table, pd.DataFrame(values, index, names).add_suffix("_score")], axis=1)

    def label(self, cells: Sequence[Any], languages: Sequence[Any], track: str | None) -> Labelled:
        """One chunk of texts, through the members, the stackers and the vote."""
        track = self.track(track)
        ensemble = self._ensembles[track]
        texts = np.array([clean_text(cell) for cell in cells], dtype=object)
        if max(map(len, texts), default=0) > MAX_TEXT_CHARACTERS:
            raise EmovoteError(f"a {TOO_LONG}.")
        filled = texts != ""
        labels, scores = np.full((2, len(texts), len(self.manifest.labels)), np.nan, np.float32)
        codes, guessed = self._route(texts, languages, track)
        truncated, refused = np.zeros((2, len(texts)), dtype=bool)
        if filled.any():
            rows = pd.DataFrame({"text": texts[filled], "language": codes[filled]}, dtype=object)
            members = {name: self._members[name] for name in ensemble.entry.members}
            with self._lock, quiet():
                answers = {n: m.score(rows)[..., "ab".index(track)] for n, m in members.items()}
                for name, member in members.items():
                    served = member.serves(rows["language"])
                    truncated[filled] |= served & member.truncates(texts[filled])
                    refused[filled] |= member.refused(rows, answers[name], track)
            scores[filled], labels[filled] = ensemble.decide(answers, codes[filled])
        return Labelled(
            labels, scores, np.where(guessed & filled, codes, ""), ~filled, truncated, refused
        )

    def _route(
        self, texts: np.ndarray, languages: Sequence[Any], track: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each text's language among the model's, and whether that is a guess."""
        names = [clean_text(name) for name in languages]
        known = {name: self._known(name, track) for name in set(names)}
        codes = np.array([known[name] for name in names], dtype=object)
        if (guessed := codes == "").any():
            codes[guessed] = self._identifier.closest(texts[guessed], self.languages(track))
        return codes, guessed

    def _known(self, language: str, track: str | None) -> str:
        """The model's own spelling of a language, or nothing."""
        same = [
            own for own in self.languages(track) if language_code(own) == language_code(language)
        ]
        return same[0] if same else ""

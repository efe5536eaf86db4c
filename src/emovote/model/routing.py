"""Which of a track's votes each text goes to: that of a language, or that for any other."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from emovote.core.languages import matching, standard_code
from emovote.data.formats.table import clean_text
from emovote.ensemble.vote import ANY_OTHER
from emovote.model.languages import Identifier


def route(
    texts: np.ndarray, given: Sequence[Any], labels: dict[str, list[str]], identifier: Identifier
) -> tuple[np.ndarray, np.ndarray]:
    """Each text's key in `labels`, and whether that is other than the language that was given."""
    known = sorted(labels.keys() - {ANY_OTHER})
    places: dict[str, list[int]] = {}
    for place, name in enumerate(given):
        places.setdefault(clean_text(name), []).append(place)
    codes, assumed = np.full(len(texts), "", dtype=object), np.zeros(len(texts), dtype=bool)
    unseen = assumed.copy()
    for name, rows in places.items():
        if meant := matching(name, known):
            codes[rows] = meant[0] if len(meant) == 1 else identifier.closest(texts[rows], meant)[0]
        else:
            assumed[rows], unseen[rows] = True, bool(standard_code(name))
    if len(labels) == 1:
        return np.full(len(texts), known[0], dtype=object), assumed
    if (unnamed := assumed & ~unseen).any():
        codes[unnamed], unseen[unnamed] = identifier.closest(texts[unnamed], known)
    if ANY_OTHER in labels:
        codes[unseen] = ANY_OTHER
    elif unseen.any():  # no member reads other languages, so the closest with every label stands in
        most = max(map(len, labels.values())) if identifier.notices_unseen else 0
        fullest = [language for language in known if len(labels[language]) >= most]
        codes[unseen], _ = identifier.closest(texts[unseen], fullest)
    return codes, assumed

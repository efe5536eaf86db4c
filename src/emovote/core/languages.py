"""One code for each language, however it is written: the task's, or else ISO 639-3."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import langcodes

NO_LANGUAGE = "und"  # ISO 639's code for undetermined
# Where the task departs from ISO 639-3, in which `chn` is Chinook jargon.
TASK_CODES = {"zho": "chn", "spa": "esp", "por-BR": "ptbr", "por-MZ": "ptmz"}
# A wider name serves for any of its varieties.
VARIETY_OF = {"ptbr": "por", "ptmz": "por", "arq": "ara", "ary": "ara"}
MISSING = ("", "na", "nan", "n-a", "nil", "null", "none", "mul", "mis", "zxx", NO_LANGUAGE)


def plain_name(name: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", name.lower()))


@lru_cache(maxsize=4096)
def standard_code(name: str) -> str:
    """`de`, `ger`, `de-AT`, `German` and `Deutsch` give `deu`. What is no language gives ''."""
    plain = plain_name(name)
    if plain in TASK_CODES.values():
        return plain
    if plain in MISSING or not (language := _look_up(name, plain)):
        return ""
    code = language.prefer_macrolanguage().to_alpha3()
    return TASK_CODES.get(f"{code}-{language.territory}") or TASK_CODES.get(code, code)


def language_code(name: str) -> str:
    """The standard code; or, for a name of the user's own making, that name."""
    plain = plain_name(name)
    return standard_code(name) or ("" if plain in MISSING else plain)


def matching(name: str, known: Iterable[str]) -> list[str]:
    """The `known` languages that a name may mean: its own, or else other varieties of it."""
    known, code = sorted(known), standard_code(name)
    wider = VARIETY_OF.get(code, code)
    codes = {own: standard_code(own) for own in known if code}
    return (
        [own for own in known if plain_name(own) == plain_name(name)]
        or [own for own in codes if codes[own] == code]
        or [own for own in codes if VARIETY_OF.get(codes[own], codes[own]) == wider]
    )


def _look_up(name: str, plain: str) -> langcodes.Language | None:
    """As a code, such as `en_US.UTF-8` or `pt-BR`, or else as a name in any language."""
    with suppress(ValueError):
        language = langcodes.Language.get(plain_name(name.partition(".")[0]))
        if language.language and language.is_valid():
            return language
    with suppress(LookupError):
        return langcodes.find(name) if len(plain) > 3 or not plain.isascii() else None
    return None

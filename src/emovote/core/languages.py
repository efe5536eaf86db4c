"""One code for each language, however it is written: the task's, or else ISO 639-3."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import langcodes

NO_LANGUAGE = "und"  # ISO 639's code for undetermined
# Where the task departs from ISO 639-3, in which `chn` is Chinook jargon.
TASK_CODES = {"zho": "chn", "spa": "esp", "por-BR": "ptbr", "por-MZ": "ptmz"}
TASK_CODES |= {"ara-DZ": "arq", "ara-MA": "ary"}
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
    with suppress(LookupError):
        if plain not in MISSING:
            language = _by_code(name) or _by_name(name)
            code = language.prefer_macrolanguage().to_alpha3()
            return TASK_CODES.get(f"{code}-{language.territory}") or TASK_CODES.get(code, code)
    return ""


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


def _by_code(name: str) -> langcodes.Language | None:
    """Such as `pt-BR` or `en_US.UTF-8`."""
    with suppress(ValueError):
        language = langcodes.Language.get(plain_name(name.partition(".")[0]))
        if language.language and language.is_valid():
            return language
    return None


def _by_name(name: str) -> langcodes.Language:
    """Such as `Deutsch` or `Portuguese (Brazil)`, or else a LookupError."""
    from language_data import names, util

    base, _, region = (part.strip(" )") for part in name.partition("("))
    # `find` alone would take Darija for Dari, by its first letters.
    every = names.load_trie(util.data_filename("trie/und/name_to_language.marisa"))
    if names.normalize_name(base) not in every or (len(base) <= 3 and base.isascii()):
        raise LookupError(name)
    language = langcodes.find(base)
    with suppress(LookupError):
        code = (
            region.upper()
            if len(region) == 2
            else langcodes.find_name("territory", region).territory
        )
        return language.update_dict({"territory": code})
    return language

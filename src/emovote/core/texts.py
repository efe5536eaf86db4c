"""Which texts count as equal."""

import unicodedata

import regex

_NOT_WORDS = regex.compile(r"[^\p{L}\p{M}\p{N}]|\p{Variation_Selector}")
_BLANKS = regex.compile(r"\s|\p{Variation_Selector}")


def normalise(text: str) -> str:
    """Letters, marks and digits without case; or the symbols, if the text has nothing else."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return str(_NOT_WORDS.sub("", folded) or _BLANKS.sub("", folded))

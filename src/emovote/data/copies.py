"""Near copies: texts that differ only by a retweet prefix, mentions or links."""

from itertools import pairwise

import pandas as pd
import regex

from emovote.core.texts import normalise

# Chinese, Japanese and Thai put no space after a handle or a link, so each ends with its script.
_HANDLE = r"[@\uff20](?:[\p{Latin}\d_]+(?:[.@-][a-z\d_]+)*|\w+)"
_MENTION = rf"(?<![\p{{Latin}}\d_])(?:(?i:[rmq]t|via|cc):? *)?{_HANDLE}[:,]?|(?<!\S)/?u/[\w-]{{3,}}"
_BARE_LINK = r"(?<![\w.-])(?:[a-z\d-]+\.){1,3}(?:com|org|net|co|ly|be|gl|me|io)/"
_LINK = rf"(?:(?i:https?://|\bwww\.(?=[\w-]{{1,63}}\.\w))|{_BARE_LINK})[!-~]*"
ADDED = regex.compile(f"{_LINK}|{_MENTION}")
RETWEET = regex.compile(rf"(?:(?i:rt):? *{_HANDLE}:?\s*)+")
ELLIPSES = ("…", "...")
CUT_LINK = regex.compile(r"\bh(?:tt?(?:ps?:?/?)?)? ?(?:…|\.\.\.)$")
LEAST_STEM = 20  # a shorter beginning may be shared by chance


def originals(texts: pd.Series) -> pd.Series:
    """Each text without what was added to it. Those of near copies count as equal."""
    cores = {text: _core(text) for text in texts.unique()}
    cut = {text for text, core in cores.items() if core != text and core.endswith(ELLIPSES)}
    if cut:
        cores |= _completed(cut, cores)
    return texts.map(cores)


def _core(text: str) -> str:
    """A text that is nothing but mentions and links is told from others by those."""
    if not any(sign in text for sign in ("@", "\uff20", "/", "ww.", "WW.")):
        return text
    prefix = RETWEET.match(text)
    quoted = text[prefix.end() :] if prefix else text
    return str(ADDED.sub(" ", quoted).strip() or quoted or text)


def _completed(cut: set[str], cores: dict[str, str]) -> dict[str, str]:
    """For copies that were cut short: the text that begins as they do."""
    stems = {text: normalise(CUT_LINK.sub("", cores[text])) for text in sorted(cut)}
    whole = {normalise(core): core for text, core in cores.items() if text not in cut}
    found = {stem: cores[text] for text, stem in stems.items()} | whole
    # Backwards in the alphabet, a stem comes straight after a text that continues it.
    for longer, stem in pairwise(sorted(found, reverse=True)):
        if stem not in whole and len(stem) >= LEAST_STEM and longer.startswith(stem):
            found[stem] = found[longer]
    return {text: found[stem] for text, stem in stems.items()}

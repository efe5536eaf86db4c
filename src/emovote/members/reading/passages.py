"""Cut a long text into parts, in time that is linear in its length."""

import regex

from emovote.core.texts import says_nothing

# Sizes are in characters of English, of which a token has three or four.
SHORT = 400  # such a text is one passage: a post, or a few sentences
LEAST = 24  # a shorter sentence joins the next, since it says little alone

# In these scripts, a character is about one token.
_DENSE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Extended_Pictographic}]")
# After the end of a sentence, with its closing quotes and emoji; or of a line, unless that is
# only wrapped, as in an email.
_SENTENCE_END = regex.compile(
    r"""[.!?\u2026]++["'\p{Pf}\p{Pe}]*+(?:\s*+\p{Extended_Pictographic}\ufe0f?)*+\s++
    | (?![.!?])\p{Sentence_Terminal}++[\p{Pf}\p{Pe}]*+\s*+
    | \n\s++ | \n(?!\p{Ll})
    | [.!?\u2026]++""",
    regex.VERBOSE,
)
_PIECE = regex.compile(r"\s*+\X{1,16}?(?:\s++|$)|\s*+\X{1,16}|\s++")


def size(text: str) -> int:
    return len(text) if text.isascii() else len(text) + 2 * len(_DENSE.findall(text))


def sentences(text: str) -> list[str]:
    """One at a time, so that a feeling is not drowned in the facts around it."""
    parts, waiting = [], ""
    for sentence in _sentences(text, SHORT):
        waiting += sentence
        if size(waiting.strip()) >= LEAST:
            parts.append(waiting.strip())
            waiting = ""
    parts.append(waiting.strip())
    return [part for part in parts if not says_nothing(part)] or windows(text, SHORT)


def windows(text: str, room: float) -> list[str]:
    """As few parts of whole sentences as fit the `room`, of about equal size."""
    if size(text) <= room:
        return [text]
    return [part.strip() for part in _pack(_sentences(text, room), room) if part.strip()] or [""]


def _sentences(text: str, room: float) -> list[str]:
    """They add up to the text. One that does not fit the room is cut between words."""
    ends = [m.end() for m in _SENTENCE_END.finditer(text) if m[0].strip(".!?\u2026")]
    whole = [text[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]
    return [
        part
        for own in whole
        for part in ([own] if size(own) <= room else _pack(_PIECE.findall(own), room))
    ]


def _pack(pieces: list[str], room: float) -> list[str]:
    sizes = list(map(size, pieces))
    even = sum(sizes) / -(-sum(sizes) // room)
    parts: list[list[str]] = [[]]
    filled = 0
    for piece, own in zip(pieces, sizes, strict=True):
        if filled and (filled >= even or filled + own > room):
            parts.append([])
            filled = 0
        parts[-1].append(piece)
        filled += own
    return list(map("".join, parts))

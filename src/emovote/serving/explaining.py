"""The words that drove a text's scores, found by leaving each one out."""

import regex

from emovote.core.languages import matching
from emovote.model.labelled import UNSEEN
from emovote.serving import limits
from emovote.serving.batching import Gone
from emovote.serving.limits import Refusal
from emovote.serving.schemas import Answer, Explanation, Piece, ToExplain
from emovote.serving.served import DECIMALS, Served

Span = tuple[int, int]

# Without spaces, it would take a dictionary to find words. Short pieces stand in for them.
_SOUTH_EAST = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[\w--[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}{_SOUTH_EAST}]]"
_PICTURE = r"[\p{Extended_Pictographic}\p{Regional_Indicator}]"
_WORD = regex.compile(
    rf"""https?://[!-~]++
    | (?=\p{{Han}}|{_PICTURE})\X
    | \p{{Hiragana}}[\p{{Hiragana}}\p{{M}}\u30fc]*+ | \p{{Katakana}}[\p{{Katakana}}\p{{M}}\u30fc]*+
    | (?:(?=[{_SOUTH_EAST}])\X){{1,3}}
    | (?<!\w)(?:[:;=]-?[DPp3]|</?3)(?!\w)                          # emoticons with a letter
    | [\#@]?{_LETTER}++(?:['\u2019-]{_LETTER}++)*+
    | [[\p{{P}}\p{{S}}]--{_PICTURE}]{{2,}}+ | [!?\u061f\uff01\uff1f]  # but no lone comma or stop
    """,
    regex.VERBOSE | regex.VERSION1,
)
RARE_LANGUAGES = ("jbo", "vol", "tlh")


async def explain(served: Served, asked: ToExplain, gone: Gone) -> Explanation:
    if served.asks_an_api:
        raise Refusal(409, "This model has an API member, which would be paid for every word.")
    text, way = asked.text, served.way(asked.track)
    if len(text) > limits.EXPLAINED_CHARACTERS:
        most = f"{limits.EXPLAINED_CHARACTERS:,}"
        raise Refusal(413, f"Words are explained in texts of up to {most} characters.")
    [whole] = await served.answers([text], asked.language, way, gone)
    # Or leaving a word out could change the language, and with it every score.
    language = whole["assumed_language"]
    if language == UNSEEN:
        known = served.model.languages(way.track)
        language = next(code for code in RARE_LANGUAGES if not matching(code, known))
    spans = words(text)
    shorter = await served.answers([without(text, span) for span in spans], language, way, gone)

    pieces: list[Piece] = []
    done = 0
    for (start, end), answer in zip(spans, shorter, strict=True):
        pieces.append({"text": text[done:start]})
        pieces.append({"text": text[start:end], "effects": _effects(whole, answer)})
        done = end
    pieces.append({"text": text[done:]})
    return {"track": way.track, "result": whole, "pieces": [own for own in pieces if own["text"]]}


def words(text: str) -> list[Span]:
    """Past the limit, neighbours are left out together, so that the whole text is covered."""
    spans = [found.span() for found in _WORD.finditer(text)]
    runs = min(len(spans), limits.EXPLAINED_WORDS)
    return [
        (spans[run * len(spans) // runs][0], spans[(run + 1) * len(spans) // runs - 1][1])
        for run in range(runs)
    ]


def without(text: str, span: Span) -> str:
    before, after = text[: span[0]], text[span[1] :]
    return before + (after.removeprefix(" ") if before.endswith(" ") else after)


def _effects(whole: Answer, shorter: Answer) -> dict[str, float]:
    """Without its only word, a text has no emotion."""
    return {
        name: round(score - (shorter["scores"][name] or 0), DECIMALS)
        for name, score in whole["scores"].items()
        if score is not None
    }

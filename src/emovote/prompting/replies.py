"""Read a chat model's answer. Whatever is unclear is no answer, never "no emotion"."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from emovote.prompting.backend import Question

_FENCE = re.compile(r"\A```\w*|```\Z")
_DECODER = json.JSONDecoder(object_pairs_hook=list)  # pairs, so that a repeated key shows


def plain_reply(reply: str) -> str:
    """Without a reasoning model's thoughts, or a code fence around it."""
    after_thoughts = reply.rpartition("</think>")[2].partition("<think>")[0]
    return _FENCE.sub("", after_thoughts.strip()).strip()


def read_levels(reply: str, question: Question, cut_short: bool = False) -> tuple[int, ...] | None:
    """Each emotion's level, from the one answer in the reply."""
    reply = plain_reply(reply)
    answers = set()
    for pairs, whole in _objects(reply):
        # Among other words, an object may be a quotation of the text, or an unfinished thought.
        doubtful = not whole and (cut_short or "{" in question.text)
        if not doubtful and (levels := _levels(pairs, question)):
            answers.add(levels)
    return answers.pop() if len(answers) == 1 else None


def _objects(reply: str) -> Iterator[tuple[list, bool]]:
    """Every JSON object, and whether it is the whole reply."""
    for brace in re.finditer(r'\{\s*"', reply):
        with suppress(ValueError, RecursionError):
            pairs, end = _DECODER.raw_decode(reply, brace.start())
            yield pairs, (brace.start(), end) == (0, len(reply))


def _levels(pairs: list, question: Question) -> tuple[int, ...] | None:
    words = {form: n for n in range(question.highest + 1) for form in (f"{n}", f"{n}.0")}
    if question.highest == 1:
        words |= {"true": 1, "yes": 1, "false": 0, "no": 0}
    levels = []
    for emotion in question.emotions:
        given = {str(v).strip().lower() for k, v in pairs if k.strip().lower() == emotion.lower()}
        if len(given) != 1 or not given <= words.keys():
            return None
        levels.append(words[given.pop()])
    return tuple(levels)

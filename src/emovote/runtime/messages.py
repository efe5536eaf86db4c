"""The wording of mistakes in names and parameters."""

import difflib
from typing import Any


def describe_problem(problem: Any, key: str) -> str:
    where = ".".join(str(part) for part in (key, *problem["loc"]) if part != "")
    if problem["type"] == "extra_forbidden":
        return f"{where} is not a known parameter"
    if problem["type"] == "missing":
        return f"{where} is missing"
    reason = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if isinstance(problem["input"], dict):
        return f"{where}: {reason}"
    return f"{where} is {problem['input']!r}, but {reason[0].lower()}{reason[1:]}"


def did_you_mean(word: str, known: list[str]) -> str:
    """A sentence to append to a message about an unknown `word`."""
    if close := difflib.get_close_matches(word, known, n=1):
        return f" Did you mean {close[0]}?"
    return f" The choices are {', '.join(known)}." if known else ""

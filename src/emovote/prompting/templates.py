"""A prompt's wording: text with {placeholders}, first read from a YAML file of seeds."""

import re
from pathlib import Path

import yaml

from emovote.runtime.errors import EmovoteError

MAX_CHARACTERS = 8000
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def fill(template: str, **values: str) -> str:
    """In one pass, so that braces in a value, such as a user's text, stay as they are."""
    return _PLACEHOLDER.sub(lambda found: values[found[1]], template)


def flaw(template: str, placeholders: tuple[str, ...]) -> str | None:
    """Why the template cannot be used, if it cannot."""
    found = _PLACEHOLDER.findall(template)
    for name in placeholders:
        if name not in found:
            return f"lacks {{{name}}}"
    for name in found:
        if name not in placeholders:
            return f"has the unknown placeholder {{{name}}}"
    if len(template) > MAX_CHARACTERS:
        return f"has over {MAX_CHARACTERS:,} characters"
    return None


def read_seeds(path: Path, placeholders: tuple[str, ...]) -> list[str]:
    try:
        seeds = yaml.load(path.read_bytes(), Loader=yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise EmovoteError(f"{path} is not valid YAML in UTF-8: {error}") from error
    if not seeds or not isinstance(seeds, list) or not all(isinstance(s, str) for s in seeds):
        raise EmovoteError(f"{path} should be a list of prompts, each starting with `- |`.")
    for number, seed in enumerate(seeds, start=1):
        if reason := flaw(seed, placeholders):
            raise EmovoteError(f"prompt {number} of {path} {reason}.")
    return list(dict.fromkeys(seed.strip() for seed in seeds))

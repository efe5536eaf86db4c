"""Write merged YAML in the lines that the user or the new version wrote it in, with comments."""

import io
import re
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from emovote.runtime.errors import EmovoteError
from emovote.workspace.record import Files

COMMENT = re.compile(r"(?:^|\s)(#.*)")
ANCHOR = re.compile(r"(?:^|\s)[&*]\w")
OPENS_BLOCK = re.compile(r"[^#]*:\s*(&\S+\s*)?(#.*)?")


@dataclass(frozen=True)
class Block:
    """One key of a mapping."""

    value: Any
    above: list[str]  # comments and blank lines
    lines: list[str]

    @property
    def comments(self) -> list[str]:
        return [comment for line in self.lines for comment in COMMENT.findall(line)]

    @property
    def children(self) -> dict[Any, "Block"]:
        opens = isinstance(self.value, dict) and OPENS_BLOCK.fullmatch(self.lines[0])
        return _blocks(self.lines[1:], self.value) if opens else {}

    def shifted(self, lines: list[str], indent: int) -> list[str]:
        shift = indent - _indent(self.lines[0])
        return [line and " " * max(_indent(line) + shift, 0) + line.lstrip(" ") for line in lines]


def read(name: str, files: Files) -> dict[str, Any]:
    try:
        value = YAML(typ="safe").load(files.get(name, b""))
    except YAMLError as error:
        raise EmovoteError(f"{name} is not valid YAML: {error}") from error
    if not isinstance(value, dict):
        raise EmovoteError(f"git holds no {name} for this workspace, or an empty one.")
    return value


def write(name: str, value: dict[str, Any], base: Files, yours: Files, new: Files) -> bytes:
    sides = [
        _blocks(side[name].decode("utf-8-sig").splitlines(), read(name, side))
        for side in (base, yours, new)
    ]
    for anchors in (True, False):  # an edit to an anchor's value must not reach its aliases
        text = "".join(f"{line}\n" for line in _lay_out(value, sides, 0, anchors)).encode()
        try:
            if read(name, {name: text}) == value:
                return text
        except EmovoteError:
            continue
    raise EmovoteError(f"{name} is laid out in a way that cannot be merged. Nothing was changed.")


def _lay_out(mapping: dict, sides: list[dict[Any, Block]], indent: int, anchors: bool) -> list[str]:
    lines = []
    for key, value in mapping.items():
        base, yours, new = blocks = [side.get(key) for side in sides]
        if speaker := (
            new if new and (not yours or (base and _same_above(base, yours))) else yours
        ):
            lines += speaker.shifted(speaker.above, indent)
        untouched = base and yours and (base.value, base.comments) == (yours.value, yours.comments)
        sources = [block for block in ([new, yours] if untouched else [yours, new]) if block]
        if isinstance(value, dict) and value and sources and sources[0].children:
            lines += sources[0].shifted(sources[0].lines[:1], indent)
            inner = [block.children if block else {} for block in blocks]
            lines += _lay_out(value, inner, indent + 2, anchors)
            continue
        usable = [s for s in sources if anchors or not any(map(ANCHOR.search, s.lines))]
        same = next((block for block in usable if block.value == value), None)
        if yours and same is not yours:
            known = (base.comments if base else []) + (same.comments if same else [])
            lines += [" " * indent + comment for comment in yours.comments if comment not in known]
        lines += same.shifted(same.lines, indent) if same else _dump(key, value, indent)
    return lines


def _blocks(lines: list[str], mapping: dict) -> dict[Any, Block]:
    content = [at for at, line in enumerate(lines) if not re.match(r"\s*(#|$)|---", line)]
    starts = [
        at
        for at in content
        if _indent(lines[at]) == _indent(lines[content[0]]) and lines[at].lstrip()[0] not in "-]}"
    ]
    if not starts or len(starts) != len(mapping):
        return {}
    ends = [content[content.index(start) - 1] + 1 for start in starts[1:]]
    return {
        key: Block(mapping[key], lines[top:start], lines[start:end])
        for key, top, start, end in zip(
            mapping, [0, *ends], starts, [*ends, len(lines)], strict=True
        )
    }


def _same_above(one: Block, other: Block) -> bool:
    return "".join(one.above).split() == "".join(other.above).split()


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _dump(key: Any, value: Any, indent: int) -> list[str]:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 200
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump({key: _styled(value)}, text)
    return [" " * indent + line for line in text.getvalue().splitlines()]


def _styled(value: Any) -> Any:
    """A copy, so that it gets no anchors, with what is short and plain on one line."""
    if isinstance(value, dict):
        copy: Any = CommentedMap({key: _styled(own) for key, own in value.items()})
    elif isinstance(value, list):
        copy = CommentedSeq(map(_styled, value))
    else:
        return value
    parts = [*value, *value.values()] if isinstance(value, dict) else value
    if re.fullmatch(r"[\w. -]{0,70}", " ".join(map(str, parts))):
        copy.fa.set_flow_style()
    return copy


def merged_order(yours: dict, new: dict) -> list[Any]:
    """The user's keys, and each other key after the one that it follows in the new version."""
    keys, place = list(yours), 0
    for key in new:
        if key not in keys:
            keys.insert(place, key)
        place = keys.index(key) + 1
    return keys

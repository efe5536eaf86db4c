"""Merge a file that both sides changed, line by line, with git."""

import ast
import re
import tempfile
import textwrap
from pathlib import Path
from posixpath import basename

from emovote.workspace.template import write_files
from emovote.workspace.tools import attempt

LISTS = (".dvcignore", ".gitattributes", ".gitignore", "requirements.txt")
CLASH = re.compile(
    r"^<{7} yours\n(.*?)^\|{7} base\n(.*?)^={7}\n(.*?)^>{7} new\n", re.MULTILINE | re.DOTALL
)


class ConflictError(Exception):
    """The user's change and the new version's cannot both be kept."""


def merge_lines(name: str, base: bytes, yours: bytes, new: bytes) -> bytes:
    sides = {"yours": yours, "base": base, "new": new}
    if b"\0" in base + yours + new:
        raise ConflictError("you and the new version both changed it.")
    with tempfile.TemporaryDirectory() as scratch:
        write_files(sides, Path(scratch))
        text = attempt(Path(scratch), "git", "merge-file", "--stdout", "--diff3", *sides).stdout
    text = CLASH.sub(lambda clash: _settle(name, clash), text)
    if clashes := [clash[0] for clash in CLASH.finditer(text)]:
        shown = textwrap.indent("".join(clashes), "    ").rstrip()
        raise ConflictError(f"you and the new version changed the same lines.\n{shown}")
    return text.encode("utf-8", "surrogateescape")


def _settle(name: str, clash: re.Match[str]) -> str:
    """git stops at changes that only touch. In a list, or among imports, both can stand."""
    if basename(name) in LISTS:
        yours, base, new = (side.splitlines() for side in clash.groups())
        if not set(yours).issuperset(base):
            return clash[0]
    elif name.endswith(".py"):
        try:
            yours, base, new = map(_single_imports, clash.groups())
        except SyntaxError:
            return clash[0]
    else:
        return clash[0]
    return clash[3] + "".join(f"{line}\n" for line in yours if line not in base + new)


def _single_imports(code: str) -> list[str]:
    """One statement for each name. Raises SyntaxError if the code is anything but imports."""
    lines = []
    for node in ast.parse(code).body:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            raise SyntaxError
        for alias in list(node.names):
            node.names = [alias]
            lines.append(ast.unparse(node))
    return lines + re.findall(r"#.*", code)

"""Point the imports in the user's code at where emovote's modules and names are now."""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import resolve_name
from posixpath import dirname

from emovote.workspace.record import Files
from emovote.workspace.upgrading.lines import ConflictError


class Relinker:
    def __init__(self, before: Files, after: Files, shipped: Files, moves: dict[str, str]) -> None:
        self.before, self.after, self.shipped, self.moves = before, dict(after), shipped, moves

    def origin(self, name: str) -> str:
        return next((old for old, new in self.moves.items() if new == name), name)

    def relink(self, name: str) -> bytes:
        code, origin = self.after[name], self.origin(name)
        if name not in self.shipped and origin != name and b"__file__" in code:
            raise ConflictError(
                f"it has to move to {name}, but finds files through __file__. "
                "Give their paths from the top of the workspace, where stages run."
            )
        try:
            tree = ast.parse(code)
        except SyntaxError as error:
            raise ConflictError(f"it is not valid Python, at line {error.lineno}.") from error
        self._require_methods(origin, tree)
        current = {ast.dump(node) for node in ast.walk(_parsed(self.shipped.get(name, b"")))}
        nodes = [
            node
            for node in ast.walk(tree)
            if isinstance(node, ast.Import | ast.ImportFrom) and ast.dump(node) not in current
        ]
        for node in sorted(nodes, key=lambda node: (node.lineno, node.col_offset), reverse=True):
            if isinstance(node, ast.ImportFrom):
                code = self._rewrite(code, node, _absolute(node, origin))
        for module in {
            a.name for node in nodes if isinstance(node, ast.Import) for a in node.names
        }:
            if _file(module, self.before) and (moved := self._moved(module)) != module:
                pattern = rf"(?<!from )\b{re.escape(module)}\b"
                code = re.sub(pattern.encode(), moved.encode(), code)
        return code

    def _rewrite(self, code: bytes, node: ast.ImportFrom, module: str) -> bytes:
        if module.split(".")[0] != "emovote":
            return code
        homes: dict[str, list[str]] = {}
        for alias in node.names:
            home, name = self._locate(module, alias.name)
            known_as = alias.asname or alias.name
            homes.setdefault(home, []).append(name if name == known_as else f"{name} as {known_as}")
        if homes == {node.module: [ast.unparse(alias) for alias in node.names]}:
            return code
        lines = code.splitlines(keepends=True)
        assert node.end_lineno
        assert node.end_col_offset
        start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
        end = sum(map(len, lines[: node.end_lineno - 1])) + node.end_col_offset
        indent = lines[node.lineno - 1][: node.col_offset]
        written = [f"from {home} import {', '.join(own)}".encode() for home, own in homes.items()]
        return (
            code[:start] + (b"; " if indent.strip() else b"\n" + indent).join(written) + code[end:]
        )

    def _locate(self, module: str, name: str) -> tuple[str, str]:
        if _file(f"{module}.{name}", self.before):
            package, _, moved = self._moved(f"{module}.{name}").rpartition(".")
            return package, moved
        old = _file(module, self.before)
        likely = [self.moves.get(old, old), _file(module, self.after)]
        likely = [path for path in likely if path in self.after]
        if name == "*":
            return self._moved(module), name
        for path in likely:
            if name in _names(self.after[path], imported=True):
                return _module(path), name
        homes = [path for path in _python(self.after) if name in _names(self.after[path])]
        if len(homes) > 1:  # not those that had such a name of their own all along
            homes = [p for p in homes if name not in _names(self.before.get(self.origin(p), b""))]
        if len(homes) != 1:
            raise ConflictError(f"it imports {name} from {module}, which the new version lacks.")
        return _module(homes[0]), name

    def _moved(self, module: str) -> str:
        old = _file(module, self.before)
        if self.moves.get(old, old) not in self.after:
            raise ConflictError(f"it imports {module}, which the new version lacks.")
        return _module(self.moves.get(old, old))

    def _require_methods(self, origin: str, tree: ast.Module) -> None:
        """An override that nothing calls any more would be skipped without a word."""
        parents = code_behind([origin], self.before) - {origin}
        inherited = {name for path in parents for name in _methods(_parsed(self.before[path]))}
        inherited &= _methods(tree)
        for path in _python(self.after):
            if inherited and self.origin(path) != origin:
                inherited -= _methods(_parsed(self.after[path]))
        if inherited and self.moves.get(origin, origin) not in self.shipped:
            names = ", ".join(sorted(inherited))
            raise ConflictError(f"it overrides {names}, which the new version no longer calls.")


def code_behind(names: Iterable[str], files: Files) -> set[str]:
    """These files, and those that they import, directly or not."""
    found, waiting = set(), [name for name in names if name in files]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += filter(None, _imported(name, files))
    return found


def _imported(name: str, files: Files) -> Iterator[str]:
    for node in ast.walk(_parsed(files[name])):
        if isinstance(node, ast.Import):
            yield from (_file(alias.name, files) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = _absolute(node, name)
            yield from (
                _file(f"{module}.{a.name}", files) or _file(module, files) for a in node.names
            )


def _absolute(node: ast.ImportFrom, importer: str) -> str:
    return resolve_name("." * node.level + (node.module or ""), _module(dirname(importer)))


def _file(module: str, files: Files) -> str:
    stem = "src/" + module.replace(".", "/")
    return next((name for name in (f"{stem}/__init__.py", f"{stem}.py") if name in files), "")


def _module(name: str) -> str:
    return name.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _python(files: Files) -> list[str]:
    return [name for name in files if name.endswith(".py")]


@cache
def _parsed(code: bytes) -> ast.Module:
    try:
        return ast.parse(code)
    except SyntaxError:  # reported when that file's turn comes
        return ast.parse("")


def _names(code: bytes, imported: bool = False) -> set[str]:
    names: set[str] = set()
    for node in _parsed(code).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            names.update(alias.asname or alias.name for alias in node.names if imported)
        else:
            parts = (part for part in ast.walk(node) if isinstance(part, ast.Name))
            names.update(part.id for part in parts if isinstance(part.ctx, ast.Store))
    return names


def _methods(tree: ast.Module) -> set[str]:
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef) and node.bases]
    names = {node.name for own in classes for node in own.body if isinstance(node, ast.FunctionDef)}
    return {name for name in names if not name.startswith("__")}

"""Where each file goes: emovote's by git's rename detection, and the user's along with them."""

import tempfile
from collections import Counter
from pathlib import Path
from posixpath import basename, dirname

from emovote.workspace.record import Files
from emovote.workspace.template import write_files
from emovote.workspace.tools import attempt


def find_moves(
    base: Files, yours: Files, new: Files, kinds: list[str], own_kinds: list[str]
) -> dict[str, str]:
    moves = _renames(
        {name: base[name] for name in base.keys() - new.keys()},
        {name: new[name] for name in new.keys() - base.keys()},
    )
    kind_files = {f"{kind}.py" for kind in kinds}
    kind_folders = _folder_moves({a: b for a, b in moves.items() if basename(a) in kind_files})
    remaining = {dirname(name) for name in new}
    emptied = {a: b for a, b in _folder_moves(moves).items() if a not in remaining}
    for name in yours.keys() - base.keys():
        folders = kind_folders if basename(name).removesuffix(".py") in own_kinds else emptied
        if dirname(name) in folders:
            moves[name] = f"{folders[dirname(name)]}/{basename(name)}"
    return moves


def _renames(gone: Files, added: Files) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        for side, files in (("a", gone), ("b", added)):
            Path(scratch, side).mkdir()
            write_files(files, Path(scratch, side))
        options = ("--no-index", "--find-renames=40%", "-l0", "--diff-filter=R", "--name-status")
        fields = attempt(Path(scratch), "git", "diff", *options, "-z", "a", "b").stdout.split("\0")
    moves = {old[2:]: new[2:] for old, new in zip(fields[1::3], fields[2::3], strict=True)}
    for name in sorted(gone.keys() - moves.keys()):  # rewritten, but under the same name
        namesakes = [n for n in added.keys() - set(moves.values()) if basename(n) == basename(name)]
        if len(namesakes) == 1:
            moves[name] = namesakes[0]
    return moves


def _folder_moves(moves: dict[str, str]) -> dict[str, str]:
    """Where most of each folder's moved files went."""
    counts = Counter((dirname(old), dirname(new)) for old, new in sorted(moves.items()))
    return dict(reversed([pair for pair, _ in counts.most_common()]))

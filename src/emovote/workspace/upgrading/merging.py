"""The upgraded workspace's files, or every conflict that stands in their way."""

from dataclasses import dataclass
from pathlib import Path

from emovote.runtime.errors import EmovoteError
from emovote.workspace.record import Files
from emovote.workspace.upgrading import layout
from emovote.workspace.upgrading.imports import Relinker
from emovote.workspace.upgrading.lines import ConflictError, merge_lines
from emovote.workspace.upgrading.moves import find_moves
from emovote.workspace.upgrading.parameters import merge_parameters
from emovote.workspace.upgrading.stages import merge_stages

PARAMS, PIPELINE = "params.yaml", "dvc.yaml"


@dataclass(frozen=True)
class Merged:
    files: Files
    moves: dict[str, str]
    edited: list[str]  # the code that is not as emovote ships it
    kinds: list[str]  # those with code or catalogue entries of the user's
    notes: list[str]  # paragraphs for the user


def merge(base: Files, yours: Files, new: Files, old_format: int, workspace: Path) -> Merged:
    sides = (base, yours, new)
    params, pipelines = ([layout.read(name, side) for side in sides] for name in (PARAMS, PIPELINE))
    values, notes = merge_parameters(params[0], params[1], params[2], old_format)
    own_kinds = [kind for kind in values["models"] if kind not in params[0]["models"]]
    moves = find_moves(base, yours, new, list(params[0]["models"]), own_kinds)

    files, conflicts = _merge_files(base, yours, new, moves)
    _keep_ignoring(files, yours, workspace)
    edited = sorted(name for name in files if name.endswith(".py") and files[name] != new.get(name))
    relinker = Relinker(yours, files, new, moves)
    for name in edited:
        try:
            files[name] = relinker.relink(name)
        except ConflictError as conflict:
            conflicts.append(f"{relinker.origin(name)}: {conflict}")
    stages, clashes = merge_stages(pipelines, list(params[0]["models"]), moves, files, edited)
    if conflicts := conflicts + clashes:
        raise EmovoteError(
            "nothing was changed, since your changes conflict with the new version.\n\n"
            + "\n\n".join(conflicts)
            + "\n\nChange or undo those parts, commit, and upgrade. Then you can make them again."
        )

    own = [name for name in sorted(files) if files[name] != new.get(name)]
    if own := [_with_origin(name, relinker.origin(name)) for name in own]:
        notes.insert(0, "\n  ".join(["Your own and edited files are kept:", *own]))
    for name, merged in ((PARAMS, values), (PIPELINE, stages)):
        files[name] = layout.write(name, merged, *sides)
    shipped = params[2]["models"]
    kinds = [kind for kind, entries in values["models"].items() if entries != shipped.get(kind)]
    return Merged(files, moves, edited, kinds, notes)


def _merge_files(
    base: Files, yours: Files, new: Files, moves: dict[str, str]
) -> tuple[Files, list[str]]:
    """All but the two YAML files, which are merged by key."""
    in_the_way = {target for name, target in moves.items() if name in yours} & set(yours) - set(
        moves
    )
    conflicts = [
        f"{name}: the new version moves a file to this name." for name in sorted(in_the_way)
    ]
    origins = {target: name for name, target in moves.items()}
    base, yours = ({moves.get(name, name): side[name] for name in side} for side in (base, yours))
    files = {}
    for name in sorted({*base, *yours, *new} - {PARAMS, PIPELINE}):
        try:
            content = _merge_file(name, base.get(name), yours.get(name), new.get(name))
        except ConflictError as conflict:
            conflicts.append(f"{_with_origin(name, origins.get(name, name))}: {conflict}")
            content = new.get(name)
        if content is not None:
            files[name] = content
    for name in files:
        if name.endswith(".py") and f"{name[:-3]}/__init__.py" in files:
            conflicts.append(f"{name}: a package of this name would hide it. Rename yours.")
    return files, conflicts


def _merge_file(
    name: str, base: bytes | None, yours: bytes | None, new: bytes | None
) -> bytes | None:
    if name.startswith("prompts/") and yours is not None:
        return yours  # any other wording would be paid for again
    if yours in (base, new):
        return new
    if new == base or (yours is None and not name.startswith("src/")):
        return yours
    if yours is None:
        raise ConflictError("you deleted it, and the new version changes it.")
    if new is None:
        raise ConflictError("you edited it, and the new version no longer has it.")
    if base is None:
        raise ConflictError("the new version has another file of this name. Rename yours.")
    return merge_lines(name, base, yours, new)


def _keep_ignoring(files: Files, yours: Files, workspace: Path) -> None:
    """What an earlier version wrote holds the user's texts, so it must stay out of git."""
    ignored = files.get(".gitignore", b"").splitlines()
    for line in yours.get(".gitignore", b"").splitlines():
        if (
            line.startswith(b"/")
            and line not in ignored
            and (workspace / line[1:].decode()).exists()
        ):
            ignored.append(line)
            files[".gitignore"] = b"\n".join(ignored) + b"\n"


def _with_origin(name: str, origin: str) -> str:
    return name if name == origin else f"{origin} (now {name})"

"""Merge dvc.yaml by key. The stages of a user's own kind change as those they were copied from."""

import json
import re
from typing import Any

from emovote.workspace.record import Files
from emovote.workspace.upgrading.imports import code_behind
from emovote.workspace.upgrading.layout import merged_order
from emovote.workspace.upgrading.parameters import ABSENT, Tree

PLUMBING = ("src/emovote/runtime", "src/emovote/__init__.py")  # no stage depends on it


def merge_stages(
    sides: list[Tree], kinds: list[str], moves: dict[str, str], files: Files, edited: list[str]
) -> tuple[Tree, list[str]]:
    """The merged pipeline, and its conflicts."""
    base, yours, new = (side | {"stages": dict(side.get("stages") or {})} for side in sides)
    shipped = {name: (base["stages"][name], new["stages"].get(name)) for name in base["stages"]}
    for name, stage in yours["stages"].items():
        if name not in base["stages"] | new["stages"] and (model := _model(stage, shipped, kinds)):
            base["stages"][name], new["stages"][name] = model
    conflicts: list[str] = []
    merged = _merge("", base, yours, new, conflicts)
    for name, stage in merged["stages"].items():
        own = stage.get("do", stage)  # in a `foreach`
        if stage != sides[2]["stages"].get(name) and "deps" in own:
            own = own | {"deps": _relink(own["deps"], moves, files, edited)}
            merged["stages"][name] = stage | {"do": own} if "do" in stage else own
    return merged, conflicts


def _merge(key: str, base: Any, yours: Any, new: Any, conflicts: list[str]) -> Any:
    if yours in (base, new):
        return new
    if new == base or yours is ABSENT or key.endswith(".desc"):
        return yours
    if isinstance(yours, list) and isinstance(new, list) and not key.endswith(".cmd"):
        base = base if isinstance(base, list) else []
        kept = [item for item in new if item in yours or item not in base]
        return kept + [item for item in yours if item not in base + new]
    if all(isinstance(side, dict) for side in (base, yours, new)):
        merged = {}
        for name in merged_order(yours, new):
            sides = [side.get(name, ABSENT) for side in (base, yours, new)]
            merged[name] = _merge(f"{key}.{name}", sides[0], sides[1], sides[2], conflicts)
        return {name: value for name, value in merged.items() if value is not ABSENT}
    theirs = "removes it" if new is ABSENT else f"makes it {json.dumps(new)}"
    conflicts.append(f"dvc.yaml: you changed {key[1:]}, and the new version {theirs}.")
    return yours


def _model(stage: Tree, shipped: dict[str, tuple], kinds: list[str]) -> tuple[Tree, Tree] | None:
    """The shipped stage that is most like this one, before and after, with this one's kind."""
    command = re.fullmatch(r"python src/run_stage.py \w+ (\w+) \S+", str(stage.get("cmd")))
    if not command:
        return None
    candidates = [
        json.loads(re.sub(rf"\b{kind}\b", command[1], json.dumps(pair)))
        for pair in shipped.values()
        for kind in kinds
        if pair[1] and pair[0]["cmd"] == command[0].replace(f" {command[1]} ", f" {kind} ")
    ]
    deps = set(stage.get("deps", []))
    return min(candidates, key=lambda pair: len(deps ^ set(pair[0]["deps"])), default=None)


def _relink(deps: list[str], moves: dict[str, str], files: Files, edited: list[str]) -> list[str]:
    """Follow the code that moved, and add what the user's own code now imports."""
    found = []
    for dep in deps:
        if not dep.startswith("src/") or "$" in dep or any(_holds(dep, name) for name in files):
            found.append(dep)
        else:
            found += [target for name, target in sorted(moves.items()) if _holds(dep, name)]
    behind = code_behind(set(found).intersection(edited), files)
    found += sorted(name for name in behind if not name.startswith(PLUMBING))
    return [
        dep
        for dep in dict.fromkeys(found)
        if not dep.startswith("src/") or not any(_holds(o, dep) for o in found if o != dep)
    ]


def _holds(dep: str, name: str) -> bool:
    return f"{name}/".startswith(dep.rstrip("/") + "/")

"""Merge params.yaml by key.

No value of the workspace's experiment changes, even one that the user left at its default. Only an
entry that the user neither changed nor runs, such as another profile, becomes the new version's.
"""

import copy
from collections.abc import Iterable, Iterator
from typing import Any

from emovote.runtime.errors import EmovoteError
from emovote.workspace.rosters import drop_idle, members_of
from emovote.workspace.upgrading.layout import merged_order

Tree = dict[Any, Any]
Key = tuple[Any, ...]
# The sections that hold entries, and how many keys lead to one.
ENTRY_DEPTH = {"profiles": 2, "models": 3, "prices": 2, "stackers": 2, "votes": 2, "students": 2}
ABSENT: Any = object()
HELD_BACK = (
    ("data", "cross_lingual", False, "also labels the task's Track C"),
    ("split", "cross_validate_below", 0, "trains on all of a table with fewer rows"),
)


def merge_parameters(base: Tree, yours: Tree, new: Tree, old_format: int) -> tuple[Tree, list[str]]:
    """The merged parameters, and paragraphs on what changed."""
    try:
        base, yours, new = map(_with_prices_by_model, copy.deepcopy([base, yours, new]))
        run = yours["run"]
        used: set[Key] = {("stackers", run["stacker_recipe"]), ("votes", run["vote_recipe"])}
        used |= {("models", kind, name) for kind, names in run["members"].items() for name in names}
        used |= {("students", name) for name in run.get("students", [])}
        base["run"], new["run"] = (_without_members(side["run"]) for side in (base, new))
        own_kinds = [kind for kind in run["members"] if kind not in base["models"]]
        for side in (base, yours):  # an own kind's empty list is no change to a profile
            _give_lists(side["profiles"].values(), own_kinds)
        if old_format == 1:  # one seed served for splitting and for training
            yours["split"] = {"seed": yours["seed"]} | yours["split"]
        merged = _merge((), base, yours, new, used)
        held_back = _hold_back(yours, merged)
        held_back += _keep_whole_weights(*(s["models"]["encoder"] for s in (yours, new, merged)))
        _drop_idle_members(base, yours, merged)
        _give_lists(merged["profiles"].values(), list(merged["run"]["members"]))
        for profile in merged["profiles"].values():
            profile.setdefault("students", [])
    except (KeyError, TypeError, AttributeError) as error:
        raise EmovoteError(
            f"params.yaml lacks a part, or has one of the wrong form ({error}). Nothing was "
            "changed. `dvc repro check` says more."
        ) from error
    notes = _describe(base, yours, new, merged) + held_back
    if old_format == 1:
        notes.append(f"split.seed is {merged['split']['seed']}, the seed that made your splits.")
    return merged | {"prices": list(merged["prices"].values())}, notes


def _hold_back(yours: Tree, merged: Tree) -> list[str]:
    """Turn off the new parameters that would score other rows, which an API member pays for."""
    notes = []
    for section, key, off, gain in HELD_BACK:
        if key not in yours[section] and (default := merged[section].get(key)):
            merged[section][key] = off
            notes.append(f"{section}.{key} is off. Set to {str(default).lower()}, it {gain}.")
    return notes


def _keep_whole_weights(yours: Tree, new: Tree, merged: Tree) -> list[str]:
    """An encoder that keeps your values also keeps its way of training."""
    notes = []
    for name, entry in merged.items():
        if entry is not new.get(name) and entry.get("rank") and "rank" not in yours[name]:
            notes.append(f"models.encoder.{name}.rank is 0. At {entry['rank']}, it trains faster.")
            entry["rank"] = 0
    return notes


def _drop_idle_members(base: Tree, yours: Tree, merged: Tree) -> None:
    """`init` left out the members for languages that the data lacks. New profiles follow it."""
    lacking: set[str] = set()
    for name in base["profiles"].keys() & yours["profiles"].keys():
        shipped, kept = (set(members_of(side["profiles"][name])) for side in (base, yours))
        for member in shipped - kept:
            lacking |= _languages(base, *member)
    for name, profile in merged["profiles"].items():
        if name in yours["profiles"] and yours["profiles"][name] != base["profiles"].get(name):
            continue
        idle = [own for own in members_of(profile) if set() < _languages(merged, *own) <= lacking]
        drop_idle(profile, idle)


def _languages(params: Tree, kind: str, name: str) -> set[str]:
    """Those that a member is limited to, if any."""
    languages = params["models"][kind].get(name, {}).get("languages", "all")
    return set() if languages == "all" else set(languages)


def _merge(key: Key, base: Any, yours: Any, new: Any, used: set[Key]) -> Any:
    if yours is ABSENT:
        return new if base is ABSENT else ABSENT
    is_entry = bool(key) and len(key) == ENTRY_DEPTH.get(key[0])
    if is_entry and yours == base and key not in used:
        return new
    if is_entry and (base is ABSENT or new is ABSENT):
        return yours
    if new is ABSENT and yours == base:
        return ABSENT
    if not (isinstance(yours, dict) and isinstance(new, dict)):
        return yours
    base = base if isinstance(base, dict) else {}
    merged = {}
    for name in merged_order(yours, new):
        sides = [side.get(name, ABSENT) for side in (base, yours, new)]
        if name not in base and name in yours and key and len(key) + 1 == ENTRY_DEPTH.get(key[0]):
            shipped = [(base[other], new[other]) for other in base if other in new]
            merged[name] = _follow_siblings(yours[name], shipped)
        elif (value := _merge((*key, name), sides[0], sides[1], sides[2], used)) is not ABSENT:
            merged[name] = value
    return merged


def _follow_siblings(own: Any, shipped: list[tuple[Any, Any]]) -> Any:
    """The user's own entry gains and loses the keys that all shipped entries do."""
    shipped = [pair for pair in shipped if all(isinstance(side, dict) for side in pair)]
    if not shipped or not isinstance(own, dict):
        return own
    result = {}
    for name in merged_order(own, shipped[0][1]):
        pairs = [(base.get(name, ABSENT), new.get(name, ABSENT)) for base, new in shipped]
        if name not in own:
            if all(base is ABSENT and new == pairs[0][1] for base, new in pairs):
                result[name] = pairs[0][1]
        elif not all(new is ABSENT for _, new in pairs) or (own[name], ABSENT) not in pairs:
            result[name] = own[name] if name == "members" else _follow_siblings(own[name], pairs)
    return result


def _give_lists(profiles: Iterable[Tree], kinds: list[str]) -> None:
    """DVC needs a list for each kind's stages, in whichever profile is tried."""
    for profile in profiles:
        profile["members"] |= {kind: [] for kind in kinds if kind not in profile["members"]}


def _with_prices_by_model(params: Tree) -> Tree:
    return params | {"prices": {price["model"]: price for price in params["prices"]}}


def _without_members(run: Tree) -> Tree:
    """A new kind of member joins nobody's roster."""
    return run | {"members": {kind: [] for kind in run["members"]}}


def _describe(base: Tree, yours: Tree, new: Tree, merged: Tree) -> list[str]:
    was, had, default, has = (dict(_leaves(side)) for side in (base, yours, new, merged))
    sections = {
        "New parameters:": list(_missing(merged, yours)),
        "Parameters that are gone:": list(_missing(yours, merged)),
        "New defaults, in entries that you neither changed nor run:": [
            f"{key}: {had[key]} -> {has[key]}" for key in had if has.get(key, had[key]) != had[key]
        ],
        "Your values stay, though their defaults changed:": [
            f"{key}: {has[key]} (the default is {default[key]})"
            for key in has
            if key in was and key in default and default[key] not in (was[key], has[key])
        ],
    }
    return ["\n  ".join([title, *lines]) for title, lines in sections.items() if lines]


def _leaves(tree: Tree, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _missing(tree: Tree, other: Tree, prefix: str = "") -> Iterator[str]:
    for name, value in tree.items():
        if name not in other:
            yield f"{prefix}{name}" if isinstance(value, dict) else f"{prefix}{name}: {value}"
        elif isinstance(value, dict) and isinstance(other[name], dict):
            yield from _missing(value, other[name], f"{prefix}{name}.")

"""Load an exported model's members, together or in turn.

An API member sends nothing unless the user allows it.
"""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from safetensors import safe_open

from emovote.members.contract.member import member_type
from emovote.members.contract.scorer import Scorer
from emovote.members.contract.stored import base_model
from emovote.model import migration
from emovote.model.bases import checked_base
from emovote.model.manifest import STUDENT, Manifest
from emovote.prompting.account import Account, Limits, Price
from emovote.prompting.cache import cache_path
from emovote.runtime.errors import EmovoteError

USER_CACHE = "~/.cache/emovote/replies.sqlite"

T = TypeVar("T")


def load_member(
    folder: Path,
    manifest: Manifest,
    name: str,
    allowed_apis: Mapping[str, str | None],
    limits: Limits,
) -> Scorer[Any]:
    own, entry = folder / "members" / name, manifest.members[name]
    if entry.kind == STUDENT:
        from emovote.model.student import Student

        return Student.load(own)
    member_class = member_type(entry.kind)
    description = migration.description(manifest.format, own, entry.kind)
    settings = description.settings
    if holder := base_model(settings):
        holder["model"] = checked_base(holder["model"], folder / "bases")
    if api := settings.get("api"):
        allowed = {address.rstrip("/"): variable for address, variable in allowed_apis.items()}
        if api["address"].rstrip("/") not in allowed:
            raise EmovoteError(
                f"this model's member {name} sends every text to {api['address']!r}. To allow "
                "that, name the address and the variable that holds your key for it, or none: "
                "--allow-api ADDRESS=VARIABLE, or allow_apis={ADDRESS: VARIABLE} in Python."
            )
        # Never the model's own choice of variable, which could be any secret of the user's.
        api["key_variable"] = allowed[api["address"].rstrip("/")]
    member: Any = member_class.load(own, description)
    if api:
        member.settings.api.key()
        member.may_go_unanswered = True
        price = entry.price or Price(model=api["model"], input=0, output=0)
        member.account = Account(limits, price, "--spending-cap")
        member.cache_file = cache_path(USER_CACHE)
    return member


def in_turn(
    members: Mapping[str, Scorer[Any]], name: str, work: Callable[..., T], *given: Any
) -> T:
    """`work(*given)`, which runs the member `name`. Others give up their base models if need be."""
    member, names = members[name], list(members)
    if not member.is_pretrained:
        return work(*given)
    from emovote.core import devices

    # Last comes the one that ran last, whose next turn is the furthest away.
    place, device = names.index(name), devices.pick_device()
    others = [members[other] for other in names[place + 1 :] + names[:place]]
    others = [other for other in others if _loaded(other) and other.is_pretrained]
    # A CPU gives no warning: the system would swap, or kill the process.
    needed = _base_bytes(member) if others and not _loaded(member) else 0
    while others and needed and devices.free_memory(device) < needed:
        _unload(others.pop())
        devices.give_back_memory(device)
    try:
        return work(*given)
    except devices.OutOfMemory:
        if not others:
            raise
    for other in (member, *others):
        _unload(other)
    devices.give_back_memory(device)
    return work(*given)


def _loaded(member: Scorer[Any]) -> list[str]:
    """A member keeps its networks in cached properties, which load them again when asked."""
    kind = type(member)
    return [name for name in vars(member) if isinstance(getattr(kind, name, None), cached_property)]


def _unload(member: Scorer[Any]) -> None:
    for name in _loaded(member):
        delattr(member, name)


def _base_bytes(member: Scorer[Any]) -> float:
    from emovote.core import devices

    settings, count = base_model(member.settings.model_dump()) or {}, 0
    for path in Path(settings["model"]).glob("*.safetensors"):
        with safe_open(path, "numpy") as file:
            count += sum(math.prod(file.get_slice(key).get_shape()) for key in file.keys())  # noqa: SIM118
    if "prefix" in settings:  # an encoder loads in float32, and each fold has layers of its own
        return 4 * count + sum(own.nbytes for own in member.tensors.values())
    if settings.get("four_bit"):
        return count * devices.FOUR_BIT_BYTES
    return count * devices.pick_dtype(settings["precision"], devices.pick_device()).itemsize

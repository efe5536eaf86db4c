"""Load an exported model's members. An API member sends nothing unless the user allows it."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from emovote.members.contract.member import Member, base_model, read_description
from emovote.model.bases import checked_base
from emovote.model.manifest import MemberEntry
from emovote.prompting.account import Account, Limits, Price
from emovote.prompting.cache import cache_path
from emovote.runtime.errors import EmovoteError

USER_CACHE = "~/.cache/emovote/replies.sqlite"


def load_member(
    folder: Path,
    name: str,
    entry: MemberEntry,
    allowed_apis: Mapping[str, str | None],
    limits: Limits,
) -> Member[Any]:
    module = f"emovote.members.kinds.{entry.kind}"
    if not find_spec(module) or not hasattr(import_module(module), "MEMBER"):
        raise EmovoteError(f"this emovote has no kind of member named {entry.kind}.")
    own = folder / "members" / name
    settings = read_description(own)["settings"]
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
    member: Any = import_module(module).MEMBER.load(own, settings)
    if api:
        member.settings.api.key()
        price = entry.price or Price(model=api["model"], input=0, output=0)
        member.account = Account(limits, price, "--spending-cap")
        member.cache_file = cache_path(USER_CACHE)
    return member

"""Load an exported model's members. An API member sends nothing unless the user allows it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from emovote.members.contract.member import Member, member_type
from emovote.members.contract.stored import base_model
from emovote.model import migration
from emovote.model.bases import checked_base
from emovote.model.manifest import Manifest
from emovote.prompting.account import Account, Limits, Price
from emovote.prompting.cache import cache_path
from emovote.runtime.errors import EmovoteError

USER_CACHE = "~/.cache/emovote/replies.sqlite"


def load_member(
    folder: Path,
    manifest: Manifest,
    name: str,
    allowed_apis: Mapping[str, str | None],
    limits: Limits,
) -> Member[Any]:
    own, entry = folder / "members" / name, manifest.members[name]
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

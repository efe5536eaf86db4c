"""Load the user's code and parameters with the merged code, before anything is committed.

This file is also the script that does so, in a process that imports the draft's own src/.
"""

import inspect
import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from emovote.runtime.errors import EmovoteError, plain_errors
from emovote.workspace.tools import attempt


def run_in(draft: Path, *arguments: str) -> str:
    """Run Python on a draft's code. Returns why it failed, or nothing."""
    result = attempt(draft, sys.executable, "-P", *arguments, PYTHONPATH=str(draft / "src"))
    return _reason(result).replace(f"{draft}/", "") if result.returncode else ""


def rehearse(draft: Path, edited: list[str], kinds: list[str]) -> None:
    if reason := run_in(draft, __file__, json.dumps([edited, kinds])):
        raise EmovoteError(
            f"nothing was changed, since the upgraded workspace would not run: {reason}"
        )


def _reason(result: subprocess.CompletedProcess[str]) -> str:
    """emovote's own message, or the end of a traceback."""
    _, said, message = f"\n{result.stderr}".rpartition("\nemovote: ")
    return (message if said else "\n" + result.stderr[result.stderr.rfind("  File ") :]).rstrip()


def _load(edited: list[str], kinds: list[str]) -> None:
    from emovote.core.params import Params, validate
    from emovote.members.contract.member import member_type
    from emovote.pipeline.checks.preflight import Sections

    for name in edited:
        if name.startswith("src/emovote/"):
            import_module(".".join(Path(name).with_suffix("").parts[1:]).removesuffix(".__init__"))
    params = Params()
    sections = validate(params.tree, Sections)
    for kind in kinds:
        member = member_type(kind)
        if inspect.isabstract(member):
            lacking = ", ".join(sorted(member.__abstractmethods__))
            raise EmovoteError(f"the kind {kind} has to implement {lacking}.")
        for name in sections.models[kind]:
            params.get(f"models.{kind}.{name}", member.settings_type)


if __name__ == "__main__":
    with plain_errors():
        _load(*json.loads(sys.argv[1]))

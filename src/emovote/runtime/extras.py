"""What `pip install .` leaves out, and the command that adds it."""

import json
import re
import shlex
from pathlib import Path

# The modules that each extra in pyproject.toml adds. `train` includes `torch`.
EXTRAS = {
    "torch": (
        "accelerate",
        "httpx2",
        "openai",
        "peft",
        "psutil",
        "torch",
        "transformers",
    ),
    "train": (
        "datasets",
        "dvc",
        "evaluate",
        "jinja2",
        "lightgbm",
        "onnx",
        "py3langid",
        "requests",
        "ruamel",
        "sklearn",
        "urllib3",
        "xgboost",
    ),
}
# These serve any install, so they are added alone.
ADD_ONS = ("bitsandbytes", "distributed")


def install_advice(module: str, training: bool = False) -> str | None:
    """What to do about a missing module, if it is one of ours to name."""
    package = module.partition(".")[0]
    needed = f"this needs {package}, which is not installed."
    if package in ADD_ONS:
        return f"{needed} Run: pip install {package}"
    for extra, modules in EXTRAS.items():
        if package in modules:
            return f"{needed} {_how_to_add('train' if training else extra)}"
    return None


def _how_to_add(extra: str) -> str:
    """emovote is on no index, where its bare name could fetch a stranger's package."""
    # Every stage imports this file, and these would slow its start.
    from importlib.metadata import PackageNotFoundError, distribution
    from urllib.request import url2pathname

    try:
        origin = json.loads(distribution("emovote").read_text("direct_url.json") or "{}")
    except PackageNotFoundError:
        origin = {}
    url = origin.get("url", "")
    if repository := origin.get("vcs_info"):
        url = f"{repository['vcs']}+{url}@{repository['commit_id']}"
    if url.startswith("file:"):
        path = Path(url2pathname(url.removeprefix("file://")))
        editable = "--editable " * origin.get("dir_info", {}).get("editable", False)
        if path.exists():
            return f"Run: pip install {editable}{_quoted(f'{path}[{extra}]')}"
    elif url:
        return f"Run: pip install {_quoted(f'emovote[{extra}] @ {url}')}"
    return f'In a clone of emovote, run: pip install ".[{extra}]"'


def _quoted(argument: str) -> str:
    """Double quotes suit every system's shell, but leave some characters live."""
    return shlex.quote(argument) if re.search(r'["$`!]', argument) else f'"{argument}"'

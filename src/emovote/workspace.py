"""`emovote init`: a git and DVC repository with its own copy of the pipeline and the code."""

import copy
import os
import shutil
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq

from emovote.data import source
from emovote.runtime.errors import EmovoteError
from emovote.runtime.params import did_you_mean

PACKAGE = Path(__file__).parent
# A wheel carries these files inside the package (see pyproject.toml); a checkout has them on top.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]
TEMPLATE_FILES = (
    ".dvc/.gitignore",
    ".dvcignore",
    ".gitattributes",
    ".gitignore",
    "data/sources/sample",
    "data/sources/semeval",
    "dvc.yaml",
    "params.yaml",
    "prompts",
    "requirements.txt",
    "src/run_stage.py",
)
# Not copied from the checkout, whose own file may name its remotes.
DVC_CONFIG = "[core]\n    analytics = false\n    check_update = false\n"
BUNDLED_SOURCES = ("semeval", "sample")
OWN_SOURCE = "own"


def init_workspace(
    folder: Path, profile: str, languages: list[str] | None, tracks: list[str] | None, data: str
) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise EmovoteError(f"{folder} already exists and is not an empty folder. Choose a new one.")
    if not shutil.which("git"):
        raise EmovoteError("git is not installed, and a workspace is a git repository.")
    bundled = data in BUNDLED_SOURCES
    origin = TEMPLATE / source.SOURCES / data if bundled else Path(data).expanduser()
    if not origin.is_dir():
        raise EmovoteError(f"--data is semeval, sample or a folder, and {data!r} is none of them.")
    listing = source.list_files(origin)
    if languages == []:
        raise EmovoteError("--languages is empty. Give codes such as eng,deu.")
    source.require_languages(languages, listing, "--languages")
    present = {file.track for file in listing if not languages or file.language in languages}
    tracks = tracks or sorted(present)
    if not present.issuperset(tracks):
        raise EmovoteError(f"--tracks: these languages have data for {present.pop()} only.")

    params = _choose_params(profile, data if bundled else OWN_SOURCE, languages, tracks)

    existed = folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        _copy_template(folder)
        yaml = YAML()
        yaml.width = 200
        yaml.dump(params, folder / "params.yaml")
        _run(folder, "git", "init", "--quiet")
        if not bundled:
            _track_own_data(folder, origin, listing)
        _commit(folder)
    except BaseException:
        # The folder was empty, so all that is in it is ours.
        for path in list(folder.iterdir()) if existed else [folder]:
            (shutil.rmtree if path.is_dir() else os.remove)(path)
        raise


def _copy_template(folder: Path) -> None:
    skipped = shutil.ignore_patterns("__pycache__", "template")
    shutil.copytree(PACKAGE, folder / "src/emovote", ignore=skipped)
    for name in TEMPLATE_FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        copier = shutil.copytree if (TEMPLATE / name).is_dir() else shutil.copyfile
        copier(TEMPLATE / name, folder / name)
    (folder / ".dvc/config").write_text(DVC_CONFIG, encoding="utf-8")


def _choose_params(profile: str, data: str, languages: list[str] | None, tracks: list[str]) -> dict:
    params: dict = YAML().load(TEMPLATE / "params.yaml")  # ruamel keeps the comments
    if profile not in params["profiles"]:
        hint = did_you_mean(profile, list(params["profiles"]))
        raise EmovoteError(f"there is no profile {profile!r}.{hint}")
    # Key by key, since `run` and the profile as one object would be written as a YAML anchor.
    chosen = params["profiles"][profile]
    for key, value in chosen.items():
        params["run"][key] = copy.deepcopy(value)
    params["data"]["source"] = data
    params["data"]["languages"] = _one_line(languages) if languages else "all"
    params["data"]["tracks"] = _one_line(tracks)
    return params


def _one_line(items: list[str]) -> CommentedSeq:
    sequence = CommentedSeq(items)
    sequence.fa.set_flow_style()
    return sequence


def _track_own_data(folder: Path, origin: Path, listing: source.Listing) -> None:
    """DVC tracks the copy: git should not hold data, and temporary runs lack untracked files."""
    own = source.SOURCES / OWN_SOURCE
    for file, where in listing.items():
        name, path = (
            (str(file), where)
            if isinstance(where, Path)
            else (source.DOWNLOADS, origin / source.DOWNLOADS)
        )
        (folder / own / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / own / name)
    _run(folder, sys.executable, "-m", "dvc", "add", str(own))


def _commit(folder: Path) -> None:
    # `dvc exp run` makes commits too, so a missing identity is set for the repository.
    for key, stand_in in (("user.name", "emovote"), ("user.email", "emovote@localhost")):
        if not _run(folder, "git", "config", "--default", "", key):
            _run(folder, "git", "config", key, stand_in)
            print(f"git has no {key}, so this workspace uses {stand_in!r}.")
    _run(folder, "git", "add", "--all")
    _run(folder, "git", "commit", "--quiet", "--message", "Start an emovote workspace")


def _run(folder: Path, *command: str) -> str:
    # Inside a git hook, these would point the command at another repository.
    elsewhere = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    environment = {key: value for key, value in os.environ.items() if key not in elsewhere}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise EmovoteError(f"`{' '.join(command)}` failed: {result.stderr.strip()}")
    return result.stdout.strip()

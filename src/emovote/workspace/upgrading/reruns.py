"""Which stages an upgrade makes `dvc repro` run again, by DVC's own reading of both pipelines."""

import textwrap
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dvc.dependency import ParamsDependency
from dvc.exceptions import DvcException
from dvc.repo import Repo

from emovote.runtime.errors import EmovoteError

STAMP = "check"  # its output never changes
ASKING = ("search_prompts", "infer_prompted")


@dataclass(frozen=True)
class Reruns:
    certain: list[str]
    possible: list[str]  # they read what the others write
    frozen: list[str]


@dataclass(frozen=True)
class Stage:
    recipe: Any  # its command, parameters' values and paths
    deps: list[str]
    reads_from: set[str]
    frozen: bool


def find_reruns(before: Path, after: Path, changed: set[str]) -> Reruns:
    old, new = _read(before, "this workspace's"), _read(after, "the upgraded")
    touched = {path.as_posix() for name in changed for path in (Path(name), *Path(name).parents)}
    stale = [
        name
        for name, stage in new.items()
        if name not in old or old[name].recipe != stage.recipe or touched.intersection(stage.deps)
    ]
    certain = [name for name in stale if not new[name].frozen]
    reached = set(certain) - {STAMP}
    for _ in new:
        reached |= {
            name for name, own in new.items() if own.reads_from & reached and not own.frozen
        }
    possible = [name for name in new if name in reached and name not in certain]
    return Reruns(certain, possible, [name for name in stale if new[name].frozen])


def describe_reruns(reruns: Reruns) -> str:
    groups = {
        "These stages will rerun:": reruns.certain,
        "These will rerun if their inputs come out different:": reruns.possible,
        "These are frozen, and keep what the old code made:": reruns.frozen,
    }
    lines = [
        "\n  ".join([title, *textwrap.wrap(", ".join(names), 96, break_on_hyphens=False)])
        for title, names in groups.items()
        if names
    ]
    if any(name.startswith(ASKING) for name in reruns.certain + reruns.possible):
        lines.append(
            "Stored replies are reused. But if training rows change, so may a prompt's examples, "
            "and an API member then pays for new replies: see `emovote estimate`."
        )
    return "\n".join(lines) or "No stage will rerun."


def _read(draft: Path, whose: str) -> dict[str, Stage]:
    (draft / ".dvc").mkdir(exist_ok=True)
    core = {"no_scm": True, "site_cache_dir": str(draft.with_name("site"))}
    try:
        with chdir(draft), Repo(config={"core": core}) as repo:
            graph = repo.index.graph
            return {
                stage.addressing: Stage(
                    (stage.cmd, [_tracked(part) for part in [*stage.deps, *stage.outs]]),
                    [dep.def_path for dep in stage.deps if not isinstance(dep, ParamsDependency)],
                    {other.addressing for other in graph.successors(stage)},
                    stage.frozen,
                )
                for stage in repo.index.stages
                if stage.cmd
            }
    except DvcException as error:
        raise EmovoteError(
            f"nothing was changed, since DVC cannot read {whose} dvc.yaml: {error}"
        ) from error


def _tracked(part: Any) -> Any:
    return part.read_params() if isinstance(part, ParamsDependency) else part.def_path

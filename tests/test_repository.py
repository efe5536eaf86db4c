"""Rules about the repository itself."""

import ast
import tomllib
from itertools import chain
from typing import get_args

import pytest
import yaml
from helpers import ROOT, read_params
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from emovote.ensemble.stacking.interface import StackerName
from emovote.workspace.template import DVC_CONFIG, TEMPLATE_FILES

PACKAGE = ROOT / "src/emovote"
STAGES = yaml.safe_load((ROOT / "dvc.yaml").read_bytes())["stages"]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
# Beside `runtime`, which all may import.
MAY_IMPORT = {
    "runtime": set(),
    "core": set(),
    "data": {"core"},
    "prompting": {"core"},
    "members": {"core", "prompting"},
    "ensemble": {"core"},
    "reporting": {"core", "data", "ensemble"},
    "model": {"core", "data", "prompting", "members", "ensemble"},
    "student": {"core", "data", "prompting", "members", "ensemble", "model"},
}


def imported_files(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("emovote"):
            base = ROOT / "src" / node.module.replace(".", "/")
            for name in node.names:
                options = (base / f"{name.name}.py", base.with_suffix(".py"), base / "__init__.py")
                yield next(option for option in options if option.exists())


def code_behind(paths):
    found, waiting = set(), list(paths)
    while waiting:
        if (path := waiting.pop()) not in found:
            found.add(path)
            waiting += imported_files(path)
    return found


@pytest.mark.parametrize("name", sorted(set(STAGES) - {"check"}))
def test_a_stages_deps_are_the_code_that_it_runs_without_the_plumbing(name):
    _, _, stage, *arguments = STAGES[name]["cmd"].split()
    for stacker in get_args(StackerName):
        deps = [dep.replace("${item.stacker}", stacker) for dep in STAGES[name]["deps"]]
        deps = [ROOT / dep for dep in deps if dep.startswith("src")]
        entries = [PACKAGE / f"pipeline/{stage}.py"]
        if stage in ("train", "infer"):
            entries.append(PACKAGE / f"members/kinds/{arguments[0]}.py")
        if stage == "stack":
            entries.append(PACKAGE / f"ensemble/stackers/{stacker}.py")
        plumbing = set((PACKAGE / "runtime").rglob("*.py"))
        used = code_behind(entries) - plumbing - {PACKAGE / "__init__.py"}
        assert not {path for path in used if not any(map(path.is_relative_to, deps))}
        assert not {dep for dep in deps if not any(path.is_relative_to(dep) for path in used)}
        assert not {path for path in plumbing if any(map(path.is_relative_to, deps))}


def test_the_pipeline_is_short_enough_to_read():
    assert len((ROOT / "dvc.yaml").read_bytes().splitlines()) <= 400


def test_only_the_stages_that_report_scores_depend_on_the_test_labels():
    holders = {"data/test_labels.parquet", "data/raw"}
    assert [name for name, stage in STAGES.items() if holders & set(stage["deps"])] == [
        "split",
        "evaluate",
        "export_student",
    ]


@pytest.mark.parametrize("room", MAY_IMPORT)
def test_rooms_import_only_what_they_may(room):
    files = [*PACKAGE.glob(f"{room}/**/*.py"), *PACKAGE.glob(f"{room}.py")]
    rooms = {path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in code_behind(files)}
    assert room in rooms
    assert rooms <= MAY_IMPORT[room] | {room, "runtime"}


def test_requirements_pin_every_dependency():
    lines = (ROOT / "requirements.txt").read_text("utf-8").splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    project = PROJECT["project"]
    extras = [project["optional-dependencies"][name] for name in ("torch", "train", "dask", "dev")]
    for wanted in map(Requirement, chain(project["dependencies"], *extras)):
        if wanted.name == "emovote":  # one extra includes another
            continue
        own = [pin for pin in pins if canonicalize_name(pin.name) == canonicalize_name(wanted.name)]
        assert own, wanted
        assert all(str(pin.specifier).removeprefix("==") in wanted.specifier for pin in own)


def test_the_wheel_carries_what_init_copies():
    included = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    assert included == {name: f"emovote/template/{name}" for name in TEMPLATE_FILES}


def test_dvcs_analytics_and_update_check_are_off():
    for config in (DVC_CONFIG, (ROOT / ".dvc/config").read_text("utf-8")):
        assert "analytics = false" in config
        assert "check_update = false" in config


def test_every_parameter_is_documented():
    def leaves(section):
        for key, value in section.items():
            yield from leaves(value) if isinstance(value, dict) else [key]

    page = (ROOT / "docs/parameters.md").read_text("utf-8")
    assert not {key for key in leaves(read_params()) if f"{key}`" not in page}

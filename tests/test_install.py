"""What each install can do, and what it says about the rest."""

import ast
import json
import os
import re
import runpy
import shlex
import shutil
import sys
import tomllib
import zipfile
from functools import cache
from importlib import metadata

import pytest
from helpers import FORMAT_1, ROOT, run, set_params, write_rows
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

import emovote
from emovote.pipeline.checks import openmp
from emovote.runtime.errors import EmovoteError, missing_packages_explained, require_for_training
from emovote.runtime.extras import ADD_ONS, EXTRAS, install_advice

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]

# As sitecustomize.py, it makes packages look absent, to `import` and to `find_spec` alike.
HIDE = """
from importlib.machinery import PathFinder

find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in {hidden} else find(name, *rest)
"""


def named_by(extra):
    """What pyproject.toml lists for an install, with the extras that it includes."""
    lines = PROJECT["dependencies"] + PROJECT["optional-dependencies"].get(extra, [])
    names = set()
    for wanted in map(Requirement, lines):
        if wanted.name == "emovote":
            names = names.union(*map(named_by, wanted.extras))
        elif not wanted.marker or wanted.marker.evaluate():
            names.add(canonicalize_name(wanted.name))
    return names


@cache
def providers():
    found = metadata.packages_distributions()
    return {module: set(map(canonicalize_name, names)) for module, names in found.items()}


def modules_of(names):
    return {module for module, own in providers().items() if own & names}


def only(extra, folder):
    """An environment in which Python finds just what that install would bring."""
    names, waiting = {"emovote"}, named_by(extra)
    while waiting:
        names.add(name := waiting.pop())
        for wanted in map(Requirement, metadata.requires(name) or []):
            if not wanted.marker or wanted.marker.evaluate({"extra": ""}):
                waiting |= {canonicalize_name(wanted.name)} - names
    hidden = set(providers()) - modules_of(names) - set(sys.stdlib_module_names)
    (folder / "hide").mkdir()
    (folder / "hide/sitecustomize.py").write_text(HIDE.format(hidden=hidden))
    return os.environ | {"PYTHONPATH": f"{folder / 'hide'}{os.pathsep}{ROOT / 'src'}"}


def test_every_import_is_in_an_install_that_can_be_named():
    imported = set()
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                modules = [node.module] if hasattr(node, "module") else [n.name for n in node.names]
                imported |= {module.partition(".")[0] for module in modules}
    imported -= {"emovote", *sys.stdlib_module_names, *ADD_ONS}
    light, torch, train = (modules_of(named_by(extra)) for extra in (None, "torch", "train"))
    assert not light & {"torch", "dvc", "sklearn", "datasets", "ruamel", "lightgbm", "xgboost"}
    assert imported - light <= {*EXTRAS["torch"], *EXTRAS["train"]}
    assert set(EXTRAS["torch"]) <= torch - light
    assert set(EXTRAS["train"]) <= train - torch
    assert named_by("dask") > named_by("train") < named_by("four-bit")


def test_the_light_install_labels_every_format(tmp_path):
    write_rows(tmp_path / "0.csv", [["text"], ["so very sad"]])
    files = ["0.csv", "1.xlsx", "2.xlsx", "3.parquet", "4.jsonl", "5.tsv"]
    program = f"""
from emovote.cli import main
for given, made in zip({files}, {files[1:]}):
    options = ["-o", made, "--prefix", made[0], "--language", "English"]
    main(["predict", "--model", {str(FORMAT_1)!r}, given, *options])
"""
    run(tmp_path, sys.executable, "-c", program, env=only(None, tmp_path))
    header, row = (tmp_path / files[-1]).read_text("utf-8-sig").splitlines()
    assert ("5joy" in header.split("\t"), row.split("\t")[0]) == (True, "so very sad")


@pytest.mark.parametrize(
    ("extra", "command"),
    [
        (None, ["emovote", "init", "new", "--data", "sample"]),
        (None, ["python", ROOT / "src/run_stage.py", "train", "encoder", "minilm_tuned"]),
        ("torch", ["emovote", "init", "new", "--data", "sample"]),
    ],
)
def test_training_names_the_command_that_installs_it(tmp_path, extra, command):
    shutil.copy(ROOT / "params.yaml", tmp_path)
    printed = run(tmp_path, *command, env=only(extra, tmp_path), succeeds=False)
    assert re.fullmatch(r"emovote: this needs \w+, which .* pip install .*\[train\].*\n", printed)
    assert not (tmp_path / "new").exists()


def test_only_a_missing_package_of_an_extra_is_explained(monkeypatch):
    for module, message in (("peft", r"\[torch\]"), ("distributed", "pip install distributed$")):
        monkeypatch.setitem(sys.modules, module, None)
        with pytest.raises(EmovoteError, match=message), missing_packages_explained():
            __import__(module)
    with pytest.raises(ModuleNotFoundError), missing_packages_explained():
        __import__("emovote.misspelt")
    monkeypatch.setitem(sys.modules, "dvc", None)
    with pytest.raises(EmovoteError, match=r"needs dvc.*\[train\]"):
        require_for_training("yaml", "dvc")


@pytest.mark.parametrize(
    ("origin", "arguments"),
    [
        ({"url": "{here}/my%20%24clone", "dir_info": {}}, ["{path}/my $clone[torch]"]),
        ({"url": "{here}", "dir_info": {"editable": True}}, ["--editable", "{path}[torch]"]),
        ({"url": "{here}/gone.whl", "archive_info": {}}, [".[torch]"]),
        ({"url": "https://example.org/e.whl"}, ["emovote[torch] @ https://example.org/e.whl"]),
        (
            {"url": "https://example.org/e", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            ["emovote[torch] @ git+https://example.org/e@abc"],
        ),
        (None, [".[torch]"]),
    ],
)
def test_the_command_names_where_emovote_came_from(tmp_path, monkeypatch, origin, arguments):
    (tmp_path / "my $clone").mkdir()
    (record := tmp_path / "emovote-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: emovote\nVersion: 1\n")
    if origin:
        text = json.dumps(origin).replace("{here}", tmp_path.as_uri())
        (record / "direct_url.json").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    command = install_advice("torch.nn").partition("pip install ")[2]
    echoed = run(tmp_path, "sh", "-c", f"printf '%s\\n' {command}").splitlines()
    assert echoed == [argument.format(path=tmp_path) for argument in arguments]


def test_init_and_repro_work_from_a_wheel_and_git_installs_the_same(tmp_path):
    project = tmp_path / "project"
    listed = run(ROOT, "git", "ls-files", "--cached", "--others", "--exclude-standard")
    for name in listed.splitlines():
        if (ROOT / name).exists():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, project / name)
    run(project, sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", tmp_path)
    identity = "-c user.name=t -c user.email=t@example.org"
    run(project, "sh", "-c", f"git init && git add . && git {identity} commit -m x")
    wheel = tmp_path / f"emovote-{emovote.__version__}-py3-none-any.whl"
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    for target, package in (("site", wheel), ("from-git", f"git+{project.as_uri()}")):
        run(tmp_path, *PIP, "install", *offline, "--target", target, package)
    run(tmp_path, "diff", "--recursive", "--exclude", "*.dist-info", "site", "from-git")
    shutil.rmtree(project)
    with (tmp_path / "site/emovote/__init__.py").open("a") as file:
        file.write("# the installed copy\n")

    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    installed, workspace = tmp_path / "site/bin/emovote", tmp_path / "my work"
    options = ["--profile", "lexical", "--data", "sample", "--languages", "eng"]
    run(tmp_path, installed, "init", "my work", *options, env=env)
    assert "the installed copy" in (workspace / "src/emovote/__init__.py").read_text()
    set_params(workspace, {"run.stackers": [], "data.tracks": ["b"]})
    run(workspace, "dvc", "repro", env=env)
    printed = run(workspace, installed, "predict", "--model", "model", "--text", "Oh!", env=env)
    assert printed.startswith("text,anger,fear,joy,sadness,surprise\nOh!,")
    assert [path.name for path in workspace.glob("submission/*")] == ["track_b.zip"]


@pytest.mark.parametrize("minor", range(10, 16))
def test_make_takes_the_pythons_that_the_package_does(minor):
    commands = run(ROOT, "make", "--dry-run", "--always-make", "install").splitlines()
    (check,) = [shlex.split(line)[-1] for line in commands if "version_info" in line]
    program = f"import sys; sys.version_info = (3, {minor}, 1); {check}"
    allowed = f"3.{minor}.1" in SpecifierSet(PROJECT["requires-python"])
    assert ("needs Python" in run(ROOT, sys.executable, "-c", program, succeeds=allowed)) != allowed


@pytest.fixture
def cpu_torch(tmp_path, monkeypatch):
    """The script with a real pip, which sees two folders: own/, and index/ when it is asked to."""
    for name in [name for name in os.environ if name.startswith(("PIP_", "TORCH"))]:
        monkeypatch.delenv(name)
    for name, value in {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": 1,
        "PIP_INDEX_URL": (tmp_path / "own").as_uri(),
        "PIP_TARGET": tmp_path / "site",
        "TORCH_INDEX": (tmp_path / "index").as_uri(),
    }.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(sys, "platform", "linux")
    main = runpy.run_path(str(ROOT / "scripts/cpu_torch.py"))["main"]
    main.__globals__.update(find_library=lambda _: None, distributions=lambda name: [])
    monkeypatch.setenv("PATH", str(tmp_path))
    return main


def publish_torch(index, build):
    """A wheel of the pinned version, which holds the name of its index."""
    (pin,) = re.findall("(?m)^torch==(.+)", (ROOT / "requirements.txt").read_text("utf-8"))
    name = f"torch-{pin}{build}"
    (index / "torch").mkdir(parents=True)
    with zipfile.ZipFile(index / f"torch/{name}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("torch/origin", index.name)
        wheel.writestr(f"{name}.dist-info/METADATA", f"Name: torch\nVersion: {pin}{build}\n")
        wheel.writestr(f"{name}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        wheel.writestr(f"{name}.dist-info/RECORD", "")
    (index / "torch/index.html").write_text(f'<a href="{name}-py3-none-any.whl">torch</a>')


@pytest.mark.parametrize(("own_build", "origin"), [("+cpu", "own"), ("", "index")])
def test_the_cpu_build_comes_from_pips_own_sources_first(cpu_torch, tmp_path, own_build, origin):
    publish_torch(tmp_path / "own", own_build)
    publish_torch(tmp_path / "index", "+cpu")
    cpu_torch()
    assert (tmp_path / "site/torch/origin").read_text() == origin


def test_with_no_cpu_build_the_install_stops_and_names_the_ways_out(cpu_torch, tmp_path):
    publish_torch(tmp_path / "own", "")
    with pytest.raises(SystemExit, match=r"(?s)Could not get torch==.*TORCH_INDEX.*TORCH=cuda"):
        cpu_torch()
    assert not (tmp_path / "site/torch").exists()


@pytest.mark.parametrize("reason", ["driver", "choice", "macOS", "installed"])
def test_elsewhere_torch_is_left_to_pip(cpu_torch, tmp_path, monkeypatch, reason):
    publish_torch(tmp_path / "own", "+cpu")
    if reason == "driver":
        (tmp_path / "nvidia-smi").touch(0o755)
    elif reason == "choice":
        monkeypatch.setenv("TORCH", "cuda")
    elif reason == "macOS":
        monkeypatch.setattr(sys, "platform", "darwin")
    else:
        cpu_torch.__globals__["distributions"] = metadata.distributions
    cpu_torch()
    assert not (tmp_path / "site").exists()


@pytest.mark.parametrize(
    ("platform", "failure", "message"),
    [
        ("darwin", "Library not loaded: @rpath/libomp.dylib", "lightgbm needs .* install libomp"),
        ("linux", "libgomp.so.1: cannot open shared object file", "apt install libgomp1"),
        ("darwin", "wrong architecture", "cannot import its library: OSError: wrong architecture"),
    ],
)
def test_a_missing_openmp_library_is_named(tmp_path, monkeypatch, platform, failure, message):
    (tmp_path / "xgboost.py").touch()
    (tmp_path / "lightgbm.py").write_text(f"raise OSError({failure!r})")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setattr(openmp, "find_library", lambda _: None)
    openmp.require_openmp(["network", "xgboost", "polynomial"])
    with pytest.raises(EmovoteError, match=message):
        openmp.require_openmp(["xgboost", "lightgbm"])
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(openmp, "find_library", lambda _: "libgomp.so.1")
    openmp.require_openmp(["lightgbm"])  # with the library there, nothing is imported

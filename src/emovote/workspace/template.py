"""The files that a workspace gets from the installed emovote."""

from pathlib import Path

from emovote.workspace.record import Files, record_files

PACKAGE = Path(__file__).parents[1]
# A wheel carries these files inside the package (see pyproject.toml); a checkout has them on top.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]
TEMPLATE_FILES = (
    ".dvc/.gitignore",
    ".dvcignore",
    ".gitattributes",
    ".gitignore",
    "data/sources/sample",
    "data/sources/semeval",
    "data/start",
    "dvc.yaml",
    "metrics/students/README.md",
    "params.yaml",
    "prompts",
    "requirements.txt",
    "src/run_stage.py",
)
NOT_COPIED = {"__pycache__", ".DS_Store", "template", "format-1.zip"}
# Not copied from the checkout, whose own file may name its remotes.
DVC_CONFIG = "[core]\n    analytics = false\n    check_update = false\n"


def template_files() -> Files:
    places = {"src/emovote": PACKAGE} | {name: TEMPLATE / name for name in TEMPLATE_FILES}
    files = {}
    for name, place in places.items():
        for path in sorted(place.rglob("*")) if place.is_dir() else [place]:
            inside = path.relative_to(place)
            if NOT_COPIED.isdisjoint(inside.parts) and not path.is_dir():
                files[Path(name, inside).as_posix()] = path.read_bytes()
    return files


def write_files(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def copy_template(folder: Path, submits: bool) -> None:
    from ruamel.yaml import YAML  # here, since every command imports this file

    files = template_files()
    write_files(files | record_files(files), folder)
    (folder / ".dvc/config").write_text(DVC_CONFIG, encoding="utf-8")
    if not submits:  # the organisers' format means nothing for other data
        pipeline = YAML().load(folder / "dvc.yaml")
        del pipeline["stages"]["submit"]
        write_yaml(pipeline, folder / "dvc.yaml")


def write_yaml(content: dict, target: Path) -> None:
    from ruamel.yaml import YAML

    yaml = YAML()
    yaml.width = 200
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(content, target)

"""The files that a workspace gets from the installed emovote."""

import shutil
from pathlib import Path

from ruamel.yaml import YAML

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
    "dvc.yaml",
    "params.yaml",
    "prompts",
    "requirements.txt",
    "src/run_stage.py",
)
# Not copied from the checkout, whose own file may name its remotes.
DVC_CONFIG = "[core]\n    analytics = false\n    check_update = false\n"


def copy_template(folder: Path, submits: bool) -> None:
    skipped = shutil.ignore_patterns("__pycache__", "template")
    shutil.copytree(PACKAGE, folder / "src/emovote", ignore=skipped)
    for name in TEMPLATE_FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        copier = shutil.copytree if (TEMPLATE / name).is_dir() else shutil.copyfile
        copier(TEMPLATE / name, folder / name)
    (folder / ".dvc/config").write_text(DVC_CONFIG, encoding="utf-8")
    if not submits:  # the organisers' format means nothing for other data
        pipeline = YAML().load(folder / "dvc.yaml")
        del pipeline["stages"]["submit"]
        write_yaml(pipeline, folder / "dvc.yaml")


def write_yaml(content: dict, target: Path) -> None:
    yaml = YAML()
    yaml.width = 200
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(content, target)

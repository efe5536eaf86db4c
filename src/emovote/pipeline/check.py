"""Find mistakes in params.yaml before anything expensive runs.

The stamp that it writes never changes, so a valid edit reruns only the stages that it concerns.
"""

from pathlib import Path

from emovote.core.params import Params
from emovote.pipeline.checks.preflight import check_params
from emovote.pipeline.checks.shelf import shelve_leftovers
from emovote.runtime.files import write_text


def main() -> None:
    sections = check_params(Params())
    catalogue = {name for entries in sections.models.values() for name in entries}
    shelve_leftovers(sections.run, list(sections.data.tracks), catalogue)
    write_text(Path("data/checked"), "params.yaml is valid\n")

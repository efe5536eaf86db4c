"""Write model/: all that is needed to label new text, and its card."""

from pathlib import Path

from emovote.core.params import Params
from emovote.ensemble.outputs import ENSEMBLE
from emovote.ensemble.roster import Roster
from emovote.exporting.card import model_card
from emovote.exporting.credit import credit
from emovote.exporting.gather import export, trained
from emovote.runtime.files import atomic_folder, write_text


def main() -> None:
    params = Params()
    run = params.get("run", Roster)
    with atomic_folder(Path("model")) as folder:
        manifest = export(
            folder, params, trained(run.members), [*run.stackers], run.vote_recipe, ENSEMBLE
        )
        write_text(folder / "README.md", model_card(folder, manifest, credit(params)))

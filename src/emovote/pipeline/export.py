"""Write model/: all that is needed to label new text, and its card."""

from pathlib import Path

from emovote.core.params import Params
from emovote.data.source import SOURCES, DataSettings
from emovote.ensemble.roster import Roster
from emovote.ensemble.vote_fitting import VoteSettings
from emovote.exporting.card import model_card
from emovote.exporting.gather import ExportSettings, export
from emovote.prompting.account import Price
from emovote.runtime.files import atomic_folder, write_text

UNSTATED = "Whoever trained this model has not stated who labelled its data, or on what terms."


def main() -> None:
    params = Params()
    data, run = params.get("data", DataSettings), params.get("run", Roster)
    settings = params.get("export", ExportSettings)
    vote = params.get(f"votes.{run.vote_recipe}", VoteSettings)
    terms = SOURCES / data.source / "TERMS.md"
    credit = [terms.read_text("utf-8") if terms.exists() else "", settings.credit, settings.terms]
    with atomic_folder(Path("model")) as folder:
        text_column = data.table.text if data.table else "text"
        manifest = export(
            folder, settings, run, vote, params.get("prices", list[Price]), text_column
        )
        stated = "\n\n".join(part.strip() for part in credit if part) or UNSTATED
        write_text(folder / "README.md", model_card(folder, manifest, stated))

"""Write model/: all that is needed to label new text, and its card."""

from pathlib import Path

from emovote.core.params import Params
from emovote.data.source import SOURCES, DataSettings
from emovote.ensemble.roster import Roster
from emovote.ensemble.vote_fitting import VoteSettings
from emovote.exporting.card import model_card
from emovote.exporting.gather import ExportSettings, export
from emovote.members.contract.stored import START_TERMS
from emovote.prompting.account import Price
from emovote.runtime.files import atomic_folder, write_text

UNSTATED = "Whoever trained this model has not stated who labelled its data, or on what terms."
STARTED = (
    "It started from another model's tuned encoders, so that model's credit and terms apply too:"
)


def main() -> None:
    params = Params()
    data, run = params.get("data", DataSettings), params.get("run", Roster)
    settings = params.get("export", ExportSettings)
    vote = params.get(f"votes.{run.vote_recipe}", VoteSettings)
    terms = SOURCES / data.source / "TERMS.md"
    credit = [terms.read_text("utf-8") if terms.exists() else "", settings.credit, settings.terms]
    entries = [params.get(f"models.{k}.{n}", dict) for k, own in run.members.items() for n in own]
    started = any(entry.get("start") for entry in entries)
    with atomic_folder(Path("model")) as folder:
        text_column = data.table.text if data.table else "text"
        manifest = export(
            folder, settings, run, vote, params.get("prices", list[Price]), text_column
        )
        stated = "\n\n".join(part.strip() for part in credit if part) or UNSTATED
        if started:
            stated += f"\n\n{STARTED}\n\n{START_TERMS.read_text('utf-8').strip()}"
        write_text(folder / "README.md", model_card(folder, manifest, stated))

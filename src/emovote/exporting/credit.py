"""Who labelled a model's data, and on what terms."""

from emovote.core.params import Params
from emovote.data.source import SOURCES
from emovote.ensemble.roster import Members
from emovote.exporting.gather import ExportSettings
from emovote.members.contract.stored import START_TERMS

UNSTATED = "Whoever trained this model has not stated who labelled its data, or on what terms."
STARTED = (
    "It started from another model's tuned encoders, so that model's credit and terms apply too:"
)


def credit(params: Params) -> str:
    settings, members = params.get("export", ExportSettings), params.get("run.members", Members)
    terms = SOURCES / params.get("data.source", str) / "TERMS.md"
    parts = [terms.read_text("utf-8") if terms.exists() else "", settings.credit, settings.terms]
    stated = "\n\n".join(part.strip() for part in parts if part) or UNSTATED
    entries = [params.get(f"models.{k}.{n}", dict) for k, own in members.items() for n in own]
    if any(entry.get("start") for entry in entries):
        stated += f"\n\n{STARTED}\n\n{START_TERMS.read_text('utf-8').strip()}"
    return stated

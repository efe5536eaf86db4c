"""The model card: what an exported model is, how well it scored, and what it may be used for."""

import json
from pathlib import Path

import pandas as pd

from emovote.core.params import Params
from emovote.members.contract.stored import base_model, read_description
from emovote.model.bases import folder_name
from emovote.model.manifest import Manifest
from emovote.prompting.findings import POOL
from emovote.reporting.caveats import leak_notes, left_out_notes
from emovote.reporting.tables import METRIC_NAME, by_language, escape, headlines, markdown_table

QUESTION = {"a": "whether each label is present (0 or 1)", "b": "how strongly (0 to 3)"}


def model_card(folder: Path, manifest: Manifest, scores: pd.DataFrame, credit: str) -> str:
    """`scores` are the vote's."""
    sections = [
        "# An emovote model",
        f"It labels text with: {escape(', '.join(manifest.labels))}.",
        "```sh\nemovote predict --model THIS_FOLDER texts.csv -o labelled.csv\n```",
        "## Scores",
        "Dev chose the voters and is cross-fitted; test chose nothing. Texts unlike the training "
        "data will score lower. The labels are those that readers would perceive, and no "
        "judgement of what a person really feels.",
        *leak_notes(Params()),
    ]
    for track, own in by_language(scores).groupby("track"):
        table = own.pivot_table("score", "language", "split", dropna=False)
        if len(table) > 1:
            table.loc["mean"] = pd.Series(headlines(scores).get(str(track)), dtype=float)
        title = f"Track {str(track).upper()}, {QUESTION[str(track)]}: {METRIC_NAME[str(track)]}"
        sections += [f"### {title}", markdown_table(table)]
        sections += map(escape, left_out_notes(str(track), scores))
    stackers = sorted({name for entry in manifest.tracks.values() for name in entry.stackers})
    members = [_describe(folder, name, entry.kind) for name, entry in manifest.members.items()]
    sections += [
        "## What it holds",
        f"emovote {manifest.emovote} exported it, in format {manifest.format}.",
        "\n".join([*members, *[f"- The stackers {', '.join(stackers)}."] * bool(stackers)]),
        "It holds no key, and no training text other than any declared above. N-grams are hashed "
        "and the rest is weights, but like any model it may still give away traits of its data.",
        "## Data: credit and terms",
        credit.strip(),
        "Each base model has a licence of its own.",
    ]
    return "\n\n".join(sections) + "\n"


def _describe(folder: Path, name: str, kind: str) -> str:
    member = folder / "members" / name
    settings = read_description(member).settings
    line = f"- `{name}`, of the kind `{kind}`."
    if holder := base_model(settings):
        bundled = (folder / "bases" / folder_name(holder["model"])).is_dir()
        where = "bundled here" if bundled else "downloaded at first use"
        line += f" Its base model is {escape(holder['model'])}, {where}."
    if kind == "embedding":
        line += (
            " It holds training texts' embeddings, so one can test whether a text is among them."
        )
    if api := settings.get("api"):
        line += (
            f" **It sends every text to {escape(api['address'])}** ({escape(api['model'])}), and "
            "runs only with `--allow-api ADDRESS=KEY_VARIABLE`."
        )
    if (member / POOL).exists():
        examples = len(json.loads((member / POOL).read_bytes())["examples"])
        line += (
            f" **It holds {examples:,} labelled training texts** as examples, in "
            f"`members/{name}/`. Pass it on only if the data's terms allow that."
        )
    return line

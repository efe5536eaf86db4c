"""The model card: what an exported model is, how well it scored, and what it may be used for."""

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from emovote.core import tables
from emovote.core.params import Params
from emovote.ensemble.outputs import ENSEMBLE, Place
from emovote.members.contract.stored import base_model, read_description
from emovote.model.bases import folder_name
from emovote.model.manifest import STUDENT, Manifest
from emovote.prompting.findings import POOL
from emovote.reporting import caveats, views
from emovote.reporting.intervals import MEAN
from emovote.reporting.results import TrackResults, in_plain_words, read_results
from emovote.reporting.tables import escape, headlines, markdown_table, of_vote

QUESTION = {
    "a": "whether each label is present (0 or 1)",
    "b": "how strongly (0 to 3)",
    "c": "as Track A, in languages that it never saw",
}


def model_card(
    folder: Path,
    manifest: Manifest,
    credit: str,
    place: Place = ENSEMBLE,
    about: Sequence[str] = (),
) -> str:
    """`about` are paragraphs to put before the scores."""
    params, facts = Params(), tables.read_facts()
    results = read_results(facts, place=place)
    sections = ["# An emovote model"]
    if not caveats.has_official_metric(params) and (plain := in_plain_words(results)):
        sections += [*map(escape, plain.paragraphs), markdown_table(plain.table)]
    else:
        sections.append(f"It labels text with: {escape(', '.join(manifest.labels))}.")
    chose = "Dev chose the voters and is cross-fitted; test chose nothing."
    sections += [
        "```sh\nemovote predict --model THIS_FOLDER texts.csv -o labelled.csv\n"
        "emovote evaluate --model THIS_FOLDER your-labelled-texts.csv\n```",
        *about,
        "## Scores",
        f"{caveats.CROSS_VALIDATION if facts.cross_validated else chose} Texts unlike the training "
        "data will score lower. The labels are those that readers would perceive, and no "
        "judgement of what a person really feels.",
        *caveats.leak_notes(params),
    ]
    for track in results:
        sections += _scores(track)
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


def _scores(track: TrackResults) -> list[str]:
    figures, vote = track.figures, of_vote(track.intervals)
    cells = vote.assign(
        cell=list(map(views.with_interval, vote["score"], vote["low"], vote["high"]))
    )
    table = cells.pivot(index="language", columns="split", values="cell")
    mean = table.loc[[MEAN], list(headlines(track.scores)[track.name])].rename({MEAN: "mean"})
    table = table.drop(MEAN)
    table = pd.concat([table, mean]) if len(table) > 1 else table
    question = "which one label it has" if track.one_label else QUESTION[track.name]
    sections = [
        f"### Track {track.name.upper()}, {question}: {track.metric}",
        markdown_table(table.fillna("")),
        *map(escape, caveats.left_out_notes(track.name, track.scores)),
        f"#### Each label, {track.split}",
        markdown_table(views.label_table(figures.pooled())),
        markdown_table(views.means_table(figures.overall_means())),
        escape(track.legend),
    ]
    if len(figures.confusion):
        sections.append(markdown_table(views.confusions(figures)))
    if len(figures.by_language()):
        each = markdown_table(views.label_table(figures.by_language()))
        sections += ["<details><summary>Each label in each language</summary>", each, "</details>"]
    return sections


def _describe(folder: Path, name: str, kind: str) -> str:
    member = folder / "members" / name
    settings = read_description(member).settings
    line = f"- `{name}`, of the kind `{kind}`."
    if holder := base_model(settings):
        bundled = (folder / "bases" / folder_name(holder["model"])).is_dir()
        where = "bundled here" if bundled else "downloaded at first use"
        line += f" Its base model is {escape(holder['model'])}, {where}."
    if kind == STUDENT:
        line += (
            f" `members/{name}/model.onnx` also runs by itself. Its vocabulary and token table "
            f"derive from {escape(settings['vocabulary_of'])}, and it keeps every token that its "
            "training texts have."
        )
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

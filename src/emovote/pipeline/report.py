"""Write report.html, and the chart of the results."""

import json
from pathlib import Path

import pandas as pd

from emovote.core import tables
from emovote.core.params import Params
from emovote.data.source import SOURCES, DataSettings
from emovote.ensemble import outputs
from emovote.ensemble.roster import Roster, member_names
from emovote.reporting.caveats import leak_notes, left_out_notes
from emovote.reporting.mistakes import worst_mistakes
from emovote.reporting.page import render, track_results
from emovote.reporting.tables import of_vote
from emovote.runtime import timings
from emovote.runtime.files import write_text


def main() -> None:
    params, splits = Params(), tables.read_splits()
    run, names = params.get("run", Roster), list(tables.read_emotions())
    data = params.get("data", DataSettings)
    published = SOURCES / data.source / "published.csv"
    scores = outputs.read_metrics("scores")
    tracks = track_results(
        scores,
        outputs.read_metrics("intervals"),
        json.loads((outputs.METRICS / "summary.json").read_bytes()),
        pd.read_csv(published) if published.exists() and not data.table else None,
    )
    page = render(
        "report.html",
        tracks=tracks,
        notes=leak_notes(params),
        left_out={track: left_out_notes(track, scores) for track in names},
        rows={
            name: len(rows.drop_duplicates(["language", "text"])) for name, rows in splits.items()
        },
        weights={track: _weights(track) for track in names},
        mistakes={track: _mistakes(track, splits["dev"]) for track in names},
        curves={
            (member, path.stem): pd.read_csv(path)
            for member in member_names(run.members)
            for path in sorted((outputs.METRICS / "curves" / member).glob("*.csv"))
        },
        timings=timings.seconds(_commands(run, names)),
        dropped=outputs.read_metrics("dropped"),
    )
    write_text(Path("report.html"), page)
    write_text(outputs.METRICS / "chart.svg", render("chart.svg", tracks=tracks))


def _weights(track: str) -> pd.DataFrame:
    outcomes = json.loads((outputs.PREDICTIONS / track / "vote.json").read_bytes())
    return pd.DataFrame({language: own["share_of_weight"] for language, own in outcomes.items()}).T


def _mistakes(track: str, dev: pd.DataFrame) -> pd.DataFrame:
    labels = of_vote(outputs.read_predictions(track, "dev"))
    return worst_mistakes(track, dev, labels, outputs.read_predictions(track, outputs.DEV_SCORES))


def _commands(run: Roster, tracks: list[str]) -> list[str]:
    members = [f"{kind} {name}" for kind, names in run.members.items() for name in names]
    return [
        *("check", "fetch", "split"),
        *(f"{stage} {member}" for member in members for stage in ("train", "infer")),
        *(f"stack {stacker} {track}" for stacker in run.stackers for track in tracks),
        *(f"vote {track}" for track in tracks),
        *("evaluate", "learn_languages", "export", "submit"),
    ]

"""Write report.html, the chart of the results, and the workbook of doubtful labels."""

from pathlib import Path

import pandas as pd

from emovote.core import tables
from emovote.core.params import Params
from emovote.data.own.origins import ORIGINS
from emovote.data.source import SOURCES, DataSettings
from emovote.ensemble import outputs
from emovote.ensemble.roster import Roster, member_names
from emovote.reporting import caveats, doubts
from emovote.reporting.mistakes import worst_mistakes
from emovote.reporting.page import render
from emovote.reporting.results import in_plain_words, read_results
from emovote.reporting.run import NO_TRACK_C, labelled_tracks, read_votes
from emovote.reporting.students import beside_teacher
from emovote.runtime import timings
from emovote.runtime.files import write_text
from emovote.student import places

STUDENT_STAGES = ("teach", "vote_student", "export_student")


def main() -> None:
    params, splits = Params(), tables.read_splits()
    run, data = params.get("run", Roster), params.get("data", DataSettings)
    facts, emotions = tables.facts_of(splits["train"]), tables.read_emotions()
    names = [track for track in emotions if track in tables.TRAINED_TRACKS]
    published = SOURCES / data.source / "published.csv"
    has_published = published.exists() and not data.table
    tracks = read_results(facts, pd.read_csv(published) if has_published else None)
    scores = caveats.with_split_names(outputs.read_metrics("scores"), facts)
    train = doubts.with_origins(splits["train"], pd.read_parquet(ORIGINS))
    doubtful = {track: _doubtful(track, train, facts.one_label) for track in names}
    doubts.write_workbook(list(doubtful.values()))
    page = render(
        "report.html",
        tracks=tracks,
        plain=in_plain_words(tracks) if data.table else None,
        cross_validation=caveats.CROSS_VALIDATION if facts.cross_validated else "",
        notes=caveats.leak_notes(params) + [NO_TRACK_C] * (labelled_tracks() != emotions),
        left_out={track: caveats.left_out_notes(track, scores) for track in names},
        doubtful=doubtful,
        workbook=doubts.WORKBOOK.name,
        rows={
            name: len(rows.drop_duplicates(["language", "text"])) for name, rows in splits.items()
        },
        weights={track: _weights(track) for track in names},
        mistakes={track: _mistakes(track, splits["dev"]) for track in names},
        curves={
            (member, path.stem): pd.read_csv(path)
            for member in [*member_names(run.members), *run.students]
            for path in sorted((outputs.METRICS / "curves" / member).glob("*.csv"))
        },
        students=beside_teacher(tracks, {name: places.summary(name) for name in run.students}),
        timings=timings.seconds(_commands(run, names)),
        dropped=outputs.read_metrics("dropped"),
    )
    write_text(Path("report.html"), page)
    write_text(outputs.METRICS / "chart.svg", render("chart.svg", tracks=tracks))


def _weights(track: str) -> pd.DataFrame:
    votes = read_votes(track)
    return pd.DataFrame({language: own["share_of_weight"] for language, own in votes.items()}).T


def _doubtful(track: str, train: pd.DataFrame, one_label: bool) -> pd.DataFrame:
    scores = outputs.read_predictions(track, "train_scores")
    return doubts.doubtful_labels(track, train, scores, one_label)


def _mistakes(track: str, dev: pd.DataFrame) -> pd.DataFrame:
    labels = outputs.read_predictions(track, "dev")
    return worst_mistakes(track, dev, labels, outputs.read_predictions(track, outputs.DEV_SCORES))


def _commands(run: Roster, tracks: list[str]) -> list[str]:
    members = [f"{kind} {name}" for kind, names in run.members.items() for name in names]
    return [
        *("check", "fetch", "split"),
        *(f"{stage} {member}" for member in members for stage in ("train", "infer")),
        *(f"stack {stacker} {track}" for stacker in run.stackers for track in tracks),
        *(f"vote {track}" for track in tracks),
        *("evaluate", "learn_languages", "export", "submit"),
        *(f"{stage} {name}" for name in run.students for stage in STUDENT_STAGES),
    ]

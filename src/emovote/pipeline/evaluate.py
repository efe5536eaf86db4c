"""Score every system on dev and test. No other stage after `split` reads the test labels."""

import pandas as pd

from emovote.core import tables
from emovote.core.params import Params
from emovote.ensemble import outputs
from emovote.ensemble.outputs import METRICS
from emovote.ensemble.roster import Members, member_names
from emovote.reporting import caveats
from emovote.reporting import tables as reports
from emovote.reporting.intervals import MEAN, bootstrap
from emovote.reporting.scores import score_split
from emovote.runtime.files import write_csv, write_json, write_text


def main() -> None:
    params = Params()
    official, notes = caveats.has_official_metric(params), caveats.leak_notes(params)
    members = member_names(params.get("run.members", Members))
    gold = {"dev": tables.read_split("dev"), "test": pd.read_parquet(tables.TEST_LABELS)}
    parts = [
        score_split(track, split, rows, outputs.read_predictions(track, split), emotions, official)
        for track, emotions in tables.read_emotions().items()
        for split, rows in gold.items()
    ]
    scores = pd.concat([part for part in parts if len(part)], ignore_index=True)

    write_csv(METRICS / "scores.csv", scores)
    write_csv(METRICS / "intervals.csv", _intervals(gold, scores, members, official))
    write_text(METRICS / "tables.md", reports.markdown(scores, notes))
    for name, data in reports.plot_data(scores).items():
        write_csv(METRICS / "plots" / f"{name}.csv", data)
    write_json(METRICS / "summary.json", reports.summary(scores))
    for track in tables.read_emotions():
        by_split = reports.headlines(scores).get(track, {})
        figures = ", ".join(f"{split} {score:.3f}" for split, score in by_split.items())
        print(f"Track {track.upper()}, mean {reports.METRIC_NAME[track]}: {figures or 'none'}")
        for note in caveats.left_out_notes(track, scores):
            print(f"  {note}")
    for note in notes:
        print(note)


def _intervals(
    gold: dict[str, pd.DataFrame], scores: pd.DataFrame, members: list[str], official: bool
) -> pd.DataFrame:
    parts = {}
    for track, emotions in tables.read_emotions().items():
        own = scores[scores["track"] == track]
        best = reports.best_on_dev(own, members)
        for split, rows in gold.items():
            labels = outputs.read_predictions(track, split)
            part = parts[track, split] = bootstrap(track, rows, labels, emotions, best, official)
            if not official:
                names = {
                    language: caveats.left_out(of_language).get(split)
                    for language, of_language in [*own.groupby("language"), (MEAN, own)]
                }
                part[reports.LEFT_OUT] = part["language"].map(names)
    return pd.concat(parts, names=["track", "split"]).reset_index(["track", "split"])

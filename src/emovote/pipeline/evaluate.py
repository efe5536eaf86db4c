"""Score every system on dev and test. No other stage after `split` reads the test labels."""

import pandas as pd

from emovote.core import tables
from emovote.core.params import Params
from emovote.ensemble import outputs
from emovote.ensemble.outputs import METRICS
from emovote.ensemble.roster import Members, member_names
from emovote.reporting import tables as reports
from emovote.reporting.intervals import bootstrap
from emovote.reporting.scores import score_split
from emovote.runtime.files import write_csv, write_json, write_text


def main() -> None:
    gold = {"dev": tables.read_split("dev"), "test": pd.read_parquet(tables.TEST_LABELS)}
    parts = [
        score_split(track, split, rows, outputs.read_predictions(track, split), emotions)
        for track, emotions in tables.read_emotions().items()
        for split, rows in gold.items()
    ]
    scores = pd.concat([part for part in parts if len(part)], ignore_index=True)

    write_csv(METRICS / "scores.csv", scores)
    write_csv(METRICS / "intervals.csv", _intervals(gold, scores))
    write_text(METRICS / "tables.md", reports.markdown(scores))
    for name, data in reports.plot_data(scores).items():
        write_csv(METRICS / "plots" / f"{name}.csv", data)
    summary = reports.summary(scores)
    write_json(METRICS / "summary.json", summary)
    for track, by_split in summary.items():
        figures = ", ".join(f"{split} {score:.3f}" for split, score in by_split.items())
        print(f"Track {track.upper()}, mean {reports.METRIC_NAME[track]}: {figures}")


def _intervals(gold: dict[str, pd.DataFrame], scores: pd.DataFrame) -> pd.DataFrame:
    members, parts = member_names(Params().get("run.members", Members)), {}
    for track, emotions in tables.read_emotions().items():
        best = reports.best_on_dev(scores[scores["track"] == track], members)
        for split, rows in gold.items():
            labels = outputs.read_predictions(track, split)
            parts[track, split] = bootstrap(track, rows, labels, emotions, best)
    return pd.concat(parts, names=["track", "split"]).reset_index(["track", "split"])

"""Score every system on dev and test. No other stage after `split` reads the test labels."""

from pathlib import Path

import pandas as pd

from emovote.data import outputs, tables
from emovote.reporting import tables as reports
from emovote.reporting.scores import score_split
from emovote.runtime.files import write_csv, write_json, write_text

METRICS = Path("metrics")


def main() -> None:
    gold = {"dev": tables.read_split("dev"), "test": pd.read_parquet(tables.TEST_LABELS)}
    parts = [
        score_split(track, split, rows, outputs.read_predictions(track, split), emotions)
        for track, emotions in tables.read_emotions().items()
        for split, rows in gold.items()
    ]
    scores = pd.concat([part for part in parts if len(part)], ignore_index=True)

    write_csv(METRICS / "scores.csv", scores)
    write_text(METRICS / "tables.md", reports.markdown(scores))
    for name, data in reports.plot_data(scores).items():
        write_csv(METRICS / "plots" / f"{name}.csv", data)
    summary = reports.summary(scores)
    write_json(METRICS / "summary.json", summary)
    for track, by_split in summary.items():
        figures = ", ".join(f"{split} {score:.3f}" for split, score in by_split.items())
        print(f"Track {track.upper()}, mean {reports.METRIC_NAME[track]}: {figures}")

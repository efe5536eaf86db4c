"""Make the train, dev and test tables, and put the test labels apart."""

from pathlib import Path

from emovote.core import tables
from emovote.core.params import Params
from emovote.data.own.origins import ORIGINS
from emovote.data.source import RAW, DataSettings
from emovote.data.split import UNLABELLED, SplitSettings, make_splits
from emovote.runtime.files import atomic_folder, write_csv, write_json

# `datasets.load_dataset` fails on a file with no rows, unless a README.md lists the others.
WITHOUT_TEST = """---
configs:
- config_name: default
  data_files:
  - {split: train, path: train.parquet}
  - {split: validation, path: dev.parquet}
---
"""


def main() -> None:
    params = Params()
    data, settings = params.get("data", DataSettings), params.get("split", SplitSettings)
    splits = make_splits(RAW, settings, data)
    with atomic_folder(tables.SPLITS_FOLDER) as folder:
        for name, rows in {"train": splits.train, "dev": splits.dev, "test": splits.test}.items():
            tables.write_table(rows, folder / f"{name}.parquet")
            print(f"{len(rows):>9,} {name} rows")
        if len(splits.unlabelled):
            tables.write_table(splits.unlabelled, folder / UNLABELLED.name)
            print(f"{len(splits.unlabelled):>9,} unlabelled rows")
        if not len(splits.test):
            (folder / "README.md").write_text(WITHOUT_TEST, encoding="utf-8")
        write_json(folder / tables.EMOTIONS.name, splits.emotions)
    tables.write_table(splits.test_labels, tables.TEST_LABELS)
    tables.write_table(splits.findings.origins, ORIGINS)
    write_csv(Path("metrics/dropped.csv"), splits.dropped)
    for what, count in splits.dropped.groupby("what")["count"].sum().items():
        print(f"{count:>9,} dropped: {what}")
    if splits.findings.cross_validated:
        print("So few rows are cross-validated: dev is train again, scored out of fold.")
    if splits.findings.repeats:
        print(splits.findings.repeats)

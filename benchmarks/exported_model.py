"""In a finished workspace: how a moved copy of model/ agrees with the submission, and its test
score with the language given and left out.

python benchmarks/exported_model.py [LANGUAGE ...]
"""

import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

import emovote
from emovote.core.scoring import METRIC, macro
from emovote.core.tables import TEST_LABELS, read_emotions, values


def score(model, rows, track, names, language):
    """A label that the model leaves blank counts as a no."""
    labels = model.predict(rows["text"], language, track)[names].fillna(0).to_numpy(dtype=float)
    return macro(METRIC[track](values(rows, track, names), labels)), labels


def main(model, languages):
    for track in model.tracks:
        archive = zipfile.ZipFile(f"submission/track_{track}.zip")
        gold, known = pd.read_parquet(TEST_LABELS).query("track == @track"), model.languages(track)
        equal, scores = [], {}
        for language in sorted(set(known) & set(languages or known)):
            rows, names = gold[gold["language"] == language], read_emotions()[track][language]
            given, labels = score(model, rows, track, names, language)
            submitted = pd.read_csv(archive.open(f"track_{track}/pred_{language}.csv"))[names]
            equal.append((labels == submitted.to_numpy()).ravel())
            scores[language] = {"given": given}
            scores[language]["left out"] = score(model, rows, track, names, None)[0]
        cells = np.concatenate(equal)
        print(
            f"Track {track.upper()}: {cells.sum():,} of {len(cells):,} cells equal the submission"
        )
        table = pd.DataFrame(scores)
        print(table.assign(mean=table.mean(axis=1)).T.round(3))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(emovote.load(shutil.copytree("model", Path(scratch, "moved"))), sys.argv[1:])

"""In a finished workspace: how a moved copy of model/ agrees with the run, and what it costs to
leave the language out. Given a second workspace, it is also scored on that one's other languages.
"""

import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

import emovote
from emovote.data.tables import values
from emovote.scoring import METRIC, macro


def score(model, rows, track, language):
    labels = model.predict(rows["text"], language, track)
    labels = labels.filter(c.split("_", 1)[1] for c in rows.dropna(axis=1).filter(like="_"))
    # A label that it leaves blank counts as a no.
    given = labels.fillna(0).to_numpy(dtype=float)
    return macro(METRIC[track](values(rows, track, list(labels)), given)), labels


def gold_rows(workspace, track):
    return (
        pd.read_parquet(workspace / "data/test_labels.parquet")
        .query("track == @track")
        .groupby("language")
    )


def main(model, other=None):
    for track in model.tracks:
        archive, cells, equal, scores = zipfile.ZipFile(f"submission/track_{track}.zip"), 0, 0, []
        for language, rows in gold_rows(Path(), track):
            (given, labels), (guessed, _) = (
                score(model, rows, track, own) for own in (language, None)
            )
            submitted = pd.read_csv(archive.open(f"track_{track}/pred_{language}.csv"))[
                list(labels)
            ]
            cells += submitted.size
            equal += (
                (labels.to_numpy(dtype=float, na_value=np.nan) == submitted).sum(axis=None).sum()
            )
            scores.append((given, guessed))
        given, guessed = np.mean(scores, axis=0)
        print(f"Track {track.upper()}: {equal:,} of {cells:,} cells equal the submission.")
        print(f"  With the language {given:.3f}, without {guessed:.3f}")
        for language, rows in gold_rows(Path(other), track) if other else []:
            if language not in model.languages(track):
                print(f"  Never seen: {language} {score(model, rows, track, language)[0]:.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(emovote.load(shutil.copytree("model", Path(scratch, "moved"))), *sys.argv[1:])

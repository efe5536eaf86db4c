"""Write the vote's test labels as one archive per track."""

from pathlib import Path

from emovote.core import tables
from emovote.ensemble import outputs
from emovote.reporting.run import labelled_tracks
from emovote.reporting.submission import make_archive
from emovote.runtime.files import atomic_folder


def main() -> None:
    test = tables.read_split("test")
    with atomic_folder(Path("submission")) as folder:
        for track, emotions in labelled_tracks().items():
            labels = outputs.read_predictions(track, "test")
            archive = make_archive(track, labels[labels["system"] == outputs.VOTE], test, emotions)
            (folder / f"track_{track}.zip").write_bytes(archive)

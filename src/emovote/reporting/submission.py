"""A track's submission archive, in the organisers' format."""

import csv
import io
import zipfile

import pandas as pd

from emovote.core.tables import HIGHEST_LABEL, values
from emovote.runtime.errors import EmovoteError


def make_archive(
    track: str, labels: pd.DataFrame, test: pd.DataFrame, emotions: dict[str, list[str]]
) -> bytes:
    """track_<track>/pred_<language>.csv for every language, each checked against `test`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for language, own in emotions.items():
            rows = labels[labels["language"] == language]
            table = pd.DataFrame(values(rows, track, own), index=rows["id"], columns=own)
            content = table.to_csv(float_format="%g", lineterminator="\n")
            # The organisers' script looks for the name that the test file has.
            spelt = test.attrs.get("spellings", {}).get(language, language)
            name = f"track_{track}/pred_{spelt}.csv"
            ids = test["id"][(test["track"] == track) & (test["language"] == language)]
            _check(name, content, ids.tolist(), HIGHEST_LABEL[track])
            # A bare ZipInfo has a fixed date, so equal labels give equal bytes.
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _check(name: str, content: str, ids: list[str], highest_label: int) -> None:
    """Read the file as the organisers do. Their script zeroes a whole row that holds `1.0`."""
    _, *rows = csv.reader(io.StringIO(content))
    if [row[0] for row in rows] != ids:
        raise EmovoteError(f"{name} would not have one line per test row. Run `dvc repro` again.")
    allowed = {str(label) for label in range(highest_label + 1)}
    for row in rows:
        if not allowed.issuperset(row[1:]):
            raise EmovoteError(f"{name} would have the labels {row[1:]} for {row[0]}.")

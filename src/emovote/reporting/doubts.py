"""The training labels most likely to be wrong, by scores from models that never saw their rows."""

from pathlib import Path

import numpy as np
import pandas as pd

from emovote.core import tables
from emovote.data.formats import writing
from emovote.reporting.run import beside
from emovote.runtime.files import atomic

WORKBOOK = Path("doubtful-labels.xlsx")
WHERE = ["id", "file", "row", "language"]
COLUMNS = ["track", "rank", *WHERE, "text", "label", "given", "likelier", "doubt"]


def with_origins(train: pd.DataFrame, origins: pd.DataFrame) -> pd.DataFrame:
    """With own_id, file and row: where the user finds each text. The task's layout has ids."""
    if not len(origins):
        return train.assign(own_id=train["id"])
    found = origins[origins["split"] == "train"].set_index("id").reindex(train["id"])
    # A text that was on several rows lists them all.
    numbers = [int(rows) if rows.isdigit() else rows for rows in found["rows"]]
    places = {
        name: found[name].to_numpy() for name in ("own_id", "file") if (found[name] != "").any()
    }
    return train.assign(**places, row=np.array(numbers, dtype=object))


def doubtful_labels(
    track: str, train: pd.DataFrame, scores: pd.DataFrame, one_label: bool
) -> pd.DataFrame:
    """Every scored row with its most doubtful label, and any others that the vote contradicts.

    In Track A, doubt is the probability that the given label is not the true one. If slips are
    spread evenly, no other order of these scores puts more of them first. In Track B it is the
    distance between the score and the given intensity. `train` is from `with_origins`.
    """
    rows, names = train[tables.in_track(train, track)], tables.emotions_in(train)
    gold, score = tables.values(rows, track, names), beside(rows, scores, track, names)
    doubt, labels = np.nan_to_num(np.abs(gold - score), nan=-1), np.array(names, dtype=object)
    if one_label and track == "a":
        row, label = np.nonzero((gold == 1) & (doubt >= 0))
        best = np.nan_to_num(score[row], nan=-1).argmax(axis=1)
        found = {"given": labels[label], "likelier": np.where(best != label, labels[best], None)}
    else:
        worst = np.arange(len(names)) == doubt.argmax(axis=1)[:, None]
        row, label = np.nonzero((worst | (doubt > 0.5)) & (doubt >= 0))
        given = gold[row, label].astype(int)
        best = score[row, label].round().clip(0, tables.HIGHEST_LABEL[track]).astype(int)
        likelier = np.where(best != given, best.astype(object), None)  # type: ignore[call-overload]
        found = {"label": labels[label], "given": given, "likelier": likelier}
    rows = rows.drop(columns="id").rename(columns={"own_id": "id"})
    table = rows.filter([*WHERE, "text"]).iloc[row].reset_index(drop=True)
    table = table.assign(**found, doubt=doubt[row, label].astype(float))
    table = table.sort_values("doubt", ascending=False, kind="stable", ignore_index=True)
    return table.assign(track=track.upper(), rank=table.index + 1, doubt=table["doubt"].round(4))


def write_workbook(lists: list[pd.DataFrame]) -> None:
    """One track's list after the other's. A sheet's limits cut only the least doubtful."""
    most = (writing.EXCEL_ROWS - 1) // len(lists)
    table = pd.concat([own[:most].astype(object) for own in lists])
    table["text"] = table["text"].str[: writing.EXCEL_CHARACTERS]
    header = [name for name in COLUMNS if name in table and (name != "track" or len(lists) > 1)]
    rows = table[header].to_numpy(dtype=object, na_value=None).tolist()
    with atomic(WORKBOOK) as draft:
        writing.write_workbook(draft, [header, *rows])

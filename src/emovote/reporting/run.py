"""A run's predictions, lined up with the rows that they are for."""

import json

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from emovote.core import tables
from emovote.core.tables import CROSS_LINGUAL, Emotions
from emovote.ensemble import outputs
from emovote.ensemble.outputs import ENSEMBLE, OUT_OF_REACH, Place
from emovote.ensemble.vote import ANY_OTHER, labels_for_others, votes_from_tensors
from emovote.reporting.figures import Answers, CutPoints

TRACK_C_LABELS = outputs.PREDICTIONS / "a" / "cross_lingual_test.parquet"
NO_TRACK_C = "Track C is not scored or packaged: no member can read a language that it never saw."


def labelled_tracks(place: Place = ENSEMBLE) -> Emotions:
    """Those of the data, without a Track C that the vote could not label."""
    emotions = tables.read_emotions()
    if not (place.predictions / "a" / TRACK_C_LABELS.name).exists():
        emotions.pop(CROSS_LINGUAL, None)
    return emotions


def read_votes(track: str, place: Place = ENSEMBLE) -> dict[str, dict]:
    """By language: the voters' shares, and the cut points."""
    return dict(json.loads((place.predictions / track / "vote.json").read_bytes()))


def beside(rows: pd.DataFrame, table: pd.DataFrame, track: str, labels: list[str]) -> np.ndarray:
    """The vote's labels or scores in `table`, row for row with `rows`."""

    def keys(own: pd.DataFrame) -> pd.DataFrame:
        # Where the tracks' files number their rows alike, train has an id twice.
        return own[["language", "id"]].assign(nth=own.groupby(["language", "id"]).cumcount())

    table = table[table["system"] == outputs.VOTE]
    places = keys(rows).merge(keys(table).assign(place=np.arange(len(table))), how="left")["place"]
    cells = table.reindex(columns=tables.columns(track, labels)).reset_index(drop=True)
    return tables.values(cells.reindex(places), track, labels)


def read_answers(
    track: str, split: str, gold: pd.DataFrame, one_label: bool, place: Place
) -> Answers:
    rows, emotions = gold[tables.in_track(gold, track)], tables.read_emotions()[track]
    labels = sorted({name for own in emotions.values() for name in own})
    given, scores = (
        beside(rows, outputs.read_predictions(track, name, place), track, labels)
        for name in (split, f"{split}_scores")
    )
    return Answers(
        track,
        one_label and track != "b",
        labels,
        dict.fromkeys(emotions, _unseen_cuts(place))
        if track == CROSS_LINGUAL
        else _cuts(track, place),
        rows[["language", "group"]].assign(read_as=rows["language"]),
        tables.values(rows, track, labels),
        given,
        np.full_like(scores, np.nan) if track == "b" else scores,
    )


def _cuts(track: str, place: Place) -> CutPoints:
    return {
        language: {
            label: [cut * np.inf if abs(cut) == OUT_OF_REACH else cut for cut in cuts]
            for label, cuts in own["cut_points"].items()
        }
        for language, own in read_votes(track, place).items()
    }


def _unseen_cuts(place: Place) -> dict[str, list[float]]:
    """A model of one language keeps its own."""
    known = _cuts("a", place)
    if len(known) == 1:
        return dict(*known.values())
    stored = load_file(place.predictions / "a" / outputs.VOTES)
    vote = votes_from_tensors(stored, "a", "scores")[ANY_OTHER]
    labels = labels_for_others(tables.read_emotions()["a"])
    return dict(zip(labels, vote.thresholds.tolist(), strict=True))

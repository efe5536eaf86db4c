"""Score every system of one model on dev and test. Nothing else in a run reads test labels."""

import pandas as pd

from emovote.core import tables
from emovote.core.params import Params
from emovote.ensemble import outputs
from emovote.ensemble.outputs import Place
from emovote.reporting import caveats
from emovote.reporting import tables as reports
from emovote.reporting.figures import measure
from emovote.reporting.intervals import MEAN, bootstrap
from emovote.reporting.results import FIGURE_FILES
from emovote.reporting.run import NO_TRACK_C, labelled_tracks, read_answers
from emovote.reporting.scores import score_split
from emovote.runtime.files import write_csv, write_text

Gold = dict[tuple[str, str], pd.DataFrame]  # by track and split, where that has labels


def write_metrics(
    params: Params, members: list[str], place: Place
) -> tuple[pd.DataFrame, dict[str, dict]]:
    """And print the headlines. Returns the long table of scores, and the summary."""
    facts, emotions = tables.read_facts(), labelled_tracks(place)
    official, notes = caveats.has_official_metric(params), caveats.leak_notes(params)
    if emotions != tables.read_emotions():
        notes.append(NO_TRACK_C)
    gold = _gold(list(emotions))
    scores = pd.concat(
        [
            score_split(
                *key, rows, outputs.read_predictions(*key, place), emotions[key[0]], official
            )
            for key, rows in gold.items()
        ],
        ignore_index=True,
    )
    figures = {
        key: measure(read_answers(*key, rows, facts.one_label, place), official)
        for key, rows in gold.items()
    }
    written = {"scores": scores, "intervals": _intervals(gold, scores, members, official, place)}
    for name in FIGURE_FILES:
        written[name] = _joined({key: getattr(own, name) for key, own in figures.items()})
    for name, table in written.items():
        write_csv(place.metrics / f"{name}.csv", table)
    summary = reports.summary(scores) | reports.choice_summary(written["means"], scores)

    scores, means = (caveats.with_split_names(written[n], facts) for n in ("scores", "means"))
    write_text(place.metrics / "tables.md", reports.markdown(scores, means, notes))
    for track in emotions:
        print("\n  ".join(reports.headline_lines(track, scores, means)))
    for note in notes:
        print(note)
    return written["scores"], summary


def _gold(tracks: list[str]) -> Gold:
    splits = {"dev": tables.read_split("dev"), "test": pd.read_parquet(tables.TEST_LABELS)}
    gold = {}
    for track in tracks:
        for split, table in splits.items():
            rows = table[tables.in_track(table, track)]
            if rows.filter(regex=f"^{tables.QUANTITY[track]}_").notna().any(axis=None):
                gold[track, split] = rows
    return gold


def _intervals(
    gold: Gold, scores: pd.DataFrame, members: list[str], official: bool, place: Place
) -> pd.DataFrame:
    parts, emotions = {}, tables.read_emotions()
    for (track, split), rows in gold.items():
        own, labels = (
            scores[scores["track"] == track],
            outputs.read_predictions(track, split, place),
        )
        best = reports.best_on_dev(scores, track, members)
        part = parts[track, split] = bootstrap(track, rows, labels, emotions[track], best, official)
        if not official:
            names = {
                language: caveats.left_out(of_language).get(split)
                for language, of_language in [*own.groupby("language"), (MEAN, own)]
            }
            part[reports.LEFT_OUT] = part["language"].map(names)
    return _joined(parts)


def _joined(parts: dict[tuple[str, str], pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(parts, names=["track", "split"]).reset_index(["track", "split"])
    return table.reset_index(drop=True)

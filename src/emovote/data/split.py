"""From labelled files to train, dev and test tables that do not leak into each other."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from emovote.core.tables import SPLITS_FOLDER, TRAINED_TRACKS, Emotions, Facts, columns, in_track
from emovote.core.texts import normalise
from emovote.data.copies import originals
from emovote.data.folds import DEV_PARTS, assign_folds, mark_pool, text_group
from emovote.data.folds import SplitSettings as SplitSettings
from emovote.data.labels import EMOTIONS
from emovote.data.own.splitting import Findings, read_own
from emovote.data.source import SPLITS, DataSettings, TaskFile
from emovote.data.task_folder import read_task_folder
from emovote.runtime.errors import EmovoteError

NO_FOLD = -1
UNLABELLED = SPLITS_FOLDER / "unlabelled.parquet"  # there only if it has rows


@dataclass(frozen=True)
class Splits:
    train: pd.DataFrame  # both tracks' rows, merged
    dev: pd.DataFrame  # without the labels of rows that are in a test split; or train again
    test: pd.DataFrame  # without labels
    test_labels: pd.DataFrame
    emotions: Emotions
    dropped: pd.DataFrame  # language, what, count
    unlabelled: pd.DataFrame  # texts that nobody has labelled, and that are not in dev or test
    findings: Findings  # about a user's table


def make_splits(folder: Path, settings: SplitSettings, data: DataSettings | None = None) -> Splits:
    findings, whole = Findings(), not settings.leak_rules
    own_table = data.table if data else None
    if data and own_table:
        rows, emotions, findings = read_own(folder, data, settings)
    else:
        rows, emotions = read_task_folder(folder, bool(data and data.has_track_c))
        rows["group"] = [text_group(text, settings.seed) for text in rows["text"]]
    names = sorted({name for track in emotions.values() for own in track.values() for name in own})
    labels = columns("a", names) + columns("b", names)
    rows["fold"], rows["pool"] = NO_FOLD, False
    schema = ["id", "track", "language", "text", "group", "fold", "pool", *labels]
    table = rows.reindex(columns=schema).astype(dict.fromkeys(labels, np.float32))
    train, dev, test_labels = (table[rows["split"] == s].reset_index(drop=True) for s in SPLITS)
    dropped = {}

    train, overruled = _merge_tracks(train, names, keep_conflicts=whole)
    dropped["train cells where Track B overruled Track A"] = overruled
    no_labels = train[labels].isna().all(axis=1)
    unlabelled = train[no_labels & (train["text"] != "")]
    # Groups span languages and tracks, since one model may train on them all.
    test_groups, dev_groups = ([], []) if whole else (test_labels["group"], dev["group"])
    for what, unusable in {
        "train rows without text": train["text"] == "",
        "train rows without labels": no_labels,
        "train rows that are in a test split": train["group"].isin(test_groups),
        "train rows that are in a dev split": train["group"].isin(dev_groups),
    }.items():
        dropped[what] = train["language"][unusable[train.index]].value_counts()
        train = train[~unusable[train.index]]
    train = train.reset_index(drop=True)

    # Without its labels, such a row is still predicted but cannot choose anything.
    in_test = dev["group"].isin(test_groups)
    dropped["dev labels of rows that are in a test split"] = dev["language"][in_test].value_counts()
    dev.loc[in_test, labels] = np.nan
    chooses = dev[labels].notna().any(axis=1)

    least = [("train", train, 2 * settings.folds), ("dev", dev[chooses], DEV_PARTS)]
    if findings.cross_validated:
        least = [("train", train, settings.folds)]
    _require_enough_rows(least, emotions, bool(own_table))
    train["fold"] = assign_folds(train, labels, settings.folds)
    train["pool"] = mark_pool(train, settings.prompt_pool)
    if findings.cross_validated:
        dev = pd.concat([_as_dev(train, track, names) for track in emotions], ignore_index=True)
    else:
        dev.loc[chooses, "fold"] = assign_folds(dev[chooses], labels, DEV_PARTS)
    held_out = pd.concat([dev["text"], test_labels["text"]])
    unlabelled = _apart_from(held_out, unlabelled, rows["text"])
    test = test_labels.assign(**dict.fromkeys(labels, np.float32("nan")))
    if not own_table:  # a submission's files are named as the test files are
        spelt = rows[rows["spelling"] != ""].drop_duplicates("language")
        test.attrs["spellings"] = dict(zip(spelt["language"], spelt["spelling"], strict=True))
    counts = [(language, what, n) for what, by in dropped.items() for language, n in by.items()]
    summary = pd.DataFrame(sorted(counts), columns=["language", "what", "count"])
    train.attrs["facts"] = Facts(
        perceived=not own_table and EMOTIONS.issuperset(names),
        one_label=bool(own_table and own_table.one_label),
        cross_validated=findings.cross_validated,
    ).model_dump()
    return Splits(train, dev, test, test_labels, emotions, summary, unlabelled, findings)


def _as_dev(train: pd.DataFrame, track: str, emotions: list[str]) -> pd.DataFrame:
    """Cross-validated rows once more, with one track's labels alone."""
    others = [name for own in TRAINED_TRACKS if own != track for name in columns(own, emotions)]
    dev = train.assign(track=track, pool=False, **dict.fromkeys(others, np.float32("nan")))
    # If one fold has all of a label's examples, the model that scores them has never seen one.
    for name in columns("a", emotions):
        if train["fold"][positive := train[name] > 0].nunique() == 1:
            dev.loc[positive, columns(track, emotions)] = np.nan
    return dev


def _apart_from(held_out: pd.Series, rows: pd.DataFrame, texts: pd.Series) -> pd.DataFrame:
    """The rows that are no near copy of a held-out text, whatever the layout and the leak rules."""
    if not len(rows):
        return rows
    group = dict(zip(texts, originals(texts).map(normalise), strict=True))
    return rows[~rows["text"].map(group).isin(held_out.map(group))].reset_index(drop=True)


def _merge_tracks(
    train: pd.DataFrame, emotions: list[str], keep_conflicts: bool
) -> tuple[pd.DataFrame, pd.Series]:
    """One row for a text that both tracks have. Also counts conflicting cells by language.

    With `keep_conflicts`, a text on which they disagree stays two rows, each with its own labels.
    """
    presence, intensity = columns("a", emotions), columns("b", emotions)
    # A text that a file repeats keeps every row: the nth in Track A meets the nth in Track B.
    repeat = train.groupby(["track", "language", "text"]).cumcount()
    twins = train.groupby([train["language"], train["text"], repeat], sort=False)
    merged = twins.first().reset_index(level=["language", "text"]).reset_index(drop=True)
    merged.loc[twins.size().to_numpy() > 1, "track"] = "ab"

    stated, implied = merged[presence].to_numpy(), np.minimum(merged[intensity].to_numpy(), 1)
    conflicts = pd.Series((np.abs(stated - implied) == 1).sum(axis=1), index=merged["language"])
    if keep_conflicts and conflicts.any():
        apart = conflicts.to_numpy()[twins.ngroup()] > 0
        parts = [train[~apart], *(own for _, own in train[apart].groupby("track"))]
        kept = [_merge_tracks(part, emotions, False)[0] for part in parts]
        return pd.concat(kept, ignore_index=True), conflicts[:0]
    merged[presence] = np.where(np.isnan(implied), stated, implied)
    return merged[train.columns], conflicts[conflicts > 0].groupby(level=0).sum()


def _require_enough_rows(
    least_texts: list[tuple[str, pd.DataFrame, int]], emotions: Emotions, own_table: bool
) -> None:
    for track in TRAINED_TRACKS:
        for language in emotions.get(track, {}):
            for split, rows, least in least_texts:
                own = rows[rows["language"] == language]
                count = own["group"][in_track(own, track)].nunique()
                if count < least:
                    name = (
                        f"The {split} split of {language}"
                        if own_table
                        else TaskFile(track, split, language)
                    )
                    raise EmovoteError(
                        f"{name} needs at least {least} labelled texts "
                        f"that are in no later split, but has {count}."
                    )

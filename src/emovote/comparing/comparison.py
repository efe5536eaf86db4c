"""Score the variants on the same rows, and set each against the baseline."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emovote.comparing.answers import Answers, mismatch, read_answers, read_facts, tracks_of
from emovote.comparing.differences import difference, resample
from emovote.comparing.revisions import Repository
from emovote.comparing.runs import Run
from emovote.comparing.variants import Variant, group_by_seed
from emovote.core.tables import CROSS_LINGUAL
from emovote.ensemble.outputs import VOTE
from emovote.reporting.caveats import (
    CROSS_VALIDATED,
    CROSS_VALIDATION,
    LEAKS,
    left_out_notes,
    on_split,
    split_name,
)
from emovote.reporting.intervals import MEAN, score_and_ends, weighted_scores
from emovote.reporting.scores import counted_cells
from emovote.runtime.errors import EmovoteError

FIGURES = ["mean", "spread", "difference", "low", "high"]
ENDS = ["mean_low", "mean_high"]  # of a cross-validated score's own interval

Resampler = Callable[[str, str, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Comparison:
    variants: list[Variant]  # the baseline is first
    table: pd.DataFrame  # variant (its place), track, split, language, the FIGURES, any ENDS
    notes: list[str]


def compare(
    repository: Repository,
    runs: list[Run],
    splits: list[str],
    languages: list[str],
    by_language: bool,
) -> Comparison:
    variants, facts = group_by_seed(runs), read_facts(repository, runs[0])
    tracks = [tracks_of(repository, variant.runs[0]) for variant in variants]
    records, notes, seen = [], [CROSS_VALIDATION] * facts.cross_validated, set()
    for track in sorted(set().union(*tracks)):
        present = {i: own for i, own in enumerate(variants) if track in tracks[i]}
        scored = [run for variant in present.values() for run in variant.runs]
        official = not any(key.startswith("data.table.") for key in scored[0].settings["data"])
        paired = {
            split_name(split, facts): _paired_answers(repository, scored, track, split, languages)
            for split in splits
            if (track, split) != (CROSS_LINGUAL, "dev")
        }
        expected = set().union(*(answers[0] for answers in paired.values()))
        seen |= expected
        for split, answers in paired.items():
            scores, cells = _scores(answers, track, official, _drawn_again)
            own_notes = left_out_notes(track, cells.assign(split=split))
            if lacking := ", ".join(sorted(expected - set(scores))):
                own_notes.append(f"There is nothing to score {on_split(split)} in {lacking}.")
            notes += [f"Track {track.upper()}. {note}" for note in own_notes]
            alone = {}
            if split == CROSS_VALIDATED:
                alone = _with_mean(
                    _scores(answers, track, official, weighted_scores)[0], by_language
                )
            for language, own in _with_mean(scores, by_language).items():
                figures = _figures(present, own, alone.get(language))
                records += [(i, track, split, language, *f) for i, f in figures]
    if unknown := [language for language in languages if language not in seen]:
        dev = split_name("dev", facts)
        raise EmovoteError(f"--languages: these runs have no {dev} rows in {', '.join(unknown)}.")
    table = pd.DataFrame(
        records, columns=["variant", "track", "split", "language", *FIGURES, *ENDS]
    )
    table = table.sort_values("variant", kind="stable")
    table = table if facts.cross_validated else table.drop(columns=ENDS)
    return Comparison(variants, table, notes + _notes(variants))


def _paired_answers(
    repository: Repository, runs: list[Run], track: str, split: str, languages: list[str]
) -> list[dict[str, Answers]]:
    paired: list[dict[str, Answers]] = []
    for run in runs:
        answers = read_answers(repository, run, track, split)
        if languages:
            answers = {name: own for name, own in answers.items() if name in languages}
        paired.append(answers)
        if why := mismatch(paired[0], answers):
            raise EmovoteError(
                f"{runs[0].name} and {run.name} cannot be paired on Track {track.upper()}'s "
                f"{split} rows: {why}. Name the runs to compare."
            )
    return paired


def _drawn_again(_: str, track: str, *arrays: np.ndarray) -> np.ndarray:
    return resample(track, *arrays)


def _scores(
    answers: list[dict[str, Answers]], track: str, official: bool, resampler: Resampler
) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
    """By language, (1 + resamples, runs). Also a table whose NaN scores are the labels left out."""
    scores, cells = {}, []
    for language, first in answers[0].items():
        gold = counted_cells(track, first.gold, official)
        counts, labelled = (~np.isnan(own).all(axis=0) for own in (gold, first.gold))
        cells += [
            (language, emotion, 1 if counts[i] else np.nan)
            for i, emotion in enumerate(first.emotions)
            if labelled[i]
        ]
        if counts.any():
            given = np.stack([own[language].given for own in answers])
            scores[language] = resampler(language, track, gold, given, first.groups)
    omitted = pd.DataFrame(cells, columns=["language", "emotion", "score"])
    return scores, omitted.assign(track=track, system=VOTE)


def _with_mean(scores: dict[str, np.ndarray], by_language: bool) -> dict[str, np.ndarray]:
    if not scores:
        return {}
    # A resample may miss all of a small language's rows.
    mean = np.ma.masked_invalid(list(scores.values())).mean(axis=0).filled(np.nan)
    return {MEAN: mean} | (scores if by_language else {})


def _figures(
    variants: dict[int, Variant], scores: np.ndarray, alone: np.ndarray | None
) -> Iterator[tuple[int, list[float]]]:
    """Each array has a column for each of the variants' runs. `alone` gives the ENDS."""
    starts = np.cumsum([len(variant.runs) for variant in variants.values()])[:-1]
    by_variant = dict(zip(variants, np.hsplit(scores, starts), strict=True))
    weighted = np.hsplit(scores * np.nan if alone is None else alone, starts)
    for (place, own), draws in zip(by_variant.items(), weighted, strict=True):
        paired: tuple[float, ...] = (np.nan,) * 3
        if place and 0 in variants:
            paired = difference(own, by_variant[0], variants[place].seeds == variants[0].seeds)
        spread = own[0].std(ddof=1) if len(own[0]) > 1 else np.nan
        _, *ends = score_and_ends(draws.mean(axis=1))
        yield place, [own[0].mean(), spread, *paired, *ends]


def _notes(variants: list[Variant]) -> list[str]:
    baseline, *others = variants
    notes = [] if others else ["No run differs from the baseline in more than its seed."]
    lone = [len(baseline.runs) == 1, *(len(own.runs) == 1 for own in others)]
    if lone[0] and any(lone[1:]):
        notes.append(
            "Where both sides have one seed, the interval covers the choice of rows alone, and "
            "another seed may fall outside it."
        )
    if any(lone) and not all(lone):
        notes.append("Against several seeds, a single one is taken to vary as much as they do.")
    if any(own.runs[0].settings["split"].get("split.leak_rules") == "false" for own in variants):
        notes.append(LEAKS)
    if any(run.params["run"].get("students") for own in variants for run in own.runs):
        notes.append("These are the ensemble's scores. `dvc metrics diff` compares students.")
    return notes

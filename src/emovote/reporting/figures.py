"""Each label's precision, recall, F1 and counts, with intervals, and the means over labels.

`emovote evaluate`, metrics/, the report and the model card all show these.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from emovote.core.scoring import METRIC
from emovote.reporting import intervals
from emovote.reporting.intervals import MEAN, generator, label_scores, resampled_sums

POOLED = "(all)"  # in the place of a language: every row together
BINS = 10  # of equal width, for the calibration error
COUNTS = ["rows", "positives", "flagged", "right", "missed", "false_alarms", "unanswered"]
RATES = ["precision", "recall", "f1", "pearson"]
MEANS = [*RATES, "accuracy", "weighted_f1"]

CutPoints = Mapping[str, Mapping[str, list[float]]]  # by language, then label
Draws = dict[str, np.ndarray]  # by figure: (1 + resamples, ...), first on the rows as given


@dataclass(frozen=True)
class Answers:
    """Gold labels beside a model's. NaN is unknown on the one side, and no answer on the other."""

    track: str
    one_label: bool
    labels: list[str]
    cut_points: CutPoints
    rows: pd.DataFrame  # language; read_as, the key in `cut_points`; group, which copies share
    gold: np.ndarray  # (rows, labels)
    given: np.ndarray
    probabilities: np.ndarray  # NaN if the scores are none

    def take(self, rows: np.ndarray) -> "Answers":
        cells: Any = {key: getattr(self, key)[rows] for key in ("gold", "given", "probabilities")}
        return replace(self, rows=self.rows.iloc[rows], **cells)

    def cuts_in_use(self) -> dict[str, dict[str, list[float]]]:
        """By label, then by the languages that the rows were read as."""
        used = {key: self.cut_points[key] for key in sorted(self.rows["read_as"].unique())}
        return {
            label: {language: own[label] for language, own in used.items() if label in own}
            for label in self.labels
        }

    def choices(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows with exactly one label on each side, and each side's place in `labels`."""
        gold, given = self.gold > 0, self.given > 0
        single = (gold.sum(axis=1) == 1) & (given.sum(axis=1) == 1) & self.one_label
        return single, gold.argmax(axis=1), given.argmax(axis=1)


@dataclass(frozen=True)
class Figures:
    """The language is POOLED, or, where there are several, one of them or their MEAN."""

    labels: pd.DataFrame  # language, label, the COUNTS, the RATES, calibration_error, cut_points
    means: pd.DataFrame  # language, rows, the MEANS, calibration_error
    confusion: pd.DataFrame  # gold, predicted, count. It has rows for one-label data only.

    def pooled(self) -> pd.DataFrame:
        return self.labels[self.labels["language"] == POOLED]

    def by_language(self) -> pd.DataFrame:
        return self.labels[self.labels["language"] != POOLED]

    def overall_means(self) -> pd.DataFrame:
        return self.means[self.means["language"].isin([POOLED, MEAN])]

    def overall(self) -> pd.Series:
        """The means over all rows together."""
        return self.overall_means().iloc[0]


def with_ends(names: list[str]) -> list[str]:
    return [name + end for name in names for end in ("", "_low", "_high")]


def measure(answers: Answers, official: bool = False) -> Figures:
    """A label that the rows cannot score is left out of the means, unless they are `official`."""
    labels, means, draws = [], [], {}
    for language, own, sums in _parts(answers):
        table, draws[language] = _figures(own, sums, official)
        labels.append(table.assign(language=language))
        rows = int((~np.isnan(own.gold + own.given)).any(axis=1).sum())
        error = table["calibration_error"].mean()
        means.append({"language": language, "rows": rows, "calibration_error": error})
    if apart := [own for language, own in draws.items() if language != POOLED]:
        draws[MEAN] = {
            name: pd.DataFrame([own[name] for own in apart]).mean().to_numpy() for name in apart[0]
        }
        error = pd.DataFrame(means[:-1])["calibration_error"].mean()
        means.append(means[-1] | {"language": MEAN, "calibration_error": error})
    columns = ["language", "label", *COUNTS, *with_ends(RATES), "calibration_error", "cut_points"]
    return Figures(
        pd.concat(labels, ignore_index=True).reindex(columns=columns),
        pd.DataFrame([row | _intervals(draws[row["language"]]) for row in means]).reindex(
            columns=["language", "rows", *with_ends(MEANS), "calibration_error"]
        ),
        _confusion(answers),
    )


def calibration_errors(gold: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """By label: how far each bin's mean probability is from its share of positives, by its rows."""
    errors = np.full(gold.shape[1], np.nan)
    for place, (truth, chance) in enumerate(zip(gold.T, probabilities.T, strict=True)):
        if (known := ~np.isnan(truth + chance)).any():
            bins = np.clip(chance[known] * BINS, 0, BINS - 1).astype(int)
            errors[place] = np.abs(np.bincount(bins, (chance - truth)[known])).sum() / known.sum()
    return errors


def _parts(answers: Answers) -> Iterator[tuple[str, Answers, Draws]]:
    """Each language's rows and sums, if there are several, and then those of all together."""
    places, total = answers.rows.groupby("language").indices, Draws()
    for language, rows in places.items():
        own = answers.take(np.asarray(rows))
        sums = _sums(own, str(language))
        total = {name: part + total.get(name, 0) for name, part in sums.items()}
        if len(places) > 1 and sums["presence"][0].any():
            yield str(language), own, sums
    yield POOLED, answers, total


def _sums(answers: Answers, language: str) -> Draws:
    def of(track: str, gold: np.ndarray, given: np.ndarray) -> np.ndarray:
        draw, groups = generator(language).exponential, answers.rows["group"].to_numpy()
        return resampled_sums(track, gold, given[None], draw, groups)[:, :, 0]

    sums = {"presence": of("a", np.minimum(answers.gold, 1), np.minimum(answers.given, 1))}
    if answers.track == "b":
        sums["intensity"] = of("b", answers.gold, answers.given)
    if answers.one_label:
        single, gold, given = answers.choices()
        # As a label that every such row has, and that is found when the choice is right.
        sums["choice"] = of("a", np.where(single, 1, np.nan)[:, None], (gold == given)[:, None])
    return sums


def _figures(answers: Answers, sums: Draws, official: bool) -> tuple[pd.DataFrame, Draws]:
    """The table of labels, and the means over them."""
    rows, positives, flagged, right = sums["presence"][:, 0]
    unanswered = (~np.isnan(answers.gold) & np.isnan(answers.given)).sum(axis=0)
    counts = [rows, positives, flagged, right, positives - right, flagged - right, unanswered]
    table = pd.DataFrame(np.transpose(counts).astype(int), columns=COUNTS)

    counted = (rows if official else positives) > 0
    shared = _rates(intervals.with_shared_prior(sums["presence"]))
    means = {name: _mean(own, counted) for name, own in shared.items()}
    defined = {"precision": flagged > 0, "recall": positives > 0, "f1": counted}
    rates = {
        name: np.where(defined[name], own, np.nan)
        for name, own in _rates(intervals.with_prior(sums["presence"])).items()
    }
    if answers.track == "b":
        gold = np.where(np.isnan(answers.given), np.nan, answers.gold)
        varies = rows > 0 if official else METRIC["b"](gold, gold) > 0
        rates["pearson"] = np.where(varies, label_scores("b", sums["intensity"]), np.nan)
        means["pearson"] = _mean(rates["pearson"], varies)
    if answers.one_label:
        choice, support = sums["choice"], sums["presence"][1]
        means["accuracy"] = _mean(_rates(intervals.with_prior(choice))["recall"], choice[0, 0] > 0)
        weighted = (shared["f1"] * support).sum(axis=1)
        means["weighted_f1"] = weighted / (support.sum(axis=1) if positives.any() else np.nan)
    table = table.assign(
        label=answers.labels,
        **_intervals(rates),
        calibration_error=calibration_errors(answers.gold, answers.probabilities),
        cut_points=[_cuts_in_words(own) for own in answers.cuts_in_use().values()],
    )
    return table[rows > 0], means


def _rates(sums: np.ndarray) -> Draws:
    """0 where they are undefined."""
    _, positives, flagged, right = sums
    return {
        "precision": right / np.where(flagged > 0, flagged, np.inf),
        "recall": right / np.where(positives > 0, positives, np.inf),
        "f1": label_scores("a", sums),
    }


def _mean(draws: np.ndarray, counted: np.ndarray) -> np.ndarray:
    return np.asarray(draws[:, counted].sum(axis=1) / (counted.sum() or np.nan))


def _intervals(draws: Draws) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, own in draws.items():
        found |= dict(zip(with_ends([name]), intervals.score_and_ends(own), strict=True))
    return found


def _cuts_in_words(by_language: dict[str, list[float]]) -> str:
    """One for each intensity, and each as a range if the languages differ."""
    words = []
    for cuts in zip(*by_language.values(), strict=True):
        low, high = (
            {np.inf: "never", -np.inf: "always"}.get(cut, f"{cut:z.3f}")
            for cut in (min(cuts), max(cuts))
        )
        words.append(low if low == high else f"{low} to {high}")
    return " / ".join(words)


def _confusion(answers: Answers) -> pd.DataFrame:
    single, gold, given = answers.choices()
    names = np.array(answers.labels, dtype=object)
    pairs = pd.DataFrame({"gold": names[gold[single]], "predicted": names[given[single]]})
    return pairs.value_counts().sort_index().reset_index()

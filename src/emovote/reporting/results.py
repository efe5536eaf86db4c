"""What `evaluate` wrote, by track, for the report and the model card."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from emovote.core.tables import Facts
from emovote.ensemble.outputs import ENSEMBLE, VOTE, Place, read_metrics
from emovote.reporting import views
from emovote.reporting.caveats import CROSS_VALIDATED, left_out, split_name, with_split_names
from emovote.reporting.figures import Figures
from emovote.reporting.intervals import MEAN
from emovote.reporting.plain import PlainWords, plain_words
from emovote.reporting.tables import METRIC_NAME, by_language, by_system, headlines, of_vote

PUBLISHED = {"pai": "PAI (the winner)", "rembert_baseline": "Organisers' baseline"}
QUESTION = {"a": "Is it present?", "b": "How strongly?", "c": "In a language that it never saw"}
FIGURE_FILES = ("labels", "means", "confusion")  # under metrics/, as the fields of `Figures`


@dataclass(frozen=True)
class TrackResults:
    """Its tables have the splits by the names that readers see."""

    name: str
    one_label: bool
    dev: str  # what dev is called
    split: str  # test, or else dev
    scores: pd.DataFrame
    intervals: pd.DataFrame
    figures: Figures  # on `split`
    published: pd.DataFrame  # by language; it has no columns unless the data is the task's

    @property
    def metric(self) -> str:
        return METRIC_NAME[self.name]

    @property
    def question(self) -> str:
        return "Which label is it?" if self.one_label else QUESTION[self.name]

    @property
    def left_out(self) -> str:
        return left_out(self.scores).get(self.split, "")

    @property
    def legend(self) -> str:
        return views.legend(self.name, self.one_label, self.figures)

    def means(self, split: str = "") -> pd.DataFrame:
        own = self.intervals[self.intervals["split"] == (split or self.split)]
        return own[own["language"] == MEAN].set_index("system")

    def gain(self) -> dict[Any, Any]:
        (name,) = [system for system in self.means().index if system.startswith(f"{VOTE} over ")]
        member = name.split()[-1]
        served = self.scores["language"][self.scores["system"] == member].nunique()
        return self.means().loc[name].to_dict() | {"member": member, "languages": served}

    def systems(self) -> list[dict]:
        """Best on dev first. Track C has no dev, and must not be ranked on test."""
        table = by_system(self.scores)
        dev = table[table["split"] == self.dev].set_index("system")["score"]
        table = table[table["split"] == self.split].set_index("system")[["languages"]]
        table = table.assign(dev=dev).join(self.means(), how="inner")
        return table.sort_values("dev", ascending=False).reset_index().to_dict("records")

    def languages(self) -> list[dict]:
        """Best first."""
        own = self.intervals.query(f"split == {self.split!r} and language != {MEAN!r}")
        table = own.join(self.published, on="language").sort_values("score", ascending=False)
        return table.to_dict("records")

    def published_means(self) -> pd.Series:
        return self.published.loc[[row["language"] for row in self.languages()]].mean()

    def by_emotion(self) -> pd.DataFrame:
        own = of_vote(self.scores).query(f"split == {self.split!r}")
        order = by_language(own).sort_values("score", ascending=False)["language"]
        return own.pivot_table("score", "language", "emotion", dropna=False).loc[order]


def read_results(
    facts: Facts, published: pd.DataFrame | None = None, place: Place = ENSEMBLE
) -> list[TrackResults]:
    """Those of the tracks that have a score."""
    files = [read_metrics(name, place) for name in ("scores", "intervals", *FIGURE_FILES)]
    scores, intervals, *figures = (with_split_names(table, facts) for table in files)
    dev, results = split_name("dev", facts), []
    for track, by_split in headlines(scores).items():
        own, split = scores[scores["track"] == track], "test" if "test" in by_split else dev
        others = pd.DataFrame(index=own["language"].unique())
        if published is not None and split == "test" and track in set(published["track"]):
            others = published[published["track"] == track].set_index("language")[list(PUBLISHED)]
        parts = [table[(table["track"] == track) & (table["split"] == split)] for table in figures]
        one_label, ends = facts.one_label and track != "b", intervals[intervals["track"] == track]
        results.append(
            TrackResults(track, one_label, dev, split, own, ends, Figures(*parts), others)
        )
    return results


def in_plain_words(results: list[TrackResults]) -> PlainWords | None:
    """From Track A, or else from where Track B gives any intensity."""
    if not results:
        return None
    first, graded = results[0], any(track.name == "b" for track in results)
    return plain_words(first.figures, first.one_label, graded, first.split == CROSS_VALIDATED)

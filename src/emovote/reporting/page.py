"""The report, as one HTML page that needs no network and runs no script; and the results chart."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from emovote.ensemble.outputs import VOTE
from emovote.reporting.caveats import left_out
from emovote.reporting.intervals import MEAN, RESAMPLES
from emovote.reporting.tables import LEFT_OUT, METRIC_NAME, by_language, by_system, of_vote

PUBLISHED = {"pai": "PAI (the winner)", "rembert_baseline": "Organisers' baseline"}
QUESTION = {"a": "Is it present?", "b": "How strongly?"}

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,  # texts, labels and languages all come from users' files
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_templates.tests["missing"] = pd.isna


@dataclass(frozen=True)
class TrackResults:
    """One track's part of what `evaluate` wrote."""

    name: str
    split: str  # test, or dev if test has no labels
    scores: pd.DataFrame
    intervals: pd.DataFrame
    published: pd.DataFrame  # by language; it has no columns unless the data is the task's

    @property
    def metric(self) -> str:
        return METRIC_NAME[self.name]

    @property
    def question(self) -> str:
        return QUESTION[self.name]

    @property
    def left_out(self) -> str:
        return left_out(self.scores).get(self.split, "")

    def means(self) -> pd.DataFrame:
        shown = self.intervals.query(f"split == {self.split!r} and language == {MEAN!r}")
        return shown.set_index("system")

    def gain(self) -> dict[Any, Any]:
        (name,) = [system for system in self.means().index if system.startswith(f"{VOTE} over ")]
        member = name.split()[-1]
        served = self.scores["language"][self.scores["system"] == member].nunique()
        return self.means().loc[name].to_dict() | {"member": member, "languages": served}

    def systems(self) -> list[dict]:
        """Best on dev first."""
        table = by_system(self.scores).query("split == 'dev'").set_index("system")
        table = table.rename(columns={"score": "dev"}).drop(columns=["track", "split"])
        table = table.join(self.means(), how="inner").sort_values("dev", ascending=False)
        return table.reset_index().to_dict("records")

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


def track_results(
    scores: pd.DataFrame, intervals: pd.DataFrame, summary: dict, published: pd.DataFrame | None
) -> list[TrackResults]:
    results = []
    for track, by_split in summary.items():
        if track == LEFT_OUT:
            continue
        own, split = scores[scores["track"] == track], "test" if "test" in by_split else "dev"
        others = pd.DataFrame(index=own["language"].unique())
        if published is not None and split == "test":
            others = published[published["track"] == track].set_index("language")[list(PUBLISHED)]
        results.append(
            TrackResults(track, split, own, intervals[intervals["track"] == track], others)
        )
    return results


def render(template: str, **content: Any) -> str:
    shared = {"published_names": PUBLISHED, "resamples": RESAMPLES, "VOTE": VOTE}
    return _templates.get_template(template).render(shared | content)

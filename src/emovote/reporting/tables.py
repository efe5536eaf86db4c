"""The summary, the Markdown tables and the plots' data, from the long table of scores."""

import html
import re

import pandas as pd

from emovote.core.tables import CROSS_LINGUAL
from emovote.ensemble.outputs import VOTE
from emovote.reporting import views
from emovote.reporting.caveats import CROSS_VALIDATED, CROSS_VALIDATION, left_out, left_out_notes
from emovote.reporting.figures import POOLED
from emovote.reporting.intervals import MEAN

METRIC_NAME = {"a": "macro-F1", "b": "Pearson's r", "c": "macro-F1"}
LEFT_OUT = "left_out"
OF_THE_CHOICE = ("accuracy", "weighted_f1")


def by_language(scores: pd.DataFrame) -> pd.DataFrame:
    """The mean over a language's own emotions, without those that have no score."""
    keys = ["track", "split", "system", "language"]
    return scores.groupby(keys, sort=False)[["score"]].mean().reset_index()


def by_system(scores: pd.DataFrame) -> pd.DataFrame:
    """The mean over the languages that a system serves, and how many those are."""
    groups = by_language(scores).groupby(["track", "split", "system"], sort=False)["score"]
    return groups.agg(score="mean", languages="size").reset_index()


def best_on_dev(scores: pd.DataFrame, track: str, members: list[str]) -> str:
    """Among those that serve the most languages, since means over others do not compare.

    Track C has no dev, so Track A's chooses among the members that can read it.
    """
    serving = set(members) & set(scores["system"][scores["track"] == track])
    own = scores[scores["track"] == ("a" if track == CROSS_LINGUAL else track)]
    systems = by_system(own[own["system"].isin(serving) & (own["split"] == "dev")])
    return str(systems.sort_values(["languages", "score"])["system"].iloc[-1])


def headlines(scores: pd.DataFrame) -> dict[str, dict[str, float]]:
    """The vote's scores by track and split. Test is there if every language has test labels."""
    vote = of_vote(by_system(scores))
    complete = vote["languages"] == vote.groupby("track")["languages"].transform("max")
    result: dict[str, dict[str, float]] = {}
    for row in vote[complete].dropna().to_dict("records"):
        result.setdefault(row["track"], {})[row["split"]] = row["score"]
    return result


def summary(scores: pd.DataFrame) -> dict[str, dict]:
    """The headlines, and the labels that they leave out, if any."""
    result: dict[str, dict] = {
        track: {split: round(score, 4) for split, score in own.items()}
        for track, own in headlines(scores).items()
    }
    for track, own in scores.groupby("track"):
        if names := left_out(own):
            result.setdefault(LEFT_OUT, {})[track] = names
    return result


def headline_means(track: str, scores: pd.DataFrame, means: pd.DataFrame) -> pd.DataFrame:
    """By the splits that have a headline: the rows of means.csv that go with it."""
    own = means[(means["track"] == track) & means["language"].isin([POOLED, MEAN])]
    own = own.drop_duplicates("split", keep="last").set_index("split")
    return own.loc[list(headlines(scores).get(track, {}))]


def choice_summary(means: pd.DataFrame, scores: pd.DataFrame) -> dict[str, dict]:
    """What one-label data adds to the summary."""
    own = headline_means("a", scores, means)
    found = {name: own[name].dropna().round(4).to_dict() for name in OF_THE_CHOICE}
    return {name: by_split for name, by_split in found.items() if by_split}


def headline_lines(track: str, scores: pd.DataFrame, means: pd.DataFrame) -> list[str]:
    """What `evaluate` prints."""
    own, found = headline_means(track, scores, means), headlines(scores).get(track, {})

    def line(name: str) -> str:
        parts = []
        for split, row in own.to_dict("index").items():
            ends = f" (95% interval {row[f'{name}_low']:z.3f} to {row[f'{name}_high']:z.3f})"
            score = row[name] if name in OF_THE_CHOICE else found[str(split)]
            parts.append(f"{split} {score:z.3f}" + ends * (split == CROSS_VALIDATED))
        return ", ".join(parts) or "none"

    metric = "pearson" if track == "b" else "f1"
    return [
        f"Track {track.upper()}, mean {METRIC_NAME[track]}: {line(metric)}",
        *(f"{views.TITLES[n]}: {line(n)}" for n in OF_THE_CHOICE if own[n].notna().any()),
        *left_out_notes(track, scores),
    ]


def plot_data(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Dev scores, since plots are for choosing between experiments."""
    dev = scores[scores["split"] == "dev"]
    by_emotion = of_vote(dev).groupby(["track", "emotion"])[["score"]].mean().reset_index()
    by_name = {
        "system": by_system(dev),
        "language": of_vote(by_language(dev)),
        "emotion": by_emotion,
    }
    plots = {}
    for name, view in by_name.items():
        bars = view["track"].str.upper() + ": " + view[name]
        bars = bars.where(view["score"].notna(), bars + " (left out)")
        plots[name] = pd.DataFrame({name: bars, "score": view["score"]})
    return plots


def markdown(scores: pd.DataFrame, means: pd.DataFrame, notes: list[str]) -> str:
    """The tables have the splits by the names that readers see."""
    crossed = (scores["split"] == CROSS_VALIDATED).any()
    dev = CROSS_VALIDATION if crossed else "Dev scores are cross-fitted."
    test = " Test scores are for reporting only." * bool((scores["split"] == "test").any())
    sections = ["# Scores", dev + test, *notes]
    for track, own in scores.groupby("track"):
        sections.append(f"## Track {str(track).upper()}: {METRIC_NAME[str(track)]}")
        systems = by_system(own)
        overview = _pivot(systems, "system", "split")
        for split, part in systems.groupby("split"):
            overview[f"{split} languages"] = part.set_index("system")["languages"].astype(str)
        sections.append(markdown_table(overview))
        sections += map(escape, left_out_notes(str(track), own))
        for split, part in own.groupby("split"):
            of_split = means[(means["track"] == track) & (means["split"] == split)]
            sections.append(f"### The vote's means over labels, {split}, with 95% intervals")
            sections.append(markdown_table(views.means_table(of_split)))
            sections.append(f"### By language and system, {split}")
            sections.append(markdown_table(_pivot(by_language(part), "language", "system")))
            sections.append(f"### The vote by language and emotion, {split}")
            sections.append(markdown_table(_pivot(of_vote(part), "language", "emotion")))
        flagged = of_vote(own[own["constant"] & own["score"].notna()])
        if len(flagged):
            cells = flagged["language"] + " " + flagged["emotion"] + " (" + flagged["split"] + ")"
            note = (
                "The gold labels or the vote never vary in these; an undefined score counts as 0:"
            )
            sections.append(f"{note} {escape(', '.join(cells))}.")
    return "\n\n".join(sections) + "\n"


def of_vote(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["system"] == VOTE]


def _pivot(table: pd.DataFrame, rows: str, columns: str) -> pd.DataFrame:
    return table.pivot_table("score", rows, columns, sort=False, dropna=False)


def markdown_table(table: pd.DataFrame) -> str:
    header = [table.index.name, *table.columns]
    rows = [header, ["---", *["---:"] * len(table.columns)], *table.itertuples(name=None)]
    return "\n".join("| " + " | ".join(map(_cell, row)) + " |" for row in rows)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:.3f}"
    return escape(str(value))


def escape(text: str) -> str:
    """Names come from users' files. An underscore inside a word means nothing to Markdown."""
    text = html.escape(" ".join(text.splitlines()), quote=False)
    return re.sub(r"[\\|\[*`~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)

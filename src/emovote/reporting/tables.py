"""The summary, the Markdown tables and the plots' data, from the long table of scores."""

import html

import pandas as pd

from emovote.ensemble.outputs import VOTE

METRIC_NAME = {"a": "macro-F1", "b": "Pearson's r"}


def by_language(scores: pd.DataFrame) -> pd.DataFrame:
    """The official score: the mean over a language's own emotions."""
    keys = ["track", "split", "system", "language"]
    return scores.groupby(keys, sort=False)[["score"]].mean().reset_index()


def by_system(scores: pd.DataFrame) -> pd.DataFrame:
    """The mean over the languages that a system serves, and how many those are."""
    groups = by_language(scores).groupby(["track", "split", "system"], sort=False)["score"]
    return groups.agg(score="mean", languages="count").reset_index()


def best_on_dev(scores: pd.DataFrame, members: list[str]) -> str:
    """Among those that serve the most languages, since means over others do not compare."""
    systems = by_system(scores[scores["system"].isin(members) & (scores["split"] == "dev")])
    return str(systems.sort_values(["languages", "score"])["system"].iloc[-1])


def summary(scores: pd.DataFrame) -> dict[str, dict[str, float]]:
    """The vote's scores. Test is left out unless every language has test labels."""
    vote = of_vote(by_system(scores))
    complete = vote["languages"] == vote.groupby("track")["languages"].transform("max")
    result: dict[str, dict[str, float]] = {}
    for row in vote[complete].to_dict("records"):
        result.setdefault(row["track"], {})[row["split"]] = round(row["score"], 4)
    return result


def plot_data(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Dev scores, since plots are for choosing between experiments."""
    dev = scores[scores["split"] == "dev"]
    by_emotion = of_vote(dev).groupby(["track", "emotion"])[["score"]].mean().reset_index()
    views = {
        "system": by_system(dev),
        "language": of_vote(by_language(dev)),
        "emotion": by_emotion,
    }
    return {
        name: pd.DataFrame(
            {name: view["track"].str.upper() + ": " + view[name], "score": view["score"]}
        )
        for name, view in views.items()
    }


def markdown(scores: pd.DataFrame) -> str:
    sections = ["# Scores", "Dev scores are cross-fitted. Test scores are for reporting only."]
    for track, own in scores.groupby("track"):
        sections.append(f"## Track {str(track).upper()}: {METRIC_NAME[str(track)]}")
        systems = by_system(own)
        overview = _pivot(systems, "system", "split")
        for split, part in systems.groupby("split"):
            overview[f"{split} languages"] = part.set_index("system")["languages"].astype(str)
        sections.append(markdown_table(overview))
        for split, part in own.groupby("split"):
            sections.append(f"### By language and system, {split}")
            sections.append(markdown_table(_pivot(by_language(part), "language", "system")))
            sections.append(f"### The vote by language and emotion, {split}")
            sections.append(markdown_table(_pivot(of_vote(part), "language", "emotion")))
        flagged = of_vote(own[own["constant"]])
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
    return table.pivot_table("score", rows, columns, sort=False)


def markdown_table(table: pd.DataFrame) -> str:
    header = [table.index.name, *table.columns]
    rows = [header, ["---", *["---:"] * len(table.columns)], *table.itertuples(name=None)]
    return "\n".join("| " + " | ".join(map(_cell, row)) + " |" for row in rows)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:.3f}"
    return escape(str(value))


def escape(text: str) -> str:
    """Emotion names come from users' files."""
    return html.escape(text, quote=False).replace("|", "\\|").replace("[", "\\[")

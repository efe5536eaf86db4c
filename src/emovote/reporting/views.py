"""The per-label figures as tables of text, for the terminal, Markdown and HTML to lay out."""

from typing import Any

import pandas as pd

from emovote.reporting.figures import BINS, POOLED, Figures
from emovote.reporting.intervals import MEAN

TITLES = {
    "pearson": "Pearson's r",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "accuracy": "Accuracy",
    "weighted_f1": "Weighted F1",
}
OVER = {POOLED: "all rows together", MEAN: "mean over languages"}
NOTHING = "-"
WIDEST_MATRIX = 20  # in labels
CONFUSIONS = 20


def with_interval(score: float, low: float, high: float) -> str:
    return NOTHING if pd.isna(score) else f"{score:z.3f} ({low:z.3f} to {high:z.3f})"


def label_table(labels: pd.DataFrame) -> pd.DataFrame:
    """Rows of `Figures.labels`, by label, with the language before it if there are several."""
    several = labels["language"].nunique() > 1
    table = pd.DataFrame(
        {
            "Language": labels["language"],
            "Label": labels["label"],
            **{
                name.capitalize(): labels[name].map("{:,}".format)
                for name in ("rows", "positives", "flagged", "right")
            },
            **_figures(labels),
            "Cut point": labels["cut_points"].fillna(""),
        }
    )
    return table.set_index("Language") if several else table.iloc[:, 1:].set_index("Label")


def means_table(means: pd.DataFrame) -> pd.DataFrame:
    table = pd.DataFrame({"Rows": means["rows"].map("{:,}".format), **_figures(means)})
    names = pd.Index(means["language"].replace(OVER), name="Mean over labels")
    return table.set_axis(names).rename(columns={"F1": "Macro-F1"})


def confusion_matrix(figures: Figures) -> pd.DataFrame:
    """A row for each gold label, and a column for each choice."""
    pairs = figures.confusion
    names = sorted({*pairs["gold"], *pairs["predicted"]})
    matrix = pairs.pivot(index="gold", columns="predicted", values="count")
    matrix = matrix.reindex(index=names, columns=names).fillna(0).astype(int)
    return matrix.rename_axis(index="Gold, then choice", columns=None)


def commonest_confusions(figures: Figures) -> pd.DataFrame:
    """For when the matrix is too wide to read."""
    pairs = figures.confusion.query("gold != predicted").nlargest(CONFUSIONS, "count")
    names = {"gold": "Commonest confusions: gold", "predicted": "Choice", "count": "Rows"}
    return pairs[list(names)].rename(columns=names).set_index(names["gold"])


def confusions(figures: Figures) -> pd.DataFrame:
    matrix = confusion_matrix(figures)
    return matrix if len(matrix) <= WIDEST_MATRIX else commonest_confusions(figures)


def legend(track: str, one_label: bool, figures: Figures) -> str:
    sentences = [
        "Positives have the label, flagged rows were given it, and right ones are both.",
        "Brackets hold 95% intervals.",
    ]
    if track == "b":
        sentences += [
            "Pearson's r counts as 0 where the model gives every row the same intensity.",
            "Precision, recall and F1 are for any intensity above 0.",
            "The cut points are the scores from which 1, 2 and 3 are given.",
        ]
    elif one_label:
        sentences.append(
            "A text gets the label that is furthest above its cut point, for how rare that is."
        )
    else:
        sentences.append("A label is given from its cut point on.")
    if track != "b" and figures.labels["cut_points"].astype(str).str.contains(" to ").any():
        sentences.append("A range of cut points is over languages.")
    if figures.labels["calibration_error"].notna().any():
        sentences.append(
            f"ECE is the expected calibration error, over {BINS} bins of equal width: how far a "
            "probability is, on average, from how often the label is there."
        )
    return " ".join(sentences)


def _figures(table: pd.DataFrame) -> dict[str, Any]:
    """Those that any row has."""
    columns: dict[str, Any] = {
        title: list(map(with_interval, table[name], table[f"{name}_low"], table[f"{name}_high"]))
        for name, title in TITLES.items()
        if name in table and table[name].notna().any()
    }
    if (errors := table["calibration_error"]).notna().any():
        columns["ECE"] = [NOTHING if pd.isna(error) else f"{error:.3f}" for error in errors]
    return columns

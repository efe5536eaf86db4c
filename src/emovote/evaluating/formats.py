"""An evaluation as tables to read, or as JSON with every figure."""

import json
import math
import textwrap
from typing import Any

import pandas as pd

from emovote.evaluating.evaluation import Evaluation
from emovote.reporting import views
from emovote.reporting.figures import COUNTS, MEANS, POOLED, RATES, Answers
from emovote.reporting.intervals import MEAN

WIDTH = 100  # of prose


def as_text(evaluation: Evaluation) -> str:
    answers, figures = evaluation.answers, evaluation.figures
    parts = [
        f"Track {answers.track.upper()}, {figures.overall()['rows']:,} rows.",
        _table(views.label_table(figures.pooled())),
        _table(views.means_table(figures.means)),
    ]
    if len(figures.confusion):
        parts.append(_table(views.confusions(figures)))
    prose = [views.legend(answers.track, answers.one_label, figures), *evaluation.notes]
    parts.append("\n".join(textwrap.fill(_printable(line), WIDTH) for line in prose))
    return "\n\n".join(parts)


def as_json(evaluation: Evaluation) -> str:
    answers, figures = evaluation.answers, evaluation.figures
    rates = [name for name in RATES if name != "pearson" or answers.track == "b"]
    over_labels = rates + [name for name in MEANS if name not in RATES and answers.one_label]
    means = {row["language"]: row for row in figures.means.to_dict("records")}
    places = answers.rows.groupby("language").indices

    def described(language: str, rows: Answers) -> dict[str, Any]:
        own, cuts = figures.labels[figures.labels["language"] == language], rows.cuts_in_use()
        labels = {
            row["label"]: {name: row[name] for name in COUNTS}
            | _figures(row, rates)
            | {"cut_points": cuts[row["label"]]}
            for row in own.to_dict("records")
        }
        mean = means[language]
        return {"rows": mean["rows"], "mean": _figures(mean, over_labels), "labels": labels}

    result = {"track": answers.track, **described(POOLED, answers)}
    if MEAN in means:
        result["mean_over_languages"] = _figures(means[MEAN], over_labels)
        result["languages"] = {
            language: described(language, answers.take(places[language]))
            for language in means
            if language in places
        }
    if answers.one_label:
        result["confusion"] = views.confusion_matrix(figures).to_dict("index")
    result |= {"not_scored": evaluation.unscored, "notes": evaluation.notes}
    return json.dumps(_plain(result), indent=2, ensure_ascii=False, allow_nan=False)


def _figures(row: dict, names: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name in names:
        ends = None if pd.isna(row[name]) else [row[f"{name}_low"], row[f"{name}_high"]]
        found |= {name: row[name], f"{name}_interval": ends}
    return found | {"calibration_error": row["calibration_error"]}


def _plain(value: Any) -> Any:
    """JSON has no NaN, for what is undefined, and no infinity, for a cut point out of reach."""
    if isinstance(value, dict):
        return {key: _plain(own) for key, own in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, float):
        return round(value, 6) if math.isfinite(value) else None
    return value


def _table(table: pd.DataFrame) -> str:
    rows = [[table.index.name, *table.columns], *table.itertuples(name=None)]
    cells = [[_printable(str(cell)) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in cells
    )


def _printable(text: str) -> str:
    """A name from a file may hold a terminal's control codes."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)

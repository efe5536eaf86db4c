"""A comparison as Markdown or LaTeX, for reading, or as CSV, with every parameter and figure."""

import re
from typing import Any

import pandas as pd

from emovote.comparing.comparison import ENDS, FIGURES, Comparison
from emovote.comparing.runs import Value
from emovote.comparing.variants import Variant
from emovote.data.formats.formulas import FORMULA
from emovote.reporting.intervals import MEAN
from emovote.reporting.tables import METRIC_NAME, escape
from emovote.runtime.progress import note

MOST_PARAMETERS = 4  # in a row
LONGEST_VALUE = 40
NUMBERS = 4  # the last columns, which are set to the right
LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After a row's end, LaTeX would take these for its options.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


def markdown(comparison: Comparison) -> str:
    rows = [[escape(cell) for cell in row] for row in _cells(comparison)]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    words = len(widths) - NUMBERS
    rows.insert(1, ["-" * (w - 1) + ("-" if i < words else ":") for i, w in enumerate(widths)])
    lines = [
        " | ".join(
            cell.ljust(widths[i]) if i < words else cell.rjust(widths[i])
            for i, cell in enumerate(row)
        )
        for row in rows
    ]
    table = "\n".join(f"| {line} |" for line in lines)
    return "\n\n".join([table, *map(escape, _legend(comparison))]) + "\n"


def latex(comparison: Comparison) -> str:
    header, *rows = ([_latex(cell) for cell in row] for row in _cells(comparison))
    lines = [
        r"% Needs \usepackage{booktabs}.",
        *(f"% {' '.join(line.split())}" for line in _legend(comparison)),
        rf"\begin{{tabular}}{{{'l' * (len(header) - NUMBERS)}{'r' * NUMBERS}}}",
        r"\toprule",
        " & ".join(header) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def csv(comparison: Comparison) -> str:
    for line in comparison.notes:
        note(line)
    variants = pd.DataFrame(
        {
            "run": own.name,
            "baseline": own is comparison.variants[0],
            **{key: _words(value) for key, value in own.parameters.items()},
            "seeds": " ".join(own.seeds),
            "runs": " ".join(run.name for run in own.runs),
        }
        for own in comparison.variants
    )
    variants = variants[[*variants.columns.drop(["seeds", "runs"]), "seeds", "runs"]]
    table = variants.join(comparison.table.set_index("variant"), how="inner").map(_no_formula)
    return table.to_csv(index=False, float_format="{:z.4f}".format, lineterminator="\n")


WRITERS = {"markdown": markdown, "csv": csv, "latex": latex}


def _cells(comparison: Comparison) -> list[list[str]]:
    """The header and the rows. A column that would say the same in every row is left out."""
    table, baseline = comparison.table, comparison.variants[0]
    keys = [key for key in ("track", "split", "language") if table[key].nunique() > 1]
    score = "Score" if "split" in keys else str(min(table["split"], default="dev")).capitalize()
    rows = [
        ["Run", "Parameters", *map(str.title, keys), "Seeds", score, "Difference", "95% interval"]
    ]
    for place, own in table.groupby("variant"):
        variant = comparison.variants[int(str(place))]
        name = variant.name + " (baseline)" * (variant is baseline)
        first, seeds = [name, _parameters(variant, baseline)], str(len(variant.runs))
        for row in own.assign(track=own["track"].str.upper()).to_dict("records"):
            where = ["mean" if row[key] == MEAN else row[key] for key in keys]
            rows.append([*first, *where, seeds, *_figures(row)])
            first, seeds = ["", ""], ""
    return rows


def _figures(row: dict) -> list[str]:
    mean, spread, difference, low, high = (row[name] for name in FIGURES)
    score = f"{mean:z.3f}" + ("" if pd.isna(spread) else f" ± {spread:.3f}")
    if pd.notna(row.get(ENDS[0])):
        score += " ({:z.3f} to {:z.3f})".format(*(row[name] for name in ENDS))
    if pd.isna(difference):
        return [score, "", ""]
    return [score, f"{difference:+z.3f}", f"{low:+z.3f} to {high:+z.3f}"]


def _parameters(variant: Variant, baseline: Variant) -> str:
    """The baseline's own values, and what another variant changes."""
    changes = []
    for key, value in variant.parameters.items():
        before = None if variant is baseline else baseline.parameters.get(key)
        if isinstance(value, tuple) and isinstance(before, tuple) and value != before:
            steps = [f"+{own}" for own in value if own not in before]
            steps += [f"-{own}" for own in before if own not in value]
            # Whichever is shorter: the change to a list, or the list.
            if 0 < len(steps) < len(value):
                changes.append(f"{key}: {_shortened(' '.join(steps))}")
                continue
        if value != before:
            changes.append(f"{key}={_shortened(_words(value))}")
    more = len(changes) - MOST_PARAMETERS
    return "; ".join(changes[:MOST_PARAMETERS] + [f"and {more} more"] * (more > 0))


def _words(value: Value) -> str:
    return (",".join(value) or "none") if isinstance(value, tuple) else value


def _shortened(text: str) -> str:
    """In the middle, since a model's name ends in its revision."""
    half = LONGEST_VALUE // 2
    return text if len(text) <= LONGEST_VALUE + 3 else f"{text[:half]}...{text[-half:]}"


def _legend(comparison: Comparison) -> list[str]:
    tracks = sorted(set(comparison.table["track"]))
    metrics = " and ".join(f"{METRIC_NAME[track]} (Track {track.upper()})" for track in tracks)
    several = any(len(variant.runs) > 1 for variant in comparison.variants)
    spread = ", as the mean ± standard deviation over seeds" if several else ""
    ends = " Brackets hold a score's own 95% interval." * (ENDS[0] in comparison.table)
    return [f"The vote's {metrics}{spread}.{ends}", *comparison.notes]


def _latex(cell: str) -> str:
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", " ".join(cell.split()).translate(LATEX))


def _no_formula(cell: Any) -> Any:
    """A spreadsheet would run a name or a value that begins like a formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell

"""A model's quality in words that need no knowledge of metrics, for the report and the card."""

from dataclasses import dataclass

import pandas as pd

from emovote.reporting.figures import Figures
from emovote.reporting.views import NOTHING

THIN = 20  # with fewer positives, a label's share of misses is unsure by about 20 in 100
MOST_NAMED = 30


@dataclass(frozen=True)
class PlainWords:
    paragraphs: list[str]
    table: pd.DataFrame


def plain_words(
    figures: Figures, one_label: bool, graded: bool, cross_validated: bool
) -> PlainWords:
    """`cross_validated` is about these figures, which a test split of the user's own is not."""
    labels, overall = figures.pooled(), figures.overall()
    task = "gives it exactly one of these labels" if one_label else "flags the labels that apply"
    does = f"This model reads a text and {task}: {_listed(labels['label'].tolist())}."
    if graded:
        does += " It can also say how strongly, from 0 to 3."
    checked = f"It was checked on {overall['rows']:,} texts that it had not learnt from."
    if cross_validated:
        checked = (
            f"With only {overall['rows']:,} labelled texts, none could be set aside, so it was "
            "cross-validated: each text was judged by a version that had not learnt from it."
        )

    right, flagged, positives = (labels[name].sum() for name in ("right", "flagged", "positives"))
    if one_label:
        chosen = _of_100(*(overall[f"accuracy{end}"] for end in ("", "_low", "_high")))
        quality = f"Of 100 such texts, it gives the right label to about {chosen}."
    elif flagged and positives:
        quality = (
            f"Of 100 flags that it raises, about {100 * right / flagged:.0f} are right. Of 100 "
            f"that it should raise, it misses about {100 * (1 - right / positives):.0f}."
        )
    else:
        quality = "It flagged none of them." if positives else "None of them has a label."
    unsure = "Brackets give the likely range. On other kinds of text, expect it to do worse."

    few = labels[labels["positives"] < THIN]
    trust = f"Every label was checked on at least {THIN} texts that have it."
    if len(few):
        names = _listed([f"{own.label} ({own.positives})" for own in few.itertuples()])
        trust = (
            f"Too thin to trust, since under {THIN} of those texts have them: {names}. "
            "Label more such texts before you rely on these."
        )
    table = {
        "Of 100 texts that it flags, right": list(
            map(_of_100, labels["precision"], labels["precision_low"], labels["precision_high"])
        ),
        "Of 100 texts that have it, missed": list(
            map(_of_100, 1 - labels["recall"], 1 - labels["recall_high"], 1 - labels["recall_low"])
        ),
        "Texts that have it": [
            f"{count:,}" + " (too few)" * (count < THIN) for count in labels["positives"]
        ],
    }
    return PlainWords(
        [does, f"{checked} {quality} {unsure}", trust],
        pd.DataFrame(table, index=pd.Index(labels["label"], name="Label")),
    )


def _of_100(share: float, low: float, high: float) -> str:
    return NOTHING if pd.isna(share) else f"{100 * share:.0f} ({100 * low:.0f} to {100 * high:.0f})"


def _listed(names: list[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + f" and {more:,} more" * (more > 0)

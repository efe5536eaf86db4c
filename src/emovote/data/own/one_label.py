"""Tables in which every text has exactly one label."""

import pandas as pd

from emovote.runtime.errors import EmovoteError


def has_one_label(rows: pd.DataFrame, values: pd.DataFrame, required: bool) -> bool:
    """Of labelled rows. A lone column of yes and no is no choice among labels."""
    if values.shape[1] < 2:
        if required:
            raise EmovoteError("data.table.one_label needs two or more labels. Set it to false.")
        return False
    others = values.index[(values > 0).sum(axis=1) != 1]
    if required and len(others):
        row, names = rows.loc[others[0]], values.columns[values.loc[others[0]] > 0]
        raise EmovoteError(
            f"{row['file']}, {row['unit']} {row['number']}: the text has "
            f"{' and '.join(names) or 'no label'}, but data.table.one_label says that each has "
            f"exactly one (texts that do not: {len(others):,}). Give each one label, on all of "
            "its rows, or set data.table.one_label to false in params.yaml."
        )
    return not len(others)

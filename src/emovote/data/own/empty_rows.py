"""Rows with nothing in their label cells: neutral texts, or ones that nobody has labelled yet."""

import numpy as np
import pandas as pd

from emovote.data.formats.table import Table
from emovote.data.own.layout import TableSettings, option
from emovote.runtime.errors import EmovoteError

LEAST_BLOCK = 10
CHANCE = 1e-4  # that scattered neutral texts make so long a block


def are_empty(cells: pd.DataFrame) -> pd.Series:
    return cells.isin(["", "[]", "()", "{}", "set()", '{"choices": []}']).all(axis=1)


def settle_empty_rows(
    values: pd.DataFrame, empty: pd.Series, texts: pd.Series, settings: TableSettings, table: Table
) -> pd.DataFrame:
    """By `empty_rows`. Without it they stay as they were read, unless a block would be noes."""
    empty = empty[texts != ""]
    if not empty.any():
        return values
    run = (empty != empty.shift()).cumsum()
    in_block = empty & _is_long(run, empty, texts[empty.index])
    if not settings.empty_rows:
        noes = run[in_block & values.loc[empty.index].notna().any(axis=1)]
        if len(noes):
            raise EmovoteError(
                f"{table.where(noes.index[0])}: {(noes == noes.iloc[0]).sum():,} rows on end have "
                f"no label, as in a half-finished export. Give {option('empty_rows', 'unfinished')}"
                " if nobody has labelled that block yet; unlabelled if that goes for every empty "
                "row; or neutral if none of the labels applies to them."
            )
        return values
    unknown = {
        "neutral": empty & False,
        "unfinished": in_block | (run == run.iloc[-1]),
        "unlabelled": empty,
    }[settings.empty_rows]
    values.loc[empty.index[empty]] = 0
    values.loc[empty.index[empty & unknown]] = np.nan
    return values


def _is_long(run: pd.Series, empty: pd.Series, texts: pd.Series) -> pd.Series:
    """Longer than chance makes a run, at the share of empty rows in the rest of the file."""
    rows = run.map(run.value_counts())
    length = texts.groupby(run).transform("nunique")
    share = ((empty.sum() - rows + 1) / (len(empty) - rows + 2)).clip(0, 1)
    return (length >= LEAST_BLOCK) & (len(empty) * share**length < CHANCE)

"""The level "" that R's `read.csv` makes of empty cells, which other readers make gaps."""

import os
from collections.abc import Iterable
from typing import Any

import pandas as pd

from stattree.data.predictors import Predictor
from stattree.data.read import as_frame
from stattree.data.reading_log import reading_log
from stattree.data.syntax import columns_of
from stattree.errors import DataError


def restore_blanks(frame: pd.DataFrame, data: Any, factors: Iterable[Predictor]) -> pd.DataFrame:
    """`frame`, which came from `data`, with "" for the empty cells of factors with that level."""
    read = [columns_of(factor.expression) for factor in factors if "" in factor.levels]
    names = dict.fromkeys(columns[0] for columns in read if len(columns) == 1)
    restored = {
        name: _restored(frame, data, name)
        for name in names
        if name in frame.columns and frame[name].hasnans and not _has_blank(frame[name])
    }
    return frame.assign(**restored) if restored else frame


def _has_blank(column: "pd.Series[Any]") -> bool:
    return "" in (column.cat.categories if column.dtype == "category" else column.dropna().unique())


def _restored(frame: pd.DataFrame, data: Any, name: str) -> "pd.Series[Any]":
    column, log = frame[name], reading_log(frame)
    spelt_out = sum(log.gaps.get(name, {}).values())
    has_no_blanks = len(frame) == log.rows_read and spelt_out == column.isna().sum()
    if has_no_blanks or log.layout.format in ("r", "parquet"):
        return column
    if not spelt_out:
        is_factor = column.dtype == "category"
        return (column.cat.add_categories("") if is_factor else column.astype(object)).fillna("")
    if isinstance(data, str | os.PathLike) and os.path.isfile(data):
        return as_frame(data, exact_levels=True)[name]
    raise DataError(
        f"R's model takes an empty cell of {name!r} for a level and NA for a gap, but both were "
        "read as gaps. Read the file with exact_levels=True (--exact-levels)."
    )

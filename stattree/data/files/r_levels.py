"""Levels that R's `read.csv` keeps and `read_table` tidies away: "" and variant spellings."""

import os
from collections.abc import Iterable
from typing import Any

import pandas as pd

from stattree.data.files.read import as_frame
from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import columns_of
from stattree.data.reading_log import reading_log
from stattree.data.vectors import on_clock
from stattree.errors import DataError


def restore_levels(frame: pd.DataFrame, data: Any, factors: Iterable[Predictor]) -> pd.DataFrame:
    """`frame`, which came from `data`, with the levels that an R model's factors have.

    R cuts a time at an instant, so zoned times are put on the clock of UTC.
    """
    log = reading_log(frame)
    restored: dict[str, Any] = {}
    lost: dict[str, str] = {}
    for factor in factors:
        for name in log.labels.keys() & set(columns_of(factor.expression)):
            if not set(factor.levels) & set(log.labels[name].values()):
                lost[name] = "holds codes, which were read as their labels"
        name, *others = columns_of(factor.expression) if factor.levels else ("", "")
        if others or name not in frame.columns:
            continue
        column, merged = frame[name], log.merged.get(name, {})
        if spellings := sorted(merged.keys() & set(factor.levels)):
            lost[name] = (
                f"has the level {spellings[0]!r}, which was read as {merged[spellings[0]]!r}"
            )
        elif (
            "" in factor.levels and log.layout.format not in ("r", "parquet") and _may_hide(column)
        ):
            spelt_out = sum(log.gaps.get(name, {}).values())
            if not spelt_out:
                restored[name] = column.astype(object).fillna("")
            elif (len(frame), column.isna().sum()) != (log.rows_read, spelt_out):
                lost[name] = "has a level for empty cells, which were read as gaps just as NA was"
    if lost and isinstance(data, str | os.PathLike) and os.path.isfile(data):
        # Read afresh, so that the table's log no longer tells of what was lost.
        return on_clock(as_frame(data, exact_levels=True), "UTC")
    if lost:
        name, reason = lost.popitem()
        raise DataError(
            f"In R's model {name!r} {reason}. "
            "Read the file with exact_levels=True (--exact-levels)."
        )
    return on_clock(frame.assign(**restored) if restored else frame, "UTC")


def _may_hide(column: "pd.Series[Any]") -> bool:
    """Whether a column's gaps may be empty cells: it has gaps, and no level for those."""
    if not column.hasnans:
        return False
    is_factor = column.dtype == "category"
    return "" not in (column.cat.categories if is_factor else column.dropna().unique())

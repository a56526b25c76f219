"""Columns that are written as a program writes them, and so need no study."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stattree.data.files.cells import readable
from stattree.data.files.dates import scan_dates
from stattree.data.files.numbers import CODE, scan_numbers
from stattree.data.limits import MAX_LEVELS

_SAMPLE = 1_000
_WHOLE = re.compile(r"-?\d+", re.ASCII)
_DECIMAL = re.compile(r"-?\d*\.?\d+([eE][+-]?\d+)?", re.ASCII)
_MAYBE_GROUPED = re.compile(r"-?([1-9]\d{0,2}\.\d{3}|\d+)", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?", re.ASCII)
_LARGEST_WHOLE = 10**15


def read_plain(cells: pa.ChunkedArray) -> "tuple[pd.Series[Any], str | None] | None":
    """The column, and the decimal mark if it proves one. None if the column is not plain."""
    sample = set(cells.slice(0, _SAMPLE).drop_null().unique().to_pylist())
    if " " in sample:
        sample.remove(" ")
        cells = pc.if_else(pc.equal(cells, " "), None, cells)
    if not sample:
        return None
    try:
        if all(map(_ISO_DATE.fullmatch, sample)):
            return _as_series(cells.cast(pa.timestamp("us"))), None
        if all(map(_WHOLE.fullmatch, sample)):
            values, mark = cells.cast(pa.int64()), None
        elif all(map(_DECIMAL.fullmatch, sample)) and not all(
            map(_MAYBE_GROUPED.fullmatch, sample)
        ):
            values, mark = cells.cast(pa.float64()), "."
        else:
            return None
    except pa.ArrowInvalid:
        return None
    column = _as_series(values)
    numbers = column.to_numpy()
    size = max(-float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers)))
    if mark:
        return (column, mark) if size < np.inf else None
    if size >= _LARGEST_WHOLE or any(map(_has_leading_zero, cells.chunks)):
        return None
    return column, None


def _as_series(values: pa.ChunkedArray) -> "pd.Series[Any]":
    # A view of Arrow's memory is read-only, and users edit their tables.
    return pd.Series(np.require(values.to_numpy(), requirements="W"), copy=False)


def _has_leading_zero(cells: pa.Array) -> bool:
    """Looks at Arrow's buffers, since its own text functions take longer than the parsing."""
    cells = cells.cast(pa.string())
    _, offsets, text = cells.buffers()
    starts = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    if starts[0] == starts[-1]:
        return False
    firsts = np.frombuffer(text, np.uint8).take(starts[:-1], mode="clip")
    return bool(((firsts == ord("0")) & (np.diff(starts) > 1)).any())


def is_identifier(cells: pa.ChunkedArray) -> bool:
    """Whether a long column starts with codes, such as P00123, that are nearly all different."""
    if len(cells) <= MAX_LEVELS:
        return False
    sample = cells.slice(0, _SAMPLE).drop_null().unique().cast(pa.string())
    if len(sample) < 0.9 * _SAMPLE:
        return False
    if pc.all(pc.match_substring_regex(sample, CODE)).as_py():
        return True
    is_figure = readable(scan_numbers(sample).readings) | readable(scan_dates(sample))
    return not is_figure.any()

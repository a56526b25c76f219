"""Columns that are written as a program writes them, and so need no study."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stattree.data.limits import MAX_LEVELS

_SAMPLE = 1_000
_WHOLE = re.compile(r"-?\d+", re.ASCII)
_DECIMAL = re.compile(r"-?\d*\.?\d+([eE][+-]?\d+)?", re.ASCII)
_MAYBE_GROUPED = re.compile(r"-?([1-9]\d{0,2}\.\d{3}|\d+)", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?", re.ASCII)
_LONGEST_WHOLE = 10**15


def read_plain(cells: pa.ChunkedArray) -> "tuple[pd.Series[Any], str | None] | None":
    """The column, and the decimal mark if it proves one. None if the column is not plain."""
    sample = set(cells.slice(0, _SAMPLE).drop_null().to_pylist())
    if not sample:
        return None
    try:
        if all(map(_ISO_DATE.fullmatch, sample)):
            return cells.cast(pa.timestamp("us")).to_pandas(), None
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
    numbers = np.array(values)
    is_ordinary = np.abs(numbers) < (np.inf if mark else _LONGEST_WHOLE)
    if np.count_nonzero(is_ordinary) + values.null_count < len(numbers):
        return None
    if not mark and _has_leading_zero(cells):
        return None
    return pd.Series(numbers, copy=False), mark


def _has_leading_zero(cells: pa.ChunkedArray) -> bool:
    is_long = pc.greater(pc.binary_length(cells), 1)
    return bool(pc.any(pc.and_(is_long, pc.starts_with(cells, "0"))).as_py())


def is_identifier(cells: pa.ChunkedArray) -> bool:
    """Whether a long column starts with codes, such as P00123, that are nearly all different."""
    if len(cells) <= MAX_LEVELS:
        return False
    sample = cells.slice(0, _SAMPLE)
    are_codes = pc.all(pc.match_substring_regex(sample, r"^[A-Za-z][\w-]*$|^0\d+$")).as_py()
    return bool(are_codes) and len(sample.unique()) > 0.9 * _SAMPLE

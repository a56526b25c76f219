"""Objects, data frames and calls from .rds and .RData files. Nothing in a file is ever run."""

import codecs
import re
from typing import Any

import numpy as np
import pandas as pd

from stattree.data.files.r_stream import NULL, RObject, RStream
from stattree.data.files.sources import FileSource, guess_encoding, load, name_of
from stattree.data.formulas.syntax import Call, Column, Expression, Number, Text
from stattree.data.labels import MISSING
from stattree.data.limits import MAX_COLUMNS
from stattree.data.vectors import SECONDS_A_DAY, Vector, labelled, to_series
from stattree.errors import DataError

__all__ = [
    "NULL",
    "RObject",
    "is_r_file",
    "parse_r_file",
    "read_r_file",
    "to_expression",
    "to_frame",
]

_START = re.compile(
    rb"(RD[ABX][23]\r?\n)?(X\n\0\0\0[\2\3]|B\n[\2\3]\0\0\0|A\r?\n[23]\r?\n\d{6}\r?\n)"
)


def is_r_file(content: bytes) -> bool:
    return _START.match(content) is not None


def read_r_file(source: FileSource, *, encoding: str | None = None) -> dict[str, RObject]:
    """The objects of a workspace by name. The one object of an .rds file has the name ""."""
    return parse_r_file(load(source), name_of(source), encoding)


def parse_r_file(content: bytes, name: str, encoding: str | None) -> dict[str, RObject]:
    """`read_r_file` for unpacked bytes."""
    start = _START.match(content)
    if start is None:
        raise DataError(f"{name} is not a file that R's saveRDS() or save() wrote.")
    try:
        stream = RStream(content, start.start(2))
        found = stream.read()
        if stream.unmarked and (native := encoding or _native_encoding(stream)) != "utf-8":
            found = RStream(content, start.start(2), native).read()
        return dict(zip(found.names, found.value, strict=True)) if start[1] else {"": found}
    except RStream.MALFORMED as error:
        raise DataError(f"{name} is damaged or cut short, so R's objects are lost.") from error


def _native_encoding(stream: RStream) -> str:
    """R before 3.6, and R in the C locale, do not say how their text is encoded."""
    if stream.native_encoding in ("", "ANSI_X3.4-1968", "US-ASCII"):
        return guess_encoding(b"\n".join(stream.unmarked))
    return codecs.lookup(stream.native_encoding).name


def to_expression(code: RObject) -> Expression:
    """A call, symbol or constant as a tree that `r_source` writes out.

    A value with no short spelling, as `do.call()` leaves in a call, becomes the name `...`.
    """
    if code.type == "symbol":
        return Column(code.value)
    if code.type == "call":
        head, *arguments = code.value
        if head.type == "call" and head.value[0].value in ("::", ":::"):
            head = head.value[-1]
        names = code.names[1:]
        return Call(
            head.value if head.type == "symbol" else "...",
            tuple(map(to_expression, arguments)),
            tuple(names) if any(names) else (),
        )
    if code.type in ("null", "list", "skipped") or len(code.value) > 100:
        return Column("NULL" if code.type == "null" else "...")
    constants = tuple(_constant(value, code.type) for value in code.value)
    return constants[0] if len(constants) == 1 else Call("c", constants)


def _constant(value: Any, r_type: str) -> Expression:
    if pd.isna(value):
        return Call("NA")
    if r_type == "logical":
        return Call("TRUE" if value else "FALSE")
    return Text(value) if r_type == "character" else Number(float(value))


def to_frame(table: RObject) -> pd.DataFrame:
    """A data frame with its factor order and dates, and without its row names.

    A matrix column becomes `name.1`, `name.2` and so on. List columns are left out.
    """
    columns: list[pd.Series[Any]] = []
    try:
        for name, column in zip(table.names, table.value, strict=True):
            if column.type not in ("logical", "integer", "double", "character"):
                continue
            shape = column.attribute("dim").value
            width = int(shape[1]) if len(shape) == 2 else 1
            if len(columns) + width > MAX_COLUMNS:
                raise ValueError(f"it has more than {MAX_COLUMNS:,} columns")
            series, height = _to_series(column), len(column.value) // max(width, 1)
            columns += [
                series.iloc[part * height : (part + 1) * height]
                .reset_index(drop=True)
                .rename(name if width == 1 else f"{name}.{part + 1}")
                for part in range(width)
            ]
        if len({len(column) for column in columns}) != 1:
            raise ValueError("it has no columns of one length")
    except RStream.MALFORMED as error:
        raise DataError(f"The R data frame cannot be read: {error}.") from error
    return pd.concat(columns, axis=1)


def _to_series(column: RObject) -> "pd.Series[Any]":
    values, classes = column.value, column.classes
    if column.type == "character":
        return pd.Series(values, dtype=str)
    index, is_gap = pd.RangeIndex(len(values)), np.isnan(values)
    if "factor" in classes:
        codes = np.where(is_gap, MISSING, values - 1).astype(np.int32)
        levels = column.attribute("levels").strings
        factor = labelled("ordered" if "ordered" in classes else "factor", codes, levels)
        return to_series(factor, index)
    if "Date" in classes or "POSIXct" in classes:
        seconds = values * SECONDS_A_DAY if "Date" in classes else values
        return to_series(Vector("datetime", seconds), index)
    if "integer64" in classes:
        whole = values.view(np.int64)
        return pd.Series(np.where(whole == np.iinfo(np.int64).min, np.nan, whole))
    if column.type == "logical":
        return pd.Series(values == 1) if not is_gap.any() else pd.Series(values, dtype="boolean")
    is_whole = column.type == "integer"
    return pd.Series(values, dtype=("Int64" if is_gap.any() else "int64") if is_whole else None)

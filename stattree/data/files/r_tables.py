"""R's data frames as DataFrames. A column that cannot be read is named, never just dropped."""

import time
import zoneinfo
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from dateutil import tz
from numpy.typing import NDArray

from stattree.data.files.r_stream import RObject, RStream
from stattree.data.files.stored import Codebook, StoredTable
from stattree.data.labels import MISSING
from stattree.data.limits import LARGEST_EXACT, MAX_COLUMNS
from stattree.data.vectors import SECONDS_A_DAY, TEXT, Vector, labelled, to_series
from stattree.errors import DataError

_VECTORS = ("logical", "integer", "double", "character")
_NA_INTEGER64 = np.iinfo(np.int64).min


def to_table(table: RObject) -> StoredTable:
    """A data frame with its factor order, dates and labels, and without its row names.

    A matrix column becomes `name.1`, `name.2` and so on, and a data frame in a column `name.a`.
    """
    found = StoredTable(pd.DataFrame())
    columns: list[pd.Series[Any]] = []
    try:
        for name, column in _flattened(table):
            if (series := _to_series(column)) is None:
                found.unreadable.append(name)
                continue
            shape = column.attribute("dim").value
            width = int(shape[1]) if len(shape) == 2 else 1
            if len(columns) + width > MAX_COLUMNS:
                raise ValueError(f"it has more than {MAX_COLUMNS:,} columns")
            height = len(series) // max(width, 1)
            columns += [
                series.iloc[part * height : (part + 1) * height]
                .reset_index(drop=True)
                .rename(name if width == 1 else f"{name}.{part + 1}")
                for part in range(width)
            ]
            if codebook := _codebook(column):
                found.codebooks[name] = codebook
            if isinstance(series.dtype, pd.DatetimeTZDtype) and not _zone_name(column):
                found.zones[name] = time.tzname[0]
        if len({len(column) for column in columns}) != 1:
            raise ValueError("it has no columns of one length")
    except RStream.MALFORMED as error:
        raise DataError(f"The R data frame cannot be read: {error}.") from error
    found.frame = pd.concat(columns, axis=1)
    return found


def _flattened(table: RObject, prefix: str = "") -> Iterator[tuple[str, RObject]]:
    if table.type != "list":
        raise ValueError("it is not a list of columns")
    for name, column in zip(table.names, table.value, strict=True):
        if "data.frame" in column.classes:
            yield from _flattened(column, f"{prefix}{name}.")
        else:
            yield prefix + name, column


def _to_series(column: RObject) -> "pd.Series[Any] | None":
    values, classes = column.value, column.classes
    if "POSIXlt" in classes:
        return _from_clock_parts(column)
    if column.type not in _VECTORS:
        return None
    if column.type == "character":
        return pd.Series(values, dtype=TEXT)
    if "integer64" in classes:
        return _from_integer64(column)
    index, is_gap = pd.RangeIndex(len(values)), np.isnan(values)
    if "factor" in classes:
        levels = column.attribute("levels").strings
        if ((values < 1) | (values > len(levels))).any():
            raise ValueError("a factor has codes without levels")
        codes = np.where(is_gap, MISSING, values - 1).astype(np.int32)
        factor = labelled("ordered" if "ordered" in classes else "factor", codes, levels)
        return to_series(factor, index)
    if "Date" in classes:
        return to_series(Vector("date", values), index)
    if "POSIXct" in classes:
        return _in_zone(to_series(Vector("datetime", values), index), _zone_name(column))
    if column.type == "logical":
        truth = pd.arrays.BooleanArray(values == 1, is_gap)
        return pd.Series(truth, dtype="boolean" if is_gap.any() else bool)
    is_whole = column.type == "integer"
    return pd.Series(values, dtype=("Int64" if is_gap.any() else "int64") if is_whole else None)


def _from_integer64(column: RObject) -> "pd.Series[Any] | None":
    """bit64 keeps each integer in the bits of a double, and a negative one spells a NaN."""
    if column.bits is None and np.isnan(column.value).any():
        return None  # Saved as text, in which R writes every NaN alike.
    whole = (column.value.view(np.int64) if column.bits is None else column.bits).astype(np.int64)
    is_gap = whole == _NA_INTEGER64
    if not is_gap.any():
        return pd.Series(whole)
    if np.abs(whole[~is_gap]).max(initial=0) > LARGEST_EXACT:
        return pd.Series(pd.arrays.IntegerArray(whole, is_gap))
    return pd.Series(np.where(is_gap, np.nan, whole))


def _zone_name(column: RObject) -> str:
    return next(iter(column.attribute("tzone").strings), "")


def _in_zone(instants: "pd.Series[Any]", name: str) -> "pd.Series[Any]":
    """Times on the clock on which R shows them. With no zone named, that is the computer's."""
    if name in ("UTC", "GMT") or not (name or time.timezone or time.daylight):
        return instants
    try:
        zone = zoneinfo.ZoneInfo(name) if name else tz.gettz()
    except (LookupError, ValueError, OSError):
        raise ValueError(f"its time zone {name!r} is unknown") from None
    zoned: pd.Series[Any] = instants.dt.tz_localize("UTC").dt.tz_convert(zone)
    return zoned


def _from_clock_parts(column: RObject) -> "pd.Series[Any]":
    """POSIXlt holds the clock's own reading, with years from 1900 and months from 0."""
    parts: list[NDArray[np.float64]] = [
        np.asarray(column.get(name).value, dtype=np.float64)
        for name in ("year", "mon", "mday", "hour", "min", "sec")
    ]
    year, month, day, hour, minute, second = np.broadcast_arrays(*parts)
    months = np.nan_to_num(12 * (year - 70) + month).clip(-1e6, 1e6).astype(np.int64)
    days = months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64) + day - 1
    seconds = days * SECONDS_A_DAY + 3600 * hour + 60 * minute + second
    seconds = np.where(np.isnan(year + month), np.nan, seconds)
    return to_series(Vector("datetime", seconds), pd.RangeIndex(len(seconds)))


def _codebook(column: RObject) -> Codebook | None:
    """The value labels and user-missing codes that haven keeps in a column's attributes."""
    if not {"haven_labelled", "labelled"} & set(column.classes):
        return None
    labels, codes, ends = (column.attribute(name) for name in ("labels", "na_values", "na_range"))
    if any(part.type not in (column.type, "integer", "double", "null") for part in (codes, ends)):
        raise ValueError("a column's missing codes are not of its own type")
    missing = [(code, code) for code in codes.value]
    missing += [(ends.value[0], ends.value[1])] if len(ends.value) else []
    named = zip(labels.value if labels.type in _VECTORS else (), labels.names, strict=False)
    return Codebook({code: label for code, label in named if not pd.isna(code)}, missing)

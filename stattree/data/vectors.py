"""Columns with R's types, whatever pandas dtype held them."""

import datetime
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray

from stattree.data.collation import sort_levels
from stattree.data.labels import MISSING, label_of, number_label
from stattree.data.limits import LARGEST_EXACT, MAX_LEVELS
from stattree.errors import DataError
from stattree.messages import say

Kind = Literal["numeric", "logical", "date", "datetime", "factor", "ordered", "text"]
SECONDS_A_DAY = 86_400
TEXT = pd.StringDtype("pyarrow", np.nan)
"""The dtype of text in pandas 3, which pandas 2.3 has but does not choose by itself."""

_DESCRIPTIONS = {
    "numeric": say("numbers"),
    "logical": say("true/false values"),
    "date": say("dates"),
    "datetime": say("dates with times"),
    "factor": say("categories"),
    "ordered": say("ordered categories"),
    "text": say("text"),
}
_ZONE = re.compile(r"(?<=\d)([ T]\d\d:[\d:.]+) ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)$")
_OBJECT_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")


@dataclass(frozen=True, slots=True)
class Vector:
    """Float64 values with NaN for gaps or, for text and factors, int32 codes into `levels`.

    Dates are days and datetimes are seconds since 1970, on the column's own clock. A constant has
    one value. The levels of text are in no particular order. Text that `is_integer` holds whole
    numbers that are too long for floats, such as 64-bit keys.
    """

    kind: Kind
    values: NDArray[Any]
    levels: tuple[str, ...] = ()
    is_integer: bool = False  # R labels the integer 100000 in full, but the double as 1e+05.
    is_constant: bool = False

    @property
    def has_levels(self) -> bool:
        return self.kind in ("factor", "ordered", "text")

    @property
    def is_time(self) -> bool:
        return self.kind in ("date", "datetime")

    @property
    def missing(self) -> NDArray[np.bool_]:
        gaps: NDArray[np.bool_] = self.values < 0 if self.has_levels else np.isnan(self.values)
        return gaps

    def take(self, positions: NDArray[np.intp]) -> "Vector":
        return replace(self, values=self.values[positions])

    def per_level(self, table: Sequence[float] | NDArray[Any], gap: float) -> NDArray[Any]:
        """Look each row's level up in `table`."""
        entries = np.asarray(table, dtype=np.int32 if isinstance(gap, int) else np.float64)
        # The code of a gap is -1, which picks the last entry.
        return np.concatenate([entries, [gap]], dtype=entries.dtype).take(self.values)


def describe_kind(kind: str) -> str:
    """A type in the words of an error message."""
    return _DESCRIPTIONS[kind]


def constant(value: float, kind: Kind = "numeric") -> Vector:
    return Vector(kind, np.array([value], dtype=np.float64))


def labelled(kind: Kind, codes: NDArray[Any], labels: Iterable[str]) -> Vector:
    """A vector of codes in which equal labels are one level."""
    positions: dict[str, int] = {}
    merged = [positions.setdefault(label, len(positions)) for label in labels]
    vector = Vector(kind, codes.astype(np.int32, copy=False), tuple(positions))
    if len(positions) == len(merged):
        return vector
    return replace(vector, values=vector.per_level(merged, MISSING))


def from_series(series: "pd.Series[Any]") -> Vector:
    """Type a column. Contiguous float64 values are not copied."""
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        kind: Kind = "ordered" if dtype.ordered else "factor"
        codes = cast(pd.Categorical, series.array).codes
        levels = dtype.categories
        shown = _from_numbers(pd.Series(levels)).values if levels.dtype.kind == "f" else levels
        return labelled(kind, codes, map(label_of, shown.tolist()))
    if dtype.kind in "fiub":
        return _from_numbers(series)
    if dtype.kind == "M":
        return _from_times(pd.DatetimeIndex(series))
    if dtype.kind == "m":
        return Vector("numeric", np.asarray(pd.TimedeltaIndex(series) / pd.Timedelta(days=1)))
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "ordered"):
        return from_series(cast(Any, series.array).__arrow_array__().to_pandas())
    try:
        if dtype.kind == "c":
            raise TypeError("complex numbers")
        return _from_cells(series.array)
    except (TypeError, NotImplementedError) as error:
        raise DataError(
            f"Column {series.name!r} must hold one number, date or label in each cell ({error})."
        ) from error


def _from_numbers(series: "pd.Series[Any]") -> Vector:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        # `take` copies the whole of a strided column on every call.
        values = np.ascontiguousarray(series.values, dtype=np.float64)
    else:
        values = series.to_numpy(dtype=np.float64, na_value=np.nan)
    stored = np.dtype(getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", cast(Any, dtype))))
    if stored.kind == "f" and stored.itemsize < 8:
        return Vector("numeric", _as_shown(values, stored))
    if stored.kind in "iu" and stored.itemsize == 8 and _may_be_wide(values):
        codes, distinct = series.array.factorize()
        if _are_wide(whole := [int(value) for value in distinct]):
            return Vector("text", codes.astype(np.int32), tuple(map(str, whole)), is_integer=True)
    return Vector("logical" if dtype.kind == "b" else "numeric", values, (), dtype.kind in "iu")


def _may_be_wide(values: NDArray[np.float64]) -> bool:
    extremes = np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0)
    return bool(max(extremes) >= LARGEST_EXACT)


def _are_wide(distinct: Sequence[int]) -> bool:
    """Whether floats could confuse these. One huge value among small ones is only a sentinel."""
    return sum(abs(value) > LARGEST_EXACT for value in distinct) >= min(2, len(distinct)) > 0 or (
        len({float(value) for value in distinct}) < len(distinct)
    )


def _as_shown(values: NDArray[np.float64], stored: "np.dtype[Any]") -> NDArray[np.float64]:
    """Narrow floats as the shortest decimals that they stand for: 0.3, not 0.30000001192."""
    shown = values.copy()
    pending = np.flatnonzero(np.isfinite(values) & (values != 0))
    exact = values[pending]
    exponents = np.floor(np.log10(np.abs(exact))).astype(np.intp)
    powers = 10.0 ** np.arange(60)
    for digits in range(6 if stored.itemsize == 4 else 1, 10):
        places = digits - 1 - exponents
        up, down = powers[np.maximum(places, 0)], powers[np.maximum(-places, 0)]
        rounded = np.rint(exact * up / down) * down / up
        with np.errstate(over="ignore"):
            misses = rounded.astype(stored) != exact
        shown[pending] = np.where(misses, exact, rounded)
        pending, exact, exponents = pending[misses], exact[misses], exponents[misses]
    return shown


def _from_cells(cells: ExtensionArray) -> Vector:
    """Type text or Python objects by their distinct values."""
    codes, distinct = cells.factorize()
    if isinstance(cells.dtype, pd.StringDtype):
        return Vector("text", codes.astype(np.int32), tuple(distinct.tolist()))
    values = np.asarray(distinct, dtype=object)
    content = pd.api.types.infer_dtype(values)
    if content == "integer" and _are_wide(whole := [int(value) for value in values]):
        return Vector("text", codes.astype(np.int32), tuple(map(str, whole)), is_integer=True)
    if content in _OBJECT_NUMBERS or content == "boolean":
        kind: Kind = "logical" if content == "boolean" else "numeric"
        typed = Vector(kind, values.astype(np.float64), (), content == "integer")
    elif content == "timedelta":
        typed = from_series(pd.Series(pd.to_timedelta(values)))
    elif content == "time":
        typed = from_series(pd.Series(pd.to_timedelta([f"{time:%H:%M:%S.%f}" for time in values])))
    elif all(isinstance(value, datetime.date | np.datetime64) for value in values):
        clocks = [v.replace(tzinfo=None) if isinstance(v, datetime.datetime) else v for v in values]
        # Nanoseconds, which pandas 2 would choose, do not reach the 9999-12-31 of an open policy.
        typed = _from_times(pd.DatetimeIndex(np.array(clocks, dtype="datetime64[us]")))
    else:
        return labelled("text", codes, map(label_of, values))
    return replace(typed, values=np.append(typed.values, np.nan)[codes])


def _from_times(times: pd.DatetimeIndex) -> Vector:
    """pandas has one type for both: times that are all midnight are dates."""
    stamps = times.tz_localize(None).values
    if stamps.dtype == "datetime64[ns]":  # Dividing so long a count would round it.
        stamps = stamps.astype("datetime64[us]")
    seconds = (stamps - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    days = seconds / SECONDS_A_DAY
    return Vector("datetime", seconds) if (np.floor(days) < days).any() else Vector("date", days)


def zone_of(column: "pd.Series[Any]") -> str:
    """The name of a column's time zone, or an offset such as "+09:00". "" if it has none."""
    zone = getattr(getattr(column.dtype, "pyarrow_dtype", column.dtype), "tz", None)
    if zone is None or isinstance(zone, str):
        return zone or ""
    try:
        return str(pa.lib.tzinfo_to_string(zone))
    except (pa.ArrowException, TypeError):  # Such as the computer's own, which has no name.
        return ""


def on_clock(frame: pd.DataFrame, zone: str, names: Iterable[str] | None = None) -> pd.DataFrame:
    """The frame with its zoned times, or those among `names`, as a clock in `zone` shows them."""
    wanted = None if names is None else set(names)
    converted = frame
    for position, (name, dtype) in enumerate(frame.dtypes.items()):
        is_zoned = getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None) is not None
        if is_zoned and (wanted is None or str(name) in wanted):
            converted = frame.copy(deep=False) if converted is frame else converted
            converted.isetitem(position, frame.iloc[:, position].dt.tz_convert(zone).array)
    return converted


def to_series(vector: Vector, index: "pd.Index[Any]") -> "pd.Series[Any]":
    """A vector in the matching pandas dtype. Logical values are nullable booleans."""
    if vector.has_levels:
        ordered = vector.kind == "ordered"
        levels = pd.Index(vector.levels, dtype=str)
        factor = pd.Series(pd.Categorical.from_codes(vector.values, levels, ordered), index=index)
        return factor.astype(TEXT) if vector.kind == "text" else factor
    if vector.kind == "logical":
        return pd.Series(pd.arrays.BooleanArray(vector.values == 1, vector.missing), index=index)
    if vector.is_time:
        return pd.Series(_stamps(vector), index=index)
    return pd.Series(vector.values, index=index, copy=True)


def _stamps(vector: Vector) -> NDArray[np.datetime64]:
    with np.errstate(over="ignore"):
        microseconds = np.round(as_time(vector, "datetime").values * 1e6)
    return np.where(np.abs(microseconds) < 2.0**62, microseconds, np.nan).astype("datetime64[us]")


def with_levels(vector: Vector) -> Vector:
    """Any vector as codes and labels. Numbers and dates get a level for each value, in order."""
    if vector.has_levels:
        return vector
    codes, distinct = pd.factorize(vector.values, sort=True)
    labels: Iterable[str]
    if vector.is_time:
        labels = map(label_of, _stamps(replace(vector, values=distinct)).tolist())
    elif vector.kind == "logical":
        labels = (label_of(bool(value)) for value in distinct)
    elif vector.is_integer:
        labels = (f"{value:.0f}" for value in distinct.tolist())
    else:
        labels = map(number_label, distinct.tolist())
    return labelled("factor", codes, labels)


def as_factor(vector: Vector, name: str, *, drop_unused: bool = False) -> Vector:
    """R's `as.factor()`, or with `drop_unused` its `factor()`."""
    vector = with_levels(vector)
    is_text = vector.kind == "text"
    levels: Sequence[str] = vector.levels
    if is_text or drop_unused:
        used = np.zeros(len(levels) + 1, dtype=bool)
        used[vector.values] = True
        levels = [level for level, is_used in zip(levels, used.tolist(), strict=False) if is_used]
    if len(levels) > MAX_LEVELS:
        raise DataError(
            f"{name!r} has {len(levels):,} levels, and the limit is {MAX_LEVELS:,}. "
            "If it is an identifier or free text, leave it out of the formula."
        )
    levels = tuple(sort_levels(levels) if is_text else levels)
    codes = vector.values
    if levels != vector.levels:
        positions = {level: position for position, level in enumerate(levels)}
        codes = vector.per_level([positions.get(old, MISSING) for old in vector.levels], MISSING)
    return Vector("factor" if is_text else vector.kind, codes, levels)


def as_time(vector: Vector, kind: Kind) -> Vector:
    """Dates or datetimes in the unit of `kind`. Text must start with the year."""
    if vector.has_levels:
        vector = parse_times(vector, "ISO8601")
    if vector.kind == kind:
        return vector
    if kind == "date":
        return Vector(kind, vector.values / SECONDS_A_DAY)
    return Vector(kind, vector.values * SECONDS_A_DAY)


def parse_times(vector: Vector, layout: str) -> Vector:
    """Read labels as dates. A blank is a gap, and anything else that is no date is an error."""
    labels = pd.Index(vector.levels, dtype=object).str.strip()
    if layout == "ISO8601":  # The clock is the one that is written, whatever its zone.
        labels = labels.str.replace(_ZONE, r"\1", regex=True)
    try:
        times = pd.to_datetime(labels, format=layout, errors="coerce", utc=True)
    except ValueError as error:
        raise DataError(f"{layout!r} is not a date format: {error}") from error
    unread = vector.per_level(times.isna() & (labels != ""), 0)
    if unread.any():
        example = vector.levels[vector.values[unread.argmax()]]
        shown = "YYYY-MM-DD" if layout == "ISO8601" else layout
        raise DataError(f"{example!r} is not a date of the form {shown}.")
    parsed = _from_times(times.tz_localize(None))
    return Vector(parsed.kind, vector.per_level(parsed.values, np.nan))


def count_rows(flagged: NDArray[np.bool_], positions: NDArray[np.intp] | None = None) -> str:
    """`3 rows (the first is row 7)`, counting from 1. `positions` leads back to the data."""
    count, first = int(flagged.sum()), int(flagged.argmax())
    row = 1 + (first if positions is None else int(positions[first]))
    return f"1 row (row {row:,})" if count == 1 else f"{count:,} rows (the first is row {row:,})"

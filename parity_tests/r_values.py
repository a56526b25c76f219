"""Python inputs described as R values, with no need for R.

Live calls and the digests of recordings both start from this form, so a digest depends on what R
would see and not on how a pandas version stores it.
"""

import datetime
import os
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

NA_INTEGER = np.iinfo(np.int32).min


@dataclass
class RValue:
    kind: str  # null, logical, integer, double, character, raw or list
    data: object = None  # for character: (distinct strings, one-based codes)
    attributes: dict = field(default_factory=dict)


def describe(value):
    if value is None:
        return RValue("null")
    if isinstance(value, bytes):
        return RValue("raw", value)
    if isinstance(value, os.PathLike):
        return describe(os.fspath(value))
    if isinstance(value, pd.DataFrame):
        frame = describe(dict(value.items()))
        frame.attributes["class"] = describe("data.frame")
        frame.attributes["row.names"] = describe(
            [None, -len(value)] if len(value) else np.arange(0)
        )
        return frame
    if isinstance(value, Mapping):
        items = [describe(item) for item in value.values()]
        return RValue("list", items, {"names": _text([str(key) for key in value])})
    if isinstance(value, np.ndarray) and value.ndim > 1:
        array = describe(value.ravel(order="F"))
        array.attributes["dim"] = describe(value.shape)
        return array
    if isinstance(value, list | tuple | range):
        if len(value) == 0 or any(map(_is_container, value)):
            return RValue("list", [describe(item) for item in value])
        return _vector(pd.Series(value, dtype=object))
    return _vector(pd.Series(value if pd.api.types.is_list_like(value) else [value]))


def _is_container(value):
    return isinstance(value, bytes) or pd.api.types.is_list_like(value)


def _vector(series):
    if isinstance(series.dtype, pd.CategoricalDtype):
        return _factor(series)
    gaps = series.isna().to_numpy()
    kind = pd.api.types.infer_dtype(series[~gaps] if series.dtype == object else series)
    if kind in ("boolean", "empty"):
        return RValue("logical", _integers(series, gaps))
    if kind == "integer" and not (series[~gaps].astype(float).abs() >= 2**31).any():
        return RValue("integer", _integers(series, gaps))
    if kind in ("integer", "floating", "mixed-integer-float"):
        return RValue("double", series.to_numpy(dtype=float, na_value=np.nan))
    if kind in ("date", "datetime", "datetime64"):
        return _dates(pd.to_datetime(series, utc=True))
    if kind == "string":
        return _text(series)
    raise TypeError(f"No R vector holds values of kind {kind!r}.")


def _integers(series, gaps):
    values = np.full(len(series), NA_INTEGER, dtype=np.int32)
    values[~gaps] = series[~gaps].to_numpy(dtype=np.int32)
    return values


def _one_based(codes):
    return np.where(codes < 0, NA_INTEGER, codes.astype(np.int32) + 1).astype(np.int32)


def _text(values):
    codes, labels = pd.factorize(pd.Series(values))
    return RValue("character", ([str(label) for label in labels], _one_based(codes)))


def _factor(series):
    labels = [
        str(level).upper() if isinstance(level, bool) else str(level)
        for level in series.cat.categories.tolist()
    ]
    classes = ["ordered", "factor"] if series.cat.ordered else ["factor"]
    attributes = {"levels": _text(labels), "class": _text(classes)}
    return RValue("integer", _one_based(series.cat.codes.to_numpy()), attributes)


def _dates(series):
    """A Date where every value is at midnight, else a POSIXct in UTC."""
    epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
    seconds = (series - epoch).dt.total_seconds().to_numpy(dtype=float, na_value=np.nan)
    if not (seconds % 86400 > 0).any():
        return RValue("double", seconds / 86400, {"class": describe("Date")})
    attributes = {"class": describe(["POSIXct", "POSIXt"]), "tzone": describe("UTC")}
    return RValue("double", seconds, attributes)

"""Dates as people write them, read in each order of day, month and year."""

import datetime
import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stattree.data.files.numbers import narrowed
from stattree.data.reading_log import DURATION

ORDERS = ("dmy", "mdy", "ymd")

_MONTH_NAMES = (
    "jan janv january januar", "feb february februar févr", "mar march mär märz mrz mars",
    "apr april avr", "may mai", "jun june juni juin", "jul july juli juil", "aug august août",
    "sep sept september", "oct october okt oktober", "nov november",
    "dec december dez dezember déc",
)  # fmt: skip
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
# The year before each Japanese era's first.
_ERAS = {"令和": 2018, "r": 2018, "平成": 1988, "h": 1988, "昭和": 1925, "s": 1925}
_ERA_DATE = re.compile(rf"({'|'.join(_ERAS)}) ?(\d\d?|元)[年./](\d\d?)[月./](\d\d?)日?")
_NUMERIC_DATE = re.compile(r"(\d{1,4})(?:([-/.]) ?|年 ?)(\d\d?)(?:\2|月) ?(\d{1,4})日?")
_DAY_THEN_NAME = re.compile(r"(?P<d>\d\d?)[-/. ]*(?P<m>[^\W\d]+)[-/., ]*(?P<y>\d\d|\d{4})")
_NAME_THEN_DAY = re.compile(r"(?P<m>[^\W\d]+)[-/. ]+(?P<d>\d\d?)[-/., ]+(?P<y>\d\d|\d{4})")
_TIME = r"(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)? ?(?:z|utc|[+-]\d\d(?::?\d\d)?)?"
_DAY_AND_TIME = r"^(?P<day>.*?\d日?)(?:,?[ t:](?P<time>\d\d?:\d\d.*))?$"
_DURATION = (
    r"^(?:(?P<days>-?\d{1,6}) days?,? ?)?"
    r"(?:(?P<sign>[+-]?)(?P<h>\d{1,7}):(?P<m>[0-5]\d):(?P<s>[0-5]\d(?:\.\d+)?))$"
)
# Two-digit years from the first of these are 19xx, and those between could be in either century.
_LAST_CENTURY, _THIS_CENTURY = 69, 39
_SECONDS_A_YEAR = 365 * 86_400
_EPOCH = datetime.date(1970, 1, 1)


def scan_dates(cells: pa.Array) -> dict[str, NDArray[np.float64]]:
    """Each cell's seconds since 1970 under each order, NaN if it has none.

    A date whose century cannot be told is infinite. Times stay as written, whatever their zone.
    """
    parts = pc.extract_regex(pc.utf8_lower(narrowed(cells)), _DAY_AND_TIME)
    days, times = (pc.dictionary_encode(pc.fill_null(part, "")) for part in parts.flatten())

    def each(encoded: pa.DictionaryArray, read: Callable[[str], float]) -> NDArray[np.float64]:
        values = np.array([read(text) for text in encoded.dictionary.to_pylist()], dtype=float)
        return values.take(np.asarray(encoded.indices))

    seconds = each(times, _seconds_of_day)
    return {order: each(days, partial(_midnight, order=order)) + seconds for order in ORDERS}


def scan_durations(cells: pa.Array) -> dict[str, NDArray[np.float64]]:
    """Each cell's seconds, from 26:30:00 as Excel writes it or 1 days 02:30:00 as pandas does."""
    parts = pc.extract_regex(narrowed(cells), _DURATION)
    days, sign, *clock = parts.flatten()
    hours, minutes, seconds, days = (
        np.asarray(pc.if_else(pc.equal(part, ""), "0", part).cast(pa.float64()))
        for part in (*clock, days)
    )
    signs = np.where(np.asarray(pc.fill_null(pc.equal(sign, "-"), False)), -1, 1)
    return {DURATION: 86_400 * days + signs * (3600 * hours + 60 * minutes + seconds)}


def is_surely_day_first(readings: dict[str, NDArray[np.float64]]) -> bool:
    """Whether dates such as 31/01/24, read with the year first, would scatter over 30 years."""
    if set(readings) != {"dmy", "ymd"}:
        return False
    spans = {order: np.nanmax(values) - np.nanmin(values) for order, values in readings.items()}
    return bool(spans["ymd"] > 29 * _SECONDS_A_YEAR > 2 * spans["dmy"])


def date_format(example: str, order: str) -> str:
    """The strptime format of a date in digits, such as 31/01/2024, or "" for any other."""
    if not (found := _NUMERIC_DATE.match(example)):
        return ""
    order = "ymd" if len(found[1]) == 4 or not found[2] else order
    letters = iter(order if re.search(r"\d{4}", found[0]) is None else order.replace("y", "Y"))
    return re.sub(r"\d+", lambda _: f"%{next(letters)}", found[0])


def _seconds_of_day(text: str) -> float:
    if not text:
        return 0.0
    if not (time := re.fullmatch(_TIME, text)) or int(time[1]) > 24 or int(time[2]) > 59:
        return np.nan
    hours = int(time[1]) % 12 + 12 * (time[4] == "pm") if time[4] else int(time[1])
    return 3600 * hours + 60 * int(time[2]) + float(time[3] or 0)


def _midnight(text: str, order: str) -> float:
    if found := _NUMERIC_DATE.fullmatch(text):
        order = "ymd" if len(found[1]) == 4 or not found[2] else order
        parts = dict(zip(order, found.group(1, 3, 4), strict=True))
    elif found := _ERA_DATE.fullmatch(text):
        year = _ERAS[found[1]] + int(found[2].replace("元", "1"))
        parts = {"y": str(year), "m": found[3], "d": found[4]}
    elif found := _DAY_THEN_NAME.fullmatch(text) or _NAME_THEN_DAY.fullmatch(text):
        parts = {**found.groupdict(), "m": str(_MONTHS.get(found["m"], 0))}
    else:
        return np.nan
    year, has_century = int(parts["y"]), True
    if len(parts["y"]) == 2:
        has_century = not _THIS_CENTURY < year < _LAST_CENTURY
        year += 1900 if year >= _LAST_CENTURY else 2000
    elif len(parts["y"]) != 4:
        return np.nan
    try:
        day = datetime.date(year, int(parts["m"]), int(parts["d"]))
    except ValueError:
        return np.nan
    return (day - _EPOCH).total_seconds() if has_century else np.inf

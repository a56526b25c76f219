"""Numbers as people write them, read under each decimal mark."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stattree.data.files.grid import flags

GAP_WORDS = ("na", "n/a", "n.a.", "#n/a", "#nv", "<na>", "nan", "nat", "null", "\\n", ".")
"""Gaps among numbers or dates, in lower case. Not "-" or "none", which can mean 0."""

CODE = r"^(0\d+|\d{16,})$"
"""Digits that a number would not keep: leading zeros, or more than a float can hold."""

_PARTS = (
    r"^(?P<before>[^\d.,]*)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][+-]?\d+)?)(?P<after>\D*)$"
)
_CURRENCY = re.compile(
    r"(US|AU|A|C|CA|NZ|HK|S|R)?\$|[€£¥\\円₹₩]|USD|EUR|GBP|JPY|CHF|CAD|AUD|SEK|NOK|DKK|PLN|kr\.?|zł"
)
DASH = rf"^(?:{_CURRENCY.pattern})? *[-—] *(?:{_CURRENCY.pattern})?$"
"""What the accounting format shows for zero."""

_FEWEST_MEASUREMENTS = 11
_MOST_AFFIXES = 1_000


@dataclass(frozen=True)
class NumberScan:
    """Each cell's value under each decimal mark, NaN if it has none, and its unit or ""."""

    readings: dict[str, NDArray[np.float64]]
    units: NDArray[np.object_]


def narrowed(cells: pa.Array) -> pa.Array:
    """Cells trimmed, with full-width characters, odd spaces and minus signs made plain."""
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        # Normalising would turn ① and ½ into digits.
        cells = pc.replace_substring_regex(cells, r"(^|[^A-Za-z])\p{No}", "?")
        cells = pc.replace_substring_regex(pc.utf8_normalize(cells, "NFKC"), "[−–‐]", "-")
        cells = pc.replace_substring(cells, "’", "'")
    return pc.utf8_trim_whitespace(cells)


def scan_numbers(cells: pa.Array) -> NumberScan:
    cells = narrowed(cells)
    parts = pc.extract_regex(cells, _PARTS)
    before, digits, after = (pc.fill_null(part, "") for part in parts.flatten())
    affixes = pc.dictionary_encode(pc.binary_join_element_wise(before, after, "0"))
    codes = np.asarray(affixes.indices)
    counts = np.bincount(codes, minlength=1)
    signs, units = np.full(len(counts), np.nan), np.full(len(counts), "", dtype=object)
    for code in np.argsort(-counts)[: min(_MOST_AFFIXES, len(affixes.dictionary))]:
        signs[code], units[code] = _meaning(affixes.dictionary[code].as_py(), int(counts[code]))
    # Moving the point in the text keeps 1.1% exactly 0.011.
    exponents = pa.array(np.where(units == "%", "e-2", "").tolist(), pa.string()).take(codes)

    is_infinite = flags(pc.match_substring_regex(cells, r"(?i)^[+-]?(inf|infinity|∞)$"))
    infinities = np.where(flags(pc.starts_with(cells, "-")), -np.inf, np.inf)
    readings = {}
    for mark, other in (".,", ",."):
        grouped = rf"[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+|[1-9]\d?(?:{other}\d\d)+{other}\d{{3}}"
        if mark == ",":
            grouped = grouped.partition("|")[0]
        is_valid = pc.match_substring_regex(
            digits, rf"^(?:\d*|{grouped})(?:[{mark}]\d*)?(?:[eE].*)?$"
        )
        has_exponent = pc.match_substring(digits, "e", ignore_case=True)
        is_valid = pc.and_not(is_valid, pc.and_(has_exponent, pc.not_equal(exponents, "")))
        plain = pc.if_else(pc.and_(is_valid, parts.is_valid()), digits, None)
        for old, new in ((other, ""), ("'", ""), (" ", ""), (mark, ".")):
            plain = pc.replace_substring(plain, old, new)
        values = pc.binary_join_element_wise(plain, exponents, "").cast(pa.float64())
        readings[mark] = np.where(is_infinite, infinities, np.asarray(values) * signs[codes])
    return NumberScan(readings, units[codes])


def _meaning(affixes: str, count: int) -> tuple[float, str]:
    """The sign and the unit that surround digits, for which "0" stands. NaN if they are neither."""
    before, _, after = (part.strip() for part in affixes.partition("0"))
    is_negative = False
    if "(" in before and ")" in after:
        is_negative, before, after = True, before.replace("(", "", 1), after.replace(")", "", 1)
    elif after.startswith("-") or after.endswith("-"):
        is_negative, after = True, after.replace("-", "", 1)
    elif re.search("[-▲△]", before):
        is_negative, before = True, re.sub("[-▲△]", "", before, count=1)
    before, after = before.strip().removeprefix("+").strip(), after.strip()
    unit = before + after
    # Few values with a word after them, as in "2 doors", are levels. So is "12A".
    is_measure = (
        not before
        and count >= _FEWEST_MEASUREMENTS
        and re.fullmatch(r"[^\W\d_][\w/.]*", after) is not None
        and (len(after) > 1 or " " in affixes or unicodedata.east_asian_width(after) == "W")
    )
    if not unit or after == unit == "%" or _CURRENCY.fullmatch(unit) or is_measure:
        return -1.0 if is_negative else 1.0, unit
    return np.nan, ""

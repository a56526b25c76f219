"""How a number is shown. Every writer and sentence uses this, so the formats never disagree."""

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_HALF_UP, Context, Decimal
from typing import Literal

from stattree.messages import say

# "number" suits any size (four significant digits); "id" is a whole number with no separators.
NumberKind = Literal[
    "count", "id", "percent", "per_mille", "decimal", "amount", "ratio", "p", "number"
]
# What a number is multiplied by before it is shown.
MULTIPLIERS = {"percent": 100, "per_mille": 1000}

MISSING = "–"
_DIGITS = {"count": 0, "id": 0, "percent": 1, "decimal": 3, "amount": 0, "ratio": 2, "number": 4}
_USUAL_LEVELS = (0.1, 0.05, 0.01, 0.001)
_SMALLEST_P = 1e-300
_LEAST_P_IN_A_SENTENCE = 0.001
_EXACT = Context(prec=400)


@dataclass(frozen=True)
class Shown:
    """A number as text, and the spreadsheet pattern that displays it in the same way."""

    text: str
    pattern: str = "General"


def format_number(
    value: float | None,
    kind: NumberKind = "number",
    digits: int | None = None,
    *,
    floor: float | None = None,
) -> str:
    """The text that a table would show for this number, for use in sentences and pictures."""
    return show(value, kind, digits, floor=floor).text


def format_interval(
    low: float | None, high: float | None, kind: NumberKind = "number", digits: int | None = None
) -> str:
    """`10.1%–14.5%`, or `-0.4 to 1.2` where a dash would read as a minus sign."""
    ends = [format_number(end, kind, digits) for end in (low, high)]
    if ends == [MISSING, MISSING]:
        return MISSING
    if any("-" in end or end == MISSING for end in ends):
        return say("{low} to {high}", low=ends[0], high=ends[1])
    return say("{low}–{high}", low=ends[0], high=ends[1])


def format_level(level: float) -> str:
    """A confidence or significance level: `95%`, `97.5%`."""
    return f"{100 * level:g}%"


def with_interval(header: str, level: float) -> str:
    """The heading of an estimate and its limits: `Rate (95% CI)`."""
    interval = say("{level} CI", level=format_level(level))
    return say("{measure} ({interval})", measure=header, interval=interval)


def format_p(value: float | None, floor: float | None = None) -> str:
    """`p = 0.012` or `p < 0.001`, for a sentence."""
    is_tiny = value is not None and value < _LEAST_P_IN_A_SENTENCE
    text = format_number(value, "p", floor=max(floor or 0, _LEAST_P_IN_A_SENTENCE * is_tiny))
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def show(
    value: float | None, kind: NumberKind, digits: int | None = None, *, floor: float | None = None
) -> Shown:
    if value is None or math.isnan(value):
        return Shown(MISSING)
    if math.isinf(value):
        return Shown("∞" if value > 0 else "-∞")
    if kind == "p":
        return _p_value(value, floor)
    if kind == "id":
        return Shown(str(int(value)), "0")
    if kind == "per_mille":
        return show(1000 * value, "decimal", 1 if digits is None else digits)
    places = _DIGITS[kind] if digits is None else digits
    if kind == "number":
        return _significant(value, places)
    if abs(value) >= 1e15:
        return _scientific(value, 2)
    if kind == "percent":
        return _fixed(value, _places_that_show(100 * value, places, (0, 100)), percent=True)
    if kind == "amount" and digits is None and abs(value) < 100:
        places = 2
    return _fixed(value, _places_that_show(value, places, (0,)))


def _decimal(value: float) -> Decimal:
    # Spreadsheets round the 15-digit decimal, halves away from zero; Python rounds the binary.
    return Decimal(f"{value:.15g}")


def _rounded(value: Decimal, places: int) -> Decimal:
    return value.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP, _EXACT)


def _places_that_show(value: float, places: int, landmarks: tuple[float, ...]) -> int:
    """Add decimals where rounding would turn "rare" into "never", or cross a test's level."""
    marks = [_decimal(mark) for mark in landmarks]
    for more in range(places, places + 4):
        if _rounded(_decimal(value), more) not in marks:
            return more
    return places


def _fixed(value: float, places: int, *, percent: bool = False) -> Shown:
    number = _rounded(_decimal(value) * (100 if percent else 1), places)
    unit = "%" if percent else ""
    pattern = "#,##0" + ("." + "0" * places if places else "") + unit
    return Shown(f"{number or abs(number):,f}{unit}", pattern)


def _scientific(value: float, places: int) -> Shown:
    rounded = Context(prec=places + 1, rounding=ROUND_HALF_UP).plus(_decimal(value))
    return Shown(f"{float(rounded):.{places}e}", f"0.{'0' * places}E+00")


def _significant(value: float, digits: int) -> Shown:
    if abs(value) >= 1e15 or 0 < abs(value) < 1e-4:
        return _scientific(value, max(digits - 2, 1))
    if value == int(value):
        return _fixed(value, 0)
    return _fixed(value, max(digits - 1 - _decimal(value).adjusted(), 0))


def _p_value(value: float, floor: float | None) -> Shown:
    if floor is not None and floor > 0 and value <= floor * (1 + 1e-9):
        # A simulation cannot resolve anything below its floor. Round up, so that "<" stays true.
        bound = Context(prec=1, rounding=ROUND_CEILING).plus(_decimal(floor))
        return Shown(f"< {bound:f}", f'"< {bound:f}"')
    if value < _SMALLEST_P:
        return Shown(f"< {_SMALLEST_P}", f'"< {_SMALLEST_P}"')
    if value < 0.001:
        return _scientific(value, 1)
    return _fixed(value, _places_that_show(value, 3, _USUAL_LEVELS))

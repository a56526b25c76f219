"""Figures as a report shows them: each stands for a range of values."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

_FIGURE = re.compile(
    r"(?:p ?=?)? ?([<>≤≥]=?)? ?(-?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?) ?(%?)[ *.]*"
)
# Programs agree with each other to about this share of a figure.
_NOISE = 1e-7


@dataclass(frozen=True)
class Rounded:
    text: str
    low: float
    high: float
    slack: float = 0.0
    """How much further off a fraction may be, if the final zeros of `123,600` are rounding."""

    def holds(self, low: float, high: float | None = None) -> bool:
        """Whether it may be this value, or some value in this range."""
        slack = self.slack if math.isfinite(low) and low % 1 else 0.0
        return self.low - slack <= (low if high is None else high) and low <= self.high + slack


def half_unit(value: float, digits: int) -> float:
    """How far rounding to significant digits can have moved a value."""
    is_sized = value and math.isfinite(value)
    return 0.5 * 10.0 ** (math.floor(math.log10(abs(value))) - digits + 1) if is_sized else 0.0


def significant(text: str, digits: int, noise: float = 0.0) -> Rounded:
    value = float(text)
    margin = half_unit(value, digits) * (1 + 1e-6) + noise
    return Rounded(text, value - margin, value + margin)


def read_figures(cells: Sequence[str], has_decimal_comma: bool) -> list[Rounded | None]:
    """A column such as `12.3%`, `1,204` or `< 0.001`. A cell that is no figure gives None.

    A spreadsheet drops final zeros, so the column's longest figures show how all were rounded.
    """
    marks = str.maketrans({",": ".", ".": ""} if has_decimal_comma else {",": ""})
    found = [
        _FIGURE.fullmatch(cell.strip().lower().replace("−", "-").translate(marks)) for cell in cells
    ]
    numbers = [Decimal(match[2]).as_tuple() for match in found if match and not match[1]]
    digits = max((len(number.digits) for number in numbers), default=1)
    fewer = max((len("".join(map(str, n.digits)).rstrip("0")) for n in numbers), default=1)
    place = min((int(number.exponent) for number in numbers), default=0)
    figures: list[Rounded | None] = []
    for cell, match in zip(cells, found, strict=True):
        if match is None:
            figures.append(None)
            continue
        value, unit = float(match[2]), 0.01 if match[3] else 1.0
        margin = max(0.5 * 10.0 ** min(place, 0), half_unit(value, digits), _NOISE * abs(value))
        low, high = value - margin * (1 + 1e-6), value + margin * (1 + 1e-6)
        if match[1]:
            low, high = (-math.inf, value) if match[1][0] in "<≤" else (value, math.inf)
        slack = (
            max(half_unit(value, max(fewer, 2)) - margin, 0) if place >= 0 and not match[1] else 0
        )
        figures.append(Rounded(cell.strip(), low * unit, high * unit, slack * unit))
    return figures

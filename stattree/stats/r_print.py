"""Numbers and names laid out as R's console shows a test."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from stattree.report.text import display_width

CONSOLE_WIDTH = 80
_EPSILON = float(np.finfo(float).eps)


def r_format(value: float, layout: str) -> str:
    """Python's `format`, with R's spelling of what is not finite."""
    return format(value, layout).replace("nan", "NaN").replace("inf", "Inf")


class ConsoleText(str):
    """Text that shows as it prints, also as the last value of a notebook's cell."""

    def __repr__(self) -> str:
        return str(self)


def format_numbers(values: Sequence[float], digits: int = 7) -> list[str]:
    """R's format(): one layout for all, with just enough places to show `digits` of each."""
    finite = [value for value in values if math.isfinite(value)]
    significant, decimals = 1, 0
    for value in finite:
        mantissa, exponent = f"{abs(value):.{digits - 1}e}".split("e")
        needed = len(mantissa.replace(".", "").rstrip("0"))
        significant = max(significant, needed)
        decimals = max(decimals, needed - 1 - int(exponent))
    layout = min(
        (f".{decimals}f", f".{significant - 1}e"),
        key=lambda spec: max((len(format(value + 0.0, spec)) for value in finite), default=0),
    )
    texts = [r_format(value + 0.0, layout) for value in values]
    width = max(map(len, texts))
    return [text.rjust(width) for text in texts]


def format_number(value: float, digits: int = 7) -> str:
    return format_numbers([value], digits)[0]


def p_value_clause(p: float) -> str:
    if math.isnan(p):
        return "p-value = NA"
    return "p-value < 2.2e-16" if p < _EPSILON else f"p-value = {format_number(p, 4)}"


def pad(texts: Sequence[str], *, right: bool = False) -> list[str]:
    """Texts at their common width."""
    widest = max(map(display_width, texts), default=0)
    spaces = [" " * (widest - display_width(text)) for text in texts]
    return [gap + text if right else text + gap for text, gap in zip(texts, spaces, strict=True)]


def named_lines(names: Sequence[str], texts: Sequence[str]) -> list[str]:
    """A named vector: names above values."""
    cells = pad([*names, *texts], right=True)
    step = max(CONSOLE_WIDTH // (display_width(cells[0]) + 1), 1)
    return [
        " ".join(row[start : start + step]) + " "
        for start in range(0, len(names), step)
        for row in (cells[: len(names)], cells[len(names) :])
    ]


def wrap(text: str) -> list[str]:
    return textwrap.wrap(text, int(0.9 * CONSOLE_WIDTH) - 1, break_on_hyphens=False)


def data_name(values: Any, fallback: str) -> str:
    """What stands for R's argument text: a Series' name, a few numbers, or else `fallback`."""
    if isinstance(name := getattr(values, "name", None), str):
        return name
    array = np.atleast_1d(values)
    if array.ndim > 1 or array.size > 6 or array.dtype.kind not in "iuf":
        return fallback
    texts = [format_number(float(value), 15) for value in array]
    return texts[0] if len(texts) == 1 else f"c({', '.join(texts)})"

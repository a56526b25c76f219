"""Round, readable bands for numbers and dates. They never look at the outcome."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from stattree.analysis.sources.crossing import Banding, Distribution
from stattree.analysis.sources.partitions import Grouping
from stattree.data.formulas.syntax import Expression, Number, deparse, r_source
from stattree.errors import StattreeError
from stattree.stats import arguments

USUAL_BANDS = 14
MOST_BANDS = 250
# Equal bands serve unless one would hold this many times its due share of the rows.
_CROWDED = 4.7
_TAIL = 0.01
_MOST_UNEQUAL = 10


def band_number(number: Expression, spread: Distribution, asked: Any = USUAL_BANDS) -> Grouping:
    """`asked` is the most bands, or their edges. A few values are each a level of their own."""
    if np.ndim(asked):
        edges = _stated(arguments.vector(asked, f"bands for {deparse(number)}"), number)
    elif _are_few(spread, most := _most(asked)):
        return Grouping(number)
    else:
        edges = _equal_edges(spread, most) or _unequal_edges(spread, most)
    bounds = tuple(r_source(Number(edge)) for edge in edges)
    return Banding(number, tuple(edges), bounds, _titles(edges, spread))


def band_dates(days: Expression, spread: Distribution, asked: Any = USUAL_BANDS) -> Grouping:
    """Calendar months, quarters or years, whichever first give few enough bands."""
    if np.ndim(asked):
        try:
            stated = np.array(asked, "datetime64[D]").astype(float)
        except (TypeError, ValueError):
            raise StattreeError('The bands of dates are dates, such as "2024-01-01".') from None
        starts = np.array(_stated(stated, days)).astype("datetime64[D]")
        titles = [
            f"<{starts[0]}",
            *(f"{a} – {b - 1}" for a, b in pairwise(starts)),
            f"{starts[-1]}+",
        ]
    elif _are_few(spread, most := _most(asked)):
        return Grouping(days)
    else:
        ends = [
            spread.values[0],
            *_quantiles(_real_dates(spread), [0.001, 0.999]),
            spread.values[-1],
        ]
        months = (
            np.array(ends).astype("datetime64[D]").astype("datetime64[M]").astype(int) + 1970 * 12
        )
        steps = (1, 3, *(12 * years for years in (1, 2, 5, 10, 20, 50, 100, 10_000)))
        step = next(s for s in steps if months[2] // s - months[1] // s < most)
        step = 12 if step == 3 and months[2] - months[1] > 30 else step
        earliest, first, last, latest = (months // step).tolist()
        firsts = step * np.arange(first, max(last, first + 1) + 1)
        titles = [_period_title(month, step) for month in firsts.tolist()]
        titles[0] = "≤" * (earliest < first) + titles[0]
        titles[-1] += "+" * (latest > last)
        starts = (firsts[1:] - 1970 * 12).astype("datetime64[M]").astype("datetime64[D]")
    bounds = tuple(f'as.Date("{start}")' for start in starts)
    return Banding(days, tuple(starts.astype(float).tolist()), bounds, tuple(titles))


def _real_dates(spread: Distribution) -> Distribution:
    """Without those that stand for "never" or "unknown", such as 9999-12-31 and 1900-01-01."""
    years = 1970 + spread.values / 365.25
    is_real = (years > 1901) & (years < 2200)
    if not spread.counts[is_real].any():
        return spread
    return replace(spread, values=spread.values[is_real], counts=spread.counts[is_real])


def _period_title(months: int, step: int) -> str:
    year, month = divmod(months, 12)
    if step < 12:
        return f"{year}-{month + 1:02}" if step == 1 else f"{year} Q{month // 3 + 1}"
    return f"{year}–{year + step // 12 - 1}" if step > 12 else str(year)


def _most(asked: Any) -> int:
    most = arguments.number(asked, "bands")
    if most % 1 or not 2 <= most <= MOST_BANDS:
        raise StattreeError(f"bands must be a whole number from 2 to {MOST_BANDS}, not {asked!r}.")
    return int(most)


def _stated(edges: Any, variable: Expression) -> list[float]:
    edges = np.unique(edges[~np.isinf(edges)])
    if np.isnan(edges).any() or not 0 < len(edges) < MOST_BANDS:
        raise StattreeError(f"Give {deparse(variable)} from 1 to {MOST_BANDS - 1} edges of bands.")
    return list(edges.tolist())


def _are_few(spread: Distribution, most: int) -> bool:
    return spread.is_complete and len(spread.values) <= most


def _quantiles(spread: Distribution, shares: Any) -> Any:
    totals = spread.counts.cumsum()
    return spread.values[totals.searchsorted(np.multiply(shares, totals[-1]))]


def _shares(spread: Distribution, edges: Sequence[float]) -> Any:
    totals = np.append(0, spread.counts.cumsum())
    return np.diff(totals[[0, *spread.values.searchsorted(edges), -1]]) / totals[-1]


def _tidy(value: float) -> float:
    return float(f"{value:.13g}") + 0.0


def _round_steps(least: float) -> Iterator[float]:
    power = math.floor(math.log10(least))
    steps = (_tidy(digit * 10.0**k) for k in range(power, power + 3) for digit in (1, 2, 2.5, 5))
    return (step for step in steps if step >= least and step != 2.5)


def _equal_edges(spread: Distribution, most: int) -> list[float]:
    """The narrowest round width that gives few enough bands. Thin tails join their neighbours."""
    low, high = _quantiles(spread, [_TAIL, 1 - _TAIL])
    if low == high:
        return []
    for step in _round_steps(max((high - low) / (most + 1), float(spread.is_whole))):
        multiples = range(math.floor(_tidy(low / step)) + 1, math.floor(_tidy(high / step)) + 1)
        edges = [_tidy(step * multiple) for multiple in multiples]
        if len(edges) < most:
            is_even = _shares(spread, edges).max() <= min(_CROWDED / most, 0.7)
            return edges if is_even else []
    return []


def _unequal_edges(spread: Distribution, most: int) -> list[float]:
    """The roundest number near each quantile. A value that many rows share ends a band."""
    count = min(most, _MOST_UNEQUAL) if most == USUAL_BANDS else most
    totals = spread.counts.cumsum() / spread.counts.sum()
    edges: list[float] = []
    done = 0.0
    for left in range(count, 1, -1):
        due = (1 - done) / left
        first, last = totals.searchsorted([done + 0.7 * due, done + 1.3 * due])
        if first + 1 == len(totals) or 1 - totals[first] < _TAIL / 2:
            first, last = first - 1, first  # Stop short of a last value that many rows share.
            if first < 0 or totals[first] <= done:
                break
        edges.append(_roundest(spread.values[first], spread.values[max(last, first + 1)]))
        done = totals[spread.values.searchsorted(edges[-1]) - 1]
    return edges or [_roundest(spread.values[0], spread.values[1])]


def _roundest(low: float, high: float) -> float:
    """A number above `low` and no more than `high`, with as few digits as can be."""
    top = math.ceil(math.log10(max(abs(low), abs(high))))
    for power in range(top, top - 13, -1):
        for step in (10.0**power, 10.0**power / 2):
            nearest = round((low + high) / 2 / step)
            for edge in (_tidy(step * nearest), _tidy(step * (nearest + 1))):
                if low < edge <= high:
                    return edge
    return float(high)


def _titles(edges: Sequence[float], spread: Distribution) -> tuple[str, ...]:
    """`18–24` and `65+` for whole numbers; otherwise `<1`, `1–2.5` and `2.5+`."""
    is_whole = spread.is_whole and all(edge % 1 == 0 for edge in edges)
    separator = "," if max(map(abs, edges)) >= 10_000 else ""

    def text(value: float) -> str:
        return f"{value:{separator}.15g}".replace("-", "−", int(value < 0))

    def between(low: float, high: float) -> str:
        high -= is_whole
        return (
            text(low) if low == high else (" – " if low < 0 else "–").join(map(text, (low, high)))
        )

    least, greatest = spread.values[[0, -1]] if len(spread.values) else (math.nan, math.nan)
    first, last = f"<{text(edges[0])}", f"{text(edges[-1])}+"
    if is_whole and least < edges[0] and least >= 0:
        first = between(least, edges[0])
    elif spread.values.searchsorted(edges[0]) == 1:
        first = text(least)
    if greatest == edges[-1]:
        last = text(greatest)
    return first, *(between(low, high) for low, high in pairwise(edges)), last

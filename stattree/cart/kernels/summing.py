"""Summing rows, in all or by bin."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stattree.cart.kernels.compiler import inlined, int64, kernel
from stattree.cart.kernels.instructions import AHEAD, add_lanes, prefetch
from stattree.cart.kernels.layout import (
    AGREEMENT,
    ANOVA,
    EVENTS,
    LANES,
    POISSON,
    REPEATS,
    WEIGHT,
    Design,
    Floats,
    Rows,
    Y,
)

Lanes = tuple[float, float, float, float]


class Tally(NamedTuple):
    """What each row adds to a sum."""

    criterion: int
    width: int
    masses: Floats
    rows: Floats
    side: NDArray[np.int8]
    centre: float
    """Amounts are summed as distances from here, so that squares keep their precision."""


@inlined
def fetch_ahead(array: NDArray[Any], rows: Rows, place: int) -> None:
    prefetch(array, rows[np.uint64(min(place + AHEAD, len(rows) - 1))])


@inlined
def lanes_of(tally: Tally, row: int) -> Lanes:
    weight, y = tally.rows[row, WEIGHT], tally.rows[row, Y]
    count = tally.rows[row, REPEATS] * (weight > 0)
    if tally.criterion == ANOVA:
        distance = y - tally.centre
        return count, weight, weight * distance, weight * distance * distance
    if tally.criterion == POISSON:
        return count, weight, weight * y, weight * tally.rows[row, EVENTS]
    if tally.criterion == AGREEMENT:
        is_left, is_right = tally.side[row] < 0, tally.side[row] > 0
        return count * (is_left | is_right), weight * is_left, weight * is_right, count * is_left
    return count, weight * (y == 0), weight * (y == 1), weight * tally.masses[np.uint32(y)]


@inlined
def add_row(target: Floats, at: int, tally: Tally, row: int, lanes: Lanes, sign: float) -> None:
    if tally.width == LANES:
        add_lanes(target, at, (sign * lanes[0], sign * lanes[1], sign * lanes[2], sign * lanes[3]))
    else:
        target[at] += sign * lanes[0]
        target[at + 1 + int(tally.rows[row, Y])] += sign * tally.rows[row, WEIGHT]
        target[at + 1 + len(tally.masses)] += sign * lanes[3]


@inlined
def add_bin(target: Floats, histogram: Floats, at: int, width: int, sign: float) -> None:
    for lane in range(0, width, LANES):
        part = histogram[at + lane :]
        add_lanes(target, lane, (sign * part[0], sign * part[1], sign * part[2], sign * part[3]))


@inlined
def clear(target: NDArray[Any]) -> None:
    for place in range(len(target)):
        target[place] = 0


@inlined
def sum_bins(target: Floats, histogram: Floats, bins: NDArray[np.int64]) -> None:
    for lane in range(0, len(target), LANES):
        a = b = c = d = 0.0
        for bin_ in bins:
            part = histogram[np.uint64(bin_ * len(target) + lane) :]
            a, b, c, d = a + part[0], b + part[1], c + part[2], d + part[3]
        target[lane], target[lane + 1], target[lane + 2], target[lane + 3] = a, b, c, d


@kernel
def sum_rows(target: Floats, tally: Tally, rows: Rows) -> int:
    """Sum the rows into `target`. Returns how many they are, with those of no weight."""
    clear(target)
    n = count = first = second = third = 0.0
    for place, row in enumerate(rows):
        fetch_ahead(tally.rows, rows, place)
        n += tally.rows[row, REPEATS]
        lanes = lanes_of(tally, row)
        if tally.width > LANES:
            add_row(target, int64(0), tally, row, lanes, 1.0)
        else:
            count, first = count + lanes[0], first + lanes[1]
            second, third = second + lanes[2], third + lanes[3]
    add_lanes(target, 0, (count, first, second, third))
    return int(n)


@kernel
def fill_histogram(histogram: Floats, tally: Tally, design: Design, rows: Rows) -> None:
    """Sum the rows by bin, for every variable at once."""
    clear(histogram[: len(design.only_code) * tally.width])
    first_bins = design.first_bins
    for place, row in enumerate(rows):
        fetch_ahead(tally.rows, rows, place)
        fetch_ahead(design.bins, rows, place)
        fetch_ahead(design.bins[:, -1], rows, place)
        lanes = lanes_of(tally, row)
        bins = design.bins[row]
        if tally.width == LANES:
            for variable in range(len(bins)):
                add_lanes(histogram, (first_bins[variable] + bins[variable]) * LANES, lanes)
        else:
            for variable in range(len(bins)):
                at = int64(first_bins[variable] + bins[variable]) * tally.width
                add_row(histogram, at, tally, row, lanes, 1.0)

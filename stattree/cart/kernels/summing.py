"""Summing rows, in all or by bin."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stattree.cart.kernels.compiler import inlined, int64, kernel
from stattree.cart.kernels.instructions import AHEAD, add_vector, load_vector, prefetch
from stattree.cart.kernels.layout import (
    AGREEMENT,
    ANOVA,
    EVENTS,
    N_SUMS,
    POISSON,
    REPEATS,
    WEIGHT,
    Design,
    Floats,
    Objective,
    Rows,
    Y,
)

RowTerms = tuple[float, float, float, float]


class Summand(NamedTuple):
    """What each row adds to a sum."""

    criterion: int
    width: int
    masses: Floats
    rows: Floats
    side: NDArray[np.int8]
    centre: float
    """Amounts are summed as distances from here, so that squares keep their precision."""


@inlined
def summand_of(objective: Objective, side: NDArray[np.int8], centre: float) -> Summand:
    return Summand(
        objective.criterion, objective.width, objective.masses, objective.rows, side, centre
    )


@inlined
def fetch_ahead(array: NDArray[Any], rows: Rows, position: int) -> None:
    prefetch(array, rows[np.uint64(min(position + AHEAD, len(rows) - 1))])


@inlined
def weight_of(data: Floats, row: int) -> float:
    return float(data[row, WEIGHT]) if data.shape[1] > WEIGHT else 1.0


@inlined
def _repeats_of(data: Floats, row: int) -> float:
    return float(data[row, REPEATS]) if data.shape[1] > WEIGHT else 1.0


@inlined
def terms_of(summand: Summand, row: int) -> RowTerms:
    weight, y = weight_of(summand.rows, row), summand.rows[row, Y]
    count = _repeats_of(summand.rows, row) if weight > 0 else 0.0
    if summand.criterion == ANOVA:
        distance = y - summand.centre
        return count, weight, weight * distance, weight * distance * distance
    if summand.criterion == POISSON:
        return count, weight, weight * y, weight * summand.rows[row, EVENTS]
    if summand.criterion == AGREEMENT:
        is_left, is_right = summand.side[row] < 0, summand.side[row] > 0
        return count * (is_left | is_right), weight * is_left, weight * is_right, count * is_left
    return count, weight * (y == 0), weight * (y == 1), weight * summand.masses[np.uint32(y)]


@inlined
def add_row(
    target: Floats, at: int, summand: Summand, row: int, terms: RowTerms, sign: float
) -> None:
    if summand.width == N_SUMS:
        add_vector(target, at, (sign * terms[0], sign * terms[1], sign * terms[2], sign * terms[3]))
    else:
        target[at] += sign * terms[0]
        target[at + 1 + int(summand.rows[row, Y])] += sign * weight_of(summand.rows, row)
        target[at + 1 + len(summand.masses)] += sign * terms[3]


@inlined
def add_bin(target: Floats, histogram: Floats, at: int, width: int, sign: float) -> None:
    for column in range(0, width, N_SUMS):
        part = load_vector(histogram, at + column)
        add_vector(target, column, (sign * part[0], sign * part[1], sign * part[2], sign * part[3]))


@inlined
def clear(target: NDArray[Any]) -> None:
    for position in range(len(target)):
        target[position] = 0


@inlined
def accumulate(running: Floats, histogram: Floats, width: int, bins: NDArray[np.int64]) -> None:
    """Set `running[:, position]` to the sum of the bins before it, up to `len(bins)`."""
    for column in range(0, width, N_SUMS):
        a = b = c = d = 0.0
        first, second = running[column], running[column + 1]
        third, fourth = running[column + 2], running[column + 3]
        for position in range(len(bins)):
            part = load_vector(histogram, bins[position] * width + column)
            a, b, c, d = a + part[0], b + part[1], c + part[2], d + part[3]
            after = np.uint64(position + 1)
            first[after], second[after], third[after], fourth[after] = a, b, c, d


@kernel
def sum_rows(target: Floats, summand: Summand, rows: Rows) -> int:
    """Sum the rows into `target`. Returns how many they are, with those of no weight."""
    clear(target)
    n = count = first = second = third = 0.0
    for position, row in enumerate(rows):
        fetch_ahead(summand.rows, rows, position)
        n += _repeats_of(summand.rows, row)
        terms = terms_of(summand, row)
        if summand.width > N_SUMS:
            add_row(target, int64(0), summand, row, terms, 1.0)
        else:
            count, first = count + terms[0], first + terms[1]
            second, third = second + terms[2], third + terms[3]
    add_vector(target, 0, (count, first, second, third))
    return int(n)


@kernel
def add_to_histogram(histogram: Floats, summand: Summand, design: Design, rows: Rows) -> None:
    """Add the rows to their bins, for every variable at once."""
    first_bins, all_bins = design.first_bins, design.bins
    for position, row in enumerate(rows):
        fetch_ahead(summand.rows, rows, position)
        fetch_ahead(all_bins, rows, position)
        fetch_ahead(all_bins[:, -1], rows, position)
        terms = terms_of(summand, row)
        bins = all_bins[row]
        if summand.width == N_SUMS:
            for variable in range(len(bins)):
                add_vector(histogram, (first_bins[variable] + bins[variable]) * N_SUMS, terms)
        else:
            for variable in range(len(bins)):
                at = int64(first_bins[variable] + bins[variable]) * summand.width
                add_row(histogram, at, summand, row, terms, 1.0)

"""The compiled scan of a node, for one outcome or for a batch of noise at once.

A row of `values` holds COUNT, BASE and SPREAD, then a residual for each outcome of the batch, then
(if the scan is robust) the square of each. A cell is the sum of such rows.

A side's score is its deviance to third order, which needs no logarithm, over its dispersion. As in
`outcomes.contrast`, that is the larger of the pooled dispersion and the side's own.
"""

import math
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stattree.analysis.search.lookahead.bins import Axes, Integers
from stattree.cart.kernels.compiler import entry, inlined, int64, kernel
from stattree.cart.kernels.instructions import add_vector
from stattree.cart.kernels.layout import N_SUMS
from stattree.stats.intervals import Floats

COUNT: Final = 0
BASE: Final = 1
SPREAD: Final = 2
RESIDUALS: Final = 3


class Variances(NamedTuple):
    """For each outcome, the variance of a unit of spread at the node's mean.

    At a distance d from that mean, it is 1 + slope * d + curve * d^2 times as large.
    """

    variance: Floats
    slope: Floats
    curve: Floats
    least: float
    """The fewest rows in a leaf."""
    is_robust: bool


class Workspace(NamedTuple):
    coarse: NDArray[np.uint8]
    table: Floats
    sides: Floats
    """Two rows, each with room for the sums of every side of an axis."""
    cells: Floats
    terms: Floats


@inlined
def _add(target: Floats, at: int, source: Floats, start: int, width: int) -> None:
    for step in range(0, width, N_SUMS):
        first = np.uint64(start + step)
        one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
        terms = source[first], source[first + one], source[first + two], source[first + three]
        add_vector(target, at + step, terms)


@kernel
def _sum_sides(axes: Axes, axis: int, bins: Floats, width: int, sums: Floats) -> None:
    """From the sums of each bin, those of each side, and last of all the total."""
    first, count = axes.first_side[axis], axes.first_side[axis + 1] - axes.first_side[axis]
    for at in range((count + 1) * width):
        sums[at] = 0.0
    for side in range(count):
        if axes.earlier[first + side] >= 0:
            _add(sums, side * width, sums, axes.earlier[first + side] * width, width)
        _add(sums, side * width, bins, axes.bin[first + side] * width, width)
    for bin in range(axes.n_bins[axis]):
        _add(sums, count * width, bins, bin * width, width)


@inlined
def _own_variance(
    scale: Variances, draw: int, residual: float, squares: float, count: float, inverse: float
) -> float:
    """The variance of a cell's mean by its own rows, were its true mean the node's."""
    distance = residual * inverse
    growth = 1 + distance * (scale.slope[draw] + distance * scale.curve[draw])
    return (squares - residual * residual / count) * inverse * inverse / max(growth, 1e-6)


@kernel
def _against_rest(
    cell: Floats, total: Floats, scale: Variances, tag: float, best: Floats, where: Floats
) -> None:
    size = len(best)
    base, rest = cell[BASE], total[BASE] - cell[BASE]
    inverse, rest_inverse = 1 / base, 1 / rest
    count, rest_count = cell[COUNT], total[COUNT] - cell[COUNT]
    spread = cell[SPREAD] * inverse**2 + (total[SPREAD] - cell[SPREAD]) * rest_inverse**2
    residuals, squares, all_squares = (
        cell[RESIDUALS:],
        cell[RESIDUALS + size :],
        total[RESIDUALS + size :],
    )
    for draw in range(size):
        residual = residuals[draw]
        variance, skew = scale.variance[draw] * spread, scale.slope[draw] * residual * (1 / 3)
        if scale.is_robust:
            others = all_squares[draw] - squares[draw]
            own = _own_variance(scale, draw, residual, squares[draw], count, inverse)
            own += _own_variance(scale, draw, -residual, others, rest_count, rest_inverse)
            variance = max(variance, own)
        score = residual * residual * (base + rest) * (inverse + rest_inverse)
        score /= (base + skew) * (rest - skew) * variance
        where[draw] = tag if score > best[draw] else where[draw]
        best[draw] = score if score > best[draw] else best[draw]


@kernel
def _interaction(
    space: Workspace, scale: Variances, tag: float, best: Floats, where: Floats
) -> None:
    """The 2 x 2 contrast of the four cells' signed roots of deviance."""
    size, contrasts, variances = len(best), space.terms[0], space.terms[1]
    for draw in range(size):
        contrasts[draw], variances[draw] = 0.0, 0.0
    for corner in range(4):
        cell, sign = space.cells[corner], 1.0 if corner in (0, 3) else -1.0
        inverse, residuals, squares = 1 / cell[BASE], cell[RESIDUALS:], cell[RESIDUALS + size :]
        spread, count = cell[SPREAD] * inverse * inverse, cell[COUNT]
        for draw in range(size):
            distance, variance = residuals[draw] * inverse, scale.variance[draw] * spread
            contrasts[draw] += (
                sign * distance / math.sqrt(1 + scale.slope[draw] * distance * (1 / 3))
            )
            if scale.is_robust:
                own = _own_variance(scale, draw, residuals[draw], squares[draw], count, inverse)
                variance = max(variance, own)
            variances[draw] += variance
    for draw in range(size):
        score = contrasts[draw] * contrasts[draw] / variances[draw]
        where[draw] = tag if score > best[draw] else where[draw]
        best[draw] = score if score > best[draw] else best[draw]


@kernel
def _scan_pair(
    axes: Axes,
    first: int,
    second: int,
    total: Floats,
    scale: Variances,
    space: Workspace,
    best: Floats,
    where: Floats,
) -> None:
    """`space.table` holds the pair's cells. An axis paired with itself gives the bands of a number.

    A tag is 4 * (the first's side * the second's number of sides + the second's side) + corner. The
    corners are: inside both sides, the first's only, the second's only, and neither.
    """
    width, cells = len(total), space.cells
    n_first = axes.first_side[first + 1] - axes.first_side[first]
    n_second = axes.first_side[second + 1] - axes.first_side[second]
    strip = axes.n_bins[second] * width
    strips, within, margin = space.sides[0], space.sides[1], space.table
    _sum_sides(axes, first, space.table, strip, strips)
    _sum_sides(axes, second, strips[n_first * strip :], width, margin)
    for one in range(n_first):
        _sum_sides(axes, second, strips[one * strip :], width, within)
        whole = within[n_second * width :]
        for other in range(one + 1 if first == second else 0, n_second):
            both, column = within[other * width :], margin[other * width :]
            smallest = min(both[COUNT], column[COUNT] - both[COUNT])
            smallest = min(smallest, total[COUNT] - whole[COUNT] - column[COUNT] + both[COUNT])
            if first != second:
                smallest = min(smallest, whole[COUNT] - both[COUNT])
            if smallest < scale.least:
                continue
            for at in range(width):
                cells[0, at] = both[at]
                cells[1, at] = whole[at] - both[at]
                cells[2, at] = column[at] - both[at]
                cells[3, at] = total[at] - whole[at] - column[at] + both[at]
            tag = 4.0 * (one * n_second + other)
            for corner in range(4):
                if first != second or corner == 2:
                    _against_rest(cells[corner], total, scale, tag + corner, best[0], where[0])
            if first != second:
                _interaction(space, scale, tag, best[1], where[1])


@entry
def scan(
    fine: NDArray[np.uint16],
    rows: Integers,
    values: Floats,
    total: Floats,
    axes: Axes,
    pairs: Integers,
    scale: Variances,
    space: Workspace,
    best: Floats,
    where: Floats,
) -> None:
    """The best score of each predictor and then of each pair, and the tag of the side that has it.

    `values` is flat. `best` and `where` are by group, then kind, then outcome. Kind 0 is one side
    against the rest, and kind 1 the interaction of a pair.
    """
    width, n_variables, table = len(total), len(fine), space.table
    for variable in range(n_variables):
        bins, lookup = fine[variable], axes.coarse[axes.first_bin[variable] :]
        for at in range(axes.n_bins[variable] * width):
            table[at] = 0.0
        for row in range(len(rows)):
            _add(table, int64(bins[np.uint64(rows[row])]) * width, values, row * width, width)
        if len(pairs):
            for row in range(len(rows)):
                space.coarse[variable, row] = lookup[bins[np.uint64(rows[row])]]
        _sum_sides(axes, variable, table, width, space.sides[0])
        for side in range(axes.first_side[variable + 1] - axes.first_side[variable]):
            cell = space.sides[0][side * width :]
            if min(cell[COUNT], total[COUNT] - cell[COUNT]) >= scale.least:
                _against_rest(cell, total, scale, 1.0 * side, best[variable, 0], where[variable, 0])
    for pair in range(len(pairs)):
        first, second = n_variables + pairs[pair, 0], n_variables + pairs[pair, 1]
        ones, others = space.coarse[pairs[pair, 0]], space.coarse[pairs[pair, 1]]
        strip = axes.n_bins[second] * width
        for at in range(axes.n_bins[first] * strip):
            table[at] = 0.0
        if width == N_SUMS:  # The usual real outcome, with its loop unrolled.
            for row in range(len(rows)):
                at = int64(ones[row]) * strip + int64(others[row]) * N_SUMS
                _add(table, at, values, row * N_SUMS, N_SUMS)
        else:
            for row in range(len(rows)):
                at = int64(ones[row]) * strip + int64(others[row]) * width
                _add(table, at, values, row * width, width)
        group = n_variables + pair
        _scan_pair(axes, first, second, total, scale, space, best[group], where[group])


@entry
def sum_powers(
    bins: Integers,
    cluster: Integers,
    repeats: Floats,
    residuals: Floats,
    running: Floats,
    powers: Floats,
) -> None:
    """For each bin, the sums of the first, second and fourth powers of its units' residuals.

    A unit is one cluster's rows in the bin, or one of the `repeats` cases that a row stands for.
    """
    start, size = 0, residuals.shape[1]
    for row in range(len(bins)):
        for draw in range(size):
            running[bins[row], draw] += residuals[row, draw]
        if row + 1 < len(bins) and cluster[row + 1] == cluster[row]:
            continue
        for member in range(start, row + 1):
            own, sums, inverse = running[bins[member]], powers[bins[member]], 1 / repeats[member]
            for draw in range(size):
                square = own[draw] * own[draw] * inverse
                sums[0, draw] += own[draw]
                sums[1, draw] += square
                sums[2, draw] += square * square * inverse
                own[draw] = 0.0
        start = row + 1

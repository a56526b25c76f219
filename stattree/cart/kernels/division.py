"""Dividing one node: choose the split, find surrogates, and send the rows to the children."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stattree.cart.kernels.compiler import inlined, int64, kernel
from stattree.cart.kernels.instructions import load_vector
from stattree.cart.kernels.layout import (
    AGREEMENT,
    LOW,
    N_SUMS,
    Design,
    Floats,
    Limits,
    Objective,
    Output,
    Routing,
    Rows,
    Scratch,
)
from stattree.cart.kernels.search import Search, place_cut, rank_splits
from stattree.cart.kernels.summing import (
    Summand,
    add_bin,
    add_to_histogram,
    clear,
    fetch_ahead,
    sum_rows,
    summand_of,
)
from stattree.tree.nodes import LEFT, NOWHERE, RIGHT

Sides = NDArray[np.int8]
# With fewer cells than this to a bin, a pass over the rows is quicker than one over the bins.
_CELLS_A_BIN = 3


@kernel
def _direct(
    split: Any, design: Design, level_sides: Sides, rows: Rows, side: Sides, waiting: Rows
) -> int:
    """Give each row its side. Those that get none are listed in `waiting`, and counted."""
    variable, codes = design.variables[split.variable], design.codes[split.variable]
    by_level = level_sides[variable.first_bin :]
    is_unordered, high_code, below = variable.is_unordered, split.high_code, split.below
    n_waiting = 0
    for position in range(len(rows)):
        fetch_ahead(codes, rows, position)
        row = rows[position]
        code = codes[row]
        if is_unordered:
            direction = int64(by_level[np.uint32(code + 1)])
        else:
            # Arithmetic, since no processor could predict these branches.
            direction = below * (((code - high_code) >> 63 & 2) - 1) & ~(code >> 31)
        side[row], waiting[np.uint64(n_waiting)] = direction, row
        n_waiting += direction == NOWHERE
    return n_waiting


@kernel
def partition(rows: Rows, side: Sides, spare: Rows) -> tuple[int, int]:
    """Put left rows first, then right, then the rest, each in order. Counts the first two."""
    n_left = n_right = 0
    for position in range(len(rows)):
        row = rows[position]
        direction = side[row]
        rows[np.uint64(n_left)] = spare[np.uint64(position - n_left)] = row
        n_left += direction == LEFT
        n_right += direction == RIGHT
    n_other = len(rows) - n_left
    others = rows[n_left:]
    if n_right == n_other:
        for position in range(n_other):
            others[position] = spare[position]
    else:
        next_right, next_staying = 0, n_right
        for row in spare[:n_other]:
            if side[row] == RIGHT:
                others[next_right], next_right = row, next_right + 1
            else:
                others[next_staying], next_staying = row, next_staying + 1
    return n_left, n_right


@kernel
def _keep(found: Any, design: Design, level_sides: Sides, output: Output) -> None:
    kept, variable = output.splits[output.used[1]], design.variables[found.variable]
    kept.variable, kept.count, kept.below = found.variable, found.count, found.below
    kept.improve, kept.adj, kept.cut = found.improve, found.adj, found.cut
    kept.first_side = output.used[2]
    output.used[1] += 1
    if variable.is_unordered:
        for level in range(variable.n_bins - 1):
            output.sides[kept.first_side + level] = level_sides[variable.first_bin + 1 + level]
        output.used[2] += variable.n_bins - 1


@kernel
def _select(rows: Rows, side: Sides, wanted: int, chosen: Rows) -> int:
    """List the rows of one side in `chosen`, and count them."""
    count = 0
    for position in range(len(rows)):
        row = rows[position]
        chosen[np.uint64(count)] = row
        count += side[row] == wanted
    return count


@inlined
def _count_and_weight(histogram: Floats, bin_: int, summand: Summand) -> tuple[float, float]:
    sums = load_vector(histogram, bin_ * summand.width)
    return sums[0], sums[1] + sums[2] if len(summand.masses) == 2 else sums[1]


@kernel
def _derive_agreement(
    summand: Summand, n_bins: int, whole: Floats, part: Floats, part_side: int, target: Floats
) -> None:
    """Turn `target`, the histogram of the rows with no side, into that of agreement.

    `whole` is the node's histogram and `part` is one side's, so the other side's follows.
    """
    for bin_ in range(n_bins):
        n_all, all_weight = _count_and_weight(whole, bin_, summand)
        n_none, none_weight = _count_and_weight(target, bin_, summand)
        n_own, own = _count_and_weight(part, bin_, summand)
        count, other, at = n_all - n_none, all_weight - none_weight - own, bin_ * N_SUMS
        if part_side != LEFT:
            n_own, own, other = count - n_own, other, own
        target[at], target[at + 1], target[at + 2], target[at + 3] = count, own, other, n_own


@kernel
def choose_sides(
    node: Any,
    design: Design,
    objective: Objective,
    limits: Limits,
    scratch: Scratch,
    routing: Routing,
    output: Output,
    histogram: Floats,
    part: Floats,
    largest: float,
) -> tuple[bool, int, float]:
    """Set `routing.side` for the node's rows, if it has a split.

    The search for surrogates may leave one side's histogram in `part`. That side is returned.
    """
    rows = routing.order[node.start : node.stop]
    held = routing.held[node.held_start : node.held_stop]
    side, level_sides, spare = routing.side, scratch.level_sides, routing.spare
    waiting, held_waiting = routing.waiting, routing.held_waiting
    summand = summand_of(objective, side, node.centre)
    n_wanted, is_exact = 1 + limits.maxcompete, objective.has_whole_masses
    search = Search(
        summand, is_exact, limits.rounds_as_r, limits.minbucket, n_wanted, node.risk, 0.0, 0.0
    )
    n_found, largest = rank_splits(search, design, scratch, histogram, rows, largest)
    usual = part_side = int64(NOWHERE)
    if n_found == 0:
        return False, part_side, largest
    node.n_competing = n_found - 1
    for index in scratch.ranking[:n_found]:
        place_cut(scratch.found[index], design, rows[:0])
        if limits.keeps_splits:
            _keep(scratch.found[index], design, level_sides, output)

    primary = scratch.found[scratch.ranking[0]]
    primary_index, is_low_smaller = primary.variable, 2 * primary.n_low < primary.count
    n_held_waiting = _direct(primary, design, level_sides, held, side, held_waiting)
    n_undirected, n_waiting = _direct(primary, design, level_sides, rows, side, waiting), 0
    for row in waiting[:n_undirected]:
        # A weightless row whose level has no side is not missing, so in R it just stays.
        waiting[n_waiting] = row
        n_waiting += design.codes[primary_index, row] < 0

    is_needed = limits.usesurrogate > 0 and n_waiting + n_held_waiting > 0
    missing = spare[:n_waiting]
    if limits.maxsurrogate > 0 and (is_needed or limits.keeps_splits):
        votes = Summand(
            int64(AGREEMENT), int64(N_SUMS), objective.masses[:0], objective.rows, side, 0.0
        )
        n_bins, agreement = len(design.only_code), scratch.spare_histogram
        clear(agreement[: n_bins * N_SUMS])
        is_exact = objective.has_whole_weights and objective.width == N_SUMS
        if is_exact and len(rows) * len(design.variables) > _CELLS_A_BIN * n_bins:
            part_side = primary.below if is_low_smaller else -primary.below
            clear(part)
            add_to_histogram(part, summand, design, spare[: _select(rows, side, part_side, spare)])
            _select(waiting[:n_waiting], side, usual, missing)
            add_to_histogram(agreement, summand, design, missing)
            _derive_agreement(summand, n_bins, histogram, part, part_side, agreement)
        else:
            add_to_histogram(agreement, votes, design, rows)
        sums, variable = scratch.sums[LOW], design.variables[primary_index]
        if is_exact:
            clear(sums)
        else:
            sum_rows(sums, votes, rows)
        for bin_ in range(variable.first_bin, variable.first_bin + variable.n_bins):
            if is_exact:
                add_bin(sums, agreement, bin_ * N_SUMS, votes.width, 1.0)
            agreement[bin_ * N_SUMS] = 0  # The primary is not its own surrogate.
        # Rows that could not vote still offer their values for the cut.
        others, left, right = rows if sums[0] < node.n else rows[:0], sums[1], sums[2]
        if abs(left - right) > 1e-14 * (left + right):
            usual = LEFT if left > right else RIGHT
        directed = left + right if limits.surrogatestyle == 0 else 0.0
        is_exact = False
        search = Search(
            votes, is_exact, is_exact, int64(2), limits.maxsurrogate, 0.0, directed,
            max(left, right),
        )  # fmt: skip
        node.n_surrogates, _ = rank_splits(search, design, scratch, agreement, rows, 0.0)
        for index in scratch.ranking[: node.n_surrogates]:
            surrogate = scratch.found[index]
            surrogate.count = 0
            place_cut(surrogate, design, others)
            if limits.usesurrogate > 0:
                n_left = _direct(surrogate, design, level_sides, waiting[:n_waiting], side, waiting)
                surrogate.count, n_waiting = n_waiting - n_left, n_left
                n_held_waiting = _direct(
                    surrogate,
                    design,
                    level_sides,
                    held_waiting[:n_held_waiting],
                    side,
                    held_waiting,
                )
            if limits.keeps_splits:
                _keep(surrogate, design, level_sides, output)

    if limits.usesurrogate == 2:
        for row in waiting[:n_waiting]:
            side[row] = usual
        for row in held_waiting[:n_held_waiting]:
            side[row] = usual or RIGHT
    if part_side != NOWHERE:
        add_to_histogram(part, summand, design, spare[: _select(missing, side, part_side, spare)])
    return True, part_side, largest

"""Ranking a node's variables by their best split, as primary splits or as surrogates."""

import math
from typing import Any, NamedTuple

import numpy as np

from stattree.cart.kernels import cuts, ties
from stattree.cart.kernels.compiler import inlined, int64, kernel
from stattree.cart.kernels.criteria import make_scorer
from stattree.cart.kernels.instructions import is_set
from stattree.cart.kernels.layout import (
    AGREEMENT,
    ANOVA,
    SHARES,
    TOTAL,
    Design,
    Floats,
    Rows,
    Scratch,
)
from stattree.cart.kernels.references import by_reference
from stattree.cart.kernels.summing import Summand, accumulate, clear

_NEGLIGIBLE = 1e-10
# When R's ranking has room for just two and is full, a new leader empties it.
_FORGETFUL = 2
_BY_BIN, _BY_ROW, _AS_R = range(3)


class Search(NamedTuple):
    summand: Summand
    is_exact: bool
    rounds_as_r: bool
    minbucket: int
    n_wanted: int
    node_risk: float
    directed: float
    """For surrogates: the weight that agreement is a share of, or 0 for each variable's own."""
    majority: float
    """The heavier side's part of that weight."""


@kernel
def _search_variable(
    index: int,
    stage: int,
    threshold: float,
    search: Search,
    design: Design,
    scratch: Scratch,
    histogram: Floats,
    rows: Rows,
) -> None:
    """Put a variable's best split in `scratch.found`, if its `improve` reaches `threshold`."""
    variable, found, summand = design.variables[index], scratch.found[index], search.summand
    first, stop, width = variable.first_bin + 1, variable.first_bin + variable.n_bins, summand.width
    is_surrogate, total = summand.criterion == AGREEMENT, scratch.sums[TOTAL][:width]
    n_filled = n_keys = int64(0)
    sequence = scratch.sequence
    for bin_ in range(first, stop):
        sequence[np.uint64(n_filled)] = bin_
        n_filled += histogram[np.uint64(bin_ * width)] > 0
    bins = sequence[:n_filled]
    accumulate(scratch.running, histogram, width, bins)
    for column in range(width):
        total[column] = scratch.running[column, n_filled]
    if stage == _BY_BIN:
        found.variable, found.count, found.improve = index, total[0], 0.0
        found.inner_bound, found.has_equal_values, found.is_tied = 0.0, False, False
    elif stage == _AS_R:
        summand, n_keys = ties.sum_as_r(index, summand, design, scratch, rows)
        histogram = scratch.spare_histogram
    if total[0] < 2 * search.minbucket:
        return
    scorer = make_scorer(
        summand.criterion, summand.masses, total, scratch.sums[SHARES], search.node_risk
    )

    # R's `improve` is (gain + start) / unit / cost, and must exceed `least`.
    unit, cost, start, least = 1.0, scratch.costs[index], 0.0, 0.0
    if summand.criterion == ANOVA:
        unit = search.node_risk
    elif is_surrogate:
        unit, cost, start = search.directed or scorer.mass, 1.0, scorer.uncut
        least = (search.majority if search.directed else start) / unit
    needed = max(threshold, least, found.improve) * unit * cost - start
    if stage == _AS_R and variable.is_unordered:
        needed = 0.0  # Tied levels may now come in an order that allows less.
    is_strict = search.is_exact or stage == _AS_R
    requirement = cuts.Requirement(search.minbucket, needed, 0.0 if is_strict else 1.0)

    if variable.is_unordered:
        clear(scratch.level_sides[first - 1 : stop])
    if variable.is_unordered and is_surrogate:
        gain = cuts.follow_primary(scorer, scratch, histogram, bins)
    elif variable.is_unordered and len(summand.masses) > 2:
        n_members = n_filled - (bins[-1] == stop - 1)
        gain = cuts.try_subsets(
            found, scorer, requirement, scratch, histogram, width, bins, n_members
        )
    else:
        has_equal_levels = False
        if variable.is_unordered:
            has_equal_levels = cuts.order_levels(
                scorer, scratch, histogram, bins, first, stage == _AS_R
            )
            accumulate(scratch.running, histogram, width, bins)
        bounds, reach = scratch.gain_bounds, int64(variable.shift > 0)
        if stage == _AS_R:
            for position in range(n_filled):
                bounds[position] = math.inf  # R's sums pass through every bin.
        else:
            cuts.bound_bins(scorer, scratch.running, n_filled, reach, search.minbucket, bounds)
        if stage == _BY_ROW:
            n_keys = cuts.open_bins(index, scorer, needed, design, scratch, bins, rows)
            if n_keys == 0:
                return
        keys = scratch.keys[:n_keys]
        gain, inner = cuts.scan(
            found, scorer, requirement, summand, design, scratch, histogram, bins, keys
        )
        if inner > 0:
            found.inner_bound = (inner * (1 + 2e-9) + 16 * scorer.noise + start) / unit / cost
        if variable.is_unordered:
            found.is_tied |= has_equal_levels
            for position in range(n_filled):
                is_low = position <= found.low_code
                scratch.level_sides[bins[position]] = found.below * (2 * is_low - 1)
    found.improve, found.noise = (gain + start) / unit / cost, scorer.noise / unit / cost
    found.adj = (found.improve - least) / (1 - least) if is_surrogate else 0.0
    if not gain > 0 or (is_surrogate and found.adj <= _NEGLIGIBLE):
        found.improve = 0.0


@inlined
def _insert_ranked(scratch: Scratch, n_listed: int, n_wanted: int, index: int, lead: float) -> int:
    """Insert a variable in the ranking, behind its equals. Returns the ranking's new length."""
    found, ranking, position = scratch.found[index], scratch.ranking, n_listed
    margin = cuts.tie_margin(found.noise, found.improve)
    for step in range(n_listed - 1, -1, -1):
        rival = scratch.found[ranking[step]]
        if found.improve < rival.improve - margin:
            break
        if found.improve <= rival.improve + margin:
            found.is_tied = rival.is_tied = True
        # R's order among equal values is unknown, but it mostly gives twin splits the same bits.
        is_twin = found.n_low == rival.n_low and found.below == rival.below
        is_unknown = is_twin and found.has_equal_values and rival.has_equal_values
        if found.improve > rival.improve + max(lead, is_unknown) * margin and position == step + 1:
            ranking[position], position = ranking[step], step
    ranking[position] = index
    if n_wanted == n_listed == _FORGETFUL and position == 0:
        return 1
    return min(n_listed + 1, n_wanted)


@kernel
def rank_splits(
    search: Search, design: Design, scratch: Scratch, histogram: Floats, rows: Rows, largest: float
) -> tuple[int, float]:
    """Fill `scratch.found` and `scratch.ranking`. Returns the number ranked, and `largest` anew.

    `largest` is the tree's largest improvement so far: R ignores any that is tiny beside it.
    """
    is_surrogate = search.summand.criterion == AGREEMENT
    follows_r = search.rounds_as_r and not (search.is_exact or len(rows) > ties.MOST_ROWS)
    n_listed, threshold, new_largest = int64(0), 0.0, largest
    shared = by_reference(search)
    for stage in range(_AS_R + follows_r):
        n_listed, new_largest = int64(0), largest
        lead = 0.0 if search.is_exact or stage == _AS_R else 1.0
        for index in range(len(design.variables)):
            if is_set(scratch.stop):
                return int64(0), largest
            found = scratch.found[index]
            is_due = stage == _BY_BIN
            if stage == _BY_ROW:
                is_due = found.inner_bound > max(threshold, found.improve)
            elif stage == _AS_R:
                margin = cuts.tie_margin(found.noise, threshold)
                is_due = found.is_tied and found.improve > threshold - margin
            if is_due:
                _search_variable(index, stage, threshold, shared, design, scratch, histogram, rows)
            if not is_surrogate:
                new_largest = max(new_largest, found.improve * scratch.costs[index])
                if found.improve * scratch.costs[index] <= _NEGLIGIBLE * new_largest:
                    continue
            if found.improve > 0:
                n_listed = _insert_ranked(scratch, n_listed, search.n_wanted, index, lead)
                if n_listed == search.n_wanted != _FORGETFUL:
                    threshold = max(threshold, scratch.found[scratch.ranking[n_listed - 1]].improve)
    return n_listed, new_largest


@kernel
def place_cut(found: Any, design: Design, rows: Rows) -> None:
    """Put a number's cut midway above `low_code`, below the next value in the search or in `rows`.

    `high_code` becomes the first code that is not below the cut, which settles held-out rows.
    """
    variable, codes = design.variables[found.variable], design.codes[found.variable]
    if variable.is_unordered:
        return
    first, last = found.low_code + 1, found.high_code
    for position in range(len(rows) if last > first else 0):
        code = int64(codes[rows[position]])
        last = min(last, code if code >= first else last)
    values = design.values[variable.first_value :]
    low, high = values[found.low_code], values[last]
    middle = (low + high) / 2
    # Between neighbouring floats the midpoint can round down, and beside the largest, overflow.
    found.cut = middle if low < middle <= high else high
    while first < last:
        halfway = (first + last) // 2
        if values[halfway] < found.cut:
            first = halfway + 1
        else:
            last = halfway
    found.high_code = first

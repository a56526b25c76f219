"""Ranking a node's variables by their best split, as primary splits or as surrogates."""

import math
from typing import Any, NamedTuple

from stattree.cart.kernels import cuts
from stattree.cart.kernels.compiler import inlined, int64, kernel
from stattree.cart.kernels.criteria import make_scorer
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
from stattree.cart.kernels.summing import Tally, add_bin, clear

_NEGLIGIBLE = 1e-10
# When R's ranking has room for just two and is full, a new leader empties it.
_FORGETFUL = 2


class Search(NamedTuple):
    tally: Tally
    masses: Floats
    is_exact: bool
    minbucket: int
    n_wanted: int
    node_risk: float
    directed: float
    """For surrogates: the weight that agreement is a share of, or 0 for each variable's own."""
    majority: float
    """The heavier side's part of that weight."""


@inlined
def _enlist(scratch: Scratch, n_listed: int, n_wanted: int, variable: int, margin: float) -> int:
    """Insert a variable in the ranking, behind its equals. Returns the ranking's new length."""
    found, ranking, place = scratch.found, scratch.ranking, n_listed
    while place > 0 and found[variable].improve > found[ranking[place - 1]].improve + margin:
        ranking[place] = ranking[place - 1]
        place -= 1
    ranking[place] = variable
    if n_wanted == n_listed == _FORGETFUL and place == 0:
        return 1
    return min(n_listed + 1, n_wanted)


@kernel
def rank_splits(
    search: Search, design: Design, scratch: Scratch, histogram: Floats, rows: Rows, largest: float
) -> tuple[int, float]:
    """Fill `scratch.found` and `scratch.ranking`. Returns the number ranked, and `largest` anew.

    `largest` is the tree's largest improvement so far: R ignores any that is tiny beside it.
    """
    tally, width = search.tally, search.tally.width
    is_surrogate = tally.criterion == AGREEMENT
    total = scratch.sums[TOTAL][:width]
    n_listed, bar = 0, 0.0
    for is_second_pass in (False, True):
        n_listed = 0
        for index in range(len(design.variables)):
            variable, found = design.variables[index], scratch.found[index]
            if not is_second_pass or found.needs_refining:
                first, stop = variable.first_bin + 1, variable.first_bin + variable.n_bins
                clear(total)
                n_filled = 0
                for bin_ in range(first, stop):
                    if histogram[bin_ * width] > 0:
                        add_bin(total, histogram, bin_ * width, width, 1.0)
                        scratch.sequence[n_filled] = bin_
                        n_filled += 1
                bins = scratch.sequence[:n_filled]
                found.variable, found.count = index, total[0]
                if not is_second_pass:
                    found.improve, found.needs_refining = 0.0, False
                if total[0] < 2 * search.minbucket:
                    continue
                scorer = make_scorer(
                    tally.criterion, search.masses, total, scratch.sums[SHARES], search.node_risk
                )

                # R's `improve` is (gain + start) / unit, and must exceed `least`.
                unit, start, least = scratch.costs[index], 0.0, 0.0
                if tally.criterion == ANOVA:
                    unit *= search.node_risk
                elif is_surrogate:
                    unit, start = search.directed or scorer.mass, scorer.uncut
                    least = (search.majority if search.directed else start) / unit
                needed = max(bar, least, found.improve) * unit - start
                contest = cuts.Contest(search.minbucket, needed, search.is_exact)

                n_keys = 0
                if is_second_pass:
                    n_keys = cuts.open_bins(index, scorer, needed, design, scratch, rows)
                elif variable.is_unordered:
                    clear(scratch.level_sides[first - 1 : stop])
                elif variable.shift > 0:
                    clear(scratch.ceilings[first:stop])
                    found.needs_refining = True

                gain = math.nan
                if variable.is_unordered and is_surrogate:
                    gain = cuts.follow_primary(scorer, scratch, histogram, bins)
                elif variable.is_unordered and len(search.masses) > 2:
                    n_members = n_filled - (bins[-1] == stop - 1)
                    gain = cuts.try_subsets(
                        found, scorer, contest, scratch, histogram, width, bins, n_members
                    )
                elif n_keys > 0 or not is_second_pass:
                    if variable.is_unordered:
                        cuts.order_levels(scorer, scratch, histogram, width, bins, first)
                    keys = scratch.keys[:n_keys]
                    gain = cuts.scan(
                        found, scorer, contest, tally, design, scratch, histogram, bins, keys
                    )
                    if variable.is_unordered and gain > 0:
                        for place in range(n_filled):
                            is_low = place <= found.low_code
                            scratch.level_sides[bins[place]] = found.below * (2 * is_low - 1)
                if gain > 0:
                    found.improve = (gain + start) / unit
                    found.adj = (found.improve - least) / (1 - least) if is_surrogate else 0.0
                    found.noise = scorer.noise / unit
                    if is_surrogate and found.adj <= _NEGLIGIBLE:
                        found.improve = 0.0

            if found.improve > 0 and not is_surrogate:
                improve = found.improve * scratch.costs[index]
                if is_second_pass:
                    largest = max(largest, improve)
                if improve <= _NEGLIGIBLE * largest:
                    continue
            if found.improve > 0:
                margin = cuts.margin(search.is_exact, found.noise, found.improve)
                n_listed = _enlist(scratch, n_listed, search.n_wanted, index, margin)
                if n_listed == search.n_wanted != _FORGETFUL:
                    bar = max(bar, scratch.found[scratch.ranking[n_listed - 1]].improve)
    return n_listed, largest


@kernel
def place_cut(found: Any, design: Design, rows: Rows) -> None:
    """Put a number's cut midway above `low_code`, below the next value in the search or in `rows`.

    `high_code` becomes the first code that is not below the cut, which settles held-out rows.
    """
    variable, codes = design.variables[found.variable], design.codes[found.variable]
    if variable.is_unordered:
        return
    first, last = found.low_code + 1, found.high_code
    for row in rows:
        last = min(last, int64(codes[row]) if codes[row] >= first else last)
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

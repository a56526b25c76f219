"""The best split on one variable, from a node's histogram.

The search is exact. A first scan tries the cuts between bins, and bounds what a cut inside each
mixed bin could gain. A second scan opens the bins that could still win, and tries their rows.
"""

from typing import Any, NamedTuple

import numpy as np

from stattree.cart.kernels.compiler import inlined, int64, kernel
from stattree.cart.kernels.criteria import Scorer, ceiling, level_order, low_side, score
from stattree.cart.kernels.layout import LOW, NOTHING, Design, Floats, Rows, Scratch
from stattree.cart.kernels.sorting import Keys, sort_keys
from stattree.cart.kernels.summing import Tally, add_bin, add_row, clear, lanes_of
from stattree.tree.nodes import LEFT, NOWHERE, RIGHT

_ROW_BITS = 32
_LEVEL_BITS = 16


class Contest(NamedTuple):
    """What a split must do to count."""

    minbucket: int
    bar: float
    """A gain below this cannot be ranked, so need not be found."""
    is_exact: bool


@inlined
def margin(is_exact: bool, noise: float, gain: float) -> float:
    """How much better a later split must be. Among equals the first wins, whatever the rounding."""
    return 0.0 if is_exact else noise + 1e-12 * gain


@inlined
def _worth_trying(scorer: Scorer, gain: float) -> float:
    """The least ceiling that could hide a gain as good as this one."""
    return max(gain * (1 - 1e-9) - 4 * scorer.noise, 1e-300)


@kernel
def scan(
    found: Any,
    scorer: Scorer,
    contest: Contest,
    tally: Tally,
    design: Design,
    scratch: Scratch,
    histogram: Floats,
    bins: Keys,
    keys: Keys,
) -> float:
    """Try each cut through `bins`, taking open bins row by row from `keys`. Returns the gain."""
    variable = design.variables[found.variable]
    low, nothing, width = scratch.sums[LOW], scratch.sums[NOTHING], tally.width
    clear(low)
    best, needed = scorer.uncut, _worth_trying(scorer, contest.bar)
    lead = margin(contest.is_exact, scorer.noise, 0.0)
    most = scorer.total[0] - contest.minbucket
    place = next_key = 0
    code = row = previous = -1
    lanes = (0.0, 0.0, 0.0, 0.0)
    while place < len(bins) and low[0] <= most:
        bin_ = bins[place]
        is_row = len(keys) > 0 and scratch.is_open[bin_] > 0
        is_mixed, part = False, nothing
        if is_row:
            if next_key == len(keys) or (
                variable.first_bin + 1 + (keys[next_key] >> (_ROW_BITS + variable.shift)) != bin_
            ):
                place += 1
                continue
            code, row = keys[next_key] >> _ROW_BITS, keys[next_key] & ((1 << _ROW_BITS) - 1)
            next_key += 1
            lanes = lanes_of(tally, row)
            if lanes[0] == 0:
                continue
        else:
            code = place if variable.is_unordered else design.only_code[bin_]
            is_mixed = code < 0 and len(keys) == 0
            if is_mixed:
                part = histogram[bin_ * width :]
            place += 1

        if low[0] + part[0] >= contest.minbucket and (code != previous or not is_row):
            top = ceiling(scorer, low, part)
            if is_mixed:
                scratch.ceilings[bin_] = top
            if top >= needed and low[0] >= contest.minbucket:
                candidate = score(scorer, low)
                if candidate > best + lead:
                    best = candidate
                    needed = max(needed, _worth_trying(scorer, best - scorer.uncut))
                    lead = margin(contest.is_exact, scorer.noise, best - scorer.uncut)
                    found.low_code, found.high_code = previous, code
                    found.below = low_side(scorer, low)
        if is_row:
            add_row(low, int64(0), tally, row, lanes)
        else:
            add_bin(low, histogram, bin_ * width, width, 1.0)
        previous = code
    return best - scorer.uncut


@kernel
def open_bins(
    variable_index: int, scorer: Scorer, gain: float, design: Design, scratch: Scratch, rows: Rows
) -> int:
    """Sort the rows of the bins that could match `gain` into `scratch.keys`, and count them.

    The bins on both sides of the best cut are among them, so its neighbouring values get known.
    """
    variable = design.variables[variable_index]
    first, needed, n_open = variable.first_bin, _worth_trying(scorer, gain), 0
    for bin_ in range(first, first + variable.n_bins):
        scratch.is_open[bin_] = scratch.ceilings[bin_] >= needed
        n_open += scratch.is_open[bin_]
    if n_open == 0:
        return 0
    codes, is_open, keys = design.codes[variable_index], scratch.is_open[first:], scratch.keys
    shift, count = variable.shift, 0
    for row in rows:
        code = int64(codes[row])
        keys[np.uint64(count)] = code << _ROW_BITS | row
        count += is_open[np.uint64((code >> shift) + 1)]
    sort_keys(keys[:count], scratch.spare_keys, scratch.digit_counts, int64(_ROW_BITS))
    return count


@kernel
def order_levels(
    scorer: Scorer, scratch: Scratch, histogram: Floats, width: int, bins: Keys, first_bin: int
) -> None:
    """Put a factor's bins in the order that makes its best division a cut."""
    for place in range(len(bins)):
        number = np.float64(level_order(scorer, histogram[bins[place] * width :]))
        # A float's bits sort as it does. Losing the last few keeps equal levels as declared.
        size = (np.float64(abs(number)).view(np.int64) + (1 << 17)) >> 18
        rank = (1 << 45) + (size if number > 0 else -size)
        bins[place] = rank << _LEVEL_BITS | (bins[place] - first_bin)
    sort_keys(bins, scratch.spare_keys, scratch.digit_counts, int64(_LEVEL_BITS))
    for place in range(len(bins)):
        bins[place] = first_bin + (bins[place] & ((1 << _LEVEL_BITS) - 1))


@kernel
def try_subsets(
    found: Any,
    scorer: Scorer,
    contest: Contest,
    scratch: Scratch,
    histogram: Floats,
    width: int,
    bins: Keys,
    n_members: int,
) -> float:
    """For three classes or more: try every subset of the first `n_members` bins, in Gray order."""
    low = scratch.sums[LOW]
    clear(low)
    best, best_subset, subset = scorer.uncut, 0, 0
    for step in range(1, 1 << n_members):
        member = 0
        while (step >> member) & 1 == 0:
            member += 1
        subset ^= 1 << member
        add_bin(low, histogram, bins[member] * width, width, 2.0 * ((subset >> member) & 1) - 1)
        if contest.minbucket <= low[0] <= scorer.total[0] - contest.minbucket:
            candidate = score(scorer, low)
            if candidate > best + margin(contest.is_exact, scorer.noise, best - scorer.uncut):
                best, best_subset, found.below = candidate, subset, low_side(scorer, low)
    for member in range(len(bins)):
        is_member = (best_subset >> member) & 1
        scratch.level_sides[bins[member]] = found.below if is_member else -found.below
    return best - scorer.uncut


@kernel
def follow_primary(scorer: Scorer, scratch: Scratch, histogram: Floats, bins: Keys) -> float:
    """A factor as a surrogate: each level goes the way that most of its weight went."""
    total = scorer.total
    usual = LEFT if total[1] > total[2] + scorer.noise else RIGHT
    agreement = agreeing = 0.0
    for bin_ in bins:
        sums = histogram[bin_ * len(total) :]
        lead = sums[1] - sums[2]
        side = NOWHERE if abs(lead) <= scorer.noise else LEFT if lead > 0 else RIGHT
        side = scratch.level_sides[bin_] = side or usual
        agreement += sums[1] if side == LEFT else sums[2]
        agreeing += sums[3] if side == LEFT else sums[0] - sums[3]
    # R wants two rows that agree and two that do not, so it discards even a perfect surrogate.
    return agreement - scorer.uncut if 2 <= agreeing <= total[0] - 2 else 0.0

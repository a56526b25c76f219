"""The best split on one variable, from a node's histogram.

The search is exact. The gain of any cut before or inside each bin is bounded, and a first scan
tries the cuts between bins that could win. A second opens the mixed bins that still could, and
tries their rows.
"""

from typing import Any, NamedTuple

import numpy as np

from stattree.cart.kernels.bounds import bound_gains
from stattree.cart.kernels.compiler import inlined, int64, kernel
from stattree.cart.kernels.criteria import Scorer, level_order, low_side, score
from stattree.cart.kernels.instructions import AHEAD, is_set, prefetch
from stattree.cart.kernels.layout import ANOVA, BOUND, HIGH, LOW, Design, Floats, Rows, Scratch
from stattree.cart.kernels.sorting import Keys, sort_keys
from stattree.cart.kernels.summing import Summand, add_bin, add_row, clear, fetch_ahead, terms_of
from stattree.tree.nodes import LEFT, NOWHERE, RIGHT

ROW_BITS = 32
ROW_MASK = (1 << ROW_BITS) - 1
_LEVEL_BITS = 16
# The codes of a design this small stay in the processor's cache.
_CACHED_CELLS = 1 << 20


class Requirement(NamedTuple):
    """What a split must do to count."""

    minbucket: int
    threshold: float
    """A gain below this cannot be ranked, so need not be found."""
    lead: float
    """By how many tie margins a later split must win: 1 lets the first of equals stand."""


@inlined
def tie_margin(noise: float, gain: float) -> float:
    """Gains that are closer than this may be equal but for rounding."""
    return 4 * noise + 1e-11 * gain


@inlined
def _try_cut(
    found: Any, scorer: Scorer, requirement: Requirement, low: Floats, high: Floats, best: float
) -> float:
    """Try one cut against the best score so far, and return the better."""
    candidate, margin = score(scorer, low, high), tie_margin(scorer.noise, best - scorer.uncut)
    if candidate > best - margin:
        found.is_tied = candidate <= best + margin
        if candidate > best + requirement.lead * margin:
            found.below = low_side(scorer, low, high)
            found.n_low = low[0]
            return candidate
    return best


@inlined
def _start(scorer: Scorer, scratch: Scratch) -> tuple[Floats, Floats]:
    low, high = scratch.sums[LOW], scratch.sums[HIGH]
    for column in range(len(scorer.total)):
        low[column], high[column] = 0.0, scorer.total[column]
    return low, high


@inlined
def _worth_trying(scorer: Scorer, gain: float) -> float:
    """The least bound that could hide a gain as good as this one."""
    return max(gain * (1 - 1e-9) - 8 * scorer.noise, 1e-300)


@inlined
def bound_bins(
    scorer: Scorer, running: Floats, count: int, reach: int, minbucket: int, bounds: Floats
) -> None:
    """Bound the gain at each of `count` bins. It is 0 where a side would have too few rows."""
    bound_gains(scorer, running, count, reach, bounds)
    n_before = running[0]
    for position in range(count):
        if n_before[position + reach] >= minbucket:
            break
        bounds[position] = 0.0
    for position in range(count - 1, -1, -1):
        if n_before[count] - n_before[position] >= minbucket:
            break
        bounds[position] = 0.0


@kernel
def scan(
    found: Any,
    scorer: Scorer,
    requirement: Requirement,
    summand: Summand,
    design: Design,
    scratch: Scratch,
    histogram: Floats,
    bins: Keys,
    keys: Keys,
) -> tuple[float, float]:
    """Try the cuts through `bins` that their bounds allow, and open bins row by row from `keys`.

    Returns the gain, and a bound on what the mixed bins that are not open could hide.
    """
    variable, bounds, width = design.variables[found.variable], scratch.gain_bounds, summand.width
    low, high = _start(scorer, scratch)
    best, needed, inner_bound = scorer.uncut, _worth_trying(scorer, requirement.threshold), 0.0
    position = next_key = end_key = 0
    code = row = previous = bin_ = -1
    terms = (0.0, 0.0, 0.0, 0.0)
    while high[0] >= requirement.minbucket:
        is_row = next_key < end_key
        if is_row:
            prefetch(summand.rows, keys[min(next_key + AHEAD, len(keys) - 1)] & ROW_MASK)
            code, row = keys[next_key] >> ROW_BITS, keys[next_key] & ROW_MASK
            next_key += 1
            terms = terms_of(summand, row)
            if terms[0] == 0:
                continue
            bound_gains(scorer, scratch.low_column, int64(1), int64(0), scratch.sums[BOUND])
            is_promising = code != previous and scratch.sums[BOUND, 0] >= needed
        else:
            reached = position
            while position < len(bins) and not bounds[np.uint64(position)] >= needed:
                position += 1
            if position == len(bins):
                break
            if position > reached:
                for column in range(width):
                    low[column] = scratch.running[column, position]
                    high[column] = scorer.total[column] - low[column]
                is_level = variable.is_unordered
                previous = position - 1 if is_level else design.only_code[bins[position - 1]]
            bin_, is_promising = bins[position], True
            code = position if variable.is_unordered else design.only_code[bin_]
            position += 1
            if len(keys) > 0 and scratch.is_open[bin_]:
                own, shift = bin_ - variable.first_bin - 1, ROW_BITS + variable.shift
                while end_key < len(keys) and keys[end_key] >> shift <= own:
                    next_key += keys[end_key] >> shift < own
                    end_key += 1
                continue
            if code < 0:
                inner_bound = max(inner_bound, bounds[position - 1])

        if is_promising and min(low[0], high[0]) >= requirement.minbucket:
            winner = _try_cut(found, scorer, requirement, low, high, best)
            if winner > best:
                best = winner
                needed = max(needed, _worth_trying(scorer, best - scorer.uncut))
                found.low_code, found.high_code = previous, code
        if is_row:
            add_row(low, int64(0), summand, row, terms, 1.0)
            add_row(high, int64(0), summand, row, terms, -1.0)
        else:
            add_bin(low, histogram, bin_ * width, width, 1.0)
            add_bin(high, histogram, bin_ * width, width, -1.0)
        previous = code
    return best - scorer.uncut, inner_bound


@kernel
def open_bins(
    index: int,
    scorer: Scorer,
    gain: float,
    design: Design,
    scratch: Scratch,
    bins: Keys,
    rows: Rows,
) -> int:
    """Sort the rows of the mixed bins that could match `gain` into `scratch.keys`, and count them.

    The bins on both sides of the best cut are among them, so its neighbouring values get known.
    """
    variable, needed = design.variables[index], _worth_trying(scorer, gain)
    is_open = scratch.is_open[variable.first_bin : variable.first_bin + variable.n_bins]
    clear(is_open)
    for position in range(len(bins)):
        if scratch.gain_bounds[position] >= needed:
            scratch.is_open[bins[position]] = design.only_code[bins[position]] < 0
    codes, keys, shift, count = design.codes[index], scratch.keys, variable.shift, 0
    is_uncached = design.codes.size > _CACHED_CELLS
    for position in range(len(rows)):
        if is_uncached:
            fetch_ahead(codes, rows, position)
        row = keys[np.uint64(count)] = rows[position]
        count += is_open[np.uint64((codes[row] >> shift) + 1)]
    for position in range(count):
        keys[position] |= int64(codes[np.uint64(keys[position])]) << ROW_BITS
    sort_keys(keys[:count], scratch.spare_keys, scratch.digit_counts, int64(ROW_BITS))
    return count


@kernel
def order_levels(
    scorer: Scorer, scratch: Scratch, histogram: Floats, bins: Keys, first_bin: int, is_strict: bool
) -> bool:
    """Put a factor's bins in the order that makes its best division a cut. Tells if any tie.

    Equal levels keep their declared order. Unless `is_strict`, so do those equal but for rounding.
    """
    numbers, has_ties = scratch.level_keys, False
    for position, bin_ in enumerate(bins):
        numbers[bin_] = level_order(scorer, histogram[bin_ * len(scorer.total) :])
        # A float's bits sort as it does, and the last few make room for the level.
        size = (np.float64(abs(numbers[bin_])).view(np.int64) + (1 << 17)) >> 18
        rank = (1 << 45) + (size if numbers[bin_] > 0 else -size)
        bins[position] = rank << _LEVEL_BITS | (bin_ - first_bin)
    sort_keys(bins, scratch.spare_keys, scratch.digit_counts, int64(_LEVEL_BITS))
    previous = -1
    for last, key in enumerate(bins):
        bin_, position = first_bin + (key & ((1 << _LEVEL_BITS) - 1)), last
        is_rounded = numbers[bin_] != 0 or scorer.criterion == ANOVA
        has_ties |= key >> _LEVEL_BITS == previous and is_rounded
        previous = key >> _LEVEL_BITS
        while is_strict and position > 0 and numbers[bins[position - 1]] > numbers[bin_]:
            bins[position], position = bins[position - 1], position - 1
        bins[position] = bin_
    return has_ties


@kernel
def try_subsets(
    found: Any,
    scorer: Scorer,
    requirement: Requirement,
    scratch: Scratch,
    histogram: Floats,
    width: int,
    bins: Keys,
    n_members: int,
) -> float:
    """For three classes or more: try every subset of the first `n_members` bins, in Gray order."""
    low, high = _start(scorer, scratch)
    best, best_subset, subset = scorer.uncut, 0, 0
    for step in range(1, 1 << n_members):
        if is_set(scratch.stop):
            break
        member = 0
        while (step >> member) & 1 == 0:
            member += 1
        subset ^= 1 << member
        sign = 2.0 * ((subset >> member) & 1) - 1
        add_bin(low, histogram, bins[member] * width, width, sign)
        add_bin(high, histogram, bins[member] * width, width, -sign)
        if min(low[0], high[0]) >= requirement.minbucket:
            winner = _try_cut(found, scorer, requirement, low, high, best)
            if winner > best:
                best, best_subset = winner, subset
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

"""Upper bounds on the gain of cuts. They take no logarithm, and are worked out many at a time.

Each gain grows with the low side's excess over its fair share, and falls with the size of either
side. So a bound takes the largest excess that a bin allows, and the smallest sides.
"""

import math

import numpy as np

from stattree.cart.kernels.compiler import inlined
from stattree.cart.kernels.criteria import Scorer
from stattree.cart.kernels.layout import AGREEMENT, ANOVA, GINI, POISSON, Floats

# As shares of the whole: no side may be emptier than this, and subtraction blurs its size by this.
_EMPTY, _BLUR = 1e-30, 1e-13


@inlined
def _likelihood_bound(excess: float, low_expected: float, high_expected: float) -> float:
    """With d = a - e, the term a ln(a/e) - d is at most d² / max(2e - |d|, e), on each side."""
    low = max(2 * low_expected - excess, low_expected)
    high = max(2 * high_expected - excess, high_expected)
    return excess * excess * (low + high) / (low * high)


@inlined
def _low_and_part(sums: Floats, position: int, reach: int) -> tuple[float, float]:
    low = sums[np.uint64(position)]
    return low, sums[np.uint64(position + reach)] - low


@inlined
def _masses(sums: Floats, position: int, reach: int, mass: float) -> tuple[float, float, float]:
    low, part = _low_and_part(sums, position, reach)
    return max(low, _EMPTY * mass), part, max((1 - _BLUR) * mass - low - part, _EMPTY * mass)


@inlined
def _class_bound(scorer: Scorer, share: float, excess: float, low_mass: float) -> float:
    # No side is smaller than its own excess.
    excess = abs(excess)
    least = max(excess, _EMPTY * scorer.mass)
    low, high = max(low_mass, least), max((1 - _BLUR) * scorer.mass - low_mass, least)
    if scorer.criterion == GINI:
        return excess * excess * (low + high) / (low * high)
    return _likelihood_bound(excess, share * low, share * high)


@inlined
def bound_gains(scorer: Scorer, running: Floats, count: int, reach: int, bounds: Floats) -> None:
    """Bound each of `count` cuts, whose low sides sum to the columns of `running`.

    With a `reach` of 1, the bound also holds if any of the next bin's rows join the low side.
    """
    criterion, total, mean, mass = scorer.criterion, scorer.total, scorer.mean, scorer.mass
    sizes, first, second, third = running[scorer.mass_column], running[1], running[2], running[3]
    if criterion == AGREEMENT:
        if_left, if_right = total[2] - scorer.uncut, total[1] - scorer.uncut
        for at in range(count):
            left, left_part = _low_and_part(first, at, reach)
            right, right_part = _low_and_part(second, at, reach)
            lead = left - right
            bounds[at] = max(if_left + lead + left_part, if_right - lead + right_part)
    elif criterion == POISSON:
        for at in range(count):
            low_mass, part_mass, high_mass = _masses(sizes, at, reach, mass)
            events, own = _low_and_part(third, at, reach)
            excess = events - mean * low_mass
            excess = max(excess + own, mean * part_mass - excess)
            bounds[at] = 2 * _likelihood_bound(excess, mean * low_mass, mean * high_mass)
    elif criterion == ANOVA:
        slack, all_squares = 1e5 * scorer.noise, total[3] - mean * total[2]
        for at in range(count):
            low_mass, part_mass, high_mass = _masses(sizes, at, reach, mass)
            low_sum, part_sum = _low_and_part(second, at, reach)
            low_squares, part_squares = _low_and_part(third, at, reach)
            excess = low_sum - mean * low_mass
            excess = max(abs(excess), abs(excess + part_sum - mean * part_mass))
            # Cauchy-Schwarz bounds how far a running sum strays inside the bin.
            spread = (part_squares + slack) * part_mass - part_sum * part_sum
            excess += math.sqrt(max(spread, 0.0)) / 2
            # Nor can a side gain more than its own sum of squares, which tames the outermost bins.
            below = low_squares - mean * (2 * low_sum - mean * low_mass)
            inside = part_squares - mean * (2 * part_sum - mean * part_mass)
            low_gain = min(excess * excess / low_mass, below + inside + slack)
            bounds[at] = low_gain + min(excess * excess / high_mass, all_squares - below + slack)
    else:
        for at in range(count):
            bounds[at] = 0.0
        # Under Gini, the second of two classes has the first one's part.
        copies = 2 if criterion == GINI and len(scorer.masses) == 2 else 1
        for k in range(len(scorer.masses) + 1 - copies):
            share, unit, weights = scorer.shares[k], scorer.masses[k], running[1 + k]
            for at in range(count if criterion == GINI or share > 0 else 0):
                low_mass, part_mass = _low_and_part(sizes, at, reach)
                weight, own = _low_and_part(weights, at, reach)
                excess, own = unit * weight - share * low_mass, unit * own
                # A class's part is greatest when only its own rows join, or only the others.
                others = part_mass - own
                bounds[at] += copies * max(
                    _class_bound(scorer, share, excess + (1 - share) * own, low_mass + own),
                    _class_bound(scorer, share, excess - share * others, low_mass + others),
                )

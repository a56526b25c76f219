"""What each criterion makes of a node, and of a cut through it.

A cut is described by `low` and `high`, the sums of the usable rows on each side. Its gain is its
`score` less the score of not cutting. Ties hang on the last bit of a score, so the order of its
operations is the one that trials showed to give R's bits.
"""

import math
from typing import NamedTuple

from stattree.cart.kernels.compiler import inlined, kernel
from stattree.cart.kernels.layout import (
    AGREEMENT,
    ANOVA,
    EVENTS,
    GINI,
    POISSON,
    WEIGHT,
    Floats,
    Objective,
    Rows,
    Y,
)
from stattree.tree.nodes import LEFT, RIGHT

_ROUNDING = 2e-15


class Scorer(NamedTuple):
    """A criterion, set up for one variable in one node."""

    criterion: int
    masses: Floats
    total: Floats
    shares: Floats
    """Each class's share of `mass`."""
    mass_column: int
    """Where the sums hold a side's size: its weight, its time or the mass of its classes."""
    mass: float
    mean: float
    """The mean amount, or the rate."""
    uncut: float
    """The score of not cutting."""
    noise: float
    """The size of a score's rounding error."""


@inlined
def poisson_loss(events: float, expected: float) -> float:
    surprise = events * math.log(events / expected) if events > 0 else 0.0
    return 2 * (surprise - events + expected)


@kernel
def value_and_risk(
    objective: Objective, sums: Floats, rows: Rows, overall_rate: float
) -> tuple[float, float]:
    """A node's mean, rate or class code, and the loss of predicting that for its rows."""
    data, value, risk = objective.rows, 0.0, 0.0
    if objective.criterion == ANOVA:
        value = sums[2] / sums[1]
        for row in rows:
            distance = data[row, Y] - value
            risk += distance * distance * data[row, WEIGHT]
    elif objective.criterion == POISSON:
        prior_time = objective.shrinkage / overall_rate if objective.shrinkage > 0 else 0.0
        value = (sums[3] + objective.shrinkage) / (sums[2] + prior_time)
        for row in rows:
            if data[row, WEIGHT] > 0:
                risk += data[row, WEIGHT] * poisson_loss(data[row, EVENTS], value * data[row, Y])
    else:
        risk = math.inf
        for guess in range(len(objective.priors)):
            loss = 0.0
            for truth in range(len(objective.priors)):
                loss += sums[1 + truth] * objective.loss[truth, guess] * objective.priors[truth]
            if loss < risk:
                value, risk = float(guess), loss
    return value, risk


@inlined
def _impurity(criterion: int, mass: float, side_mass: float) -> float:
    """One class's part of a side's impurity."""
    share = mass / side_mass
    if criterion == GINI:
        return side_mass * (share * (1 - share))
    return side_mass * (-share * math.log(share)) if share > 0 else 0.0


@inlined
def _log_likelihood(sums: Floats) -> float:
    return float(2 * sums[3] * math.log(sums[3] / sums[2])) if sums[3] > 0 else 0.0


@inlined
def make_scorer(
    criterion: int, masses: Floats, total: Floats, shares: Floats, node_risk: float
) -> Scorer:
    mass_column = 2 if criterion == POISSON else 1 + len(masses)
    mass, mean, uncut = total[mass_column], 0.0, 0.0
    if criterion == ANOVA:
        mean, scale = total[2] / mass, node_risk
    elif criterion == POISSON:
        mean, uncut = total[3] / mass, _log_likelihood(total)
        scale = 2 * total[3] + abs(uncut)
    elif criterion == AGREEMENT:
        mass = scale = total[1] + total[2]
        uncut = max(total[1], total[2])
    else:
        scale = mass
        for k in range(len(masses)):
            shares[k] = masses[k] * total[1 + k] / mass
            uncut -= _impurity(criterion, masses[k] * total[1 + k], mass)
    return Scorer(
        criterion, masses, total, shares, mass_column, mass, mean, uncut, _ROUNDING * scale
    )


@inlined
def score(scorer: Scorer, low: Floats, high: Floats) -> float:
    if scorer.criterion == AGREEMENT:
        return float(max(low[1] + high[2], low[2] + high[1]))
    low_mass, high_mass = low[scorer.mass_column], high[scorer.mass_column]
    if min(low_mass, high_mass) <= 1e-14 * scorer.mass:
        return -math.inf  # What is left of such a side is rounding error.
    if scorer.criterion == ANOVA:
        low_sum, high_sum = low[2] - scorer.mean * low_mass, high[2] - scorer.mean * high_mass
        return float(low_sum * low_sum / low_mass + high_sum * high_sum / high_mass)
    if scorer.criterion == POISSON:
        return _log_likelihood(low) + _log_likelihood(high)
    impurity = 0.0
    for k in range(len(scorer.masses)):
        impurity += _impurity(scorer.criterion, scorer.masses[k] * low[1 + k], low_mass)
        impurity += _impurity(scorer.criterion, scorer.masses[k] * high[1 + k], high_mass)
    return -impurity


@inlined
def _likelihood_bound(excess: float, low_expected: float, high_expected: float) -> float:
    """With d = a - e, the term a ln(a/e) - d is at most d² / max(2e - |d|, e), on each side."""
    low = max(2 * low_expected - excess, low_expected)
    high = max(2 * high_expected - excess, high_expected)
    return excess * excess * (low + high) / (low * high)


@inlined
def gain_bound(scorer: Scorer, low: Floats, part: Floats) -> float:
    """A bound on the gain of any cut that adds some of `part` to `low`. It takes no logarithm.

    Each gain grows with the low side's excess over its fair share, and falls with the size of
    either side. So take the largest excess that `part` allows, and the smallest sides.
    """
    criterion, total, masses, mean = scorer.criterion, scorer.total, scorer.masses, scorer.mean
    if criterion == AGREEMENT:
        lead = low[1] - low[2]
        return float(max(total[2] + lead + part[1], total[1] - lead + part[2]) - scorer.uncut)
    low_mass, part_mass = low[scorer.mass_column], part[scorer.mass_column]
    high_mass = scorer.mass - low_mass - part_mass
    # Subtraction blurs the high side's size, and no side may be empty.
    tiny = 1e-30 * scorer.mass
    low_mass, high_mass = max(low_mass, tiny), max(high_mass - 1e-13 * scorer.mass, tiny)
    if criterion == POISSON:
        excess = low[3] - mean * low_mass
        excess = max(excess + part[3], mean * part_mass - excess)
        return 2 * _likelihood_bound(excess, mean * low_mass, mean * high_mass)
    if criterion == ANOVA:
        excess, slack = low[2] - mean * low_mass, 1e5 * scorer.noise
        excess = max(abs(excess), abs(excess + part[2] - mean * part_mass))
        if part_mass > 0:
            # Cauchy-Schwarz bounds how far a running sum strays inside the part.
            excess += math.sqrt(max((part[3] + slack) * part_mass - part[2] * part[2], 0.0)) / 2
        # Nor can a side gain more than its own sum of squares, which tames the outermost bins.
        below = low[3] - mean * (2 * low[2] - mean * low_mass)
        inside = part[3] - mean * (2 * part[2] - mean * part_mass)
        above = total[3] - mean * total[2] - below
        low_gain = min(excess * excess / low_mass, below + inside + slack)
        return float(low_gain + min(excess * excess / high_mass, above + slack))
    gain = 0.0
    for k in range(len(masses)):
        share, own = scorer.shares[k], masses[k] * part[1 + k]
        excess = masses[k] * low[1 + k] - share * low_mass
        excess = max(excess + (1 - share) * own, share * (part_mass - own) - excess)
        # No side is smaller than its own excess.
        low_size, high_size = max(low_mass, excess), max(high_mass, excess)
        if criterion == GINI:
            gain += excess * excess * (low_size + high_size) / (low_size * high_size)
        elif share > 0:
            gain += _likelihood_bound(excess, share * low_size, share * high_size)
    return gain


@inlined
def low_side(scorer: Scorer, low: Floats, high: Floats) -> int:
    """The left child has the lower mean, rate or mean class number."""
    column = scorer.mass_column
    if scorer.criterion == AGREEMENT:
        low_mean, high_mean = low[2] - low[1], high[2] - high[1]
    elif scorer.criterion in (ANOVA, POISSON):
        low_mean, high_mean = low[column + 1] / low[column], high[column + 1] / high[column]
    else:
        low_mean = high_mean = 0.0
        for k in range(len(scorer.masses)):
            low_mean += scorer.masses[k] * low[1 + k] / low[column] * k
            high_mean += scorer.masses[k] * high[1 + k] / high[column] * k
    return LEFT if low_mean < high_mean else RIGHT


@inlined
def level_order(scorer: Scorer, sums: Floats) -> float:
    """The best division of a factor is a cut through its levels in this order."""
    if scorer.criterion == ANOVA:
        return float(sums[2] / sums[1])
    if scorer.criterion == POISSON:
        return float(-max(sums[3], 0.0) / sums[2])
    return float(max(sums[1], 0.0) / sums[3])

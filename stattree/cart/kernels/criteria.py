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
    Floats,
    Objective,
    Rows,
    Y,
)
from stattree.cart.kernels.summing import weight_of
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
    objective: Objective, sums: Floats, rows: Rows, root_sums: Floats
) -> tuple[float, float]:
    """A node's mean, rate or class code, and the loss of predicting that for its rows.

    For classes the sums tell both, and the rows are not read.
    """
    data, value, risk = objective.rows, 0.0, 0.0
    if objective.criterion == ANOVA:
        value = sums[2] / sums[1]
        for row in rows:
            distance = data[row, Y] - value
            risk += distance * distance * weight_of(data, row)
    elif objective.criterion == POISSON:
        overall_rate = root_sums[3] / root_sums[2]
        prior_time = objective.shrinkage / overall_rate if objective.shrinkage > 0 else 0.0
        value = (sums[3] + objective.shrinkage) / (sums[2] + prior_time)
        for row in rows:
            weight = weight_of(data, row)
            if weight > 0:
                risk += weight * poisson_loss(data[row, EVENTS], value * data[row, Y])
    else:
        risk = math.inf
        for guess in range(len(objective.priors)):
            loss = 0.0
            for truth in range(len(objective.priors)):
                loss += sums[1 + truth] * objective.loss[truth, guess] * objective.priors[truth]
            if loss < risk:
                value, risk = float(guess), loss
    return value, risk


@kernel
def risk_of_value(criterion: int, sums: Floats, value: float, centre: float) -> float:
    """The part of a mean's or a rate's risk that hangs on it. The rest adds up over rows."""
    if criterion == POISSON:
        return float(2 * (value * sums[2] - (sums[3] * math.log(value) if sums[3] > 0 else 0.0)))
    return float(-sums[1] * (value - centre) * (value - centre))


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

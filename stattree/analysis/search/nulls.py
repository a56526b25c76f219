"""Outcomes in which no segment differs, shaped like the real ones.

Shuffling is exact when rows are interchangeable. When they are not, each row keeps its exposure,
weight and cluster, and gets a new outcome whose mean is the portfolio's.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from stattree.analysis.outcomes.rows import Rows
from stattree.messages import say
from stattree.stats.intervals import Floats

Draw = Callable[[Generator], NDArray[Any]]
Codes = NDArray[np.intp]
_MOST_STRATA = 8
_LEAST_IN_STRATUM = 40


def null_outcomes(rows: Rows, columns: Sequence[NDArray[Any]]) -> tuple[Draw, str]:
    """A source of outcomes, and what it does in words.

    `rows` has clusters in order and no repeats. `columns` holds each predictor's values for them:
    floats with NaN, or a factor's codes with -1.
    """
    kind, value = rows.outcome.kind, rows.value
    has_even_base = rows.base is None or rows.base.min() == rows.base.max()
    if has_even_base and rows.cluster is None and (kind != "amount" or rows.weights is None):
        return (lambda random: random.permutation(value)), say("shuffled outcomes")
    base = rows.or_ones(rows.base)
    if kind == "amount":
        if has_even_base or np.count_nonzero(value) > len(value) / 2:
            return _shuffled_ratios(rows), say("outcomes shuffled among units of like size")
        return _scattered(value[value != 0], base, rows.cluster, value != 0), say(
            "scattered claims"
        )
    chances = base * value.sum() / base.sum()
    if kind == "binary" and np.mean(chances > 1) < 0.01:
        return _trials(value, np.minimum(chances, 1), rows.cluster), say(
            "simulated yes/no outcomes"
        )
    if value.sum() > len(value):
        units = np.arange(len(value)) if rows.cluster is None else rows.cluster
        frailty = _frailty(value, chances, units)
        return (lambda random: random.poisson(chances * frailty(random)) * 1.0), say(
            "simulated counts"
        )
    return _scattered(np.ones(round(value.sum())), base, rows.cluster, value), say(
        "simulated counts"
    )


def _frailty(counts: Floats, means: Floats, units: Codes) -> Callable[[Generator], Floats | float]:
    """A gamma multiplier for each unit, which gives counts the overdispersion that these have."""
    totals, expected = np.bincount(units, counts), np.bincount(units, means)
    variance = (np.sum((totals - expected) ** 2) - expected.sum()) / (expected @ expected)
    if variance < 1e-6:
        return lambda random: 1.0
    return lambda random: random.gamma(1 / variance, variance, len(totals))[units] + 1e-300


def _scattered(
    claims: Floats, base: Floats, cluster: Codes | None, counts: NDArray[np.generic]
) -> Draw:
    """Drop each claim on a row with a chance in proportion to its base."""
    numbers = counts.astype(float)
    units = np.arange(len(base)) if cluster is None else cluster
    frailty = _frailty(numbers, base * numbers.sum() / base.sum(), units)

    def draw(random: Generator) -> Any:
        edges = np.cumsum(base * frailty(random))
        points = np.sort(random.random(len(claims))) * edges[-1]
        return np.bincount(edges.searchsorted(points), random.permutation(claims), len(base))

    return draw


def _trials(value: Floats, chances: Floats, cluster: Codes | None) -> Draw:
    """Yes/no outcomes. Two rows of a cluster share their luck as often as makes them as alike."""
    if cluster is None:
        return lambda random: (random.random(len(value)) < chances) * 1.0

    def over_pairs(terms: Floats) -> float:
        return float(np.sum(np.bincount(cluster, terms) ** 2) - terms @ terms)

    most = over_pairs(np.sqrt(chances * (1 - chances)))
    correlation = min(over_pairs(value - chances) / most, 0.999) if most > 1e-9 else 0.0
    if correlation < 1e-6:
        return _trials(value, chances, None)
    # A beta-distributed chance for each cluster, around the mean chance of its rows.
    means = np.bincount(cluster, chances) / np.maximum(np.bincount(cluster), 1)
    means, size = means.clip(1e-12, 1 - 1e-12), 1 / correlation - 1
    relative = chances / means[cluster]

    def draw(random: Generator) -> Any:
        drawn = random.beta(means * size, (1 - means) * size)
        return (random.random(len(value)) < drawn[cluster] * relative) * 1.0

    return draw


def _shuffled_ratios(rows: Rows) -> Draw:
    """Give each row, or each cluster, the amounts per unit of base of another of like size."""
    base = rows.or_ones(rows.base)
    weights = rows.weighted(base)
    units = np.arange(len(rows)) if rows.cluster is None else rows.cluster
    _, starts, units, lengths = np.unique(
        units, return_index=True, return_inverse=True, return_counts=True
    )
    sizes = np.bincount(units, weights)
    informative = np.count_nonzero(np.bincount(units, rows.value != 0))
    count = int(np.clip(informative // _LEAST_IN_STRATUM, 1, _MOST_STRATA))
    edges = np.quantile(sizes, np.arange(1, count) / count)
    stratum = np.unique(edges.searchsorted(sizes), return_inverse=True)[1]
    members = [np.flatnonzero(stratum == code) for code in range(stratum.max() + 1)]

    # Size may go with a real segment, so every stratum is moved to one mean.
    ratios, of_row = rows.value / base, stratum[units]
    levels = (np.bincount(of_row, ratios) / np.bincount(of_row))[of_row]
    if rows.outcome.distribution.is_signed:
        ratios = ratios - levels + ratios.mean()
    else:
        ratios = ratios.mean() * np.divide(ratios, levels, out=np.ones(len(rows)), where=levels > 0)
    place = np.arange(len(rows)) - starts[units]

    def draw(random: Generator) -> Any:
        donors = np.empty(len(sizes), np.intp)
        for group in members:
            donors[group] = random.permutation(group)
        if rows.cluster is None:
            return base * ratios[donors]
        # A random turn, so that a trend over each cluster's rows does not survive.
        turned = place + random.integers(lengths[donors])[units]
        return base * ratios[starts[donors][units] + turned % lengths[donors][units]]

    return draw

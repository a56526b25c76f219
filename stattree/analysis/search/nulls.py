"""Outcomes in which no segment differs, shaped like the real ones.

Shuffling is exact when rows are interchangeable. When they are not, each row keeps its exposure,
weight and cluster, and gets a new outcome whose mean is the portfolio's.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from stattree.analysis.outcomes.baselines import Hazard
from stattree.analysis.outcomes.rows import Rows
from stattree.analysis.outcomes.shapes import Codes, Quantiles, shape_strata
from stattree.messages import say
from stattree.stats.intervals import Floats

Draw = Callable[[Generator], NDArray[Any]]
Frailty = Callable[[Generator], Floats | float]
_MOST_STRATA = 8
_EVENT_SHAPE = 6  # Found by simulation.
_LEAST_IN_STRATUM = 40


def null_outcomes(rows: Rows, columns: Sequence[NDArray[Any]]) -> tuple[Draw, str]:
    """A source of outcomes, and what it does in words.

    `rows` has clusters in order and no repeats. `columns` holds each predictor's values for them:
    floats with NaN, or a factor's codes with -1.
    """
    outcome, value, base = rows.outcome, rows.value, rows.or_ones(rows.base)
    has_even_base = base.min() == base.max()
    chances = base * value.sum() / base.sum()
    if dispersion := outcome.dispersion:
        means = chances / dispersion
        return (lambda random: random.poisson(means) * dispersion), say("simulated counts")
    is_amount = outcome.kind == "amount"
    is_scattered = bool(np.count_nonzero(value) <= len(value) / 2)
    if is_amount and (draw := _of_like_shape(rows, columns, is_scattered)):
        return draw, say("amounts redrawn among rows whose amounts are of like shape")
    if has_even_base and rows.cluster is None and not (is_amount and rows.weights is not None):
        return _shuffled(value), say("shuffled outcomes")
    if is_amount and (has_even_base or not is_scattered):
        return _shuffled_ratios(rows), say("outcomes shuffled among units of like size")
    if is_amount:
        claims = value[value != 0]
        drop = _dropping(len(claims), base, _frailty(value != 0, base, rows.cluster))
        return (
            lambda random: np.bincount(drop(random), random.permutation(claims), len(base))
        ), say("scattered claims")
    # Against a cumulative hazard, events vary as Poisson counts do.
    is_trial = outcome.kind == "binary" and not isinstance(outcome.baseline, Hazard)
    if is_trial and np.mean(chances > 1) < 0.01:
        return _trials(value, np.minimum(chances, 1), rows.cluster), say(
            "simulated yes/no outcomes"
        )
    return _counts(rows, chances), say("simulated counts")


def _shuffled(value: Floats) -> Draw:
    """A permutation, made by drawing a row for each outcome that is not 0."""
    others = value[value != 0]

    def draw(random: Generator) -> Floats:
        shuffled = np.zeros(len(value))
        shuffled[random.choice(len(value), len(others), replace=False)] = others
        return shuffled

    return draw


def _counts(rows: Rows, means: Floats) -> Draw:
    frailty, total = _frailty(rows.value, means, rows.cluster), round(rows.value.sum())
    if isinstance(rows.outcome.baseline, Hazard):
        # An event also cuts its own row's base short, which lengthens the statistic's tails.
        # Events of slightly varying size make up for that.
        shape, drop = _EVENT_SHAPE * len(rows) / total, _dropping(total, means, frailty)
        return lambda random: np.bincount(
            drop(random), random.gamma(shape, 1 / shape, total), len(means)
        )
    if total > len(rows):
        return lambda random: random.poisson(means * frailty(random)) * 1.0
    drop = _dropping(total, means, frailty)
    return lambda random: np.bincount(drop(random), minlength=len(means)) * 1.0


def _frailty(counts: NDArray[Any], base: Floats, cluster: Codes | None) -> Frailty:
    """A gamma multiplier for each unit, which gives counts the overdispersion that these have."""
    units = np.arange(len(base)) if cluster is None else cluster
    totals, expected = np.bincount(units, counts), np.bincount(units, base)
    expected *= totals.sum() / expected.sum()
    excess = np.sum((totals - expected) ** 2) - expected.sum()
    if excess <= 1e-6 * (expected @ expected):
        return lambda random: 1.0
    variance = excess / (expected @ expected)
    return lambda random: random.gamma(1 / variance, variance, len(totals))[units] + 1e-300


def _dropping(count: int, base: Floats, frailty: Frailty) -> Callable[[Generator], Codes]:
    """The rows on which claims fall, each with a chance in proportion to its base."""

    def drop(random: Generator) -> Codes:
        edges = np.cumsum(base * frailty(random))
        return np.asarray(edges.searchsorted(np.sort(random.random(count)) * edges[-1]))

    return drop


def _of_like_shape(rows: Rows, columns: Sequence[NDArray[Any]], is_scattered: bool) -> Draw | None:
    """Amounts from each row's own stratum, all at one mean. None if there is just one stratum."""
    base, is_signed = rows.or_ones(rows.base), rows.outcome.distribution.is_signed
    where = np.flatnonzero(rows.value) if is_scattered else np.arange(len(rows))
    amounts = rows.value[where] if is_scattered else rows.value / base
    # An average of many claims has a shape of its own, too.
    sizes = [] if rows.base is None and rows.weights is None else [rows.weighted(base)]
    stratum = shape_strata(amounts, where, [*columns, *sizes], len(rows))
    if not stratum.any():
        return None
    quantiles = Quantiles(amounts, stratum[where])
    means, mean = quantiles.means[stratum], rows.value.sum() / base.sum()
    if is_scattered:
        # Each stratum keeps its claims' frequency, and their size makes up the one mean.
        rates = (np.bincount(stratum[where]) / np.bincount(stratum, base))[stratum]
        drop = _dropping(
            len(where), base * rates, _frailty(rows.value != 0, base * rates, rows.cluster)
        )

        def scatter(random: Generator) -> Any:
            hit = drop(random)
            claims = quantiles.at(stratum[hit], random.random(len(hit)))
            return np.bincount(
                hit, _moved(claims, means[hit], mean / rates[hit], is_signed), len(base)
            )

        return scatter
    ranks = _redrawn_ranks(quantiles, stratum, rows.cluster)
    return lambda random: (
        base * _moved(quantiles.at(stratum, ranks(random)), means, mean, is_signed)
    )


def _moved(amounts: Floats, means: Floats, wanted: Floats | float, is_signed: bool) -> Floats:
    if is_signed:
        return amounts - means + wanted
    return wanted * np.divide(amounts, means, out=np.ones(len(amounts)), where=means > 0)


def _redrawn_ranks(quantiles: Quantiles, stratum: Codes, cluster: Codes | None) -> Draw:
    """Uniform numbers, as alike within a cluster as the amounts' ranks in their strata are."""
    if cluster is None:
        return lambda random: random.random(len(stratum))
    ranks, donations = quantiles.ranks(), _Donations(cluster)
    width = (1 - 1e-9) / quantiles.sizes[stratum]
    size_class = _size_classes(donations.lengths, len(donations.lengths))
    members, sizes = size_class.argsort(kind="stable"), np.bincount(size_class)
    first, peers = (sizes.cumsum() - sizes)[size_class], sizes[size_class]

    def draw(random: Generator) -> Any:
        taken = donations.rows(random, members[first + random.integers(peers)])
        return (ranks[taken] + random.random(len(taken))) * width[taken]

    return draw


def _size_classes(sizes: NDArray[Any], informative: int) -> Codes:
    count = int(np.clip(informative // _LEAST_IN_STRATUM, 1, _MOST_STRATA))
    edges = np.quantile(sizes, np.arange(1, count) / count)
    return np.unique(edges.searchsorted(sizes), return_inverse=True)[1]


class _Donations:
    """Each cluster takes its rows' outcomes from those of another."""

    def __init__(self, cluster: Codes) -> None:
        is_first = np.diff(cluster, prepend=cluster[0] - 1) != 0
        self.starts, self.units = np.flatnonzero(is_first), is_first.cumsum() - 1
        self.lengths = np.bincount(self.units)
        self._place = np.arange(len(cluster)) - self.starts[self.units]

    def rows(self, random: Generator, donors: Codes) -> Codes:
        # A random turn, so that a trend over each cluster's rows does not survive.
        turned = self._place + random.integers(self.lengths[donors])[self.units]
        return np.asarray(
            self.starts[donors][self.units] + turned % self.lengths[donors][self.units]
        )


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
    donations = _Donations(np.arange(len(rows)) if rows.cluster is None else rows.cluster)
    units = donations.units
    sizes = np.bincount(units, weights)
    informative = np.count_nonzero(np.bincount(units, rows.value != 0))
    stratum = _size_classes(sizes, int(informative))
    members = [np.flatnonzero(stratum == code) for code in range(stratum.max() + 1)]

    # Size may go with a real segment, so every stratum is moved to one mean.
    ratios, of_row = rows.value / base, stratum[units]
    levels = (np.bincount(of_row, ratios) / np.bincount(of_row))[of_row]
    ratios = _moved(ratios, levels, ratios.mean(), rows.outcome.distribution.is_signed)

    def draw(random: Generator) -> Any:
        donors = np.empty(len(sizes), np.intp)
        for group in members:
            donors[group] = random.permutation(group)
        return base * ratios[donors if rows.cluster is None else donations.rows(random, donors)]

    return draw

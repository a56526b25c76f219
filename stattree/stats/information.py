"""Mutual information of a table, and how much of it chance alone would give.

The plain estimate grows with the number of cells: an identifier "explains" the whole outcome.
So each estimate comes with its mean and spread over shuffled outcomes.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stattree.stats.intervals import Floats

_SHUFFLES = 200
_FEWEST_SHUFFLES = 30
_MOST_SHUFFLED_CELLS = 2_000_000
_WELL_FILLED = 5
_QUANTILE_SAMPLE = 100_000


class Information(NamedTuple):
    """In nats a row. Over shuffled outcomes it is taken to follow a gamma distribution."""

    estimate: float
    null_mean: float
    null_variance: float

    def chance(self, alpha: float) -> float:
        """What shuffled outcomes exceed with probability `alpha`."""
        from scipy.special import gammainccinv

        if self._is_fixed:
            return max(self.estimate, self.null_mean)
        return float(gammainccinv(self.null_mean / self._scale, alpha) * self._scale)

    @property
    def p_value(self) -> float:
        from scipy.special import gammaincc

        if self._is_fixed:
            return 1.0
        return float(gammaincc(self.null_mean / self._scale, self.estimate / self._scale))

    @property
    def _scale(self) -> float:
        return self.null_variance / self.null_mean

    @property
    def _is_fixed(self) -> bool:
        """Whether every shuffle gives the same, as for a constant or an identifier."""
        return self.null_variance <= (1e-9 * self.null_mean) ** 2


def bands(values: Floats, count: int) -> NDArray[np.intp]:
    """Codes of about `count` equally filled bands. A common value has its own, and gaps are 0."""
    is_gap = np.isnan(values)
    sample = values[~is_gap] if is_gap.any() else values
    if len(sample) > _QUANTILE_SAMPLE:
        sample = np.random.default_rng(0).choice(sample, _QUANTILE_SAMPLE)
    edges, ties = np.unique(sample, return_counts=True)
    if len(edges) > 2 * count:
        is_common = ties * count >= len(sample)
        band = (ties.cumsum() - ties) * count // len(sample)
        edges = edges[1:][(np.diff(band) > 0) | is_common[1:]]
    return np.where(is_gap, 0, 1 + edges.searchsorted(values, "right"))


def table_information(table: NDArray[Any], random: np.random.Generator) -> Information:
    """The information between the rows and the columns of a table of counts."""
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    rows, columns, n = table.sum(axis=1), table.sum(axis=0), table.sum()
    expected = np.outer(rows, columns) / n
    estimate = _divergence(table, expected) / n
    if expected.min() >= _WELL_FILLED or min(table.shape) == 1:
        return _chi_squared(estimate, (len(rows) - 1) * (len(columns) - 1), 1 / n)

    from scipy.stats import random_table

    shuffled = random_table.rvs(rows, columns, size=_shuffles(table.size), random_state=random)
    return _simulated(estimate, [_divergence(each, expected) / n for each in shuffled])


def rate_information(
    events: NDArray[Any],
    exposure: NDArray[Any],
    n: int,
    dispersion: float,
    random: np.random.Generator,
) -> Information:
    """The information that groups give about a Poisson count, once its exposure is known."""
    events, exposure = events[exposure > 0], exposure[exposure > 0]
    shares, total = exposure / exposure.sum(), events.sum()
    estimate = _divergence(events, total * shares) / n
    # Overdispersed counts vary as fewer, larger events would.
    lumps = max(round(total / dispersion), 1)
    if lumps * shares.min() >= _WELL_FILLED or len(shares) == 1:
        return _chi_squared(estimate, len(shares) - 1, dispersion / n)
    shuffled = random.multinomial(lumps, shares, _shuffles(len(shares)))
    scale = total / lumps / n
    return _simulated(estimate, [scale * _divergence(each, lumps * shares) for each in shuffled])


def in_clusters(
    found: Information,
    residuals: Floats,
    groups: NDArray[np.intp],
    sizes: NDArray[Any],
    cluster: NDArray[np.intp],
) -> Information:
    """What chance gives where rows come in clusters, by Rao and Scott's (1981) second order.

    `residuals` has a column for each class, and `sizes` is each group's rows or exposure.
    """
    alone, together = (
        _chi_squared_moments(residuals, groups, sizes, units)
        for units in (np.arange(len(groups)), cluster)
    )
    if alone.min() <= 0:
        return found
    mean, variance = np.maximum(together / alone, 1)
    return Information(found.estimate, found.null_mean * mean, found.null_variance * variance)


def _chi_squared_moments(
    residuals: Floats, groups: NDArray[np.intp], sizes: NDArray[Any], units: NDArray[np.intp]
) -> Floats:
    """The trace of the cells' sandwich covariance and of its square, given each class's total."""
    from scipy import sparse

    width = residuals.shape[1]
    cells = groups[:, None] * width + np.arange(width)
    scaled = residuals / np.sqrt(sizes[groups])[:, None]
    shape = (units.max() + 1, len(sizes) * width)
    totals = sparse.csr_array((scaled.ravel(), (units.repeat(width), cells.ravel())), shape)
    covariance = totals.T @ totals
    fixed = np.kron(np.sqrt(sizes / sizes.sum())[:, None], np.eye(width))
    along = covariance @ fixed
    within = fixed.T @ along
    squares = np.sum(covariance.data**2) - 2 * np.sum(along**2) + np.sum(within**2)
    return np.array([covariance.trace() - within.trace(), squares])


def _divergence(observed: NDArray[Any], expected: Floats) -> float:
    from scipy.special import rel_entr

    return max(float(rel_entr(observed, expected).sum()), 0.0)


def _chi_squared(estimate: float, freedom: int, scale: float) -> Information:
    return Information(estimate, scale * freedom / 2, scale**2 * freedom / 2)


def _shuffles(cells: int) -> int:
    return min(max(_MOST_SHUFFLED_CELLS // cells, _FEWEST_SHUFFLES), _SHUFFLES)


def _simulated(estimate: float, draws: list[float]) -> Information:
    return Information(estimate, float(np.mean(draws)), float(np.var(draws, ddof=1)))

"""Intervals and the two-proportion z-test, element by element over arrays.

Undefined figures, such as a rate with no trials, are NaN. Only scipy.special is imported:
scipy.stats and statsmodels would each add most of a second to every report.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

Floats = NDArray[np.float64]
Interval = tuple[Floats, Floats]


def _floats(*values: ArrayLike) -> list[Floats]:
    return [np.asarray(value, dtype=float) for value in values]


def normal_quantile(conf_level: float) -> float:
    """The multiple of a standard error in a two-sided interval: 1.96 at 0.95."""
    return float(special.ndtri((1 + conf_level) / 2))


def normal_p_value(z: ArrayLike, alternative: str = "two.sided") -> Floats:
    (z,) = _floats(z)
    if alternative == "two.sided":
        return np.asarray(2 * special.ndtr(-np.abs(z)))
    return np.asarray(special.ndtr(z if alternative == "less" else -z))


@np.errstate(divide="ignore", invalid="ignore")
def wilson_interval(
    events: ArrayLike, n: ArrayLike, conf_level: float = 0.95, correction: float = 0.0
) -> Interval:
    """Wilson's score interval. `correction` is a continuity correction in events, at most 0.5."""
    events, n = _floats(events, n)
    z = normal_quantile(conf_level)

    def limit(count: Floats, side: int) -> Floats:
        spread = z * np.sqrt(count * (n - count) / n + z * z / 4)
        return (count + z * z / 2 + side * spread) / (n + z * z)

    fewer, more = events - correction, events + correction
    low = np.where(fewer <= 0, 0.0, limit(fewer, -1))
    high = np.where(more >= n, 1.0, limit(more, 1))
    return np.where(n > 0, low, np.nan), np.where(n > 0, high, np.nan)


def binomial_interval(events: ArrayLike, n: ArrayLike, conf_level: float = 0.95) -> Interval:
    """Clopper and Pearson's exact interval."""
    events, n = _floats(events, n)
    tail = (1 - conf_level) / 2
    low = np.where(events == 0, 0.0, special.betaincinv(events, n - events + 1, tail))
    high = np.where(events == n, 1.0, special.betainccinv(events + 1, n - events, tail))
    return low, high


@np.errstate(divide="ignore", invalid="ignore")
def poisson_interval(events: ArrayLike, exposure: ArrayLike, conf_level: float = 0.95) -> Interval:
    """Garwood's exact interval for events per unit of exposure."""
    events, exposure = _floats(events, exposure)
    tail = (1 - conf_level) / 2
    low = np.where(events == 0, 0.0, special.gammaincinv(events, tail))
    return low / exposure, special.gammainccinv(events + 1, tail) / exposure


def _yates(difference: Floats, n: Floats, rest_n: Floats) -> Floats:
    """Half an event in each group, but never more than the difference itself."""
    return np.asarray(np.minimum(np.abs(difference), (1 / n + 1 / rest_n) / 2))


@np.errstate(divide="ignore", invalid="ignore")
def two_proportion_z(
    events: ArrayLike,
    n: ArrayLike,
    rest_events: ArrayLike,
    rest_n: ArrayLike,
    correct: bool = False,
) -> tuple[Floats, Floats]:
    """The pooled z, whose square is prop.test's X-squared, and its two-sided p-value."""
    events, n, rest_events, rest_n = _floats(events, n, rest_events, rest_n)
    difference = events / n - rest_events / rest_n
    if correct:
        difference = difference - np.sign(difference) * _yates(difference, n, rest_n)
    pooled = (events + rest_events) / (n + rest_n)
    z = difference / np.sqrt(pooled * (1 - pooled) * (1 / n + 1 / rest_n))
    return z, normal_p_value(z)


@np.errstate(divide="ignore", invalid="ignore")
def difference_interval(
    events: ArrayLike,
    n: ArrayLike,
    rest_events: ArrayLike,
    rest_n: ArrayLike,
    conf_level: float = 0.95,
    correct: bool = False,
) -> Interval:
    """Wald's interval for the rate less the rest's rate, as prop.test gives it."""
    events, n, rest_events, rest_n = _floats(events, n, rest_events, rest_n)
    rate, rest_rate = events / n, rest_events / rest_n
    difference = rate - rest_rate
    error = np.sqrt(rate * (1 - rate) / n + rest_rate * (1 - rest_rate) / rest_n)
    width = normal_quantile(conf_level) * error + (_yates(difference, n, rest_n) if correct else 0)
    return np.maximum(difference - width, -1), np.minimum(difference + width, 1)


@np.errstate(divide="ignore", invalid="ignore")
def relative_risk_interval(
    events: ArrayLike,
    n: ArrayLike,
    rest_events: ArrayLike,
    rest_n: ArrayLike,
    conf_level: float = 0.95,
) -> Interval:
    """Katz's log interval for the rate over the rest's rate; 0 to infinity if one has no event."""
    events, n, rest_events, rest_n = _floats(events, n, rest_events, rest_n)
    ratio = (events / n) / (rest_events / rest_n)
    error = np.sqrt(1 / events - 1 / n + 1 / rest_events - 1 / rest_n)
    factor = np.exp(normal_quantile(conf_level) * error)
    unbounded = np.isinf(error) & ~np.isnan(ratio)
    return np.where(unbounded, 0.0, ratio / factor), np.where(unbounded, np.inf, ratio * factor)

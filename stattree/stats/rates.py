"""R's poisson.test."""

import bisect
import math
from typing import Any

import numpy as np

from stattree.errors import DataError, StattreeError
from stattree.stats import arguments, intervals
from stattree.stats.proportions import binom_test
from stattree.stats.r_print import data_name
from stattree.stats.result import HypothesisTest, sided, two_sided_level


def poisson_test(
    x: Any, T: Any = 1, r: float = 1, alternative: str = "two.sided", conf_level: float = 0.95
) -> HypothesisTest:
    """R's `poisson.test`: the exact test of one frequency, or of the ratio of two.

    Parameters
    ----------
    x
        The number of events, or those of two groups.
    T
        The exposure of each.
    r
        The frequency, or the ratio, under the null hypothesis.
    alternative
        "two.sided", "less" or "greater".
    conf_level
        The level of the confidence interval.

    Returns
    -------
    HypothesisTest
        The frequency or the ratio, with its interval and the p-value.

    Examples
    --------
    >>> import stattree as st
    >>> round(st.poisson_test([10, 30], [50, 320]).p_value, 5)
    0.05855
    """
    alternative = arguments.choice(alternative, arguments.ALTERNATIVES, "alternative")
    conf_level = arguments.probability(conf_level, "conf_level")
    events, exposure = arguments.counts(x, "x").ravel(), arguments.nonnegative(T, "T").ravel()
    if len(exposure) == 1:
        exposure = np.repeat(exposure, len(events))
    arguments.same_length(x=events, T=exposure)
    if len(events) not in (1, 2):
        raise DataError(f"poisson_test takes one count or two, not {len(events):,}.")
    if (exposure == 0).any():
        raise DataError("The exposure T must be above 0.")
    if (r := arguments.number(r, "r")) < 0:
        raise StattreeError(f"The rate r cannot be negative, but is {r}.")

    count = int(events[0])
    if len(events) == 1:
        method, subject = "Exact Poisson test", "event rate"
        names, parameter = ("number of events", "time base"), exposure[0]
        estimate = count / exposure[0]
        p_value = _poisson_p_value(count, r * exposure[0], alternative)
        level = two_sided_level(conf_level, alternative)
        conf_int = sided(
            intervals.poisson_interval(count, exposure, level), alternative, 0, math.inf
        )
    else:
        # Given the total, the first count is binomial.
        method, subject = "Comparison of Poisson rates", "rate ratio"
        share = r * exposure[0] / (r * exposure[0] + exposure[1])
        # R applies r to the wrong exposure in this printed figure, though not in the test.
        parameter = events.sum() * r * exposure[0] / (exposure[0] + r * exposure[1])
        names = ("count1", "expected count1")
        p_value, limits = 1.0, np.array([0.0, 1.0])
        if events.any():
            binomial = binom_test(events, None, share, alternative, conf_level)
            p_value, limits = binomial.p_value, np.array(binomial.conf_int)
        with np.errstate(divide="ignore", invalid="ignore"):
            estimate = np.divide(*(events / exposure))
            conf_int = tuple((limits / (1 - limits) * exposure[1] / exposure[0]).tolist())
    return HypothesisTest(
        method=method,
        data_name=f"{data_name(x, 'x')} time base: {data_name(T, 'T')}",
        statistic=count,
        statistic_name=names[0],
        parameter=float(parameter),
        parameter_name=names[1],
        p_value=p_value,
        estimate=float(estimate),
        estimate_names=(subject,),
        null_value=r,
        null_name=subject,
        alternative=alternative,
        conf_int=conf_int,
        conf_level=conf_level,
    )


def _poisson_p_value(count: int, mean: float, alternative: str) -> float:
    from scipy.stats import poisson

    at_most, at_least = float(poisson.cdf(count, mean)), float(poisson.sf(count - 1, mean))
    if alternative != "two.sided":
        return at_most if alternative == "less" else at_least
    if count == mean:
        return 1.0

    # Add the far tail, from where counts are no likelier than the one seen, ties included.
    ceiling = poisson.logpmf(count, mean) + 1e-7

    def is_as_rare(other: int) -> bool:
        return bool(poisson.logpmf(other, mean) <= ceiling)

    if count < mean:
        above = range(math.ceil(mean), math.ceil(4 * mean) + 10)
        start = above.start + bisect.bisect_left(above, True, key=is_as_rare)
        return min(at_most + float(poisson.sf(start - 1, mean)), 1.0)
    below = range(math.floor(mean), -1, -1)
    end = below.start - bisect.bisect_left(below, True, key=is_as_rare)
    return min(at_least + float(poisson.cdf(end, mean)), 1.0)

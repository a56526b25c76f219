"""R's t.test."""

import math
from typing import Any

import numpy as np
from scipy import special

from stattree.errors import DataError
from stattree.stats import arguments
from stattree.stats.intervals import Floats
from stattree.stats.r_print import data_name
from stattree.stats.result import Figures, HypothesisTest, sided, two_sided_level


def t_test(
    x: Any,
    y: Any = None,
    alternative: str = "two.sided",
    mu: float = 0,
    paired: bool = False,
    var_equal: bool = False,
    conf_level: float = 0.95,
) -> HypothesisTest:
    """R's `t.test`: the test of a mean, or of the difference of two.

    Parameters
    ----------
    x
        The values. Missing ones are left out.
    y
        The values of a second group.
    alternative
        "two.sided", "less" or "greater".
    mu
        The mean, or the difference, under the null hypothesis.
    paired
        Whether `x` and `y` pair up row by row.
    var_equal
        Whether to pool the variances. By default they may differ, as in Welch's test.
    conf_level
        The level of the confidence interval.

    Returns
    -------
    HypothesisTest
        The means, with the interval, t, its degrees of freedom and the p-value.

    Examples
    --------
    >>> import stattree as st
    >>> round(st.t_test([10, 30, 50, 70], range(10, 18)).p_value, 5)
    0.13219
    """
    alternative = arguments.choice(alternative, arguments.ALTERNATIVES, "alternative")
    conf_level = arguments.probability(conf_level, "conf_level")
    mu = arguments.number(mu, "mu")
    samples = _samples(x, y, paired)
    error, df = _standard_error(samples, var_equal)
    means = [float(sample.mean()) for sample in samples]
    if error < 10 * np.finfo(float).eps * max(map(abs, means)):
        raise DataError("The data are essentially constant, so there is no t statistic.")

    estimate: Figures
    names: tuple[str, ...]
    if len(samples) == 2:
        method = "Two Sample t-test" if var_equal else "Welch Two Sample t-test"
        subject, names = "difference in means", ("mean of x", "mean of y")
        centre, estimate = means[0] - means[1], tuple(means)
    else:
        method = "Paired t-test" if paired else "One Sample t-test"
        subject = "mean difference" if paired else "mean"
        names = (subject if paired else "mean of x",)
        centre = estimate = means[0]
    with np.errstate(divide="ignore", invalid="ignore"):
        t = float(np.divide(centre - mu, error))
    tail = special.stdtr(df, {"less": t, "greater": -t, "two.sided": -abs(t)}[alternative])
    width = error * special.stdtrit(df, (1 + two_sided_level(conf_level, alternative)) / 2)
    conf_int = sided((centre - width, centre + width), alternative, -math.inf, math.inf)
    return HypothesisTest(
        method=method,
        data_name=data_name(x, "x") + ("" if y is None else f" and {data_name(y, 'y')}"),
        statistic=t,
        statistic_name="t",
        parameter=df,
        p_value=float(2 * tail if alternative == "two.sided" else tail),
        estimate=estimate,
        estimate_names=names,
        null_value=mu,
        null_name=subject,
        alternative=alternative,
        # Data that are all 0 pass R's check for constants, and have no interval.
        conf_int=conf_int if error else (math.nan, math.nan),
        conf_level=conf_level,
    )


def _samples(x: Any, y: Any, paired: bool) -> list[Floats]:
    """One sample or two, without gaps. Pairs become one sample of differences."""
    samples = [arguments.vector(x, "x"), *([] if y is None else [arguments.vector(y, "y")])]
    if any(np.isinf(sample).any() for sample in samples):
        raise DataError("The data hold an infinite value.")
    if paired:
        if y is None:
            raise DataError("A paired test needs y.")
        arguments.same_length(x=samples[0], y=samples[1])
        samples = [samples[0] - samples[1]]
    return [sample[~np.isnan(sample)] for sample in samples]


def _standard_error(samples: list[Floats], var_equal: bool) -> tuple[float, float]:
    """The standard error of the mean or difference, and its degrees of freedom."""
    n = np.array([len(sample) for sample in samples])
    if n.min() < (1 if var_equal else 2) or n.sum() <= len(n):
        raise DataError(f"There are not enough observations: {' and '.join(map(str, n))}.")
    squares = n * np.array([sample.var() for sample in samples])
    if var_equal or len(n) == 1:
        df = float((n - 1).sum())
        return math.sqrt(squares.sum() / df * (1 / n).sum()), df
    variances = squares / (n - 1) / n
    with np.errstate(invalid="ignore"):
        shares = variances / variances.sum()
    return math.sqrt(variances.sum()), float(1 / (shares**2 / (n - 1)).sum())

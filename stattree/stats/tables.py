"""R's chisq.test, fisher.test and mcnemar.test.

Each takes a table of counts, or two columns of labels to tabulate.
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stattree.errors import DataError, StattreeError
from stattree.stats import arguments, fisher, labels, pearson
from stattree.stats.fisher import Counts
from stattree.stats.intervals import Floats
from stattree.stats.r_print import data_name, format_number
from stattree.stats.result import HypothesisTest, sided, two_sided_level

_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True, repr=False, kw_only=True)
class ChiSquaredTest(HypothesisTest):
    """Adds the cells behind the statistic, which show where a table departs from the null."""

    observed: Floats = field(compare=False)
    expected: Floats = field(compare=False)

    _UNDEFINED_PARAMETER = "NA"

    def __post_init__(self) -> None:
        self.observed.flags.writeable = self.expected.flags.writeable = False

    @property
    def residuals(self) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.asarray((self.observed - self.expected) / np.sqrt(self.expected))


def chisq_test(
    x: Any,
    y: Any = None,
    correct: bool = True,
    p: Any = None,
    rescale_p: bool = False,
    simulate_p_value: bool = False,
    B: int = 2000,
    seed: int = 0,
) -> ChiSquaredTest:
    """R's `chisq.test`: Pearson's test of independence or, for one row of counts, of fit.

    Parameters
    ----------
    x
        A table of counts (nested rows, an array or a crosstab), or a column of labels.
    y
        The second column of labels, where `x` is the first.
    correct
        Whether to apply Yates' correction to a 2 x 2 table.
    p
        The shares that one row of counts should have. By default they are equal.
    rescale_p
        Whether to scale `p` to a sum of 1.
    simulate_p_value
        Whether to find the p-value from random tables.
    B
        The number of random tables.
    seed
        The seed of the random tables.

    Returns
    -------
    HypothesisTest
        X-squared and the p-value, with the cells' `observed`, `expected` and `residuals`.

    Examples
    --------
    >>> import stattree as st
    >>> st.chisq_test([30, 10]).statistic
    10.0
    """
    observed = arguments.nonnegative(x, "x").squeeze() if y is None else _table(x, y)
    if observed.size < 2 or observed.ndim > 2 or not observed.any():
        raise DataError("x must be a row or table of at least two counts, not all of them 0.")
    if observed.ndim == 1:
        method, df = "Chi-squared test for given probabilities", len(observed) - 1
        expected = observed.sum() * _shares(p, observed, rescale_p)
    else:
        method, df = "Pearson's Chi-squared test", (len(observed) - 1) * (observed.shape[1] - 1)
        expected = pearson.expected_counts(observed)
    correction = 0.0
    simulate_p_value = simulate_p_value and bool(expected.all())
    if correct and observed.shape == (2, 2) and not simulate_p_value:
        correction = pearson.yates_correction(observed, expected)
        method += " with Yates' continuity correction" * (correction > 0)
    statistic = pearson.x_squared(observed, expected, correction)
    if simulate_p_value:
        method += _simulated(B)

        def is_extreme(tables: Counts) -> Any:
            terms = ((tables - expected) ** 2 / expected).reshape(len(tables), -1)
            return terms.sum(axis=1) >= statistic * (1 - 1e-12)

        whole = arguments.counts(observed, "x").astype(np.int64)
        p_value = _simulate(whole, is_extreme, B, seed, expected / expected.sum())
    else:
        pearson.warn_if_sparse(expected)
        p_value = pearson.x_squared_p_value(statistic, df)
    return ChiSquaredTest(
        observed=observed,
        expected=expected,
        method=method,
        data_name=_describe(x, y),
        statistic=statistic,
        statistic_name="X-squared",
        parameter=math.nan if simulate_p_value else df,
        p_value=p_value,
    )


def fisher_test(
    x: Any,
    y: Any = None,
    *,
    odds_ratio: float = 1,
    alternative: str = "two.sided",
    conf_int: bool = True,
    conf_level: float = 0.95,
    simulate_p_value: bool = False,
    B: int = 2000,
    seed: int = 0,
) -> HypothesisTest:
    """R's `fisher.test`: the exact test of independence.

    The odds ratio, its interval and one-sided tests are for 2 x 2 tables; simulation for larger.

    Parameters
    ----------
    x
        A table of counts (nested rows, an array or a crosstab), or a column of labels.
    y
        The second column of labels, where `x` is the first.
    odds_ratio
        The odds ratio under the null hypothesis: R's `or`.
    alternative
        "two.sided", "less" or "greater".
    conf_int
        Whether to give the odds ratio's interval.
    conf_level
        The level of the confidence interval.
    simulate_p_value
        Whether to find the p-value from random tables.
    B
        The number of random tables.
    seed
        The seed of the random tables.

    Returns
    -------
    HypothesisTest
        The p-value and, of a 2 x 2 table, the conditional estimate of the odds ratio.

    Examples
    --------
    >>> import stattree as st
    >>> round(st.fisher_test([[7, 3], [2, 8]]).p_value, 5)
    0.06978
    """
    alternative = arguments.choice(alternative, arguments.ALTERNATIVES, "alternative")
    conf_level = arguments.probability(conf_level, "conf_level")
    if (odds_ratio := arguments.number(odds_ratio, "odds_ratio")) <= 0:
        raise StattreeError(f"odds_ratio must be above 0, not {odds_ratio}.")
    given = _table(x, y)
    table = arguments.counts(np.rint(given), "x").astype(np.int64)
    if not np.allclose(table, given, rtol=0, atol=1e-7):
        warnings.warn("x has been rounded to whole counts.", stacklevel=2)
    method, name = "Fisher's Exact Test for Count Data", _describe(x, y)
    if table.shape != (2, 2):
        if alternative != "two.sided":
            raise StattreeError("A one-sided Fisher test needs a 2 x 2 table.")
        if simulate_p_value:
            method += _simulated(B)
            threshold = fisher.rarity(table) - fisher.TIE
            p_value = _simulate(table, lambda tables: fisher.rarity(tables) >= threshold, B, seed)
        else:
            p_value = fisher.exact_p_value(table)
        return HypothesisTest(
            method=method, data_name=name, p_value=p_value, alternative=alternative
        )
    law, level = fisher.TwoByTwo(table), two_sided_level(conf_level, alternative)
    return HypothesisTest(
        method=method,
        data_name=name,
        p_value=law.p_value(odds_ratio, alternative),
        estimate=law.estimate(),
        estimate_names=("odds ratio",),
        null_value=odds_ratio,
        null_name="odds ratio",
        alternative=alternative,
        conf_int=sided(law.interval(level), alternative, 0.0, math.inf) if conf_int else None,
        conf_level=conf_level if conf_int else None,
    )


def mcnemar_test(x: Any, y: Any = None, correct: bool = True) -> HypothesisTest:
    """R's `mcnemar.test`: whether paired outcomes are symmetric (Bowker's test beyond 2 x 2).

    Parameters
    ----------
    x
        A table of counts (nested rows, an array or a crosstab), or a column of labels.
    y
        The second column of labels, where `x` is the first.
    correct
        Whether to apply the continuity correction to a 2 x 2 table.

    Returns
    -------
    HypothesisTest
        The statistic, its degrees of freedom and the p-value.

    Examples
    --------
    >>> import stattree as st
    >>> st.mcnemar_test([[50, 15], [5, 30]], correct=False).statistic
    5.0
    """
    if y is not None:
        first, second, levels = labels.code_together(x=x, y=y)
        labels.check_paired(x=x, y=y)
        table = _table(labels.count_pairs(first, second, (len(levels), len(levels))))
    else:
        table = _table(x)
    if table.shape[0] != table.shape[1]:
        raise DataError(f"McNemar's test needs a square table, not one of shape {table.shape}.")
    pairs = np.triu_indices(len(table), 1)
    gaps, changed = np.abs(table - table.T)[pairs], (table + table.T)[pairs]
    corrected = bool(correct and len(table) == 2 and gaps.any())
    with np.errstate(invalid="ignore"):
        statistic = float(((gaps - corrected) ** 2 / changed).sum())
    return HypothesisTest(
        method="McNemar's Chi-squared test" + " with continuity correction" * corrected,
        data_name=_describe(x, y),
        statistic=statistic,
        statistic_name="McNemar's chi-squared",
        parameter=len(gaps),
        p_value=pearson.x_squared_p_value(statistic, len(gaps)),
    )


def _table(x: Any, y: Any = None) -> Floats:
    if y is None:
        table = arguments.nonnegative(x, "x")
    else:
        (first, rows), (second, columns) = labels.code_labels(x, "x"), labels.code_labels(y, "y")
        labels.check_paired(x=x, y=y)
        table = labels.count_pairs(first, second, (len(rows), len(columns))).astype(float)
        table = table[table.any(axis=1)][:, table.any(axis=0)]
    if table.ndim != 2 or min(table.shape) < 2:
        raise DataError(
            "Give a table of at least 2 rows and 2 columns, or x and y with at least 2 levels each."
        )
    return table


def _describe(x: Any, y: Any) -> str:
    return data_name(x, "x") + ("" if y is None else f" and {data_name(y, 'y')}")


def _shares(p: Any, observed: Floats, rescale: bool) -> Floats:
    if p is None:
        return np.full(len(observed), 1 / len(observed))
    shares = arguments.nonnegative(p, "p").ravel()
    arguments.same_length(x=observed, p=shares)
    if abs(shares.sum() - 1) <= math.sqrt(np.finfo(float).eps):
        return shares
    if not (rescale and shares.any()):
        raise DataError(f"p must sum to 1, not {shares.sum():g}. rescale_p=True scales it.")
    return np.asarray(shares / shares.sum())


def _simulated(replicates: int) -> str:
    if arguments.counts(arguments.number(replicates, "B"), "B")[0] < 1:
        raise StattreeError("B must be at least 1.")
    return f" with simulated p-value (based on {format_number(replicates)} replicates)"


def _simulate(
    observed: Counts,
    is_extreme: Callable[[Counts], Any],
    replicates: int,
    seed: int,
    shares: Floats | None = None,
) -> float:
    """The share of random tables with these margins (or rows with these shares) as extreme."""
    from scipy.stats import random_table

    rng, replicates = np.random.default_rng(seed), int(replicates)
    batch, extreme = max(_CELLS_AT_ONCE // observed.size, 1), 0
    for done in range(0, replicates, batch):
        size = min(batch, replicates - done)
        if observed.ndim == 1 and shares is not None:
            tables = rng.multinomial(observed.sum(), shares, size)
        else:
            margins = observed.sum(axis=1), observed.sum(axis=0)
            tables = random_table.rvs(*margins, size=size, random_state=rng)
        extreme += int(is_extreme(tables).sum())
    return (extreme + 1) / (replicates + 1)

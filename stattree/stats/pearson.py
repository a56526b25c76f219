"""Pearson's X-squared, shared by the tests of proportions and of tables."""

import warnings

import numpy as np
from scipy import special

from stattree.stats.intervals import Floats


@np.errstate(divide="ignore", invalid="ignore")
def expected_counts(table: Floats) -> Floats:
    return np.asarray(np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum())


def yates_correction(observed: Floats, expected: Floats) -> float:
    """Half a count, but never more than the gap that it narrows."""
    return float(min(0.5, np.abs(observed - expected).min()))


@np.errstate(divide="ignore", invalid="ignore")
def x_squared(observed: Floats, expected: Floats, correction: float = 0.0) -> float:
    return float(((np.abs(observed - expected) - correction) ** 2 / expected).sum())


def x_squared_p_value(statistic: float, df: float) -> float:
    return float(special.chdtrc(df, statistic))


def warn_if_sparse(expected: Floats) -> None:
    if (expected < 5).any():
        warnings.warn(
            "Chi-squared approximation may be incorrect: an expected count is below 5. "
            "fisher_test and binom_test are exact.",
            stacklevel=3,
        )

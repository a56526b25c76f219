import numpy as np
import pytest
from statsmodels.stats import proportion

from stattree.stats import intervals


@pytest.fixture(scope="module")
def groups():
    rng = np.random.default_rng(1)
    n, rest_n = rng.integers(2, 5000, (2, 50))
    return rng.integers(1, n), n, rng.integers(1, rest_n), rest_n


def test_rate_intervals_equal_statsmodels(groups):
    events, n = groups[:2]
    for ours, method in [
        (intervals.wilson_interval, "wilson"),
        (intervals.binomial_interval, "beta"),
    ]:
        expected = proportion.proportion_confint(events, n, 0.1, method)
        np.testing.assert_allclose(ours(events, n, 0.9), expected, 1e-10)


def test_comparisons_equal_statsmodels(groups):
    for a, n, b, m in zip(*groups, strict=True):
        expected = proportion.proportions_ztest([a, b], [n, m])
        np.testing.assert_allclose(intervals.two_proportion_z(a, n, b, m), expected, 1e-9, 1e-300)
        expected = proportion.confint_proportions_2indep(a, n, b, m, "log", "ratio")
        np.testing.assert_allclose(intervals.relative_risk_interval(a, n, b, m), expected, 1e-10)


def test_empty_groups_are_undefined_and_eventless_ones_unbounded():
    assert np.isnan(intervals.wilson_interval(0, 0)).all()
    assert np.isnan(intervals.two_proportion_z(3, 10, 0, 0)).all()
    assert intervals.relative_risk_interval(0, 10, 4, 10) == (0, np.inf)

"""The tests as Python objects: inputs, tables and errors. parity_tests/ has the numbers."""

import dataclasses
import itertools
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import stattree as st


def test_result_is_immutable_and_has_one_row():
    result = st.prop_test([199, 342], [1994, 7714], correct=False)
    (row,) = result.table.to_dict("records")
    assert row["statistic"] == pytest.approx(92.627, abs=5e-4)
    assert row["estimate"] == pytest.approx(199 / 1994 - 342 / 7714)
    assert (row["conf_low"], row["conf_high"]) == result.conf_int
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.p_value = 1


def test_inputs_are_left_as_they_were():
    p, table = np.array([0.04, 0.01]), np.array([[12.0, 15], [17, 9]])
    st.p_adjust(p)
    st.chisq_test(table)
    assert p.tolist() == [0.04, 0.01]
    assert table.flags.writeable


def test_p_adjust_keeps_an_index_and_its_gaps():
    p = pd.Series([0.01, pd.NA, 0.02, 0.04], index=list("wxyz"), dtype="Float64")
    expected = pd.Series([0.03, np.nan, 0.04, 0.04], index=list("wxyz"))
    pd.testing.assert_series_equal(st.p_adjust(p), expected)


@pytest.mark.parametrize("test", [st.chisq_test, st.fisher_test, st.mcnemar_test])
def test_two_columns_give_what_their_crosstab_gives(test):
    x, y = (pd.Series(row) for row in np.random.default_rng(1).choice(["a", "b"], (2, 80)))
    assert test(x, y).p_value == test(pd.crosstab(x, y)).p_value


def test_sparse_counts_warn():
    with pytest.warns(UserWarning, match="expected count is below 5"):
        st.prop_test([1, 4], [10, 10])
    with pytest.warns(UserWarning, match="rounded"):
        st.fisher_test([[6.6, 3.4], [2.4, 7.6]])


def fisher_by_enumeration(table):
    rows, columns = table.sum(axis=1), table.sum(axis=0)

    def weight(cells):
        return Fraction(1, math.prod(map(math.factorial, cells.ravel().tolist())))

    weights = []
    for corner in itertools.product(*(range(min(r, c) + 1) for r in rows[:2] for c in columns[:2])):
        top = np.reshape(corner, (2, 2))
        top = np.column_stack([top, rows[:2] - top.sum(axis=1)])
        cells = np.vstack([top, columns - top.sum(axis=0)])
        weights += [weight(cells)] if cells.min() >= 0 else []
    return float(sum(w for w in weights if w <= weight(table)) / sum(weights))


def test_fisher_test_equals_a_count_of_every_table():
    for table in np.random.default_rng(2).poisson(1.2, (30, 3, 3)):
        assert st.fisher_test(table).p_value == pytest.approx(fisher_by_enumeration(table), 1e-10)


def test_fisher_test_of_a_whole_portfolio():
    table = [[200_000, 3_800_000], [301_500, 5_698_500]]
    assert st.fisher_test(table).p_value == pytest.approx(stats.fisher_exact(table).pvalue, 1e-6)


def test_smallest_detectable_difference_has_the_asked_power():
    found = st.power_prop_test(n=2000, p1=0.05, power=0.8)
    assert found.difference > 0
    assert st.power_prop_test(2000, 0.05, 0.05 + found.difference).power == pytest.approx(0.8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: st.prop_test([5, 3], [4, 10]), "more events"),
        (lambda: st.prop_test([5, 3], [10]), "x has 2 and n has 1"),
        (lambda: st.prop_test([5, 3]), "Give n"),
        (lambda: st.prop_test(["a"], [3]), "must hold numbers"),
        (lambda: st.prop_test(5, 10, conf_level=95), "between 0 and 1"),
        (lambda: st.prop_test(5, 10, alternative="bigger"), "two.sided, less, greater"),
        (lambda: st.binom_test(2.5, 10), "whole counts"),
        (lambda: st.poisson_test(3, 0), "above 0"),
        (lambda: st.t_test([1, 1], [2, 2]), "constant"),
        (lambda: st.t_test([1, np.inf]), "infinite"),
        (lambda: st.chisq_test([[1, 2], [3]]), "must hold numbers"),
        (lambda: st.fisher_test(np.full((8, 8), 500)), "too large"),
        (lambda: st.fisher_test([[1e30, 1], [1, 1]]), "too large"),
        (lambda: st.mcnemar_test(np.ones((2, 3))), "square"),
        (lambda: st.p_adjust([0.1, 1.2]), "between 0 and 1"),
        (lambda: st.power_prop_test(n=10, p1=0.5), "exactly one"),
        (lambda: st.power_prop_test(n=3, p1=0.9, power=0.99), "No p2 gives"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(st.StattreeError, match=message):
        call()

"""Intervals that allow for the search, and the classic ones beside them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import stattree as st

PAIRS = ("conf", "difference", "ratio")


@pytest.fixture(scope="module")
def book():
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"x": rng.random(2000), "z": rng.random(2000)})
    risk = np.where(data["x"] < 0.3, 2, 1)
    return data.assign(
        lapse=(rng.random(2000) < 0.15 * risk) * 1,
        claims=rng.poisson(0.3 * risk),
        cost=rng.gamma(2, 500 * risk),
        profit=rng.normal(300 * risk, 800),
    )


def of_tree(book, response, **options):
    tree = st.rpart(f"{response} ~ x + z", book, method="anova", cp=-1, maxdepth=2, xval=0)
    return st.node_tests(tree, book, simulations=99, **options).table


@pytest.mark.parametrize("response", ["lapse", "claims", "cost", "profit"])
def test_only_the_limit_on_the_side_of_no_effect_moves(book, response):
    table = of_tree(book, response)
    plain = st.rule_tests(table["rule"][1:], book, response=response).table
    np.testing.assert_allclose(table["classic_low"], plain["conf_low"])
    np.testing.assert_allclose(table["classic_high"], plain["conf_high"])
    assert table["conf_low"][0] == table["classic_low"][0]
    is_high, is_low = table["difference"] > 0, table["difference"] < 0
    for name in PAIRS:
        low, high = (table[f"{name}_{side}"] - plain[f"{name}_{side}"] for side in ("low", "high"))
        assert (low[is_high] < 0).all()
        assert (high[is_low] > 0).all()
        np.testing.assert_allclose([*high[is_high], *low[is_low]], 0, atol=1e-9)


def test_the_difference_of_normal_means_excludes_0_just_where_the_node_is_significant(book):
    table = of_tree(book.assign(profit=book["profit"] - 120 * (book["x"] < 0.3)), "profit")[1:]
    assert set(table["significant"]) == {True, False}
    assert (table["difference_low"] * table["difference_high"] > 0).equals(table["significant"])


def test_the_moved_limit_follows_the_level(book):
    wide, usual, narrow = (of_tree(book, "lapse", conf_level=x)[1:] for x in (0.99, 0.95, 0.8))
    for outer, inner in ((wide, usual), (usual, narrow)):
        assert (outer["conf_low"] < inner["conf_low"]).all()
        assert (outer["conf_high"] > inner["conf_high"]).all()
    other_alpha = of_tree(book, "lapse", alpha=0.2)[1:]
    widths = [table["conf_high"] - table["conf_low"] for table in (other_alpha, usual)]
    np.testing.assert_allclose(*widths, rtol=0.1)


def test_a_holdout_needs_no_allowance(book):
    table = st.segment("lapse ~ x + z", book, holdout=0.4, simulations=99).table
    assert len(table) > 1
    assert table["conf_low"].equals(table["classic_low"])


def test_every_row_has_an_interval_with_negative_amounts(book):
    table = st.rule_tests(["x < 0.3", "x < 2"], book, response="profit").table
    expected = stats.ttest_1samp(book["profit"], 0).confidence_interval()
    for row in (0, 2):
        assert table.loc[row, ["conf_low", "conf_high"]].tolist() == pytest.approx(expected, 1e-3)


def test_a_quiet_segment_keeps_its_own_width():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"fleet": np.arange(800) >= 400})
    data["claims"] = np.where(data["fleet"], rng.geometric(0.01, 800), np.arange(800) % 10 == 0)
    data["paid"] = rng.normal(100, np.where(data["fleet"], 900, 5))
    counts = st.rule_tests("fleet == FALSE", data, response="claims", outcome="frequency").table
    # R's poisson.test(40, 400).
    assert [counts["conf_low"][1], counts["conf_high"][1]] == pytest.approx(
        [0.07144, 0.13617], 1e-3
    )
    paid = st.rule_tests("fleet == FALSE", data, response="paid").table
    low, high = stats.ttest_1samp(data["paid"][:400], 0).confidence_interval()
    assert paid["conf_high"][1] - paid["conf_low"][1] == pytest.approx(high - low, 0.01)

"""With expected values, the portfolio and each segment are judged against 100%."""

import numpy as np
import pandas as pd
import pytest

import stattree as st


@pytest.fixture(scope="module")
def lives():
    """Women die at 121% of the table, and men at 155%."""
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"sex": rng.choice(["F", "M"], 8000), "age": rng.integers(60, 95, 8000)})
    data = data.assign(years=rng.uniform(0.2, 3, 8000), rate=0.03 * 1.08 ** (data["age"] - 60))
    data["table"] = data["rate"] * data["years"]
    return data.assign(
        deaths=rng.poisson(data["table"] * np.where(data["sex"] == "F", 1.21, 1.55)),
        even=rng.poisson(1.38 * data["table"]),
    )


@pytest.mark.parametrize("is_in_engine", [False, True])
def test_women_above_the_table_are_higher_though_men_are_higher_still(lives, duck, is_in_engine):
    data = duck.from_df(lives) if is_in_engine else lives
    table = st.rule_tests("deaths ~ sex", data, expected="table", exposure="years").table
    assert table["verdict"].tolist() == ["higher"] * 3
    assert table["exposure"][0] == pytest.approx(lives["years"].sum())
    old = st.rule_tests("deaths ~ sex", data, expected="table", against="rest").table
    assert old["verdict"].tolist() == ["untested", "lower", "higher"]
    np.testing.assert_allclose(table["ratio"], old["ratio"])
    np.testing.assert_allclose(table["p_split"], old["p_classic"])


def test_a_table_that_is_wrong_everywhere_is_the_one_finding(lives):
    table = st.segment("even ~ sex + age", lives, expected="table", simulations=99).table
    assert table["verdict"].tolist() == ["higher"]
    assert table["p_adjusted"][0] == table["p_classic"][0] < 1e-20


def test_a_trees_nodes_differ_from_the_table_just_where_their_intervals_say(lives):
    data = lives.assign(table=lives["table"] * 1.21)
    tree = st.rpart("cbind(table, deaths) ~ sex + age", data, cp=-1, maxdepth=2, xval=0)
    table = st.node_tests(tree, data, expected="table", simulations=99).table
    assert table["significant"].equals((table["conf_low"] > 1) | (table["conf_high"] < 1))
    women, men = table[table["depth"] == 1].sort_values("estimate").itertuples()
    assert (women.verdict, men.verdict) == ("not significant", "higher")
    assert women.p_split == men.p_split <= 0.01


@pytest.mark.parametrize("scale", [0.1, 0.55, 50])
def test_a_rate_in_place_of_a_total_is_refused(lives, scale):
    data = lives.assign(years=lives["years"] * scale, rate=lives["rate"] / scale)
    with pytest.raises(st.StattreeError, match="'rate' looks like a rate"):
        st.rule_tests("deaths ~ sex", data, expected="rate", exposure="years")
    st.rule_tests("deaths ~ sex", data, expected="table", exposure="years")


def test_against_is_checked(lives):
    with pytest.raises(st.StattreeError, match="needs the expected values"):
        st.rule_tests("deaths ~ sex", lives, against="expected")
    with pytest.raises(st.StattreeError, match="against"):
        st.rule_tests("deaths ~ sex", lives, expected="table", against="sibling")

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import stattree as st
from stattree.data.formulas.expressions import select


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(4)
    n = 4000
    frame = pd.DataFrame(
        {"age": rng.integers(18, 80, n), "zone": rng.choice(["a", "b c", None], n)}
    )
    frame["years"], frame["holder"] = rng.uniform(0.2, 1, n), np.arange(n) // 4
    frailty = rng.gamma(0.5, 2, n // 4).repeat(4) * np.where(frame["age"] < 40, 1.2, 1)
    frame["claims"] = rng.poisson(frame["years"] * frailty)
    return frame.assign(any=frame["claims"] > 0, cost=rng.lognormal(7, 1, n))


def test_a_grouping_column_gives_a_segment_for_each_value_and_for_gaps(data):
    table = st.rule_tests("zone", data, response="any").table
    assert table["n"][1:].sum() == len(data)
    assert table["n"][1:].tolist() == [select(rule, data).sum() for rule in table["rule"][1:]]
    np.testing.assert_allclose(table["p_adjusted"], st.p_adjust(table["p_classic"]))
    pd.testing.assert_frame_equal(st.rule_tests("any ~ zone", data).table, table)


def test_named_rules_may_overlap_or_be_empty(data):
    rules = {"young": "age < 30", "not old": "age < 60", "nobody": "age > 99"}
    result = st.rule_tests(rules, data, response="any", adjust="bonferroni")
    table = result.table
    assert table["name"].tolist() == ["all rows", *rules]
    assert table["p_adjusted"][1] == pytest.approx(min(2 * table["p_classic"][1], 1))
    assert table["verdict"][3] == "untested"
    assert result.warnings == ("No row meets the rule age > 99.",)


@pytest.mark.parametrize("cluster", [False, "holder"])
def test_frequency_agrees_with_a_poisson_glm_with_sandwich_errors(data, cluster):
    row = st.rule_tests("age < 40", data, response="claims", exposure="years", cluster=cluster)
    row = row.table.iloc[1]
    design = sm.add_constant((data["age"] < 40) * 1.0)
    model = sm.GLM(data["claims"], design, sm.families.Poisson(), exposure=data["years"].to_numpy())
    groups = data["holder"].to_numpy() if cluster else np.arange(len(data))
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": groups})
    assert row["ratio"] == pytest.approx(np.exp(fit.params["age"]))
    # The pooled variance stands in where it is the larger, so the test is never the more liberal.
    assert 0.85 < row["statistic"] / fit.tvalues["age"] < 1.02
    assert row["ratio_low"] == pytest.approx(np.exp(fit.conf_int()[0]["age"]), rel=0.03)


def test_amounts_have_their_median_and_largest_share(data):
    row = st.rule_tests("age < 30", data, response="cost").table.iloc[1]
    cost = data["cost"][data["age"] < 30]
    expected = [cost.mean(), cost.median(), cost.max() / cost.sum()]
    assert row[["estimate", "median", "largest_share"]].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("size", [1, 5, 50])
def test_one_large_claim_is_no_finding(data, size):
    costs = data["cost"].mask(data.index == 0, 1e7)
    frame = pd.DataFrame({"cost": costs, "place": np.arange(len(data))})
    table = st.rule_tests(f"place < {size}", frame, response="cost").table
    assert table["p_classic"][1] > 1e-3


def test_actual_against_expected(data):
    forecast = 0.9 * data["years"]
    row = st.rule_tests("age < 40", data, response="claims", expected=forecast).table.iloc[1]
    young = data["age"] < 40
    assert row["expected"] == pytest.approx(forecast[young].sum())
    assert row["estimate"] == pytest.approx(data["claims"][young].sum() / forecast[young].sum())


def test_a_group_of_numbers_has_a_rule_that_selects_it(data):
    data = data.assign(excess=np.resize([0.3, 0.1 + 0.2, -1 / 3, np.nan], len(data)))
    table = st.rule_tests("excess", data, response="any").table
    assert [select(rule, data).sum() for rule in table["rule"][1:]] == [1000] * 4
    assert table["n"].tolist() == [4000] + [1000] * 4


@pytest.mark.parametrize("noise", [0, 1e-9])
def test_rounding_is_no_finding(data, noise):
    data = data.assign(cost=data["years"] * 5.1 + noise * data["cost"])
    with pytest.raises(st.StattreeError, match=r"'cost' hardly varies.* is 5\.1 in every row"):
        st.rule_tests("zone", data, response="cost", exposure="years")


def test_an_interval_that_overflows_is_unbounded(data):
    data = data.assign(cost=np.resize([-1, 1 + 1e-9], len(data)))
    with np.errstate(over="raise"):
        table = st.rule_tests("holder < 500", data, response="cost").table
    assert table["ratio_high"][1] == np.inf


def test_a_segment_that_only_lacks_a_few_large_claims_is_not_low():
    cost = np.r_[np.tile([0.4, 0.6], 150), np.tile([0.9, 1.1], 595), np.full(10, 50.0)]
    data = pd.DataFrame({"cost": cost, "quiet": np.arange(1500) < 300})
    row = st.rule_tests(["quiet = true"], data, response="cost").table.iloc[1]
    centred = cost - cost.mean()
    lacking = 300 * (cost[300:].mean() - 0.5) * (centred**2).sum() / (centred**3).sum()
    assert row["p_classic"] >= np.exp(-lacking) > 0.003

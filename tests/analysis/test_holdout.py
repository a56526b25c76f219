"""A second table that differs from the first in kind, or is partly the first."""

import numpy as np
import pandas as pd
import pytest

import stattree as st


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(5)
    frame = pd.DataFrame({"x": rng.random(2000), "years": rng.uniform(0.2, 1, 2000)})
    frame["y"] = (rng.random(2000) < np.where(frame["x"] > 0.5, 0.3, 0.1)) * 1
    return frame.assign(cost=rng.gamma(2, np.where(frame["x"] > 0.5, 900, 500)))


@pytest.mark.parametrize("is_in_engine", [False, True])
@pytest.mark.parametrize(("least", "family"), [(0, "poisson"), (-np.inf, "normal")])
def test_zeros_or_recoveries_in_the_holdout_alone(data, duck, is_in_engine, least, family):
    later = data[1000:].assign(cost=(data["cost"] - 1400).clip(least))
    held = duck.from_df(later) if is_in_engine else later
    result = st.segment("cost ~ x", data[:1000], holdout=held, maxdepth=1)
    alone = st.rule_tests(result.table["rule"][1], later, response="cost")
    assert result.outcome.family == alone.outcome.family == family
    columns = ["estimate", "conf_low", "conf_high", "statistic"]
    np.testing.assert_allclose(result.table[columns][:2], alone.table[columns])
    assert result.table["significant"][1]


def test_the_training_rows_in_another_order_are_refused(data):
    with pytest.raises(st.StattreeError, match="the training data itself"):
        st.segment("y ~ x", data, holdout=data[::-1])


@pytest.mark.parametrize("response", ["y", "cost"])
@pytest.mark.parametrize(("rows", "shared"), [(slice(None), "1,000"), (slice(700, 1100), "300")])
def test_a_holdout_that_repeats_the_training_rows_is_no_holdout(data, response, rows, shared):
    result = st.segment(f"{response} ~ x", data[:1000], holdout=data[rows], simulations=19)
    assert f"as {shared} of the holdout's rows are also in the training data" in result.warnings[0]
    assert result.adjustment.method != "plain"


@pytest.mark.parametrize("digits", [1, 9])
def test_rows_that_match_by_chance_are_a_true_holdout(data, digits):
    first = data.round({"x": digits})
    renewed = first.assign(y=np.roll(first["y"], 1))
    result = st.segment("y ~ x", first, holdout=renewed, simulations=19)
    assert (result.warnings, result.adjustment.method) == ((), "plain")


def test_a_role_needs_a_column_in_both_tables(data):
    with pytest.raises(st.StattreeError, match="exposure must name a column of both tables"):
        st.segment("y ~ x", data[:1000], exposure=np.ones(1000), holdout=data[1000:])


def test_a_second_claim_in_the_holdout_points_to_counts(data):
    with pytest.raises(st.StattreeError, match='use outcome="frequency"'):
        st.segment("y ~ x", data[:1000], holdout=data[1000:].assign(y=2))


def test_clusters_held_as_objects_give_the_same_verdicts_in_any_order(data):
    rows = data[:300].assign(holder=pd.Series([f"p{k // 2}" for k in range(300)], dtype=object))
    tree = st.rpart("cost ~ years", rows, cp=-1, maxdepth=2, xval=0)
    first, second = (st.node_tests(tree, x, cluster="holder").table for x in (rows, rows[::-1]))
    pd.testing.assert_frame_equal(first, second)


def test_clusters_are_matched_across_types_and_gaps_are_none(data):
    first, later = (data[:999].assign(holder=np.arange(999.0)), data[1000:1999].copy())
    later["holder"] = [str(k) for k in range(990, 1989)]
    for table in (first, later):
        table.loc[table.index[500], ["y", "holder"]] = np.nan
    result = st.segment("y ~ x", first, holdout=later, cluster="holder", simulations=19)
    assert "as 9 of the holdout's clusters" in result.warnings[0]

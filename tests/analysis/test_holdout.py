"""A second table that differs from the first in kind, or is partly the first."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import special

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
    assert any(note.startswith("9 values of holder are in both") for note in result.notes)


def noise(seed, count=1000, digits=9):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((count, 2)).round(digits), columns=["a", "b"])
    return frame.assign(y=(rng.random(count) < 0.3) * 1)


def deep_tree(rows):
    return st.rpart("y ~ a + b", rows, method="anova", cp=0, xval=0, maxdepth=4, minbucket=15)


@pytest.mark.parametrize("is_in_engine", [False, True])
@pytest.mark.parametrize("shared", [4, 40, 500])
def test_any_overlap_is_noticed(duck, is_in_engine, shared):
    rows = noise(0)
    held = rows[500 - shared :].sample(frac=1, random_state=0, ignore_index=True)
    held = duck.from_df(held) if is_in_engine else held
    result = st.node_tests(deep_tree(rows[:500]), rows[:500], holdout=held, simulations=19)
    assert f"as {shared} of the holdout's rows are also" in result.warnings[0]


def test_copies_among_rows_that_look_alike_show_by_their_labels():
    rows = noise(0, digits=1)
    assert "as 100 of" in st.segment("y ~ a", rows[:600], holdout=rows[500:]).warnings[0]
    assert not st.segment("y ~ a", rows[:500], holdout=rows[500:].reset_index()).warnings


def test_an_outcome_that_the_predictors_fix_is_no_sign_of_copies():
    rows = noise(0, digits=1).eval("y = (a > 0.65) * (b > 0.35) * 1.0")
    result = st.segment("y ~ a + b", rows[:500], holdout=rows[500:], simulations=19)
    assert (result.outcome.cluster, result.adjustment.method) == (None, "plain")


@pytest.mark.parametrize("is_in_engine", [False, True])
def test_oversampled_copies_stay_on_one_side(duck, is_in_engine):
    rows = noise(1, 600)
    rows = pd.concat([rows, *[rows[rows["y"] == 1]] * 4]).sample(frac=1, random_state=0)
    given = duck.from_df(rows) if is_in_engine else rows
    result = st.segment("y ~ a + b", given, holdout=0.5, simulations=19)
    assert (result.warnings, len(result.table)) == ((), 1)
    assert result.table["events"][0] % 5 == 0
    assert result.table["clusters"][0] == result.table.eval("n - events * 4 / 5")[0]
    first, later = rows[:650], rows[650:]
    later = duck.from_df(later) if is_in_engine else later
    result = st.node_tests(deep_tree(first), first, holdout=later, simulations=99)
    assert "no true holdout" in result.warnings[0]
    assert result.findings.empty


@pytest.mark.parametrize(
    ("fitted", "reason"),
    [
        (slice(None), "grown on 1,000 rows, and the training data has only 600"),
        (slice(600, None), "counts are those of the holdout"),
        (slice(300, 900), "other rows grew it"),
    ],
)
def test_a_tree_that_other_rows_grew_may_have_seen_the_holdout(fitted, reason):
    rows = noise(2)
    result = st.node_tests(deep_tree(rows[fitted]), rows[:600], holdout=rows[600:], simulations=19)
    assert reason in result.warnings[0]
    assert result.adjustment.method != "plain"


@pytest.mark.parametrize("has_identifier", [True, False])
def test_renewals_lose_only_what_the_first_year_carries_over(has_identifier):
    rng = np.random.default_rng(4)
    book = pd.DataFrame({"policy_no": np.arange(4000), "x": rng.random(4000)})
    own = rng.normal(0.5 * (book["x"] < 0.5), 1)
    book = book if has_identifier else book[["x"]]
    first, later = (book.assign(y=rng.normal(own, 2)) for _ in range(2))
    tree = st.rpart("y ~ x", first, maxdepth=1, cp=0, xval=0)
    result = st.node_tests(tree, first, holdout=later[::-1], adjust="none")
    assert (result.warnings, result.adjustment.method) == ((), "plain")
    # The years share 1 of their variance of 5.
    assert re.search(r"a correlation of 0\.(1[789]|2[0-3])\.", result.notes[0])
    before = st.rule_tests(result.table["rule"][1], first, response="y").table["statistic"][1]
    row = result.table.iloc[1]
    left = abs(row["statistic"]) - 0.2 * abs(before)
    assert -special.ndtri(row["p_adjusted"] / 2) == pytest.approx(left, abs=0.35)
    assert row["conf_high"] - row["conf_low"] > row["classic_high"] - row["classic_low"]

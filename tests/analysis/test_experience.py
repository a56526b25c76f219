"""Time, flags, summarised cells and the shape of amounts."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import stattree as st
from stattree.analysis.outcomes import baselines
from stattree.analysis.outcomes.reading import read_rows
from stattree.analysis.outcomes.recognition import Target, infer_outcome
from stattree.analysis.outcomes.shapes import shape_strata
from stattree.analysis.search.nulls import null_outcomes
from stattree.analysis.sources.database import durations, sampling
from stattree.data.formulas.syntax import Column

FIGURES = ["n", "events", "estimate", "conf_low", "conf_high", "statistic", "p_classic"]


def lives(shape, n=4000, lift=1.0):
    """One hazard for all, and a channel that has been sold for only two of ten years."""
    random = np.random.default_rng(2)
    channel, smoker = random.choice(["agent", "web"], n), random.random(n) < 0.3
    lapse = 6 * random.exponential(np.where(smoker, 1 / lift, 1)) ** (1 / shape)
    end = random.uniform(0, np.where(channel == "web", 2, 10))
    columns = {"years": np.minimum(lapse, end), "lapsed": (lapse < end) * 1}
    return pd.DataFrame({"channel": channel, "smoker": smoker, **columns})


def flags(n=8000, lift=1.0):
    random = np.random.default_rng(4)
    channel, young = random.choice(["agent", "web"], n), random.random(n) < 0.3
    years = np.minimum(random.uniform(0.05, np.where(channel == "web", 0.5, 3)), 1)
    claimed = random.poisson(years * np.where(young, lift, 1)) > 0
    return pd.DataFrame({"channel": channel, "young": young, "years": years, "claimed": claimed})


def splits_of(result):
    tree = result.tree
    return {tree.predictors[node.primary.variable].name for node in tree.nodes if node.primary}


def test_expected_events_by_hand():
    """Events at 1 of 4 at risk and at 3 of 2 give cumulative hazards of 1/4, 1/4, 3/4 and 3/4."""
    data = pd.DataFrame({"t": [1, 2, 3, 4.0], "died": [1, 0, 1, 0], "group": list("aabb")})
    table = st.rule_tests("Surv(t, died) ~ group", data).table
    assert table["expected"].tolist() == pytest.approx([2, 0.5, 1.5])
    assert table["exposure"].tolist() == [10, 3, 7]
    assert table["estimate"].tolist() == pytest.approx([0.2, 0.2 / 0.5, 0.2 / 1.5])


@pytest.mark.parametrize("shape", [0.5, 2.5])
@pytest.mark.parametrize("is_written", [True, False])
def test_a_newer_channel_is_no_segment_but_a_true_risk_is(shape, is_written):
    formula, roles = "lapsed ~ .", {"exposure": "years"}
    if is_written:
        formula, roles = "Surv(years, lapsed) ~ .", {}
    data = lives(shape, lift=1.6)
    result = st.segment(formula, data, **roles)
    assert splits_of(result) == {"smoker"}
    assert result.table["ratio"].max() == pytest.approx(1.6, rel=0.1)
    assert "log-rank" in " ".join(result.notes)
    crude = st.segment("lapsed ~ .", data, exposure="years", outcome="frequency")
    assert "channel" in splits_of(crude)


def test_survival_with_no_censoring():
    data = lives(0.5, lift=2).query("lapsed == 1")
    assert st.rule_tests("Surv(years, lapsed) ~ smoker", data).table["events"][0] == len(data)


def test_a_constant_hazard_keeps_the_crude_rate():
    table = st.rule_tests("lapsed ~ channel", lives(1), exposure="years").table
    assert table["estimate"].tolist() == pytest.approx(table["events"] / table["exposure"])


def test_a_mixture_of_constant_hazards_keeps_the_crude_rates():
    table = st.rule_tests("lapsed ~ smoker", lives(1, lift=8), exposure="years").table
    assert table["estimate"].tolist() == pytest.approx(table["events"] / table["exposure"])


def test_a_flag_is_not_proportional_to_its_period():
    result = st.segment("claimed ~ .", flags(lift=1.5), exposure="years")
    assert splits_of(result) == {"young"}
    assert "flag" in " ".join(result.notes)
    plain = st.rule_tests("claimed ~ channel", flags(40_000), exposure="years")
    assert plain.outcome.baseline.rate == pytest.approx(1, rel=0.2)


def test_a_second_table_has_a_baseline_of_its_own():
    tree = st.rpart("Surv(years, lapsed) ~ channel", lives(0.5), cp=-1, xval=0)
    table = st.node_tests(tree, lives(0.5), holdout=lives(2.5, 3000)).table
    assert len(table) == 3
    assert not table["significant"].any()


def test_coarse_steps_keep_the_expected_events(monkeypatch):
    exact = st.rule_tests("Surv(years, lapsed) ~ channel", lives(0.5, 2000)).table
    monkeypatch.setattr(baselines, "MOST_STEPS", 50)
    coarse = st.rule_tests("Surv(years, lapsed) ~ channel", lives(0.5, 2000)).table
    assert coarse["expected"].tolist() == pytest.approx(exact["expected"], rel=2e-3)


def records(n=30_000):
    random = np.random.default_rng(5)
    data = pd.DataFrame(
        {"channel": random.choice(list("abc"), n), "band": random.integers(1, 5, n), "lives": 1}
    )
    data["table"] = 0.02 * data["band"]
    data["lapses"] = (
        random.random(n) < data["table"] * np.where(data["channel"] == "a", 0.8, 1)
    ) * 1
    return data


def cells(by=("channel", "band")):
    return records().groupby(list(by), as_index=False)[["lives", "table", "lapses"]].sum()


@pytest.mark.parametrize("against", ["expected", "rest"])
def test_trials_with_expected_are_the_records(against):
    options = {"expected": "table", "against": against}
    whole = st.rule_tests("lapses ~ channel", records(), **options).table
    grouped = st.rule_tests("lapses ~ channel", cells(), trials="lives", **options).table
    pd.testing.assert_frame_equal(grouped[FIGURES], whole[FIGURES], rtol=1e-9)
    found = st.segment("lapses ~ channel + band", cells(), trials="lives", **options)
    assert splits_of(found) == {"channel"}
    assert found.table["expected"][0] == pytest.approx(records()["table"].sum())


@pytest.mark.parametrize("by", [["channel"], ["channel", "band"]])
def test_cells_get_the_verdicts_of_their_records(by):
    whole = st.rule_tests("lapses ~ channel", records(), expected="table").table
    summary = st.rule_tests("lapses ~ channel", cells(by), expected="table").table
    assert summary["verdict"].tolist() == whole["verdict"].tolist()
    assert "lower" in set(summary["verdict"])
    # Only the binomial's 1 - q is unknown to the cells.
    assert summary["statistic"].tolist() == pytest.approx(whole["statistic"], rel=0.05)
    found = st.segment(f"lapses ~ {' + '.join(by)}", cells(by), expected="table")
    assert splits_of(found) == {"channel"}
    tree = st.rpart("cbind(table, lapses) ~ channel", cells(by), minsplit=2, minbucket=1, xval=0)
    assert "lower" in set(st.node_tests(tree, cells(by), expected="table").table["verdict"][1:])


def test_three_rows_of_lapses():
    data = pd.DataFrame(
        {"plan": list("abc"), "lapses": [1141, 2503, 3390], "table": [1829.0, 2450.5, 2710.2]}
    )
    row = st.rule_tests("plan == 'a'", data, response="lapses", expected="table").table.iloc[1]
    assert row["statistic"] ** 2 == pytest.approx(2 * (1141 * np.log(1141 / 1829) + 1829 - 1141))
    assert row["verdict"] == "lower"


def test_one_row_for_each_of_many_postcodes():
    random = np.random.default_rng(6)
    data = pd.DataFrame(
        {"postcode": [f"P{i}" for i in range(80)], "years": random.gamma(4, 300, 80)}
    )
    data["claims"] = random.poisson(data["years"] * np.where(data.index < 30, 0.15, 0.1))
    assert splits_of(st.segment("claims ~ postcode", data, exposure="years")) == {"postcode"}


def test_fleets_money_and_overdispersed_cells_keep_their_variance():
    random = np.random.default_rng(7)
    grid = pd.MultiIndex.from_product([list("abcdef"), range(20)], names=["region", "age"])
    data = grid.to_frame(index=False).assign(years=random.uniform(200, 400, 120))
    data["claims"] = random.poisson(0.2 * data["years"] * random.gamma(15, 1 / 15, 120))

    def outcome(data, name="claims"):
        return st.rule_tests(f"{name} ~ region", data, exposure="years").outcome

    assert outcome(data).dispersion == pytest.approx(1 + 60 / 15, rel=0.3)
    assert outcome(data.drop(columns="age").assign(fleet=data.index)).dispersion is None
    money = pd.DataFrame({"region": list("abc"), "years": [900.0, 1000, 1100]})
    assert outcome(money.assign(paid=[1141, 2503, 3390]), "paid").kind == "amount"
    assert outcome(money.assign(y=[411_411, 525_031, 733_901]), "y").kind == "amount"


def test_credibility_by_amount():
    """With 90 policies of 1 and 10 of 21, a death counts as 300^2 / 4500 / 100 = 0.2 of one."""
    data = pd.DataFrame({"insured": [1] * 90 + [21] * 10, "died": [1, 0] * 50})
    table = st.rule_tests("insured > 1", data, response="died", weights="insured").table
    assert table["credibility"].tolist() == pytest.approx(np.sqrt(np.array([10, 5]) / 1082))


def amounts(n=3000):
    random = np.random.default_rng(8)
    data = pd.DataFrame({"cover": random.integers(0, 4, n), "age": random.uniform(18, 80, n)})
    sigma = np.where(data["cover"] == 2, 1.6, 0.5)
    return data.assign(paid=1000 * random.lognormal(-(sigma**2) / 2, sigma))


@pytest.mark.parametrize(
    ("formula", "data", "options"),
    [
        ("Surv(years, lapsed) ~ channel", lives(0.5), {}),
        ("Surv(years, lapsed) ~ channel", lives(2).assign(w=np.arange(4000) % 7), {"weights": "w"}),
        ("lapsed ~ channel", lives(2.5), {"exposure": "years"}),
        ("claimed ~ channel", flags(), {"exposure": "years"}),
        ("lapses ~ channel", cells(), {"expected": "table"}),
        ("lapses ~ channel", cells(), {"expected": "table", "trials": "lives"}),
        ("paid ~ cover", amounts(), {}),
    ],
    ids=["survival", "weighted", "ends", "flag", "cells", "trials", "skew"],
)
def test_an_engine_gives_the_same_table(formula, data, options, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 2000)
    here = st.rule_tests(formula, data, **options).table
    there = st.rule_tests(formula, duckdb.from_df(data), **options)
    assert "counted in DuckDB" in " ".join(there.notes)
    pd.testing.assert_frame_equal(there.table[FIGURES], here[FIGURES], rtol=1e-7)


def test_an_engine_rounds_the_times_of_a_large_table(monkeypatch):
    monkeypatch.setattr(durations, "_MOST_TIMES", 10)
    formula, data = "Surv(years, lapsed) ~ channel", lives(0.5)
    here, there = (st.rule_tests(formula, x).table for x in (data, duckdb.from_df(data)))
    assert there["expected"].tolist() == pytest.approx(here["expected"], rel=1e-4)


def test_an_engine_divides_the_expected_value_with_the_trials():
    options = {"expected": "table", "trials": "lives", "holdout": 0.5}
    table = st.segment("lapses ~ channel + band", duckdb.from_df(cells()), **options).table
    assert table["expected"][0] == pytest.approx(records()["table"].sum() / 2, rel=0.03)
    assert table["estimate"][0] == pytest.approx(table["train_estimate"][0], rel=0.2)


@pytest.mark.parametrize("role", ["exposure", "expected", "weights"])
def test_claim_free_rows_change_nothing(role):
    data = amounts().assign(claims=np.arange(3000) % 3)
    data["paid"] *= data["claims"] * np.where(data["age"] < 30, 1.5, 1)
    data["claims"] *= 1000 if role == "expected" else 1
    passed, filtered = (
        st.segment("paid ~ cover + age", rows, **{role: "claims"}).table
        for rows in (data, data[data["claims"] > 0])
    )
    assert len(passed) > 1
    pd.testing.assert_frame_equal(passed, filtered)


def test_strata_follow_the_shape_whatever_the_columns_order_and_units():
    data = amounts()
    paid, cover, age, rows = *(data[c].to_numpy() for c in ("paid", "cover", "age")), data.index
    strata = shape_strata(paid, rows.to_numpy(), [cover, age], len(data))
    assert not set(strata[cover == 2]) & set(strata[cover != 2])
    again = shape_strata(paid / 7, rows.to_numpy(), [np.log(age), 3 - cover], len(data))
    assert len(set(zip(strata, again, strict=True))) == len(set(strata)) == len(set(again))


@pytest.mark.parametrize("share", [1, 0.3])
def test_noise_has_one_mean_and_each_shape(share):
    data = amounts(4000)
    data["paid"] *= np.where(data["cover"] == 2, 2, 1) * (data["age"] < 18 + 62 * share)
    data["age"] = np.random.default_rng(9).permutation(data["age"])
    rows = read_rows(infer_outcome(data, Target(Column("paid"))), data)[0]
    draw, random = null_outcomes(rows, [data["cover"].to_numpy()])[0], np.random.default_rng(1)
    drawn = np.array([draw(random) for _ in range(1500)])
    wild, calm = drawn[:, data["cover"] == 2], drawn[:, data["cover"] != 2]
    assert wild.mean() == pytest.approx(calm.mean(), rel=0.04)
    spreads = [np.log(x[x > 0]).std() for x in (wild, calm)]
    assert spreads[0] > 2 * spreads[1]

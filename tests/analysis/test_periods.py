"""Segments period by period."""

import numpy as np
import pandas as pd
import pytest

import stattree as st
from stattree.analysis.sources.database import sampling


def book(lifts, size=24_000, seed=0):
    """Claims that grow from year to year. The young have `lifts` times as many, year by year."""
    rng = np.random.default_rng(seed)
    year, age = rng.integers(0, len(lifts), size), rng.integers(18, 80, size)
    years = rng.uniform(0.2, 1, size)
    mean = 0.15 * 1.2**year * years * np.where(age < 30, np.take(lifts, year), 1)
    columns = {"year": 2020 + year, "age": age, "years": years, "claims": rng.poisson(mean)}
    return pd.DataFrame(columns).assign(holder=np.arange(size) // 3)


def young(data, **options):
    return st.rule_tests("age < 30", data, response="claims", exposure="years", **options)


def test_each_period_is_the_analysis_of_its_own_rows():
    data = book([1.5, 1.5, 1.5])
    periods = young(data, by="year").periods
    assert periods.labels == ("2020", "2021", "2022")
    for year, part in data.groupby("year"):
        shown = periods.table[periods.table["period"] == str(year)]
        alone = young(part).table
        for column in ("n", "estimate", "conf_low", "index", "ratio", "ratio_high"):
            np.testing.assert_allclose(shown[column], alone[column])
        assert shown["portfolio"].iloc[1] == pytest.approx(
            part["claims"].sum() / part["years"].sum()
        )


@pytest.mark.parametrize(
    ("lifts", "pattern", "rests_on"),
    [
        ([1.5, 1.5, 1.5, 1.5], "consistent", None),
        ([1.3, 1.6, 2.4, 3], "varies", None),
        ([1, 1, 2.5, 1], "one period", "2022"),
        ([1, 0.2, 1, 1], "one period", "2021"),
    ],
)
def test_a_finding_says_how_it_stands_over_the_years(lifts, pattern, rests_on):
    result = young(book(lifts, 60_000), by="year")
    row, test = result.table.iloc[1], result.periods.tests.iloc[1]
    assert row["significant"]
    assert (test["pattern"], test["df"]) == (pattern, 3)
    assert (row["p_consistent"] > 0.05) == (pattern == "consistent")
    assert row["rests_on"] == rests_on or (rests_on is None and pd.isna(row["rests_on"]))
    assert (f"rests on year {rests_on} alone" in " ".join(str(result).split())) == bool(rests_on)


def test_a_segment_that_is_only_more_common_in_a_bad_year_is_told_apart():
    data = book([1] * 6, 60_000)
    is_new = np.random.default_rng(1).random(len(data)) < np.where(data["year"] > 2023, 0.7, 0.1)
    result = st.rule_tests(
        "new", data.assign(new=is_new), response="claims", exposure="years", by="year"
    )
    assert result.table["significant"][1:].all()
    assert result.periods.tests["pattern"][1:].tolist() == ["between periods"] * 2


@pytest.mark.parametrize("options", [{}, {"cluster": "holder"}, {"holdout": 0.5}])
def test_a_search_leaves_the_period_out_and_counts_the_tested_rows(options, duck, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 8000)
    data = book([2.5, 2.5, 2.5])
    for table in (data, duck.from_df(data)):
        result = st.segment(
            "claims ~ . - holder", table, exposure="years", by="year", simulations=99, **options
        )
        assert "year" not in " ".join(result.table["rule"])
        totals = result.periods.table.groupby("node", sort=False)["n"].sum()
        assert len(totals) > 1
        assert totals.tolist() == result.table["n"].tolist()


def test_an_engine_gives_the_same_tests_and_dates_give_calendar_years(duck):
    data = book([1, 2, 3, 1, 1])
    days = np.where(np.arange(len(data)) % 2, "-12-31 23:59", "-01-01 00:00")
    data["date"] = pd.to_datetime(data["year"].astype(str) + days)
    expected = young(data, by="year", cluster="holder").periods
    for table in (data, duck.from_df(data)):
        periods = young(table, by="date", cluster="holder").periods
        pd.testing.assert_frame_equal(periods.table, expected.table)
        pd.testing.assert_frame_equal(periods.tests, expected.tests)


def test_periods_stand_in_their_natural_order_with_gaps_last():
    data = book([1] * 3)
    labels = data["year"].map({2020: "P10", 2021: "P9"})
    assert young(data, by=labels).periods.labels == ("P9", "P10", "(missing)")


def test_one_period_and_a_period_of_one_row_are_no_error():
    data = book([2]).assign(cost=lambda table: 100 * table["years"] + table["age"])
    assert young(data, by="year").periods.tests["pattern"].tolist() == ["untested"] * 2
    data.loc[0, "year"] = 2019
    result = st.rule_tests("age < 30", data, response="cost", by="year")
    assert result.periods.table["n"][0] == 1
    assert len(result.plot_periods().get_xticklabels()) == 2


def test_a_column_that_is_no_period_is_refused():
    with pytest.raises(st.DataError, match="'holder' has 800 values"):
        young(book([1], 2400), by="holder")
    with pytest.raises(st.FormulaError, match="no column 'yr'"):
        young(book([1], 2400), by="yr")

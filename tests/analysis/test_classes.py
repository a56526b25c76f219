import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import stattree as st
from stattree.analysis.classes.grouping import ClassLimits, _fits
from stattree.analysis.search.lookahead.divisions import BinSums
from stattree.cli import main
from stattree.stats.credibility import credibility_factors

RISKS = np.array([0.05, 0.1, 0.2])


def book(n=30_000, seed=0):
    """Twelve towns of three risks, and ages of two."""
    rng = np.random.default_rng(seed)
    town, age, years = rng.integers(0, 12, n), rng.integers(18, 80, n), rng.uniform(0.5, 1, n)
    claims = rng.poisson(years * RISKS[town % 3] * np.where(age < 30, 2, 1))
    names = np.array([f"T{k}" for k in range(12)])
    return pd.DataFrame({"town": names[town], "age": age, "years": years, "claims": claims})


@pytest.fixture(scope="module")
def towns():
    return st.tariff_classes("claims ~ town", book(), exposure="years")


def test_levels_fall_into_their_true_groups(towns):
    classes = towns.levels.set_index("level")["class"]
    assert [classes[f"T{k}"] for k in range(12)] == [1, 2, 3] * 4
    np.testing.assert_allclose(towns.table["relativity"], RISKS / RISKS.mean(), rtol=0.08)
    data = book()
    assert (
        towns.table["n"].tolist()
        == towns.apply(data).value_counts(sort=False).sort_index().tolist()
    )
    assert np.average(towns.predict(data), weights=data["years"]) == pytest.approx(1)
    assert towns.p_value <= 0.001


def test_a_new_level_gets_the_class_nearest_the_portfolio(towns, duck):
    new = pd.DataFrame({"town": ["T0", "T2", "elsewhere", None]})
    assert towns.apply(new).tolist() == [1, 3, 2, 2]
    query = f"{towns.to_sql('duckdb')} AS a, {towns.to_sql('duckdb', 'relativity')} AS b"
    answer = duck.from_df(new).project(query).df()
    assert answer["a"].tolist() == [1, 3, 2, 2]
    np.testing.assert_allclose(answer["b"], towns.predict(new))


def test_an_engine_gives_the_same_classes(towns, duck):
    result = st.tariff_classes("claims ~ town", duck.from_df(book()), exposure="years")
    pd.testing.assert_frame_equal(result.table, towns.table)


def test_a_number_is_cut_where_its_risk_changes(duck):
    result = st.tariff_classes("claims ~ age", book(), exposure="years")
    assert result.table["rule"].tolist() == ["age < 30", "age ≥ 30"]
    new = pd.DataFrame({"age": [5, 29, 30, None]})
    in_sql = duck.from_df(new).project(f"{result.to_sql('duckdb')} AS x").df()["x"]
    assert in_sql.tolist() == result.apply(new).tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize(("lift", "count"), [(1, 2), (5, 3)])
def test_missing_numbers_are_a_class_only_if_they_differ(lift, count):
    data, rng = book(), np.random.default_rng(1)
    is_missing = (data["age"] >= 30) & (rng.random(len(data)) < 0.1)
    data = data.assign(age=data["age"].mask(is_missing))
    data["claims"] += rng.poisson(is_missing * 0.1 * (lift - 1))
    result = st.tariff_classes("claims ~ age", data, exposure="years")
    assert len(result.table) == count
    assert set(result.apply(data)[is_missing]) == {count}


def test_the_limits_are_kept():
    data, rng = book(), np.random.default_rng(2)
    data["claims"] = rng.poisson(data["years"] * (0.1 + ((data["age"] - 58) / 50) ** 2))

    def table(**limits):
        return st.tariff_classes("claims ~ age", data, exposure="years", **limits).table

    assert len(table()) > 4
    assert not table()["estimate"].is_monotonic_decreasing
    assert table(monotone=True)["estimate"].is_monotonic_decreasing
    assert len(table(monotone="increasing")) <= 2
    assert len(table(max_classes=3)) == 3
    assert table(min_exposure=6000)["exposure"].min() >= 6000


@pytest.mark.parametrize("variable", ["town", "age"])
def test_noise_gives_one_class(variable):
    found = 0
    for run in range(40):
        data = book(1500, run)
        data["claims"] = np.random.default_rng([run, 1]).poisson(0.2 * data["years"])
        result = st.tariff_classes(f"claims ~ {variable}", data, exposure="years", simulations=99)
        found += len(result.table) > 1
    assert found <= binom.ppf(0.99, 40, 0.05)


@pytest.mark.parametrize("seed", range(5))
def test_the_division_is_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    base, residual = rng.uniform(1, 5, 9), rng.normal(size=9)

    def gain(classes):
        return (np.bincount(classes, residual) ** 2 / np.bincount(classes, base)).sum()

    fits = _fits(BinSums(base, base, base, residual, base), True, ClassLimits(most=4))[0]
    for count, fit in enumerate(fits[1:], 1):
        cuts = itertools.combinations(range(1, 9), count)
        best = max(gain(np.searchsorted(each, np.arange(9), side="right")) for each in cuts)
        assert gain(fit) == pytest.approx(best)


def test_credibility_by_hand():
    # Equal variances of 1: the means' own variance is 4, so 3 of it lies between the groups.
    np.testing.assert_allclose(credibility_factors(np.array([0.0, 2, 4]), np.ones(3)), 0.75)
    assert not credibility_factors(np.array([0.0, 0.5, 1]), np.ones(3)).any()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("claims ~ town + age", {}, "one variable"),
        ("claims ~ town", {"monotone": True}, "no order"),
        ("claims ~ age", {"monotone": "up"}, "increasing"),
        ("claims ~ age", {"max_classes": 0}, "from 1 to"),
        ("claims ~ age", {"min_exposure": -1}, "0 or more"),
    ],
)
def test_bad_input_is_named(formula, options, message):
    with pytest.raises(st.StattreeError, match=message):
        st.tariff_classes(formula, book(500), **options)


def test_the_command_writes_a_report(tmp_path, capsys):
    book().assign(year=np.arange(30_000) % 3).to_csv(tmp_path / "book.csv", index=False)
    words = ["classes", str(tmp_path / "book.csv"), "--formula", "claims ~ town", "--by", "year"]
    outputs = [word for end in ("html", "xlsx", "R") for word in ("--out", f"{tmp_path}/a.{end}")]
    assert main([*words, "--exposure", "years", *outputs]) == 0
    assert "town falls into 3 classes" in capsys.readouterr().out
    assert main([*words, "--sql", "sqlite"]) == 0
    assert capsys.readouterr().out.startswith("CASE")

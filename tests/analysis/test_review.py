import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom
from sklearn.metrics import mean_poisson_deviance, roc_auc_score

import stattree as st
from stattree.cli import main
from stattree.data.formulas.expressions import select

FORMULA = "claims ~ age + power + fuel + zone"


def book(n=40_000, seed=0, fuel=1.4, cell=1.0, level=1.0):
    """The tariff `glm` knows the effect of age, and `truth` knows all."""
    rng = np.random.default_rng(seed)
    columns = {"age": rng.integers(18, 80, n), "power": rng.integers(40, 140, n)}
    columns |= {"fuel": rng.choice(["diesel", "petrol"], n), "zone": rng.choice(list("abcde"), n)}
    data = pd.DataFrame(columns).assign(year=rng.integers(2021, 2024, n))
    glm = 0.15 * np.where(data["age"] < 30, 1.8, 1)
    risk = np.where(data["fuel"] == "diesel", fuel, 1)
    risk = risk * np.where((data["age"] < 49) == (data["power"] < 90), cell, 1)
    truth = glm * level * risk / risk.mean()
    return data.assign(glm=glm, truth=truth, claims=rng.poisson(truth))


@pytest.fixture(scope="module")
def result():
    return st.review(FORMULA, book(cell=1.3), expected="glm", challenger="truth", by="year")


def test_a_missing_main_effect_is_corrected_with_no_interaction():
    table = st.review(FORMULA, book(), expected="glm").table
    assert table["rule"].tolist() == ["fuel = petrol", "fuel = diesel"]
    truths = np.array([1, 1.4]) / 1.2
    assert ((table["conf_low"] < truths) & (truths < table["conf_high"])).all()
    assert table["moved"].sum() == pytest.approx(0, abs=1e-6)


def test_an_interaction_is_corrected_beside_it(result):
    assert {frozenset(factor.split(":")) for factor in result.table["factor"]} == {
        frozenset({"fuel"}),
        frozenset({"age", "power"}),
    }
    new = book(seed=1, cell=1.3)
    assert np.abs(result.predict(new) / new["truth"] - 1).mean() < 0.04
    assert result.table["p_consistent"].notna().all()


def test_the_table_recounts_and_gives_the_prediction(result, duck):
    data = book(cell=1.3)
    predicted = data["glm"].copy()
    for row in result.table.itertuples():
        inside = select(row.rule, data)
        assert (row.actual, row.expected) == pytest.approx(data[["claims", "glm"]][inside].sum())
        predicted[inside] *= row.multiplier
    np.testing.assert_allclose(result.predict(data), predicted)
    assert predicted.sum() == pytest.approx(data["glm"].sum())
    in_sql = duck.from_df(data).project(f"{result.to_sql('duckdb')} AS x").df()["x"]
    np.testing.assert_allclose(in_sql, predicted)


def test_the_gain_is_that_of_fresh_rows(result):
    new = book(400_000, 2, cell=1.3)
    before, after = (
        mean_poisson_deviance(new["claims"], x) for x in (new["glm"], result.predict(new))
    )
    assert result.proof.gain_low < 40_000 * (before - after) < result.proof.gain_high
    assert result.proof.gini_after > result.proof.gini_before


def test_a_holdout_proves_the_gain_by_its_own_deviance():
    later = book(20_000, 3)
    result = st.review(FORMULA, book(), expected="glm", holdout=later)
    deviance = 20_000 * mean_poisson_deviance(later["claims"], result.predict(later))
    assert (result.proof.deviance_after, result.folds) == (pytest.approx(deviance), 0)
    assert result.table["n"].sum() == 20_000


def test_a_holdout_of_training_rows_proves_nothing():
    data = book(8000).assign(value=np.random.default_rng(1).random(8000))
    result = st.review(f"{FORMULA} + value", data, expected="glm", holdout=data[:6000])
    assert (result.folds, "no true holdout" in result.warnings[0]) == (5, True)


def test_the_better_model_is_named_overall_and_by_segment(result):
    data, challenge = book(cell=1.3), result.challenge
    before, after = (mean_poisson_deviance(data["claims"], data[x]) for x in ("glm", "truth"))
    assert challenge.overall.gain == pytest.approx(40_000 * (before - after))
    assert challenge.segments["n"].sum() == 40_000
    assert set(challenge.segments["better"]) - {"neither"} == {"challenger"}
    assert "truth is better than glm overall" in " ".join(str(result).split())


def test_a_wrong_level_is_the_first_correction():
    table = st.review(FORMULA, book(fuel=1, level=1.38), expected="glm").table
    assert table["rule"].tolist() == ["all rows"]
    assert table["multiplier"][0] == pytest.approx(1.38, rel=0.03)


def test_a_right_tariff_is_seldom_corrected():
    options = {"expected": "glm", "simulations": 99, "folds": 2}
    results = [st.review(FORMULA, book(2000, run, fuel=1), **options) for run in range(40)]
    assert sum(len(each.table) > 0 for each in results) <= binom.ppf(0.99, 40, 0.05)
    assert "No correction to glm holds up" in str(min(results, key=lambda each: len(each.table)))


def test_probabilities_stay_below_one_and_gini_follows_the_auc():
    data, rng = book(20_000), np.random.default_rng(5)
    data["glm"] = np.where(data["age"] < 20, 0.9, 0.2)
    data["lapse"] = rng.random(20_000) < data["glm"] * np.where(data["fuel"] == "diesel", 1.5, 0.5)
    result = st.review("lapse ~ fuel", data, expected="glm")
    assert result.predict(data).max() == 1
    gini = (2 * roc_auc_score(data["lapse"], data["glm"]) - 1) * (1 - data["lapse"].mean())
    assert result.proof.gini_before == pytest.approx(gini)


def test_severity_and_an_engine(duck):
    data = book(6000)
    data["cost"] = np.random.default_rng(4).gamma(2, data["truth"] / 2)
    formula = FORMULA.replace("claims", "cost")
    table = st.review(formula, data, expected="glm").table
    np.testing.assert_allclose(table["multiplier"], np.array([1, 1.4]) / 1.2, rtol=0.04)
    pd.testing.assert_frame_equal(
        st.review(formula, duck.from_df(data), expected="glm").table, table
    )


def test_a_loss_ratio_with_or_without_a_model():
    data = book(20_000)
    data["paid"] = np.random.default_rng(6).gamma(4 * data["claims"], 250)
    data = data.assign(earned=1600 * data["glm"], model=1000 * data["glm"])
    formula = FORMULA.replace("claims", "paid")
    alone = st.review(formula, data, premium="earned").table
    assert alone["multiplier"][0] == pytest.approx(data["paid"].sum() / data["earned"].sum())
    beside = st.review(formula, data, premium="earned", expected="model").table
    np.testing.assert_allclose(beside["multiplier"], alone["multiplier"][1:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"expected": None}, "needs the tariff"),
        ({"challenger": "nothing"}, "no column 'nothing'"),
        ({"challenger": np.zeros(500)}, "not above 0"),
        ({"folds": 1}, "from 2 to"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(st.StattreeError, match=message):
        st.review(FORMULA, book(500), **{"expected": "glm"} | options)


def test_the_commands_write_a_report(tmp_path, capsys):
    book(10_000).to_csv(tmp_path / "book.csv", index=False)
    words = ["review", str(tmp_path / "book.csv"), "--formula", FORMULA, "--challenger", "truth"]
    assert main(words) == 2
    outputs = [word for end in ("docx", "xlsx", "csv") for word in ("--out", f"{tmp_path}/a.{end}")]
    assert main([*words, "--expected", "glm", *outputs]) == 0
    assert pd.read_csv(tmp_path / "a.csv")["factor"].tolist() == ["fuel", "fuel"]
    assert main(["demo", "tariff"]) == 0
    assert "synthetic" in capsys.readouterr().out

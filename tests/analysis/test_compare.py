import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from statsmodels.api import families
from statsmodels.formula.api import glm
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

import stattree as st

CREDIT = st.datasets.german_credit()
MOTOR = st.datasets.motor_claims()
MEMORY = {"memory": KNeighborsClassifier(1)}


def noise(n, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    return data.assign(y=(rng.random(n) < 0.3).astype(int))


@pytest.fixture(scope="module")
def credit():
    return st.compare("Good.Loan ~ .", CREDIT, boundary=("Duration.in.month", "Credit.amount"))


def test_five_models_share_one_stratified_split(credit):
    assert credit.table["model"].tolist() == [
        "tree",
        "logistic regression",
        "support vector machine",
        "random forest",
        "gradient boosting",
    ]
    actual = credit.predictions["actual"]
    assert actual.value_counts().to_dict() == {"GoodLoan": 210, "BadLoan": 90}
    assert (actual == CREDIT["Good.Loan"][actual.index]).all()
    assert (credit.table["conf_low"] > 0.55).all()
    assert (credit.table["no_information_rate"] == 0.7).all()
    assert credit.importances["feature"][0] == "Status.of.existing.checking.account"
    assert credit.importances["impurity"].sum() == pytest.approx(1)


def test_every_figure_follows_from_the_predictions(credit):
    table, predictions = credit.table.set_index("model"), credit.predictions
    bad = predictions["actual"] == "BadLoan"
    for name, row in table.iterrows():
        score, flagged = predictions[name], predictions[name] > 0.5
        assert row["auc"] == pytest.approx(metrics.roc_auc_score(bad, score))
        assert (row["conf_low"], row["conf_high"]) == pytest.approx(st.roc(bad, score).conf_int)
        assert row["accuracy"] == pytest.approx(metrics.accuracy_score(bad, flagged))
        precision = metrics.precision_score(bad, flagged, zero_division=np.nan)
        assert row["precision"] == pytest.approx(precision, nan_ok=True)
        assert row["recall"] == pytest.approx(metrics.recall_score(bad, flagged))
        assert score.mean() == pytest.approx(0.3, abs=0.04)
        if name != "tree":
            delong = st.roc_test(bad, score, predictions["tree"])
            assert row["p_value"] == pytest.approx(delong.p_value, rel=1e-8)
            right = pd.crosstab(flagged == bad, (predictions["tree"] > 0.5) == bad).to_numpy()
            expected = mcnemar(right, exact=False, correction=right[0, 1] != right[1, 0]).pvalue
            assert row["p_mcnemar"] == pytest.approx(expected)
    for raw, adjusted in (("p_value", "p_adjusted"), ("p_mcnemar", "p_mcnemar_adjusted")):
        holm = multipletests(table[raw][1:], method="holm")[1]
        assert table[adjusted][1:].tolist() == pytest.approx(holm)


def test_shuffled_outcomes_leave_every_model_at_chance():
    rng, data = np.random.default_rng(1), noise(1500)
    data = data.assign(
        town=rng.integers(250, size=1500).astype(str), a=data["a"].mask(data["b"] > 1)
    )
    table = st.compare("y ~ .", data, folds=3).table
    assert (table["auc"] - 0.5).abs().max() < 0.045


def test_folds_double_the_variance_of_the_mean_deviance():
    data = noise(300)
    result = st.compare("a ~ b + c", data, folds=3, models=[])
    squares = (result.predictions["actual"] - result.predictions["tree"]) ** 2
    row = result.table.iloc[0]
    assert row["conf_high"] - row["deviance"] == pytest.approx(1.959964 * 2**0.5 * squares.sem())


def test_no_test_row_affects_the_prediction_for_another():
    rng, data = np.random.default_rng(2), noise(500)
    data = data.assign(town=rng.integers(50, size=500).astype(str), a=data["a"].mask(data["b"] > 0))
    train, test = data[:300], data[300:]
    changed = test.assign(y=1 - test["y"])
    changed.loc[400:, ["a", "c", "town"]] = [1e3, np.nan, "elsewhere"]
    first, second = (
        st.compare("y ~ .", train, holdout=rows).predictions.drop(columns="actual").loc[:399]
        for rows in (test, changed)
    )
    pd.testing.assert_frame_equal(first, second, rtol=1e-5)


def test_clusters_and_copies_stay_on_one_side():
    rows = pd.concat([noise(400)] * 3)
    copied = st.compare("y ~ .", rows, models=MEMORY)
    assert "800 rows are copies" in str(copied)
    rows = rows.assign(holder=rows.index, a=rows["a"] + np.arange(1200) * 1e-6)
    for result in (copied, st.compare("y ~ .", rows, models=MEMORY, cluster="holder")):
        assert set(result.predictions.index.value_counts()) == {3}
        memory = result.table.iloc[1]
        assert abs(memory["auc"] - 0.5) < 0.1
        once = result.predictions[~result.predictions.index.duplicated()]
        assert memory["conf_low"] == pytest.approx(
            st.roc(once["actual"], once["memory"]).conf_int[0], abs=0.002
        )


def test_a_holdout_of_training_rows_is_called_out():
    data = noise(400)
    result = st.compare("y ~ .", data, holdout=data[:100], models=[])
    assert "100 of the holdout's rows are also in the training data" in " ".join(
        str(result).split()
    )


def test_a_rare_outcome_on_a_large_book():
    result = st.compare("non_renewal ~ .", st.datasets.renewal(), models="svm")
    assert result.predictions["tree"].nunique() > 1
    assert (result.table["conf_low"] > 0.5).all()
    assert "approximated" in result.descriptions["support vector machine"]
    assert "accuracy says nothing" in " ".join(str(result).split())


def test_a_factor_of_many_levels_must_earn_its_place_in_the_tree():
    rng, data = np.random.default_rng(3), noise(6000)
    data["town"] = rng.integers(200, size=6000).astype(str)
    for signal in (data["a"] > 0, data["town"].astype(int) % 2 == 0):
        data["y"] = rng.random(6000) < np.where(signal, 0.4, 0.1)
        assert st.compare("y ~ .", data, models=[]).table["auc"][0] > 0.65


def test_many_classes():
    result = st.compare("Species ~ .", st.datasets.iris(), folds=3, models=["logistic", "svm"])
    predictions = result.predictions
    assert len(predictions) == 150
    assert (result.table["auc"] > 0.95).all()
    for _, row in result.table.iterrows():
        pair = predictions["actual"], predictions[row["model"]]
        assert row["recall"] == pytest.approx(metrics.recall_score(*pair, average="macro"))
    one = st.compare("Species ~ .", st.datasets.iris(), event="versicolor", models=[])
    assert one.confusion_matrix().labels == ("not versicolor", "versicolor")


def test_the_users_own_estimators():
    columns = make_column_transformer((OneHotEncoder(), ["Credit.history"]))
    forest = RandomForestClassifier(10)
    models = {
        "history": make_pipeline(columns, LogisticRegression()),
        "margin": LinearSVC(),
        "mine": forest,
        "rpart": st.RpartClassifier(),
    }
    first, second = (st.compare("Good.Loan ~ .", CREDIT, models=models) for _ in range(2))
    assert first.table["model"].tolist() == ["tree", *models]
    assert first.predictions["history"].nunique() == 5
    assert (first.table["auc"] > 0.55).all()
    assert not hasattr(forest, "estimators_")
    pd.testing.assert_frame_equal(first.table, second.table)


def test_frequency_agrees_with_a_statsmodels_glm():
    formula = "claims ~ driver_age + region + use + power"
    result = st.compare(formula, MOTOR, exposure="exposure", cluster="policyholder")
    predictions, table = result.predictions, result.table.set_index("model")
    test, train = MOTOR.loc[predictions.index], MOTOR.drop(predictions.index)
    assert table.index.tolist() == ["tree", "GLM", "gradient boosting"]
    assert not set(test["policyholder"]) & set(train["policyholder"])
    fit = glm(formula, train, family=families.Poisson(), exposure=train["exposure"]).fit()
    np.testing.assert_allclose(predictions["GLM"], fit.predict(test), rtol=5e-3)
    for name, row in table.iterrows():
        expected = metrics.mean_poisson_deviance(
            test["claims"] / test["exposure"], predictions[name], sample_weight=test["exposure"]
        )
        assert row["deviance"] == pytest.approx(expected)
        assert row["explained"] > 0


@pytest.mark.parametrize(
    ("rows", "formula", "power"),
    [("claims > 0", "amount", 2), ("power > 130", "amount", 1.5), ("claims > 0", "I(-amount)", 0)],
)
def test_amounts_get_the_deviance_of_their_family(rows, formula, power):
    result = st.compare(f"{formula} ~ body + use + mileage", MOTOR.query(rows), folds=2)
    predictions = result.predictions
    for _, row in result.table.iterrows():
        pair = predictions["actual"], predictions[row["model"]]
        assert row["deviance"] == pytest.approx(metrics.mean_tweedie_deviance(*pair, power=power))


def test_a_boundary_follows_the_data():
    data = noise(400)
    result = st.compare("I(a > 0.5) ~ a + b + c", data, models=["logistic", LinearSVC()])
    for name in result.table["model"]:
        ax = result.plot_boundary("a", "b", name, ax=Figure().subplots())
        surface = np.asarray(ax.collections[0].get_array())
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")
        assert surface[:, 0].max() < 0.1 < 0.9 < surface[:, -1].min()


def test_the_report_has_every_picture(credit, tmp_path):
    credit.save(tmp_path / "models.html")
    assert (tmp_path / "models.html").read_text("utf-8").count("<img") == 7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["xgboost"]}, "Choose from tree, logistic"),
        ({"models": [LinearRegression()]}, "needs a classifier"),
        ({"models": [LinearSVC]}, "a name or a scikit-learn estimator"),
        ({"models": ["svm", "SVM"]}, "Two models"),
        ({"holdout": 0.2, "folds": 3}, "not both"),
        ({"holdout": 0.01}, "too few rows"),
        ({"holdout": noise(100)}, "training data itself"),
        ({"folds": 1}, "folds must be"),
        ({"boundary": ("a", "y")}, "not one of the numeric predictors"),
        ({"control": {"depth": 2}}, "maxdepth"),
        ({"weights": np.ones(100)}, "no weights"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(st.StattreeError, match=message):
        st.compare("y ~ .", noise(100), **options)

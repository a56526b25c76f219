import dataclasses
import math

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import stattree as st
from stattree.analysis.confusion import ConfusionMatrix

# One hit, three misses, two false alarms and four rightly cleared.
ACTUAL = [1, 1, 1, 1, 0, 0, 0, 0, 0, 0]
PREDICTED = [1, 0, 0, 0, 1, 1, 0, 0, 0, 0]


@pytest.fixture
def credit():
    """The matrix of the credit tree in Zumel and Mount, Practical Data Science with R."""
    return ConfusionMatrix.from_counts([[41, 259], [13, 687]], ["BadLoan", "GoodLoan"])


def test_published_credit_figures(credit):
    figures = [credit.accuracy, credit.precision, credit.recall, credit.false_positive_rate]
    assert figures == pytest.approx([0.728, 0.7592593, 0.1366667, 0.01857143], rel=1e-6)
    assert credit.counts.loc["BadLoan", "GoodLoan"] == 259
    with pytest.raises(dataclasses.FrozenInstanceError):
        credit.positive = "GoodLoan"


def test_prints_labelled_axes_with_the_truth_in_rows(credit):
    text = str(credit)
    assert ["BadLoan", "41", "259", "300"] in [line.split() for line in text.splitlines()]
    for phrase in ("Actual", "Predicted", "BadLoan as positive", "0.7280 (0.6993–0.7554)"):
        assert phrase in text


def test_table_holds_the_figures_with_exact_intervals(credit):
    row = credit.table.set_index("metric").loc["recall"]
    assert (row["class"], row["estimate"]) == ("BadLoan", 41 / 300)
    assert (row["conf_low"], row["conf_high"]) == st.binom_test(41, 300).conf_int


@pytest.mark.parametrize(
    "spell",
    [
        list,
        lambda values: np.array(values, bool),
        lambda values: np.array(values, float)[:, np.newaxis],
        lambda values: pd.Categorical(map(str, values), ["1", "0"]),
        lambda values: pd.Series(values, dtype="Int64"),
        lambda values: ["Yes" if value else "no" for value in values],
    ],
)
def test_one_is_positive_however_it_is_spelt(spell):
    for actual, predicted in [(spell(ACTUAL), PREDICTED), (ACTUAL, spell(PREDICTED))]:
        result = st.confusion_matrix(actual, predicted)
        assert (result.recall, result.false_positive_rate) == (1 / 4, 2 / 6)


def test_no_predicted_positive_leaves_precision_undefined():
    result = st.confusion_matrix(ACTUAL, [0] * 10)
    assert math.isnan(result.precision)
    assert math.isnan(result.f1)
    assert result.recall == 0
    assert "undefined" in str(result)


def test_gaps_are_left_out_and_counted():
    result = st.confusion_matrix([*ACTUAL, None, 1], [*PREDICTED, 1, np.nan])
    assert (result.n, result.n_missing, result.labels) == (10, 2, (0, 1))
    assert "missing value: 2" in " ".join(str(result).split())


def test_several_classes_equal_scikit_learn():
    actual, predicted = np.random.default_rng(1).choice(["actual", "b", "total"], (2, 300))
    result = st.confusion_matrix(actual, predicted)
    recalls = metrics.recall_score(actual, predicted, average=None)
    np.testing.assert_array_equal(result.counts, metrics.confusion_matrix(actual, predicted))
    np.testing.assert_allclose(result.recall, recalls)
    assert result.kappa == pytest.approx(metrics.cohen_kappa_score(actual, predicted))
    assert st.confusion_matrix(actual, predicted, positive="b").recall == recalls[1]
    assert "Each class against the others" in str(result)


def test_crosstab_is_read_by_its_labels():
    actual, predicted = pd.Series(list("aabbc")), pd.Series(list("abbbb"))
    crosstab = pd.crosstab(actual, predicted).iloc[::-1]
    assert ConfusionMatrix.from_counts(crosstab) == st.confusion_matrix(actual, predicted)


@pytest.mark.parametrize(
    ("actual", "predicted", "options", "message"),
    [
        ([0, 1], [0], {}, "actual has 2 and predicted has 1"),
        ([], [], {}, "No row"),
        ([1, 1], [1, 1], {}, "Every actual and predicted value is 1"),
        ([0, 1, 1], [0.0, 0.25, 1.0], {}, "cut them at a threshold"),
        (["bad", "good"], [0, 1], {}, "no class in common"),
        ([0, 1], np.eye(2), {}, "one column"),
        (pd.Series([0, 1]), pd.Series([1, 0], [1, 0]), {}, "different orders"),
        ([0, 1], [0, 1], {"positive": "lapsed"}, "not a class"),
        ([0, 1, 2], [0, 1, 2], {"prevalence": 0.1}, "dict by class"),
    ],
)
def test_bad_input_names_the_cause(actual, predicted, options, message):
    with pytest.raises(st.StattreeError, match=message):
        st.confusion_matrix(actual, predicted, **options)


@pytest.mark.parametrize("counts", [[[1, 2, 3], [4, 5, 6]], [[1.5, 2], [3, 4]], [[-1, 2], [3, 4]]])
def test_counts_must_be_square_and_whole(counts):
    with pytest.raises(st.StattreeError, match="counts must"):
        ConfusionMatrix.from_counts(counts)

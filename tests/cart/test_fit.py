import numpy as np
import pandas as pd
import pytest

import stattree as st
from stattree.cart.diagnosis import why_no_split

CREDIT = (
    "Good.Loan ~ Duration.in.month + Installment.rate.in.percentage.of.disposable.income"
    " + Credit.amount + Other.installment.plans"
)
SMALL = pd.DataFrame(
    {"x": np.arange(40.0), "t": 1.0, "n": [0] * 20 + [2] * 20, "y": list("a" * 20 + "b" * 20)}
)


def test_the_credit_model_of_zumel_and_mount():
    data = st.datasets.german_credit()
    tree = st.rpart(CREDIT, data, maxdepth=4)
    assert tree.frame.index.tolist() == [1, 2, 4, 5, 10, 20, 21, 11, 3, 6, 7]
    counts = pd.crosstab(data["Good.Loan"], tree.predict(data, type="class"))
    assert counts.to_numpy().tolist() == [[41, 259], [13, 687]]


@pytest.mark.parametrize(
    ("formula", "method"),
    [
        ("y ~ x", "class"),
        ("factor(n) ~ x", "class"),
        ("n ~ x", "anova"),
        ("n > 0 ~ x", "anova"),
        ("cbind(t, n) ~ x", "poisson"),
        ("Surv(x + 1, n > 0) ~ t", "exp"),
    ],
)
def test_the_method_is_inferred(formula, method):
    assert st.rpart(formula, SMALL).method == method


def test_predicted_classes_keep_the_type_of_the_outcome():
    for outcome in (SMALL.n, SMALL.n > 0, SMALL.n / 4):
        predicted = st.rpart("y ~ x", SMALL.assign(y=outcome), method="class").predict(type="class")
        assert list(map(repr, predicted.tolist())) == list(map(repr, outcome.tolist()))


def test_fold_labels_may_be_any_values_and_follow_dropped_rows():
    data = SMALL.assign(n=np.where(SMALL.x == 3, np.nan, SMALL.x**2))
    numbers = np.arange(40) % 4
    by_name = st.rpart("n ~ x", data, xval=np.array(list("wxyz"))[numbers])
    assert (
        by_name.cp_rows == st.rpart("n ~ x", data.dropna(), xval=np.delete(numbers, 3) + 1).cp_rows
    )


def test_a_fit_does_not_change_with_the_data_afterwards():
    data = SMALL.astype({"n": float})
    tree = st.rpart("n ~ x", data)
    data.loc[0, "n"] = 99
    assert not tree.residuals().any()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"method": "tree"}, "method must be one of"),
        ("y ~ x", {"method": "anova"}, "needs a column of numbers"),
        ("n ~ x", {"method": "exp"}, r"needs Surv\(time, status\)"),
        ("cbind(x, n) ~ t", {}, "0 or less in 1 row"),
        ("cbind(t, -n) ~ x", {}, "negative in 20 rows"),
        ("y ~ x + offset(t)", {}, "offset has no meaning"),
        ("y ~ x", {"parms": {"prior": [0.5, 0.6]}}, "sum to 1"),
        ("y ~ x", {"parms": {"prior": [1.0]}}, "2 entries, for a, b"),
        ("y ~ x", {"parms": {"prior": {"a": 0.5, "c": 0.5}}}, "names 'c'"),
        ("y ~ x", {"parms": {"loss": [[1, 1], [1, 0]]}}, "must be 0"),
        ("y ~ x", {"parms": {"loss": [[0, -1], [1, 0]]}}, "0 or more"),
        ("y ~ x", {"parms": {"priors": [0.5, 0.5]}}, "Did you mean 'prior'"),
        ("y ~ x", {"cost": [0]}, "positive"),
        ("y ~ x", {"maxdepth": 31}, "between 1 and 30"),
        ("y ~ x", {"xval": [1, 2]}, "one label for each of the 40 rows"),
        ("y ~ x", {"xval": [1] * 40}, "one fold"),
        ("y ~ x", {"seed": 1.5}, "whole number"),
        ("y ~ x", {"cp": 0.1, "control": {"cp": 0.2}}, "both in control and beside it"),
    ],
)
def test_bad_options_name_their_cause(formula, options, message):
    with pytest.raises(st.StattreeError, match=message):
        st.rpart(formula, SMALL, **options)


def test_class_parms_on_a_numeric_outcome_warn():
    with pytest.warns(UserWarning, match='Add method="class"'):
        st.rpart("n ~ x", SMALL, parms={"prior": [0.5, 0.5]})


RARE = pd.DataFrame(
    {"x": [0] * 150 + [1] * 50, "y": list("y" * 3 + "n" * 147 + "y" * 20 + "n" * 30)}
)


@pytest.mark.parametrize(
    ("formula", "data", "options", "parts"),
    [
        ("y ~ x", RARE, {}, ["on x, would still predict n", "--prior 0.5,0.5", "--cp -1"]),
        # The split takes the sum of squares from 20.355 to 2.94 + 12.
        ("y == 'y' ~ x", RARE, {"cp": 0.3}, ["removes 26.60%", "--cp 0.05"]),
        ("y ~ x", SMALL[15:25], {}, ["10 rows", "--minsplit 2"]),
        ("t ~ x", SMALL, {}, ["the same in every row"]),
        ("y ~ t", SMALL, {}, ["no predictor"]),
    ],
)
def test_a_bare_root_is_explained(formula, data, options, parts):
    text = why_no_split(st.rpart(formula, data, **options), data)
    assert [part for part in parts if part not in text] == []

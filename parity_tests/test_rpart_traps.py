"""Small cases where rpart surprises. Each value is R's, or is worked out beside the test."""

import numpy as np
import pandas as pd
import pytest

import stattree as st
from parity_tests.differential.calls import r_data
from stattree.data.formulas.expressions import select

KYPHOSIS = "Kyphosis ~ Age + Number + Start"
COSTLY_MISS = {"loss": [[0, 1], [5, 0]]}


@pytest.fixture
def rare():
    """3 events in 150 rows at x = 0, and 20 in 50 at x = 1."""
    y = ["yes"] * 3 + ["no"] * 147 + ["yes"] * 20 + ["no"] * 30
    return pd.DataFrame({"x": [0.0] * 150 + [1.0] * 50, "y": y})


def sizes(tree):
    return tree.frame["n"].tolist()


def in_tens(data):
    return np.arange(len(data)) % 10 + 1


def test_a_real_effect_can_leave_a_bare_root(rare):
    assert sizes(st.rpart("y ~ x", rare, cp=0)) == [200]
    for options in ({"cp": -1}, {"parms": {"prior": [0.5, 0.5]}}, {"parms": COSTLY_MISS}):
        assert sizes(st.rpart("y ~ x", rare, **options)) == [200, 150, 50]
    assert sizes(st.rpart("y ~ x", rare.assign(y=(rare.y == "yes") * 1))) == [200, 150, 50]


def test_a_loss_has_the_truth_in_rows_and_heeds_names(rare):
    named = {"yes": {"no": 5}, "no": {"yes": 1}}
    table = pd.DataFrame([[0, 5], [1, 0]], ["yes", "no"], ["yes", "no"])
    for loss in (COSTLY_MISS["loss"], named, table):
        tree = st.rpart("y ~ x", rare, parms={"loss": loss})
        assert (len(tree.nodes), tree.nodes[0].risk) == (3, 115)
    transposed = st.rpart("y ~ x", rare, parms={"loss": [[0, 5], [1, 0]]})
    assert (len(transposed.nodes), transposed.nodes[0].risk) == (1, 23)
    with pytest.raises(st.StattreeError, match="as rows"):
        st.rpart("y ~ x", rare, parms={"loss": [0, 1, 5, 0]})
    assert st.rpart("y ~ x", rare, parms={"prior": {"yes": 0.25, "no": 0.75}}).parms.prior == (
        0.75,
        0.25,
    )


def test_pruning_uses_the_loss_the_right_way_round(rare):
    tree = st.rpart("y ~ x", rare, parms=COSTLY_MISS, xval=in_tens(rare))
    assert tree.cptable["xerror"].tolist() == pytest.approx([0.2, 1.330435], abs=1e-6)
    assert tree.cptable["xerror_corrected"].tolist() == pytest.approx([1, 0.391304], abs=1e-6)
    assert len(tree.prune("min").nodes) == len(tree.prune("1se").nodes) == 3


def test_weights_are_not_repeated_rows(r):
    four = pd.DataFrame({"x": [0, 0, 1, 1], "y": list("abab"), "w": [90, 10, 10, 90]})
    assert sizes(st.rpart("y ~ x", four, weights="w")) == [4]
    assert sizes(st.rpart("y ~ x", four.loc[four.index.repeat(four.w)])) == [200, 100, 100]
    data = (
        pd.DataFrame({"x": np.arange(40.0), "y": np.arange(40) >= 22, "w": np.arange(40) % 8 > 0})
        * 1.0
    )
    theirs = r("rpart::rpart(y ~ x, d, weights = w)$frame$n", d=data)
    assert sizes(st.rpart("y ~ x", data, weights="w")) == theirs == [40, 22, 18]
    with pytest.raises(st.StattreeError, match="weight is missing"):
        st.rpart("y ~ x", four, weights=[1, np.nan, 1, 1])


def test_a_control_dict_acts_as_keywords_do(r):
    data = r_data(r, "kyphosis")
    assert len(st.rpart(KYPHOSIS, data, control={"minsplit": 2}).nodes) == 33
    assert len(st.rpart(KYPHOSIS, data, control={"minsplit": 20}, cp=0.5).nodes) == 1
    with pytest.raises(st.StattreeError, match="Did you mean 'minsplit'"):
        st.rpart(KYPHOSIS, data, control={"minspilt": 2})


def test_a_factor_too_large_to_enumerate_is_refused_by_name():
    rows = np.arange(600)
    data = pd.DataFrame({"town": pd.Categorical(rows % 40), "y": pd.Categorical(rows % 3)})
    with pytest.raises(st.StattreeError, match="'town' has 40 levels"):
        st.rpart("y ~ town", data)
    data = pd.DataFrame({"town": pd.Categorical(rows % 300), "y": pd.Categorical(rows % 2)})
    assert sizes(st.rpart("y ~ town", data)) == [600, 300, 300]


def test_order_of_levels_and_of_predictors(rare):
    data = rare.assign(y=rare.y.replace("yes", "Yes"), z=rare.x)
    tree = st.rpart("y ~ z + x", data, parms=COSTLY_MISS)
    assert tree.classes == ("no", "Yes")
    assert tree.frame["var"].tolist() == ["z", "<leaf>", "<leaf>"]
    by_bytes = data.assign(y=pd.Categorical(data.y, ["Yes", "no"]))
    assert sizes(st.rpart("y ~ x", by_bytes, parms=COSTLY_MISS)) == [200]


def test_cross_validation_repeats_by_seed(r):
    data = r_data(r, "kyphosis")
    errors = [st.rpart(KYPHOSIS, data, seed=seed).cptable["xerror"][2] for seed in (1, 2, 3, 4)]
    assert errors == pytest.approx([1, 1.235, 1, 0.941], abs=5e-4)
    tree = st.rpart(KYPHOSIS, data, xval=in_tens(data))
    assert tree.cptable["xerror"][2] == pytest.approx(1.058824, abs=1e-6)
    assert len(tree.prune(cp=0.01960784).nodes) == 9
    assert len(tree.prune(cp=tree.cptable["CP"][2]).nodes) == 3
    # Below the fit's own cp R reads garbage, so ask it of a fit at that cp.
    code = """
    fit <- rpart::rpart(as.formula(formula), d, cp = 0)
    rpart::xpred.rpart(fit, xval = folds, cp = rep(0.001, nrow(fit$cptable)))[, 1]
    """
    theirs = r(code, formula=KYPHOSIS, d=data, folds=in_tens(data))
    assert st.xpred(tree, data, in_tens(data), cp=0.001).iloc[:, 0].tolist() == theirs


def test_absent_classes():
    x = np.arange(40.0)
    with pytest.raises(st.StattreeError, match="only one class, 'a'"):
        st.rpart("y ~ x", pd.DataFrame({"x": x, "y": "a"}))
    for other, width, chances in (("b", 2, [0, 1, 0]), ("c", 3, [0, 0, 1])):
        data = pd.DataFrame({"x": x, "y": pd.Categorical(["a"] * 25 + [other] * 15, list("abc"))})
        tree = st.rpart("y ~ x", data)
        assert tree.n_classes == width
        assert tree.predict(data).iloc[-1].tolist() == chances


def test_fitting_and_predicting_route_gaps_differently():
    data = pd.DataFrame(
        {
            "x": [*range(40), np.nan, np.nan, np.nan],
            "y": [0] * 25 + [1] * 18,
            "w": [1] * 25 + [10] * 15 + [1] * 3,
        }
    )
    tree = st.rpart("y ~ x", data, weights="w")
    assert (tree.predict().iloc[-1], tree.predict(data).iloc[-1]) == (1, 0)
    data = pd.DataFrame({"x": [*range(1, 31), *[np.inf] * 10], "y": [0] * 20 + [1] * 20})
    tree = st.rpart("y ~ x", data)
    assert (tree.predict().iloc[-1], tree.predict(data).iloc[-1]) == pytest.approx((1 / 3, 1))


def test_rows_vanish_or_stop_above_the_leaves():
    data = pd.DataFrame(
        {"x": [*range(40), np.nan, np.nan, np.nan], "y": [0] * 20 + [1] * 23, "c": 1}
    )
    assert str(st.rpart("y ~ x", data)).startswith(
        "n=40 (3 observations deleted due to missingness)"
    )
    tree = st.rpart("y ~ x + c", data)
    assert sizes(tree) == [43, 20, 20]
    assert tree.predict(data).iloc[-1] == pytest.approx(0.534884, abs=1e-6)
    uneven = data.assign(y=[0] * 25 + [1] * 18)
    assert [sizes(st.rpart("y ~ x + c", uneven, usesurrogate=use)) for use in range(3)] == [
        [43, 25, 15],
        [43, 25, 15],
        [43, 28, 15],
    ]


def test_new_levels():
    levels = pd.Categorical(["a"] * 25 + ["b"] * 15, list("abc"))
    tree = st.rpart("y ~ g", pd.DataFrame({"g": levels, "y": [0] * 25 + [1] * 15}))
    assert tree.csplit.tolist() == [[1, 3, 2]]
    assert tree.apply(pd.DataFrame({"g": ["c"]})).tolist() == [2]
    with pytest.raises(st.StattreeError, match=r"'g'.*'z'"):
        tree.predict(pd.DataFrame({"g": ["z"]}))


@pytest.mark.parametrize(
    ("low", "high", "printed", "exact"),
    [
        (20231, 20232, "x< 2.023e+04", "20231.5"),
        (*pd.to_datetime(["2024-01-20", "2024-01-21"]), "x< 1.974e+04", "2024-01-2"),
    ],
)
def test_printed_cuts_are_rounded_but_rules_are_exact(low, high, printed, exact):
    data = pd.DataFrame({"x": [low] * 20 + [high] * 20, "y": [0] * 20 + [1] * 20})
    tree = st.rpart("y ~ x", data)
    assert tree.path(2) == {2: ["root", printed]}
    assert exact in tree.rules()[2]
    assert select(tree.rules()[2], data).tolist() == [True] * 20 + [False] * 20


def test_a_stored_value_is_not_the_observed_rate(rare):
    tree = st.rpart("y ~ x", rare, parms={"prior": [0.5, 0.5]})
    assert tree.predict(rare)["yes"].iloc[-1] == pytest.approx(0.836879, abs=1e-6)
    assert st.node_tests(tree, rare).table["estimate"].tolist() == pytest.approx([0.115, 0.02, 0.4])
    claims = pd.DataFrame(
        {"x": [0] * 20 + [1] * 20, "t": [0.1] * 20 + [1] * 20, "n": [1] * 6 + [0] * 32 + [1] * 2}
    )
    tree = st.rpart("cbind(t, n) ~ x", claims)
    assert tree.frame["yval"].tolist()[1:] == pytest.approx([0.131868, 1.473684], abs=1e-6)
    assert st.node_tests(tree, claims).table["estimate"].tolist()[1:] == pytest.approx([0.1, 3])

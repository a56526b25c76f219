import numpy as np
import pandas as pd
import pytest
from scipy.integrate import trapezoid

import stattree as st


@pytest.fixture(scope="module")
def credit():
    """The bad and good loans in each leaf of the tree that R fits to the German credit data."""
    leaves = np.array([[209, 612], [36, 57], [14, 18], [25, 12], [7, 1], [9, 0]])
    actual = np.repeat(["BadLoan", "GoodLoan"] * len(leaves), leaves.ravel())
    return actual, np.repeat(leaves[:, 0] / leaves.sum(axis=1), leaves.sum(axis=1))


def tied_samples(count):
    rng = np.random.default_rng(1)
    for _ in range(count):
        actual = np.append([True, False], rng.random(rng.integers(60)) < 0.3)
        yield actual, (actual + rng.normal(size=len(actual))).round(rng.integers(3))


def test_credit_tree_misses_the_goal(credit):
    curve = st.roc(*credit)
    goal = curve.goal(recall=0.9, false_positive_rate=0.25)
    assert (curve.positive, round(curve.auc, 4), goal.met) == ("BadLoan", 0.5954, False)
    assert (goal.recall, goal.false_positive_rate) == (91 / 300, 88 / 700)
    assert goal.recall_conf_int == pytest.approx(st.prop_test(91, 300, correct=False).conf_int)
    assert goal.table["estimate"].tolist() == [91 / 300, 88 / 700]
    text = " ".join(str(goal).split())
    assert "not met" in text
    assert "30.3% at 12.6%" in text


def test_a_narrow_pass_is_told_from_a_clear_one(credit):
    narrow, clear = (st.roc(*credit).goal(recall, 0.25) for recall in (0.3, 0.2))
    assert (narrow.met, narrow.met_with_margin) == (True, False)
    assert (clear.met, clear.met_with_margin) == (True, True)
    assert "sampling error" in " ".join(str(narrow).split())


def test_auc_is_the_share_of_pairs_in_order():
    for actual, score in tied_samples(50):
        share = (np.sign(score[actual, np.newaxis] - score[~actual]).mean() + 1) / 2
        curve = st.roc(actual, score)
        assert (curve.auc, curve.gini) == pytest.approx((share, 2 * share - 1))


def test_goal_threshold_is_the_best_of_all_and_gives_its_figures():
    for actual, score in tied_samples(50):
        goal = st.roc(actual, score).goal(0.6, 0.25)
        flags = [score >= cut for cut in [*score, np.inf]]
        best = max(
            (f[actual].mean(), -f[~actual].mean()) for f in flags if f[~actual].mean() <= 0.25
        )
        matrix = st.confusion_matrix(actual, score >= goal.threshold)
        assert (goal.recall, -goal.false_positive_rate) == best
        assert (matrix.recall, -matrix.false_positive_rate) == best
        assert goal.met == (best[0] >= 0.6)


def test_threshold_parts_adjacent_floats():
    score = np.array([1.0, np.nextafter(1.0, 2)])
    assert (score >= st.roc([0, 1], score).goal(1, 0).threshold).tolist() == [False, True]


def test_backwards_score_is_not_turned_round(credit):
    actual, score = credit
    curve = st.roc(actual, -score)
    assert round(curve.auc, 4) == 0.4046
    assert "runs backwards" in str(curve)


def test_probability_table_gives_the_positive_column(credit):
    actual, score = credit
    table = pd.DataFrame({"GoodLoan": 1 - score, "BadLoan": score})
    assert st.roc(actual, table).auc == st.roc(actual, score).auc


def test_one_class_against_the_others_without_gaps():
    curve = st.roc(["a", "b", "c", None, "b"], [1, 2, 3, 4, None], positive="b")
    assert (curve.auc, curve.n, curve.n_missing) == (0.5, 3, 2)


def test_long_curve_is_thinned_without_changing_its_area():
    rng = np.random.default_rng(2)
    actual = rng.random(50_000) < 0.1
    curve = st.roc(actual, np.maximum(actual + rng.normal(size=len(actual)), 0))
    drawn = curve.curve()
    assert len(drawn.x) <= 4000
    assert trapezoid(drawn.y, drawn.x) == pytest.approx(curve.auc, abs=1e-4)


def test_paired_test_names_its_scores(credit):
    actual, score = credit
    result = st.roc_test(actual, pd.Series(score, name="tree"), np.zeros(len(score)))
    assert result.table["estimate"].item() == pytest.approx(0.0954, abs=5e-5)
    assert "the AUC of tree differs from that of b" in str(result)


@pytest.mark.parametrize(
    ("actual", "score", "message"),
    [
        ([1, 1], [0.1, 0.2], "needs both classes"),
        ([0, 1], [0.1, None], "needs both classes"),
        ([], [], "no values"),
        ([0, 1, 2], [1, 2, 3], "3 classes"),
        ([0, 1], [1], "actual has 2 and score has 1"),
        ([0, 1], ["low", "high"], "must hold numbers"),
        ([0, 1], [0, np.inf], "infinite"),
        ([0, 1], np.eye(2), "several columns"),
    ],
)
def test_bad_input_names_the_cause(actual, score, message):
    with pytest.raises(st.StattreeError, match=message):
        st.roc(actual, score)


def test_goal_in_percent_is_refused(credit):
    with pytest.raises(st.StattreeError, match="between 0 and 1"):
        st.roc(*credit).goal(90, 25)


def test_goal_threshold_is_the_shortest_that_flags_the_same_rows():
    score = [0.1, 0.2983647, 0.3432996, 0.9]
    goal = st.roc([0, 0, 1, 1], score).goal(1, 0)
    assert goal.threshold == 0.3
    assert "scores of 0.3 or more" in str(goal)

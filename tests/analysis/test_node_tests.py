import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency
from sklearn.tree import DecisionTreeClassifier
from statsmodels.stats.proportion import proportion_confint, proportions_ztest

import stattree as st
from stattree.analysis.search import max_t
from stattree.cart import threads
from stattree.data.formulas.expressions import select

FORMULA = "y ~ x + kind"


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"x": rng.random(900).round(2), "kind": rng.integers(0, 5, 900)})
    frame["y"] = (rng.random(900) < np.where(frame["x"] > 0.6, 0.28, 0.17)) * 1
    return frame.assign(size=rng.lognormal(0, 0.5, 900), holder=np.arange(900) // 3)


@pytest.fixture(scope="module")
def tree(data):
    return st.rpart(FORMULA, data, method="class", cp=-1, maxdepth=3, minbucket=30, xval=0)


def test_the_classic_test_is_statsmodels(tree, data):
    table = st.node_tests(tree, data, cluster=False).table
    assert table["node"].tolist() == tree.frame.index.tolist()
    for row in table[1:].itertuples():
        inside = select(row.rule, data)
        events, sizes = data["y"].groupby(~inside).agg(["sum", "size"]).T.to_numpy()
        assert (row.statistic, row.p_classic) == pytest.approx(proportions_ztest(events, sizes))
        wilson = proportion_confint(events[0], sizes[0], method="wilson")
        assert (row.classic_low, row.classic_high) == pytest.approx(wilson)
        assert row.p_adjusted >= row.p_classic


def test_gains_add_up_from_the_highest_leaf(tree, data):
    leaves = st.node_tests(tree, data).table.query("leaf").sort_values("estimate", ascending=False)
    np.testing.assert_allclose(
        leaves["cumulative_gain"], leaves["events"].cumsum() / data["y"].sum()
    )
    np.testing.assert_allclose(leaves["cumulative_share"], leaves["n"].cumsum() / len(data))
    np.testing.assert_allclose(leaves["credibility"], np.sqrt(leaves["events"] / 1082))


def test_counts_come_from_the_rows_and_not_from_priors_or_class_weights(data):
    balanced = data.assign(w=1 + 4 * data["y"])
    model = DecisionTreeClassifier(max_leaf_nodes=4, class_weight="balanced")
    for grown in (
        st.rpart(FORMULA, data, method="class", parms={"prior": [0.5, 0.5]}, maxdepth=2, cp=-1),
        st.rpart(FORMULA, balanced, method="class", weights="w", maxdepth=2, cp=-1),
        st.from_sklearn(model.fit(data[["x", "kind"]], data["y"])),
    ):
        row = st.node_tests(grown, balanced, response="y").table.iloc[1]
        assert row["estimate"] == pytest.approx(data["y"][select(row["rule"], data)].mean())


@pytest.mark.parametrize("roles", [{}, {"weights": "size"}, {"cluster": "holder"}])
def test_only_the_seed_changes_a_p_value(tree, data, roles, monkeypatch):
    def p_values(frame, thread_count=1, seed=1):
        monkeypatch.setattr(threads, "thread_count", lambda: thread_count)
        table = st.node_tests(tree, frame, seed=seed, simulations=199, **roles).table
        return table[["p_adjusted", "p_split"]][1:].to_numpy()

    monkeypatch.setattr(max_t, "_CELLS_WORTH_THREADS", 0)
    first = p_values(data)
    np.testing.assert_array_equal(p_values(data, thread_count=3), first)
    np.testing.assert_allclose(p_values(data.sample(frac=1, random_state=0)), first)
    assert (p_values(data, seed=2) != first).any()


def test_weights_are_not_counts(tree, data):
    columns = ["n", "estimate", "conf_low", "statistic", "p_classic", "p_adjusted"]
    small, large = (st.node_tests(tree, data, weights=data["size"] * k).table for k in (1, 128))
    pd.testing.assert_frame_equal(small[columns], large[columns])


def test_copies_of_a_row_in_one_cluster_add_no_evidence(tree, data):
    copies = data.assign(holder=np.arange(len(data))).take(np.arange(len(data)).repeat(4))
    once = st.node_tests(tree, data, cluster=False).table["statistic"][1]
    apart = st.node_tests(tree, copies, cluster=False).table["statistic"][1]
    assert apart == pytest.approx(2 * once)
    clustered = st.node_tests(tree, copies, cluster="holder").table["statistic"][1]
    assert clustered == pytest.approx(once, rel=0.05)


def test_resampling_stops_early_on_noise(data):
    noise = data.assign(y=np.random.default_rng(0).permutation(data["y"]))
    result = st.node_tests(st.rpart(FORMULA, noise, cp=-1, maxdepth=3), noise)
    assert result.adjustment.simulations < 200
    assert (result.table["p_classic"] < 0.05).any()
    assert not result.table["significant"].any()


def test_the_bound_of_one_yes_no_predictor_is_twice_its_p_value(monkeypatch):
    monkeypatch.setattr(max_t, "_obstacle", lambda *_: "this is a test")
    frame = pd.DataFrame(
        {"x": [0] * 150 + [1] * 50, "y": [1] * 3 + [0] * 147 + [1] * 20 + [0] * 30}
    )
    table = st.node_tests(st.rpart("y ~ x", frame), frame).table
    g_test = chi2_contingency([[3, 147], [20, 30]], correction=False, lambda_="log-likelihood")
    assert table["p_adjusted"][1] == pytest.approx(2 * g_test.pvalue, rel=1e-8, abs=0)
    assert table["p_floor"][1] == 0


def test_a_sample_gives_nearly_the_whole_tables_critical_value_at_any_size():
    rng = np.random.default_rng(3)
    cells = pd.DataFrame({"x": np.arange(400) % 20, "z": np.arange(400) // 20})
    noise = rng.normal(size=400) + 0.5 * (cells["x"] < 3)

    def tested(trials):
        rows = cells.assign(n=trials, y=np.rint(0.2 * trials + 0.4 * trials**0.5 * noise))
        tree = st.rpart("y ~ x + z", rows, cp=-1, maxdepth=2, minbucket=20, xval=0)
        return st.node_tests(tree, rows, trials="n", simulations=399)

    whole, huge = tested(50), tested(50_000)
    assert "a sample of 20,000 rows" in huge.adjustment.description
    assert "sample" not in whole.adjustment.description
    assert huge.adjustment.critical == pytest.approx(whole.adjustment.critical, abs=0.25)


def test_a_search_that_cannot_be_repeated_gets_the_bound(data):
    amounts = data.assign(z=1000 * data["size"] * (1 + data["y"]))
    on_logs = st.rpart("log(z) ~ x + y", amounts, maxdepth=2)
    assert st.node_tests(on_logs, amounts).adjustment.method == "simulation"
    assert st.node_tests(on_logs, amounts, response="z").adjustment.method == "bound"


def test_rows_that_the_tree_has_seen_are_no_holdout(tree, data):
    for options in ({"holdout": 0.5}, {"holdout": data[::2], "cluster": "holder"}):
        result = st.node_tests(tree, data, **options)
        assert result.adjustment.method == "simulation"
        assert "no true holdout" in result.warnings[0]


def test_a_new_spelling_in_the_holdout_is_refused(data):
    words = data.assign(y=np.where(data["y"], "yes", "no"))
    with pytest.raises(st.StattreeError, match="holdout: The outcome 'y' has a new class, 'ja'"):
        st.node_tests(st.rpart(FORMULA, words), words, holdout=words.replace("yes", "ja"))


def test_a_tree_with_no_formula_needs_a_response(data):
    model = DecisionTreeClassifier(max_depth=1).fit(data[["x"]], data["y"])
    with pytest.raises(st.StattreeError, match="name its outcome"):
        st.node_tests(st.from_sklearn(model), data)

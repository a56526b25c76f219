"""The search that weighs pairs of splits, and judges each predictor against its own noise."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

import stattree as st
from stattree.analysis.search.lookahead import search
from stattree.analysis.sources.database import sampling
from stattree.cart import threads
from stattree.data.formulas.expressions import select


def book(n=6000, seed=0):
    rng = np.random.default_rng(seed)
    columns = {"age": rng.integers(18, 78, n), "value": rng.random(n), "noise": rng.normal(size=n)}
    columns |= {"use": rng.choice(["home", "work"], n), "zone": rng.choice(list("abcd"), n)}
    return pd.DataFrame(columns), rng


def with_outcome(data, rng, chance):
    return data.assign(y=(rng.random(len(data)) < chance) * 1)


def split_names(result):
    tree = result.tree
    return {tree.predictors[node.primary.variable].name for node in tree.nodes if node.primary}


@pytest.mark.parametrize(
    ("first", "second"),
    [("age < 48", "value < 0.5"), ("use = work", "zone in {a, c}"), ("age < 48", "zone in {b, c}")],
)
def test_an_interaction_with_no_margins_is_found_as_a_pair(first, second):
    data, rng = book()
    data = with_outcome(
        data, rng, np.where(select(first, data) == select(second, data), 0.25, 0.15)
    )
    result = st.segment("y ~ .", data)
    table = result.table
    assert split_names(result) == {first.split()[0], second.split()[0]}
    assert table["leaf"].sum() == 4
    assert (table["p_split"][1:] <= 0.001).all()
    assert sorted(table["verdict"][table["leaf"]]) == ["higher", "higher", "lower", "lower"]
    assert min(result.recovery[node] for node in table["node"][table["leaf"]]) >= 0.5


def test_a_narrow_band_gets_its_exact_edges():
    data, rng = book()
    data = with_outcome(data, rng, np.where(data["age"].between(43, 51), 0.6, 0.2))
    assert "43 ≤ age < 52" in st.segment("y ~ .", data).findings["rule"].tolist()


def test_a_cut_between_bins_is_exact():
    data, _ = book()
    table = st.segment("y ~ .", data.assign(y=data["value"] > 0.3217)).table
    assert table["estimate"][1:].tolist() == [0, 1]


def test_hundreds_of_idle_levels_hide_nothing():
    data, rng = book()
    data = with_outcome(data, rng, np.where(data["age"] < 40, 0.23, 0.17))
    alone = st.segment("y ~ .", data).table
    result = st.segment("y ~ .", data.assign(town=rng.integers(0, 500, len(data)).astype(str)))
    assert result.table["rule"].tolist() == alone["rule"].tolist()
    assert len(alone) == 3


def test_thin_levels_neither_make_a_segment_nor_raise_the_leak_warning():
    data, rng = book(30_000)
    town = np.where(
        rng.random(len(data)) < 0.2, rng.integers(20, 3000, len(data)), data["age"] % 20
    )
    data = with_outcome(data.assign(town=town.astype(str)), rng, np.where(town < 5, 0.2, 0.05))
    result = st.segment("y ~ town + noise", data)
    high = select(result.findings.query("verdict == 'higher'")["rule"].iloc[0], data)
    assert high[town < 5].all()
    assert high[town >= 20].mean() < 0.1
    assert not result.warnings


@pytest.mark.parametrize("seed", range(6))
def test_order_units_and_threads_change_nothing(seed, monkeypatch):
    data, rng = book(900, seed)
    data = with_outcome(data, rng, np.where((data["age"] < 45) & (data["value"] > 0.4), 0.4, 0.2))
    data["cost"] = rng.gamma(2, np.where((data["age"] < 45) & (data["value"] > 0.4), 1.5, 1))
    changed = data.iloc[::-1, ::-1].assign(value=data["value"] * 1000, cost=data["cost"] / 8)
    for formula in ("y ~ . - cost", "cost ~ . - y"):
        monkeypatch.setattr(threads, "thread_count", lambda: 1)
        first = st.segment(formula, data, alpha=0.3, simulations=199).table
        monkeypatch.setattr(threads, "thread_count", lambda: 3)
        monkeypatch.setattr(search, "_CELLS_WORTH_THREADS", 0)
        second = st.segment(formula, changed, alpha=0.3, simulations=199).table
        assert len(first) > 1
        columns = ["node", "n", "p_adjusted", "p_split", "verdict"]
        pd.testing.assert_frame_equal(first[columns], second[columns])


@pytest.mark.parametrize("seed", range(8))
def test_leaves_add_up_and_the_tree_agrees_with_its_table(seed, tmp_path):
    data, rng = book(1200, seed)
    risk = 0.1 + 0.3 * (data["age"] < 40) + 0.3 * (data["zone"] == "a") + 0.2 * data["value"]
    data = with_outcome(data, rng, risk).assign(years=rng.uniform(0.5, 1, 1200))
    data["grade"] = pd.cut(data["value"], 6, labels=list("uvwxyz"))
    data["gain"] = rng.normal(risk, 0.3)
    for name in ("age", "zone", "grade"):
        data[name] = data[name].mask(rng.random(1200) < 0.2)
    response, roles = [("y", {}), ("y", {"exposure": "years"}), ("gain", {})][seed % 3]
    result = st.segment(f"{response} ~ age + zone + grade + noise", data, alpha=0.5, **roles)
    table, tree = result.table, result.tree
    assert table["n"][table["leaf"]].sum() == 1200
    assert table["n"].tolist() == tree.frame["n"].tolist()
    assert [select(rule, data).sum() for rule in table["rule"][1:]] == table["n"][1:].tolist()
    assert (
        tree.apply().tolist() == st.load_tree(tree.save(tmp_path / "t.json")).apply(data).tolist()
    )


def test_missing_values_follow_a_side_even_when_the_sides_tie():
    x = np.r_[np.zeros(100), np.ones(100)]
    data = pd.DataFrame({"x": x, "y": [0] * 90 + [1] * 10 + [0] * 30 + [1] * 70})
    later = data.assign(x=data["x"].mask(np.arange(200) % 5 == 0), y=np.roll(data["y"], 3))[5:]
    table = st.segment("y ~ x", data, holdout=later).table
    assert table["n"][table["leaf"]].sum() == 195


@pytest.mark.parametrize(
    ("formula", "parms"),
    [
        ("y ~ use", {"split": "information"}),
        ("cbind(value, y) ~ use", {"shrink": 0}),
        ("gain ~ use", None),
    ],
)
def test_a_node_has_the_figures_that_rpart_gives_it(formula, parms):
    data, rng = book(2000)
    data = with_outcome(data, rng, np.where(data["use"] == "work", 0.7, 0.2))
    data["gain"] = data["y"] + data["noise"]
    tree = st.segment(formula, data).tree
    rpart = st.rpart(formula, data, method=tree.method, parms=parms, cp=0, xval=0)
    pd.testing.assert_frame_equal(tree.frame, rpart.frame)
    pd.testing.assert_frame_equal(tree.cptable, rpart.cptable)
    assert tree.splits["improve"].tolist() == pytest.approx(rpart.splits["improve"].tolist())


def test_one_yes_no_predictor_gets_the_p_value_of_its_own_test():
    data = pd.DataFrame(
        {"x": [0] * 2000 + [1] * 2000, "y": [1] * 460 + [0] * 1540 + [1] * 520 + [0] * 1480}
    )
    table = st.segment("y ~ x", data, simulations=9999).table
    expected = chi2_contingency([[460, 1540], [520, 1480]]).pvalue
    assert table["p_split"][1] == pytest.approx(expected, abs=0.005)


def test_a_large_book_is_resampled_on_a_bounded_sample(duck, monkeypatch):
    sizes, null_outcomes = [], search.null_outcomes
    monkeypatch.setattr(
        search,
        "null_outcomes",
        lambda rows, *rest: sizes.append(len(rows)) or null_outcomes(rows, *rest),
    )
    data, rng = book(120_000)
    data = with_outcome(
        data, rng, np.where((data["age"] < 48) == (data["use"] == "work"), 0.106, 0.094)
    )
    result = st.segment("y ~ .", data)
    assert split_names(result) == {"age", "use"}
    assert result.adjustment.simulations > 0
    assert max(sizes) <= search.MOST_EVENTS + search.MOST_OTHERS
    pd.testing.assert_frame_equal(st.segment("y ~ .", duck.from_df(data)).table, result.table)
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 110_000)
    sampled = st.segment("y ~ .", duck.from_df(data))
    assert split_names(sampled) == {"age", "use"}
    assert (sampled.table["n"][0], sampled.adjustment.method) == (120_000, "simulation")


def test_node_tests_gives_a_found_tree_the_verdicts_of_its_search():
    data, rng = book(3000)
    data = with_outcome(
        data, rng, np.where((data["age"] < 48) == (data["use"] == "work"), 0.3, 0.15)
    )
    result = st.segment("y ~ .", data)
    pd.testing.assert_frame_equal(st.node_tests(result.tree, data).table, result.table)
    assert st.node_tests(result.tree, data[100:]).adjustment.method == "bound"

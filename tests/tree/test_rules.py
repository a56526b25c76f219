import numpy as np
import pandas as pd
import pytest

from stattree.data.formulas.expressions import select
from stattree.data.formulas.frame import model_frame
from stattree.tree.nodes import LEFT, NOWHERE, RIGHT, Split, lineage
from stattree.tree.rules import edge_labels, exact_rules, node_rules, short_rules
from tests.tree.random_trees import awkward_data, random_tree, tree_of


def assert_exact(tree, rules, data):
    where = tree.locate(data, unseen="code")
    assert list(rules) == [node.number for node in tree.nodes]
    for number, rule in rules.items():
        is_below = np.array([number in lineage(node.number) for node in tree.nodes])
        assert (select(rule, data) == is_below[where]).all(), rule


@pytest.mark.parametrize("seed", range(24))
def test_rules_select_exactly_the_rows_of_the_given_data(seed):
    data = awkward_data(seed, gaps=[0, 0.03, 0.4][seed % 3])
    tree = random_tree(data, seed)
    assert_exact(tree, tree.rules(data), data)
    assert node_rules(tree, data).exact == tree.rules(data)


@pytest.mark.parametrize("seed", range(8))
def test_rules_without_data_hold_for_other_data(seed):
    data = awkward_data(seed)
    tree = random_tree(data, seed, depth=3)
    assert_exact(tree, tree.rules(), pd.concat([data, awkward_data(seed + 100, gaps=0.5)]))


@pytest.mark.parametrize("seed", range(6))
def test_rules_cover_levels_that_the_fit_never_saw(seed):
    tree = random_tree(awkward_data(seed, size=25), seed, "y ~ . - amount - whole - flag - 時刻")
    data = awkward_data(seed + 100)
    assert_exact(tree, tree.rules(data), data)


def test_a_long_chain_of_surrogates_stays_within_the_nesting_limit():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(300, 60))).mask(rng.random((300, 60)) < 0.96)
    tree = tree_of(data, {1: [Split(variable, 0.0) for variable in range(60)]})
    assert_exact(tree, tree.rules(data), data)
    assert_exact(tree, tree.rules(), data)


def test_a_repeated_variable_is_merged():
    data = pd.DataFrame({"age": range(18, 70)})
    tree = tree_of(data, {1: [Split(0, 39.5)], 2: [Split(0, 24.5)]})
    assert exact_rules(tree, data) == {
        1: "all rows", 2: "age < 40", 4: "age < 25", 5: "25 ≤ age < 40", 3: "age ≥ 40",
    }  # fmt: skip
    assert edge_labels(tree, data)[5] == "age ≥ 25"
    assert exact_rules(tree)[4] == "age < 24.5 or age is missing"


@pytest.mark.parametrize(
    ("under", "over", "shown"),
    [
        (20231, 20232, "20232"),
        (0.1, 0.2, "0.2"),
        (0.0011, 0.0029, "0.002"),
        (987.65, 1043.21, "1000"),
        (-0.3, 0.2, "0"),
        (-2.26, -2.21, "-2.23"),
        (pd.Timestamp("2024-01-20"), pd.Timestamp("2024-01-21"), "2024-01-21"),
        (pd.Timestamp("2024-01-20 09:10"), pd.Timestamp("2024-01-20 10:40"), "2024-01-20 10:00"),
    ],
)
def test_cuts_are_as_short_as_the_rows_allow(under, over, shown):
    data = pd.DataFrame({"x": [under, over]})
    cut = model_frame("y ~ x", data.assign(y=0)).columns[0].mean()
    assert tree_of(data, {1: [Split(0, float(cut))]}).rules(data)[2] == f"x < {shown}"


def test_only_levels_that_reach_the_node_are_named():
    data = pd.DataFrame({"g": pd.Categorical([1, 2, 3, 4], ordered=True)})
    splits = {
        1: [Split(0, sides=(LEFT, LEFT, LEFT, RIGHT))],
        2: [Split(0, sides=(LEFT, RIGHT, RIGHT, RIGHT))],
    }
    tree = tree_of(data, splits)
    assert tree.rules()[5] == tree.rules(data)[5] == "g in {2, 3}"


def test_gaps_are_named_where_they_occur():
    data = pd.DataFrame(
        {"age": [20, 30, None, None, 20], "new": [True, False, True, False, False]}
    ).assign(region=list("NSNSN"))
    splits = {1: [Split(0, 25.0), Split(1, 0.5, RIGHT)], 2: [Split(1, 0.5)]}
    tree = tree_of(data, splits)
    assert tree.rules(data)[2] == "age < 30 or (age is missing and new = true)"
    assert tree.rules(data)[4] == "age < 30 and new = false"
    assert short_rules(tree, data)[2] == "age < 30 (or some missing)"
    assert short_rules(tree, data.drop(3))[2] == "age < 30 (or missing)"
    assert short_rules(tree, data.drop(3))[3] == "age ≥ 30"


def test_short_rules_cut_long_lists_of_levels():
    data = pd.DataFrame({"town": [f"town {k:03}" for k in range(200)] * 10})
    tree = tree_of(data, {1: [Split(0, sides=(LEFT,) * 198 + (RIGHT, NOWHERE))]})
    listed = "town 000, town 001, town 002, town 003, town 004 and 194 more"
    assert short_rules(tree, data)[2] == f"town in {{{listed}}}"


def test_short_rules_without_data_mark_gaps_only_if_the_fit_met_some():
    data = pd.DataFrame({"x": [1, 2]})
    assert short_rules(tree_of(data, {1: [Split(0, 1.5, count=1)]}))[2] == "x < 1.5"
    assert short_rules(tree_of(data, {1: [Split(0, 1.5, count=0)]}))[2] == "x < 1.5 (or missing)"

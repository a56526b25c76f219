"""The order in which levels are shown."""

import random

import pandas as pd
import pytest

import stattree as st
from stattree.data.collation import natural_order, sort_levels


@pytest.mark.parametrize(
    "levels",
    [
        ["Reg1", "Reg2", "Reg10", "Reg10a", "Reg10b"],
        ["第1年度", "第２年度", "第10年度"],
        ["<18", "18-25", "26-100", ">100"],
        ["0-999", "1,000-4,999", "5,000-19,999", "20,000+"],
        ["(-10,-5]", "(-5,0]", "(0,20]", "(20,100]", "(100,500]"],
        ["0.25", "0.5", "2", "10", "more"],
        ["A-2", "A-10", "B-1"],
        ["no", "Yes"],
    ],
)
def test_numbers_in_levels_go_by_size(levels):
    assert natural_order(random.Random(1).sample(levels, len(levels))) == levels


def test_a_model_keeps_the_order_of_r():
    assert sort_levels(["Reg2", "Reg10"]) == ["Reg10", "Reg2"]


def test_rules_and_groups_are_shown_in_natural_order():
    book = pd.DataFrame({"region": ["Reg10", "Reg2", "Reg1"] * 20, "y": [1, 1, 0] * 20})
    tree = st.rpart("y ~ region", book)
    assert tree.predictors[0].levels == ("Reg1", "Reg10", "Reg2")
    rules = st.node_tests(tree, book, simulations=39).table["rule"].tolist()
    assert "region in {Reg2, Reg10}" in rules
    groups = st.rule_tests("region", book, response="y").table["rule"][1:]
    assert groups.tolist() == ["region = Reg1", "region = Reg2", "region = Reg10"]

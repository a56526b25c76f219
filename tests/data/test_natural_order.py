"""The order in which levels are shown."""

import random

import pytest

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

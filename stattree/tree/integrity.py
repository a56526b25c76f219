"""Checks that a tree read from a file hangs together, before anything relies on it."""

import math
from typing import get_args

from stattree.tree.nodes import LEFT, NOWHERE, RIGHT, Node, Split
from stattree.tree.settings import Method, make_control
from stattree.tree.structure import AnyTree, TreeStructure

# What picking apart a file of the wrong shape can raise.
MALFORMED = (ValueError, LookupError, TypeError, ArithmeticError, AttributeError, RecursionError)


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise ValueError(problem)


def check_tree(tree: AnyTree) -> AnyTree:
    """Return the tree, or raise a ValueError that says what is wrong with it."""
    _require(tree.method in get_args(Method), f"the method {tree.method!r} is unknown")
    if tree.is_rpart:
        _require(tree.formula, "it has no formula")
        make_control(vars(tree.control))
    expected = [1]
    for node in tree.nodes:
        _require(expected and node.number == expected.pop(), "its nodes do not form a tree")
        _check_node(tree, node)
        if node.primary:
            expected += [2 * node.number + 1, 2 * node.number]
    _require(not expected, "some of its nodes are missing")
    _require(len(tree.labels) in (0, len(tree.classes)), "its classes and labels do not pair up")
    _require(tree.cost is None or len(tree.cost) == len(tree.predictors), "its costs do not fit")
    _require(len(tree.credits) in (0, len(tree.predictors)), "its importances do not fit")
    widths = {len(row) for row in tree.cp_rows}
    _require(widths in (set(), {3}, {5}, {7}), "its cp table has the wrong shape")
    return tree


def _check_node(tree: TreeStructure, node: Node) -> None:
    count = tree.n_classes
    if tree.method == "class":
        fits = len(node.details) == 2 * count + 2 and 1 <= node.value <= count <= len(tree.classes)
    else:
        fits = len(node.details) == (0 if tree.method == "anova" else 2)
    _require(fits and node.n >= 0, f"the values of node {node.number} do not fit its method")
    _require(
        all(_is_sound(tree, split) for split in node.splits),
        f"a split of node {node.number} does not fit its predictors",
    )


def _is_sound(tree: TreeStructure, split: Split) -> bool:
    if not 0 <= split.variable < len(tree.predictors) or split.below not in (LEFT, RIGHT):
        return False
    predictor = tree.predictors[split.variable]
    if not {split.missing, split.unseen, *(split.sides or ())} <= {LEFT, NOWHERE, RIGHT}:
        return False
    if split.sides is None:
        return not (predictor.is_factor or math.isnan(split.cut))
    return predictor.is_factor and len(split.sides) == len(predictor.levels)

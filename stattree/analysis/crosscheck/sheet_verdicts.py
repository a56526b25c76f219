"""The verdict on a reported rule once a search is allowed for: it is tested as a tree's node."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.crosscheck.search_space import usable_columns
from stattree.analysis.segments.api import node_tests
from stattree.analysis.segments.result import Segments
from stattree.cart.fit import rpart
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.expressions import select
from stattree.data.formulas.formula import Formula
from stattree.data.formulas.frame import write_formula
from stattree.data.formulas.predictors import Predictor, describe_variable
from stattree.data.formulas.syntax import Call, Column, Expression, columns_of
from stattree.tree.model import Tree
from stattree.tree.nodes import LEFT, RIGHT, Node, Split
from stattree.tree.settings import MAX_DEPTH, Control

Splits = dict[int, Split]


def conditions(rule: Expression) -> Iterator[Expression]:
    match rule:
        case Call("&" | "(", parts):
            for part in parts:
                yield from conditions(part)
        case _ if columns_of(rule):
            yield rule


def searched_columns(
    rules: Sequence[Expression], data: pd.DataFrame, roles: Sequence[str]
) -> list[Predictor]:
    """The columns that the rules ask about, and then every other that is usable."""
    asked = dict.fromkeys(name for rule in rules for name in columns_of(rule))
    own = [describe_variable(Column(n), compute(Column(n), data), data)[0] for n in asked]
    return [*own, *usable_columns(data, {*asked, *roles})]


def search_verdicts_of(
    rules: Sequence[Expression],
    predictors: Sequence[Predictor],
    data: pd.DataFrame,
    response: Expression,
    method: str,
    keywords: Mapping[str, Any],
) -> pd.DataFrame:
    """`p_adjusted`, `p_floor` and `verdict` for each rule. Rules that share a path share a tree."""
    predictors, forest, homes = list(predictors), list[Splits](), []
    for rule in rules:
        path = [_as_split(part, predictors, data) for part in conditions(rule)][:MAX_DEPTH]
        for place, splits in enumerate([*forest, {}]):
            if grown := _grafted(splits, path):
                forest[place : place + 1] = [grown[0]]
                homes.append((place, grown[1]))
                break
    formula = write_formula(Formula("", response, (), ()), [p.expression for p in predictors], [])
    stump = rpart(formula, data, method=method, maxdepth=1, xval=0, maxsurrogate=0)
    depth = max(number.bit_length() - 1 for _, number in homes)
    control = replace(Control(), maxdepth=max(depth, 1), usesurrogate=0)
    results: list[Segments] = []
    for splits in forest:
        nodes = tuple(_nodes(stump.nodes[0].as_leaf(), splits, 1))
        tree: Tree = replace(stump, nodes=nodes, predictors=tuple(predictors), control=control)
        results.append(node_tests(replace(tree, training=None, cp_rows=()), data, **keywords))
    tables = [result.table.set_index("node") for result in results]
    columns = ["p_adjusted", "p_floor", "verdict"]
    return pd.DataFrame(
        [[tables[place][key][node] for key in columns] for place, node in homes], columns=columns
    )


def _as_split(
    condition: Expression, predictors: list[Predictor], data: pd.DataFrame
) -> tuple[Split, int]:
    """A split, and the side of it that meets the condition."""
    chosen, places = select(condition, data), {p.expression: k for k, p in enumerate(predictors)}
    name, *others = columns_of(condition)
    place = places[Column(name)]
    values = predictors[place].encode(data)
    is_gap = values < 0 if predictors[place].is_factor else np.isnan(values)
    inside, outside = values[chosen], values[~chosen & ~is_gap]
    if not others and len(inside) and len(outside) and not is_gap[chosen].any():
        if predictors[place].is_factor:
            is_in = np.isin(np.arange(len(predictors[place].levels)), inside)
            sides = tuple(np.where(is_in == is_in[0], LEFT, RIGHT).tolist())
            return Split(place, sides=sides), LEFT if is_in[0] else RIGHT
        for low, high, side in ((inside, outside, LEFT), (outside, inside, RIGHT)):
            if low.max() < high.min():
                return Split(place, float(high.min())), side
    # No single split asks this, so it becomes one more predictor.
    flag = Call("I", (condition,))
    if flag not in places:
        predictors.append(describe_variable(flag, compute(flag, data), data)[0])
    return Split(places.get(flag, len(predictors) - 1), 0.5), RIGHT


def _grafted(splits: Splits, path: Sequence[tuple[Split, int]]) -> tuple[Splits, int] | None:
    """The tree with the path added, and the node where that ends. None if they part ways."""
    grown, number = dict(splits), 1
    for split, side in path:
        if grown.setdefault(number, split) != split:
            return None
        number = 2 * number + (side == RIGHT)
    return grown, number


def _nodes(root: Node, splits: Splits, number: int) -> Iterator[Node]:
    """The tests count each node's rows for themselves, so all may carry the root's figures."""
    yield replace(root, number=number, primary=splits.get(number))
    for child in (2 * number, 2 * number + 1) if number in splits else ():
        yield from _nodes(root, splits, child)

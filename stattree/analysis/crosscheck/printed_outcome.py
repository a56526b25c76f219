"""What a printed tree may have been grown on, since its text names no outcome and no method."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd

from stattree.analysis.crosscheck.filters import filter_columns
from stattree.analysis.crosscheck.rows import labels_in
from stattree.data.collation import sort_levels
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.formula import parse_formula
from stattree.data.formulas.frame import write_formula
from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import Call, Column, Expression, columns_of
from stattree.interop.r_printed import UNKNOWN_OUTCOME
from stattree.tree.model import Tree
from stattree.tree.settings import Method

_MOST_PERMUTED = 3
# The root's figure may itself be the one that is wrong.
_NEAR = 0.2


def outcome_guesses(tree: Tree, data: pd.DataFrame) -> Iterator[Tree]:
    """The tree with each outcome, method and order of classes that comes near its root."""
    formula = parse_formula(tree.formula or "")
    asked = {name for p in tree.predictors for name in columns_of(p.expression)}
    columns = [column for column in filter_columns(data) if column.name not in asked]
    is_named = formula.response != UNKNOWN_OUTCOME

    def grown_on(response: Expression, method: Method, classes: tuple[str, ...] = ()) -> Tree:
        terms = [p.expression for p in tree.predictors] or [Column(".")]
        text = write_formula(replace(formula, response=response), terms, [])
        return replace(tree, formula=text, method=method, classes=classes)

    if tree.method == "class":
        count = len(tree.classes)
        sized = [Column(column.name) for column in columns if len(column.ranked[1]) == count]
        for response in [formula.response] if is_named else sized:
            labels = labels_in(Predictor("", response, "factor"), data)
            if len(labels) == count:
                labels = list(sort_levels(labels))
                for order in _orders(tree, labels, _shares(response, labels, data)):
                    yield grown_on(response, "class", order)
        return
    if tree.method != "anova":
        yield tree
        return
    root, values = tree.nodes[0], [node.value for node in tree.nodes]
    reach = _NEAR * max(float(np.ptp(values)), abs(root.value))
    numeric = {c.name: c.vector.values for c in columns if c.vector.kind in ("numeric", "logical")}
    named = {formula.response: compute(formula.response, data).values} if is_named else {}
    for response, y in (named or {Column(k): v for k, v in numeric.items()}).items():
        known = y[~np.isnan(y)]
        if not len(known):
            continue
        if is_named or abs(known.mean() - root.value) <= reach:
            yield grown_on(response, "anova")
        if known.min() > 0 and abs(np.log(known).mean() - root.value) <= reach:
            yield grown_on(Call("log", (response,)), "anova")
        if known.min() < 0 or (known % 1).any():
            continue
        if abs(known.mean() - root.value) <= reach:
            yield grown_on(response, "poisson")
        for name, time in numeric.items():
            is_time = Column(name) != response and np.nanmin(time, initial=1) > 0
            # A survival tree gives each hazard against the root's.
            if is_time and root.value == 1 and known.max() == 1:
                yield grown_on(Call("Surv", (Column(name), response)), "exp")
            if is_time and abs(known.sum() - root.value * np.nansum(time)) <= 0.05 * known.sum():
                yield grown_on(Call("cbind", (Column(name), response)), "poisson")


def _shares(response: Expression, labels: list[str], data: pd.DataFrame) -> list[int]:
    codes = Predictor("", response, "factor", tuple(labels)).encode(data)
    return list(np.bincount(codes[codes >= 0], minlength=len(labels)))


def _orders(tree: Tree, labels: list[str], sizes: list[int]) -> Iterator[tuple[str, ...]]:
    """R's own order, that of the printed names, and that which matches the root's shares."""
    if len(labels) <= _MOST_PERMUTED:
        yield from permutations(labels)
        return
    spare = (label for label in labels if label not in tree.classes)
    ranks = np.argsort(np.argsort(tree.nodes[0].probabilities))
    orders = [
        tuple(labels),
        tuple(name if name in labels else next(spare) for name in tree.classes),
        tuple(labels[place] for place in np.argsort(sizes)[ranks]),
    ]
    yield from dict.fromkeys(orders)

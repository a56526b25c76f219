"""Turning the engine's arrays into a tree's nodes."""

from collections.abc import Sequence
from typing import assert_never

import numpy as np
from numpy.typing import NDArray

from stattree.cart.grower import Grown
from stattree.cart.kernels.layout import Floats
from stattree.cart.problem import Problem
from stattree.data.formulas.predictors import Predictor
from stattree.tree.nodes import Node, Split


def assemble(
    grown: Grown, problem: Problem, predictors: Sequence[Predictor]
) -> tuple[tuple[Node, ...], NDArray[np.int32]]:
    """The nodes in R's order, and the position among them of the node where each row ends."""
    records, splits = grown.nodes, _splits(grown, predictors)
    weights, values, details = _describe(grown, problem)
    complexities = records["complexity"] * (1 / records["risk"][0])
    columns = zip(
        *(records[name].tolist() for name in ("number", "n", "risk", "left")),
        *(records[name].tolist() for name in ("first_split", "n_competing", "n_surrogates")),
        *(array.tolist() for array in (weights, values, details, complexities)),
        strict=True,
    )
    nodes = []
    for number, n, risk, left, first, competing, surrogates, weight, value, more, cp in columns:
        middle = first + 1 + competing
        own = (
            (
                splits[first],
                tuple(splits[first + 1 : middle]),
                tuple(splits[middle : middle + surrogates]),
            )
            if left >= 0
            else (None, (), ())
        )
        nodes.append(Node(number, n, weight, risk, value, tuple(more), cp, *own))

    depths = records["depth"]
    depth_first = np.lexsort((depths, records["number"] << (depths.max() - depths)))
    where = np.empty(len(grown.order), np.int32)
    where[grown.order] = depth_first.argsort().astype(np.int32).take(grown.final_nodes())
    return tuple(nodes[index] for index in depth_first.tolist()), where


def _splits(grown: Grown, predictors: Sequence[Predictor]) -> list[Split]:
    fields = ("variable", "cut", "below", "first_side", "count", "improve", "adj")
    splits = []
    for variable, cut, below, first, count, improve, adj in zip(
        *(grown.splits[name].tolist() for name in fields), strict=True
    ):
        predictor = predictors[variable]
        if not predictor.is_factor:
            splits.append(Split(variable, cut, below, count=count, improve=improve, adj=adj))
            continue
        n_levels = len(predictor.levels)
        if predictor.kind == "ordered":
            sides = (below,) * int(cut) + (-below,) * (n_levels - int(cut))
        else:
            sides = tuple(grown.sides[first : first + n_levels].tolist())
        splits.append(Split(variable, sides=sides, count=count, improve=improve, adj=adj))
    return splits


def _describe(grown: Grown, problem: Problem) -> tuple[Floats, Floats, Floats]:
    """Each node's weight, and R's `yval` and `yval2`."""
    totals, values = grown.totals, grown.nodes["value"]
    if problem.method == "anova":
        return totals[:, 1], values, totals[:, :0]
    if problem.method == "poisson" or problem.method == "exp":
        return totals[:, 1], values, np.column_stack((values, totals[:, 3]))
    if problem.method != "class":
        assert_never(problem.method)
    ratios = problem.outcome.priors
    counts = totals[:, 1 : 1 + len(ratios)]
    priors = counts[0] / counts[0].sum() if problem.parms.prior is None else problem.parms.prior
    chances = counts * (priors / np.maximum(counts[0], 1))
    # R adds in extended precision, and the last bit can decide how 0.125 prints.
    chances /= chances.sum(axis=1, keepdims=True, dtype=np.longdouble).astype(np.float64)
    shares = np.minimum(counts @ ratios / counts[0].sum(), 1)
    return counts.sum(axis=1), values + 1, np.column_stack((values + 1, counts, chances, shares))

"""A tree laid out as the tables of an rpart object."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.data.collation import sort_levels
from stattree.data.formulas.predictors import Predictor
from stattree.tree.nodes import Node, Split

# The last two exist only under an asymmetric loss, which R's own xerror transposes.
CP_COLUMNS = ("CP", "nsplit", "rel error", "xerror", "xstd", "xerror_corrected", "xstd_corrected")


def frame_table(nodes: Sequence[Node], predictors: Sequence[Predictor]) -> pd.DataFrame:
    columns: dict[str, object] = {
        "var": [predictors[n.primary.variable].name if n.primary else "<leaf>" for n in nodes],
        "n": [node.n for node in nodes],
        "wt": [node.weight for node in nodes],
        "dev": [node.risk for node in nodes],
        "yval": [node.value for node in nodes],
        "complexity": [node.complexity for node in nodes],
        "ncompete": [len(node.competitors) for node in nodes],
        "nsurrogate": [len(node.surrogates) for node in nodes],
    }
    for place, values in enumerate(zip(*(node.details for node in nodes), strict=True), 1):
        columns[f"yval2.{place}"] = values
    return pd.DataFrame(columns, index=pd.Index([node.number for node in nodes], name="node"))


def _factor_splits(splits: Sequence[Split], predictors: Sequence[Predictor]) -> list[int]:
    """Positions of the factor splits in the order of R's `csplit`: ordered factors come last."""
    positions = [place for place, split in enumerate(splits) if split.sides is not None]
    return sorted(positions, key=lambda place: predictors[splits[place].variable].kind == "ordered")


def splits_table(nodes: Sequence[Node], predictors: Sequence[Predictor]) -> pd.DataFrame:
    splits = [split for node in nodes for split in node.splits]
    index = np.array([split.cut for split in splits])
    factors = _factor_splits(splits, predictors)
    index[factors] = np.arange(1, len(factors) + 1)
    roles = [
        role
        for node in nodes
        for role in ["primary"] * (not node.is_leaf)
        + ["competitor"] * len(node.competitors)
        + ["surrogate"] * len(node.surrogates)
    ]
    columns = {
        "count": [split.count for split in splits],
        "ncat": [split.below if split.sides is None else len(split.sides) for split in splits],
        "improve": [split.improve for split in splits],
        "index": index,
        "adj": [split.adj for split in splits],
        "node": [node.number for node in nodes for _ in node.splits],
        "role": roles,
    }
    return pd.DataFrame(columns, index=[predictors[split.variable].name for split in splits])


def csplit_matrix(nodes: Sequence[Node], predictors: Sequence[Predictor]) -> NDArray[np.int8]:
    splits = [split for node in nodes for split in node.splits]
    sides = [splits[place].sides or () for place in _factor_splits(splits, predictors)]
    matrix = np.zeros((len(sides), max(map(len, sides), default=0)), np.int8)
    for row, values in zip(matrix, sides, strict=True):
        row[: len(values)] = values
    return matrix + np.int8(2)


def cp_table(rows: Sequence[Sequence[float]]) -> pd.DataFrame:
    names = list(CP_COLUMNS[: len(rows[0]) if rows else 3])
    table = pd.DataFrame(list(rows), columns=names, index=range(1, len(rows) + 1))
    return table.astype({"nsplit": int})


def credits(nodes: Sequence[Node], size: int, relative: bool) -> tuple[float, ...]:
    """What each of `size` predictors earns as a split or a surrogate; NaN if it is never one.

    Anova's `improve` is `relative` to risk. The order of the sums gives R's last bits, which
    decide the ranking of predictors that stand in for each other perfectly.
    """
    own: dict[int, list[float]] = defaultdict(list)
    lent: dict[int, list[float]] = defaultdict(list)
    for node in nodes:
        if node.primary is not None:
            earned = node.primary.improve * (node.risk if relative else 1.0)
            own[node.primary.variable].append(earned)
            for surrogate in node.surrogates:
                lent[surrogate.variable].append(earned * surrogate.adj)
    return tuple(
        math.fsum(own[place] + lent[place]) if place in own or place in lent else math.nan
        for place in range(size)
    )


def importance(earned: Sequence[float], predictors: Sequence[Predictor]) -> "pd.Series[float]":
    pairs = zip(predictors, earned, strict=True)
    totals = {predictor.name: total for predictor, total in pairs if not math.isnan(total)}
    names = sorted(sort_levels(totals), key=lambda name: -totals[name])
    return pd.Series([totals[name] for name in names], index=names, dtype=float, name="importance")

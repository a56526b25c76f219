"""Reading a table for a tree, and finding the node at which each of its rows comes to rest."""

from functools import cache
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.data.files.r_levels import restore_levels
from stattree.data.files.read import as_frame
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.syntax import Column, columns_of
from stattree.errors import DataError
from stattree.stats.arguments import choice
from stattree.tree.names import for_data
from stattree.tree.routing import descend
from stattree.tree.structure import TreeStructure


def read_for(tree: TreeStructure, data: Any, **options: Any) -> pd.DataFrame:
    frame = as_frame(data, **options)
    if not tree.is_from_r:
        return frame
    named = for_data(tree, frame)
    for predictor in named.predictors:
        for name, kind in zip(
            columns_of(predictor.expression), predictor.column_kinds, strict=False
        ):
            if kind == "date" and name in frame and compute(Column(name), frame).kind == "datetime":
                raise DataError(
                    f"R chose the unit of {predictor.name} from its data, and did not record it. "
                    "Fit the model on difftime(end, start, units = ...) instead."
                )
    return restore_levels(frame, data, (*named.inputs, *named.predictors))


def locate(tree: TreeStructure, data: Any, unseen: str) -> NDArray[Any]:
    """Each row's position in `tree.nodes`. `unseen` is "error" or "gap"."""
    is_strict = unseen != "code" and choice(unseen, ("error", "gap"), "unseen") == "error"
    policy: Literal["error", "code"] = "error" if is_strict else "code"
    frame = read_for(tree, data)
    named = for_data(tree, frame)
    primaries = [node.primary for node in tree.nodes if node.primary]
    lenient = {split.variable for split in primaries if split.unseen}

    @cache
    def column(variable: int) -> NDArray[Any]:
        predictor = named.predictors[variable]
        return predictor.encode(frame, unseen="code" if variable in lenient else policy)

    # Checked up front, so that an error never depends on which rows happen to be scored.
    for split in primaries:
        column(split.variable)
    for variable, predictor in enumerate(named.predictors):
        if predictor.is_factor and predictor.name in frame.columns:
            column(variable)
    for factor in named.inputs:
        if factor.name in frame.columns:
            factor.encode(frame, unseen=policy)
    place = {node.number: position for position, node in enumerate(tree.nodes)}
    where = np.empty(len(frame), np.int32)
    usesurrogate = tree.control.usesurrogate
    for node, rows in descend(tree.by_number, usesurrogate, column, len(frame)):
        where[rows] = place[node.number]
    return where


def column_zones(tree: TreeStructure) -> dict[str, str]:
    """For each column of zoned times, the zone on whose clock the tree's cuts are."""
    return {name: p.zone for p in tree.predictors if p.zone for name in columns_of(p.expression)}


def blank_columns(tree: TreeStructure) -> set[str]:
    """The columns whose empty cells R took for a level, and in which it met no gap.

    A database that loads the same file makes those cells NULL.
    """
    asked = ((node, split) for node in tree.nodes for split in (node.primary, *node.competitors))
    with_gaps = {split.variable for node, split in asked if split and split.count < node.n}
    factors = (p for at, p in enumerate(tree.predictors) if at not in with_gaps)
    return {
        factor.expression.name
        for factor in (*tree.inputs, *factors)
        if tree.is_from_r and "" in factor.levels and isinstance(factor.expression, Column)
    }

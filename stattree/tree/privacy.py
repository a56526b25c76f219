"""Keeping the values of identifiers out of what a tree shows and saves."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import columns_of
from stattree.data.identifiers import is_identifier
from stattree.data.labels import digest
from stattree.messages import named, say
from stattree.tree.nodes import NOWHERE
from stattree.tree.routing import deciding_splits
from stattree.tree.structure import AnyTree, TreeStructure

_FIRST_ROWS = 10_000


def identifiers(tree: TreeStructure) -> set[int]:
    """The predictors that name people or policies."""
    rows = tree.nodes[0].n
    return {
        variable
        for variable, predictor in enumerate(tree.predictors)
        if is_identifier(predictor.name, predictor.levels, rows)
    }


def absent_levels(
    predictors: Sequence[Predictor], columns: Sequence[NDArray[Any]]
) -> dict[int, frozenset[str]]:
    """For `FittedRows.absent`."""
    absent = {}
    for variable, (predictor, codes) in enumerate(zip(predictors, columns, strict=True)):
        if predictor.kind == "factor":
            is_met = np.zeros(len(predictor.levels) + 1, bool)
            # The first rows usually settle it.
            for rows in (codes[:_FIRST_ROWS], codes[_FIRST_ROWS:]):
                if not is_met[:-1].all():
                    is_met[rows] = True
            absent[variable] = frozenset(
                predictor.levels[at] for at in np.flatnonzero(~is_met[:-1])
            )
    return absent


def unlisted_levels(tree: TreeStructure) -> dict[int, frozenset[str]]:
    """For each factor, the levels to keep out of a file: an identifier's, and those of no row."""
    unlisted = dict(tree.training.absent) if tree.training else {}
    # The root met every row, so its splits give a side to every level that occurs.
    root = tree.nodes[0]
    for split in (root.primary, *root.competitors) if root.primary and tree.is_from_r else ():
        if split.sides and (predictor := tree.predictors[split.variable]).kind == "factor":
            pairs = zip(predictor.levels, split.sides, strict=True)
            unlisted[split.variable] = frozenset(level for level, to in pairs if to == NOWHERE)
    return unlisted | {each: frozenset(tree.predictors[each].levels) for each in identifiers(tree)}


def anonymised(tree: AnyTree) -> AnyTree:
    """The tree with a digest for each unlisted level. It predicts as before."""
    predictors = list(tree.predictors)
    for variable, unlisted in unlisted_levels(tree).items():
        levels = (digest(x) if x in unlisted else x for x in predictors[variable].levels)
        predictors[variable] = replace(predictors[variable], levels=tuple(levels))
    return replace(tree, predictors=tuple(predictors))


def private_columns(tree: TreeStructure) -> set[str]:
    expressions = (tree.predictors[variable].expression for variable in identifiers(tree))
    return {name for expression in expressions for name in columns_of(expression)}


def private_nodes(tree: TreeStructure) -> set[int]:
    """The nodes whose exact rules may list an identifier's values."""
    private: set[int] = set()
    if variables := identifiers(tree):
        for node in tree.nodes:
            splits = deciding_splits(node, tree.control.usesurrogate) if node.primary else ()
            # Surrogates come into a rule only where the primary split met gaps.
            used = splits if splits and splits[0].count < node.n else splits[:1]
            if splits and (node.number in private or any(s.variable in variables for s in used)):
                private |= {2 * node.number, 2 * node.number + 1}
    return private


def identifier_warnings(tree: TreeStructure) -> list[str]:
    split_on = {node.primary.variable for node in tree.nodes if node.primary}
    return [
        say(
            "The tree splits on {name}, which looks like an identifier, with {count:,} different "
            "values. They are not shown, and such a split says nothing about new rows.",
            name=named(tree.predictors[variable].name),
            count=len(tree.predictors[variable].levels),
        )
        for variable in sorted(identifiers(tree) & split_on)
    ]

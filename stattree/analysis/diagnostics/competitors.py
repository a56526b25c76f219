"""The splits that lost, by how much, and whether they say what the winner says."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.data.formulas.evaluation import find_column
from stattree.data.formulas.syntax import columns_of
from stattree.tree.model import Tree
from stattree.tree.nodes import Node, Split
from stattree.tree.rules import edge_labels

CLOSE = 0.75
"""The share of the chosen split's improvement from which a competitor is close."""
_COLUMNS = ["node", "chosen", "feature", "rule", "improve", "improve_ratio", "correlation"]


def competitor_table(tree: Tree, data: pd.DataFrame, positions: NDArray[Any]) -> pd.DataFrame:
    """A row for each competitor of each split. The tree grew on the rows at `positions`."""
    records = []
    for node in tree.nodes:
        if node.primary is None:
            continue
        is_below = [n.number >> max(n.depth - node.depth, 0) == node.number for n in tree.nodes]
        rows = positions[np.array(is_below).take(tree.locate())]
        chosen, sides = _divide(tree, node.primary, data, rows)
        for split in node.competitors:
            labels, own_sides = _divide(tree, split, data, rows)
            with np.errstate(invalid="ignore", divide="ignore"):
                correlation = sides.corr(own_sides)
            name, rule = tree.predictors[split.variable].name, labels[3 if correlation < 0 else 2]
            gains = split.improve, split.improve / node.primary.improve
            records.append((node.number, chosen[2], name, rule, *gains, abs(correlation)))
    table = pd.DataFrame(records, columns=_COLUMNS)
    # As objects, the rules can still be worded in a report's language.
    for key in ("chosen", "rule"):
        table[key] = pd.Series([record[_COLUMNS.index(key)] for record in records], dtype=object)
    return table.assign(close=table["improve_ratio"] >= CLOSE)


def _divide(
    tree: Tree, split: Split, data: pd.DataFrame, rows: NDArray[Any]
) -> tuple[dict[int, str], "pd.Series[float]"]:
    """The words for a split's two sides, and the side of each row that it can place."""
    predictor = tree.predictors[split.variable]
    root, *children = (Node(number, 0, 0, 0, 0) for number in (1, 2, 3))
    nodes = (replace(root, primary=replace(split, variable=0)), *children)
    stump = Tree(tree.method, (predictor,), nodes)
    names = columns_of(predictor.expression)
    part = pd.DataFrame({name: find_column(data, name).array.take(rows) for name in names})
    where = stump.locate(part, unseen="code")
    return edge_labels(stump, part), pd.Series(np.where(where > 0, where, np.nan))

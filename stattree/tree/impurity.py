"""How mixed each node is, and how much its split takes away."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stattree.tree.nodes import Node


def impurity_table(nodes: Sequence[Node], n_classes: int) -> pd.DataFrame:
    """A row a node: `entropy` in bits and `gini` for classes, or else the mean `deviance`.

    Each has its gain: the node's own value, less the weighted mean of its children's.
    """
    weights = np.array([node.weight for node in nodes])
    with np.errstate(divide="ignore", invalid="ignore"):
        if n_classes:
            counts = np.array([node.class_weights for node in nodes])
            shares = counts / counts.sum(axis=1, keepdims=True)
            measures = {
                "entropy": np.nansum(shares * np.log2(1 / shares), axis=1),
                "gini": 1 - (shares**2).sum(axis=1),
            }
        else:
            measures = {"deviance": np.array([node.risk for node in nodes]) / weights}
    table = pd.DataFrame(index=pd.Index([node.number for node in nodes], name="node"))
    parents = [node.number // 2 for node in nodes]
    for name, values in measures.items():
        sums = pd.DataFrame({"total": values * weights, "weight": weights}).groupby(parents).sum()
        table[name] = values
        table[f"{name}_gain"] = table[name] - sums["total"] / sums["weight"]
    return table

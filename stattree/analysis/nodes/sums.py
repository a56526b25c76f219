"""The sums of each node, which are all that the table and its tests need.

With y for a row's value times its weight, and e for its base times its weight, a node has:

    n         rows
    events    the sum of the unweighted values; for amounts, the rows that are not 0
    actual    sum of y
    base      sum of e
    spread    sum of weight^2 * base^`Outcome.base_power`
    yy ye ee  sums of y*y, y*e and e*e

A row with `trials` counts as the rows it stands for: n = trials, base = weight * trials,
spread = ee = weight^2 * trials, and yy = ye = weight^2 * value.

With a cluster, let Y and E be one cluster's sums of y and e within the node. Over clusters:

    clusters                                    how many have a row in the node
    own_yy own_ye own_ee                        sums of Y*Y, Y*E and E*E
    all_yy all_ye all_ey all_ee                 Y or E, times the cluster's Y or E over all rows
    parent_yy parent_ye parent_ey parent_ee     Y or E, times its Y or E within the node's parent

The root counts as its own parent. Any of `OPTIONAL` that is present passes into the table:
`exposure` (its weighted sum), `median` (of the values) and `largest` (the greatest y).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stattree.stats.intervals import Floats

Sums = dict[str, Floats]
"""Each sum by name, with an entry for each node. The root is first."""
Places = NDArray[np.integer[Any]]

ROW_SUMS = ("n", "events", "actual", "base", "spread", "yy", "ye", "ee")
PRODUCTS = ("yy", "ye", "ey", "ee")
CLUSTER_SUMS = (
    "clusters",
    "own_yy",
    "own_ye",
    "own_ee",
    *(f"{whole}_{product}" for whole in ("all", "parent") for product in PRODUCTS),
)
OPTIONAL = ("exposure", "median", "largest")


def parent_places(numbers: list[int]) -> Places:
    """The position of each node's parent among rpart's node numbers. The root's is its own."""
    place = {number: position for position, number in enumerate(numbers)}
    return np.array([place.get(number // 2, 0) for number in numbers], dtype=np.int64)


def roll_up(resting: NDArray[Any], parent: Places) -> Floats:
    """Turn sums of the rows that rest in each node into sums of all rows that pass through it."""
    totals = resting.astype(float)
    for place in range(len(parent) - 1, 0, -1):
        totals[parent[place]] += totals[place]
    return totals

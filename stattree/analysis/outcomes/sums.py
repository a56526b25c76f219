"""The sums of each node, which are all that the table and its tests need.

With y for a row's value times its weight, and e for its base times its weight, a node has:

    n         rows
    events    the sum of the unweighted values; for amounts, the rows that are not 0
    actual    sum of y
    base      sum of e
    spread    sum of weight^2 * base^`Outcome.base_power`
    yy ye ee  sums of y*y, y*e and e*e
    yyy .. eee  for amounts, the four sums of products of three. Noise does without them.

A row with `trials` counts as the rows it stands for, which share its expected value equally.

With a cluster, let Y and E be one cluster's sums of y and e within the node. Over clusters:

    clusters                                    how many have a row in the node
    own_yy own_ye own_ee                        sums of Y*Y, Y*E and E*E
    all_yy all_ye all_ey all_ee                 Y or E, times the cluster's Y or E over all rows
    parent_yy parent_ye parent_ey parent_ee     Y or E, times its Y or E within the node's parent

The root counts as its own parent. Any of `OPTIONAL` that is present passes into the table:
`exposure` (its weighted sum), `median` (of the values), `largest` (the greatest y), `excess` (the
weighted sum of what a cap took off) and `capped` (the rows that it took from).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stattree.analysis.outcomes.cluster_kernel import add_cluster_products
from stattree.analysis.outcomes.rows import Rows
from stattree.stats.intervals import Floats

Sums = dict[str, Floats]
"""Each sum by name, with an entry for each node. The root is first."""
Places = NDArray[Any]

CUBES = ("yyy", "yye", "yee", "eee")
ROW_SUMS = ("n", "events", "actual", "base", "spread", "yy", "ye", "ee", *CUBES)
PRODUCTS = ("yy", "ye", "ey", "ee")
CLUSTER_SUMS = (
    "clusters",
    "own_yy",
    "own_ye",
    "own_ee",
    *(f"{whole}_{product}" for whole in ("all", "parent") for product in PRODUCTS),
)
_FACTORS = {"y": "actual", "e": "base"}
OPTIONAL = ("exposure", "median", "largest", "excess", "capped")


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


def row_terms(rows: Rows) -> Sums:
    """Each row's part in every sum that adds up."""
    terms = rows.terms()
    is_amount = rows.outcome.kind == "amount"
    terms["events"] = terms["n"] * (rows.value != 0 if is_amount else rows.value)
    if is_amount:
        with np.errstate(over="ignore"):
            terms |= {key: terms[key[:2]] * terms[_FACTORS[key[2]]] for key in CUBES}
    if rows.exposure is not None:
        terms["exposure"] = rows.weighted(rows.exposure)
    if rows.excess is not None:
        terms |= {"excess": rows.weighted(rows.excess), "capped": np.sign(rows.excess)}
    return terms


def node_sums(rows: Rows, where: Places, parent: Places) -> Sums:
    """The sums of each node, given the node where each row rests. Parents come first."""
    terms = row_terms(rows)
    resting = np.column_stack([np.bincount(where, term, len(parent)) for term in terms.values()])
    sums = dict(zip(terms, roll_up(resting, parent).T, strict=True))
    if rows.cluster is not None:
        order = np.argsort(rows.cluster, kind="stable")
        by_cluster = (rows.cluster, where, terms["actual"], terms["base"])
        sums |= cluster_sums(parent, *(column[order] for column in by_cluster))
    if rows.outcome.kind == "amount":
        sums |= _order_statistics(rows, where, parent)
    return sums


def cluster_sums(parent: Places, *by_cluster: NDArray[Any]) -> Sums:
    """`by_cluster` is each row's cluster, node, y and e, with a cluster's rows together."""
    cluster, where, y, e = by_cluster
    size = len(parent)
    products, running = np.zeros((size, len(CLUSTER_SUMS))), np.zeros((3, size))
    # One layout for every caller, so that the kernel is compiled once.
    up, unit, node = (np.require(c, np.int64, ["C", "W"]) for c in (parent, cluster, where))
    y, e = (np.require(column, np.float64, ["C", "W"]) for column in (y, e))
    add_cluster_products(up, unit, node, y, e, products, running, np.zeros(size, np.int64))
    return dict(zip(CLUSTER_SUMS, products.T, strict=True))


def _order_statistics(rows: Rows, where: Places, parent: Places) -> Sums:
    """In depth-first order, a node's rows are one run of the rows sorted by where they rest."""
    order = np.argsort(where.astype(np.min_scalar_type(len(parent))), kind="stable")
    resting = np.bincount(where, minlength=len(parent))
    starts = np.cumsum(resting) - resting
    stops = starts + roll_up(resting, parent).astype(np.int64)
    value, y = rows.value[order], rows.weighted(rows.value)[order]
    figures = np.array(
        [
            (np.median(value[start:stop]), y[start:stop].max()) if stop > start else (np.nan,) * 2
            for start, stop in zip(starts, stops, strict=True)
        ]
    )
    return {"median": figures[:, 0], "largest": figures[:, 1]}

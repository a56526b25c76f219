"""The rows that are tested, as checked numbers, and their sums by node."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stattree.analysis.nodes.cluster_kernel import add_cluster_products
from stattree.analysis.nodes.outcome import Outcome
from stattree.analysis.nodes.sums import CLUSTER_SUMS, Places, Sums, roll_up
from stattree.stats.intervals import Floats


@dataclass(frozen=True, eq=False)
class Rows:
    """`positions` leads back to the data. An absent base, weight or repeat count is 1.

    A row with trials becomes two, its events and its other trials, each with `repeats`.
    `cluster` holds codes from 0.
    """

    outcome: Outcome
    positions: NDArray[np.intp]
    value: Floats
    base: Floats | None = None
    weights: Floats | None = None
    repeats: Floats | None = None
    cluster: NDArray[np.intp] | None = None
    exposure: Floats | None = None

    def __len__(self) -> int:
        return len(self.value)

    @property
    def count(self) -> int:
        """How many rows these stand for."""
        return len(self) if self.repeats is None else int(self.repeats.sum())

    def take(self, which: NDArray[Any]) -> "Rows":
        arrays = {k: v[which] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **arrays)

    def or_ones(self, values: Floats | None) -> Floats:
        return np.ones(len(self)) if values is None else values

    def weighted(self, values: Floats) -> Floats:
        """Values as they enter a total."""
        for factor in (self.weights, self.repeats):
            values = values if factor is None else values * factor
        return values

    def terms(self) -> dict[str, Floats]:
        """Each row's part in the sums that a test needs."""
        y, e = self.weighted(self.value), self.weighted(self.or_ones(self.base))
        terms = {"n": self.or_ones(self.repeats), "actual": y, "base": e}
        if self.outcome.is_plain_binary:
            return terms
        once = e if self.repeats is None else e / self.repeats
        terms |= {"yy": y * y / terms["n"], "ye": y * once, "ee": e * once}
        if self.base is None or self.outcome.base_power == 2:
            return terms | {"spread": terms["ee"]}
        return terms | {"spread": terms["ee"] / self.base}


def node_sums(rows: Rows, where: Places, parent: Places) -> Sums:
    """The sums of each node, given the node where each row rests. Parents come first."""
    terms = rows.terms()
    is_amount = rows.outcome.kind == "amount"
    terms["events"] = terms["n"] * (rows.value != 0 if is_amount else rows.value)
    if rows.exposure is not None:
        terms["exposure"] = rows.weighted(rows.exposure)
    resting = np.column_stack([np.bincount(where, term, len(parent)) for term in terms.values()])
    sums = dict(zip(terms, roll_up(resting, parent).T, strict=True))
    if rows.cluster is not None:
        order = np.argsort(rows.cluster, kind="stable")
        by_cluster = (rows.cluster, where, terms["actual"], terms["base"])
        sums |= cluster_sums(parent, *(column[order] for column in by_cluster))
    if is_amount:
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

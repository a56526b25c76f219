"""Counting by many variables at once, and by their pairs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.outcomes.rows import Rows
from stattree.analysis.outcomes.sums import Places, Sums, cluster_sums, row_terms
from stattree.analysis.sources.partitions import Group, Grouping
from stattree.cart.kernels.compiler import entry
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.syntax import Expression, columns_of
from stattree.data.reading_log import require_settled
from stattree.data.vectors import Vector
from stattree.stats.intervals import Floats

Margin = tuple[int, ...]
"""The places of some groupings, in rising order. The empty margin is the whole table."""
_MOST_IN_GRID = 2**16


@dataclass(frozen=True, eq=False)
class Distribution:
    """A number's finite values in rising order, and how many rows have each.

    An engine may pool values that agree to four digits, and then it is not `is_complete`.
    """

    values: Floats
    counts: NDArray[np.int64]
    is_whole: bool
    is_complete: bool = True


@dataclass(frozen=True)
class Banding(Grouping):
    """A number in bands, each of which starts at an edge. `bounds` has the edges as R code."""

    edges: tuple[float, ...]
    bounds: tuple[str, ...]
    titles: tuple[str, ...]

    def sort(self, vector: Vector) -> tuple[list[Group], Places]:
        name, lows, highs = self.operand, (None, *self.bounds), (*self.bounds, None)
        groups = []
        for title, low, high in zip(self.titles, lows, highs, strict=True):
            limits = [f"{name} >= {low}"] * bool(low) + [f"{name} < {high}"] * bool(high)
            groups.append(Group(title, " and ".join(limits)))
        # For a few edges, comparing is several times quicker than searching.
        where = np.ones(len(vector.values), np.min_scalar_type(len(groups) + 1))
        for edge in self.edges:
            where += vector.values >= edge
        where[vector.missing] = len(groups) + 1
        return [*groups, Group(None, f"{name} is missing")], where


@dataclass(frozen=True, eq=False)
class CellSums:
    """Combinations that occur: the group of each in each grouping, from 0, and its sums."""

    codes: Sequence[Places]
    sums: Sums


@dataclass(frozen=True)
class CrossPlan:
    """The margins to count. Where `period` is in one, its clusters are whole within a period."""

    groupings: Sequence[Grouping]
    margins: Sequence[Margin]
    period: int | None = None
    joint: Margin = ()
    """The groupings to cross all together, for a model of them all."""


@dataclass(frozen=True, eq=False)
class Crossing:
    """`joint` may have several cells for one combination, and is None if they are too many."""

    groups: Sequence[Sequence[Group]]
    margins: Mapping[Margin, CellSums]
    joint: CellSums | None


def combined(codes: Sequence[Places], sizes: Sequence[int], count: int) -> tuple[Places, int]:
    """One code for each combination of `count` rows' codes, in their order, and how many codes."""
    if len(codes) == 1:
        return codes[0], sizes[0]
    cell, size = np.zeros(count, np.int64), 1
    for own, own_size in zip(codes, sizes, strict=True):
        if size * own_size >= 2**62:
            cell, size = _renumbered(cell)
        cell *= own_size
        cell += own
        size *= own_size
    return (cell, size) if size <= _MOST_IN_GRID else _renumbered(cell)


def _renumbered(cell: Places) -> tuple[Places, int]:
    codes, distinct = pd.factorize(cell, sort=True)
    return codes, len(distinct)


@entry
def _add_rows(cell: Places, terms: Floats, totals: Floats, example: Places) -> None:
    for row in range(len(cell)):
        example[cell[row]] = row
        for term in range(len(terms)):
            totals[cell[row], term] += terms[term, row]


class Addends:
    """The terms of some rows or cells, to be added up in many ways. `largest` is a maximum."""

    def __init__(self, terms: Sums) -> None:
        self._largest = terms.get("largest")
        keys = [key for key in terms if key != "largest"]
        self._terms = np.array([terms[key] for key in keys], np.float64)
        self.terms: Sums = dict(zip(keys, self._terms, strict=True))

    def by(self, codes: Sequence[Places], sizes: Sequence[int]) -> CellSums:
        cell, size = combined(codes, sizes, self._terms.shape[1])
        cell = np.require(cell, np.int64, ["C", "W"])
        totals, example = np.zeros((size, len(self._terms))), np.full(size, -1)
        _add_rows(cell, self._terms, totals, example)
        occurs = example >= 0
        sums = dict(zip(self.terms, np.ascontiguousarray(totals[occurs].T), strict=True))
        if self._largest is not None:
            largest = np.full(size, -math.inf)
            np.maximum.at(largest, cell, self._largest)
            sums["largest"] = largest[occurs]
        return CellSums([own[example[occurs]].astype(np.int64) for own in codes], sums)


def distribution_of(data: pd.DataFrame, rows: Rows, number: Expression) -> Distribution:
    require_settled(data, columns_of(number))
    values = compute(number, data).values
    if rows.repeats is not None or len(rows) < len(data):
        values = values[pd.unique(rows.positions) if rows.repeats is not None else rows.positions]
    values, counts = np.unique(values, return_counts=True)
    kept = slice(values.searchsorted(-math.inf, "right"), values.searchsorted(math.inf))
    return Distribution(values[kept], counts[kept], bool((values == np.floor(values))[kept].all()))


def cross_rows(data: pd.DataFrame, rows: Rows, plan: CrossPlan) -> Crossing:
    is_everyone = rows.repeats is None and len(rows) == len(data)
    groups, codes = [], []
    for grouping in plan.groupings:
        require_settled(data, columns_of(grouping.expression))
        vector = compute(grouping.expression, data)
        own, where = grouping.sort(vector if is_everyone else vector.take(rows.positions))
        groups.append(own)
        codes.append(where.astype(np.min_scalar_type(len(own))) - 1)
    terms = row_terms(rows)
    addends = Addends(
        terms | ({"largest": terms["actual"]} if rows.outcome.kind == "amount" else {})
    )
    margins = {}
    clustered: dict[bool, tuple[Places, ...]] = {}
    for margin in plan.margins:
        own_codes, sizes = [codes[at] for at in margin], [len(groups[at]) for at in margin]
        margins[margin] = addends.by(own_codes, sizes)
        if rows.cluster is not None:
            is_within = plan.period in margin
            if is_within not in clustered:
                period = codes[plan.period] if is_within and plan.period is not None else 0
                units = rows.cluster * (int(np.max(period)) + 1) + period
                order = np.argsort(units, kind="stable")
                clustered[is_within] = (
                    order,
                    *(x[order] for x in (units, terms["actual"], terms["base"])),
                )
            order, units, actual, base = clustered[is_within]
            cell, size = combined(own_codes, sizes, len(rows))
            found = cluster_sums(np.zeros(size + 1), units, cell[order] + np.int64(1), actual, base)
            occurs = np.flatnonzero(found["clusters"])[1:]
            margins[margin].sums.update({key: values[occurs] for key, values in found.items()})
    return Crossing(groups, margins, CellSums([codes[at] for at in plan.joint], addends.terms))

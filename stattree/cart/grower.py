"""Growing many trees on one set of coded predictors."""

import contextlib
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stattree.cart.kernels import growth, layout, totals
from stattree.cart.kernels.layout import Design, Floats, Objective, Records, Rows
from stattree.cart.kernels.sorting import DIGIT_BITS
from stattree.cart.outcomes import weights_of
from stattree.cart.threads import raise_if_stopped, stop_flag, stoppable
from stattree.tree.settings import Control

_FIRST_CAPACITY = 1 << 16
_LARGEST = 1 << 60
_NO_SUMS = np.empty(0)
# A tree on fewer cells than this is done long before Ctrl-C would be missed.
_BRIEF_CELLS = 1 << 20


@dataclass(frozen=True, eq=False)
class Grown:
    """A tree as arrays. A parent comes before its children, and a right child after its left."""

    nodes: Records
    totals: Floats
    """Each node's sums of the outcome, as `layout.N_SUMS` describes."""
    order: Rows
    held: Rows
    splits: Records
    sides: NDArray[np.int8]

    @property
    def number(self) -> NDArray[np.int64]:
        return self.nodes["number"]

    @property
    def parent(self) -> NDArray[np.int64]:
        """The position of each node's parent. The root's is -1."""
        return self.nodes["parent"]

    @property
    def n(self) -> NDArray[np.int64]:
        return self.nodes["n"]

    def rows(self, position: int) -> Rows:
        return self.order[self.nodes["start"][position] : self.nodes["stop"][position]]

    def final_nodes(self, *, held: bool = False) -> NDArray[np.intp]:
        """The position of the node at which each row of `order`, or of `held`, ends."""
        prefix = "held_" if held else ""
        starts, stops = self.nodes[f"{prefix}own_start"], self.nodes[f"{prefix}stop"]
        by_start = starts.argsort()
        return by_start.repeat((stops - starts)[by_start])

    def sums(self, values: ArrayLike) -> Floats:
        """Each node's sum of a value for every row of the design, or of several in columns."""
        columns = np.require(values, np.float64, ["C", "W"])
        sums = np.zeros((len(self.nodes), *columns.shape[1:]))
        totals.sum_by_node(
            self.nodes, self.order, columns.reshape(len(columns), -1), sums.reshape(len(sums), -1)
        )
        return sums


class _Space(NamedTuple):
    """One tree's working arrays. Most of their pages are never touched."""

    scratch: layout.Scratch
    row_lists: tuple[Any, ...]
    histograms: Floats


class Grower:
    """Grows trees under one control. Several threads may call `grow` at once.

    Unless it `rounds_as_r`, the first of equally good splits wins, which is quicker.
    """

    def __init__(
        self,
        design: Design,
        control: Control,
        cost: Sequence[float] | None = None,
        *,
        rounds_as_r: bool = True,
    ) -> None:
        self.design, self.control, self._rounds_as_r = design, control, rounds_as_r
        self._costs = np.ones(len(design.variables)) if cost is None else np.array(cost, float)
        self._idle: list[_Space] = []

    def grow(
        self,
        outcome: Objective,
        rows: ArrayLike | None = None,
        *,
        held: ArrayLike = (),
        risk_scale: float = math.nan,
        keeps_splits: bool = False,
        fixed_sums: Floats = _NO_SUMS,
    ) -> Grown:
        """Grow on the given row positions, which may repeat, and send `held` rows down as well.

        cp is a share of `risk_scale`, or else of the root's risk. Unless it `keeps_splits`, the
        search looks for no competitor, and for surrogates only where a row needs one.

        Trees on all the rows, whose outcomes differ but whose weights and times do not, grow
        sooner from the `fixed_sums` of any one of them.
        """
        assert rows is None or not len(fixed_sums)
        work = functools.partial(
            self._grow, outcome, rows, held, risk_scale, keeps_splits, fixed_sums
        )
        # Three classes try every subset of a factor's levels, which is slow on however few rows.
        is_brief = outcome.width == layout.N_SUMS and self.design.bins.size < _BRIEF_CELLS
        return work() if is_brief else stoppable(work)

    def fixed_sums(self, outcome: Objective) -> Floats:
        """Each bin's usable rows, weight and weighted time, which no outcome changes."""
        if outcome.width != layout.N_SUMS:
            return _NO_SUMS
        weights, design = weights_of(outcome.rows), self.design
        terms = [np.ones(len(design.bins))] * 2
        if weights is not None:
            terms = [outcome.rows[:, layout.REPEATS] * (weights > 0), weights]
        if outcome.criterion == layout.POISSON:
            terms.append(terms[1] * outcome.rows[:, layout.Y])
        sums = np.zeros((len(design.only_code), layout.N_SUMS))
        for bins, first in zip(design.bins.T, design.first_bins, strict=True):
            for column, term in enumerate(terms):
                totals = np.bincount(bins, term)
                sums[first : first + len(totals), column] = totals
        return sums.ravel()

    def _grow(
        self,
        outcome: Objective,
        rows: ArrayLike | None,
        held: ArrayLike,
        risk_scale: float,
        keeps_splits: bool,
        fixed_sums: Floats,
    ) -> Grown:
        design, n_rows = self.design, len(self.design.bins)
        limits = self._limits(float(risk_scale), keeps_splits)
        splits_per_node = (1 + limits.maxcompete + limits.maxsurrogate) * keeps_splits
        sides_per_node = 0
        if keeps_splits:
            factors = design.variables[design.variables["is_unordered"] == 1]
            sides_per_node = 2 * int(np.sort(factors["n_bins"])[-splits_per_node:].sum())

        capacity = _FIRST_CAPACITY
        while True:
            order = (
                np.arange(n_rows, dtype=np.uint32) if rows is None else np.array(rows, np.uint32)
            )
            held_rows = np.array(held, np.uint32)
            n_inner = min(capacity, 1 << limits.maxdepth, len(order) + 1)
            output = layout.Output(
                np.empty(2 * n_inner + 1, layout.NODE),
                np.empty((2 * n_inner + 1, outcome.width)),
                np.empty(n_inner * splits_per_node, layout.SPLIT),
                np.empty(min(n_inner * sides_per_node, capacity << 10), np.int8),
                np.zeros(3, np.int64),
            )
            space = self._take_space(outcome.width, max(len(order), n_rows))
            routing = layout.Routing(order, held_rows, *space.row_lists)
            scratch = space.scratch._replace(stop=stop_flag())
            has_room = growth.grow(
                design, outcome, limits, scratch, routing, output,
                space.histograms, fixed_sums, sides_per_node,
            )  # fmt: skip
            self._idle.append(space)
            raise_if_stopped()
            if has_room:
                break
            capacity *= 16
        n_nodes, n_splits, n_sides = output.used.tolist()
        return Grown(
            output.nodes[:n_nodes].copy(),
            output.node_sums[:n_nodes].copy(),
            order,
            held_rows,
            output.splits[:n_splits].copy(),
            output.sides[:n_sides].copy(),
        )

    def _limits(self, risk_scale: float, keeps_splits: bool) -> layout.Limits:
        control, n_variables = self.control, len(self._costs)
        return layout.Limits(
            min(int(control.minsplit), _LARGEST),
            min(max(int(control.minbucket), 1), _LARGEST),
            min(int(control.maxdepth), 61),
            min(int(control.maxcompete), n_variables) if keeps_splits else 0,
            min(int(control.maxsurrogate), n_variables),
            int(control.usesurrogate),
            int(control.surrogatestyle),
            float(control.cp),
            risk_scale,
            keeps_splits,
            self._rounds_as_r,
        )

    def _take_space(self, width: int, n_rows: int) -> _Space:
        """Working arrays that no other thread is using."""
        with contextlib.suppress(IndexError):
            space = self._idle.pop()
            if len(space.scratch.running) == width and len(space.scratch.keys) > n_rows:
                return space
        n_variables, n_bins = len(self._costs), len(self.design.only_code)
        most_bins = int(self.design.variables["n_bins"].max())
        sums = _aligned_zeros(layout.BOUND + 1, width)
        scratch = layout.Scratch(
            costs=self._costs,
            found=np.zeros(n_variables, layout.SPLIT),
            level_sides=np.zeros(n_bins, np.int8),
            ranking=np.zeros(n_variables + 2, np.int64),
            running=np.zeros((width, most_bins)),
            gain_bounds=np.empty(most_bins),
            level_keys=np.empty(n_bins),
            is_open=np.zeros(n_bins, np.uint8),
            sequence=np.empty(most_bins, np.int64),
            keys=np.empty(n_rows + 1, np.int64),
            spare_keys=np.empty(max(n_rows, n_bins), np.int64),
            digit_counts=np.empty(1 << DIGIT_BITS, np.int64),
            spare_histogram=_aligned_zeros(1, n_bins * width)[0],
            sums=sums,
            low_column=sums[layout.LOW].reshape(width, 1),
            stop=stop_flag(),
        )
        lists = (np.empty(n_rows + 1, np.uint32) for _ in range(3))
        histograms = _aligned_zeros(min(self.control.maxdepth, 61) + 3, n_bins * width)
        return _Space(scratch, (np.empty(n_rows, np.int8), *lists), histograms)


def _aligned_zeros(n_rows: int, n_columns: int) -> Floats:
    """Zeros that start on a cache line, so that no bin straddles two."""
    room = np.zeros(n_rows * n_columns + 8)
    skip = -room.ctypes.data % 64 // 8
    return room[skip : skip + n_rows * n_columns].reshape(n_rows, n_columns)

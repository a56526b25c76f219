"""One bootstrap sample: the tree regrown on it, and the old tree's rules applied to it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stattree.analysis.nodes.sums import Places, parent_places, roll_up
from stattree.analysis.search.growth import Growth
from stattree.cart.grower import Grower, Grown
from stattree.cart.kernels import layout
from stattree.cart.options import make_cost
from stattree.cart.problem import pose
from stattree.stats.intervals import Floats
from stattree.tree.model import Tree

# Overlaps are measured on at most about this many rows of each of the old tree's leaves.
_ROWS_A_LEAF = 4_000


class Replicate(NamedTuple):
    """Each array but `uses` has an entry for each node of the old tree."""

    overlap: Floats
    """Its overlap with the regrown node that is most like it."""
    estimate: Floats
    rest_estimate: Floats
    has_split: NDArray[np.bool_]
    """Whether the regrown tree divides its rows by the same variable."""
    cut: Floats
    uses: NDArray[np.int64]
    """The depth and the variable of each regrown split, in two columns."""


class Bootstrap:
    """Resamples `growth`'s rows, or whole clusters. `where` is each row's place in `tree`."""

    def __init__(self, tree: Tree, where: Places, growth: Growth, seed: int) -> None:
        frame, rows = growth.frame, growth.rows
        self.rows, self.where, self.seed = rows, where, seed
        self.parent = parent_places([node.number for node in tree.nodes])
        self.outcome = pose(frame, growth.method, growth.parms, rows.repeats).outcome
        self.cases = rows.or_ones(rows.repeats)
        self.case_weights = self.outcome.rows[:, layout.WEIGHT] / self.cases
        self.terms = [rows.or_ones(rows.weights) * x for x in (rows.value, rows.or_ones(rows.base))]

        # A level more than the old tree has lets a segment come back by another route.
        depth = min(growth.control.maxdepth, max(node.depth for node in tree.nodes) + 1)
        control = replace(growth.control, maxdepth=depth, maxcompete=0)
        design = growth.design()
        if (design.codes >= 0).all() and not any(p.kind == "factor" for p in frame.predictors):
            control = replace(control, maxsurrogate=0)
        self.grower = Grower(design, control, make_cost(growth.cost, frame.predictors))

        names = {predictor.name: variable for variable, predictor in enumerate(frame.predictors)}
        place = {node.number: position for position, node in enumerate(tree.nodes)}
        self.splits = [
            (
                place[node.number],
                names.get(tree.predictors[node.primary.variable].name, -1),
                place[2 * node.number],
                place[2 * node.number + 1],
            )
            for node in tree.nodes
            if node.primary
        ]
        chances = np.minimum(_ROWS_A_LEAF / np.bincount(where)[where], 1)
        self.probes = np.flatnonzero(np.random.default_rng(seed).random(len(rows)) < chances)
        self.probe_weights = (self.cases / chances)[self.probes]
        self.probe_of = np.zeros(len(rows), np.intp)
        self.probe_of[self.probes] = np.arange(len(self.probes))

    def estimates(self, counts: Floats) -> tuple[Floats, Floats]:
        """The estimate in each old node and in the rest, given how often each row counts."""
        size = len(self.parent)
        actual, base = (
            roll_up(np.bincount(self.where, counts * term, size).astype(float), self.parent)
            for term in self.terms
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            return actual / base, (actual[0] - actual) / (base[0] - base)

    def replicate(self, number: int) -> Replicate:
        counts = self._draw(np.random.default_rng([self.seed, number]))
        values = self.outcome.rows.copy()
        values[:, layout.WEIGHT], values[:, layout.REPEATS] = self.case_weights * counts, counts
        outcome = self.outcome._replace(rows=values)
        with np.errstate(divide="ignore", invalid="ignore"):
            grown = self.grower.grow(
                outcome, np.flatnonzero(counts), held=self.probes, keeps_splits=True
            )
        shared = self._shared_rows(grown)
        inner = np.flatnonzero(grown.nodes["left"] >= 0)
        primaries = grown.splits[grown.nodes["first_split"][inner]]

        has_split, cuts = np.zeros(len(shared), bool), np.full(len(shared), np.nan)
        for place, variable, left, right in self.splits:
            is_alike = primaries["variable"] == variable
            is_alike &= shared[place, inner] >= shared[place, 0] / 2
            lefts = grown.nodes["left"][inner[is_alike]]
            # How far each candidate sends the old node's two children different ways.
            with np.errstate(invalid="ignore"):
                first, second = (
                    shared[child, lefts] / (shared[child, lefts] + shared[child, lefts + 1])
                    for child in (left, right)
                )
            parting = np.nan_to_num(np.abs(first - second))
            if parting.any():
                has_split[place], cuts[place] = True, primaries["cut"][is_alike][parting.argmax()]
        uses = np.column_stack((grown.nodes["depth"][inner], primaries["variable"]))
        return Replicate(best_overlaps(shared), *self.estimates(counts), has_split, cuts, uses)

    def _draw(self, random: np.random.Generator) -> Floats:
        """How many of each row's cases are drawn. A row is one case, unless it has trials."""
        rows = self.rows
        if rows.cluster is not None:
            present = np.flatnonzero(np.bincount(rows.cluster))
            drawn = random.choice(present, len(present))
            return np.bincount(drawn, minlength=present[-1] + 1)[rows.cluster] * self.cases
        if rows.repeats is not None:
            return random.multinomial(rows.count, rows.repeats / rows.count).astype(float)
        drawn = random.integers(len(rows), size=len(rows))
        return np.bincount(drawn, minlength=len(rows)).astype(float)

    def _shared_rows(self, grown: Grown) -> Floats:
        """How many of the original rows lie in each old node and each regrown one."""
        shape = len(self.parent), len(grown.nodes)
        cells = self.where[grown.held].astype(np.intp) * shape[1] + grown.resting_places(held=True)
        weights = self.probe_weights[self.probe_of[grown.held]]
        resting = np.bincount(cells, weights, shape[0] * shape[1]).astype(float).reshape(shape)
        return roll_up(roll_up(resting, self.parent).T, grown.parent).T


def best_overlaps(shared: Floats) -> Floats:
    """Each old node's greatest Jaccard index with a new one. The roots come first.

    Any two large nodes overlap, so the index of what the two leave out counts if it is smaller.
    """
    apart = shared[:, :1] + shared[:1] - 2 * shared
    agreed = np.minimum(shared, shared[0, 0] - shared - apart)
    with np.errstate(divide="ignore", invalid="ignore"):
        overlaps: Floats = np.nan_to_num(agreed / (agreed + apart)).max(axis=1)
    return overlaps

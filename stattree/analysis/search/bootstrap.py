"""Bootstrap samples: the search repeated on each, and the old tree's rules applied to it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stattree.analysis.outcomes.rows import Rows
from stattree.analysis.outcomes.sums import Places, parent_places, roll_up
from stattree.cart.threads import map_in_threads
from stattree.data.formulas.predictors import Predictor
from stattree.progress import progress
from stattree.stats.intervals import Floats
from stattree.tree.model import Tree

STABLE = 0.7
"""The share of resamples in which a stable segment comes back."""
SAME_SEGMENT = 0.7
"""The Jaccard index from which a regrown node is the same segment."""
_CELLS_WORTH_THREADS = 50_000
# Overlaps are measured on at most about this many rows of each of the old tree's leaves.
_ROWS_A_LEAF = 4_000


class Regrown(NamedTuple):
    """A tree as arrays. Parents come first, and a right child follows its left one."""

    parent: Places
    where: Places
    """The node of each probe row."""
    inner: Places
    """The nodes that are split. The other arrays have an entry for each of these."""
    depth: Places
    left: Places
    variable: Places
    cut: Floats


class Regrowable(ABC):
    """A search that can be repeated on a resample of its `rows`."""

    rows: Rows
    predictors: Sequence[Predictor]
    order: Places | None = None
    """The position of each of `rows` among those of the fit, if the search reordered them."""

    @abstractmethod
    def regrower(self, depth: int, probes: Places) -> Callable[[Floats], Regrown]:
        """A function of how often each row is drawn. Several threads may call it at once."""

    @property
    def cells(self) -> int:
        return len(self.rows) * len(self.predictors)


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
    """Resamples the search's rows, or whole clusters. `where` is each row's place in `tree`.

    A resample has about `most_rows` at most, which understates the stability of a larger book.
    """

    def __init__(
        self, tree: Tree, where: Places, search: Regrowable, seed: int, most_rows: float = np.inf
    ) -> None:
        where = where if search.order is None else where[search.order]
        self.share = min(most_rows / len(search.rows), 1)
        rows, self.is_large = search.rows, search.cells > _CELLS_WORTH_THREADS
        self.rows, self.where, self.seed = rows, where, seed
        self.parent = parent_places([node.number for node in tree.nodes])
        self.cases = rows.or_ones(rows.repeats)
        self.terms = [rows.or_ones(rows.weights) * x for x in (rows.value, rows.or_ones(rows.base))]

        names = {predictor.name: variable for variable, predictor in enumerate(search.predictors)}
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
        self.probes = np.flatnonzero(
            np.random.default_rng(seed % 2**32).random(len(rows)) < chances
        )
        self.probe_weights = (self.cases / chances)[self.probes]
        # A level more than the old tree has lets a segment come back by another route.
        self.regrow = search.regrower(max(node.depth for node in tree.nodes) + 1, self.probes)

    def replicates(self, count: int) -> list[Replicate]:
        with progress("Regrowing on resamples", count) as advance:

            def work(number: int) -> Replicate:
                replicate = self._replicate(number)
                advance()
                return replicate

            return map_in_threads(work, range(count), is_worth_it=self.is_large)

    def estimates(self, counts: Floats) -> tuple[Floats, Floats]:
        """The estimate in each old node and in the rest, given how often each row counts."""
        size = len(self.parent)
        actual, base = (
            roll_up(np.bincount(self.where, counts * term, size).astype(float), self.parent)
            for term in self.terms
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            return actual / base, (actual[0] - actual) / (base[0] - base)

    def _replicate(self, number: int) -> Replicate:
        counts = self._draw(np.random.default_rng([self.seed % 2**32, number]))
        grown = self.regrow(counts)
        shared = self._shared_rows(grown)
        has_split, cuts = np.zeros(len(shared), bool), np.full(len(shared), np.nan)
        for place, variable, left, right in self.splits:
            is_alike = grown.variable == variable
            is_alike &= shared[place, grown.inner] >= shared[place, 0] / 2
            lefts = grown.left[is_alike]
            # How far each candidate sends the old node's two children different ways.
            with np.errstate(invalid="ignore"):
                first, second = (
                    shared[child, lefts] / (shared[child, lefts] + shared[child, lefts + 1])
                    for child in (left, right)
                )
            parting = np.nan_to_num(np.abs(first - second))
            if parting.any():
                has_split[place], cuts[place] = True, grown.cut[is_alike][parting.argmax()]
        uses = np.column_stack((grown.depth, grown.variable))
        return Replicate(best_overlaps(shared), *self.estimates(counts), has_split, cuts, uses)

    def _draw(self, random: np.random.Generator) -> Floats:
        """How many of each row's cases are drawn. A row is one case, unless it has trials."""
        rows = self.rows
        if rows.cluster is not None:
            present = np.flatnonzero(np.bincount(rows.cluster))
            drawn = random.choice(present, math.ceil(self.share * len(present)))
            return np.bincount(drawn, minlength=present[-1] + 1)[rows.cluster] * self.cases
        if rows.repeats is not None:
            return random.multinomial(
                math.ceil(self.share * rows.count), rows.repeats / rows.count
            ).astype(float)
        drawn = random.integers(len(rows), size=math.ceil(self.share * len(rows)))
        return np.bincount(drawn, minlength=len(rows)).astype(float)

    def _shared_rows(self, grown: Regrown) -> Floats:
        """How many of the original rows lie in each old node and each regrown one."""
        shape = len(self.parent), len(grown.parent)
        cells = self.where[self.probes].astype(np.intp) * shape[1] + grown.where
        weights = self.probe_weights
        resting = np.bincount(cells, weights, shape[0] * shape[1]).astype(float).reshape(shape)
        return roll_up(roll_up(resting, self.parent).T, grown.parent).T


def recovery(replicates: Sequence[Replicate], overlap: float = SAME_SEGMENT) -> Floats:
    """The share of resamples in which each node comes back."""
    return np.asarray(np.mean([each.overlap >= overlap - 1e-12 for each in replicates], axis=0))


def best_overlaps(shared: Floats) -> Floats:
    """Each old node's greatest Jaccard index with a new one. The roots come first.

    Any two large nodes overlap, so the index of what the two leave out counts if it is smaller.
    """
    apart = shared[:, :1] + shared[:1] - 2 * shared
    agreed = np.minimum(shared, shared[0, 0] - shared - apart)
    with np.errstate(divide="ignore", invalid="ignore"):
        overlaps: Floats = np.nan_to_num(agreed / (agreed + apart)).max(axis=1)
    return overlaps

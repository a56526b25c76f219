"""Growing a tree one tested step at a time.

A node is tested only if the step above it held up, and at its share of the level. That is
Meinshausen's (2008) hierarchical testing, and holds the level over the whole tree.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stattree.analysis.outcomes.rows import Rows
from stattree.analysis.outcomes.sums import Places
from stattree.analysis.search.bootstrap import Regrowable, Regrown
from stattree.analysis.search.lookahead.bins import Bins, Mask
from stattree.analysis.search.lookahead.divisions import (
    Division,
    Plan,
    parts_of,
    plan_of,
    with_exact_cuts,
)
from stattree.analysis.search.lookahead.scores import Candidates, Scanner, Shape
from stattree.analysis.search.lookahead.steps import (
    OVERWHELMING,
    Noise,
    Step,
    overwhelming_step,
    resampled_step,
)
from stattree.analysis.search.nulls import null_outcomes
from stattree.analysis.search.thinning import canonical_order, thin
from stattree.analysis.study.options import Options
from stattree.cart.threads import map_in_threads
from stattree.data.formulas.frame import ModelFrame
from stattree.progress import progress
from stattree.stats.intervals import Floats
from stattree.tree.settings import Control

# Noise is drawn on about this many rows with an outcome other than 0, and this many others.
MOST_EVENTS, MOST_AMOUNTS, MOST_OTHERS = 2_000, 5_000, 10_000
# Beneath the root, the level is small and its p-value is read from a curve, so less will do.
_DRAWS_BENEATH, _ROWS_BENEATH = 128, 0.4
_CELLS_WORTH_THREADS = 20_000
_ROWS_FOR_EDGES = 100_000
# A regrown tree stops where noise would often give its best split.
_WEAKEST_REGROWN = 3.0
_NOISE_IN_PAIRS = 6.0


class Tested(NamedTuple):
    step: Step
    candidates: Candidates
    scores: Floats
    tags: Floats


Tester = Callable[[Scanner, float, Shape | None], Tested | None]
"""From a node's rows its level and perhaps the one shape that may win, the best step, if any."""


@dataclass(eq=False)
class Branch:
    """A node. `positions` lead to its rows, and `children` are its inside and its outside."""

    positions: Places
    depth: int = 0
    share: float = 1.0
    """Its share of the level."""
    division: Division | None = None
    inside: Mask | None = None
    children: list["Branch"] = field(default_factory=list)
    step: Step | None = None
    """The step that starts here. The inner node of a pair has none."""
    competitors: list[Division] = field(default_factory=list)

    def holds(self, alpha: float) -> bool:
        return self.step is not None and self.step.p_value <= alpha * self.share

    def divide(self, plan: Plan) -> list["Branch"]:
        """Make the plan's nodes, and give its leaves."""
        made: dict[tuple[bool, ...], Branch] = {(): self}
        for path, positions in parts_of(plan, self.positions).items():
            made[path] = Branch(positions, self.depth + len(path))
            made[path[:-1]].children.append(made[path])
        self.division, self.inside = plan.first, plan.first.inside
        for side in plan.under if plan.second else ():
            assert plan.second is not None
            made[side,].division = plan.second
            made[side,].inside = plan.second.inside[plan.first.inside == side]
        return [branch for branch in made.values() if not branch.children]


class LookaheadSearch(Regrowable):
    """Predictors go by name and rows by their values, so that neither's order matters."""

    order: Places

    def __init__(
        self, frame: ModelFrame, codes: NDArray[np.int32], rows: Rows, control: Control
    ) -> None:
        self.predictors = predictors = frame.predictors
        self.control = control
        self.variables = sorted(range(len(predictors)), key=lambda v: predictors[v].name)
        named = [predictors[variable] for variable in self.variables]
        self.bins = Bins.of(named, [codes[variable] for variable in self.variables], rows.repeats)
        self.edges = [np.empty(0)] * len(named)
        """For each number, the least value in each fine bin."""
        for place, variable in enumerate(self.variables):
            if not predictors[variable].is_factor:
                step = len(rows) // _ROWS_FOR_EDGES + 1
                self.edges[place] = np.full(self.bins.axes.n_bins[place], np.nan)
                np.fmin.at(
                    self.edges[place],
                    self.bins.fine[place, ::step],
                    frame.columns[variable][::step],
                )
        self.order = canonical_order(self.bins.fine, rows)
        for column in self.bins.fine:
            column[:] = column.take(self.order)
        self.rows = rows.take(self.order)
        self.description = ""
        self._singles, self._all = Candidates.of(self.bins, []), Candidates.of(self.bins)
        self._used_pairs: set[tuple[int, int]] = set()

    def grow(self, codes: NDArray[np.int32], options: Options) -> Branch:
        """Leaves keep their best step, though it failed."""
        level = [root := Branch(np.arange(len(self.rows)))]
        with progress("Searching", self.control.maxdepth) as advance:
            while level:
                is_large = len(level) > 1 and self.cells > _CELLS_WORTH_THREADS
                found = map_in_threads(
                    lambda branch: self._step(branch, codes, options), level, is_worth_it=is_large
                )
                level = [leaf for leaves in found for leaf in leaves]
                advance()
        return root

    def _step(self, branch: Branch, codes: NDArray[np.int32], options: Options) -> list[Branch]:
        """Test a node and divide it. Gives the leaves to test next."""
        rows, control = self.rows.take(branch.positions), self.control
        if not self._can_split(branch, rows, rows.count):
            return []
        scanner = Scanner(self.bins, rows, branch.positions, control.minbucket)
        test = self.tester(scanner, options, branch.depth)
        if (found := test(scanner, options.alpha * branch.share, None)) is None:
            return []
        step, candidates, scores, tags = found
        if (plan := plan_of(scanner, candidates, scores, tags, step.candidate)) is None:
            return []
        branch.step = step
        if not branch.holds(options.alpha):
            branch.divide(plan)
            return []

        original = self.order[branch.positions]
        plan = with_exact_cuts(scanner, plan, lambda v: codes[self.variables[v]].take(original))
        if plan.second:
            self._used_pairs.add(
                (int(candidates.first[step.candidate]), int(candidates.second[step.candidate]))
            )
        rivals = [
            v
            for v in np.argsort(-scores[: len(self.bins)], kind="stable")
            if v != plan.first.variable
        ]
        plans = (
            plan_of(scanner, candidates, scores, tags, v) for v in rivals[: control.maxcompete]
        )
        branch.competitors = [each.first for each in plans if each]
        leaves, cases = branch.divide(plan), self.rows.or_ones(self.rows.repeats)
        for leaf in leaves:
            leaf.share = (
                branch.share * (cases[leaf.positions].sum() / rows.count + 1 / len(leaves)) / 2
            )
        return leaves

    def _can_split(self, branch: Branch, rows: Rows, count: float) -> bool:
        control = self.control
        if branch.depth >= control.maxdepth or count < max(control.minsplit, 2 * control.minbucket):
            return False
        ratios = rows.value if rows.base is None else rows.value / rows.base
        return bool(np.ptp(ratios) > 1e-12 * np.abs(ratios).max())

    def tester(self, first: Scanner, options: Options, depth: int = 0) -> Tester:
        """Tests the rows of `first`, or others like them, against one store of noise."""
        is_root = depth == 0
        candidates = self._all if depth + 2 <= self.control.maxdepth else self._singles
        source = functools.cache(lambda: self._noise(first, candidates, options.seed, depth))
        noise = functools.cache(lambda batch, size: source()(batch, size))

        def test(scanner: Scanner, level: float, only: Shape | None) -> Tested | None:
            value = scanner.rows.value[:, None]
            scores, tags = (x[:, 0] for x in scanner.scores(self._singles, value))
            scores = scores if only is None else scores * (self._singles.shape == only)
            if scores.max() >= OVERWHELMING:
                return Tested(overwhelming_step(scores, level), self._singles, scores, tags)
            if candidates is not self._singles:
                scores, tags = (x[:, 0] for x in scanner.scores(candidates, value))
            scores = scores if only is None else scores * (candidates.shape == only)
            if not scores.any():
                return None
            source()
            step = resampled_step(
                candidates,
                scores,
                noise,
                level,
                options.most_trees if is_root else min(options.most_trees, _DRAWS_BENEATH),
                is_exact=is_root,
                is_large=is_root and self.cells > _CELLS_WORTH_THREADS,
                has_tariff=self.rows.outcome.expected is not None,
            )
            return Tested(step, candidates, scores, tags)

        return test

    def _noise(self, real: Scanner, candidates: Candidates, seed: int, depth: int) -> Noise:
        is_root, rows = depth == 0, real.rows
        share = 1 if is_root else _ROWS_BENEATH
        events = MOST_AMOUNTS if rows.outcome.kind == "amount" else MOST_EVENTS
        sample, drawn = thin(rows, round(share * events), round(share * MOST_OTHERS))
        positions = real.positions[drawn]
        least = max(round(self.control.minbucket * len(sample) / rows.count), 1)
        scanner = Scanner(self.bins, sample, positions, least)
        columns = [
            column.take(positions).astype(np.int32) - 1
            if is_factor
            else column.take(positions) * 1.0
            for column, is_factor in zip(self.bins.fine, self.bins.is_unordered, strict=True)
        ]
        draw, description = null_outcomes(sample, columns)
        if is_root:
            self.description = description

        def noise(batch: int, size: int) -> Floats:
            random = np.random.default_rng([seed % 2**32, depth, rows.count, batch])
            outcomes = np.array([draw(random) for _ in range(size)], float).T
            return scanner.scores(candidates, np.ascontiguousarray(outcomes))[0]

        return noise

    def regrower(self, depth: int, probes: Places) -> Callable[[Floats], Regrown]:
        """Untested, with cuts at the edges of bins, and with only the pairs that the tree has."""
        candidates, bins = Candidates.of(self.bins, sorted(self._used_pairs)), self.bins
        handicap = np.where(candidates.shape > Shape.LEVELS, _NOISE_IN_PAIRS, 0.0)
        total = self.rows.count

        def step(branch: Branch, counts: Floats, least: float) -> list[Branch]:
            rows, own = self.rows.take(branch.positions), counts[branch.positions]
            if branch.depth >= depth or not self._can_split(
                branch, rows, own.sum() * self.control.minbucket / least
            ):
                return []
            scanner = Scanner(bins, rows, branch.positions, least, own)
            scores, tags = (x[:, 0] for x in scanner.scores(candidates, rows.value[:, None]))
            gains = scores**2 - handicap
            # A cell must beat its own predictors' single splits, which it nearly contains.
            is_cell = np.isin(candidates.shape, (Shape.CELL, Shape.BAND))
            gains[
                is_cell
                & (scores < 1.3 * np.maximum(scores[candidates.first], scores[candidates.second]))
            ] = 0
            best = int(gains.argmax())
            if branch.depth and gains[best] < _WEAKEST_REGROWN**2:
                return []
            plan = plan_of(scanner, candidates, scores, tags, best)
            return branch.divide(plan) if plan else []

        def regrow(counts: Floats) -> Regrown:
            least = max(self.control.minbucket * counts.sum() / total, 1)
            pending = [root := Branch(np.flatnonzero(counts))]
            while pending:
                pending += step(pending.pop(), counts, least)
            return self._flatten(root, probes)

        return regrow

    def _flatten(self, root: Branch, probes: Places) -> Regrown:
        branches, parent, where, splits = [root], [0], np.zeros(len(probes), np.intp), []
        cuts = []
        for place, branch in enumerate(branches):
            if (division := branch.division) is None:
                continue
            here, edges = np.flatnonzero(where == place), self.edges[division.variable]
            is_inside = division.members.take(self.bins.fine[division.variable].take(probes[here]))
            where[here] = len(branches) + ~is_inside
            splits.append((place, branch.depth, len(branches), self.variables[division.variable]))
            cuts.append(edges[division.members.argmin()] if len(edges) else np.nan)
            branches += branch.children
            parent += [place, place]
        inner, depths, lefts, variables = np.array(splits, np.intp).reshape(-1, 4).T
        return Regrown(np.array(parent), where, inner, depths, lefts, variables, np.array(cuts))

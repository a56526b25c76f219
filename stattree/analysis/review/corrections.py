"""Corrections to a tariff, admitted one at a time and fitted together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stattree.analysis.classes.grouping import ClassLimits, choose_classes
from stattree.analysis.classes.partition import branch_of_classes
from stattree.analysis.outcomes.contrast import contrast
from stattree.analysis.outcomes.rows import Rows
from stattree.analysis.outcomes.sums import Places, node_sums
from stattree.analysis.search.lookahead.bins import Bins
from stattree.analysis.search.lookahead.divisions import (
    BinSums,
    Division,
    Plan,
    plan_of,
    with_exact_cuts,
)
from stattree.analysis.search.lookahead.scores import Scanner, Shape
from stattree.analysis.search.lookahead.search import Branch, LookaheadSearch, Tested, Tester
from stattree.analysis.study.options import Options
from stattree.stats.intervals import Floats

LEVEL_SHARE = 0.1
"""The share of alpha that tests the tariff's overall level. The search has the rest."""
_SWEEPS, _LAST_SWEEPS, _SETTLED = 1, 100, 1e-9
_LEAST_MULTIPLIER = 0.01


@dataclass(frozen=True, eq=False)
class Correction:
    """Classes of one predictor (`of_bin`), or the cells of a `plan` on two.

    Each class keeps the share `trust` of its departure from the tariff. `critical` is the z that
    the search had to exceed.
    """

    variables: tuple[int, ...]
    p_value: float
    critical: float
    trust: Floats
    of_bin: Places | None = None
    plan: Plan | None = None

    def classes(self, bins: Bins, positions: Places) -> Places:
        if self.of_bin is not None:
            return np.asarray(self.of_bin.take(bins.fine[self.variables[0]].take(positions)))
        plan = self._on(bins, positions)
        assert plan.second is not None
        cell = 2 * plan.first.inside + (plan.second.inside & np.isin(plan.first.inside, plan.under))
        return np.asarray(cell - (plan.under == (True,)) * (cell > 0))

    def branch(self, bins: Bins) -> Branch:
        root = Branch(np.arange(bins.fine.shape[1]))
        if self.of_bin is not None:
            return branch_of_classes(self.variables[0], self.classes(bins, root.positions))
        root.divide(self._on(bins, root.positions))
        return root

    def _on(self, bins: Bins, positions: Places) -> Plan:
        assert self.plan is not None
        assert self.plan.second is not None
        first, second = (
            replace(part, inside=part.members.take(bins.fine[part.variable].take(positions)))
            for part in (self.plan.first, self.plan.second)
        )
        return replace(self.plan, first=first, second=second)


@dataclass(frozen=True, eq=False)
class Corrected:
    """`level` is the tariff's actual over expected, and `level_p` its adjusted p-value."""

    corrections: Sequence[Correction]
    multipliers: Sequence[Floats]
    level: float
    level_p: float
    has_level: bool

    def factors(self, bins: Bins, positions: Places) -> Floats:
        """Each row's whole multiplier."""
        product = np.full(len(positions), self.level if self.has_level else 1.0)
        for correction, multipliers in zip(self.corrections, self.multipliers, strict=True):
            product *= multipliers[correction.classes(bins, positions)]
        return product


def find_corrections(
    search: LookaheadSearch, test: Tester, positions: Places, most: int, options: Options
) -> Corrected:
    """Stop at the first proposal that fails, which holds the level over them all."""
    rows, bins = search.rows.take(positions), search.bins
    least = search.control.minbucket * len(positions) / len(search.rows)
    sums = node_sums(rows, np.zeros(len(rows), np.intp), np.zeros(1, np.int64))
    whole = contrast(replace(rows.outcome, against="expected"), sums, np.zeros(1, np.int64))
    level_p = min(float(np.nan_to_num(whole.p_value[0], nan=1)) / LEVEL_SHARE, 1.0)
    fit = _JointFit(rows)
    corrections: list[Correction] = []
    while len(corrections) < most:
        scanner = Scanner(
            bins, replace(rows, base=rows.or_ones(rows.base) * fit.product), positions, least
        )
        tested = test(scanner, level := options.alpha * (1 - LEVEL_SHARE), None)
        if tested and tested.candidates.shape[tested.step.candidate] == Shape.LEVELS:
            # A few bands are simpler than a table of many levels, which may only stand for them.
            simpler = test(scanner, level, Shape.CUT)
            tested = simpler if simpler and simpler.step.p_value <= level else tested
        if (
            not tested
            or tested.step.p_value > level
            or not (found := _correction(scanner, tested, options))
        ):
            break
        corrections.append(found)
        fit.add(found.classes(bins, positions), found.trust)
    fit.sweep(_LAST_SWEEPS)
    return Corrected(
        corrections, fit.multipliers, float(whole.estimate[0]), level_p, level_p <= options.alpha
    )


def _correction(scanner: Scanner, tested: Tested, options: Options) -> Correction | None:
    step, candidates = tested.step, tested.candidates
    variable, bins = int(candidates.first[step.candidate]), scanner.bins
    facts = step.p_value / (1 - LEVEL_SHARE), step.critical * step.score
    trust = 1 - step.usual**3
    if candidates.shape[step.candidate] >= Shape.CELL:
        plan = plan_of(scanner, candidates, tested.scores, tested.tags, step.candidate)
        assert plan is not None
        plan = with_exact_cuts(
            scanner, plan, lambda v: bins.fine[v].take(scanner.positions).astype(np.int32)
        )
        assert plan.second is not None
        first, second = (_at_bin_edge(scanner, part) for part in (plan.first, plan.second))
        plan, count = replace(plan, first=first, second=second), 2 + len(plan.under)
        return Correction(
            (first.variable, second.variable), *facts, np.full(count, trust), plan=plan
        )

    fine, is_ordered = bins.fine[variable].take(scanner.positions), not bins.is_unordered[variable]
    is_present = np.bincount(fine, minlength=bins.axes.n_bins[variable]) > 0
    item = np.maximum(is_present.cumsum() - 1, 0)
    sums = BinSums.of(scanner, variable, item.take(fine))
    least = 3 if candidates.shape[step.candidate] == Shape.BAND else 2
    limits = ClassLimits(least_rows=scanner.least, least=least)
    classes = choose_classes(sums, is_ordered, limits, options.alpha, options.seed)
    if len(classes) == 1:
        return None
    of_bin, shares = classes.of_bin[item], np.full(len(classes), trust)
    if not is_ordered:
        of_bin[~is_present] = classes.default
        credible, raw = (np.bincount(classes.of_bin, x) for x in (classes.credible, sums.residual))
        shares = np.clip(np.divide(credible, raw, out=shares, where=raw != 0), 0, 1)
    return Correction((variable,), *facts, shares, of_bin)


def _at_bin_edge(scanner: Scanner, division: Division) -> Division:
    if scanner.bins.is_unordered[division.variable]:
        return division
    last = scanner.bins.fine[division.variable].take(scanner.positions)[division.inside].max()
    return replace(division, members=np.arange(len(division.members)) <= last)


class _JointFit:
    """Marginal totals (Bailey, 1963), with each class's departure shrunk by its trust.

    Every correction keeps the total of the expected outcome.
    """

    def __init__(self, rows: Rows) -> None:
        self.actual, self.base = rows.weighted(rows.value), rows.weighted(rows.or_ones(rows.base))
        self.product = np.ones(len(rows))
        self.parts: list[tuple[Places, Floats, Floats]] = []
        self.multipliers: list[Floats] = []

    def add(self, classes: Places, trust: Floats) -> None:
        self.parts.append(
            (classes, np.bincount(classes, self.actual, len(trust)).astype(float), trust)
        )
        self.multipliers.append(np.ones(len(trust)))
        self._refit(len(self.parts) - 1)
        self.sweep(_SWEEPS)

    def sweep(self, most: int) -> None:
        for _ in range(most):
            if max(map(self._refit, range(len(self.parts))), default=0) < _SETTLED:
                return

    def _refit(self, place: int) -> float:
        (classes, actual, trust), old = self.parts[place], self.multipliers[place]
        others = np.bincount(classes, self.base * self.product, len(old)) / old
        ratio = np.divide(
            actual * others.sum() / actual.sum(), others, out=np.ones(len(old)), where=others > 0
        )
        new = np.maximum(1 + trust * (ratio - 1), _LEAST_MULTIPLIER)
        self.multipliers[place] = new = new * self.base.sum() / (new @ others)
        self.product *= (new / old).take(classes)
        return float(np.abs(new / old - 1).max())

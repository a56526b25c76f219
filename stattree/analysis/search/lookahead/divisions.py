"""From a winning candidate to the splits that it stands for, with exact cuts."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from stattree.analysis.outcomes.families import NORMAL, Family
from stattree.analysis.outcomes.sums import Places
from stattree.analysis.search.lookahead.bins import Mask
from stattree.analysis.search.lookahead.scores import Candidates, Scanner, Shape
from stattree.stats.credibility import credibility_factors
from stattree.stats.intervals import Floats

Codes = Callable[[int], NDArray[np.int32]]
"""A predictor's exact codes for the node's rows."""


@dataclass(frozen=True, eq=False)
class Division:
    """`members` marks a predictor's fine bins, and `inside` the node's rows, on one side.

    For a number, that is the lower side.
    """

    variable: int
    members: Mask
    inside: Mask
    reliability: float | None = None
    """For a factor of many levels, the share of the contrast that is credible."""


@dataclass(frozen=True, eq=False)
class Plan:
    """A split, and perhaps a second one beneath the sides of the first that `under` lists."""

    first: Division
    second: Division | None = None
    under: tuple[bool, ...] = ()
    corner: int | None = None
    """The one cell of a pair that differs, numbered as in `kernels`."""


@dataclass(frozen=True, eq=False)
class BinSums:
    """Sums over a node's rows in each of some bins, none empty. `variance` is the residual's."""

    count: Floats
    exposure: Floats
    base: Floats
    residual: Floats
    variance: Floats
    mean: float = 0.0
    family: Family = NORMAL

    @classmethod
    def of(cls, scanner: Scanner, variable: int, bins: Places) -> "BinSums":
        rows, actual = scanner.rows, scanner.rows.value * scanner.weights
        mean = actual.sum() / scanner.base.sum()
        residuals = actual - scanner.base * mean
        unit = scanner.sum_of_squares(variable, residuals[:, None])[0] / scanner.spread.sum()
        exposure = scanner.base if rows.exposure is None else scanner.weights * rows.exposure
        terms = scanner.counts, exposure, scanner.base, residuals, unit * scanner.spread
        count, size, base, residual, variance = (np.bincount(bins, x).astype(float) for x in terms)
        return cls(count, size, base, residual, variance, mean, rows.outcome.distribution)

    def take(self, which: slice) -> "BinSums":
        arrays = {k: v[which] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **arrays)  # type: ignore[arg-type]

    def variance_at(self, distance: Floats) -> Floats:
        """The variance, were each bin's true mean this far from the node's."""
        growth = np.maximum(self.family.variance(self.mean + distance), 0)
        growth = np.maximum(growth * self.variance.sum() / (growth @ self.variance), 0.1)
        return np.asarray(self.variance * growth)

    def credibility(self) -> Floats:
        return credibility_factors(self.residual / self.base, self.variance / self.base**2)

    def credible_residuals(self) -> Floats:
        """Where no bin earns any credibility, the order is that of the least bit of it."""
        factors, precisions = self.credibility(), self.base**2 / self.variance
        credible = self.residual * (
            factors if factors.any() else 1e-3 * precisions / precisions.max()
        )
        return np.asarray(credible - self.base * credible.sum() / self.base.sum())


def plan_of(
    scanner: Scanner, candidates: Candidates, scores: Floats, tags: Floats, candidate: int
) -> Plan | None:
    bins, shape = scanner.bins, candidates.shape[candidate]
    one, other = int(candidates.first[candidate]), int(candidates.second[candidate])

    def division(axis: int, side: int) -> Division:
        members = bins.members(axis, side)
        return Division(axis % len(bins), members, scanner.is_inside(axis % len(bins), members))

    if scores[candidate] <= 0:
        return None
    if shape == Shape.LEVELS:
        found = _by_credibility(scanner, one)
        return Plan(found) if found else None
    if shape == Shape.CUT:
        return Plan(division(one, int(tags[candidate])))
    sides, corner = divmod(int(tags[candidate]), 4)
    side, other_side = divmod(sides, bins.n_sides(len(bins) + other))
    first, second = division(len(bins) + one, side), division(len(bins) + other, other_side)
    if scores[other] > scores[one]:
        first, second, corner = second, first, (0, 2, 1, 3)[corner]
    if shape == Shape.INTERACTION:
        return Plan(first, second, (True, False))
    return Plan(first, second, (corner < 2,), corner)


def _by_credibility(scanner: Scanner, variable: int) -> Division | None:
    """Order the levels by their credible means, so that thin ones stay in the middle, and cut."""
    levels, size = (
        scanner.bins.fine[variable].take(scanner.positions),
        scanner.bins.axes.n_bins[variable],
    )
    is_present = np.bincount(levels, minlength=size) > 0
    present = np.flatnonzero(is_present)
    sums = BinSums.of(scanner, variable, (is_present.cumsum() - 1).take(levels))
    count, base, residual, credible = (
        sums.count,
        sums.base,
        sums.residual,
        sums.credible_residuals(),
    )
    order = np.argsort(credible / base, kind="stable")
    below, base_below, raw, gap = (
        x[order].cumsum()[:-1] for x in (count, base, residual, credible)
    )
    gains = gap**2 / (base_below * (base.sum() - base_below))
    gains[np.minimum(below, count.sum() - below) < scanner.least] = 0
    if not gains.any():
        return None
    members, cut = np.zeros(size, bool), int(gains.argmax())
    members[present[order[: cut + 1]]] = True
    reliability = float(np.clip(gap[cut] / raw[cut], 0, 1)) if raw[cut] else 0.0
    return Division(variable, members, members.take(levels), reliability)


def with_exact_cuts(scanner: Scanner, plan: Plan, codes: Codes) -> Plan:
    """Move each cut within the bins beside it, to where the deviance falls most."""
    plan = replace(plan, first=_moved(scanner, plan, plan.first, codes))
    return replace(plan, second=_moved(scanner, plan, plan.second, codes)) if plan.second else plan


@np.errstate(divide="ignore", invalid="ignore")
def _moved(scanner: Scanner, plan: Plan, division: Division, codes: Codes) -> Division:
    variable, bins = division.variable, scanner.bins
    if bins.is_unordered[variable]:
        return division
    fine, exact = bins.fine[variable].take(scanner.positions), codes(variable)
    groups = (
        bins.coarse(variable).astype(np.intp) if plan.second else np.arange(len(division.members))
    )
    below = groups[fine[division.inside].max()]
    is_near = (groups == below) | (groups == groups[fine[~division.inside].min()])
    near = np.flatnonzero(is_near.take(fine) & (exact >= 0))
    distinct, rank = np.unique(exact[near], return_inverse=True)

    # A row's cell is its corner. Moving a row to the lower side takes `step` off that.
    step = 2 if division is plan.first else 1
    cell = 2 * ~plan.first.inside + (~plan.second.inside if plan.second else 0)
    cell[near] |= step
    sums = []
    for term in (scanner.counts, scanner.base, scanner.rows.value * scanner.weights):
        moved = np.bincount(rank * 4 + cell[near], term[near], 4 * len(distinct)).reshape(-1, 4)
        moved = np.vstack([np.zeros(4), moved.cumsum(axis=0)])
        sums.append(np.bincount(cell, term, 4) - moved + moved[:, np.arange(4) ^ step])
    leaves = [[0, 1], [2, 3]]
    for side in plan.under:
        leaves.remove([0, 1] if side else [2, 3])
        leaves += [[0], [1]] if side else [[2], [3]]
    parts = leaves if plan.corner is None else [[plan.corner], [*{0, 1, 2, 3} - {plan.corner}]]
    count, base, actual = sums
    mean, deviance = actual[0].sum() / base[0].sum(), scanner.rows.outcome.distribution.deviance
    gains = np.zeros(len(count))
    for cells in parts:
        size, total = base[:, cells].sum(axis=1), actual[:, cells].sum(axis=1)
        total = total if scanner.rows.outcome.distribution.is_signed else np.maximum(total, 0)
        gains += size * deviance(total / size, np.asarray(mean))
    smallest = np.min([count[:, cells].sum(axis=1) for cells in leaves], axis=0)
    gains = np.where((smallest >= scanner.least) & np.isfinite(gains), gains, -1)
    inside = division.inside.copy()
    if gains.max() > 0:
        inside[near] = rank < int((gains >= gains.max() * (1 - 1e-10)).argmax())
    return replace(division, inside=inside)


def parts_of(plan: Plan, positions: Places) -> dict[tuple[bool, ...], Places]:
    """The rows of each node of a plan, by the sides taken on the way. Parents come first."""
    parts: dict[tuple[bool, ...], Places] = {}
    for side in (True, False):
        is_here = plan.first.inside == side
        parts[side,] = positions[is_here]
        if plan.second and side in plan.under:
            parts |= {
                (side, s): positions[is_here & (plan.second.inside == s)] for s in (True, False)
            }
    return parts

"""The best score of every predictor and pair in one node, for any outcomes on its rows."""

import itertools
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy import special

from stattree.analysis.outcomes.baselines import Hazard
from stattree.analysis.outcomes.rows import Rows
from stattree.analysis.outcomes.sums import Places
from stattree.analysis.search.lookahead import kernels
from stattree.analysis.search.lookahead.bins import FEW_LEVELS, Bins, Integers, Mask
from stattree.cart.kernels.layout import N_SUMS
from stattree.stats.intervals import Floats

# Past this many predictors there are too many pairs to weigh.
MOST_PAIRED = 60
_TAME_COUNT = 6


class Shape(IntEnum):
    """What a candidate sets apart."""

    CUT = 0
    LEVELS = 1
    """A factor of many levels, tested as a whole."""
    BAND = 2
    CELL = 3
    INTERACTION = 4


@dataclass(frozen=True, eq=False)
class Candidates:
    """Each candidate is a shape on one predictor or two, and stands for all its cuts."""

    shape: Places
    first: Places
    second: Places
    pairs: Integers

    @classmethod
    def of(cls, bins: Bins, pairs: list[tuple[int, int]] | None = None) -> "Candidates":
        """By default, with every pair that can be divided."""
        if pairs is None:
            usable = [v for v in range(len(bins)) if bins.n_sides(len(bins) + v)]
            pairs = list(itertools.combinations(usable, 2)) if len(usable) <= MOST_PAIRED else []
            pairs += [(v, v) for v in usable if not bins.is_unordered[v]]
        entries = [(Shape.CUT, v, v) for v in range(len(bins))]
        entries += [(Shape.BAND if a == b else Shape.CELL, a, b) for a, b in pairs]
        entries += [(Shape.INTERACTION, a, b) for a, b in pairs]
        has_many = [bins.is_unordered[v] and _is_many(bins, v) for v in range(len(bins))]
        entries += [(Shape.LEVELS, v, v) for v in range(len(bins)) if has_many[v]]
        shape, first, second = np.array(entries, np.int64).T
        return cls(shape, first, second, np.array(pairs, np.int64).reshape(-1, 2))


def _is_many(bins: Bins, variable: int) -> bool:
    first, stop = bins.axes.first_side[variable : variable + 2]
    return int(np.count_nonzero(bins.axes.earlier[first:stop] < 0)) > FEW_LEVELS


class Scanner:
    """Scores outcomes on `rows`, which lie at `positions` in the bins.

    `counts` says how often a bootstrap drew each row's cases.
    """

    def __init__(
        self, bins: Bins, rows: Rows, positions: Places, least: float, counts: Floats | None = None
    ) -> None:
        self.bins, self.rows, self.least = bins, rows, float(least)
        self.positions = np.ascontiguousarray(positions, np.int64)
        self.cases = rows.or_ones(rows.repeats)
        self.counts = self.cases if counts is None else counts
        weights, base = rows.or_ones(rows.weights), rows.or_ones(rows.base)
        self.weights = weights * self.counts
        self.base = self.weights * base
        self.spread = self.weights * weights * base**rows.outcome.base_power
        is_tame = rows.outcome.kind != "amount" and rows.weights is None
        self.dispersion = rows.outcome.dispersion
        self.is_robust = not (self.dispersion or (is_tame and rows.value.max() <= _TAME_COUNT))

    @np.errstate(divide="ignore", invalid="ignore")
    def scores(self, candidates: Candidates, outcomes: Floats) -> tuple[Floats, Floats]:
        """Each candidate's best z, and the tag of its cuts, for each column of `outcomes`."""
        bins, size, pairs = self.bins, outcomes.shape[1], candidates.pairs
        width = -(-(kernels.RESIDUALS + size * (1 + self.is_robust)) // N_SUMS) * N_SUMS
        values = np.zeros((len(outcomes), width))
        values[:, 0], values[:, 1], values[:, 2] = self.counts, self.base, self.spread
        residuals = outcomes * self.weights[:, None]
        means = self.weights @ outcomes / self.base.sum()
        residuals -= self.base[:, None] * means
        squares = residuals * residuals
        if self.counts is not self.cases or self.rows.repeats is not None:
            squares /= self.counts[:, None]
        values[:, 3 : 3 + size] = residuals
        if self.is_robust:
            values[:, 3 + size : 3 + 2 * size] = squares
        ones = np.ones(len(values))
        total, sum_of_squares = ones @ values, ones @ squares
        best, where = np.zeros((2, len(bins) + len(pairs), 2, size))
        variance = sum_of_squares / total[kernels.SPREAD]
        if isinstance(self.rows.outcome.baseline, Hazard) and not self.is_robust:
            variance = np.minimum(variance, means)  # The log-rank variance is at most Poisson's.
        scale = self._scale(means, self.dispersion * means if self.dispersion else variance)
        space = self._workspace(len(pairs) > 0, width, size)
        kernels.scan(
            bins.fine,
            self.positions,
            values.ravel(),
            total,
            bins.axes,
            pairs,
            scale,
            space,
            best,
            where,
        )
        scores, tags = (np.concatenate([x[:, 0], x[len(bins) :, 1]]) for x in (best, where))
        if self.rows.cluster is not None:
            effects = np.array([self.sum_of_squares(v, residuals) for v in range(len(bins))])
            larger = np.maximum(effects[candidates.first], effects[candidates.second])
            scores /= larger[: len(scores)] / sum_of_squares
        wholes = [self._levels_score(v, residuals) for v in candidates.first[len(scores) :]]
        scores = np.nan_to_num(np.vstack([np.sqrt(scores), *wholes]), posinf=0)
        return scores, tags

    def _scale(self, means: Floats, variance: Floats) -> kernels.Variances:
        """Each variance function is a quadratic, so three points give its slope and curve."""
        function, step = self.rows.outcome.distribution.variance, np.where(means == 0, 1, means / 2)
        below, at, above = function(means - step), function(means), function(means + step)
        slope, curve = (
            (above - below) / (2 * step * at),
            (above + below - 2 * at) / (2 * step**2 * at),
        )
        return kernels.Variances(variance, slope, curve, self.least, self.is_robust)

    def _workspace(self, has_pairs: bool, width: int, size: int) -> kernels.Workspace:
        axes, count = self.bins.axes, len(self.bins)
        sides, widest = np.diff(axes.first_side) + 1, axes.n_bins[count:].max()
        room = max(axes.n_bins.max(), sides.max(), max(sides[count:].max(), widest) * widest)
        return kernels.Workspace(
            np.empty((count, len(self.rows) * has_pairs), np.uint8),
            np.empty(room * width),
            np.empty((2, room * width)),
            np.empty((4, width)),
            np.empty((2, size)),
        )

    def _powers(self, groups: Places, residuals: Floats) -> Floats:
        cluster, size = self.rows.cluster, (int(groups.max()) + 1, residuals.shape[1])
        units = np.arange(len(groups)) if cluster is None else cluster.astype(np.int64, copy=False)
        repeats = self.cases if cluster is None else np.ones(len(groups))
        powers = np.zeros((size[0], 3, size[1]))
        kernels.sum_powers(
            groups.astype(np.int64), units, repeats, residuals, np.zeros(size), powers
        )
        if self.dispersion:
            # The units of summarised cells are many small records, whose variance is known.
            variance = self.dispersion * (self.weights @ self.rows.value) / self.base.sum()
            powers[:, 1], powers[:, 2] = variance * np.bincount(groups, self.spread)[:, None], 0
        return powers

    def sum_of_squares(self, variable: int, residuals: Floats) -> Floats:
        """Of the residuals of rows, or of clusters as far as a predictor keeps them whole."""
        groups = self.bins.fine[variable].take(self.positions)
        if not self.bins.is_unordered[variable]:
            groups = self.bins.coarse(variable).take(groups)
        return np.asarray(self._powers(groups, residuals)[:, 1].sum(axis=0))

    def _levels_score(self, variable: int, residuals: Floats) -> Floats:
        """Whether the residuals of two units of one level tend to agree, as a two-sided z.

        The variance comes from the same pairs, so this holds for any outcome and for thin levels.
        """
        levels = self.bins.fine[variable].take(self.positions)
        first, second, fourth = self._powers(levels, residuals).transpose(1, 0, 2)
        sizes = np.bincount(levels, self.spread)
        weights = 1 / (sizes + sizes.sum() / np.count_nonzero(sizes))
        variance = 2 * weights**2 @ (second**2 - fourth)
        df = (weights @ second) ** 2 / (weights**2 @ second**2)
        ratio = np.maximum(1 + weights @ (first**2 - second) * np.sqrt(2 / (df * variance)), 1e-3)
        root = np.sign(ratio - 1) * np.sqrt(df * (ratio - 1 - np.log(ratio)))
        return np.asarray(-special.ndtri_exp(special.log_ndtr(-root) - np.log(2)))

    def is_inside(self, variable: int, members: Mask) -> Mask:
        return np.asarray(members.take(self.bins.fine[variable].take(self.positions)))

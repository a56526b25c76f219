"""GLMs whose terms are all factors, fitted to cells by Newton's method.

A dense design matrix, as statsmodels takes, would hold a column for every level of a million
rows. Here the predictor is a few look-ups, and the information is a few two-way tables.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import linalg, sparse

from stattree.analysis.outcomes.links import Link
from stattree.analysis.outcomes.sums import Places
from stattree.stats.intervals import Floats

MOST_LEVELS = 2_500
_BUNDLE = 600
_MOST_STEPS = 100


@dataclass(frozen=True, eq=False)
class FactorFit:
    """`loss` is the deviance less a constant. `information` is that of every term's levels."""

    effects: Floats
    mean: Floats
    loss: float
    rank: int
    information: Floats


class FactorModel:
    """`factors` has each term's codes, from 0. `unit` is the size of a deviance that is noise."""

    def __init__(
        self, link: Link, factors: Sequence[Places], actual: Floats, base: Floats, unit: float
    ) -> None:
        self._link, self._actual, self._base, self._unit = link, actual, base, unit
        sizes = [int(codes.max()) + 1 for codes in factors]
        self._starts = np.cumsum([1, *sizes])  # The intercept is first.
        self._bundles: list[tuple[Places, sparse.csr_array]] = []
        waiting = sorted(range(len(factors)), key=sizes.__getitem__)
        while waiting or not self._bundles:
            members = [waiting.pop()] if waiting else []
            while waiting and math.prod(sizes[at] for at in (*members, waiting[0])) <= _BUNDLE:
                members.append(waiting.pop(0))
            self._bundles.append(self._bundle(members, factors, sizes))
        self._incidence = self._information(np.ones(len(actual)))

    def _bundle(
        self, members: list[int], factors: Sequence[Places], sizes: list[int]
    ) -> tuple[Places, sparse.csr_array]:
        """Small factors are looked up together: each cell's code, and each code's levels."""
        codes, shape = np.zeros(len(self._actual), np.intp), [sizes[at] for at in members]
        for at in members:
            codes = codes * sizes[at] + factors[at]
        size = math.prod(shape)
        levels = np.indices(shape).reshape(-1, size) + self._starts[members][:, None]
        if not self._bundles:
            levels = np.vstack([levels, np.zeros(size, int)])
        places = (np.tile(np.arange(size), len(levels)), levels.ravel())
        return codes, sparse.csr_array((np.ones(levels.size), places), (size, self._starts[-1]))

    def _information(self, weights: Floats) -> Floats:
        total = np.zeros((self._starts[-1],) * 2)
        for codes, levels in self._bundles:
            sums = np.bincount(codes, weights, levels.shape[0])
            total += (levels.T @ (levels * sums[:, None])).toarray()
        for (first, rows), (second, columns) in combinations(self._bundles, 2):
            shape = (rows.shape[0], columns.shape[0])
            table = np.bincount(first * shape[1] + second, weights, math.prod(shape))
            block = (rows.T @ table.reshape(shape)) @ columns
            total += block + block.T
        return total

    def _evaluate(self, effects: Floats) -> tuple[Floats, float]:
        (codes, levels), *others = self._bundles
        predictor = (levels @ effects).take(codes)
        for codes, levels in others:
            predictor += (levels @ effects).take(codes)
        mean = self._link.mean(predictor)
        return mean, self._link.loss(predictor, mean, self._actual, self._base)

    def _free(self, terms: Sequence[int]) -> Places:
        """The terms' levels, less those that others determine."""
        columns = np.concatenate([[0], *(np.arange(*self._starts[at : at + 2]) for at in terms)])
        columns = columns[self._incidence.diagonal()[columns] > 0]
        _, order, rank, _ = linalg.lapack.dpstrf(_scaled(self._incidence, columns)[0], tol=1e-10)
        return np.sort(columns[order[:rank] - 1])

    @np.errstate(all="ignore")
    def fit(self, terms: Sequence[int], near: FactorFit | None = None) -> FactorFit:
        """The fit of some terms. It starts from a fit that is `near`, and with its information."""
        link, actual, base, free = self._link, self._actual, self._base, self._free(terms)
        effects = np.zeros(self._starts[-1])
        if near is None:
            level = link.predictor(np.array([actual.sum() / base.sum()]))[0]
            target = self._incidence[:, 0] * level
            effects[free] = _solve(self._incidence, free, target)
        else:
            effects[free] = _solve(near.information, free, near.information @ near.effects)
        mean, loss = self._evaluate(effects)
        information = near.information if near else self._information(link.information(mean, base))
        gain = math.inf
        for _ in range(_MOST_STEPS):
            residuals = link.score(mean, actual, base)
            score = np.sum(
                [
                    levels.T @ np.bincount(c, residuals, levels.shape[0])
                    for c, levels in self._bundles
                ],
                axis=0,
            )
            step = _solve(information, free, score)
            if step @ score[free] > gain / 30:  # Old information serves until progress slows.
                information = self._information(link.curvature(mean, actual, base))
                step = _solve(information, free, score)
            gain = float(step @ score[free])
            enough = 1e-8 * (self._unit + (abs(loss - near.loss) if near else 0))
            if gain <= enough:
                return FactorFit(effects, mean, loss - gain, len(free), information)
            step *= min(link.longest_step / np.abs(step).max(), 1)
            for _ in range(30):
                trial = effects.copy()
                trial[free] += step
                trial_mean, trial_loss = self._evaluate(trial)
                if trial_loss <= loss + enough + 1e-13 * abs(loss):
                    effects, mean, loss = trial, trial_mean, trial_loss
                    break
                step /= 2
            else:
                break
        if near:  # Levels with no events can make it a poor start.
            return self.fit(terms)
        return FactorFit(
            effects, mean, loss if gain < 1e-3 * self._unit else math.nan, len(free), information
        )


def _scaled(matrix: Floats, columns: Places) -> tuple[Floats, Floats]:
    scale = np.maximum(matrix.diagonal()[columns], 1e-300) ** -0.5
    return matrix[np.ix_(columns, columns)] * scale * scale[:, None], scale


def _solve(matrix: Floats, columns: Places, target: Floats) -> Floats:
    """A level with no events has ever less information, so a little is added."""
    scaled, scale = _scaled(np.nan_to_num(matrix), columns)
    scaled[np.diag_indices(len(columns))] += 1e-12
    right = np.nan_to_num(target[columns] * scale)
    try:
        return np.asarray(scale * linalg.cho_solve(linalg.cho_factor(scaled), right))
    except linalg.LinAlgError:
        return np.asarray(scale * linalg.lstsq(scaled, right)[0])

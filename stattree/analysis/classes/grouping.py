"""Dividing one predictor's bins into classes, and choosing how many.

For each number of classes, the best division comes from Fisher's (1958) dynamic programme. A class
is added while what it adds shows in held-out folds. The folds are made from the bins' sums by data
fission (Leiner et al., 2023), so clusters and summarised tables need nothing of their own.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import special

from stattree.analysis.outcomes.sums import Places
from stattree.analysis.search.lookahead.bins import Mask, quantile_bins
from stattree.analysis.search.lookahead.divisions import BinSums
from stattree.stats.intervals import Floats

Direction = Literal["increasing", "decreasing"]
_FOLDS, _MOST_BLOCKS = 5, 128


@dataclass(frozen=True)
class ClassLimits:
    most: int = 8
    least_rows: float = 1.0
    least_exposure: float = 0.0
    directions: tuple[Direction, ...] = ()
    """If any, the classes' means must move in one of these."""
    least: int = 2
    """How many classes the search has already shown that there are."""


@dataclass(frozen=True, eq=False)
class Classes:
    """`of_bin` counts from 0, and `credible` is each bin's credible residual. `default` is the
    class nearest the portfolio, and `p_value` that of the last class to be added."""

    of_bin: Places
    credible: Floats
    default: int
    p_value: float

    def __len__(self) -> int:
        return int(self.of_bin.max()) + 1


def choose_classes(
    sums: BinSums, is_ordered: bool, limits: ClassLimits, alpha: float, seed: int
) -> Classes:
    fits, credible = _fits(sums, is_ordered, limits)
    others = replace(sums, variance=sums.variance * _FOLDS / (_FOLDS - 1))
    sums = replace(sums, variance=sums.variance_at(_class_means(fits[-1], credible, sums.base)))
    noise = np.random.default_rng(seed % 2**32).normal(size=(_FOLDS, len(sums.base)))
    held = sums.residual / _FOLDS + (noise - noise.mean(axis=0)) * np.sqrt(sums.variance / _FOLDS)
    folds = [
        _fits(
            replace(others, residual=(sums.residual - own) * _FOLDS / (_FOLDS - 1)),
            is_ordered,
            limits,
        )
        for own in held
    ]
    count, p_value = min(1 if limits.directions else limits.least, len(fits)), 0.0
    while count < len(fits) and (p := _p_of_more(sums, held, folds, count, is_ordered)) <= alpha:
        count, p_value = count + 1, max(p_value, p)
    of_bin = fits[count - 1]
    means = np.bincount(of_bin, credible) / np.bincount(of_bin, sums.base)
    return Classes(of_bin, credible, int(np.abs(means).argmin()), p_value)


def _p_of_more(
    sums: BinSums,
    held: Floats,
    folds: list[tuple[list[Places], Floats]],
    count: int,
    is_ordered: bool,
) -> float:
    """Do held-out residuals follow the next division, or the finest, within these classes?"""
    scores, variances = np.zeros(2), np.zeros(2)
    for residual, (fits, credible) in zip(held, folds, strict=True):
        present, following = (fits[min(k, len(fits)) - 1] for k in (count, count + 1))
        finest = fits[-1] if is_ordered else np.arange(len(credible))
        for place, finer in enumerate((following, finest)):
            change = _class_means(finer, credible, sums.base)
            change -= _class_means(present, change * sums.base, sums.base)
            scores[place] += change @ residual
            variances[place] += change**2 @ sums.variance / _FOLDS
    least = float((sums.variance**2 / sums.base**2).min())
    # Each two folds meet twice, as the fit and as the test, which doubles the variance.
    z = np.divide(scores, np.sqrt(2 * variances), out=np.zeros(2), where=variances > 1e-12 * least)
    return min(2 * float(special.ndtr(-z.max())), 1.0)


def _class_means(of_bin: Places, totals: Floats, base: Floats) -> Floats:
    return np.asarray((np.bincount(of_bin, totals) / np.bincount(of_bin, base))[of_bin])


def _fits(sums: BinSums, is_ordered: bool, limits: ClassLimits) -> tuple[list[Places], Floats]:
    """Each bin's class in the best division into 1, 2 and more, and its credible residual."""
    credible = sums.residual if is_ordered else sums.credible_residuals()
    if is_ordered:
        block = _monotone_blocks(sums, limits.directions)
    else:
        order, block = (
            np.argsort(credible / sums.base, kind="stable"),
            np.empty(len(credible), np.intp),
        )
        block[order] = quantile_bins(sums.base[order], _MOST_BLOCKS)
    terms = (credible, sums.base, sums.count, sums.exposure)
    edges = [np.append(0, np.bincount(block, term).cumsum()) for term in terms]
    total, base, count, exposure = (edge[None, :] - edge[:, None] for edge in edges)
    is_allowed: Mask = (
        (count >= limits.least_rows) & (exposure >= limits.least_exposure) & (base > 0)
    )
    gains = np.where(is_allowed, total**2 / np.where(is_allowed, base, 1), -np.inf)

    fits, best, starts = [np.zeros(len(block), np.intp)], gains[0], []
    while len(fits) < limits.most:
        options = best[:, None] + gains
        best = options.max(axis=0)
        if not np.isfinite(best[-1]):
            break
        starts.append(options.argmax(axis=0))
        cuts = [len(best) - 1]
        for start in reversed(starts):
            cuts.append(int(start[cuts[-1]]))
        fits.append(np.searchsorted(cuts[:0:-1], block, side="right"))
    return fits, credible


def _monotone_blocks(sums: BinSums, directions: tuple[Direction, ...]) -> Places:
    """Runs of bins whose means are monotone, as are the means of any classes made of them."""
    if not directions:
        return np.arange(len(sums.base))
    from scipy.optimize import isotonic_regression

    means = sums.residual / sums.base
    fits = (
        isotonic_regression(means, weights=sums.base, increasing=d == "increasing")
        for d in directions
    )
    best = max(fits, key=lambda fit: float(fit.x**2 @ sums.base))
    return np.arange(len(best.blocks) - 1).repeat(np.diff(best.blocks))

"""Strata of rows whose amounts are distributed alike, and each stratum's distribution.

Damage and injury claims can have one mean and quite different tails. Noise that mixed them would
understate how far the mean of the long-tailed claims can stray.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from stattree.stats.intervals import Floats

Codes = NDArray[np.intp]
_BINS = 32
_MOST_AMOUNTS = 4000
_LEAST_AMOUNTS = 25
_DEEPEST = 4
# Generous, as a needless stratum costs next to nothing.
_LEVEL = 0.1
# Neighbouring cuts are worth about this many separate tests.
_CUTS_WORTH = 8
_HEAVIEST_TAIL = 0.9
_POINTS_FOR_AMOUNT = 8
_LEAST_POINTS = 4096


def shape_strata(amounts: Floats, where: Codes, columns: Sequence[NDArray[Any]], n: int) -> Codes:
    """The stratum of each of `n` rows, from the `amounts` of the rows at `where`.

    The strata are the leaves of a tree on the amounts' ranks: their centre, spread and far ends.
    """
    step = -(-len(where) // _MOST_AMOUNTS) or 1
    amounts, where = amounts[::step], where[::step]
    stratum = np.zeros(n, np.intp)
    if len(where) < 2 * _LEAST_AMOUNTS or not len(columns):
        return stratum
    binnings = [_Binning.of(column, where) for column in columns]
    bins = np.array([binning.bins(where) for binning in binnings])
    pending, count = [(0, 0)], 1
    while pending:
        leaf, depth = pending.pop()
        own = np.flatnonzero(stratum[where] == leaf)
        if depth == _DEEPEST or len(own) < 2 * _LEAST_AMOUNTS:
            continue
        if split := _best_split(_scores(amounts[own]), bins[:, own], binnings):
            binning, is_moved = split
            rows = np.flatnonzero(stratum == leaf)
            stratum[rows[is_moved[binning.bins(rows)]]] = count
            pending += [(leaf, depth + 1), (count, depth + 1)]
            count += 1
    return stratum


@dataclass(frozen=True, eq=False)
class _Binning:
    """A column's bins, of which 0 holds the gaps. A factor has no `cuts`."""

    column: NDArray[Any]
    cuts: Floats | None
    size: int

    @classmethod
    def of(cls, column: NDArray[Any], where: Codes) -> "_Binning":
        if column.dtype.kind != "f":
            return cls(column, None, int(column.max()) + 2)
        known = np.sort(column[where])
        known = known[: known.searchsorted(np.inf, "right")]
        cuts = np.unique(known[np.arange(1, _BINS) * len(known) // _BINS]) if len(known) else known
        return cls(column, cuts, len(cuts) + 2)

    def bins(self, rows: Codes) -> Codes:
        values = self.column[rows]
        if self.cuts is None:
            return values.astype(np.intp) + 1
        return np.where(np.isnan(values), 0, self.cuts.searchsorted(values, "right") + 1)


def _scores(amounts: Floats) -> Floats:
    """Uncorrelated scores of variance 1, a row for each: polynomials in the normal scores."""
    _, place, counts = np.unique(amounts, return_inverse=True, return_counts=True)
    normal = special.ndtri((counts.cumsum() - counts / 2) / len(amounts))[place]
    powers = np.vander(normal, min(len(counts), 4), increasing=True)
    return np.asarray(np.linalg.qr(powers)[0][:, 1:].T * np.sqrt(len(amounts)))


@np.errstate(divide="ignore", invalid="ignore")
def _best_split(
    scores: Floats, bins: Codes, binnings: Sequence[_Binning]
) -> tuple[_Binning, NDArray[np.bool_]] | None:
    """The column and the bins that differ most from the others, if by more than chance."""
    (df, n), best = scores.shape, None
    least = (_LEVEL / len(binnings), 0.0)
    for own, binning in zip(bins, binnings, strict=True) if df else ():
        counts = np.bincount(own, minlength=binning.size)
        sums = np.array([np.bincount(own, score, binning.size) for score in scores])
        order = np.flatnonzero(counts)
        if binning.cuts is None:
            means = sums[:, order] / counts[order]
            between = (means * sums[:, order]).sum(axis=1)
            order = order[means[between.argmax()].argsort(kind="stable")]
        below = counts[order].cumsum()
        gains = (sums[:, order].cumsum(axis=1) ** 2).sum(axis=0) * n / (below * (n - below))
        gains[np.minimum(below, n - below) < _LEAST_AMOUNTS] = 0
        if not (gain := gains.max()):
            continue
        if binning.cuts is None:
            p_value = special.chdtrc(df * (len(order) - 1), between.sum())
        else:
            p_value = special.chdtrc(df, gain) * min(len(order) - 1, _CUTS_WORTH)
        if (p_value, -gain) < least:
            cut, is_moved = gains.argmax(), np.zeros(binning.size, bool)
            is_moved[order[: cut + 1]] = True
            if binning.cuts is not None:
                is_moved[: order[cut]] = True
            elif below[cut] > n / 2:  # A level with no amounts stays with the larger side.
                is_moved[order] ^= True
            least, best = (p_value, -gain), (binning, is_moved)
    return best


@dataclass(frozen=True, eq=False)
class Quantiles:
    """Each stratum's quantile function, as a run of `points`, with its mean."""

    points: Floats
    starts: Codes
    sizes: Codes
    means: Floats

    @classmethod
    def of(cls, amounts: Floats, stratum: Codes, is_signed: bool) -> "Quantiles":
        runs = [_smoothed(amounts[stratum == code], is_signed) for code in range(stratum.max() + 1)]
        sizes, means = np.array([len(run) for run in runs]), np.array([run.mean() for run in runs])
        return cls(np.concatenate(runs), sizes.cumsum() - sizes, sizes, means)

    def at(self, stratum: Codes, chance: Floats) -> Floats:
        return self.points[self.starts[stratum] + (chance * self.sizes[stratum]).astype(np.intp)]


def _smoothed(amounts: Floats, is_signed: bool) -> Floats:
    """Evenly spaced quantiles. A sample seldom holds the largest amounts, so its tail is fitted."""
    each = max(_POINTS_FOR_AMOUNT, _LEAST_POINTS // len(amounts))
    ordered = np.sort(amounts)
    if not is_signed:
        return _with_tail(ordered, each)
    middle, half = np.median(ordered), len(ordered) // 2
    below, above = middle - ordered[:half][::-1], ordered[half:] - middle
    return middle + np.append(-_with_tail(below, each)[::-1], _with_tail(above, each))


def _with_tail(ordered: Floats, each: int) -> Floats:
    """Each amount `each` times, but the largest as a Pareto tail with Hill's (1975) index."""
    points, count = ordered.repeat(each), int(np.sqrt(np.count_nonzero(ordered)))
    # Equal largest amounts are at a limit.
    if count < 2 or ordered[-1] == ordered[-2]:
        return points
    threshold = ordered[-count - 1]
    # One standard error more, as the samples that mislead are those whose tail looks light.
    index = min(np.log(ordered[-count:] / threshold).mean() * (1 + count**-0.5), _HEAVIEST_TAIL)
    beyond = np.arange(count * each - 0.5, 0, -1) / (count * each)
    points[-count * each :] = threshold * beyond**-index
    return points

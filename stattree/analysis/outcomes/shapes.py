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


class Quantiles:
    """Each stratum's amounts in order, and their mean."""

    def __init__(self, amounts: Floats, stratum: Codes) -> None:
        self.order, self.sizes = np.lexsort((amounts, stratum)), np.bincount(stratum)
        self.starts, self.points = self.sizes.cumsum() - self.sizes, amounts[self.order]
        self.means = np.bincount(stratum, amounts) / self.sizes

    def at(self, stratum: Codes, chance: Floats) -> Floats:
        places = self.starts[stratum] + (chance * self.sizes[stratum]).astype(np.intp)
        return np.asarray(self.points[places])

    def ranks(self) -> Codes:
        """Each amount's place in its stratum."""
        ranks = np.empty_like(self.order)
        ranks[self.order] = np.arange(len(ranks)) - self.starts.repeat(self.sizes)
        return ranks

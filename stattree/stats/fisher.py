"""The distributions behind Fisher's exact test: tables with their margins held fixed."""

import bisect
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

from stattree.errors import DataError
from stattree.stats.intervals import Floats

Counts = NDArray[np.int64]

# Tables whose probabilities differ by less than this share are equally likely.
TIE = 1e-7
# About 500 MB and a few seconds. Visits are in cells, to which nodes and paths are converted.
_MOST_HELD = 5_000_000
_MOST_VISITED = 200_000_000
_COST_OF_A_NODE, _COST_OF_A_PATH = 3000, 6
_MOST_COUNTED = 2**31


class TwoByTwo:
    """The top-left count of a 2 x 2 table, which follows Fisher's noncentral hypergeometric law.

    SciPy's version sums over every possible count, which takes minutes on a large portfolio.
    """

    def __init__(self, table: Counts) -> None:
        (self.count, b), (c, d) = table.tolist()
        _refuse_beyond(self.count + b + c + d, _MOST_COUNTED)
        self._row, self._column, self._offset = self.count + b, self.count + c, d - self.count
        self._least, self._most = max(0, -self._offset), min(self._row, self._column)

    def p_value(self, odds_ratio: float, alternative: str) -> float:
        counts, mass = self._distribution(math.log(odds_ratio))
        if alternative == "two.sided":
            extreme = mass <= mass[counts == self.count].sum() * (1 + TIE)
        else:
            extreme = counts <= self.count if alternative == "less" else counts >= self.count
        return min(float(mass[extreme].sum()), 1.0)

    def estimate(self) -> float:
        """The conditional maximum-likelihood odds ratio."""
        if self.count in (self._least, self._most):
            return 0.0 if self.count == self._least else math.inf
        return self._odds_ratio_where(lambda counts: counts - self.count, 0)

    def interval(self, conf_level: float) -> tuple[float, float]:
        tail = (1 - conf_level) / 2
        low, high = 0.0, math.inf
        if self.count > self._least:
            low = self._odds_ratio_where(lambda counts: counts >= self.count, tail)
        if self.count < self._most:
            high = self._odds_ratio_where(lambda counts: counts <= self.count, tail)
        return low, high

    def _odds_ratio_where(self, quantity: Callable[[Floats], ArrayLike], mean: float) -> float:
        from scipy.optimize import brentq

        def gap(log_odds: float) -> float:
            counts, mass = self._distribution(log_odds)
            return float(np.dot(mass, quantity(counts))) - mean

        return math.exp(brentq(gap, -150, 150, xtol=1e-13))

    def _log_step(self, count: Floats | int) -> Floats:
        """log P(count + 1) / P(count) at an odds ratio of 1."""
        falling = (self._row - count) / (count + 1) * (self._column - count)
        return np.asarray(np.log(falling / (self._offset + count + 1)))

    def _distribution(self, log_odds: float) -> tuple[Floats, Floats]:
        """Every count whose probability does not underflow, and that probability."""
        rising = range(self._least, self._most)
        steps = bisect.bisect_left(rising, log_odds, key=lambda k: -float(self._log_step(k)))
        mode = self._least + steps
        variance_bound = min(mode - self._least, self._most - mode) + 1
        reach = int(40 * math.sqrt(variance_bound)) + 800
        counts = np.arange(max(self._least, mode - reach), min(self._most, mode + reach) + 1.0)
        log_mass = np.concatenate([[0], np.cumsum(self._log_step(counts[:-1]) + log_odds)])
        return counts, special.softmax(log_mass)


def rarity(tables: Counts) -> Floats:
    """Of tables with the same margins, the less likely one has the larger sum of log factorials."""
    return np.asarray(special.gammaln(tables + 1).sum(axis=(-2, -1)))


class _Paths(NamedTuple):
    """Ways to fill the columns so far that leave the same row totals, by rising rarity."""

    left: Counts
    rarity: Floats
    mass: Floats


def exact_p_value(table: Counts) -> float:
    """The probability of an r x c table no likelier than this one.

    A network algorithm, after Mehta and Patel (1983): fill a column at a time, and settle a path
    as soon as even its likeliest completion is rare enough. Few paths stay open.
    """
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return 1.0
    if table.shape[0] > table.shape[1]:
        table = table.T
    _refuse_beyond(table.sum(), _MOST_HELD)
    log_factorial = special.gammaln(np.arange(table.sum() + 1) + 1)
    threshold = float(rarity(table)) - TIE
    columns = np.sort(table.sum(axis=0))
    stage = [_Paths(np.sort(table.sum(axis=1)), np.zeros(1), np.ones(1))]
    p_value, visited = 0.0, 0
    for done, total in enumerate(columns[:-1], 1):
        still_open, held = [], 0
        for paths in stage:
            cells = _fillings(total, paths.left)
            visited += cells.size + _COST_OF_A_NODE
            _refuse_beyond(visited, _MOST_VISITED)
            left = paths.left - cells
            added, kept = log_factorial[cells].sum(axis=1), log_factorial[left].sum(axis=1)
            # Multivariate hypergeometric, up to a constant.
            chance = special.softmax(-added - kept)
            is_last = done == len(columns) - 1
            least = kept if is_last else _least_rarity(left, columns[done:], log_factorial)
            unsettled = np.searchsorted(paths.rarity, threshold - added - least)
            p_value += chance @ np.append(paths.mass[::-1].cumsum()[::-1], 0)[unsettled]
            if not is_last:
                held += unsettled.sum()
                _refuse_beyond(held, _MOST_HELD)
                filling, path = _expand(unsettled)
                scores = paths.rarity[path] + added[filling]
                mass, live = paths.mass[path] * chance[filling], unsettled > 0
                still_open.append((np.sort(left[live]), unsettled[live], scores, mass))
        if not held:
            break
        visited += _COST_OF_A_PATH * held
        stage = list(_merge(*map(np.concatenate, zip(*still_open, strict=True))))
    return min(float(p_value), 1.0)


def _refuse_beyond(size: int, limit: int) -> None:
    if size > limit:
        raise DataError(
            "This table is too large for Fisher's exact test. "
            "Use chisq_test or, beyond 2 x 2, pass simulate_p_value=True."
        )


def _expand(sizes: Counts) -> tuple[Counts, Counts]:
    """Every pair (i, j) with j below sizes[i]."""
    owner = np.repeat(np.arange(len(sizes)), sizes)
    return owner, np.arange(len(owner)) - (sizes.cumsum() - sizes)[owner]


def _fillings(total: int, rows: Counts) -> Counts:
    """Every way to share a column's total among the rows."""
    cells: list[Counts] = []
    left = np.array([total])
    for row, room in enumerate(rows[:-1]):
        least = np.maximum(left - rows[row + 1 :].sum(), 0)
        options = np.minimum(left, room) - least + 1
        _refuse_beyond(options.sum() * len(rows), _MOST_HELD)
        owner, step = _expand(options)
        cells = [*(cell[owner] for cell in cells), least[owner] + step]
        left = left[owner] - cells[-1]
    return np.array([*cells, left]).T


def _least_rarity(rows: Counts, columns: Counts, log_factorial: Floats) -> Floats:
    """A floor under the rarity of any table with these margins, for each set of row totals.

    The margins fix the sum of count * log(expected). Less that term, each cell's log factorial is
    least at the floor of its expected count, as a Poisson probability is greatest there.
    """
    lowest = rows.min()
    expected = np.outer(np.arange(lowest, rows.max() + 1), columns) / columns.sum()
    mode = expected.astype(np.int64)
    by_total = (log_factorial[mode] + special.xlogy(expected - mode, expected)).sum(axis=1)
    return np.asarray(by_total[rows - lowest].sum(axis=1))


def _merge(left: Counts, repeats: Counts, scores: Floats, mass: Floats) -> Iterator[_Paths]:
    """Group paths by the sorted totals that they leave, and pool those that are equally rare."""
    node = pd.DataFrame(left).groupby(list(range(left.shape[1]))).ngroup().to_numpy()
    totals = left[np.unique(node, return_index=True)[1]]
    node = np.repeat(node, repeats)
    order = np.lexsort((scores, node))
    node, scores = node[order], scores[order]
    starts = np.flatnonzero(np.append(True, (np.diff(node) > 0) | (np.diff(scores) > TIE / 1000)))
    cuts = np.flatnonzero(np.diff(node[starts])) + 1
    pooled = np.add.reduceat(mass[order], starts)
    return map(_Paths, totals, np.split(scores[starts], cuts), np.split(pooled, cuts))

"""The distributions behind Fisher's exact test: tables with their margins held fixed."""

import bisect
import math
from collections.abc import Callable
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
# About 500 MB and ten seconds.
_MOST_HELD = 5_000_000
_MOST_VISITED = 100_000_000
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


class _Parts(NamedTuple):
    """Ways to fill some columns: the row totals they use, their rarity and their probability."""

    used: Counts
    rarity: Floats
    mass: Floats


def exact_p_value(table: Counts) -> float:
    """The probability of an r x c table no likelier than this one.

    Meets in the middle: the columns are cut into three sets, and each way to fill the first two
    looks up, in a sorted list for the third, all the completions that are rare enough.
    """
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return 1.0
    if table.shape[0] > table.shape[1]:
        table = table.T
    rows = table.sum(axis=1)
    _refuse_beyond(math.prod((rows + 1).tolist()), 2**53)
    radix = np.cumprod([1, *(rows[:-1] + 1)])
    columns = [_column(int(total), rows) for total in np.sort(table.sum(axis=0))[::-1]]
    sets = [_column(0, rows)] * 3
    for column in columns:
        sets[0] = _join(sets[0], column, rows, radix)
        sets.sort(key=lambda parts: len(parts.mass))
    first, second, third = sets
    _refuse_beyond(len(first.mass) * len(second.mass), _MOST_VISITED)

    # Complex numbers sort by real part, then imaginary: here by row totals, then rarest first.
    keys = third.used @ radix - 1j * third.rarity
    order = np.argsort(keys)
    keys = keys[order]
    rarer_mass = pd.Series(third.mass[order]).groupby(keys.real).cumsum().to_numpy()
    threshold = float(rarity(table)) - TIE
    second_codes, total = second.used @ radix, 0.0
    for used, score, mass in zip(*first, strict=True):
        fits = (second.used <= rows - used).all(axis=1)
        wanted = (rows - used) @ radix - second_codes[fits]
        needed = threshold - score - second.rarity[fits]
        last = np.searchsorted(keys, wanted - 1j * needed, side="right") - 1
        found = (last >= 0) & (keys.real[last] == wanted)
        total += mass * (second.mass[fits][found] @ rarer_mass[last[found]])
    return min(float(total / _multinomial(rows[np.newaxis], rows)[0]), 1.0)


def _refuse_beyond(size: int, limit: int) -> None:
    if size > limit:
        raise DataError(
            "This table is too large for Fisher's exact test. "
            "Use chisq_test or, beyond 2 x 2, pass simulate_p_value=True."
        )


def _multinomial(counts: Counts, rows: Counts) -> Floats:
    """Independent multinomial columns, given their row totals, have the law that the test needs."""
    ways = special.gammaln(counts.sum(axis=1) + 1) - special.gammaln(counts + 1).sum(axis=1)
    return np.asarray(np.exp(ways + counts @ np.log(rows / rows.sum())))


def _column(total: int, rows: Counts) -> _Parts:
    """Every way to share a column's total among the rows."""
    cells = np.zeros((1, 0), dtype=np.int64)
    for row, room in enumerate(rows):
        left = total - cells.sum(axis=1)
        least = np.maximum(left - rows[row + 1 :].sum(), 0)
        options = np.minimum(left, room) - least + 1
        _refuse_beyond(options.sum(), _MOST_HELD)
        value = np.arange(options.sum()) - np.repeat(options.cumsum() - options - least, options)
        cells = np.column_stack([np.repeat(cells, options, axis=0), value])
    return _Parts(cells, rarity(cells[:, np.newaxis]), _multinomial(cells, rows))


def _join(left: _Parts, right: _Parts, rows: Counts, radix: Counts) -> _Parts:
    """All pairs that fit within the row totals, merging those that no later column tells apart."""
    _refuse_beyond(len(left.mass) * len(right.mass), _MOST_HELD)
    fits = np.ones((len(left.mass), len(right.mass)), dtype=bool)
    for row, room in enumerate(rows):
        fits &= left.used[:, row, np.newaxis] <= room - right.used[:, row]
    i, j = np.nonzero(fits)
    scores = left.rarity[i] + right.rarity[j]
    keys = (left.used @ radix)[i] + (right.used @ radix)[j] + 1j * scores.round(9)
    _, kept, merged = np.unique(keys, return_index=True, return_inverse=True)
    mass = np.bincount(merged, left.mass[i] * right.mass[j])
    return _Parts(left.used[i[kept]] + right.used[j[kept]], scores[kept], np.asarray(mass, float))

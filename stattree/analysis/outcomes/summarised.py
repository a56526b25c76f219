"""Telling summarised experience, with one row for each cell, from records.

Records show their own variance. The differences between cells are what is under test, so their
counts take the variance that their records would have.
"""

import math
import re
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.reading import numbers_in
from stattree.stats.intervals import Floats

Codes = NDArray[np.intp]
MOST_CELLS = 200_000
_LARGE_COUNT = 10
_SMALL_TABLE = 30
# Records would have had this many pairs in one cell, by chance.
_TELLING_PAIRS = 5
_LEAST_DF = 10
_DISPERSION_LEVEL = 0.01
_SWEEPS = 20
_MOST_EVENTS_IN_UNIT = 20
_MOST_EVENTS_IN_CELL = 100_000
_MONEY = re.compile(
    r"amount|amt|cost|paid|pay|loss|incurred|premium|assured|insured|benefit|reserve|face|value"
    r"|severity|total|usd|eur|gbp|jpy|yen|betrag|aufwand|montant|金|額|料",
    re.IGNORECASE,
)


def may_be_cells(outcome: Outcome, values: Floats) -> bool:
    """Whether these could be counts in cells, from the outcome's values alone."""
    if outcome.base is None or outcome.cluster or outcome.trials or outcome.is_survival:
        return False
    if len(values) > MOST_CELLS:
        return False
    values = values[np.isfinite(values)]
    if len(values) < 2 or values.min() < 0 or (values % 1).any():
        return False
    return bool(values.max() >= _LARGE_COUNT or (values.max() > 1 and values.mean() >= 1))


def cell_dispersion(outcome: Outcome, data: pd.DataFrame) -> float | None:
    """The variance of a cell's count over its mean, or None if the rows are not cells."""
    assert outcome.base is not None
    count = numbers_in(data, outcome.value, "outcome")
    base = numbers_in(data, outcome.base, "expected" if outcome.expected else "exposure")
    is_used = np.isfinite(count) & np.isfinite(base) & (base > 0)
    if np.count_nonzero(is_used) < 2:
        return None
    others = [column[is_used] for name, column in data.items() if name not in outcome.columns]
    dimensions = _dimensions(others, base[is_used])
    return _dispersion(count[is_used], base[is_used], dimensions) if dimensions else None


def looks_like_money(outcome: Outcome, data: pd.DataFrame) -> bool:
    """Whether the whole numbers in cells are sums of money, for which no variance is known."""
    values = numbers_in(data, outcome.value, "outcome")
    values = values[np.isfinite(values)]
    if _MONEY.search(outcome.name) or not (values % 100).any():
        return True
    if outcome.exposure:
        exposure = np.nansum(numbers_in(data, outcome.exposure, "exposure"))
        return bool(values.sum() > _MOST_EVENTS_IN_UNIT * exposure)
    return bool(values.mean() > _MOST_EVENTS_IN_CELL)


def _dimensions(columns: list[pd.Series], base: Floats) -> list[Codes]:
    """The codes of the columns by which the rows were grouped, or none."""
    size, repeating, keys, is_measured = len(base), [], [], False
    for column in columns:
        labels = column.map(str) if column.dtype == object else column
        codes, levels = pd.factorize(labels, use_na_sentinel=False)
        if len(levels) == 1:
            continue
        if _is_label(column) and len(levels) == size:
            keys.append(codes)
        elif _is_label(column) or len(levels) <= size / 2:
            repeating.append((codes, _is_label(column) or not _is_total(column, base)))
        elif size > _SMALL_TABLE:
            is_measured |= not _is_total(column, base)
    dimensions = [codes for codes, is_dimension in repeating if is_dimension]
    if not dimensions:
        # Beside other traits, a column that names each row names a fleet, say, and not a cell.
        return [] if is_measured else keys[:1]
    if _crossed(*dimensions).max() + 1 < size:
        return []
    pairs = size * (size - 1)
    alike = [np.bincount(codes) @ (np.bincount(codes) - 1) / pairs for codes in dimensions]
    is_full = math.prod(int(codes.max()) + 1 for codes in dimensions) <= 2 * size
    return dimensions if is_full or pairs / 2 * math.prod(alike) >= _TELLING_PAIRS else []


def _is_label(column: pd.Series) -> bool:
    """Whether it holds text, dates, or numbers in even steps, such as ages."""
    if column.dtype.kind not in "iuf":
        return True
    steps = np.diff(np.sort(column.dropna().unique().astype(float)))
    return len(steps) > 0 and bool(np.allclose(steps, steps[0]))


def _is_total(column: pd.Series, base: Floats) -> bool:
    """Whether it grows with the size of the cell, as its number of policies does."""
    ranks = column.rank().fillna(0).to_numpy(float), pd.Series(base).rank().to_numpy()
    return bool(min(map(np.ptp, ranks)) > 0 and np.corrcoef(*ranks)[0, 1] > 0.8)


def _crossed(*dimensions: Codes) -> Codes:
    cell = dimensions[0]
    for codes in dimensions[1:]:
        cell = pd.factorize(cell * (codes.max() + 1) + codes)[0]
    return cell


def _dispersion(count: Floats, base: Floats, dimensions: list[Codes]) -> float:
    """1, unless the cells plainly vary by more around the effects of dimensions and their pairs."""
    levels = [int(codes.max()) + 1 for codes in dimensions]
    terms, df = list(dimensions), len(count) - 1 - sum(levels) + len(levels)
    pairs = [
        (_crossed(dimensions[i], dimensions[j]), levels[i] + levels[j] - 1)
        for i, j in combinations(range(len(levels)), 2)
    ]
    added = [max(int(codes.max()) + 1 - known, 0) for codes, known in pairs]
    if df - sum(added) >= max(_LEAST_DF, len(count) / 4):
        terms, df = [codes for codes, _ in pairs], df - sum(added)
    if df < _LEAST_DF:
        return 1.0
    fitted = base
    for codes in terms * _SWEEPS:  # Deming and Stephan's (1940) proportional fitting
        totals = np.maximum(np.bincount(codes, fitted), 1e-300)
        fitted = fitted * (np.bincount(codes, count) / totals)[codes]
    # A ratio of sums, as cells that expect next to nothing would swamp Pearson's statistic.
    weights = 1 / (1 + fitted)
    dispersion = weights @ (count - fitted) ** 2 / (weights @ fitted) * len(count) / df
    is_plain = special.chdtrc(df, df * dispersion) < _DISPERSION_LEVEL
    return float(f"{dispersion:.3g}") if is_plain else 1.0

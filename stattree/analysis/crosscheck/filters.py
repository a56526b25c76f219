"""Simple filters that a script may have put the rows through, leaving no trace in the model."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.data.formulas.rule_parser import quote_level, quote_name
from stattree.data.identifiers import is_identifier
from stattree.data.labels import number_label
from stattree.data.vectors import Vector, from_series, with_levels
from stattree.errors import DataError
from stattree.messages import say

Mask = NDArray[np.bool_]
GAP_WORD = re.compile(r"\W*(|9+|-1|n\W?a|null|none|missing|unknown|不明)\W*", re.IGNORECASE)
_FEW_VALUES, _FEW_TO_COMBINE, _MOST_COLUMNS = 30, 8, 200


@dataclass(frozen=True)
class FilterColumn:
    name: str
    vector: Vector

    @cached_property
    def ranked(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each row's rank among the distinct values, with -1 for a gap, and those values."""
        values = np.where(self.vector.missing, np.nan, self.vector.values)
        return pd.factorize(values, sort=True)

    @property
    def may_be_gaps(self) -> Mask:
        """Gaps, and the words and codes that `na.strings` may have made gaps."""
        vector = self.vector
        if not vector.has_levels:
            return vector.missing | np.isin(vector.values, (-99, -999, -9999))
        is_word = [bool(level and GAP_WORD.fullmatch(level)) for level in vector.levels]
        return np.asarray(vector.per_level(is_word, 1) == 1)

    def label(self, rank: int) -> str:
        value, vector = self.ranked[1][rank], self.vector
        if vector.has_levels:
            if is_identifier(self.name, vector.levels, len(vector.values)):
                return "..."
            return quote_level(vector.levels[int(value)])
        if vector.kind == "numeric":
            return number_label(value)
        return with_levels(Vector(vector.kind, np.array([value]))).levels[0]

    def _rule(self, sign: str, *ranks: int) -> str:
        labels = ", ".join(map(self.label, ranks))
        return f"{quote_name(self.name)} {sign} {f'{{{labels}}}' if sign == 'in' else labels}"

    def coarse(self) -> Iterator[tuple[Mask, str]]:
        """The few filters that are worth trying whatever their size."""
        ranks, values = self.ranked
        if (ranks < 0).any():
            yield ranks >= 0, f"{quote_name(self.name)} is not missing"
        if len(values) > _FEW_VALUES:
            if self.vector.kind == "numeric" and values[0] <= 0 < values[-1]:
                yield self.vector.values > 0, f"{quote_name(self.name)} > 0"
            return
        for rank in range(len(values)):
            yield ranks == rank, self._rule("=", rank)
            if len(values) > 2:
                yield (ranks != rank) & (ranks >= 0), self._rule("≠", rank)
            if not self.vector.has_levels and 0 < rank < len(values) - 1:
                yield (ranks <= rank) & (ranks >= 0), self._rule("≤", rank)
                yield ranks >= rank, self._rule("≥", rank)

    def of_size(self, among: Mask, size: int) -> Iterator[tuple[Mask, str]]:
        """The filters on this column that leave exactly `size` of some rows."""
        ranks, values = self.ranked
        gaps, *_ = counts = np.bincount(ranks[among] + 1, minlength=len(values) + 1)
        counts, known = counts[1:], ranks >= 0
        total = counts.sum()
        if gaps and total == size:
            yield known, f"{quote_name(self.name)} is not missing"
        if len(values) <= _FEW_VALUES or self.vector.has_levels:
            for rank in np.flatnonzero(counts == size).tolist():
                yield ranks == rank, self._rule("=", rank)
            for rank in np.flatnonzero((total - counts == size) & (counts > 0)).tolist():
                yield known & (ranks != rank), self._rule("≠", rank)
        if self.vector.has_levels:
            for width in range(2, len(values) - 1 if len(values) <= _FEW_TO_COMBINE else 0):
                for chosen in combinations(range(len(values)), width):
                    if counts[list(chosen)].sum() == size:
                        yield np.isin(ranks, chosen), self._rule("in", *chosen)
            return
        below = counts.cumsum()
        for rank in np.flatnonzero((below == size) & (counts > 0)).tolist():
            yield known & (ranks <= rank), self._rule("≤", rank)
        for rank in np.flatnonzero((total - below + counts == size) & (counts > 0)).tolist():
            yield ranks >= rank, self._rule("≥", rank)


def filter_columns(data: pd.DataFrame) -> list[FilterColumn]:
    found = []
    for name, series in list(data.items())[:_MOST_COLUMNS]:
        try:
            found.append(FilterColumn(str(name), from_series(series)))
        except DataError:
            continue
    return found


def rows_with(*rules: str) -> str:
    return say("the rows with {rule}", rule=" and ".join(rules))

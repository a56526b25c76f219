"""Rows and clusters that two tables share, and rows that one table holds more than once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.outcomes.sums import Places
from stattree.analysis.sources.sample import Sample
from stattree.data.formulas.evaluation import find_column
from stattree.data.vectors import from_series
from stattree.errors import DataError
from stattree.messages import say

_FEW_COPIES, _FEW_DISTINCT = 10, 50
_DISTINCT, _AGREEMENT = 0.8, 0.9


@dataclass(frozen=True)
class Overlap:
    """How many of a holdout's rows, and of its clusters, the training rows hold too."""

    rows: int = 0
    clusters: int = 0

    @property
    def reason(self) -> str | None:
        """Why the holdout is not independent of the training rows, if it is not."""
        if count := self.clusters:
            return say(
                "{count:,} of the holdout's clusters are also in the training data", count=count
            )
        if count := self.rows:
            return say("{count:,} of the holdout's rows are also in the training data", count=count)
        return None


def row_keys(sample: Sample, columns: Sequence[str]) -> NDArray[np.uint64]:
    """A hash of each row's values, whatever types hold them."""
    key = np.zeros(len(sample.rows), np.uint64)
    for name in columns:
        vector = from_series(find_column(sample.data, name)).take(sample.rows.positions)
        if vector.has_levels:
            hashes = pd.util.hash_array(np.array([*vector.levels, None], object))[vector.values]
        else:
            hashes = pd.util.hash_array(np.where(vector.missing, np.inf, vector.values + 0.0))
        key = key * np.uint64(1_000_003) + hashes
    return key


def find_overlap(
    training: Sample, holdout: Sample, columns: Sequence[str], is_same_size: bool
) -> Overlap:
    """Rows count as shared when the smaller table is mostly a copy of the other.

    A policy may well have the usual outcome in both years, so only the other rows count. Rows that
    repeat within a table say nothing, since they match by chance.
    """
    sides = (training, holdout)
    keys = [row_keys(side, columns) for side in sides]
    fewer, more = sorted(map(np.sort, keys), key=len)
    is_within = (
        np.array_equal(fewer, more) if len(fewer) == len(more) else np.isin(fewer, more).all()
    )
    if is_within and (is_same_size if min(s.share for s in sides) < 1 else len(fewer) == len(more)):
        raise DataError("The holdout is the training data itself. It must hold other rows.")
    usual = np.median(training.rows.value)
    unusual = (pd.Index(k[side.rows.value != usual]) for k, side in zip(keys, sides, strict=True))
    smaller, larger = sorted(unusual, key=len)
    copies, rows = np.count_nonzero(smaller.unique().isin(larger)), 0
    if copies > max(len(smaller) / 2, _FEW_COPIES) and larger.nunique() > _DISTINCT * len(larger):
        rows = int(np.count_nonzero(pd.Index(keys[1]).isin(keys[0])))
    if name := training.rows.outcome.roles.get("cluster"):
        return Overlap(rows, len(_labels(training.data, name) & _labels(holdout.data, name)))
    return Overlap(rows)


def copy_groups(sample: Sample, predictors: Sequence[str]) -> Places | None:
    """Each row's set of copies, as oversampling or a careless join leaves them, if there are any.

    Rows also match by chance, but then their outcomes often differ, the rarer ones above all.
    """
    groups, distinct = pd.factorize(row_keys(sample, predictors))
    size, outcomes = len(groups), pd.Series(sample.rows.value)
    if not max(_FEW_DISTINCT, size / 20) <= len(distinct) <= size - _FEW_COPIES:
        return None
    is_telling = (np.bincount(groups)[groups] > 1) & (sample.rows.value != outcomes.mode()[0])
    agrees = outcomes.groupby(groups).nunique().to_numpy()[groups] == 1
    if is_telling.sum() < _FEW_COPIES or agrees[is_telling].mean() < _AGREEMENT:
        return None
    return groups


def _labels(data: pd.DataFrame, name: str) -> set[str]:
    """As text, since another table may hold the same numbers in another type."""
    labels = pd.Series(find_column(data, name).dropna().unique().tolist())
    if labels.dtype.kind == "f" and not np.any(labels % 1):
        labels = labels.astype(np.int64)
    return set(map(str, labels.tolist()))

"""Rows and units that two tables share, and rows that one table holds more than once."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from stattree.analysis.outcomes.sums import Places
from stattree.analysis.sources.sample import Sample
from stattree.data.formulas.evaluation import find_column
from stattree.data.vectors import from_series
from stattree.errors import DataError
from stattree.stats.intervals import Floats

Keys = NDArray[np.uint64]
_FEW_COPIES, _FEW_DISTINCT, _FEW_PAIRED = 10, 50, 100
_FEW_MATCHES, _FEW_TELLING = 3, 5
_BY_CHANCE = 0.001
_AGREEMENT, _NEIGHBOURS_AGREEMENT = 0.9, 0.7


def row_keys(sample: Sample, columns: Sequence[str]) -> Keys:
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


def unit_codes(sides: Sequence[Sample], identifier: str) -> list[Places]:
    """One code for each value of an identifier in any of the tables, and -1 for a gap."""
    labels = [find_column(side.data, identifier).take(side.rows.positions) for side in sides]
    if not all(part.dtype.kind in "iuf" for part in labels):
        labels = list(map(_as_text, labels))
    codes = pd.factorize(pd.concat(labels, ignore_index=True))[0]
    return np.split(codes, [len(labels[0])])


def _as_text(labels: "pd.Series[Any]") -> "pd.Series[str]":
    """Another table may hold the same numbers as text."""
    if labels.dtype.kind == "f" and not (labels.dropna().to_numpy(float) % 1).any():
        return labels.astype("Int64").astype("str")
    return labels.astype("str")


def lookalikes(sides: Sequence[Sample], predictors: Sequence[str]) -> Iterator[list[Keys]]:
    """Keys on which a row matches its own copy: its predictors, alone and with its label."""
    keys = [row_keys(side, predictors) for side in sides]
    yield keys
    labels = [side.data.index.take(side.rows.positions) for side in sides]
    yield [
        np.add(key, pd.util.hash_pandas_object(own).to_numpy())
        for key, own in zip(keys, labels, strict=True)
    ]


def count_copies(
    sides: Sequence[Sample], columns: Sequence[str], identifier: str | None, is_same_size: bool
) -> int:
    """How many of the holdout's rows are training rows. `sides` are those two samples.

    A renewal or a stranger may match a row in every predictor, and often has the usual outcome
    too. So matches count as copies only if they agree in the rarer outcomes as well.
    """
    outcome = sides[0].rows.outcome
    whole = [row_keys(side, columns) for side in sides]
    fewer, more = sorted(map(np.sort, whole), key=len)
    is_within = (
        np.array_equal(fewer, more) if len(fewer) == len(more) else np.isin(fewer, more).all()
    )
    if is_within and (is_same_size if min(s.share for s in sides) < 1 else len(fewer) == len(more)):
        raise DataError("The holdout is the training data itself. It must hold other rows.")
    predictors = [name for name in columns if name not in outcome.unclustered.columns]
    keys = list(lookalikes(sides, predictors))
    usual = _usual(sides[0].rows.value, keys[0][0])
    is_rare = [side.rows.value != usual for side in sides]
    if identifier:
        codes = unit_codes(sides, identifier)
        keys.append(
            [key + code.astype(np.uint64) for key, code in zip(keys[0], codes, strict=True)]
        )
    rare = [key[kept] for key, kept in zip(whole, is_rare, strict=True)]
    for place, pair in enumerate(keys):
        count = _agreeing(pair, whole, is_rare, may_be_few=place == 0)
        if count and not _is_determined(sides[0], predictors):
            return count
    if _exceeds_chance(rare, outcome.kind == "amount"):
        return int(np.count_nonzero(pd.Index(whole[1]).isin(whole[0])))
    return 0


def _agreeing(
    keys: Sequence[Keys],
    whole: Sequence[Keys],
    is_rare: Sequence[NDArray[np.bool_]],
    may_be_few: bool,
) -> int:
    """The holdout's rows that match on `keys`, if such matches agree in the `whole` row."""
    group, distinct = pd.factorize(np.concatenate(keys))
    first, second = (
        np.bincount(g, minlength=len(distinct)) for g in np.split(group, [len(keys[0])])
    )
    is_shared, rows = (first > 0) & (second > 0), np.concatenate(whole)
    example = np.empty(len(distinct), np.uint64)
    example[group] = rows
    agrees = np.bincount(group, rows != example[group]) == 0
    telling = agrees[is_shared & (np.bincount(group, np.concatenate(is_rare)) > 0)]
    # Where no two rows of one table match, a few matches are already beyond chance.
    is_unique = may_be_few and max(first.max(), second.max()) == 1
    if (len(telling) >= _FEW_TELLING and telling.mean() >= _AGREEMENT) or (
        is_unique and is_shared.sum() >= _FEW_MATCHES and agrees[is_shared].all()
    ):
        return int(second[is_shared & agrees].sum())
    return 0


def _exceeds_chance(keys: Sequence[Keys], are_amounts: bool) -> bool:
    """Whether rows match between the tables far more often than they do within one."""
    first, second = (pd.Series(key).value_counts() for key in keys)
    sizes = np.array([len(key) for key in keys], float)
    matches = int(np.count_nonzero(first.index.isin(second.index)))
    # A renewal can repeat its count, but hardly its amount.
    if matches < _FEW_COPIES or not (are_amounts or matches > sizes.min() / 2):
        return False
    within = sum(int(counts @ (counts - 1)) // 2 for counts in (first, second))
    between = 2 * sizes.prod() / sizes.sum() ** 2
    return bool(special.bdtrc(matches - 1, matches + within, between) < _BY_CHANCE)


def copy_groups(sample: Sample, predictors: Sequence[str]) -> Places | None:
    """Each row's set of copies, as oversampling or a careless join leaves them, if there are any.

    Rows also match by chance, but then their outcomes often differ, the rarer ones above all.
    """
    groups, distinct = pd.factorize(row_keys(sample, predictors))
    size, outcomes = len(groups), pd.Series(sample.rows.value)
    if not max(_FEW_DISTINCT, size / 20) <= len(distinct) <= size - _FEW_COPIES:
        return None
    usual = _usual(sample.rows.value, groups)
    is_telling = (np.bincount(groups)[groups] > 1) & (sample.rows.value != usual)
    agrees = outcomes.groupby(groups).nunique().to_numpy()[groups] == 1
    # Where many rows match by chance, copies still show among the rows that have one twin.
    is_pair = is_telling & (np.bincount(groups)[groups] == 2)
    tests = ((is_telling, _FEW_COPIES), (is_pair, _FEW_PAIRED))
    if not any(rows.sum() >= least and agrees[rows].mean() >= _AGREEMENT for rows, least in tests):
        return None
    return None if _is_determined(sample, predictors) else groups


def _usual(value: Floats, keys: NDArray[Any]) -> float:
    """Oversampling can make the rarer outcome the commoner, so rows with one key count once."""
    return float(pd.Series(value[~pd.Index(keys).duplicated()]).mode()[0])


def _is_determined(sample: Sample, predictors: Sequence[str]) -> bool:
    """Whether rows that are merely alike agree in their outcomes too, as the iris species do."""
    firsts = np.unique(row_keys(sample, predictors), return_index=True)[1]
    value, positions = sample.rows.value[firsts], sample.rows.positions[firsts]
    columns = [from_series(find_column(sample.data, name)).values[positions] for name in predictors]
    usual = np.median(value)
    for place in range(len(columns)):
        ordered = value[np.lexsort(columns[place:] + columns[:place])]
        is_telling = (ordered[1:] != usual) | (ordered[:-1] != usual)
        if (np.diff(ordered)[is_telling] == 0).sum() > _NEIGHBOURS_AGREEMENT * is_telling.sum():
            return True
    return False

"""Columns of class labels, coded for counting."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.data.collation import sort_levels
from stattree.errors import DataError
from stattree.stats import arguments
from stattree.stats.events import matching_levels

ClassCodes = NDArray[np.int64]

MOST_CLASSES = 1000


def code_labels(values: Any, name: str) -> tuple[ClassCodes, list[Any]]:
    """Each row's position among the levels (-1 for a gap), and the levels in R's order."""
    if np.ndim(values) == 2 and np.shape(values)[1] == 1:
        values = np.asarray(values)[:, 0]
    if np.ndim(values) != 1:
        raise DataError(f"{name} must be one column of labels, not of shape {np.shape(values)}.")
    series = pd.Series(values)
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, levels = np.asarray(series.cat.codes, np.int64), series.cat.categories.tolist()
    else:
        positions, found = pd.factorize(series)
        codes, levels = positions.astype(np.int64), found.tolist()
    if len(levels) > MOST_CLASSES:
        raise DataError(
            f"{name} has {len(levels):,} distinct values, and at most {MOST_CLASSES:,} can be "
            "classes. If these are scores, cut them at a threshold first, or use roc."
        )
    if isinstance(series.dtype, pd.CategoricalDtype):
        return codes, levels
    # A gap makes pandas hold 0 and 1 as floats.
    levels = [int(lv) if isinstance(lv, float) and lv.is_integer() else lv for lv in levels]
    ordered = _in_order(levels)
    return _recode(codes, levels, ordered), ordered


def code_together(**columns: Any) -> tuple[ClassCodes, ClassCodes, list[Any]]:
    """Two columns that name the same classes, coded by one list of levels.

    The first column's spelling wins, so that True and "1" in the second both mean its 1.
    """
    (first_name, first), (second_name, second) = columns.items()
    first_codes, own = code_labels(first, first_name)
    second_codes, others = code_labels(second, second_name)
    exact = {str(level): level for level in own}
    for position, label in enumerate(others):
        same = [exact[str(label)]] if str(label) in exact else matching_levels(label, own)
        if len(same) == 1:
            others[position] = same[0]
    extra = [label for label in others if label not in own]
    if fractions := [label for label in extra if isinstance(label, float)]:
        raise DataError(
            f"{second_name} holds {fractions[0]:g}, which is not a class of {first_name}. "
            "If these are scores, cut them at a threshold first, or use roc."
        )
    if len(extra) == len(others) and len(own) + len(extra) > 2 and own and extra:
        raise DataError(
            f"{first_name} and {second_name} have no class in common: one has {own[:5]} and the "
            f"other {extra[:5]}. Give the same labels in both."
        )
    declared = isinstance(getattr(first, "dtype", None), pd.CategoricalDtype)
    levels = own + extra if declared else _in_order(own + extra)
    return _recode(first_codes, own, levels), _recode(second_codes, others, levels), levels


def check_paired(**columns: Any) -> None:
    """Rows pair up by position, which is surely a slip if one index is a shuffle of another."""
    arguments.same_length(**columns)
    indexes = [column.index for column in columns.values() if isinstance(column, pd.Series)]
    for index in indexes[1:]:
        if not index.equals(indexes[0]) and index.isin(indexes[0]).all():
            raise DataError(
                f"{' and '.join(columns)} have the same index in different orders. Align them "
                "with .reindex(), or pass .to_numpy() to pair the rows by position."
            )


def count_pairs(first: ClassCodes, second: ClassCodes, shape: tuple[int, int]) -> ClassCodes:
    """The table of two coded columns, without the rows where either has a gap."""
    cells = (first * shape[1] + second)[(first >= 0) & (second >= 0)]
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def _in_order(levels: list[Any]) -> list[Any]:
    if all(isinstance(level, int | float) for level in levels):
        return sorted(levels)
    rank = {text: i for i, text in enumerate(sort_levels(map(str, levels)))}
    return sorted(levels, key=lambda level: rank[str(level)])


def _recode(codes: ClassCodes, old: Iterable[Any], new: list[Any]) -> ClassCodes:
    position = {level: i for i, level in enumerate(new)}
    return np.array([*(position[level] for level in old), -1])[codes]

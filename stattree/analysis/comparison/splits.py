"""Which rows each model is fitted on, and which it is judged on."""

import numbers
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.study.task import Task
from stattree.errors import DataError, StattreeError
from stattree.stats.intervals import Floats

Folds = NDArray[np.intp]
"""The fold in which each row is tested, from 0. A row that is never tested has NEVER."""
NEVER = -1
_AMOUNT_STRATA = 10
_FEWEST_TRAINING, _FEWEST_TESTED = 3, 2


def split_by_share(task: Task, share: float) -> Folds:
    return np.where(_places(task) < share, 0, NEVER)


def split_in_folds(task: Task, count: Any) -> Folds:
    if not isinstance(count, numbers.Integral) or not 2 <= int(count) <= len(task):
        raise StattreeError(f"folds must be a whole number from 2 to {len(task):,}, not {count!r}.")
    return (_places(task) * int(count)).astype(np.intp)


def sample(task: Task, size: int) -> NDArray[np.intp]:
    """About `size` rows in the outcome's proportions, with some of even the rarest class."""
    strata = _strata(task)
    shares = np.maximum(size / len(task), 20 / np.maximum(np.bincount(strata), 1))
    return np.flatnonzero(_spread(strata, task.seed) < shares[strata])


def check_split(task: Task, folds: Folds) -> None:
    """Refuse a split that leaves too little to fit on or to judge by."""
    if task.kind == "classes":
        groups = {
            f"of the class {name!r}": task.y == code for code, name in enumerate(task.classes)
        }
    else:
        groups = {f"with {task.name} other than 0": task.y != 0}
    for words, is_member in groups.items():
        tested = np.bincount(folds[is_member & (folds != NEVER)], minlength=max(folds.max() + 1, 1))
        total = int(is_member.sum())
        if tested.min() < _FEWEST_TESTED or total - tested.max() < _FEWEST_TRAINING:
            raise DataError(
                f"There are too few rows {words} to compare models: {total:,}, of which a test set "
                f"has {tested.min():,}. Each test set needs {_FEWEST_TESTED} and each training set "
                f"{_FEWEST_TRAINING}. Change holdout or folds, or merge a rare class with another."
            )


def _strata(task: Task) -> NDArray[np.intp]:
    if task.kind == "classes":
        return task.y
    ranks = pd.Series(task.y * task.weights).rank(method="min").to_numpy(np.intp) - 1
    count = min(_AMOUNT_STRATA, 1 + len(task) // 100)
    return np.asarray(ranks * count // len(task) + (task.y != 0))


def _places(task: Task) -> Floats:
    """A random place between 0 and 1 for each row. A cluster's rows share theirs."""
    strata = _strata(task)
    if task.cluster is None:
        return _spread(strata, task.seed)
    rarity = np.bincount(strata).argsort().argsort()
    rarest = pd.Series(rarity[strata]).groupby(task.cluster).min().to_numpy()
    return _spread(rarest, task.seed)[task.cluster]


def _spread(strata: NDArray[np.intp], seed: int) -> Floats:
    """Each stratum's members, evenly spaced between 0 and 1 in a random order."""
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    order = shuffled[strata[shuffled].argsort(kind="stable")]
    sizes = np.bincount(strata)
    ranks = np.empty(len(strata))
    ranks[order] = np.arange(len(strata)) - (sizes.cumsum() - sizes).repeat(sizes)
    places: Floats = (ranks + 0.5) / sizes[strata]
    return places

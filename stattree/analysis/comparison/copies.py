"""Copied rows, as oversampling or a careless join leaves them.

A model that is tested on a copy of a training row is rewarded for its memory.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from stattree.analysis.task import Task

_FEWEST_COPIES, _FEWEST_DISTINCT = 10, 50
_AGREEMENT = 0.9


def allow_for_copies(task: Task) -> Task:
    """Make each row and its copies a cluster or, if a holdout table has the copies, warn.

    Rows also match by chance, but then their outcomes often differ, the rarer ones above all.
    """
    if task.cluster is not None:
        return task
    columns = pd.DataFrame(dict(enumerate(task.frame.columns)), copy=False)
    groups, distinct = pd.factorize(pd.util.hash_pandas_object(columns, index=False).to_numpy())
    if not max(_FEWEST_DISTINCT, len(task) / 20) <= len(distinct) <= len(task) - _FEWEST_COPIES:
        return task
    outcomes = pd.Series(task.y)
    is_telling = (np.bincount(groups)[groups] > 1) & (task.y != outcomes.mode()[0])
    agrees = outcomes.groupby(groups).nunique().to_numpy()[groups] == 1
    if is_telling.sum() < _FEWEST_COPIES or agrees[is_telling].mean() < _AGREEMENT:
        return task
    if not task.n_held:
        note = f"{len(task) - len(distinct):,} rows are copies of others, so each set is a cluster."
        return replace(task, cluster=groups, notes=(*task.notes, note))
    if shared := np.isin(groups[-task.n_held :], groups[: -task.n_held]).sum():
        warning = (
            f"{shared:,} of the holdout's {task.n_held:,} rows are copies of training rows, which "
            "flatters the models that remember most."
        )
        return replace(task, warnings=(*task.warnings, warning))
    return task

"""Predictors as the matrix of numbers that scikit-learn's models need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stattree.analysis.study.task import Task
from stattree.cart.threads import map_in_threads

Matrix = NDArray[np.float32]
MOST_DUMMIES = 30
"""A factor with more levels is replaced by each level's smoothed mean outcome."""
# In standard deviations. One wild value among the test rows must not overflow a log link.
_FURTHEST = 100


class Encoding:
    """Learns medians, scales and levels from the training rows, and from no others.

    `training` is their matrix, and `owners` names the predictor behind each of its columns.
    """

    def __init__(self, task: Task) -> None:
        self._is_large = len(task) > 20_000
        self._steps = [_steps(task, variable) for variable in range(len(task.frame.columns))]
        target = task.y if task.kind == "classes" else (task.y - task.mean) * task.weights
        blocks = self._blocks(task, lambda steps, column: steps.fit_transform(column, target))
        self.owners = np.arange(len(blocks)).repeat([block.shape[1] for block in blocks])
        self.training: Matrix = np.hstack(blocks)

    def __call__(self, task: Task) -> Matrix:
        return np.hstack(self._blocks(task, lambda steps, column: steps.transform(column)))

    def _blocks(self, task: Task, apply: Any) -> list[Matrix]:
        def encode(variable: int) -> Matrix:
            column = task.frame.columns[variable][:, None]
            if column.dtype.kind == "f":
                column = np.where(np.isinf(column), np.nan, column)
            block = np.clip(apply(self._steps[variable], column), -_FURTHEST, _FURTHEST)
            return np.asarray(block, np.float32)

        return map_in_threads(encode, range(len(self._steps)), is_worth_it=self._is_large)


def has_many_levels(task: Task, variable: int, limit: int = MOST_DUMMIES) -> bool:
    return task.frame.predictors[variable].kind == "factor" and bool(
        np.count_nonzero(np.bincount(task.frame.columns[variable] + 1)[1:]) > limit
    )


def _steps(task: Task, variable: int) -> Any:
    import sklearn
    from sklearn.impute import SimpleImputer
    from sklearn.model_selection import KFold
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

    predictor = task.frame.predictors[variable]
    if has_many_levels(task, variable):
        # Cross-fitted, so that no training row is encoded with its own outcome.
        folds: dict[str, Any] = {"cv": KFold(5, shuffle=True, random_state=task.seed)}
        if tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9):  # It takes no splitter.
            folds = {"cv": 5, "random_state": task.seed}
        means = TargetEncoder(
            target_type="auto" if task.kind == "classes" else "continuous", **folds
        )
        return make_pipeline(means, StandardScaler())
    if predictor.kind == "factor" or 0 < len(predictor.levels) <= MOST_DUMMIES:
        return OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.float32)
    gap = -1 if predictor.is_factor else np.nan
    filled = SimpleImputer(
        missing_values=gap, strategy="median", add_indicator=True, keep_empty_features=True
    )
    return make_pipeline(filled, StandardScaler())

"""The tree that the other models are measured against.

rpart's defaults leave a bare root on a rare outcome, since no split changes the likelier class.
This tree is grown and pruned to predict the outcome's rate or mean, as its rivals are.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stattree.analysis.comparison.encoding import MOST_DUMMIES, has_many_levels
from stattree.analysis.comparison.splits import split_in_folds
from stattree.analysis.study.task import Task
from stattree.cart.fit import fit_frame
from stattree.data.formulas.frame import ModelFrame
from stattree.errors import DataError
from stattree.messages import listed, named, say, say_count
from stattree.stats.intervals import Floats
from stattree.tree import routing
from stattree.tree.model import Tree
from stattree.tree.settings import Control, Parms, make_control

_DEEPEST = 10
_MANY_ROWS = 50_000
# With three classes or more, every division of a factor's levels is tried at every node.
_MOST_ENUMERATED = 16


class OwnTree:
    """A tree fitted to the training rows, with each node's figures recounted from them."""

    def __init__(self, task: Task, given: Mapping[str, Any]) -> None:
        control, everything = _control(task, given), range(len(task.frame.predictors))
        is_multiclass = len(task.classes) > 2
        limit = _MOST_ENUMERATED if is_multiclass else MOST_DUMMIES
        plain = [variable for variable in everything if not has_many_levels(task, variable, limit)]
        if is_multiclass and not plain:
            raise DataError(
                f"With {len(task.classes)} classes the tree takes factors of up to {limit} levels, "
                "and every predictor has more. Group their levels."
            )
        # A factor of many levels wins every split even if it is noise, so it must earn its place.
        choices = [plain] if plain else []
        if len(plain) < len(everything) and not is_multiclass:
            choices = [*(choices if control.xval > 1 else ()), list(everything)]
        fits = [(*_fit(task, variables, control), variables) for variables in choices]
        self.tree, self.error, self.variables = min(fits, key=lambda fit: fit[1])
        self.left_out = [
            task.frame.predictors[variable].name
            for variable in sorted(set(everything).difference(self.variables))
        ]
        self._values = self._recount(task)

    def predict(self, task: Task) -> Floats:
        return self._values[self._locate(task)]

    @property
    def description(self) -> str:
        leaves = sum(node.is_leaf for node in self.tree.nodes)
        text = say_count("{count:,} leaf", "{count:,} leaves", leaves)
        if not math.isnan(self.error):
            text = say("{size}, pruned by cross-validation within the training rows", size=text)
        if self.error >= 1:
            text = say("{settings}, where no split did better than none", settings=text)
        if self.left_out:
            names = listed(map(named, self.left_out))
            text = say(
                "{settings}; it leaves out {names} (too many levels)", settings=text, names=names
            )
        return text

    def _locate(self, task: Task) -> NDArray[np.intp]:
        columns = [task.frame.columns[variable] for variable in self.variables]
        place = {node.number: position for position, node in enumerate(self.tree.nodes)}
        where = np.empty(len(task), np.intp)
        settings = self.tree.by_number, self.tree.control.usesurrogate
        for node, rows in routing.descend(*settings, columns.__getitem__, len(task)):
            where[rows] = place[node.number]
        return where

    def _recount(self, task: Task) -> Floats:
        """Each node gets one average row more, so that none predicts exactly 0."""
        where, size = self._locate(task), len(self.tree.nodes)
        if task.kind == "classes":
            targets = [task.y == code for code in range(len(task.classes))]
        else:
            targets = [task.y]
        sums = np.column_stack([np.bincount(where, y * task.weights, size) for y in targets])
        weights = np.bincount(where, task.weights, size) + task.weights.mean()
        values: Floats = (sums + sums.sum(axis=0) / len(task)) / weights[:, None]
        return values if task.kind == "classes" else values[:, 0]


def _control(task: Task, given: Mapping[str, Any]) -> Control:
    has_gaps = any(
        (column < 0 if column.dtype.kind == "i" else ~np.isfinite(column)).any()
        for column in task.frame.columns
    )
    settings = {
        # A split that gains less than a few rows' worth would be pruned anyway.
        "cp": min(1e-3, 5 / len(task)),
        "maxdepth": _DEEPEST,
        "maxcompete": 0,
        "maxsurrogate": Control.maxsurrogate * has_gaps,
        "xval": min(10 if len(task) < _MANY_ROWS else 3, len(task)),
    }
    if not given.keys() & {"minsplit", "minbucket"}:
        size = math.sqrt(len(task)) / 2
        if len(task.classes) < 3:
            # A rate needs more rows than a likeliest class does, and a few events among them.
            size = max(4 * size, 3 * len(task) / max(int(np.count_nonzero(task.y)), 1))
        settings["minbucket"] = round(max(min(size, len(task) / 20), 2))
    return make_control({**settings, **given})


def _fit(task: Task, variables: list[int], control: Control) -> tuple[Tree, float]:
    """The subtree of least cross-validated error that has a split, and that error."""
    frame, method, parms = _problem(task)
    frame = replace(
        frame,
        predictors=tuple(frame.predictors[variable] for variable in variables),
        columns=tuple(frame.columns[variable] for variable in variables),
    )
    folds = split_in_folds(task, control.xval) if control.xval > 1 else None
    frame = replace(frame, n_rows=len(task), kept=np.arange(len(task)))
    tree = fit_frame(frame, method=method, parms=parms, control=control, folds=folds)
    if folds is None or len(tree.cp_rows) == 1:
        return tree, math.nan if folds is None else 1.0
    cp, _, _, error, _ = min(tree.cp_rows[1:], key=lambda row: row[3])
    return tree.prune(cp), error / tree.cp_rows[0][3]


def _problem(task: Task) -> tuple[ModelFrame, str, Parms | None]:
    def frame(kind: Any, values: NDArray[Any], weights: Floats | None = None) -> ModelFrame:
        response = replace(task.frame.response, kind=kind, values=values, levels=task.classes)
        return replace(task.frame, response=response, offset=None, weights=weights)

    if task.kind == "frequency":
        time_and_events = np.column_stack((task.weights, task.y * task.weights))
        return frame("matrix", time_and_events), "poisson", None
    if task.kind == "amount":
        return frame("numeric", task.y, task.weights), "anova", None
    if len(task.classes) == 2:
        return frame("numeric", task.y.astype(float)), "anova", None
    equal = Parms(prior=(1 / len(task.classes),) * len(task.classes))
    return frame("factor", task.y.astype(np.int32)), "class", equal

"""A model's predictions over the plane of two features."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.comparison.fitting import TrainingSet
from stattree.analysis.comparison.splits import sample
from stattree.analysis.study.task import Task
from stattree.data.formulas.syntax import Column
from stattree.errors import StattreeError
from stattree.messages import level_of, named, say
from stattree.report.pictures import plot_boundary
from stattree.stats.intervals import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STEPS = 110
_MOST_ROWS = 50_000
_POINTS = 1_000


def find_features(task: Task, names: Sequence[str]) -> tuple[int, int]:
    """The positions of two numeric predictors."""
    numeric = {
        predictor.name: variable
        for variable, predictor in enumerate(task.frame.predictors)
        if predictor.kind == "numeric" and isinstance(predictor.expression, Column)
    }
    if isinstance(names, str) or len(names) != 2 or names[0] == names[1]:
        raise StattreeError(f"A boundary needs the names of two different columns, not {names!r}.")
    for name in names:
        if name not in numeric:
            known = ", ".join(list(numeric)[:12]) or "none"
            raise StattreeError(f"{name!r} is not one of the numeric predictors: {known}.")
        values = task.frame.columns[numeric[name]]
        if len(pd.unique(values[np.isfinite(values)])) < 2:
            raise StattreeError(f"{name!r} does not vary, so it cannot be a boundary's axis.")
    return numeric[names[0]], numeric[names[1]]


@dataclass(frozen=True, eq=False)
class Plane:
    """Refits models to two features of the training rows, and draws test rows over them."""

    task: Task
    is_tested: NDArray[np.bool_]
    control: Mapping[str, Any]
    threshold: float

    def draw(self, name: str, model: Any, features: tuple[int, int], ax: Axes | None) -> Axes:
        train, test = self.task.take(~self.is_tested), self.task.take(self.is_tested)
        train, shown = train.take(sample(train, _MOST_ROWS)), test.take(sample(test, _POINTS))
        xs, ys = (_axis(self.task.frame.columns[variable]) for variable in features)
        pair = [train.frame.columns[variable] for variable in features]
        training = TrainingSet(_on_plane(train, features, pair), self.control, self.threshold)
        cells = [values.ravel() for values in np.meshgrid(xs, ys)]
        grid = _on_plane(train.take(np.zeros(_STEPS**2, np.intp)), features, cells)
        fitted = training.fit(name, model)
        scores, chosen = fitted.predict(grid)

        x_label, y_label = (named(train.frame.predictors[variable].name) for variable in features)
        options: dict[str, Any] = {
            "threshold": None,
            "score_label": say("Predicted {label}", label=named(train.name)),
        }
        if chosen is not None:
            x, y = (shown.frame.columns[variable] for variable in features)
            options = {"points": (x, y, np.array(train.classes)[shown.y])}
            has_chances = fitted.estimator is None or hasattr(fitted.estimator, "predict_proba")
            if train.event is not None and has_chances:
                scores = scores[:, 1]
                options["threshold"] = self.threshold
                options["score_label"] = say(
                    "Probability of {event}", event=level_of(train.name, train.event)
                )
            else:
                scores, options["classes"] = chosen.astype(float), train.classes
        surface = scores.reshape(_STEPS, _STEPS)
        return plot_boundary(xs, ys, surface, xlabel=x_label, ylabel=y_label, ax=ax, **options)


def _axis(values: Floats) -> Floats:
    finite = values[np.isfinite(values)]
    low, high = np.quantile(finite, [0.001, 0.999])
    low, high = (low, high) if low < high else (finite.min(), finite.max())
    margin = 0.02 * (high - low)
    return np.linspace(low - margin, high + margin, _STEPS)


def _on_plane(task: Task, features: tuple[int, int], columns: list[Floats]) -> Task:
    """Two predictors alone. An estimator that asks for others by name finds them constant."""
    predictors = tuple(task.frame.predictors[variable] for variable in features)
    constant = task.take(np.zeros(len(task), np.intp)).columns
    data = constant.assign(**{p.name: x for p, x in zip(predictors, columns, strict=True)})
    frame = replace(
        task.frame, predictors=predictors, columns=tuple(columns), kept=np.arange(len(task))
    )
    return replace(task, frame=frame, data=data)

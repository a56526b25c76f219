"""What `compare` found, before any of it is worded."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from stattree.analysis.comparison import scores
from stattree.analysis.comparison.boundary import Plane, find_features
from stattree.analysis.comparison.estimators import TREE, model_title
from stattree.analysis.comparison.fitting import Models, full_name
from stattree.analysis.confusion import ConfusionMatrix
from stattree.analysis.roc import Roc, roc
from stattree.analysis.study.task import Task
from stattree.errors import StattreeError
from stattree.report.formats import format_number
from stattree.report.pictures import plot_roc

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonFacts:
    """`importances` are the random forest's, where one was fitted to classes."""

    table: pd.DataFrame
    importances: pd.DataFrame | None
    descriptions: Mapping[str, str]
    design: str
    n_folds: int
    alpha: float
    test: Task
    scored: Mapping[str, scores.Prediction]
    models: Models
    plane: Plane
    features: tuple[int, int] | None

    @property
    def event(self) -> str | None:
        return self.test.event

    @property
    def predictions(self) -> pd.DataFrame:
        """The test rows, under the data's index: `actual`, then a column a model.

        A column holds the event's score, the class chosen among several, or the predicted mean.
        """
        test = self.test
        columns = {}
        for name, (values, chosen) in self.scored.items():
            if chosen is not None:
                values = values[:, 1] if test.event else np.array(test.classes)[chosen]
            columns[name] = values
        actual = np.array(test.classes)[test.y] if test.classes else test.y
        return pd.DataFrame({"actual": actual, **columns}, test.data.index[test.frame.kept])

    def confusion_matrix(self, model: str = TREE) -> ConfusionMatrix:
        return scores.confusion(self.test, self._classified(model))

    def roc(self, model: str = TREE) -> Roc:
        """One model's curve on the test rows, which can check a goal."""
        values = self._classified(model).scores
        if self.event is None:
            raise StattreeError("An ROC curve needs one class as the event: compare with event=.")
        actual = pd.Categorical.from_codes(self.test.y, pd.Index(self.test.classes))
        score = pd.Series(values[:, 1], name=self._name(model))
        return roc(actual, score, self.event, conf_level=1 - self.alpha)

    def plot_roc(self, *, ax: Axes | None = None) -> Axes:
        curves = [
            replace(
                self.roc(name).curve(),
                label=f"{model_title(name)} ({format_number(auc, 'decimal')})",
            )
            for name, auc in zip(self.models, self.table.get("auc", self.table.index), strict=True)
        ]
        return plot_roc(curves, ax=ax)

    def plot_boundary(self, x: str, y: str, model: str = TREE, *, ax: Axes | None = None) -> Axes:
        """Refit a model to two numeric predictors alone, and draw what it predicts over them."""
        name = self._name(model)
        return self.plane.draw(name, self.models[name], find_features(self.test, (x, y)), ax)

    def _name(self, model: str) -> str:
        name = model if model in self.models else full_name(str(model))
        if name not in self.models:
            raise StattreeError(f"No model is called {model!r}: {', '.join(self.models)}.")
        return name

    def _classified(self, model: str) -> scores.Prediction:
        if not self.test.classes:
            raise StattreeError(f"{self.test.name} has no classes.")
        return self.scored[self._name(model)]

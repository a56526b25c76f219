"""What `compare` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from stattree.analysis.comparison import scores
from stattree.analysis.comparison.boundary import Plane, find_features
from stattree.analysis.comparison.estimators import TREE
from stattree.analysis.comparison.fitting import Models, full_name
from stattree.analysis.confusion import ConfusionMatrix
from stattree.analysis.roc import Roc, roc
from stattree.analysis.task import Task
from stattree.errors import StattreeError
from stattree.report.document import Block, Document
from stattree.report.formats import format_number
from stattree.report.pictures import plot_roc
from stattree.report.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    """A row a model, the tree first. docs/comparing-models.md lists the columns.

    `importances` are the random forest's, where one was fitted to classes.
    """

    table: pd.DataFrame = field()
    importances: pd.DataFrame | None
    descriptions: Mapping[str, str]
    design: str
    n_folds: int
    alpha: float
    _test: Task
    _predictions: Mapping[str, scores.Prediction]
    _models: Models
    _plane: Plane
    _features: tuple[int, int] | None

    @property
    def event(self) -> str | None:
        return self._test.event

    @property
    def predictions(self) -> pd.DataFrame:
        """The test rows, under the data's index: `actual`, then a column a model.

        A column holds the event's score, the class chosen among several, or the predicted mean.
        """
        test = self._test
        columns = {}
        for name, (values, chosen) in self._predictions.items():
            if chosen is not None:
                values = values[:, 1] if test.event else np.array(test.classes)[chosen]
            columns[name] = values
        actual = np.array(test.classes)[test.y] if test.classes else test.y
        return pd.DataFrame({"actual": actual, **columns}, test.data.index[test.frame.kept])

    def confusion_matrix(self, model: str = TREE) -> ConfusionMatrix:
        return scores.confusion(self._test, self._classified(model))

    def roc(self, model: str = TREE) -> Roc:
        """One model's curve on the test rows, which can check a goal."""
        values = self._classified(model).scores
        if self.event is None:
            raise StattreeError("An ROC curve needs one class as the event: compare with event=.")
        actual = pd.Categorical.from_codes(self._test.y, pd.Index(self._test.classes))
        score = pd.Series(values[:, 1], name=self._name(model))
        return roc(actual, score, self.event, conf_level=1 - self.alpha)

    def plot_roc(self, *, ax: Axes | None = None) -> Axes:
        curves = [
            replace(self.roc(name).curve(), label=f"{name} ({format_number(auc, 'decimal')})")
            for name, auc in zip(self._models, self.table.get("auc", self.table.index), strict=True)
        ]
        return plot_roc(curves, ax=ax)

    def plot_boundary(self, x: str, y: str, model: str = TREE, *, ax: Axes | None = None) -> Axes:
        """Refit a model to two numeric predictors alone, and draw what it predicts over them."""
        name = self._name(model)
        return self._plane.draw(name, self._models[name], find_features(self._test, (x, y)), ax)

    def document(self) -> Document:
        return Document(f"Models of {self._test.title}, compared", self.blocks())

    def blocks(self) -> list[Block]:
        """The comparison, to stand in a larger report."""
        from stattree.analysis.comparison.report import comparison_blocks

        return comparison_blocks(self)

    def _name(self, model: str) -> str:
        name = model if model in self._models else full_name(str(model))
        if name not in self._models:
            raise StattreeError(f"No model is called {model!r}: {', '.join(self._models)}.")
        return name

    def _classified(self, model: str) -> scores.Prediction:
        if not self._test.classes:
            raise StattreeError(f"{self._test.name} has no classes.")
        return self._predictions[self._name(model)]

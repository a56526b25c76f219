"""Choosing the models, and fitting each of them to one set of training rows."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stattree.analysis.comparison.encoding import Encoding, Matrix
from stattree.analysis.comparison.estimators import (
    BOOSTING,
    FOREST,
    GLM,
    LOGISTIC,
    RECIPES,
    SVM,
    TREE,
    Recipe,
)
from stattree.analysis.comparison.own_tree import OwnTree
from stattree.analysis.comparison.scores import Prediction, area
from stattree.analysis.comparison.splits import sample
from stattree.analysis.study.task import Task
from stattree.errors import StattreeError
from stattree.stats.intervals import Floats

Models = dict[str, Any]
"""Each model's name, with the user's estimator or else the name of a model of our choosing."""

SHORT_NAMES = {
    "tree": TREE,
    "logistic": LOGISTIC,
    "glm": GLM,
    "svm": SVM,
    "forest": FOREST,
    "boosting": BOOSTING,
}
_ROWS_AT_ONCE = 50_000
_SHUFFLED_ROWS, _SHUFFLED_FEATURES = 2_500, 30


class Fitted(NamedTuple):
    description: str
    predict: Callable[[Task], Prediction]
    estimator: Any
    """The fitted scikit-learn estimator, or None for our own tree."""


def choose_models(given: Any, task: Task) -> Models:
    """The tree comes first, whether or not it was asked for."""
    is_classes = task.kind == "classes"
    usual = [LOGISTIC, SVM, FOREST, BOOSTING] if is_classes else [GLM, BOOSTING]
    if given is None:
        given = usual
    elif isinstance(given, str) or hasattr(given, "fit") or not np.iterable(given):
        given = [given]
    pairs = given.items() if isinstance(given, Mapping) else [(None, model) for model in given]
    models: Models = {}
    for label, model in pairs:
        if isinstance(model, str):
            model = full_name(model)
            model = LOGISTIC if model == GLM and is_classes else model
            if model not in (TREE, FOREST, *usual):
                known = [key for key, name in SHORT_NAMES.items() if name in (TREE, FOREST, *usual)]
                raise StattreeError(
                    f"{model!r} is not a model for {task.name}. Choose from {', '.join(known)}, "
                    "or pass a scikit-learn estimator."
                )
        else:
            _check_estimator(model, task)
        name = str(label or (model if isinstance(model, str) else type(model).__name__))
        if name in models:
            raise StattreeError(f"Two models are called {name!r}. Name them in a dict.")
        models[name] = model
    return {TREE: TREE, **models}


def full_name(name: str) -> str:
    return SHORT_NAMES.get(name.lower(), name)


def _check_estimator(model: Any, task: Task) -> None:
    from sklearn.base import is_classifier

    if isinstance(model, type) or not hasattr(model, "__sklearn_tags__"):
        raise StattreeError(f"A model must be a name or a scikit-learn estimator, not {model!r}.")
    if is_classifier(model) != (task.kind == "classes"):
        needed = "classifier" if task.kind == "classes" else "regressor"
        raise StattreeError(f"{task.name} needs a {needed}, which {type(model).__name__} is not.")


class TrainingSet:
    """Fits models to the same rows. Nothing here ever sees a test row's outcome."""

    def __init__(self, task: Task, control: Mapping[str, Any], threshold: float) -> None:
        self.task, self.control, self.threshold = task, control, threshold
        self._encoded: tuple[Task, Matrix] | None = None

    @cached_property
    def encoding(self) -> Encoding:
        return Encoding(self.task)

    def fit(self, name: str, model: Any) -> Fitted:
        if isinstance(model, str) and model == TREE:
            tree = OwnTree(self.task, self.control)
            return Fitted(tree.description, lambda new: self._decide(tree.predict(new)), None)
        try:
            if isinstance(model, str):
                return self._fit(RECIPES[model](self.task, len(self.encoding.owners)), False)
            return self._fit(self._own_recipe(model), _reads_columns(model))
        except (ValueError, TypeError) as error:
            raise StattreeError(f"The model {name!r} could not be fitted: {error}") from error

    def importances(self, forest: Any, test: Task) -> pd.DataFrame:
        """A forest's own importances, and what shuffling each of the leading features costs."""
        owners, predictors = self.encoding.owners, test.frame.predictors
        impurity = np.bincount(owners, forest.feature_importances_, len(predictors))
        test = test.take(sample(test, _SHUFFLED_ROWS))
        matrix, losses = self.encoding(test), np.full(len(predictors), np.nan)
        order = np.random.default_rng(test.seed).permutation(len(test))
        intact = area(test.y, forest.predict_proba(matrix))
        for variable in (-impurity).argsort(kind="stable")[:_SHUFFLED_FEATURES]:
            shuffled = np.where(owners == variable, matrix[order], matrix)
            losses[variable] = intact - area(test.y, forest.predict_proba(shuffled))
        names = [predictor.name for predictor in predictors]
        return pd.DataFrame({"feature": names, "auc_loss": losses, "impurity": impurity})

    def _own_recipe(self, model: Any) -> Recipe:
        """A fresh copy, since the user's may be fitted already, and seeded so that it repeats."""
        from sklearn.base import clone

        unseeded = {
            key: self.task.seed
            for key, value in model.get_params().items()
            if key.rpartition("__")[2] == "random_state" and value is None
        }
        return Recipe(clone(model).set_params(**unseeded), " ".join(repr(model).split()))

    def _fit(self, recipe: Recipe, reads_columns: bool) -> Fitted:
        task, estimator, rows = self.task, recipe.estimator, recipe.rows
        inputs = task.columns if reads_columns else self.encoding.training[rows]
        if task.kind != "classes" and not reads_columns:
            inputs = inputs.astype(float)  # A GLM's solver needs the precision.
        weights = {} if (task.weights == 1).all() else {_weight_key(estimator): task.weights[rows]}
        estimator.fit(inputs, task.y[rows], **weights)
        if hasattr(estimator, "estimators_") and hasattr(estimator, "n_jobs"):
            estimator.n_jobs = (
                None  # Threads would add up the trees in a different order each time.
            )

        def predict(new: Task) -> Prediction:
            inputs = new.columns if reads_columns else self._encode(new)
            starts = range(0, len(new), _ROWS_AT_ONCE)
            parts = [self._predict(estimator, inputs[at : at + _ROWS_AT_ONCE]) for at in starts]
            return join(parts)

        return Fitted(recipe.description, predict, estimator)

    def _encode(self, new: Task) -> Matrix:
        if self._encoded is None or self._encoded[0] is not new:
            self._encoded = new, self.encoding(new)
        return self._encoded[1]

    def _predict(self, estimator: Any, inputs: Any) -> Prediction:
        if self.task.kind != "classes":
            return Prediction(np.asarray(estimator.predict(inputs), float))
        if hasattr(estimator, "predict_proba"):
            return self._decide(estimator.predict_proba(inputs))
        chosen = np.asarray(estimator.predict(inputs), np.intp)
        if not hasattr(estimator, "decision_function"):
            return Prediction(np.eye(len(self.task.classes))[chosen], chosen)
        margins = estimator.decision_function(inputs)
        return Prediction(np.c_[-margins, margins] if margins.ndim == 1 else margins, chosen)

    def _decide(self, scores: Floats) -> Prediction:
        scores = np.asarray(scores, float)
        if scores.ndim == 1:
            return Prediction(scores)
        if scores.shape[1] > 2:
            return Prediction(scores, scores.argmax(axis=1))
        return Prediction(scores, (scores[:, 1] > self.threshold).astype(np.intp))


def join(parts: list[Prediction]) -> Prediction:
    chosen = [part.chosen for part in parts if part.chosen is not None]
    scores = np.concatenate([part.scores for part in parts])
    return Prediction(scores, np.concatenate(chosen) if chosen else None)


def _reads_columns(model: Any) -> bool:
    """Whether the estimator does its own encoding, and so needs the columns as they are."""
    from sklearn.compose import ColumnTransformer
    from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

    encoders = (ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder)
    return any(
        isinstance(part, encoders) or type(part).__module__.startswith("stattree.")
        for part in (model, *model.get_params().values())
    )


def _weight_key(estimator: Any) -> str:
    steps = getattr(estimator, "steps", None)
    return f"{steps[-1][0]}__{_weight_key(steps[-1][1])}" if steps else "sample_weight"

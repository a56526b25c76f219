"""scikit-learn's models, with settings that suit the outcome and the number of rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stattree.analysis.comparison.splits import sample
from stattree.analysis.study.task import Task
from stattree.cart.threads import thread_count
from stattree.messages import say, worded

TREE = "tree"
LOGISTIC = "logistic regression"
GLM = "GLM"
SVM = "support vector machine"
FOREST = "random forest"
BOOSTING = "gradient boosting"

# An exact kernel costs rows squared times columns, so beyond these it is approximated.
_EXACT_SVM_ROWS, _EXACT_SVM_COLUMNS = 5_000, 64
_SVM_ROWS, _SVM_LANDMARKS = 30_000, 300
_ROWS_A_TREE, _FOREST_DEPTH = 20_000, 14
_MANY_EVENTS = 100_000
_SMALL_FOREST_WORK = 40_000
_FAMILIES = {0: say("normal"), 1: say("Poisson"), 1.5: say("Tweedie (power 1.5)"), 2: say("gamma")}
_TITLES = {
    TREE: say("tree"),
    LOGISTIC: say("logistic regression"),
    SVM: say("support vector machine"),
    FOREST: say("random forest"),
    BOOSTING: say("gradient boosting"),
}


class Recipe(NamedTuple):
    """An unfitted estimator, its settings in words, and the training rows that it gets."""

    estimator: Any
    description: str
    rows: Any = slice(None)


def model_title(name: str) -> str:
    """A model's name for a reader. The user's own names stay."""
    return str(worded(_TITLES.get(name, name)))


def family_name(task: Task) -> str:
    return _FAMILIES[task.power]


def _logistic(task: Task, width: int) -> Recipe:
    from sklearn.linear_model import LogisticRegression

    return Recipe(
        LogisticRegression(max_iter=1000), say("main effects, with a ridge penalty (C = 1)")
    )


def _glm(task: Task, width: int) -> Recipe:
    from sklearn.linear_model import TweedieRegressor

    # One row's worth of penalty makes the dummies identifiable, and changes nothing else.
    penalty = abs(task.mean) ** (2 - task.power) / len(task) if task.power else 1 / len(task)
    solver = "newton-cholesky" if width <= 200 else "lbfgs"
    model = TweedieRegressor(power=task.power, alpha=penalty, solver=solver, max_iter=300)
    if task.power:
        return Recipe(
            model, say("main effects, {family} with the log link", family=family_name(task))
        )
    return Recipe(model, say("main effects, normal with the identity link"))


def _svm(task: Task, width: int) -> Recipe:
    """Unweighted, the margin ignores a rare class. Calibration restores the class shares."""
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.kernel_approximation import Nystroem
    from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import SVC, LinearSVC

    text = say("radial kernel, balanced classes, Platt's probabilities")
    work = len(task) ** 2 * max(width, _EXACT_SVM_COLUMNS)
    if work <= _EXACT_SVM_ROWS**2 * _EXACT_SVM_COLUMNS:
        folds = StratifiedKFold(3, shuffle=True, random_state=task.seed)
        exact = SVC(class_weight="balanced")
        return Recipe(CalibratedClassifierCV(exact, cv=folds, ensemble=False), text)
    rows = sample(task, _SVM_ROWS)
    kernel = Nystroem(n_components=_SVM_LANDMARKS, random_state=task.seed)
    approximate = make_pipeline(kernel, LinearSVC(C=0.1, class_weight="balanced", dual=False))
    split = StratifiedShuffleSplit(1, test_size=0.2, random_state=task.seed)
    text = say(
        "{settings}; for speed the kernel is approximated from {count} rows (Nyström)",
        settings=text,
        count=_SVM_LANDMARKS,
    )
    if len(rows) < len(task):
        text = say(
            "{settings}, and it is fitted on a sample of {count:,} training rows",
            settings=text,
            count=len(rows),
        )
    return Recipe(CalibratedClassifierCV(approximate, cv=split, ensemble=True), text, rows)


def _forest(task: Task, width: int) -> Recipe:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    rows = min(len(task), _ROWS_A_TREE)
    is_classes = task.kind == "classes"
    leaf = max(min(rows // 250, 25), 1) if is_classes else max(rows // 100, 5)
    trees = 200 if rows * width**0.5 <= _SMALL_FOREST_WORK else 100
    model = (RandomForestClassifier if is_classes else RandomForestRegressor)(
        trees,
        max_depth=_FOREST_DEPTH,
        min_samples_leaf=leaf,
        max_features="sqrt",
        max_samples=rows,
        n_jobs=thread_count(),
        random_state=task.seed,
    )
    return Recipe(
        model,
        say(
            "{trees} trees of {rows:,} rows each, leaves of {leaf} or more",
            trees=trees,
            rows=rows,
            leaf=leaf,
        ),
    )


def _boosting(task: Task, width: int) -> Recipe:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    rarest = np.bincount(task.y).min() if task.kind == "classes" else np.count_nonzero(task.y)
    stops_early = bool(rarest >= 100)
    settings = {
        "learning_rate": 0.1 if len(task) > 50_000 or not stops_early else 0.05,
        "max_iter": 300 if stops_early else 50,
        "max_leaf_nodes": 8 if stops_early else 4,
        "min_samples_leaf": min(max(len(task) // 20, 1), 20 + len(task) // 500),
        "l2_regularization": 1.0,
        "early_stopping": stops_early,
        "validation_fraction": 0.15,
        "random_state": task.seed,
    }
    if (
        rarest >= _MANY_EVENTS
    ):  # There is little noise to fit, so fewer and larger steps do as well.
        settings |= {"learning_rate": 0.3, "max_iter": 60, "max_leaf_nodes": 16}
    if task.kind == "classes":
        model = HistGradientBoostingClassifier(**settings)
    else:
        loss = {0: "squared_error", 2: "gamma"}.get(int(task.power), "poisson")
        model = HistGradientBoostingRegressor(loss=loss, **settings)
    facts = {"trees": model.max_iter, "leaves": model.max_leaf_nodes}
    if not stops_early:
        return Recipe(model, say("{trees} trees of {leaves} leaves", **facts))
    text = say(
        "up to {trees} trees of {leaves} leaves, stopped early on part of the training rows",
        **facts,
    )
    return Recipe(model, text)


RECIPES: dict[str, Callable[[Task, int], Recipe]] = {
    LOGISTIC: _logistic,
    GLM: _glm,
    SVM: _svm,
    FOREST: _forest,
    BOOSTING: _boosting,
}

"""The tree beside other models, all fitted to the same rows and judged on the same others."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from stattree.analysis.comparison import splits
from stattree.analysis.comparison.boundary import Plane, find_features
from stattree.analysis.comparison.estimators import FOREST
from stattree.analysis.comparison.fitting import Models, TrainingSet, choose_models, join
from stattree.analysis.comparison.result import Comparison
from stattree.analysis.comparison.scores import Prediction, score_classes, score_means
from stattree.analysis.study.options import merge_controls
from stattree.analysis.study.task import Task, read_task
from stattree.cart.folds import DEFAULT_SEED
from stattree.errors import DataError, StattreeError
from stattree.messages import say
from stattree.progress import progress
from stattree.stats import arguments
from stattree.tree.settings import Controls, make_control, shows_controls

_TEST_SHARE = 0.3


@shows_controls
def compare(
    formula: str,
    data: Any,
    *,
    models: Any = None,
    holdout: Any = None,
    folds: int | None = None,
    event: Any = None,
    outcome: str | None = None,
    exposure: Any = None,
    expected: Any = None,
    weights: Any = None,
    cluster: Any = None,
    threshold: float = 0.5,
    boundary: Sequence[str] | None = None,
    control: Mapping[str, Any] | None = None,
    alpha: float = 0.05,
    seed: int = DEFAULT_SEED,
    **controls: Unpack[Controls],
) -> Comparison:
    """Fit a tree and its rivals, and test each rival against the tree on rows that none has seen.

    Parameters
    ----------
    formula, data : as for `segment`
    models : names ("logistic", "svm", "forest", "boosting", "glm") and scikit-learn estimators,
        as a list or as a dict by name. The tree is always there.
    holdout : the share of rows to test on (0.3 by default), or a table of test rows
    folds : a number of folds instead, so that every row is tested once
    event, outcome, exposure, expected, weights, cluster, alpha, seed : as for `segment`
    threshold : the probability above which the event is predicted
    boundary : two numeric predictors, over which the report draws each model
    control, controls : rpart's controls for the tree, in a dict or as keywords. With `xval=0` it
        is not pruned.

    Returns
    -------
    Comparison, whose `table` has a row for each model.

    >>> import stattree as st
    >>> result = st.compare("Species ~ .", st.datasets.iris(), models=["logistic"])
    >>> result.table["model"].tolist()
    ['tree', 'logistic regression']
    """
    keywords = dict(locals())
    alpha = arguments.probability(alpha, "alpha")
    threshold = arguments.probability(threshold, "threshold")
    control = merge_controls(control, controls, compare)
    make_control(control)
    if holdout is not None and folds is not None:
        raise StattreeError("Give holdout or folds, not both.")
    other = None if isinstance(holdout, numbers.Real) else holdout
    task = read_task(formula, data, keywords | {"holdout": other})
    chosen = choose_models(models, task)
    features = None if boundary is None else find_features(task, boundary)

    if folds is not None:
        tested_in, design = (
            splits.split_in_folds(task, folds),
            say("{count} stratified folds", count=folds),
        )
    elif other is None:
        share = arguments.probability(_TEST_SHARE if holdout is None else holdout, "holdout")
        tested_in = splits.split_by_share(task, share)
        design = say(
            "a stratified {train:g}/{test:g} split", train=100 - 100 * share, test=100 * share
        )
    else:
        tested_in = np.repeat([splits.NEVER, 0], [len(task) - task.n_held, task.n_held])
        design = say("a holdout table")
    splits.check_split(task, tested_in)

    n_folds = int(tested_in.max()) + 1
    with progress(say("Fitting models"), n_folds * len(chosen)) as advance:
        runs = [
            _Run(task, tested_in == fold, chosen, control, threshold, advance)
            for fold in range(n_folds)
        ]
    rows = np.concatenate([run.rows for run in runs])
    test, back = task.take(np.sort(rows)), rows.argsort()
    predictions = {
        name: join([run.predictions[name] for run in runs]).take(back) for name in chosen
    }
    if task.kind == "classes":
        table = score_classes(test, tested_in[np.sort(rows)], predictions, alpha)
    else:
        baseline = np.concatenate([np.full(len(run.rows), run.mean) for run in runs])[back]
        table = score_means(test, tested_in[np.sort(rows)], baseline, predictions, alpha)
    table.insert(0, "model", list(chosen))
    first = runs[0]
    return Comparison(
        table=table,
        importances=_mean_importances(runs),
        descriptions=first.descriptions,
        design=design,
        n_folds=n_folds,
        alpha=alpha,
        test=test,
        scored=predictions,
        models=chosen,
        plane=Plane(task, tested_in == 0, control, threshold),
        features=features,
    )


class _Run:
    """Every model's predictions for one test set. The models themselves are not kept."""

    def __init__(
        self,
        task: Task,
        is_tested: Any,
        models: Models,
        control: Mapping[str, Any],
        threshold: float,
        advance: Any,
    ) -> None:
        self.rows = np.flatnonzero(is_tested)
        training, test = (
            TrainingSet(task.take(~is_tested), control, threshold),
            task.take(self.rows),
        )
        self.mean = training.task.mean
        self.predictions: dict[str, Prediction] = {}
        self.descriptions: dict[str, str] = {}
        self.importances: pd.DataFrame | None = None
        for name, model in models.items():
            fitted = training.fit(name, model)
            self.predictions[name] = _checked(name, fitted.predict(test), task)
            self.descriptions[name] = fitted.description
            if task.kind == "classes" and isinstance(model, str) and model == FOREST:
                self.importances = training.importances(fitted.estimator, test)
            advance()


def _checked(name: str, prediction: Prediction, task: Task) -> Prediction:
    if not np.isfinite(prediction.scores).all():
        raise DataError(
            f"The model {name!r} predicts a missing or infinite value. Look for an extreme value "
            "among the predictors."
        )
    if task.power and (wrong := np.count_nonzero(prediction.scores <= 0)):
        raise DataError(
            f"The model {name!r} predicts 0 or less for {wrong:,} rows, which have no deviance. "
            "Use a model with a log link, or with larger leaves."
        )
    return prediction


def _mean_importances(runs: list[_Run]) -> pd.DataFrame | None:
    found = [run.importances for run in runs if run.importances is not None]
    if not found:
        return None
    means = pd.concat(found).groupby("feature", as_index=False).mean()
    return means.sort_values(["auc_loss", "impurity"], ascending=False, ignore_index=True)

"""Each model's figures on the test rows, and its paired tests against the tree.

An AUC or a deviance is a sum of one part for each row. The spread of the parts gives its standard
error, and that of two models' differences gives the paired test: for an AUC, DeLong's.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.comparison.splits import Folds
from stattree.analysis.confusion import ConfusionMatrix
from stattree.analysis.study.task import Task
from stattree.stats.intervals import Floats, normal_p_value, normal_quantile
from stattree.stats.labels import count_pairs
from stattree.stats.multiplicity import p_adjust
from stattree.stats.roc import Ranking, z_statistic
from stattree.stats.tables import mcnemar_test

_CLASS_FIGURES = (
    "precision",
    "recall",
    "false_positive_rate",
    "specificity",
    "f1",
    "balanced_accuracy",
)


class Prediction(NamedTuple):
    """A score for each class in columns, with the class chosen; or else the predicted mean."""

    scores: Floats
    chosen: NDArray[np.intp] | None = None

    def take(self, rows: NDArray[np.intp]) -> "Prediction":
        return Prediction(self.scores[rows], None if self.chosen is None else self.chosen[rows])


class _Figure(NamedTuple):
    estimate: float
    parts: Floats
    """What each row adds to the estimate's error. They sum to 0."""


def score_classes(
    test: Task, folds: Folds, predictions: Mapping[str, Prediction], alpha: float
) -> pd.DataFrame:
    """A row a model. The first model is the one that the others are tested against."""
    areas = [_area(test.y, each.scores, folds) for each in predictions.values()]
    table = _paired(test, areas, "auc", _widening(folds), alpha)
    table[["conf_low", "conf_high"]] = table[["conf_low", "conf_high"]].clip(0, 1)
    matrices = [confusion(test, each) for each in predictions.values()]
    figures = pd.DataFrame(map(_confusion_figures, matrices))
    first, *others = (test.y == each.chosen for each in predictions.values())
    statistics = np.array([np.nan, *(_mcnemar(test, first, other) for other in others)])
    mcnemar = normal_p_value(statistics / _widening(folds), "two.sided")
    return pd.concat([table.iloc[:, :3], figures, table.iloc[:, 3:]], axis=1).assign(
        p_mcnemar=mcnemar, p_mcnemar_adjusted=p_adjust(mcnemar)
    )


def score_means(
    test: Task, folds: Folds, baseline: Floats, predictions: Mapping[str, Prediction], alpha: float
) -> pd.DataFrame:
    """The same for counts and amounts. `baseline` is the training rows' mean, for each row."""
    deviances = [_deviance(test, each.scores) for each in predictions.values()]
    table = _paired(test, deviances, "deviance", _widening(folds), alpha)
    null = _deviance(test, baseline).estimate
    table["conf_low"] = table["conf_low"].clip(lower=0)
    table.insert(3, "null_deviance", null)
    table.insert(4, "explained", 1 - table["deviance"] / null)
    totals = np.array([each.scores @ test.weights for each in predictions.values()])
    table.insert(5, "actual_to_predicted", test.y @ test.weights / totals)
    return table


def confusion(test: Task, prediction: Prediction) -> ConfusionMatrix:
    assert prediction.chosen is not None
    counts = count_pairs(test.y, prediction.chosen, (len(test.classes),) * 2)
    return ConfusionMatrix.from_counts(counts, test.classes, test.event)


def area(classes: NDArray[np.intp], scores: Floats) -> float:
    return _area(classes, scores, np.zeros(len(classes), np.intp)).estimate


def _area(classes: NDArray[np.intp], scores: Floats, folds: Folds) -> _Figure:
    """The AUC, averaged over folds and, beyond two classes, over each class against the others.

    Rows are ranked within their fold, since two fits need not score on one scale.
    """
    positives = [1] if scores.shape[1] == 2 else range(scores.shape[1])
    estimate, parts = 0.0, np.zeros(len(classes))
    for fold in range(folds.max() + 1):
        rows = np.flatnonzero(folds == fold)
        share = len(rows) / len(classes) / len(positives)
        for positive in positives:
            is_positive = classes[rows] == positive
            ranking = Ranking(is_positive, scores[rows, positive])
            estimate += share * ranking.auc
            for side, placed in zip((is_positive, ~is_positive), ranking.placements(), strict=True):
                parts[rows[side]] += share * (placed - ranking.auc) / len(placed)
    return _Figure(estimate, parts)


def _deviance(test: Task, predicted: Floats) -> _Figure:
    """The weighted mean of Tweedie deviances: 0 is squared error, 1 Poisson and 2 gamma."""
    from scipy.special import kl_div

    y, power = test.y, test.power
    if power == 0:
        units = (y - predicted) ** 2
    elif power == 1:
        units = 2 * kl_div(y, predicted)
    elif power == 2:
        units = 2 * kl_div(1, y / predicted)
    else:
        units = 4 * (np.sqrt(y) - np.sqrt(predicted)) ** 2 / np.sqrt(predicted)
    shares = test.weights / test.weights.sum()
    estimate = float(units @ shares)
    return _Figure(estimate, shares * (units - estimate))


def _widening(folds: Folds) -> float:
    """With folds, each of two rows helps to predict the other, which can double a variance."""
    return math.sqrt(2) if folds.any() else 1.0


def _standard_error(test: Task, parts: Floats) -> float:
    if test.cluster is not None:
        parts = np.bincount(test.cluster, parts).astype(float)
    elif test.kind == "classes":
        groups = pd.Series(parts).groupby(test.y)
        return float(np.sqrt((groups.size() * groups.var()).sum()))
    return float(np.sqrt(len(parts) * parts.var(ddof=1)))


def _paired(
    test: Task, figures: list[_Figure], name: str, widening: float, alpha: float
) -> pd.DataFrame:
    quantile, first = normal_quantile(1 - alpha), figures[0]
    estimates = np.array([each.estimate for each in figures])
    widths = quantile * widening * np.array([_standard_error(test, each.parts) for each in figures])
    errors = widening * np.array(
        [_standard_error(test, each.parts - first.parts) for each in figures]
    )
    differences = estimates - first.estimate
    differences[0] = errors[0] = np.nan
    statistics = np.array(list(map(z_statistic, differences, errors)))
    p_values = normal_p_value(statistics, "two.sided")
    adjusted = p_adjust(p_values)
    is_better = differences > 0 if name == "auc" else differences < 0
    verdicts = np.where(
        adjusted <= alpha, np.where(is_better, "better", "worse"), "not significant"
    )
    return pd.DataFrame(
        {
            name: estimates,
            "conf_low": estimates - widths,
            "conf_high": estimates + widths,
            "difference": differences,
            "difference_low": differences - quantile * errors,
            "difference_high": differences + quantile * errors,
            "statistic": statistics,
            "p_value": p_values,
            "p_adjusted": adjusted,
            "significant": adjusted <= alpha,
            "verdict": ["untested", *verdicts[1:].tolist()],
        }
    )


def _confusion_figures(matrix: ConfusionMatrix) -> dict[str, Any]:
    by_class = matrix.by_class[list(_CLASS_FIGURES)]
    own = by_class.mean(skipna=False) if matrix.positive is None else by_class.iloc[1]
    return {
        "accuracy": matrix.accuracy,
        "no_information_rate": matrix.no_information_rate,
        "p_accuracy": matrix.accuracy_p_value,
        "kappa": matrix.kappa,
        **{name: own[name] for name in _CLASS_FIGURES},
    }


def _mcnemar(test: Task, first: NDArray[np.bool_], other: NDArray[np.bool_]) -> float:
    """The z statistic of whether two models, right on the given rows, are so equally often."""
    if (first == other).all():
        return 0.0
    if test.cluster is None:
        counts = count_pairs(first.astype(int), other.astype(int), (2, 2))
        return math.sqrt(mcnemar_test(counts).statistic or 0.0)
    leads = np.bincount(test.cluster, first.astype(float) - other)
    return z_statistic(float(leads.sum()), math.sqrt(leads @ leads))

"""The figures of caret's confusionMatrix, from counts with the truth in rows.

A figure whose denominator is 0 is NaN, where scikit-learn would give 0.
"""

import numpy as np
from scipy import special

from stattree.stats.intervals import Floats


@np.errstate(invalid="ignore")
def kappa(counts: Floats) -> float:
    """Cohen's kappa: the share of the possible gain over chance agreement that is achieved."""
    n = counts.sum()
    chance = counts.sum(axis=1) @ counts.sum(axis=0) / n
    return float((np.trace(counts) - chance) / (n - chance))


def accuracy_p_value(counts: Floats) -> float:
    """The exact one-sided test that accuracy is above the share of the largest class."""
    n, right = counts.sum(), np.trace(counts)
    if right == 0:
        return 1.0
    return float(special.betainc(right, n - right + 1, counts.sum(axis=1).max() / n))


def class_counts(counts: Floats) -> dict[str, Floats]:
    """Each class in turn as the positive one, against all the others."""
    hits, actual, predicted = np.diag(counts), counts.sum(axis=1), counts.sum(axis=0)
    return {
        "true_positives": hits,
        "false_negatives": actual - hits,
        "false_positives": predicted - hits,
        "true_negatives": counts.sum() - actual - predicted + hits,
    }


def class_shares(counts: Floats) -> dict[str, tuple[Floats, Floats]]:
    """The figures that are a count out of a total, and so have a binomial interval."""
    tp, fn, fp, tn = class_counts(counts).values()
    n = tp + fn + fp + tn
    return {
        "precision": (tp, tp + fp),
        "recall": (tp, tp + fn),
        "false_positive_rate": (fp, fp + tn),
        "specificity": (tn, fp + tn),
        "detection_rate": (tp, n),
        "detection_prevalence": (tp + fp, n),
    }


@np.errstate(invalid="ignore")
def class_figures(counts: Floats, prevalence: Floats | None = None) -> dict[str, Floats]:
    """Every figure of each class. `prevalence` moves only the two predictive values."""
    figures = {name: part / whole for name, (part, whole) in class_shares(counts).items()}
    precision, recall = figures["precision"], figures["recall"]
    specificity = figures["specificity"]
    if prevalence is None:
        prevalence = counts.sum(axis=1) / counts.sum()
    found, cleared = recall * prevalence, specificity * (1 - prevalence)
    false_alarms = figures["false_positive_rate"] * (1 - prevalence)
    return figures | {
        "prevalence": prevalence,
        "positive_predictive_value": found / (found + false_alarms),
        "negative_predictive_value": cleared / (cleared + (1 - recall) * prevalence),
        "f1": 2 * precision * recall / (precision + recall),
        "balanced_accuracy": (recall + specificity) / 2,
    }

"""Every figure of caret's confusionMatrix, at 1e-8."""

import numpy as np
import pytest

import stattree as st
from stattree.analysis.confusion import ConfusionMatrix

BY_CLASS = {
    "Sensitivity": "recall",
    "Specificity": "specificity",
    "Pos Pred Value": "positive_predictive_value",
    "Neg Pred Value": "negative_predictive_value",
    "Precision": "precision",
    "Recall": "recall",
    "F1": "f1",
    "Prevalence": "prevalence",
    "Detection Rate": "detection_rate",
    "Detection Prevalence": "detection_prevalence",
    "Balanced Accuracy": "balanced_accuracy",
}
FIGURES = """
figures <- function(fit) list(
  overall = as.list(fit$overall), by_class = as.list(as.data.frame(rbind(fit$byClass)))
)
"""
FROM_COUNTS = """
lapply(cases, function(case) {
  counts <- t(case$counts)
  dimnames(counts) <- list(case$labels, case$labels)
  figures(caret::confusionMatrix(
    as.table(counts), positive = case$positive, prevalence = unlist(case$prevalence)
  ))
})
"""


def assert_agrees(result, answer):
    ours = {
        "Accuracy": result.accuracy,
        "Kappa": result.kappa,
        "AccuracyLower": result.accuracy_conf_int[0],
        "AccuracyUpper": result.accuracy_conf_int[1],
        "AccuracyNull": result.no_information_rate,
        "AccuracyPValue": result.accuracy_p_value,
        "McnemarPValue": result.mcnemar_p_value,
    } | {theirs: getattr(result, name) for theirs, name in BY_CLASS.items()}
    theirs = answer["overall"] | answer["by_class"]
    assert ours.keys() == theirs.keys()
    for name, values in theirs.items():
        floor = 1e-300 if name.endswith("PValue") else 1e-14
        np.testing.assert_allclose(
            ours[name], np.array(values, float), 1e-8, floor, err_msg=f"{name} of {result.cells}"
        )


def assert_counts_agree(r, cases):
    for case, answer in zip(cases, r(FIGURES + FROM_COUNTS, cases=cases), strict=True):
        assert_agrees(ConfusionMatrix.from_counts(**case), answer)


def random_counts(rng, classes):
    means = rng.uniform(0, 10.0 ** rng.integers(0, 7), (classes, classes))
    counts = rng.poisson(means).astype(float)
    counts[rng.integers(classes), rng.integers(classes)] += 1
    return counts


def test_two_classes(r):
    rng = np.random.default_rng(1)
    every_pattern_of_zeros = [
        np.reshape([3.0, 4, 2, 6], (2, 2)) * np.reshape(kept, (2, 2))
        for kept in list(np.ndindex(2, 2, 2, 2))[1:]
    ]
    tables = [np.array([[41.0, 259], [13, 687]]), *every_pattern_of_zeros]
    tables += [random_counts(rng, 2) for _ in range(100)]
    cases = [
        {"counts": counts, "labels": ["a", "b"], "positive": positive, "prevalence": prevalence}
        for counts in tables
        for positive, prevalence in (("a", None), ("b", rng.choice([None, 0.03])))
    ]
    assert_counts_agree(r, cases)


def test_more_classes(r):
    rng = np.random.default_rng(2)
    cases = []
    for classes in rng.choice([3, 3, 4, 7], 80):
        labels = list("abcdefg"[:classes])
        shares = dict(zip(labels, rng.dirichlet(np.full(classes, 5)).round(4), strict=True))
        prevalence = shares if rng.random() < 0.3 else None
        counts = random_counts(rng, classes)
        cases.append({"counts": counts, "labels": labels, "prevalence": prevalence})
    assert_counts_agree(r, cases)


@pytest.mark.parametrize(("labels", "positive"), [(["no", "Yes"], "Yes"), (["b", "C", "a"], None)])
def test_rows_with_gaps(r, labels, positive):
    actual, predicted = np.random.default_rng(3).choice([*labels, *labels, None], (2, 200)).tolist()
    code = "figures(caret::confusionMatrix(factor(predicted), factor(actual), positive))"
    answer = r(FIGURES + code, actual=actual, predicted=predicted, positive=positive)
    assert_agrees(st.confusion_matrix(actual, predicted), answer)

"""pROC with the direction fixed, at 1e-8, with tied scores."""

import numpy as np
import pytest

import stattree as st

CURVE = 'curve <- function(y, score) pROC::roc(y, score, levels = 0:1, direction = "<")\n'


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, np.array(theirs, float), rtol=1e-8, atol=1e-14)


def samples(seed, count, largest):
    """Scores from useless to perfect, forwards and backwards, from all tied to none."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        y = np.append([0, 0, 1, 1], rng.random(rng.integers(largest)) < rng.choice([0.05, 0.5]))
        a = y * rng.choice([-1, 0, 0.5, 2, 20]) + rng.normal(size=len(y))
        b = a * rng.choice([0, 1]) + rng.normal(size=len(y))
        a, b = (score.round(rng.choice([-1, 0, 1, 6])) for score in (a, b))
        yield {"y": y, "a": a, "b": b, "level": float(rng.choice([0.95, 0.9, 0.99]))}


def test_auc_and_its_interval(r):
    cases = [*samples(1, 200, 2000), {"y": [0, 0, 1], "a": [1, 3, 2], "level": 0.95}]
    code = """lapply(cases, function(case) {
      fit <- curve(case$y, case$a)
      c(fit$auc, pROC::ci.auc(fit, case$level)[-2], pROC::var(fit))
    })"""
    for case, answer in zip(cases, r(CURVE + code, cases=cases), strict=True):
        result = st.roc(case["y"], case["a"], conf_level=case["level"])
        assert_close([result.auc, *result.conf_int, result.standard_error**2], answer)


def test_curve(r):
    cases = list(samples(2, 25, 60))
    code = "lapply(cases, function(case) pROC::coords(curve(case$y, case$a)))"
    for case, answer in zip(cases, r(CURVE + code, cases=cases), strict=True):
        table = st.roc(case["y"], case["a"]).table[::-1]
        assert_close(table["threshold"], answer["threshold"])
        assert_close(table["recall"], answer["sensitivity"])
        assert_close(1 - table["false_positive_rate"], answer["specificity"])


@pytest.mark.parametrize("alternative", ["two.sided", "less", "greater"])
def test_paired_test(r, alternative):
    y, rising = [0, 0, 0, 1, 1, 1, 0, 1], [1, 2, 3, 5, 6, 7, 4, 8]
    cases = [
        *samples(3, 100, 1000),
        {"y": y, "a": rising, "b": [1] * 8, "level": 0.95},
        {"y": y, "a": [1, 5, None, 3, 6, 2, 4, 8], "b": [2, 1, 3, None, 6, 2, 4, 3], "level": 0.9},
    ]
    code = """lapply(cases, function(case) with(pROC::roc.test(
      curve(case$y, case$a), curve(case$y, case$b),
      method = "delong", paired = TRUE, alternative = alternative, conf.level = case$level
    ), c(statistic, p.value, estimate, conf.int)))"""
    answers = r(CURVE + code, cases=cases, alternative=alternative)
    for case, answer in zip(cases, answers, strict=True):
        result = st.roc_test(
            case["y"], case["a"], case["b"], alternative=alternative, conf_level=case["level"]
        )
        assert_close([result.statistic, result.p_value, *result.estimate, *result.conf_int], answer)

"""The examples in rpart's manual, and the functions that act on a fit."""

import numpy as np
import pytest

import stattree as st
from parity_tests.differential.answers import FIT, r_inputs
from parity_tests.differential.calls import Call, r_data
from parity_tests.differential.excuses import AGREES, examine
from stattree.cart.folds import r_folds

KYPHOSIS = "Kyphosis ~ Age + Number + Start"
STAGE_C = "~ age + eet + g2 + grade + gleason + ploidy"
EXAMPLES = {
    "kyphosis": ("kyphosis", KYPHOSIS, "class", {}),
    "kyphosis prior": (
        "kyphosis",
        KYPHOSIS,
        "class",
        {"parms": {"prior": [0.65, 0.35], "split": "information"}},
    ),
    "kyphosis loss": ("kyphosis", KYPHOSIS, "class", {"parms": {"loss": [[0, 3], [4, 0]]}}),
    "kyphosis cp": ("kyphosis", KYPHOSIS, "class", {"cp": 0.05}),
    "stagec class": ("stagec", f"pgstat {STAGE_C}", "class", {}),
    "stagec survival": ("stagec", f"Surv(pgtime, pgstat) {STAGE_C}", "exp", {}),
    "car90": ("car90", "Price / 1000 ~ . - Rim - Tires - Model2", "anova", {}),
    "cu.summary gini": (
        "cu.summary",
        "Reliability ~ Price + Country + Mileage + Type",
        "class",
        {},
    ),
    "cu.summary information": (
        "cu.summary",
        "Reliability ~ Price + Country + Mileage + Type",
        "class",
        {"parms": {"split": "information"}},
    ),
    "cu.summary price": ("cu.summary", "Price ~ Mileage + Type + Country", "anova", {}),
    "solder": (
        "solder.balance",
        "skips ~ Opening + Solder + Mask + PadType + Panel",
        "poisson",
        {"cp": 0.005},
    ),
    "solder anova": (
        "solder.balance",
        "skips ~ Opening + Solder + Mask + PadType + Panel",
        "anova",
        {},
    ),
    "car.test.frame": ("car.test.frame", "Mileage ~ Weight", "anova", {}),
}


def example(r, name):
    source, formula, method, options = EXAMPLES[name]
    data = r_data(r, source)
    return Call(formula, data, method, {**options, "seed": 7}, data)


def both(r, name, code):
    call = example(r, name)
    tree = st.rpart(call.formula, call.data, method=call.method, **call.options)
    return tree, call.data, r(f"{FIT}\n{code}", **r_inputs(call))


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_matches(r, name):
    finding = examine(r, example(r, name))
    assert finding.excuse == AGREES, finding.difference


@pytest.mark.parametrize("name", ["kyphosis loss", "stagec survival", "cu.summary price", "solder"])
class TestOnAFit:
    def test_xpred(self, r, name):
        code = "set.seed(3); x <- xpred.rpart(fit, xval = 5); list(x, as.numeric(colnames(x)))"
        tree, data, (values, cps) = both(r, name, code)
        ours = st.xpred(tree, data, xval=5, seed=3)
        np.testing.assert_allclose(ours, values, rtol=1e-8)
        np.testing.assert_allclose(ours.columns, cps, rtol=1e-6)

    def test_residuals(self, r, name):
        # For rates, R's own Pearson and deviance residuals are Inf and NaN. So use the textbook's.
        code = """
        kinds <- lapply(c("usual", "pearson", "deviance"), function(type) residuals(fit, type))
        if (method %in% c("poisson", "exp")) {
          expected <- fit$y[, 2] - kinds[[1]]
          kinds[[2]] <- kinds[[1]] / sqrt(expected)
          kinds[[3]] <- sign(kinds[[1]]) * sqrt(poisson()$dev.resids(fit$y[, 2], expected, 1))
        }
        kinds
        """
        tree, _, theirs = both(r, name, code)
        for kind, values in zip(["usual", "pearson", "deviance"], theirs, strict=True):
            np.testing.assert_allclose(tree.residuals(kind), values, rtol=1e-8, atol=1e-10)

    def test_prune_and_snip(self, r, name):
        code = """
        pruned <- prune(fit, cp = 0.03); snipped <- snip.rpart(fit, 2)
        list(rownames(pruned$frame), pruned$cptable, predict(pruned, type = "vector"),
             pruned$variable.importance, rownames(snipped$frame), snipped$where)
        """
        tree, _, (numbers, cptable, fitted, importance, left, where) = both(r, name, code)
        pruned, snipped = tree.prune(cp=0.03), tree.snip(2)
        assert list(map(str, pruned.frame.index)) == numbers
        np.testing.assert_allclose(pruned.cptable.iloc[:, :5], cptable, rtol=1e-8)
        np.testing.assert_allclose(pruned.predict(type="vector"), fitted, rtol=1e-8)
        np.testing.assert_allclose(pruned.variable_importance, importance, rtol=1e-8)
        assert list(map(str, snipped.frame.index)) == left
        assert (snipped.locate() + 1).tolist() == where


def test_summary_of_a_fit_with_its_call(r):
    data = r_data(r, "stagec")
    tree = st.rpart(
        "pgstat ~ age + g2 + ploidy",
        data,
        method="class",
        parms={"split": "information"},
        cp=0.02,
        seed=5,
    )
    code = "library(rpart); set.seed(5); capture.output(summary(eval(str2lang(call))))"
    assert tree.summary().split("\n") == r(code, call=tree.call, data=data)


@pytest.mark.parametrize(
    ("n", "k", "seed"),
    [(1, 2, 1), (7, 10, 0), (81, 10, -5), (32768, 3, 2**31 - 1), (200_001, 10, 42)],
)
def test_folds_are_those_of_set_seed(r, n, k, seed):
    code = """
    set.seed(seed); folds <- sample(rep(1:k, length.out = n))
    c(head(folds, 50), sum(folds * as.numeric(seq_len(n))))
    """
    folds = r_folds(n, k, seed)
    assert [*folds[:50], folds @ np.arange(1, n + 1)] == r(code, n=n, k=k, seed=seed)

"""The node table's classic tests and intervals, against R's own functions."""

import numpy as np
import pandas as pd
import pytest

import stattree as st
from stattree.data.formulas.expressions import select


@pytest.fixture(scope="module")
def credit():
    data = st.datasets.german_credit()
    formula = "Good.Loan ~ Duration.in.month + Credit.amount + Other.installment.plans"
    return st.rpart(formula, data, maxdepth=4, cp=0.005, xval=0), data


@pytest.mark.parametrize("correct", [False, True])
def test_each_node_against_the_rest(r, credit, correct):
    table = st.node_tests(*credit, correct=correct).table[1:]
    stated = st.rule_tests(table["rule"], credit[1], response="Good.Loan", correct=correct).table
    for row, plain in zip(table.itertuples(), stated[1:].itertuples(), strict=True):
        answer = r(
            """test <- suppressWarnings(prop.test(x, n, correct = correct))
            own <- suppressWarnings(prop.test(x[1], n[1], correct = FALSE))
            unname(c(test$statistic, test$p.value, test$conf.int, own$conf.int))""",
            x=[row.events, row.rest_events],
            n=[row.n, row.rest_n],
            correct=correct,
        )
        ours = [row.statistic**2, row.p_classic, plain.difference_low, plain.difference_high]
        assert [*ours, row.classic_low, row.classic_high] == pytest.approx(answer, rel=1e-8)


def test_a_holdout_is_exact_where_counts_are_small(r, credit):
    whole, data = credit
    held = data[::3]
    training = data.drop(held.index)
    tree = st.rpart(whole.formula, training, maxdepth=4, cp=0.005, xval=0)
    table = st.node_tests(tree, training, holdout=held).table[1:]
    assert set(table["test"]) == {"Fisher's exact test", "two-proportion z-test"}
    answer = r(
        """p <- mapply(function(a, n, b, m, exact) {
            counts <- matrix(c(a, b, n - a, m - b), 2)
            if (exact) fisher.test(counts)$p.value else prop.test(counts, correct = FALSE)$p.value
        }, a, n, b, m, exact)
        p.adjust(p, "holm")""",
        a=table["events"].tolist(),
        n=[int(select(rule, held).sum()) for rule in table["rule"]],
        b=table["rest_events"].tolist(),
        m=table["rest_n"].tolist(),
        exact=table["test"].str.startswith("Fisher").tolist(),
    )
    assert table["p_adjusted"].tolist() == pytest.approx(answer, rel=1e-8)


def test_counts_with_no_overdispersion_get_the_poisson_glms_test(r):
    rows = np.arange(300)
    data = pd.DataFrame({"young": rows < 100, "years": 0.8 + rows % 5 / 10})
    data["claims"] = rows % 3 + (rows < 40)
    row = st.rule_tests("young == TRUE", data, response="claims", exposure="years").table.iloc[1]
    answer = r(
        """fit <- glm(claims ~ young + offset(log(years)), poisson, epsilon = 1e-13)
        c(fit$null.deviance - fit$deviance, exp(coef(fit)[[2]]), exp(confint.default(fit)[2, 1]),
          poisson.test(sum(claims[young]), sum(years[young]))$conf.int)""",
        **{name: data[name].tolist() for name in data},
    )
    ours = [row["statistic"] ** 2, row["ratio"], row["conf_low"], row["conf_high"]]
    assert ours == pytest.approx(np.delete(answer, 2), rel=1e-7)
    assert row["ratio_low"] == pytest.approx(answer[2], rel=2e-3)  # Ours is from Student's t.


def test_against_expected_is_the_poisson_glms_test_of_an_offset_alone(r):
    rows = np.arange(300)
    data = pd.DataFrame({"young": rows < 100, "few": rows < 6, "table": 0.8 + rows % 5 / 10})
    data["deaths"] = rows % 3 + (rows < 40)
    rules = ["young == TRUE", "few == TRUE"]
    table = st.rule_tests(rules, data, response="deaths", expected="table").table
    answer = r(
        """one <- function(kept) {
          fall <- deviance(glm(deaths ~ 0 + offset(log(table)), poisson, subset = kept)) -
            deviance(glm(deaths ~ offset(log(table)), poisson, subset = kept, epsilon = 1e-13))
          c(fall, poisson.test(sum(deaths[kept]), sum(table[kept]))$conf.int)
        }
        more <- poisson.test(sum(deaths[few]), sum(table[few]), alternative = "greater")
        c(one(table > 0), one(young), 2 * more$p.value)""",
        **{name: data[name].tolist() for name in data},
    )
    ours = table.assign(fall=table["statistic"] ** 2)[["fall", "classic_low", "classic_high"]]
    assert [*ours[:2].to_numpy().ravel(), table["p_classic"][2]] == pytest.approx(answer, rel=1e-7)

"""Classic tests outside plain yes/no data, against R code that shares nothing with ours.

Ours scale a likelihood ratio, and R's `sandwich` gives a Wald test. The two agree as rows grow,
so the variances are compared closely and the statistics to a few percent.
"""

import numpy as np
import pandas as pd
import pytest

import stattree as st

N = 3000


def book():
    random = np.random.default_rng(11)
    holder = np.arange(N) // 3
    young = (random.random(N) < 0.35)[holder]
    years, risk = random.uniform(0.2, 1, N), np.where(young, 1.25, 1)
    frailty = random.gamma(1, 1, N)[holder]
    lapse = 5 * random.exponential(1 / risk) ** 2
    end = random.uniform(0, np.where(young, 6, 10))
    columns = {
        "young": young,
        "holder": holder,
        "years": years,
        "insured": random.lognormal(0, 0.6, N),
        "claims": random.poisson(years * risk * frailty),
        "flag": (random.random(N) < 0.3 * risk) * 1,
        "cost": risk * random.gamma(np.where(young, 1, 2), np.where(young, 1, 0.5)),
        "margin": random.normal(risk, np.where(young, 2, 1)),
        "time": np.minimum(lapse, end),
        "lapsed": (lapse < end) * 1,
    }
    # Rounded, so that the recorded inputs are the same on every machine.
    return pd.DataFrame(columns).round(6)


BOOK = book()


def young_row(response, data=BOOK, **options):
    options = {"cluster": False} | options
    return st.rule_tests("young == TRUE", data, response=response, **options).table.iloc[1]


def columns(data=BOOK):
    return {name: data[name].tolist() for name in data}


@pytest.mark.parametrize(
    ("response", "options", "model"),
    [
        ("claims", {"exposure": "years"}, "claims ~ young + offset(log(years)), quasipoisson"),
        (
            "claims",
            {"exposure": "years", "cluster": "holder"},
            "claims ~ young + offset(log(years)), quasipoisson",
        ),
        ("flag", {"weights": "insured"}, "flag ~ young, quasibinomial('log'), weights = insured"),
        ("flag", {"cluster": "holder"}, "flag ~ young, quasibinomial('log')"),
        ("cost", {}, "cost ~ young, Gamma('log')"),
        ("cost", {"weights": "insured"}, "cost ~ young, Gamma('log'), weights = insured"),
        ("margin", {}, "margin ~ young, gaussian"),
    ],
    ids=["counts", "clusters", "weights", "clustered flag", "severity", "average", "signed"],
)
def test_a_glm_with_sandwich_errors(r, response, options, model):
    unit = "holder" if "cluster" in options else "seq_along(young)"
    effect, z = r(
        f"""fit <- glm({model}, epsilon = 1e-13)
        errors <- sqrt(diag(sandwich::vcovCL(fit, {unit}, type = "HC0", cadjust = FALSE)))
        unname(c(coef(fit)[2], coef(fit)[2] / errors[2]))""",
        **columns(),
    )
    row = young_row(response, **options)
    ours = row["difference"] if response == "margin" else np.log(row["ratio"])
    assert ours == pytest.approx(effect, rel=1e-6)
    assert abs(z) > 2
    assert row["statistic"] == pytest.approx(z, rel=0.06)


@pytest.mark.parametrize("decimals", [6, 1])
def test_survdiff(r, decimals):
    data = BOOK[:1500].assign(time=BOOK["time"].round(decimals) + 0.1)
    answer = r(
        """test <- survival::survdiff(survival::Surv(time, lapsed) ~ young)
        unname(c(test$obs[2], test$exp[2], sqrt(test$chisq)))""",
        **columns(data[["time", "lapsed", "young"]]),
    )
    row = young_row("Surv(time, lapsed)", data)
    assert [row["events"], row["expected"]] == pytest.approx(answer[:2], rel=1e-8)
    assert row["statistic"] == pytest.approx(answer[2], rel=0.04)


@pytest.mark.parametrize("against", ["rest", "expected"])
def test_summarised_cells_get_the_poisson_glms_test(r, against):
    cells = pd.DataFrame(
        {"young": [True, False], "lapses": [1141, 2503], "table": [1229.5, 2450.0]}
    )
    answer = r(
        """fit <- glm(lapses ~ young + offset(log(table)), poisson, epsilon = 1e-13)
        alone <- glm(lapses ~ 0 + offset(log(table)), poisson, subset = young)
        exact <- poisson.test(lapses[1], table[1])
        c(fit$null.deviance - fit$deviance, alone$deviance, poisson.test(lapses, table)$p.value,
          exact$p.value, exact$conf.int)""",
        **columns(cells),
    )
    row, own = young_row("lapses", cells, expected="table", against=against), against == "expected"
    assert row["statistic"] ** 2 == pytest.approx(answer[own], rel=1e-7)
    assert row["p_classic"] == pytest.approx(answer[2 + own], rel=0.06)
    assert [row["conf_low"], row["conf_high"]] == pytest.approx(answer[4:], rel=1e-7)


def test_few_events_get_twice_the_smaller_tail_of_poisson_test(r):
    rows = np.arange(400)
    data = pd.DataFrame({"young": rows < 40, "years": 0.5, "claims": (rows % 20 == 0) | (rows < 5)})
    row = young_row("claims", data.astype({"claims": int}), exposure="years", outcome="frequency")
    (tail,) = r('poisson.test(c(6, 18), c(20, 180), alternative = "greater")$p.value')
    assert row["exact"]
    assert row["p_classic"] == pytest.approx(2 * tail, rel=1e-8)

"""Factor tables and the tests by period, against R's glm, poisson.test and prop.test."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import stattree as st
from stattree.cli import main

MOTOR = st.datasets.motor_claims().iloc[:8000].drop(columns="policyholder")
MOTOR = MOTOR.assign(
    year=MOTOR["start_date"].dt.year,
    claimed=(MOTOR["claims"] > 0) * 1,
    profit=300 * MOTOR["exposure"] - MOTOR["amount"],
    earned=4 * MOTOR["power"] * MOTOR["exposure"],
    age=np.select([MOTOR["driver_age"] < 30, MOTOR["driver_age"] < 50], ["a", "b"], "c"),
)
PAID = MOTOR[MOTOR["claims"] > 0]
CONTROL = "control = glm.control(1e-11, 100)"
DEVIANCES = f"""
fit <- function(right) eval(parse(text = sprintf('glm(%s + %s, %s, data = d, {CONTROL})',
                                                 left, right, family)))
last <- function(right) unlist(tail(anova(fit(right), test = "Chisq"), 1)[c(1, 2, 5)])
dropped <- drop1(fit(paste(terms, collapse = " + ")), test = "Chisq")
list(alone = t(sapply(sub(":", "*", terms), last)), terms = rownames(dropped)[-1],
     df = dropped$Df[-1], fall = dropped$Deviance[-1] - dropped$Deviance[1])
"""


def check_deviances(r, tables, data, left, family):
    tests = tables.tests.set_index("factor")
    theirs = r(DEVIANCES, d=data, left=left, family=family, terms=tests.index.tolist())
    alone = np.array(theirs["alone"], float)
    assert tests["df"].tolist() == alone[:, 0].tolist()
    np.testing.assert_allclose(tests["statistic"], alone[:, 1], rtol=1e-6)
    if "p_classic" in tests:
        np.testing.assert_allclose(tests["p_classic"], alone[:, 2], rtol=1e-5)
    given = tests.loc[theirs["terms"]]
    assert given["df_given_others"].tolist() == theirs["df"]
    np.testing.assert_allclose(given["statistic_given_others"], theirs["fall"], rtol=1e-6)


@pytest.fixture
def insurance(r):
    return pd.DataFrame(r("MASS::Insurance"))


@pytest.mark.parametrize("right", ["District + Group + Age", "District + Group + Age + Group:Age"])
def test_insurance_has_the_deviances_of_anova_and_drop1(r, insurance, right):
    tables = st.factor_tables(f"Claims ~ {right}", insurance, exposure="Holders")
    check_deviances(r, tables, insurance, "Claims ~ offset(log(Holders))", "poisson")


def test_insurance_has_the_intervals_of_poisson_test_and_the_relativities_of_glm(r, insurance):
    tables = st.factor_tables("Claims ~ Age", insurance, exposure="Holders", base={"Age": "<25"})
    table = tables.table
    assert table["level"].tolist() == ["<25", "25-29", "30-35", ">35"]
    theirs = r(
        """d$Age <- factor(d$Age, levels)
        sums <- rowsum(d[c("Claims", "Holders")], d$Age)
        fit <- glm(Claims ~ Age + offset(log(Holders)), poisson, d, control = list(epsilon = 1e-12))
        list(limits = t(mapply(function(x, t) poisson.test(x, t)$conf.int, sums[[1]], sums[[2]])),
             relativity = exp(coef(fit))[-1], wald = exp(confint.default(fit))[-1, ])""",
        d=insurance,
        levels=table["level"].tolist(),
    )
    np.testing.assert_allclose(table[["conf_low", "conf_high"]], theirs["limits"], rtol=1e-9)
    np.testing.assert_allclose(table["relativity"], [1, *theirs["relativity"]], rtol=1e-9)
    # Ours start from the exact limits, so they are a little wider than Wald's.
    limits = table[["relativity_low", "relativity_high"]][1:]
    np.testing.assert_allclose(limits, theirs["wald"], rtol=0.01)


def test_shares_have_the_tests_and_intervals_of_prop_test(r):
    credit = st.datasets.german_credit()
    table = st.factor_tables("Good.Loan ~ Duration.in.month + Housing", credit).table
    table = table[table["test"] == "two-proportion z-test"]
    theirs = r(
        """t(mapply(function(x, n) c(prop.test(x, n, correct = FALSE)$conf.int,
            prop.test(c(x, 300 - x), c(n, 1000 - n), correct = FALSE)$p.value), x, n))""",
        x=table["events"],
        n=table["n"],
    )
    assert len(table) > 6
    np.testing.assert_allclose(table[["conf_low", "conf_high", "p_classic"]], theirs, rtol=1e-9)


def test_grouped_trials_have_the_binomial_deviances(r):
    esoph = pd.DataFrame(r("esoph"))
    left = "cbind(ncases, ncontrols) ~ 1"
    esoph["people"] = esoph["ncases"] + esoph["ncontrols"]
    tables = st.factor_tables(
        "ncases ~ agegp + alcgp + tobgp + alcgp:tobgp", esoph, trials="people"
    )
    check_deviances(r, tables, esoph, left, "binomial")


@pytest.mark.parametrize(
    ("response", "data", "options", "left", "family"),
    [
        ("claimed", MOTOR, {}, "claimed ~ 1", "binomial"),
        ("claims", MOTOR, {"expected": "expected"}, "claims ~ offset(log(expected))", "poisson"),
        (
            "amount",
            PAID,
            {"exposure": "claims"},
            "amount / claims ~ 1",
            'Gamma("log"), weights = claims',
        ),
        (
            "amount",
            MOTOR,
            {"premium": "earned", "cap": 6000},
            "pmin(amount, 6000) ~ offset(log(earned))",
            "quasipoisson",
        ),
        ("profit", MOTOR, {"weights": "power"}, "profit ~ 1", "gaussian, weights = power"),
    ],
    ids=["yes-no", "tariff", "severity", "loss ratio", "signed"],
)
def test_each_family_has_the_deviances_of_its_glm(r, response, data, options, left, family):
    tables = st.factor_tables(f"{response} ~ region + body + age + use + age:use", data, **options)
    check_deviances(r, tables, data.drop(columns="start_date"), left, family)


@pytest.mark.parametrize(
    ("response", "data", "options", "model"),
    [
        ("claimed", MOTOR, {}, "claimed ~ year * inside, binomial"),
        (
            "claims",
            MOTOR,
            {"exposure": "exposure"},
            "claims ~ year * inside + offset(log(exposure)), poisson",
        ),
        ("amount", PAID, {"outcome": "amount"}, 'amount ~ year * inside, Gamma("log")'),
        ("profit", MOTOR, {}, "profit ~ year * inside, gaussian"),
    ],
    ids=["yes-no", "frequency", "severity", "signed"],
)
def test_consistency_is_the_interaction_with_the_period(r, response, data, options, model):
    result = st.rule_tests("power >= 110", data, response=response, by="year", **options)
    df, deviance = r(
        f"""d <- transform(d, year = factor(year), inside = power >= 110)
        unlist(tail(anova(glm({model}, d, {CONTROL})), 1)[1:2])""",
        d=data.drop(columns="start_date"),
    )
    test = result.periods.tests.iloc[1]
    assert (test["df"], test["statistic"]) == (df, pytest.approx(deviance, rel=1e-6))


@pytest.mark.live_r
@pytest.mark.parametrize(
    ("left", "data", "options"),
    [
        ("claimed", MOTOR, {}),
        ("claimed", MOTOR, {"exposure": "exposure", "amount": "earned"}),
        ("c(claims, amount)", MOTOR, {"exposure": "exposure"}),
        ("claims", MOTOR[:900], {"expected": "expected"}),
        ("amount", PAID, {"exposure": "claims"}),
        ("amount", MOTOR, {"premium": "earned", "cap": 6000, "spread_excess": True}),
        ("profit", MOTOR, {"cluster": np.arange(8000) // 3}),
    ],
    ids=["yes-no", "by amount", "two outcomes", "sparse", "severity", "loss ratio", "clusters"],
)
def test_the_script_repeats_the_tables(left, data, options):
    if "cluster" in options:
        data, options = data.assign(holder=options["cluster"]), {"cluster": "holder"}
    right = "start_date + mileage + factor(year) + region + power:use"
    tables = st.factor_tables(f"{left} ~ {right}", data, bands={"power": 4}, **options)
    answer = tables.verify_with_r(data).verification.table
    assert answer[~answer["agrees"]].to_dict("records") == []
    assert {"p_classic", "term_deviance", "given_deviance"} <= set(answer["figure"])


@pytest.mark.live_r
def test_the_saved_script_reads_the_file_and_repeats_each_outcome(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MOTOR[:2000].to_csv("motor.csv", index=False)
    formula = ["--formula", "c(claims, amount) ~ driver_age + region:use"]
    assert main(["tables", "motor.csv", *formula, "--exposure", "exposure", "--out", "a.R"]) == 0
    run = subprocess.run([shutil.which("Rscript"), "a.R"], capture_output=True, text=True)
    assert run.stdout.count("R agrees with stattree") == 2, run.stderr

"""The R scripts run in R, and agree with the results that wrote them."""

import dataclasses
import gzip
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import stattree as st
from stattree.cli import main

pytestmark = pytest.mark.live_r

CLAIMS = st.datasets.motor_claims().iloc[:6000]
CLAIMS = CLAIMS.assign(
    claimed=np.where(CLAIMS["claims"] > 0, "yes", "no"),
    profit=3000 * CLAIMS["expected"] - CLAIMS["amount"] + 300 * (CLAIMS["use"] == "private"),
    cost=2200 * CLAIMS["expected"],
    premium=CLAIMS["power"] * 4.0,
)
TIMED = CLAIMS.assign(
    time=np.random.default_rng(1).weibull(0.6, len(CLAIMS)) * CLAIMS["driver_age"],
    flag=np.random.default_rng(2).poisson(20 * CLAIMS["expected"]) > 0,
)
PAID = CLAIMS[CLAIMS["amount"] > 0]
TERMS = "start_date + driver_age + region + body + use + power + mileage"
NEXT_YEAR = st.datasets.motor_claims().iloc[6000:9000]
# A level this generous keeps splits in every tree, so that there are nodes to compare.
WIDE = {"alpha": 0.9}
# With a setting of rpart's, segment grows rpart's tree, which R then grows too.
RPART = {"cp": -1}


def check(result, data, holdout=None, *, with_tree=True):
    answer = result.verify_with_r(data, holdout).verification
    assert len(result.table) > 1
    assert answer.table[~answer.table["agrees"]].to_dict("records") == []
    assert ("tree_n" in set(answer.table["figure"])) == with_tree
    assert answer.table.query("figure == 'p_classic'")["R"].notna().any()


@pytest.mark.parametrize(
    ("response", "data", "options"),
    [
        ("claimed", CLAIMS, {}),
        ("claimed", CLAIMS, {"correct": True, "event": "no"}),
        ("claimed", CLAIMS, {"exposure": "exposure"}),
        ("Surv(exposure, claims > 0)", CLAIMS, {"weights": "premium"}),
        ("Surv(time, flag)", TIMED, {"holdout": 0.3}),
        ("flag", TIMED, {"exposure": "exposure"}),
        ("claimed", CLAIMS, {"weights": "premium"}),
        ("claimed", CLAIMS, {"cluster": "policyholder", "holdout": 0.4}),
        ("claimed", CLAIMS, {"holdout": 0.02, "seed": 7}),
        ("claimed", CLAIMS, {"weights": "premium", "event": "no", "holdout": 0.02}),
        ("claims", CLAIMS, {"exposure": "exposure"}),
        ("claims", CLAIMS, {"exposure": "exposure", "holdout": 0.02}),
        ("claims", CLAIMS, {"expected": "expected", "exposure": "exposure"}),
        ("claims", CLAIMS, {"exposure": "exposure", "cluster": "policyholder"}),
        ("cbind(exposure, claims)", CLAIMS, {"holdout": NEXT_YEAR}),
        ("amount", PAID, {}),
        ("amount", PAID, {"weights": "claims", "cluster": "policyholder"}),
        ("amount", PAID, {"expected": "cost"}),
        ("amount", PAID, {"expected": "cost", "against": "rest"}),
        ("amount", CLAIMS, {"exposure": "exposure"}),
        ("profit", CLAIMS, {}),
        ("profit", CLAIMS, {"exposure": "exposure"}),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else str(value)[:8].strip(),
)
@pytest.mark.parametrize("search", [{}, RPART], ids=["lookahead", "rpart"])
def test_every_kind_of_outcome(response, data, options, search):
    result = st.segment(f"{response} ~ {TERMS}", data, **options, **search, **WIDE)
    check(result, data, options.get("holdout"), with_tree=bool(search))


def test_one_class_of_three():
    iris = st.datasets.iris()
    check(
        st.segment("Species ~ Sepal.Length + Sepal.Width", iris, event="virginica", **RPART), iris
    )


def test_grouped_rows():
    book = st.datasets.renewal()
    groups = book.groupby(["grade", "region"], observed=True)["non_renewal"].agg(["sum", "size"])
    groups = groups.reset_index()
    check(st.segment("sum ~ .", groups, trials="size"), groups, with_tree=False)
    check(st.segment("sum ~ .", groups, trials="size", **RPART), groups)
    held = st.segment("sum ~ .", groups, trials="size", holdout=0.5)
    with pytest.raises(st.StattreeError, match="cannot repeat a random holdout"):
        held.r_script()


@pytest.mark.parametrize(
    "options", [{}, {"against": "rest"}, {"trials": "policies"}], ids=["100%", "rest", "trials"]
)
def test_summarised_experience(options):
    cells = TIMED.groupby(["region", "use"], observed=True, as_index=False).agg(
        lapses=("flag", "sum"), policies=("flag", "size"), table=("exposure", "sum")
    )
    result = st.rule_tests("region", cells, response="lapses", expected="table", **options)
    check(result, cells, with_tree=False)


def test_a_pruned_tree_with_priors_and_a_loss():
    credit = st.datasets.german_credit()
    parms = {"prior": [0.4, 0.6], "loss": [[0, 2], [1, 0]]}
    tree = st.rpart("Good.Loan ~ .", credit, parms=parms, maxdepth=4).prune(0.02)
    check(st.node_tests(tree, credit), credit)


def test_a_tree_on_other_rows_or_from_scikit_learn_is_checked_by_its_rules():
    from sklearn.tree import DecisionTreeClassifier

    tree = st.rpart("cbind(exposure, claims) ~ driver_age + use", CLAIMS, cp=0.002)
    check(st.node_tests(tree, NEXT_YEAR), NEXT_YEAR, with_tree=False)
    model = DecisionTreeClassifier(max_depth=2).fit(CLAIMS[["power", "mileage"]], CLAIMS["claimed"])
    result = st.node_tests(st.from_sklearn(model), CLAIMS, response="claimed")
    check(result, CLAIMS, with_tree=False)


def test_stated_segments():
    rules = ["driver_age < 25 and region == 'city'", "body", "mileage is missing", "power > 999"]
    result = st.rule_tests(rules, CLAIMS, response="claims", exposure="exposure")
    check(result, CLAIMS, with_tree=False)


def test_a_wrong_figure_is_caught():
    result = st.segment(f"claimed ~ {TERMS}", CLAIMS)
    table = result.table.copy()
    table.loc[1, "p_classic"] *= 1.0001
    checked = dataclasses.replace(result, _table=table).verify_with_r(CLAIMS)
    wrong = checked.verification.table.query("not agrees")
    assert wrong[["node", "figure"]].to_numpy().tolist() == [[2, "p_classic"]]
    assert "disagrees on 1 of" in str(checked)
    with pytest.raises(st.StattreeError, match="not the data table"):
        result.verify_with_r(CLAIMS.iloc[1:])


def test_a_few_large_claims_in_a_small_segment():
    paid = PAID.assign(amount=PAID["amount"].mask(PAID["driver_age"] > 72, 1.0))
    paid.loc[paid.index[paid["driver_age"] > 72][:2], "amount"] = 1e6
    check(st.rule_tests("driver_age > 72", paid, response="amount"), paid, with_tree=False)


def test_the_command_line_puts_the_comparison_into_the_report(r, tmp_path):
    data, model, report = (str(tmp_path / name) for name in ("d.rds", "m.rds", "report.md"))
    versions = r.varying(
        """
        library(survival)
        saveRDS(rpart::stagec, data)
        saveRDS(rpart::rpart(Surv(pgtime, pgstat) ~ ., rpart::stagec), model)
        paste("R", getRversion(), "with rpart", packageVersion("rpart"))
        """,
        data=data,
        model=model,
    )
    assert main(["report", data, "--model", model, "--verify-with-r", "--out", report]) == 0
    written = (tmp_path / "report.md").read_text(encoding="utf-8")
    assert f"{versions[0]} repeated the tree and the classic tests, and agrees" in written


@pytest.fixture
def rscript(needs_tool, tmp_path):
    program = needs_tool("Rscript", shutil.which("Rscript"))

    def run(result, *arguments):
        result.save(tmp_path / "check.R")
        command = [program, "check.R", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")

    return run


def awkward_book():
    book = st.datasets.renewal("ja").iloc[:4000]
    levels = np.array(['say "hi"', "back`tick", "it's \\ 100%", '"); stop("ran") #', "軽自動車"])
    kinds = levels[(book["等級"] - 1) // 4]
    return pd.DataFrame(
        {
            'a "b" `c` \\': kinds,
            "車両 保険金額": book["車両保険金額"],
            "data": book["地域"].astype(str),
            "非継続": np.where(book["非継続"] == 1, "あり", "な'し"),
        }
    )


def test_quotes_backticks_and_japanese(rscript, tmp_path):
    book = awkward_book()
    result = st.segment("非継続 ~ .", book, **RPART, **WIDE)
    check(result, book)
    book.to_csv(tmp_path / "book.csv", index=False)
    assert "R agrees with stattree" in rscript(result, "book.csv").stdout
    assert "Give the data as a CSV file" in rscript(result).stderr
    book.iloc[5:].to_csv(tmp_path / "fewer.csv", index=False)
    assert rscript(result, "fewer.csv").returncode == 1


def european_export():
    data = CLAIMS.iloc[:3000]
    lines = ["Bestand 2024;;;;;", "", "Beginn;Region;Prämie;Anteil;km;Schäden"]
    for number, row in enumerate(data.itertuples()):
        region = row.region.upper() + " " if number % 7 == 0 else row.region
        premium = f"{row.driver_age * 41.5:,.2f} €".translate(str.maketrans(",.", ".,"))
        mileage = "n/a" if np.isnan(row.mileage) else int(row.mileage)
        day = row.start_date.strftime("%d.%m.%Y")
        lines.append(f"{day};{region};{premium};{row.exposure:.0%};{mileage};{row.claims}")
    return "\r\n".join([*lines, "", "Quelle: Abteilung Kraftfahrt;;;;;", ""])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16"])
def test_a_european_export_as_it_is(rscript, tmp_path, encoding):
    path = tmp_path / "bestand.csv"
    path.write_bytes(european_export().encode(encoding))
    result = st.segment("Schäden ~ .", path, exposure="Anteil", **WIDE)
    assert len(result.table) > 1
    assert tmp_path.name not in result.r_script()
    done = rscript(result)
    assert "R agrees with stattree" in done.stdout, done.stderr


def test_a_compressed_shift_jis_file_and_a_holdout_file(rscript, tmp_path):
    book = st.datasets.renewal("ja")
    book["車両保険金額"] = [f"{value:,}円" for value in book["車両保険金額"]]
    text = book.iloc[:7000].to_csv(sep="\t", index=False)
    (tmp_path / "今年.tsv.gz").write_bytes(gzip.compress(text.encode("cp932")))
    book.iloc[7000:].to_csv(tmp_path / "next.csv")
    result = st.segment("非継続 ~ .", tmp_path / "今年.tsv.gz", holdout=tmp_path / "next.csv")
    done = rscript(result)
    assert "R agrees with stattree" in done.stdout, done.stderr


STEPS = np.random.default_rng(0).integers(0, 20, 600)
HOURS = pd.to_timedelta(STEPS * 3, "h")
START = pd.Timestamp("2024-03-30")
COLUMN_TYPES = {
    "times cut at midnight": START + HOURS,
    "times to the millisecond": START + pd.to_timedelta(STEPS * 250, "ms"),
    "times in a zone": (START + HOURS).tz_localize("Asia/Tokyo"),
    "dates": START + pd.to_timedelta(STEPS, "D"),
    "hours": HOURS.where(STEPS != 19),
    "whole days": pd.to_timedelta(STEPS, "D"),
    "negative durations": pd.to_timedelta(STEPS * 1.5 - 20, "s"),
    "categories of true and false": pd.Categorical(STEPS < 8),
    "categories of fractions": pd.Categorical(STEPS / 10 + 0.1 + 0.2),
    "ordered categories of large numbers": pd.Categorical(STEPS * 100_000, ordered=True),
    "categories of times": pd.Categorical(START + HOURS),
    "bands": pd.cut(STEPS, [-1, 3, 7, 20]),
    "true, false and missing": pd.array(np.where(STEPS == 19, None, STEPS < 8), "boolean"),
    "marks of direction": np.where(STEPS < 8, "\u202aa\u202c", "b"),
}


@pytest.mark.parametrize("kind", COLUMN_TYPES)
def test_every_column_type(rscript, tmp_path, kind):
    chance = np.where(STEPS < 8, 0.7, 0.1)
    book = pd.DataFrame(
        {"x": COLUMN_TYPES[kind], "y": np.random.default_rng(1).binomial(1, chance)}
    )
    book.to_csv(tmp_path / "book.csv", index=False)
    check(st.segment("y ~ x", book, simulations=39), book, with_tree=False)
    result = st.segment("y ~ x", book, simulations=39, **RPART)
    check(result, book)
    done = rscript(result, "book.csv")
    assert "R agrees with stattree" in done.stdout, done.stderr

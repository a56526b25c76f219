"""Printed trees and significance tables against their data, and the record of a check."""

import hashlib
import inspect

import numpy as np
import pandas as pd
import pytest

import stattree as st
from stattree.cli import main

CREDIT = st.datasets.german_credit()
RULES = ["Duration.in.month >= 36", "Age.in.years < 25", "Purpose = car (new)"]
# The bad loans are 82 of 170, 61 of 149 and 89 of 234, among 300 of 1,000. The p-values are R's.
P_VALUES = {
    "prop.test against the rest, with Yates' correction": [2.11e-08, 0.0022, 0.00286],
    "prop.test against the rest, without Yates' correction": [1.23e-08, 0.00158, 0.00218],
    "fisher.test against the rest": [4.07e-08, 0.00255, 0.00256],
    "binom.test against the overall rate": [6.04e-07, 0.00536, 0.00828],
    "fisher.test against the rest, adjusted by Holm's method": [1.22e-07, 0.0051, 0.0051],
    "binom.test against the overall rate, one-sided towards the difference": [
        4.62e-07,
        0.00291,
        0.00518,
    ],
}
CLAIMED = pd.DataFrame(
    {
        "Segment": RULES,
        "Loans": [170, 149, 234],
        "Bad": [82, 61, 89],
        "Bad rate": ["48.2%", "40.9%", "38.0%"],
        "Share": [17.0, 14.9, 23.4],
        "p-value": P_VALUES["fisher.test against the rest"],
    }
)


def check(model, data=CREDIT, **options):
    return st.crosscheck(model, data, simulations=39, **options)


@pytest.mark.parametrize("test", P_VALUES)
def test_the_variant_of_the_test_is_named(test):
    result = check(CLAIMED.assign(**{"p-value": P_VALUES[test]}))
    assert (result.agrees, result.test) == (True, test)


@pytest.mark.parametrize("ending", ["xlsx", "csv"])
def test_a_table_is_read_as_people_save_it(tmp_path, ending):
    path = tmp_path / f"table.{ending}"
    table = CLAIMED.assign(
        **{"p-value": ["<0.001", "0.002 **", "0.003"], "Bad rate": [0.482, 0.409, 0.38]}
    )
    table.loc[3] = ["Total", 1000, 300, 0.3, 100, None]
    if ending == "xlsx":
        table.to_excel(path, index=False, startrow=2)
    else:
        table.to_csv(path, index=False, sep=";", decimal=",")
    result = check(path)
    assert result.agrees, result
    assert result.table["check"].tolist() == ["Outcome", *table.columns[1:]]


@pytest.mark.parametrize(
    ("column", "value"), [("Loans", 150), ("Bad", 60), ("Bad rate", "41.0%"), ("p-value", 0.0019)]
)
def test_a_wrong_figure_is_marked(column, value):
    table = CLAIMED.copy()
    table.loc[1, column] = value
    result = check(table)
    assert (result.agrees, result.cause) == (False, "wrong figure")
    assert result.nodes["differs"].tolist() == ["", column, ""]


def test_the_verdict_allows_for_the_search():
    result = st.crosscheck(CLAIMED[["Segment", "p-value"]], CREDIT, simulations=199)
    assert result.nodes["verdict"].tolist() == ["higher", "not significant", "not significant"]
    assert result.faults == ()
    assert check(CLAIMED[1:]).fault_names == ("search",)


def test_columns_that_mean_something_else_raise_no_alarm():
    others = {"Rate of the rest": [0.263, 0.281, 0.275], "p_adjusted": [0.001, 0.31, 0.77]}
    result = check(CLAIMED.assign(**others))
    assert result.agrees
    assert "Rate of the rest and p_adjusted were not recognised" in " ".join(result.notes)
    assert not check(CLAIMED.assign(**{"p-value": [0.001, 0.31, 0.77]})).agrees


def test_dredged_noise_keeps_its_level():
    found = 0
    for seed in range(20):
        dice = np.random.default_rng(seed)
        data = pd.DataFrame(dice.normal(size=(300, 5)), columns=list("abcde"))
        data["y"] = dice.random(300) < 0.3
        rules = st.rpart("y ~ .", data, method="anova", maxdepth=2, cp=0).rules(data)
        table = pd.DataFrame({"rule": list(rules.values())[1:]})
        table["n"] = [
            len(data.query(rule.replace("≥", ">=").replace("≤", "<="))) for rule in table["rule"]
        ]
        found += (check(table, data, response="y").nodes["p_adjusted"] <= 0.05).any()
    assert found <= 4  # At a true 5%, more has a chance of 0.3%.


@pytest.fixture(scope="module")
def text():
    return str(st.rpart("Good.Loan ~ .", CREDIT, maxdepth=3))


def test_printed_text_is_found_among_other_output(text, tmp_path):
    path = tmp_path / "report.txt"
    lines = ["> print(fit)", *(f"## {line}" for line in text.splitlines()), "> plot(fit)"]
    path.write_bytes("\r\n".join(lines).encode("utf-16"))
    assert check(path).agrees


def test_a_mistake_in_printed_text_is_named(text):
    leaf = next(line for line in text.splitlines() if line.endswith("*") and " 457 " in line)
    result = check(text.replace(leaf, leaf.replace(" 457 ", " 475 ")))
    assert (result.agrees, result.cause) == (False, "edited model")
    longer = CREDIT.assign(**{"Duration.in.month": CREDIT["Duration.in.month"] + 6})
    assert "'Duration.in.month' changed" in check(text, longer).explanation


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text.rsplit("\n", 1)[0], "ends before node 3"),
        (lambda text: f"{text}\n{text}", "2 trees"),
        (lambda text: text.replace(">=22.5", ">=24.5"), "different cuts"),
        (lambda text: text.replace(" 4) ", " 6) "), "Node 4 should come next"),
    ],
)
def test_damaged_text_is_refused(text, change, words):
    with pytest.raises(st.ModelError, match=words):
        st.read_rpart(change(text))


def test_files_given_the_wrong_way_round_are_refused(tmp_path):
    CREDIT.to_csv(tmp_path / "credit.csv", index=False)
    with pytest.raises(st.ModelError, match="The model comes first"):
        check(tmp_path / "credit.csv")


def test_the_report_is_a_record(text, tmp_path):
    model, data, report = (tmp_path / name for name in ("tree.txt", "credit.csv.gz", "check.md"))
    model.write_text(text, encoding="utf-8")
    CREDIT.to_csv(data, index=False)
    assert main(["crosscheck", str(model), str(data), "--out", str(report)]) == 0
    written = report.read_text(encoding="utf-8")
    for path in (model, data):
        assert path.name in written
        assert hashlib.sha256(path.read_bytes()).hexdigest() in written
    assert f"stattree {st.__version__}" in written
    assert tmp_path.name not in written


def test_a_fault_changes_the_status_only_if_strict(tmp_path):
    data = CREDIT.assign(fee=(CREDIT["Good.Loan"] == "BadLoan") * 40)
    data.to_csv(tmp_path / "credit.csv", index=False)
    st.rpart("Good.Loan ~ .", data).save(tmp_path / "tree.json")
    command = ["crosscheck", str(tmp_path / "tree.json"), str(tmp_path / "credit.csv")]
    assert (main(command), main([*command, "--strict"])) == (0, 1)


def test_an_identifiers_values_are_not_shown(tmp_path):
    data = CREDIT[:300].assign(email=[f"holder{k}@example.org" for k in range(300)])
    result = check(st.rpart("Good.Loan ~ email", data[:250]), data)
    assert "identifier" in result.fault_names
    result.save(tmp_path / "check.html", tmp_path / "check.json", appendix=True)
    for name in ("check.html", "check.json"):
        assert "@example.org" not in (tmp_path / name).read_text(encoding="utf-8")


def test_a_mistyped_keyword_is_refused(text):
    with pytest.raises(st.StattreeError, match="Did you mean 'seed'"):
        st.crosscheck(text, CREDIT, sede=1)
    reading = set(inspect.signature(st.read_table).parameters) - {"source"}
    assert reading <= set(inspect.signature(st.crosscheck).parameters)


def test_final_zeros_may_be_rounding_in_a_mean_but_not_in_a_count():
    # The means are 6719.3 and 2958.8.
    table = pd.DataFrame({"rule": RULES[:2], "n": [170, 149], "mean": [6700, 3000]})
    assert check(table, response="Credit.amount").agrees
    assert not check(table.assign(n=[170, 150]), response="Credit.amount").agrees


def test_a_level_that_is_not_printed_does_not_pass_for_a_gap(text):
    name = "Status.of.existing.checking.account"
    result = check(
        text, CREDIT.assign(**{name: CREDIT[name].astype(str).mask(CREDIT.index < 9, "new")})
    )
    assert not result.agrees
    assert name in result.explanation

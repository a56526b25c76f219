import dataclasses

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import stattree as st
from stattree.demos import credit
from stattree.report import document as doc
from stattree.report.text import display_width
from stattree.report.writers.terminal import render

BOOK = st.datasets.renewal()
CLAIMS = st.datasets.motor_claims().iloc[:8000]
TERMS = "driver_age + use + body + power + mileage"
PLOTS = ("tree", "forest", "gains", "calibration", "cp", "confusion")


@pytest.fixture(scope="module")
def lapse():
    return st.segment("non_renewal ~ .", BOOK)


def words(result):
    """All the report's text, less its R script, as one line."""
    report = result.document()
    blocks = [block for block in report if not isinstance(block, doc.Code)]
    return " ".join(render(doc.Document(report.title, blocks), 500).split())


def table_named(result, name):
    (table,) = (b for b in result.document() if isinstance(b, doc.Table) and b.name == name)
    return table.data


def test_the_findings_come_first_and_give_the_counts_of_the_data(lapse):
    headings = [block.text for block in lapse.document() if isinstance(block, doc.Heading)]
    assert headings[:4] == ["Findings", "Data", "The tree", "Significance"]
    assert {"Stability", "Classification (in-sample)", "Limits", "Exact rules"} < set(headings)
    text = words(lapse)
    # 175 of 1,457 against the other 366 of 8,251.
    assert "Over all 9,708 rows, with 541 events, the rate of non_renewal = 1 is 5.6%" in text
    assert "1,457 rows): 12.0% (95% CI " in text
    assert "–13.8%), 2.71 times the 4.4% of the rest" in text
    assert "Association is not cause" in text
    assert lapse.reconciliation.data_hash in text


def test_the_confusion_matrix_is_that_of_the_rows(lapse):
    assert table_named(lapse, "Confusion matrix")[["0", "1"]].to_numpy().tolist() == [
        [175, 366],
        [1457 - 175, 8251 - 366],
    ]
    published = table_named(credit.run(), "Confusion matrix")
    assert published[["0", "1"]].to_numpy().tolist() == [[41, 259], [13, 687]]


def test_rows_that_rest_above_the_leaves_are_classified_too():
    book = BOOK.assign(grade=BOOK["grade"].mask(BOOK.index % 5 == 0))
    options = {"method": "class", "parms": {"prior": [0.5, 0.5]}, "usesurrogate": 0}
    tree = st.rpart("non_renewal ~ grade + vehicle_cover", book, **options)
    crossed = pd.crosstab(book["non_renewal"], tree.predict(book, type="class"))
    counts = table_named(st.node_tests(tree, book), "Confusion matrix")[["0", "1"]]
    assert counts.to_numpy().tolist() == crossed.to_numpy()[::-1, ::-1].tolist()


def test_the_report_says_which_segments_are_stable():
    result = st.segment("non_renewal ~ grade", BOOK)
    (table,) = (b for b in result.document() if isinstance(b, doc.Table) and b.name == "Stability")
    assert table.data["stable"].tolist() == [True, True]


def test_noise_claims_nothing():
    noise = BOOK.assign(non_renewal=np.random.RandomState(3).permutation(BOOK["non_renewal"]))
    text = words(st.segment("non_renewal ~ .", noise))
    assert "No segment was found that differs" in text
    assert "does not show that the portfolio is uniform" in text
    grown = words(st.node_tests(st.rpart("non_renewal ~ .", noise, cp=0, maxdepth=3), noise))
    assert "None of the" in grown
    assert "The classic test alone would also pass" in grown
    assert "Higher where" not in text + grown


def test_a_node_that_only_inherits_is_not_a_finding_of_its_own():
    text = words(credit.run())
    assert "For nodes 5 and 10, the last split is not significant" in text
    assert "(node 2; 170 rows)" in text
    assert "(node 10;" not in text


def test_a_holdout_is_named_wherever_it_is_used():
    text = words(st.segment("non_renewal ~ .", BOOK.iloc[:6000], holdout=BOOK.iloc[6000:]))
    assert "Over all 3,708 holdout rows" in text
    assert "Lift and calibration (holdout)" in text
    assert "in-sample" not in text


def test_the_reconciliation_adds_up_and_names_no_policyholder(tmp_path):
    data = CLAIMS.astype({"use": str})
    data.loc[:9, "claims"] = np.nan
    data.loc[20:22, "use"] = "BUSINESS"
    data.loc[30, "policyholder"] += " "
    data.to_csv(tmp_path / "claims.csv", index=False)
    roles = {"exposure": "exposure", "cluster": "policyholder"}
    result = st.segment(f"claims ~ {TERMS}", tmp_path / "claims.csv", **roles)
    assert table_named(result, "Reconciliation")["Data"].tolist() == [8000, 10, 7990]
    assert 'read "BUSINESS" as "business"' in words(result)
    assert "P000" not in words(result) + result.r_script()
    assert str(tmp_path) not in words(result)


@pytest.mark.parametrize(
    ("response", "options", "phrase"),
    [
        ("claims", {"exposure": "exposure"}, "the frequency of claims is 0.1"),
        ("claims", {"expected": "expected"}, "actual-to-expected ratio of claims is 1."),
        ("I(claims > 0)", {"exposure": "exposure"}, "% per unit of exposure"),
        ("amount", {"exposure": "exposure", "holdout": 0.5}, "the rate of amount is"),
        ("I(power - 100)", {"weights": "exposure"}, "weighted by exposure"),
        ("region", {"event": "city"}, "the rate of region = city is"),
    ],
)
def test_every_kind_of_outcome_is_written(tmp_path, response, options, phrase):
    result = st.segment(f"{response} ~ {TERMS}", CLAIMS, alpha=0.9, simulations=99, **options)
    assert phrase in words(result)
    assert "nan" not in words(result).split()
    result.save(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<img") >= 3


def test_stated_segments_have_no_tree(tmp_path):
    result = st.rule_tests({"Low grades": "grade <= 9"}, BOOK, response="non_renewal")
    assert "The segment differs from the rest of the portfolio at the 5% level." in words(result)
    assert "Higher where Low grades" in words(result)
    result.save(tmp_path / "report.html")
    with pytest.raises(st.StattreeError, match="no tree"):
        result.plot_tree()


def test_a_large_tree_keeps_its_main_table_short():
    tree = st.rpart("non_renewal ~ .", BOOK, cp=0, minbucket=30, xval=0)
    result = st.node_tests(tree, BOOK, simulations=99)
    shown = table_named(result, "Segments")
    assert len(shown) == 63 < len(table_named(result, "Full table")) == len(tree.nodes)
    assert set(shown["parent"].dropna()) <= set(shown["node"])


@pytest.mark.parametrize("width", [80, 100, 120])
def test_the_terminal_table_fits_in_one_piece(monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    lines = str(st.segment("非継続 ~ .", st.datasets.renewal("ja"))).splitlines()
    assert max(map(display_width, lines)) <= width
    (header,) = (line for line in lines if line.startswith("Node  "))
    assert header.endswith("Differs")


@pytest.mark.parametrize("name", PLOTS)
def test_each_picture_draws_on_the_axes_given(lapse, name):
    ax = Figure().add_subplot()
    assert getattr(lapse, f"plot_{name}")(ax=ax) is ax
    assert ax.texts or ax.lines


def test_the_same_input_gives_the_same_report(lapse, tmp_path):
    lapse.save(tmp_path / "a.html", tmp_path / "a.R")
    st.segment("non_renewal ~ .", BOOK).save(tmp_path / "b.html")
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()
    assert (tmp_path / "a.R").read_text(encoding="utf-8") == lapse.r_script()


def test_a_warning_stands_above_the_findings(lapse):
    report = dataclasses.replace(lapse, warnings=("Look out.",)).document()
    assert report.blocks[1] == doc.Callout("Look out.", "warning")

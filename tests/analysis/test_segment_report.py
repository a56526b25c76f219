import dataclasses
import re

import numpy as np
import pandas as pd
import pypdf
import pytest
from matplotlib.figure import Figure

import stattree as st
from stattree.analysis.segments.report.detectable import detectable
from stattree.analysis.segments.report.terms import Terms
from stattree.demos import credit
from stattree.report import document as doc
from stattree.report.text import display_width
from stattree.report.writers.terminal import render
from stattree.tree.nodes import lineage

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


def memo(result):
    """The blocks of the first page."""
    blocks = result.document().blocks
    return blocks[: blocks.index(doc.Heading("Evidence", new_page=True))]


def pages(result, path, **options):
    result.save(path / "report.pdf", **options)
    return [page.extract_text() for page in pypdf.PdfReader(path / "report.pdf").pages]


def test_the_memo_comes_first_and_gives_the_counts_of_the_data():
    result = st.rule_tests({"Low grades": "grade <= 9"}, BOOK, response="non_renewal")
    headings = [block.text for block in memo(result) if isinstance(block, doc.Heading)]
    assert headings == ["Question", "Answer", "Findings"]
    low = BOOK[BOOK["grade"] <= 9]["non_renewal"]
    # 541 of 9,708 policies lapse.
    expected = len(low) * 541 / 9708
    found, others, whole = table_named(result, "Findings").itertuples()
    assert (found.n, found.actual) == (len(low), low.sum())
    assert (found.expected, found.gap) == pytest.approx((expected, low.sum() - expected))
    assert (others.n, others.actual) == (9708 - len(low), 541 - low.sum())
    assert (whole.n, whole.actual) == (9708, 541)
    text = words(result)
    assert "One segment differs significantly from the rest of the portfolio." in text
    assert "Over all 9,708 rows, the rate of non_renewal is 5.6%" in text
    assert f"is {low.sum() - expected:.0f} more than expected" in text
    assert result.reconciliation.data_hash in text


@pytest.mark.parametrize("seed", range(5))
def test_findings_share_no_rows(seed):
    book = BOOK.sample(6000, random_state=seed)
    tree = st.rpart("non_renewal ~ .", book, method="anova", cp=0, maxdepth=4, xval=0)
    result = st.node_tests(tree, book, simulations=39)
    table = table_named(result, "Findings")
    nodes = table["node"][table["letter"] != ""].astype(int).tolist()
    assert nodes
    assert not any(above in nodes for node in nodes for above in lineage(node)[:-1])
    assert table["n"].iloc[:-1].sum() == 6000


def test_a_complement_is_not_counted_as_a_finding():
    tree = st.rpart("non_renewal ~ grade", BOOK, method="anova", cp=0, maxdepth=1)
    result = st.node_tests(tree, BOOK, simulations=39)
    assert len(result.findings) == 2
    assert "One segment differs" in words(result)
    assert list(result.findings.columns[:3]) == ["rule", "estimate", "verdict"]


def test_a_large_segment_like_the_remainder_is_no_finding(lapse):
    # The book has one planted segment. The 79% with a high grade are low only beside it.
    assert (lapse.findings["verdict"] == "lower").any()
    assert table_named(lapse, "Findings")["n"].tolist() == [1457, 9708 - 1457, 9708]


def test_the_memos_sentences_hold_no_code():
    book = BOOK.rename(columns={"grade": "bonus grade"})
    result = st.segment("I(non_renewal > 0) ~ `bonus grade` + vehicle_cover", book)
    text = render(doc.Document("", [b for b in memo(result) if not isinstance(b, doc.Table)]), 999)
    assert "here bonus grade is under" in text or "and bonus grade is under" in text
    assert not re.search(r"`|I\(|[Nn]ode|\de-\d|[{}≥]", text)


def test_a_report_is_short_unless_the_appendix_is_asked_for(lapse, tmp_path):
    short = pages(lapse, tmp_path)
    assert len(short) <= 5
    assert "Findings" in short[0]
    assert short[1].startswith("Evidence")
    assert "Exact rules" not in " ".join(short)
    assert "Exact rules" in " ".join(pages(lapse, tmp_path, appendix=True))


def test_a_null_result_says_what_the_data_could_have_shown():
    random = np.random.default_rng(1)
    data = pd.DataFrame({"y": np.arange(4000) % 10 == 0, "x": random.permutation(4000) < 1000})
    result = st.rule_tests(["x = true"], data, response="y")
    assert not len(result.findings)
    rate = detectable(Terms(result), 0.25)
    assert f"25% of the portfolio at {rate:.1%}" in words(result)
    # The power of the two-proportion z-test at that rate, by simulation.
    inside, outside = random.binomial(1000, rate, 20_000), random.binomial(3000, 0.1, 20_000)
    pooled = (inside + outside) / 4000
    z = (inside / 1000 - outside / 3000) / np.sqrt(pooled * (1 - pooled) * (1 / 1000 + 1 / 3000))
    assert np.mean(z > 1.96) == pytest.approx(0.8, abs=0.03)


def test_the_whole_portfolio_leads_against_a_tariff():
    result = st.segment(f"claims ~ {TERMS}", CLAIMS, expected="expected", simulations=39)
    ratio = CLAIMS["claims"].sum() / CLAIMS["expected"].sum()
    answer = next(block for block in result.document() if isinstance(block, doc.Callout))
    assert answer.text.startswith(f"The portfolio's A/E is {ratio:.1%}")


def test_a_notebook_shows_the_answer_one_table_and_the_tree(lapse):
    page = lapse._repr_html_()
    assert (page.count("<table"), page.count("<img"), page.count("<h2")) == (1, 1, 0)


def test_the_confusion_matrix_is_that_of_the_rows(lapse):
    is_flagged = lapse.apply(BOOK).map(lapse.table.set_index("node")["estimate"]) > 541 / 9708
    crossed = pd.crosstab(BOOK["non_renewal"], is_flagged).to_numpy()[::-1, ::-1]
    assert (
        table_named(lapse, "Confusion matrix")[["0", "1"]].to_numpy().tolist() == crossed.tolist()
    )
    published = table_named(credit.run().segments, "Confusion matrix")
    assert published[["0", "1"]].to_numpy().tolist() == [[41, 259], [13, 687]]


def test_rows_that_rest_above_the_leaves_are_classified_too():
    book = BOOK.assign(grade=BOOK["grade"].mask(BOOK.index % 5 == 0))
    options = {"method": "class", "parms": {"prior": [0.5, 0.5]}, "usesurrogate": 0}
    tree = st.rpart("non_renewal ~ grade + vehicle_cover", book, **options)
    crossed = pd.crosstab(book["non_renewal"], tree.predict(book, type="class"))
    counts = table_named(st.node_tests(tree, book), "Confusion matrix")[["0", "1"]]
    assert counts.to_numpy().tolist() == crossed.to_numpy()[::-1, ::-1].tolist()


def test_a_caution_stands_beside_the_finding_that_it_weakens(lapse):
    shaky = dataclasses.replace(lapse, recovery=dict.fromkeys(lapse.recovery, 0.35))
    (bullets,) = (block for block in memo(shaky) if isinstance(block, doc.Bullets))
    assert re.match("Segment A, .* finds it again in 35% of resamples", bullets.items[0])
    assert table_named(shaky, "Findings")["stable"].iloc[0] == "no"
    steady = dataclasses.replace(lapse, recovery=dict.fromkeys(lapse.recovery, 0.95))
    assert table_named(steady, "Findings")["stable"].iloc[0] == "yes"


def test_noise_claims_nothing_in_two_pages(tmp_path):
    noise = BOOK.assign(non_renewal=np.random.RandomState(3).permutation(BOOK["non_renewal"]))
    found = st.segment("non_renewal ~ .", noise)
    grown = st.node_tests(st.rpart("non_renewal ~ .", noise, cp=0, maxdepth=3), noise)
    for result in (found, grown):
        assert "No segment differs significantly" in words(result)
        assert "80% chance of showing a segment" in words(result)
        assert "Segment A" not in words(result)
        assert len(pages(result, tmp_path)) <= 2
    assert "A classic test alone would pass" in words(grown)


def test_a_node_that_only_inherits_is_not_a_finding_of_its_own():
    nodes = table_named(credit.run(), "Findings")["node"].tolist()
    assert 2 in nodes
    assert 10 not in nodes


def test_a_holdout_is_named_wherever_it_is_used():
    text = words(st.segment("non_renewal ~ .", BOOK.iloc[:6000], holdout=BOOK.iloc[6000:]))
    assert "Over all 3,708 rows" in text
    assert "These rows were held out" in text
    assert "The segments that differ (holdout)" in text
    assert "in-sample" not in text


def test_the_reconciliation_adds_up_and_names_no_policyholder(tmp_path):
    data = CLAIMS.astype({"use": str})
    data.loc[:9, "claims"] = np.nan
    data.loc[20:22, "use"] = "BUSINESS"
    data.loc[30, "policyholder"] += " "
    data.to_csv(tmp_path / "claims.csv", index=False)
    roles = {"exposure": "exposure", "cluster": "policyholder"}
    result = st.segment(f"claims ~ {TERMS}", tmp_path / "claims.csv", **roles)
    assert "8,000 rows read from claims.csv, 7,990 used (left out, missing outcome: 10)" in words(
        result
    )
    assert 'read "BUSINESS" as "business"' in words(result)
    assert "P000" not in words(result) + result.r_script()
    assert str(tmp_path) not in words(result)


@pytest.mark.parametrize(
    ("response", "options", "phrase"),
    [
        ("claims", {"exposure": "exposure"}, " per 1,000 units of exposure"),
        ("claims", {"expected": "expected"}, "The portfolio's A/E is 1"),
        ("I(claims > 0)", {"exposure": "exposure"}, "the rate of claims > 0 is"),
        ("amount", {"exposure": "exposure", "holdout": 0.5}, "the ratio of amount to exposure is"),
        ("I(power - 100)", {"weights": "exposure"}, "weighted by exposure"),
        ("region", {"event": "city"}, "the share of rows with region = city is"),
    ],
)
def test_every_kind_of_outcome_is_written(tmp_path, response, options, phrase):
    result = st.segment(f"{response} ~ {TERMS}", CLAIMS, alpha=0.9, simulations=99, **options)
    assert phrase in words(result)
    assert "nan" not in words(result).split()
    result.save(tmp_path / "report.html", appendix=True)
    assert "<table" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_stated_segments_have_no_tree(tmp_path):
    result = st.rule_tests({"Low grades": "grade <= 9"}, BOOK, response="non_renewal")
    assert "For “Low grades”, the rate of non_renewal is" in words(result)
    result.save(tmp_path / "report.html")
    with pytest.raises(st.StattreeError, match="no tree"):
        result.plot_tree()


def test_a_large_tree_keeps_its_report_short(tmp_path):
    tree = st.rpart("non_renewal ~ .", BOOK, cp=0, minbucket=30, xval=0)
    result = st.node_tests(tree, BOOK, simulations=99)
    shown = table_named(result, "Segments")
    assert len(shown) == 25 < len(table_named(result, "Full table")) == len(tree.nodes)
    assert set(shown["parent"].dropna()) <= set(shown["node"])
    assert len(pages(result, tmp_path)) <= 5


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
    assert report.blocks[4] == doc.Callout("Look out.", "warning")

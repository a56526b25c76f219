import functools
import json
import pickle
import re

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import stattree as st
from stattree.cli import main
from stattree.messages import Label, in_language, listed, named, say, with_unit, worded
from stattree.report import document as doc
from stattree.report.writers.terminal import render

BOOK = st.datasets.renewal("ja").iloc[:4000]
FORMULA = "非継続 ~ ."
RANDOM = np.random.default_rng(0)
MONEY = BOOK.assign(
    年度=RANDOM.integers(2021, 2024, len(BOOK)),
    保険料=RANDOM.uniform(50, 150, len(BOOK)),
    予定=0.05,
    保険金=BOOK["非継続"] * RANDOM.gamma(2, 500, len(BOOK)),
)
GRADE, COVER = "等級", "車両保険金額"
FEW = {"simulations": 39}
# Names and abbreviations that Japanese writes in Latin letters.
LATIN = {"AUC", "ROC", "GLM", "CSV", "SHA", "cp", "rpart", "stattree", "scikit", "learn"}
LATIN |= {"feature", "importances", "event"}


@functools.cache
def found():
    return st.segment(FORMULA, BOOK, **FEW)


RESULTS = {
    "segment": found,
    "null": lambda: st.segment("保険料 ~ 年度", MONEY, **FEW),
    "holdout": lambda: st.segment(FORMULA, BOOK, holdout=0.5, **FEW),
    "tariff": lambda: st.segment(f"非継続 ~ {GRADE}", MONEY, expected="予定", **FEW),
    "loss ratio": lambda: st.segment(
        f"保険金 ~ {GRADE}", MONEY, premium="保険料", cap=2000, by="年度", **FEW
    ),
    "given tree": lambda: st.node_tests(st.rpart(FORMULA, BOOK, cp=0.003), BOOK, **FEW),
    "rules": lambda: st.rule_tests([f"{GRADE} < 10 and {COVER} > 0"], BOOK, response="非継続"),
    "tables": lambda: st.factor_tables(f"非継続 ~ {GRADE} + {COVER}", MONEY, by="年度"),
    "classes": lambda: st.tariff_classes(f"非継続 ~ {GRADE}", BOOK, **FEW),
    "review": lambda: st.review(f"非継続 ~ {GRADE} + {COVER}", MONEY, expected="予定", **FEW),
    "stability": lambda: st.stability(found(), resamples=3),
    "hidden factors": lambda: st.hidden_factors(FORMULA, BOOK, **FEW),
    "ranking": lambda: st.rank_features(FORMULA, BOOK),
    "compare": lambda: st.compare(FORMULA, BOOK.iloc[:1500], models=["logistic", "forest"]),
    "confusion": lambda: st.confusion_matrix(BOOK["非継続"], 1 * (BOOK[GRADE] < 8)),
    "roc test": lambda: st.roc_test(BOOK["非継続"], BOOK[GRADE], BOOK[COVER]),
    "goal": lambda: st.roc(BOOK["非継続"], -BOOK[GRADE]).goal(0.9, 0.2),
    "combined": lambda: st.combine("前文。", found(), st.rank_features(FORMULA, BOOK)),
}


@functools.cache
def computed(name):
    return RESULTS[name]()


def shown(report):
    """The text of a report's pages, that of its pictures included."""
    blocks = [block for block in report.blocks if not isinstance(block, doc.Code)]
    for block in blocks:
        object.__setattr__(block, "brief", True)
    texts = [render(doc.Document(report.title, blocks), 2000)]
    for block in blocks:
        if isinstance(block, doc.Figure):
            figure = Figure(figsize=block.size() if callable(block.size) else block.size)
            block.draw(figure.add_subplot())
            texts += [block.caption, *(text.get_text() for text in figure.findobj(Text))]
    return "\n".join(texts)


@pytest.mark.parametrize("name", RESULTS)
def test_a_japanese_report_holds_no_english(name):
    result = computed(name)
    with in_language("ja"):
        text = shown(result.document())
    assert set(re.findall("[A-Za-z]{2,}", text)) <= LATIN


@pytest.mark.parametrize("name", sorted(RESULTS.keys() - {"null", "confusion", "goal"}))
def test_labels_reach_every_text_table_and_picture(name):
    result = computed(name)
    with in_language("en", {GRADE: Label("Bonus class"), "非継続": Label("lapse")}):
        text = shown(result.document())
    assert "Bonus class" in text
    assert not re.findall(f".*(?:{GRADE}|非継続).*", text)


def test_a_stored_message_is_worded_again():
    rows = say("{name} is missing", name=listed([named("a"), named("b")], either=True))
    assert rows == "a or b is missing"
    with in_language("ja", {"a": Label("年齢")}):
        assert worded(rows) == "年齢またはbが欠測"
        assert pickle.loads(pickle.dumps(rows)) == "年齢またはbが欠測"
    assert worded(rows) == "a or b is missing"


@pytest.mark.parametrize(
    ("unit", "number", "text"),
    [
        ("years", "25", "25 years"),
        ("€", "-1,200", "-€1,200"),
        ("%", "5", "5%"),
        ("", "5", "5"),
        ("yen", "1320000", "1,320,000 yen"),
    ],
)
def test_a_unit_stands_where_readers_expect_it(unit, number, text):
    with in_language("en", {"x": Label(unit=unit)}):
        assert with_unit(number, "x") == text


def test_the_command_line_takes_a_language_and_a_file_of_labels(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    st.datasets.motor_claims().to_csv("book.csv", index=False)
    labels = 'claims = "事故"\n[use]\nlabel = "用途"\nlevels = { business = "業務" }\n'
    (tmp_path / "labels.toml").write_text(labels, encoding="utf-8-sig")
    command = ["report", "book.csv", "--rules", "use", "--response", "claims", "--out", "r.html"]
    assert main([*command, "--language", "ja", "--labels", "labels.toml"]) == 0
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert '<html lang="ja">' in page
    assert "用途 = 業務" in page
    assert "用途 = 業務" in capsys.readouterr().out
    assert main([*command, "--language", "jp"]) == 2
    assert "language must be one of en, ja" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["age"], "must map columns"),
        ({"age": 3}, "must be text or a dict"),
        ({"age": {"lable": "Age"}}, "has the key 'lable'"),
        ({"age": {"levels": ["a"]}}, "levels a dict"),
        ("labels.txt", "must end in .toml or .json"),
        ("absent.json", "Cannot read the labels"),
    ],
)
def test_bad_labels_are_refused_before_any_file_is_written(tmp_path, labels, cause):
    with pytest.raises(st.StattreeError, match=cause):
        found().save(tmp_path / "r.html", labels=labels)
    assert not list(tmp_path.iterdir())


def test_a_label_stays_text(tmp_path):
    label = "=1+1 <script>{rule}$x$\\"
    labels = {GRADE: label, "非継続": {"label": label, "unit": label}}
    endings = ("html", "json", "md", "tex", "xlsx", "docx", "pdf")
    found().save(*(tmp_path / f"r.{ending}" for ending in endings), labels=labels)
    assert "<script>" not in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert label in json.loads((tmp_path / "r.json").read_bytes())["title"]
    openpyxl = pytest.importorskip("openpyxl")
    sheets = openpyxl.load_workbook(tmp_path / "r.xlsx")
    cells = [cell for sheet in sheets for row in sheet for cell in row]
    assert any(str(cell.value).startswith(label) for cell in cells)
    assert not any(cell.data_type == "f" for cell in cells)

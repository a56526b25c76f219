import zipfile

import docx
import pandas as pd
import pytest
from docx.shared import Mm, Pt

import stattree as st

BOOK = st.datasets.renewal()
GRADES = st.rule_tests(["grade < 10"], BOOK, response="non_renewal")
CURVE = st.roc(BOOK["non_renewal"], -BOOK["grade"])
MEMO = st.combine("Why we looked.\n\nAnd\nwhen.", GRADES, "Next, the score.", CURVE, "Signed.")


def paragraphs(path):
    """Each paragraph's style and text, the numbers of captions included."""
    return [
        (each.style.name, "".join(each._p.xpath(".//w:t/text()")))
        for each in docx.Document(path).paragraphs
    ]


def test_results_and_paragraphs_keep_their_order_under_one_summary(tmp_path):
    MEMO.save(tmp_path / "memo.docx", title="Renewals")
    found = paragraphs(tmp_path / "memo.docx")
    texts = [text for _, text in found]
    assert texts[:4] == ["Renewals", "Summary", "Why we looked.", "And when."]
    assert texts[4].startswith("1. Segments by the rate of non_renewal: One segment differs")
    chapters = [text for style, text in found if style == "Heading 1"]
    assert chapters == ["Summary", "1. Segments by the rate of non_renewal", "2. ROC curve"]
    assert texts[texts.index("2. ROC curve") - 1] == "Next, the score."
    assert texts[-1] == "Signed."
    captions = [text.partition(".")[0] for style, text in found if style == "Caption"]
    assert captions == ["Table 1", "Table 2", "Table 3", "Figure 1"]


def test_the_csv_file_holds_every_table(tmp_path):
    MEMO.save(tmp_path / "memo.csv")
    table = pd.read_csv(tmp_path / "memo.csv")
    assert table["section"].value_counts().to_dict() == {1: 2, 2: len(CURVE.table)}
    assert set(table.columns) >= {*GRADES.table.columns, *CURVE.table.columns}


@pytest.mark.parametrize(
    ("parts", "cause"),
    [((), "at least one"), (("Text",), "at least one"), (([GRADES],), "one by one"), ((3,), "int")],
)
def test_anything_else_is_refused(parts, cause):
    with pytest.raises(st.StattreeError, match=cause):
        st.combine(*parts)


@pytest.mark.parametrize("ending", ["docx", "dotx"])
def test_word_takes_the_companys_template(tmp_path, ending):
    house = docx.Document()
    house.styles["Heading 1"].font.size = Pt(19)
    for name in ("Caption", "List Bullet", "Heading 2", "Title", "Subtitle", "Strong"):
        house.styles[name].delete()
    page = house.sections[0]
    page.header.paragraphs[0].text = "House header"
    page.page_width, page.left_margin, page.right_margin = Mm(210), Mm(30), Mm(30)
    house.save(tmp_path / "plain.docx")
    template = tmp_path / f"house.{ending}"
    kind = b".template.main" if ending == "dotx" else b".document.main"
    with zipfile.ZipFile(tmp_path / "plain.docx") as plain, zipfile.ZipFile(template, "w") as copy:
        for name in plain.namelist():
            copy.writestr(name, plain.read(name).replace(b".document.main", kind))
    MEMO.save(tmp_path / "memo.docx", template=template)
    saved = docx.Document(tmp_path / "memo.docx")
    assert saved.sections[0].header.paragraphs[0].text == "House header"
    assert saved.styles["Heading 1"].font.size == Pt(19)
    assert all(sum(c.width for c in table.columns) <= Mm(154) for table in saved.tables)
    assert all(picture.width <= Mm(150) for picture in saved.inline_shapes)


def test_a_template_that_cannot_be_used_is_refused(tmp_path):
    (tmp_path / "house.docx").write_text("not Word")
    for name, cause in (("house.docx", "is not a .docx"), ("absent.docx", "Cannot read")):
        with pytest.raises(st.StattreeError, match=cause):
            MEMO.save(tmp_path / "memo.docx", template=tmp_path / name)
    with pytest.raises(st.StattreeError, match="only to Word"):
        MEMO.save(tmp_path / "memo.html", template=tmp_path / "house.docx")
    assert [path.name for path in tmp_path.iterdir()] == ["house.docx"]

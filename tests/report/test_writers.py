"""Every format, read back by another library than the one that wrote it."""

import csv
import io
import json
import re
import subprocess
import sys
from html import unescape

import docx
import numpy as np
import openpyxl
import pandas as pd
import pypdf
import pytest
from markdown_it import MarkdownIt

from stattree.errors import StattreeError
from stattree.report.document import (
    Bullets,
    Document,
    Facts,
    Heading,
    Paragraph,
    Table,
    TableColumn,
)
from tests.report.samples import HOSTILE, JAPANESE, LAPSE, Sample, report

ENDINGS = ["html", "xlsx", "docx", "pdf", "tex", "md", "csv", "json"]


def saved(result, folder, ending):
    path = folder / f"report.{ending}"
    result.save(path)
    return path


def of_table(data, columns=(), **options):
    return Sample(data, Document("Title", [Table(data, columns, **options)]))


def html_of(path):
    text = path.read_text("utf-8")
    return MarkdownIt().enable("table").render(text) if path.suffix == ".md" else text


def cell_texts(path):
    """The text of every table cell."""
    if path.suffix == ".docx":
        tables = docx.Document(path).tables
        return [cell.text for table in tables for row in table.rows for cell in row.cells]
    if path.suffix == ".xlsx":
        cells = [c for sheet in openpyxl.load_workbook(path) for row in sheet.rows for c in row]
        return [cell.value for cell in cells if cell.data_type == "s"]
    cells = re.findall(r"<t[dh]\b[^>]*>(.*?)</t[dh]>", html_of(path))
    return [unescape(re.sub("<[^>]*>", "", cell)) for cell in cells]


def pdf_text(path):
    return " ".join(page.extract_text() for page in pypdf.PdfReader(path).pages)


@pytest.fixture
def numbers():
    data = pd.DataFrame(
        {
            "n": [1234567, 12],
            "rate": [0.12345, 0.00004],
            "low": [0.1, 0.00001],
            "high": [0.15, 0.002],
            "p": [0.04996, 0.001],
            "odds": [np.inf, np.nan],
        }
    )
    columns = [
        TableColumn("n", "Policies", "count"),
        TableColumn("rate", "Rate (95% CI)", "percent", interval=("low", "high")),
        TableColumn("p", "Adjusted p", "p", floor=0.001),
        TableColumn("odds", "Odds ratio", "ratio"),
    ]
    return of_table(data, columns, name="Rates")


@pytest.mark.parametrize("ending", ["html", "md", "docx", "pdf", "tex"])
def test_numbers_read_the_same_in_every_format(numbers, tmp_path, ending):
    path = saved(numbers, tmp_path, ending)
    if ending == "tex":
        text = path.read_text("utf-8").replace("\\%", "%")
    else:
        text = pdf_text(path) if ending == "pdf" else " ".join(cell_texts(path))
    for shown in ["1,234,567", "12.3%", "(10.0%–15.0%)", "0.004%", "0.04996", "< 0.001"]:
        assert shown in text


def test_excel_holds_real_numbers_under_a_frozen_header(numbers, tmp_path):
    path = saved(numbers, tmp_path, "xlsx")
    sheet = openpyxl.load_workbook(path)["Rates"]
    assert sheet.freeze_panes == "B2"
    assert [cell.value for cell in sheet[1]][1:3] == ["Rate", "Rate, lower 95% CI"]
    assert [(cell.value, cell.number_format) for cell in sheet[2][:3]] == [
        (1234567, "#,##0"),
        (0.12345, "#,##0.0%"),
        (0.1, "#,##0.0%"),
    ]
    whole = pd.read_excel(path, "All columns", engine="calamine")
    pd.testing.assert_frame_equal(whole, numbers.table)


def test_sheet_names_are_legal_and_distinct(tmp_path):
    names = ["a/b: [c]?", "x" * 40, "X" * 40, "'quoted'", "History", "Summary"]
    data = pd.DataFrame({"n": [1]})
    result = Sample(data, Document("Title", [Table(data, name=name) for name in names]))
    found = openpyxl.load_workbook(saved(result, tmp_path, "xlsx")).sheetnames
    assert len({name.lower() for name in found}) == 7
    assert all(re.fullmatch(r"[^'\[\]:*?/\\]{1,31}", name) for name in found)


@pytest.mark.parametrize("ending", ["html", "md", "docx", "xlsx"])
def test_names_stay_text_in_cells_and_headers(tmp_path, ending):
    names = [*HOSTILE, *JAPANESE, "<r>a</r>", "http://example.org", "_a_", "a\\"]
    data = pd.DataFrame({name: [name] for name in names})
    texts = cell_texts(saved(of_table(data, keys=0), tmp_path, ending))
    assert [name for name in names if texts.count(name) != 2] == []


def test_names_stay_text_in_markdown_prose(tmp_path):
    lines = [*HOSTILE, "1. first", "- item", "> quote", "---", "# title", "<!-- x -->", "&#60;"]
    blocks = [*map(Paragraph, lines), Bullets(lines), *map(Heading, lines)]
    page = html_of(saved(Sample(pd.DataFrame(), Document("Title", blocks)), tmp_path, "md"))
    assert [unescape(text) for text in re.findall("<(?:p|li|h2)>([^<]*)</", page)] == lines * 3


def test_names_stay_text_in_a_pdf_and_japanese_has_its_font(tmp_path):
    document = Document("Title", [Bullets([*HOSTILE, "契約年数", "\U0010fffd"])])
    path = saved(Sample(pd.DataFrame(), document), tmp_path, "pdf")
    text = "".join(pdf_text(path).split())
    for name in [*HOSTILE, "契約年数", "<U+10FFFD>"]:
        assert "".join(name.split()) in text
    fonts = pypdf.PdfReader(path).pages[0]["/Resources"]["/Font"].values()
    assert any("IPAex" in font["/BaseFont"] for font in fonts)


def test_word_repeats_its_header_and_uses_styles(tmp_path):
    file = docx.Document(saved(report(LAPSE), tmp_path, "docx"))
    table = file.tables[1]
    assert table.style.name == "Report Table"
    assert len(table.columns) == 8
    assert [bool(row._tr.xpath(".//w:tblHeader")) for row in table.rows] == [True] + [False] * 15
    assert {"Title", "Heading 1", "Caption"} <= {p.style.name for p in file.paragraphs}
    assert len(file.inline_shapes) == 2


def test_csv_is_the_table_at_full_precision(tmp_path):
    data = pd.DataFrame(
        {
            "rule": ["都道府県 in {東京都, 大阪府}", 'a "b"\nc', None],
            "x": [-1 / 3, 1e-300, np.inf],
            "n": [-1, 2, 2**53 + 1],
            "leaf": [True, False, True],
            "parent": [np.nan, 1, 1],
        }
    )
    path = saved(of_table(data), tmp_path, "csv")
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    pd.testing.assert_frame_equal(pd.read_csv(path), data)
    assert ",-0.3333333333333333," in path.read_text("utf-8-sig")


def test_csv_marks_only_text_that_a_spreadsheet_would_act_on(tmp_path):
    active = ["=1+1", "+1-1", "-A1", "@SUM(A1)", "#N/A", " =1", "\t1", "＝1"]
    plain = ["-1.5", "#let", "a=b", "<script>"]
    data = pd.DataFrame({"=name": pd.Categorical(active + plain)})
    text = saved(of_table(data), tmp_path, "csv").read_text("utf-8-sig")
    expected = ["'=name", *(f"'{name}" for name in active), *plain]
    assert [row[0] for row in csv.reader(io.StringIO(text))] == expected


def test_a_named_index_is_saved_as_a_column(tmp_path):
    data = pd.DataFrame({"n": [5, 6]}, index=pd.Index([1, 3], name="node"))
    found = pd.read_csv(saved(of_table(data), tmp_path, "csv"))
    assert found.to_dict("list") == {"node": [1, 3], "n": [5, 6]}


def test_json_is_strict(numbers, tmp_path):
    text = saved(numbers, tmp_path, "json").read_text("utf-8")
    content = json.loads(text, parse_constant=pytest.fail)
    assert [row["odds"] for row in content["table"]] == ["Infinity", None]
    assert content["blocks"][0]["rows"][0]["rate"] == 0.12345


@pytest.mark.parametrize("ending", ENDINGS)
def test_odd_content_is_written(tmp_path, ending):
    data = pd.DataFrame(
        {
            "text": ["a\x00b\x1b", "", "x" * 40_000],
            "when": pd.to_datetime(["2020-01-01", None, "2021-06-30"]),
            "count": pd.array([1, None, 3], "Int64"),
            "flag": pd.array([True, None, False], "boolean"),
            "list": [(1, np.nan), [], None],
            7: np.float32([0.1, -np.inf, 3e38]),
        }
    )
    blocks = [Table(data), Table(data[:0]), Table(pd.DataFrame()), Facts({"": ""}), Paragraph("")]
    content = saved(Sample(data, Document("", [Heading(""), *blocks])), tmp_path, ending)
    assert content.stat().st_size > 1000


def test_another_process_writes_the_same_bytes(tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    here.mkdir()
    there.mkdir()
    report(JAPANESE).save(*(here / f"report.{ending}" for ending in ENDINGS))
    script = "from tests.report.samples import *; import sys; report(JAPANESE).save(*sys.argv[1:])"
    paths = [there / f"report.{ending}" for ending in ENDINGS]
    root = __file__.rpartition("tests")[0]
    subprocess.run([sys.executable, "-c", script, *paths], check=True, cwd=root)
    assert [f.name for f in here.iterdir() if f.read_bytes() != (there / f.name).read_bytes()] == []


def test_the_notebook_fragment_is_no_whole_page():
    fragment = report(HOSTILE, figures=False)._repr_html_()
    assert "&lt;script&gt;" in fragment
    assert not re.search(r"<(script|html|body)|@page|^body", fragment, re.MULTILINE)


@pytest.mark.parametrize(
    ("name", "message"), [("a.txt", "End the name with"), ("none/a.csv", "no folder")]
)
def test_one_bad_path_writes_nothing(numbers, tmp_path, name, message):
    with pytest.raises(StattreeError, match=message):
        numbers.save(tmp_path / "good.html", tmp_path / name)
    assert list(tmp_path.iterdir()) == []


def test_a_long_pdf_table_keeps_each_row_on_one_line(tmp_path):
    data = pd.DataFrame({"node": range(300), "n": range(700, 1000)})
    pages = pypdf.PdfReader(saved(of_table(data), tmp_path, "pdf")).pages
    text = "\n".join(page.extract_text(extraction_mode="layout") for page in pages)
    rows = re.findall(r"^ *(\d+) +(\d+) *$", text, re.MULTILINE)
    assert rows == [(str(i), str(i + 700)) for i in range(300)]


def test_a_short_table_is_not_split_across_the_pages_of_a_pdf(tmp_path):
    rows = pd.DataFrame({"name": ["first", *"abcdefgh", "last"]})
    table = Table(rows, [TableColumn("name")], "Short")
    # One more line each time, so that the tables meet the foot of a page at many heights.
    blocks = [b for lines in range(12) for b in [*[Paragraph("text")] * lines, table]]
    Sample(rows, Document("Tables", blocks)).save(tmp_path / "a.pdf")
    pages = [page.extract_text() for page in pypdf.PdfReader(tmp_path / "a.pdf").pages]
    assert sum(page.count("first") for page in pages) == 12
    assert all(page.count("first") == page.count("last") for page in pages)

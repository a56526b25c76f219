"""Reports in the programs that their readers use."""

import json
import re
import shutil
import subprocess
from html import unescape

import openpyxl
import pandas as pd
import pypdf
import pytest

from stattree.report.document import Document, Paragraph, Table
from tests.report.samples import HOSTILE, JAPANESE, LAPSE, Sample, report

# Opens the report in frames of each width, and leaves what it measured in the page.
PROBE = """<!DOCTYPE html><meta charset="utf-8"><body>
<iframe src="report.html" width="1200"></iframe><iframe src="report.html" width="360"></iframe>
<script>onload = () => {
  const found = [...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
    const spills = query => all(query).filter(e => e.scrollWidth > e.clientWidth + 1).length;
    return {
      title: page.title,
      spills: spills("html, p, li, dd, dt, pre, h1, h2, h3, td, th"),
      scrolls: spills(".scroll"),
      scripts: all("script, b").length,
      items: all("li").map(item => item.textContent),
      pictures: all("img").map(image => image.naturalWidth > 0),
      links: all("[src], [href]").filter(e => !(e.src || e.href).startsWith("data:")).length,
    };
  });
  document.body.textContent = JSON.stringify(found);
};</script>"""


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=180, check=False)
    output = done.stdout.decode(errors="replace")
    assert done.returncode == 0, output[-2000:] + done.stderr.decode(errors="replace")[-2000:]
    return output


def test_html_in_a_browser(needs_tool, tmp_path):
    names = ("chromium", "chromium-browser", "google-chrome")
    browser = needs_tool("Chromium", next(filter(None, map(shutil.which, names)), None))
    conditions = [*HOSTILE, *LAPSE, *JAPANESE, "W" * 200]
    report(conditions[::-1], title=HOSTILE[0]).save(tmp_path / "report.html")
    (tmp_path / "probe.html").write_text(PROBE)
    page = run(
        tmp_path,
        *(browser, "--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files"),
        *("--disable-background-networking", f"--user-data-dir={tmp_path / 'profile'}"),
        *("--dump-dom", (tmp_path / "probe.html").as_uri()),
    )
    wide, narrow = json.loads(unescape(re.search("<body>(.*)</body>", page, re.DOTALL)[1]))
    assert wide["scrolls"] == 0
    for found in (wide, narrow):
        assert found["title"] == HOSTILE[0]
        assert found["items"] == conditions[::-1]
        assert found["pictures"] == [True, True]
        assert found["spills"] == found["scripts"] == found["links"] == 0


def compiled(needs_tool, engine, result, folder):
    program = needs_tool(engine, shutil.which(engine))
    result.save(folder / "report.tex")
    run(folder, program, "-interaction=nonstopmode", "-halt-on-error", "report.tex")
    log = (folder / "report.log").read_text("utf-8", "replace")
    assert re.findall("Missing character.*|Overfull.*", log) == []
    pages = pypdf.PdfReader(folder / "report.pdf").pages
    return "".join("".join(page.extract_text() for page in pages).split())


@pytest.mark.parametrize(("engine", "extra"), [("pdflatex", LAPSE), ("xelatex", JAPANESE)])
def test_latex_compiles_and_names_stay_text(needs_tool, tmp_path, engine, extra):
    text = compiled(needs_tool, engine, report([*extra, *HOSTILE]), tmp_path)
    assert [name for name in HOSTILE if "".join(name.split()) not in text] == []


@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_latex_sets_european_letters_and_a_rule_longer_than_a_page(needs_tool, tmp_path, engine):
    last = 0x100 if engine == "pdflatex" else 0x180
    letters = " ".join(chr(code) for code in [*range(0xA1, 0xAD), *range(0xAE, last)])
    letters += " Łódź Plzeň Győr İzmir € ‰ …" + ("" if engine == "pdflatex" else " Москва β")
    data = pd.DataFrame({"rule": [", ".join(f"Z{i}" for i in range(3000))], "n": [1]})
    result = Sample(data, Document("Title", [Paragraph(letters), Table(data)]))
    assert "Z2999" in compiled(needs_tool, engine, result, tmp_path)


def test_csv_stays_text_in_a_spreadsheet(needs_tool, tmp_path):
    office = needs_tool("LibreOffice", shutil.which("soffice"))
    names = [*HOSTILE[:-1], *JAPANESE, "a;=1+1"]
    data = pd.DataFrame({"rule": names, "x": -0.5})
    Sample(data, Document("Title")).save(tmp_path / "report.csv")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    # Split at commas and semicolons, in UTF-8.
    options = ("--headless", "--infilter=CSV:44/59,34,76", "--convert-to", "xlsx")
    run(tmp_path, office, profile, *options, "report.csv")
    rows = list(openpyxl.load_workbook(tmp_path / "report.xlsx").active.rows)[1:]
    assert [(a.data_type, a.value.removeprefix("'"), b.value) for a, b in rows] == [
        ("s", name, -0.5) for name in names
    ]

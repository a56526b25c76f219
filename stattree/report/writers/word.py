"""A Word document with native styles and tables, so that it can be pasted into a paper."""

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import docx
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches, Mm

from stattree.errors import StattreeError
from stattree.report import document as doc
from stattree.report.cells import Cell, CellGrid, page_grids
from stattree.report.job import AppendixStart, Caption, Job, continued, introductions, outline
from stattree.report.text import lines_of, one_line
from stattree.report.writers.word_styles import add_styles

# A typical character's width over the type size, with room for a wider stand-in for Calibri.
_EM = 0.56
_TWIPS = 20
_W = nsdecls("w")


def write(job: Job) -> bytes:
    file = _from_template(job.template) if job.template else _blank()
    add_styles(file, keep=job.template is not None)
    about = file.core_properties
    about.title = one_line(job.document.title)[:255]
    about.author = one_line(job.document.author)[:255]
    about.comments = about.last_modified_by = ""
    file.add_paragraph(one_line(job.document.title), "Title")
    for text in filter(None, (job.document.author, job.document.purpose)):
        file.add_paragraph(one_line(text), "Subtitle")
    sticky = introductions(job.document)
    for block, caption in outline(job.document):
        _add(file, job, block, caption)
        if id(block) in sticky:
            file.paragraphs[-1].paragraph_format.keep_with_next = True
    buffer = io.BytesIO()
    file.save(buffer)
    return _undated(buffer)


def _blank() -> Any:
    file = docx.Document()
    section = file.sections[0]
    section.page_width, section.page_height = Mm(210), Mm(297)
    section.left_margin = section.right_margin = Mm(19.9)
    section.top_margin = section.bottom_margin = Mm(20)
    footer = section.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer._p.append(_field("PAGE", "1"))
    return file


def _from_template(path: Path) -> Any:
    """The company's file, in which the report follows any text that is there already."""
    buffer = io.BytesIO()
    try:
        with zipfile.ZipFile(path) as source, zipfile.ZipFile(buffer, "w") as target:
            for name in source.namelist():
                content = source.read(name)
                if name == "[Content_Types].xml":  # python-docx opens no .dotx
                    content = content.replace(b".template.main+xml", b".document.main+xml")
                target.writestr(name, content)
        file = docx.Document(buffer)
    except OSError as error:
        raise StattreeError(f"Cannot read the template {path}: {error.strerror}.") from None
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError):
        raise StattreeError(f"The template {path} is not a .docx or .dotx file.") from None
    body = file.element.body
    body.get_or_add_sectPr()
    if len(body) == 2 and not body.xpath("./w:tbl | .//w:r"):
        body.remove(body[0])
    return file


def _shrinkage(file: Any) -> float:
    """The width of the file's text over the width that tables and pictures are laid out for."""
    page = file.sections[-1]
    if None in (page.page_width, page.left_margin, page.right_margin):
        return 1.0
    width = (page.page_width - page.left_margin - page.right_margin) / Inches(doc.PAGE_WIDTH)
    return float(min(width, 1.0))


def _undated(buffer: io.BytesIO) -> bytes:
    """The same archive without the clock's time, so that the same report has the same bytes."""
    result = io.BytesIO()
    with zipfile.ZipFile(buffer) as source, zipfile.ZipFile(result, "w") as target:
        for name in source.namelist():
            target.writestr(zipfile.ZipInfo(name), source.read(name), zipfile.ZIP_DEFLATED)
    return result.getvalue()


def _add(file: Any, job: Job, block: doc.Block, caption: str) -> None:
    match block:
        case AppendixStart(text):
            file.add_heading(text, 1).paragraph_format.page_break_before = True
        case doc.Heading(text, level):
            heading = file.add_heading(one_line(text), level)
            heading.paragraph_format.page_break_before = block.new_page or None
        case doc.Paragraph(text):
            file.add_paragraph(one_line(text))
        case doc.Callout(text, tone):
            paragraph = file.add_paragraph(style=f"Callout {tone.capitalize()}")
            if block.lead:
                paragraph.add_run(f"{block.lead} ", "Report Bold")
            paragraph.add_run(one_line(text))
        case doc.Bullets(items):
            for item in items:
                mark = "" if file.styles["List Bullet"].element.xpath(".//w:numPr") else "•\t"
                file.add_paragraph(mark + one_line(item), "List Bullet")
        case doc.Facts():
            _add_facts(file, block)
        case doc.Code(text):
            file.add_paragraph("\n".join(lines_of(text)), "Code")
        case doc.Figure():
            image = job.image(block, "png")
            run = file.add_paragraph(style="Figure").add_run()
            picture = run.add_picture(
                io.BytesIO(image.content), Inches(image.width * _shrinkage(file))
            )
            picture._inline.docPr.set("descr", one_line(block.alt))
            _add_caption(file, caption)
        case doc.Table():
            size, grids = page_grids(block, _EM)
            for part, grid in enumerate(grids):
                if caption:
                    _add_caption(file, continued(caption, part)).keep_with_next = True
                _add_grid(file, grid, size * _shrinkage(file))
                # Word joins two tables that have no paragraph between them.
                file.add_paragraph(one_line(block.note) if grid is grids[-1] else "", "Table Note")


def _field(code: str, shown: str) -> Any:
    return parse_xml(f'<w:fldSimple {_W} w:instr="{code}">{_run(shown)}</w:fldSimple>')


def _add_caption(file: Any, caption: str) -> Any:
    """The number is a field, so that Word renumbers it inside a longer paper."""
    if not isinstance(caption, Caption):
        return file.add_paragraph(caption, "Caption").paragraph_format
    word, number, text = caption.partition(str(caption.number))
    paragraph = file.add_paragraph(word, "Caption")
    paragraph._p.append(_field(f"SEQ {word.strip()} \\* ARABIC", number))
    paragraph.add_run(text)
    return paragraph.paragraph_format


# Tables are written as XML: python-docx takes time that grows with the square of the cells.
def _add_table(file: Any, style: str, widths: Sequence[float], rows: Sequence[str]) -> None:
    twips = [int(width * _TWIPS) for width in widths]
    grid = "".join(f'<w:gridCol w:w="{width}"/>' for width in twips)
    table = parse_xml(
        f'<w:tbl {_W}><w:tblPr><w:tblStyle w:val="{style}"/>'
        f'<w:tblW w:w="{sum(twips)}" w:type="dxa"/><w:tblLayout w:type="fixed"/>'
        f'<w:tblLook w:val="0620" w:firstRow="1" w:noHBand="1" w:noVBand="1"/></w:tblPr>'
        f"<w:tblGrid>{grid}</w:tblGrid></w:tbl>"
    )
    file.element.body.sectPr.addprevious(table)
    # Row by row, since lxml is slow to move one large element between documents.
    for row in rows:
        table.append(parse_xml(row))


def _row(cells: Sequence[str], widths: Sequence[float], look: str = "<w:cantSplit/>") -> str:
    content = "".join(
        f'<w:tc><w:tcPr><w:tcW w:w="{int(width * _TWIPS)}" w:type="dxa"/></w:tcPr>{cell}</w:tc>'
        for cell, width in zip(cells, widths, strict=True)
    )
    return f"<w:tr {_W}><w:trPr>{look}</w:trPr>{content}</w:tr>"


def _paragraph(style: str, runs: str, look: str = "") -> str:
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/>{look}</w:pPr>{runs}</w:p>'


def _run(text: str, style: str = "", size: float = 0, lead: str = "") -> str:
    look = f'<w:rStyle w:val="{style}"/>' if style else ""
    look += f'<w:sz w:val="{2 * size:.0f}"/>' if size else ""
    return f'<w:r><w:rPr>{look}</w:rPr>{lead}<w:t xml:space="preserve">{escape(text)}</w:t></w:r>'


def _add_facts(file: Any, facts: doc.Facts) -> None:
    widths = [share * doc.PAGE_WIDTH * 72 * _shrinkage(file) for share in (0.32, 0.68)]
    rows = []
    for label, value in facts.items:
        runs = (_run(one_line(label), "Quiet"), _run(one_line(value)))
        rows.append(_row([_paragraph("TableText", run) for run in runs], widths, ""))
    _add_table(file, "ReportFacts", widths, rows)
    file.add_paragraph("", "Table Note")


def _add_grid(file: Any, grid: CellGrid, size: float) -> None:
    widths = grid.points(size * _EM)
    styles = ["TableNumber" if column.numeric else "TableText" for column in grid.columns]

    def content(cell: Cell, at: int) -> str:
        runs = _run(cell.text, cell.finding and f"Finding{cell.finding.capitalize()}", size)
        if cell.interval and grid.stacked[at]:
            runs += _run(cell.interval, "Quiet", size - 1, "<w:br/>")
        elif cell.interval:
            runs += _run(f" {cell.interval}", "Quiet", size - 0.5)
        return _paragraph(styles[at], runs, "<w:keepNext/>" * grid.is_short + indent(cell, at))

    def indent(cell: Cell, at: int) -> str:
        """Text stands clear of the number to its left."""
        follows = at > 0 and grid.columns[at - 1].numeric and not grid.columns[at].numeric
        left = (cell.margin + 0.3 * follows) * size * _TWIPS
        return f'<w:ind w:left="{left:.0f}"/>' if left else ""

    def title(cell: Cell) -> str:
        limits = _run(cell.interval, "ReportBold", size, "<w:br/>") if cell.interval else ""
        return _run(cell.text, "ReportBold", size) + limits

    titles = [
        _paragraph(styles[at], title(cell), "<w:keepNext/>" + indent(cell, at))
        for at, cell in enumerate(grid.header)
    ]
    rows = [_row([content(c, at) for at, c in enumerate(row)], widths) for row in grid.page_rows]
    _add_table(
        file, "ReportTable", widths, [_row(titles, widths, "<w:cantSplit/><w:tblHeader/>"), *rows]
    )

"""A workbook: the text on the first sheet, a sheet for each table, and one for the figures."""

import datetime
import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import xlsxwriter

from stattree.errors import StattreeError
from stattree.messages import say, worded
from stattree.report import document as doc
from stattree.report.cells import Cell, cells_of
from stattree.report.formats import MISSING
from stattree.report.job import AppendixStart, Job, flat, outline
from stattree.report.pictures.style import FAINT, GREY, HEADING, INK, TONES, finding_colour
from stattree.report.text import display_width, lines_of, one_line, wrap

# Excel's own limits: rows in a sheet, characters in a cell and in a name, and a row's points.
_MOST_ROWS, _LONGEST_TEXT, _LONGEST_NAME, _TALLEST = 1_048_576, 32_767, 31, 409
_CUT = say("… (cut at Excel's limit; the CSV file has the whole text)")
# Widths in characters, and heights in points.
_LABEL, _VALUE, _WIDEST = 32, 72, 70
_LINE = 15
_A4 = 9


def write(job: Job) -> bytes:
    buffer = io.BytesIO()
    book = _Book(buffer, job.document)
    summary = _Summary(book)
    summary.across(job.document.title, bold=True, font_size=16)
    for text in filter(None, (job.document.author, job.document.purpose)):
        summary.across(text, font_color=GREY)
    figures = []
    for block, caption in outline(job.document):
        if isinstance(block, doc.Table):
            summary.link(_table_sheet(book, block, caption), caption, block.note)
        elif isinstance(block, doc.Figure):
            figures.append((block, caption))
            summary.pair(say("On the sheet of figures"), caption)
        else:
            summary.add(block)
    summary.row += 1
    if not _holds_table(job):
        whole = doc.Table(flat(job.table), name=say("All columns"))
        summary.link(_table_sheet(book, whole, ""), say("The whole table"), "")
    if figures:
        summary.link(_figure_sheet(book, job, figures), say("The figures"), "")
    book.file.close()
    return buffer.getvalue()


def _holds_table(job: Job) -> bool:
    return any(
        len(block.data) == len(job.table)
        and {column.key for column in block.columns} >= set(job.table.columns)
        for block in job.document
        if isinstance(block, doc.Table)
    )


class _Book:
    def __init__(self, buffer: io.BytesIO, document: doc.Document) -> None:
        self.file = xlsxwriter.Workbook(buffer, {"in_memory": True})
        names = {"title": one_line(document.title), "author": one_line(document.author)}
        # A fixed date, so that the same report has the same bytes.
        self.file.set_properties({**names, "created": datetime.datetime(2000, 1, 1)})
        self.look = cache(lambda **look: self.file.add_format({"valign": "top", **look}))
        self.heights: dict[tuple[str, int], float] = {}
        self.taken = {"history"}  # Excel keeps this name for itself

    def sheet(self, wanted: str) -> Any:
        base = re.sub(r"[\[\]:*?/\\]", " ", one_line(wanted))
        name, count = _clipped(base, _LONGEST_NAME), 1
        while name.lower() in self.taken:
            count += 1
            name = f"{_clipped(base, _LONGEST_NAME - 6)} ({count})"
        self.taken.add(name.lower())
        sheet = self.file.add_worksheet(name)
        sheet.set_paper(_A4)
        sheet.set_footer("&C" + say("{sheet}, page {page}", sheet="&A", page="&P"))
        sheet.hide_gridlines(2)
        sheet.fit_to_pages(1, 0)
        return sheet

    def text(self, sheet: Any, row: int, column: int, text: str, **look: Any) -> None:
        if len(text) > _LONGEST_TEXT:
            text = text[: _LONGEST_TEXT - len(worded(_CUT))] + worded(_CUT)
        # The prefix keeps it text even when the reader edits the cell.
        style = self.look(quote_prefix=text[:1] in tuple("=+-@#"), **look)
        if text.startswith("<r>"):  # XlsxWriter would copy this into the file as XML
            sheet.write_rich_string(row, column, "<", "r", text[2:], style)
        else:
            sheet.write_string(row, column, text, style)

    def wrapped(self, sheet: Any, at: tuple[int, int], text: str, width: int, **look: Any) -> None:
        """Text in a row that is tall enough for it, which not every spreadsheet sees to."""
        self.text(sheet, *at, text, text_wrap=True, **look)
        scale = max(look.get("font_size", 11) / 11, 1)
        room = (width - 1.5 * look.get("indent", 0)) / scale / (1.1 if "bold" in look else 1)
        # Japanese fonts have taller lines.
        line = _LINE * scale * (1.25 if display_width(text) > len(text) else 1)
        height = min(len(wrap(text[:4000], max(room - 1, 1))) * line, _TALLEST)
        if height > self.heights.get((sheet.name, at[0]), _LINE):
            self.heights[sheet.name, at[0]] = height
            sheet.set_row(at[0], height)


def _clipped(name: str, length: int) -> str:
    return name.encode("utf-16-le")[: 2 * length].decode("utf-16-le", "ignore").strip(" '") or "_"


class _Summary:
    def __init__(self, book: _Book) -> None:
        self.book, self.sheet, self.row = book, book.sheet(say("Summary")), 0
        self.sheet.set_column(0, 0, _LABEL)
        self.sheet.set_column(1, 1, _VALUE)

    def add(self, block: doc.Block) -> None:
        match block:
            case doc.Heading(text) | AppendixStart(text):
                self.row += 1
                size = 11 if isinstance(block, doc.Heading) and block.level > 1 else 13
                self.across(text, bold=True, font_size=size, font_color=HEADING)
            case doc.Paragraph(text):
                self.across(text)
            case doc.Callout(text, tone):
                self.across(f"{block.lead} {text}".lstrip(), bg_color=TONES[tone].fill)
            case doc.Bullets(items):
                for item in items:
                    self.across(f"• {item}")
            case doc.Facts():
                for label, value in block.items:
                    self.pair(one_line(label), one_line(value))
            case doc.Code(text):
                for line in lines_of(text):
                    self.across(line, font_name="Consolas", font_size=10)

    def across(self, text: str, **look: Any) -> None:
        text = one_line(text)
        self.sheet.merge_range(self.row, 0, self.row, 1, "", self.book.look(text_wrap=True, **look))
        self.book.wrapped(self.sheet, (self.row, 0), text, _LABEL + _VALUE - 6, **look)
        self.row += 1

    def pair(self, label: str, value: str) -> None:
        self.book.wrapped(self.sheet, (self.row, 0), label, _LABEL, font_color=GREY)
        self.book.wrapped(self.sheet, (self.row, 1), value, _VALUE)
        self.row += 1

    def link(self, name: str, caption: str, note: str) -> None:
        target = "internal:'{}'!A1".format(name.replace("'", "''"))
        style = self.book.look(font_color=HEADING, underline=1)
        self.sheet.write_url(self.row, 0, target, style, name)
        self.book.wrapped(self.sheet, (self.row, 1), caption, _VALUE)
        self.row += 1
        if note:
            self.across(note, font_size=9, font_color=GREY)


def _apart(columns: Sequence[doc.TableColumn]) -> Iterator[doc.TableColumn]:
    """Each limit of an interval gets a column, so that it is a number too."""
    for column in columns:
        if not column.interval:
            yield column
            continue
        # "Rate (95% CI)" becomes "Rate", "Rate, lower 95% CI" and "Rate, upper 95% CI".
        name, bracketed = column.title_parts
        limit = bracketed[1:-1] or say("limit")
        yield replace(column, header=name, interval=None)
        headers = (
            say("{name}, lower {limit}", name=name, limit=limit),
            say("{name}, upper {limit}", name=name, limit=limit),
        )
        for key, header in zip(column.interval, headers, strict=True):
            yield replace(column, key=key, header=header, interval=None)


def _table_sheet(book: _Book, table: doc.Table, caption: str) -> str:
    """The header is the first row, so that filters, pandas and R find it."""
    if len(table.data) >= _MOST_ROWS:
        raise StattreeError(f"A sheet cannot hold {len(table.data):,} rows. Save it as .csv.")
    columns = list(_apart(table.columns))
    rows = cells_of(replace(table, columns=columns))
    sheet = book.sheet(table.name or table.caption or say("Table"))
    total = 0
    for at, column in enumerate(columns):
        title = one_line(column.title)
        needs = [display_width(row[at].text) + 2 * row[at].indent for row in rows]
        words = (display_width(word) * 9 // 8 for word in title.split())
        width = min(max([*needs, *words, min(display_width(title), 18)]) + 3, _WIDEST)
        total += width
        sheet.set_column(at, at, width)
        side = "right" if column.numeric else "left"
        rules = {"top": 2, "bottom": 1, "valign": "bottom", "bold": True}
        book.wrapped(sheet, (0, at), title, width, align=side, indent=int(side == "left"), **rules)
        for number, row in enumerate(rows, 1):
            _write_cell(book, sheet, number, at, row[at], width)
    sheet.freeze_panes(1, int(bool(columns) and columns[0].numeric))
    sheet.repeat_rows(0)
    if caption:
        sheet.set_header("&L" + caption[:120].replace("&", "&&"))
    if total > 100:
        sheet.set_landscape()
        sheet.fit_to_pages(math.ceil(total / 220), 0)
        sheet.repeat_columns(0)
    return str(sheet.name)


def _write_cell(book: _Book, sheet: Any, row: int, column: int, cell: Cell, width: int) -> None:
    rule = {"bottom": 1, "bottom_color": FAINT}
    if cell.text == MISSING:
        sheet.write_blank(row, column, None, book.look(**rule))
    elif cell.number is None:
        colour = finding_colour(cell.finding) if cell.finding else INK
        place = {"align": "left", "indent": 1 + min(cell.indent, 8)}
        book.wrapped(sheet, (row, column), cell.text, width, font_color=colour, **place, **rule)
    elif math.isinf(cell.number):
        # A sheet has no infinity. pandas and R read this spelling as the number.
        name = "Inf" if cell.number > 0 else "-Inf"
        book.text(sheet, row, column, name, align="right", **rule)
    else:
        sheet.write_number(row, column, cell.number, book.look(num_format=cell.pattern, **rule))


def _figure_sheet(book: _Book, job: Job, figures: Sequence[tuple[doc.Figure, str]]) -> str:
    sheet, tops = book.sheet(say("Figures")), [0]
    sheet.set_column(0, 0, 95)
    for figure, caption in figures:
        image = job.image(figure, "png")
        book.wrapped(sheet, (tops[-1], 0), caption, 95, bold=True)
        options = {"image_data": io.BytesIO(image.content), "description": one_line(figure.alt)}
        sheet.insert_image(tops[-1] + 1, 0, "figure.png", options)
        tops.append(tops[-1] + math.ceil(image.height * 72 / _LINE) + 3)
    sheet.set_h_pagebreaks(tops[1:-1])
    return str(sheet.name)

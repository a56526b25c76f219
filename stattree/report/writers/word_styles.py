"""The named styles of a Word report. A reader restyles the whole report by changing them."""

from typing import Any

from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Pt, RGBColor

from stattree.report.cells import VERDICT_MARKS
from stattree.report.pictures.style import FAINT, GREY, HEADING, INK, TONES, finding_colour

_W = nsdecls("w")
# Name: type size, colour, and the space before and after, in points.
_PARAGRAPHS = {
    "Normal": (10.5, INK, 0, 6),
    "Title": (22, INK, 0, 6),
    "Subtitle": (11, GREY, 0, 2),
    "Heading 1": (14, HEADING, 16, 5),
    "Heading 2": (11.5, INK, 12, 4),
    "Caption": (9, INK, 6, 5),
    "Callout Note": (10.5, INK, 6, 8),
    "Callout Warning": (10.5, INK, 6, 8),
    "Code": (8, INK, 4, 8),
    "Figure": (10.5, INK, 8, 0),
    "Table Text": (9.5, INK, 0, 0),
    "Table Number": (9.5, INK, 0, 0),
    "Table Note": (8, GREY, 3, 4),
}


def add_styles(file: Any) -> None:
    styles = file.styles
    for name in _PARAGRAPHS:
        if name not in styles:
            styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = styles["Normal"]
    # Before the spacing, since Word wants a paragraph's properties in a fixed order.
    for tone, look in TONES.items():
        properties = styles[f"Callout {tone.capitalize()}"].element.get_or_add_pPr()
        bar = _line("left", 18, look.colour, space=6)
        properties.extend([parse_xml(f"<w:pBdr {_W}>{bar}</w:pBdr>"), _shade(look.fill)])
        styles[f"Callout {tone.capitalize()}"].paragraph_format.left_indent = Pt(8)
    styles["Code"].element.get_or_add_pPr().append(_shade("#f4f6f8"))
    for name, (size, colour, before, after) in _PARAGRAPHS.items():
        font, layout = styles[name].font, styles[name].paragraph_format
        font.size, font.color.rgb, font.italic = Pt(size), RGBColor.from_string(colour[1:]), False
        layout.space_before, layout.space_after = Pt(before), Pt(after)
        layout.line_spacing = 1.1 if name == "Normal" else 1.0
        fonts = styles[name].element.rPr.get_or_add_rFonts()
        fonts.attrib.clear()
        font.name = "Consolas" if name == "Code" else "Calibri"
        fonts.set(f"{{{fonts.nsmap['w']}}}eastAsia", "Yu Gothic")
    styles["Table Number"].paragraph_format.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    styles["Figure"].paragraph_format.alignment = WD_ALIGN_PARAGRAPH.CENTER
    styles["Figure"].paragraph_format.keep_with_next = True
    colours = {f"Finding {name.capitalize()}": finding_colour(name) for name in VERDICT_MARKS}
    for name, colour in {"Quiet": GREY, **colours}.items():
        font = styles.add_style(name, WD_STYLE_TYPE.CHARACTER).font
        font.color.rgb = RGBColor.from_string(colour[1:])
    rules = _line("top", 10, INK) + _line("bottom", 10, INK) + _line("insideH", 2, FAINT)
    header = (
        f'<w:tblStylePr w:type="firstRow"><w:tcPr><w:tcBorders>{_line("top", 10, INK)}'
        f'{_line("bottom", 6, INK)}</w:tcBorders><w:vAlign w:val="bottom"/></w:tcPr></w:tblStylePr>'
    )
    styles.element.append(_table_style("Report Table", rules, header))
    styles.element.append(_table_style("Report Facts", "", ""))


def _line(side: str, eighths: int, colour: str, space: int = 0) -> str:
    return f'<w:{side} w:val="single" w:sz="{eighths}" w:space="{space}" w:color="{colour[1:]}"/>'


def _shade(colour: str) -> Any:
    return parse_xml(f'<w:shd {_W} w:val="clear" w:color="auto" w:fill="{colour[1:]}"/>')


def _table_style(name: str, rules: str, header: str) -> Any:
    sides = {"top": 35, "left": 50, "bottom": 35, "right": 50}
    margins = "".join(f'<w:{side} w:w="{twips}" w:type="dxa"/>' for side, twips in sides.items())
    return parse_xml(
        f'<w:style {_W} w:type="table" w:customStyle="1" w:styleId="{name.replace(" ", "")}">'
        f'<w:name w:val="{name}"/><w:basedOn w:val="TableNormal"/><w:tblPr>'
        f"<w:tblBorders>{rules}</w:tblBorders><w:tblCellMar>{margins}</w:tblCellMar>"
        f"</w:tblPr>{header}</w:style>"
    )

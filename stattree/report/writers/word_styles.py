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
    "Heading 3": (10.5, INK, 10, 3),
    "Caption": (9, INK, 6, 5),
    "Callout Note": (10.5, INK, 6, 8),
    "Callout Warning": (10.5, INK, 6, 8),
    "Code": (8, INK, 4, 8),
    "Figure": (10.5, INK, 8, 0),
    "Table Text": (9.5, INK, 0, 0),
    "Table Number": (9.5, INK, 0, 0),
    "Table Note": (8, GREY, 3, 4),
}
_ALIGNMENTS = {"Table Number": WD_ALIGN_PARAGRAPH.RIGHT, "Figure": WD_ALIGN_PARAGRAPH.CENTER}


def add_styles(file: Any, *, keep: bool) -> None:
    """With `keep`, the styles that the file has stay as they are, and new ones take its font."""
    styles = file.styles
    present = {style.name for style in styles}
    kept = present if keep else set()
    for name, (size, colour, before, after) in _PARAGRAPHS.items():
        if name in kept:
            continue
        if name not in present:
            _add_paragraph_style(styles, name)
        font, layout = styles[name].font, styles[name].paragraph_format
        font.size, font.color.rgb, font.italic = Pt(size), RGBColor.from_string(colour[1:]), False
        layout.space_before, layout.space_after = Pt(before), Pt(after)
        layout.line_spacing = 1.1 if name == "Normal" else 1.0
        if name == "Code" or not keep:
            fonts = styles[name].element.rPr.get_or_add_rFonts()
            fonts.attrib.clear()
            font.name = "Consolas" if name == "Code" else "Calibri"
            fonts.set(f"{{{fonts.nsmap['w']}}}eastAsia", "Yu Gothic")
    if "List Bullet" not in present:
        layout = _add_paragraph_style(styles, "List Bullet").paragraph_format
        layout.left_indent, layout.first_line_indent = Pt(14), Pt(-14)
    colours = {f"Finding {name.capitalize()}": finding_colour(name) for name in VERDICT_MARKS}
    for name, colour in {"Quiet": GREY, "Report Bold": INK, **colours}.items():
        if name not in kept:
            font = styles.add_style(name, WD_STYLE_TYPE.CHARACTER).font
            font.color.rgb, font.bold = RGBColor.from_string(colour[1:]), name == "Report Bold"
    rules = _line("top", 10, INK) + _line("bottom", 10, INK) + _line("insideH", 2, FAINT)
    header = (
        f'<w:tblStylePr w:type="firstRow"><w:tcPr><w:tcBorders>{_line("top", 10, INK)}'
        f'{_line("bottom", 6, INK)}</w:tcBorders><w:vAlign w:val="bottom"/></w:tcPr></w:tblStylePr>'
    )
    for name, look in {"Report Table": (rules, header), "Report Facts": ("", "")}.items():
        if name not in kept:
            styles.element.append(_table_style(name, *look))


def _add_paragraph_style(styles: Any, name: str) -> Any:
    is_heading = name.startswith("Heading")
    style = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH, builtin=is_heading)
    style.base_style = styles.default(WD_STYLE_TYPE.PARAGRAPH)
    # Borders and shading go first, since Word wants a paragraph's properties in a fixed order.
    properties, layout = style.element.get_or_add_pPr(), style.paragraph_format
    if name.startswith("Callout"):
        look = TONES[name.split()[1].lower()]
        bar = _line("left", 18, look.colour, space=6)
        properties.extend([parse_xml(f"<w:pBdr {_W}>{bar}</w:pBdr>"), _shade(look.fill)])
        layout.left_indent = Pt(8)
    elif name == "Code":
        properties.append(_shade("#f4f6f8"))
    elif is_heading:
        properties.append(parse_xml(f'<w:outlineLvl {_W} w:val="{int(name[-1]) - 1}"/>'))
    layout.alignment = _ALIGNMENTS.get(name)
    layout.keep_with_next = is_heading or name == "Figure" or None
    style.font.bold = is_heading or name == "Caption" or None
    return style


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

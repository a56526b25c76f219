"""A PDF, set by Typst. Text reaches the template as JSON data, never as markup."""

import json
from importlib.resources import files
from pathlib import Path
from typing import Any

from stattree.errors import import_extra
from stattree.messages import language
from stattree.report import document as doc
from stattree.report.cells import Cell, CellGrid, page_grids
from stattree.report.fonts import drawable, family_of, fonts_for
from stattree.report.formats import MISSING
from stattree.report.job import AppendixStart, Job, continued, introductions, outline
from stattree.report.pictures.style import TONES, finding_colour
from stattree.report.text import lines_of, pieces

# A typical character's width over the type size, in Libertinus Serif.
_EM = 0.5
# Longer words than this may be cut in running text.
_LONGEST_WORD = 26
# Tags help a screen reader, but on a huge table they take most of the time and memory.
_MOST_TAGGED_BYTES = 200_000
_BAND = 5


def write(job: Job) -> bytes:
    typst = import_extra("typst", "pdf", "Writing a PDF")
    document, sticky = job.document, introductions(job.document)
    sources = {"main.typ": (files(__package__) / "templates" / "report.typ").read_bytes()}
    content = {
        "title": drawable(document.title),
        "author": drawable(document.author),
        "language": language(),
        "heading": _text(document.title),
        "subtitles": [_text(text) for text in (document.author, document.purpose) if text],
        "blocks": [
            _block(job, block, caption, sources) | {"sticky": id(block) in sticky}
            for block, caption in outline(document)
        ],
    }
    data = json.dumps(content, ensure_ascii=False)
    fonts = fonts_for(data)
    folders = sorted({Path(path).parent for path in fonts})
    sources["content.json"] = data.encode()
    pdf: bytes = typst.compile(
        sources,
        font_paths=typst.Fonts(include_system_fonts=False, font_paths=folders),
        sys_inputs={"fonts": json.dumps([family_of(path) for path in fonts])},
        pdf_tags=len(data) <= _MOST_TAGGED_BYTES,
    )
    return pdf


def _text(text: str, width: int = _LONGEST_WORD) -> list[str]:
    return pieces(drawable(text), width)


def _block(job: Job, block: doc.Block, caption: str, sources: dict[str, bytes]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    match block:
        case doc.Heading(text, level):
            fields = {"text": _text(text), "level": level, "new-page": block.new_page}
        case doc.Paragraph(text) | AppendixStart(text):
            fields = {"text": _text(text)}
        case doc.Callout(text, tone):
            fields = {"text": _text(text), "lead": block.lead, **vars(TONES[tone])}
        case doc.Bullets(items):
            fields = {"items": [_text(item) for item in items]}
        case doc.Facts():
            fields = {"items": [(_text(label), _text(value)) for label, value in block.items]}
        case doc.Code(text):
            fields = {"lines": [_text(line, 80) for line in lines_of(text)]}
        case doc.Figure():
            image, name = job.image(block, "svg"), f"figure-{len(sources)}.svg"
            sources[name] = image.content
            fields = {"file": name, "width": image.width, "alt": drawable(block.alt)}
            fields["caption"] = _text(caption)
        case doc.Table():
            size, grids = page_grids(block, _EM)
            parts = [_grid(grid, size, continued(caption, i)) for i, grid in enumerate(grids)]
            fields = {"size": size, "parts": parts, "note": _text(block.note)}
    return {"kind": type(block).__name__, **fields}


def _grid(grid: CellGrid, size: float, caption: str) -> dict[str, Any]:
    def content(cell: Cell, at: int) -> str | dict[str, Any]:
        if cell.number is not None and not cell.interval:
            return cell.text
        text = _text(cell.text, grid.room(cell, at))
        if len(text) == 1 and not (cell.interval or cell.indent or cell.finding):
            return text[0]
        return {
            "text": text,
            "interval": cell.interval,
            "stacked": grid.stacked[at],
            "margin": cell.margin,
            "colour": cell.finding and finding_colour(cell.finding),
        }

    return {
        "caption": _text(caption),
        "short": grid.is_short,
        "widths": grid.points(size * _EM),
        "numeric": [column.numeric for column in grid.columns],
        "header": [
            (_text(cell.text, width), drawable(cell.interval))
            for cell, width in zip(grid.header, grid.widths, strict=True)
        ],
        "cells": _banded(grid)
        or [content(c, at) for row in grid.page_rows for at, c in enumerate(row)],
    }


def _never_wraps(cell: Cell, width: int) -> bool:
    word = cell.text == MISSING or (cell.text.isascii() and cell.text.isalnum())
    return len(cell.text) <= width and not cell.interval and (word or cell.number is not None)


def _banded(grid: CellGrid) -> list[str]:
    """A long table of one-line cells as bands of rows, since each Typst cell costs much memory."""
    simple = (all(map(_never_wraps, row, grid.widths)) for row in grid.rows)
    if len(grid.rows) < 50 * _BAND or not all(simple):
        return []
    bands = (grid.rows[top : top + _BAND] for top in range(0, len(grid.rows), _BAND))
    columns = (column for band in bands for column in zip(*band, strict=True))
    return ["\n".join(cell.text for cell in column) for column in columns]

"""A document's brief blocks as plain text."""

from collections.abc import Iterator, Sequence

from stattree.report import document as doc
from stattree.report.cells import GAP, Cell, CellGrid, grids_of
from stattree.report.text import display_width, lines_of, one_line, wrap

_GAP = " " * GAP


def render(document: doc.Document, width: int) -> str:
    parts = [_underlined(document.title, "=", width)]
    waiting: list[doc.Heading] = []
    for block in document.blocks:
        if isinstance(block, doc.Heading):
            waiting = [heading for heading in waiting if heading.level < block.level]
            waiting += [block] if block.brief else []
        elif block.brief and (lines := list(_lines(block, width))):
            parts += [_underlined(heading.text, "-", width) for heading in waiting]
            parts.append(lines)
            waiting = []
    return "\n\n".join("\n".join(line.rstrip() for line in part) for part in parts if part)


def _underlined(text: str, rule: str, width: int) -> list[str]:
    lines = wrap(one_line(text), width)
    return [*lines, rule * max(map(display_width, lines))] if text else []


def _hanging(lead: str, text: str, width: int) -> Iterator[str]:
    margin = display_width(lead)
    for number, line in enumerate(wrap(one_line(text), width - margin)):
        yield (" " * margin if number else lead) + line


def _lines(block: doc.Block, width: int) -> Iterator[str]:
    match block:
        case doc.Callout(text, "warning"):
            yield from _hanging(f"{block.lead} ", text, width)
        case doc.Paragraph(text) | doc.Callout(text):
            yield from _hanging("", text, width)
        case doc.Bullets(items):
            for item in items:
                yield from _hanging("- ", item, width)
        case doc.Facts():
            labels = [one_line(label) for label, _ in block.items]
            margin = min(max(map(display_width, labels), default=0), width // 2)
            for label, (_, value) in zip(labels, block.items, strict=True):
                *above, last = wrap(label, margin)
                yield from above
                yield from _hanging(_pad(last, margin) + _GAP, value, width)
        case doc.Code(text):
            yield from lines_of(text)
        case doc.Table():
            if block.caption:
                yield from _hanging("", block.caption, width)
            for number, grid in enumerate(grids_of(block, width)):
                yield from [""] if number else []
                yield from _grid(grid)
            if block.note:
                yield from _hanging("", block.note, width)


def _grid(grid: CellGrid) -> Iterator[str]:
    yield from _row(grid, grid.header)
    yield _GAP.join("-" * width for width in grid.widths)
    for row in grid.rows:
        yield from _row(grid, row)


def _row(grid: CellGrid, cells: Sequence[Cell]) -> Iterator[str]:
    stacks = [_stack(cell, width) for cell, width in zip(cells, grid.widths, strict=True)]
    for level in range(max(map(len, stacks))):
        yield _GAP.join(
            _pad(stack[level] if level < len(stack) else "", width, right=column.numeric)
            for stack, width, column in zip(stacks, grid.widths, grid.columns, strict=True)
        )


def _stack(cell: Cell, width: int) -> list[str]:
    if cell.interval and display_width(cell.whole) > width:
        return [*wrap(cell.text, width), *wrap(cell.interval, width)]
    margin = min(2 * cell.indent, width // 2)
    return [" " * margin + line for line in wrap(cell.whole, width - margin)]


def _pad(text: str, width: int, *, right: bool = False) -> str:
    space = " " * (width - display_width(text))
    return space + text if right else text + space

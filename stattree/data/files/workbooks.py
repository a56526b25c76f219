"""One sheet of an Excel or OpenDocument workbook, as a grid of text."""

import io
from dataclasses import replace
from functools import partial
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from stattree.data.files.grid import HEAD_ROWS, TextGrid, fill_grid, start_grid
from stattree.data.files.options import ReadingOptions, option
from stattree.data.labels import label_of
from stattree.errors import DataError


def read_workbook(content: bytes, source: str, options: ReadingOptions) -> TextGrid:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet = _choose_sheet(book, source, options.sheet)
        rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise DataError(f"{source} cannot be opened as a workbook: {error}.") from error
    head = [list(map(_text, row)) for row in rows[: HEAD_ROWS + (options.skip or 0)]]
    grid, start = start_grid(head, f"{source}, sheet {sheet.name}", options)
    fill_grid(grid, (list(map(_text, row)) for row in rows[start:]), start, options)
    grid.layout = replace(grid.layout, format="excel", sheet=sheet.name)
    grid.native = {
        index
        for index in range(len(grid.names))
        if any(isinstance(cell := row[index], float) and cell % 1 for row in rows)
    }
    return grid


def _choose_sheet(book: CalamineWorkbook, source: str, wanted: str | int | None) -> CalamineSheet:
    """The sheet that is wanted, or else the first visible one that holds a table."""
    names = book.sheet_names
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    if wanted is None:
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        for sheet in map(load, shown or names):
            if sheet.width > 1 and sheet.height > 1:
                break
        return sheet
    if str(wanted) in names:
        return load(str(wanted))
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return load(names[int(wanted) - 1])
    raise DataError(
        f"{source} has no sheet {wanted!r}. It has {', '.join(map(repr, names))}: give a name, "
        f"as in {option('sheet', names[0])}, or a position counted from 1."
    )


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return label_of(cell)

"""One sheet of an Excel or OpenDocument workbook, as a grid of text."""

import datetime
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from stattree.data.files.grid import HEAD_ROWS, TextGrid, figure_columns, fill_grid, start_grid
from stattree.data.files.non_data_rows import NAMES_A_TOTAL
from stattree.data.files.options import ReadingOptions, option
from stattree.data.labels import label_of
from stattree.errors import DataError

_NOTES_NAME = re.compile(
    r"(?i)\b(notes?|read ?me|cover|about|info|contents|description|dictionary|codebook|legend"
    r"|hinweise)\b|説明|表紙|目次|注記|定義"
)
Rows = list[list[Any]]


def read_workbook(content: bytes, source: str, options: ReadingOptions) -> TextGrid:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet = _choose_sheet(book, source, options.sheet)
        rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise DataError(f"{source} cannot be opened as a workbook: {error}.") from error
    except BaseException as error:
        # A panic in the Rust library is no Exception, and its class cannot be imported.
        if type(error).__name__ != "PanicException":
            raise
        raise DataError(f"{source} is a workbook that is damaged or cut short.") from error
    ranges = sorted(sheet.merged_cell_ranges or ())
    head = [list(row) for row in rows[: HEAD_ROWS + (options.skip or 0)]]
    for (top, left), (bottom, _) in ranges:  # A name may be merged down a header of two rows.
        _fill(head, top, left, bottom, left)
    texts = [list(map(_text, row)) for row in head]
    grid, start = start_grid(texts, f"{source}, sheet {sheet.name}", options)
    merged = [
        [top + 1, left + 1, bottom + 1, right + 1]
        for (top, left), (bottom, right) in ranges
        if top >= start and _fill(rows, top, left, bottom, right)
    ]
    fill_grid(grid, (list(map(_text, row)) for row in rows[start:]), start, options)
    others = [name for name in _visible(book) if name != sheet.name and options.sheet is None]
    grid.layout = replace(
        grid.layout, format="excel", sheet=sheet.name, other_sheets=others, merged_cells=merged
    )
    grid.native = {
        index
        for index in range(len(grid.names))
        if any(isinstance(cell := row[index], float) and cell % 1 for row in rows)
    }
    return grid


def _fill(rows: Rows, top: int, left: int, bottom: int, right: int) -> bool:
    """Give a merged cell's value to all that it covers, unless it is a title, note or total."""
    if top >= len(rows) or left >= len(rows[top]) or (value := rows[top][left]) == "":
        return False
    covered = rows[top : bottom + 1]
    has_company = any(cell != "" for row in covered for cell in (*row[:left], *row[right + 1 :]))
    if not has_company or (right > left and re.search(NAMES_A_TOTAL, str(value))):
        return False
    for row in covered:
        row[left : right + 1] = [value] * len(row[left : right + 1])
    return True


def _visible(book: CalamineWorkbook) -> list[str]:
    shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    return shown or book.sheet_names


def _load(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _choose_sheet(book: CalamineWorkbook, source: str, wanted: str | int | None) -> CalamineSheet:
    """The sheet that is wanted, or else the first visible one that holds data."""
    names = book.sheet_names
    if not names:
        raise DataError(f"{source} has no sheets.")
    if wanted is None:
        return _first_data(_load(book, name) for name in _visible(book))
    if str(wanted) in names:
        return _load(book, str(wanted))
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return _load(book, names[int(wanted) - 1])
    raise DataError(
        f"{source} has no sheet {wanted!r}. It has {', '.join(map(repr, names))}: give a name, "
        f"as in {option('sheet', names[0])}, or a position counted from 1."
    )


def _first_data(sheets: Iterator[CalamineSheet]) -> CalamineSheet:
    chosen = next(sheets)
    while chosen.height <= HEAD_ROWS or chosen.width < 2 or _NOTES_NAME.search(chosen.name):
        if (later := next(sheets, None)) is None:
            break
        if _introduces(chosen, later):
            chosen = later
    return chosen


def _introduces(sheet: CalamineSheet, later: CalamineSheet) -> bool:
    """Whether a sheet is a cover, notes or a data dictionary for a later one."""
    if min(later.width, later.height) < 2:
        return not sheet.height
    if min(sheet.width, sheet.height) < 2:
        return True
    if _NOTES_NAME.search(later.name):
        return False
    rows = [list(map(_text, row)) for row in sheet.to_python(nrows=HEAD_ROWS)]
    columns = [set(column) for column in zip(*rows, strict=True)]
    for row in later.to_python(nrows=5):
        names = {cell for cell in row if isinstance(cell, str) and cell}
        is_listed = any(2 * len(names & column) > len(row) for column in columns)
        if is_listed and len(names) == len(row):
            return True
    is_prose = not figure_columns(rows) or bool(_NOTES_NAME.search(sheet.name))
    return is_prose and later.height > sheet.height


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.timedelta):
        return f"{cell.days} days {cell - datetime.timedelta(cell.days)}"
    return label_of(cell)

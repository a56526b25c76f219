"""Rows that are not data: empty ones, units, notes and totals."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stattree.data.files.grid import TextGrid, figure_columns, filled, flags, is_figure
from stattree.data.files.numbers import GAP_WORDS, scan_numbers
from stattree.data.files.options import ReadingOptions, option
from stattree.errors import DataError
from stattree.messages import say

_TOTAL = (
    r"(?:grand |sub-? ?)?totals?|sum|average|mean|totaal|totale|total général|(?:zwischen|gesamt)?"
    r"summe|gesamt(?:ergebnis)?|insgesamt|[合総小]\s*計|総合計|集計|計|平均"
)
_IS_TOTAL = re.compile(rf"(?i)\W*(?:{_TOTAL})\W*")
NAMES_A_TOTAL = rf"(?i)^(?:{_TOTAL})(?:[ :(（]|$)|(?: (?:{_TOTAL})|[合小集]計):?$"
_SAMPLE_ROWS = 20
_MOST_NOTES = 50
_COLUMNS_TO_ADD = 30
_CELLS_TO_GLANCE_AT = 200


def drop_margins(grid: TextGrid, options: ReadingOptions) -> None:
    """Leave only data rows in the grid, and count the others by reason."""
    if options.drop_lines:
        if idle := sorted(set(options.drop_lines).difference(grid.lines.tolist())):
            raise DataError(
                f"drop_lines (--drop-lines) names line {idle[0]}, which is not among the rows of "
                f"{grid.source}. For lines above the header, give skip (--skip)."
            )
        grid.drop(np.flatnonzero(np.isin(grid.lines, list(options.drop_lines))), say("on request"))
    grid.drop(_rows_equal_to(grid, [""] * len(grid.names)), say("empty"))
    grid.drop(_rows_equal_to(grid, grid.names), say("repeated header"))
    if len(grid) > 1:
        grid.drop(_notes(grid), say("note below the table"))
    if len(grid) > 2:
        sample = [grid.row(position) for position in range(1, min(len(grid) - 1, _SAMPLE_ROWS))]
        grid.drop([0] if _holds_units(grid.row(0), sample) else [], say("units"))
        if options.totals != "keep":
            _drop_totals(grid, sample, options)
    _refuse_short_rows(grid)
    if not len(grid):
        raise DataError(f"{grid.source} has column names but no rows of data.")


def _rows_equal_to(grid: TextGrid, row: list[str]) -> NDArray[np.intp]:
    positions = None
    for column, cell in zip(grid.columns, row, strict=True):
        cells = column if positions is None else column.take(positions)
        if cell.strip():
            matches = pc.equal(cells, cell)
        else:
            matches = pc.or_kleene(cells.is_null(), pc.utf8_is_space(cells))
        if not pc.any(matches).as_py():
            return np.arange(0)
        positions = (
            np.flatnonzero(flags(matches)) if positions is None else positions[flags(matches)]
        )
    assert positions is not None
    return positions


def _count(column: pa.ChunkedArray, position: int) -> int:
    return int(pc.sum(pc.equal(column, column[position])).as_py())


def _notes(grid: TextGrid) -> list[int]:
    """Last rows with one cell of prose, or with a few cells below an empty row."""
    notes: list[int] = []
    pending: list[int] = []
    for position in range(len(grid) - 1, max(len(grid) - _MOST_NOTES, 0), -1):
        row = grid.row(position)
        cells = filled(row)
        text = row[cells[0]]
        most = 2 if len(row) >= 6 or text.endswith((":", "：")) else 1
        if len(cells) > most or len(row) == 1:
            break
        if _IS_TOTAL.fullmatch(text) and len(cells) > 1:
            break
        if re.fullmatch(r"[\d.,+-]+", text) or _count(grid.columns[cells[0]], position) > 1:
            break
        pending.append(position)
        is_prose = len(cells) == 1 and re.search(r"[\s:：※*`。]|以上", text)
        if is_prose or grid.lines[position] - grid.lines[position - 1] > 1:
            notes, pending = notes + pending, []
    return notes


def _holds_units(row: list[str], sample: list[list[str]]) -> bool:
    """A first row with words over the figures, and nothing that the other columns could hold."""
    figures = figure_columns(sample)
    cells = [index for index in filled(row) if row[index].casefold() not in GAP_WORDS]
    words = [row[index] for index in cells if index in figures]
    others = [row[index] for index in cells if index not in figures]
    is_bracketed = [re.fullmatch(r"[(\[（].*[)\]）]|-+", cell) for cell in words + others]
    if not words or any(map(is_figure, words)):
        return False
    return all(is_bracketed) or (len(set(words)) > 1 and not others)


def _drop_totals(grid: TextGrid, sample: list[list[str]], options: ReadingOptions) -> None:
    for position in (-1, 0):
        position %= len(grid)
        if (found := _total_in(grid, position, sample)) is None:
            continue
        index, evidence = found
        if options.totals is None:
            raise DataError(
                f"There seems to be a totals row: column {grid.names[index].strip()!r} {evidence} "
                f"in {grid.place(position)}. Leave it out with {option('totals', 'drop')}, or "
                f"count it as data with {option('totals', 'keep')}."
            )
        subtotals = flags(pc.match_substring_regex(grid.columns[index], NAMES_A_TOTAL))
        totals = [p for p in np.flatnonzero(subtotals).tolist() if _has_blanks(grid.row(p), sample)]
        grid.drop(sorted({position, *totals}), say("totals"))


def _has_blanks(row: list[str], sample: list[list[str]]) -> bool:
    """Whether a row is blank in a column that is nearly always filled."""
    blank = [index for index, cell in enumerate(row) if not cell]
    return any(sum(not other[index] for other in sample) <= len(sample) // 5 for index in blank)


def _total_in(grid: TextGrid, position: int, sample: list[list[str]]) -> tuple[int, str] | None:
    row = grid.row(position)
    has_blanks = _has_blanks(row, sample)
    figures = sorted(figure_columns(sample))[:_COLUMNS_TO_ADD]
    sums = [index for index in figures if _is_sum(grid.columns[index], position)]
    for index, cell in enumerate(row):
        if re.search(NAMES_A_TOTAL, cell):
            is_alone = _count(grid.columns[index], position) == 1
            if sums or (is_alone and (has_blanks or _IS_TOTAL.fullmatch(cell))):
                return index, f"says {cell!r}"
            if has_blanks and _IS_TOTAL.fullmatch(cell) and len(filled(row)) < len(row) - 1:
                return index, f"says {cell!r}"
    if len(sums) > (0 if has_blanks else 1):
        return sums[0], "holds the sum of the other rows"
    return None


def _is_sum(column: pa.ChunkedArray, position: int) -> bool:
    # A sum dwarfs its neighbours, which rules out nearly every column before it is read in full.
    start = max(0, position + 1 - _CELLS_TO_GLANCE_AT)
    glance = column.slice(start, _CELLS_TO_GLANCE_AT)
    if glance.to_pylist().count(column[position].as_py()) > 1:
        return False
    for cells, at in ((glance, position - start), (column, position)):
        readings = scan_numbers(
            pc.fill_null(cells, "").cast(pa.string()).combine_chunks()
        ).readings.values()
        pairs = [
            (values[at], np.nan_to_num(np.delete(values, at), posinf=0, neginf=0))
            for values in readings
        ]
        factor = 5 if len(cells) < len(column) // 5 else 1
        pairs = [
            (total, rest) for total, rest in pairs if abs(total) > factor * np.abs(rest).max() > 0
        ]
        if not pairs:
            return False
    return any(
        np.count_nonzero(rest) > 2 and np.isclose(total, rest.sum(), rtol=1e-4)
        for total, rest in pairs
    )


def _refuse_short_rows(grid: TextGrid) -> None:
    """Some programs leave out every row's empty last fields. One or two short rows are damage."""
    positions = np.flatnonzero(np.isin(grid.lines, grid.short_lines))
    if len(positions) and grid.layout.sep == " ":
        raise DataError(
            f"{grid.source} was split at spaces, which leaves too few fields in "
            f"{grid.place(int(positions[0]))}. If the separator is another, or there is only one "
            f"column, name it, as in {option('sep', ',')}."
        )
    if 0 < len(positions) <= 2:
        lines = [int(grid.lines[position]) for position in positions]
        raise DataError(
            f"There are fewer fields than the {len(grid.names)} columns in "
            f"{grid.place(int(positions[0]))}, so its values may be in the wrong columns or the "
            f"file cut short. Mend the line, or leave it out with {option('drop_lines', lines)}."
        )

"""A table's data as display cells, and the choice of columns that fit across a page."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

import pandas as pd

from stattree.messages import say, worded
from stattree.report.document import PAGE_WIDTH, Table, TableColumn
from stattree.report.formats import MISSING, format_interval, show
from stattree.report.text import display_width, one_line, wrap

# A mark as well as a word, so that a verdict survives printing in grey.
VERDICT_MARKS = {"higher": "▲", "lower": "▼", "differs": "◆", "yes": "◆"}
VERDICT_WORDS = {
    "higher": say("higher"),
    "lower": say("lower"),
    "differs": say("differs"),
    "not significant": say("not significant"),
    "yes": say("yes"),
    "no": say("no"),
}
# Text columns wrap, but not to less than this many characters.
_NARROWEST = {"rule": 22, "text": 16, "verdict": 11}
_COMFORTABLE_RULE = 40
_TYPE_SIZES = (9.0, 8.5, 8.0, 7.5, 7.0)
_ROOMY_SIZES = 2
_SHORT_TABLE_LINES = 28
_TALLEST_ROW = 36
# Characters between two columns.
GAP = 2


@dataclass(frozen=True)
class Cell:
    text: str
    interval: str = ""
    number: float | None = None
    pattern: str = "General"
    indent: int = 0
    # The verdict, where it is a finding.
    finding: str = ""

    @property
    def whole(self) -> str:
        return f"{self.text} {self.interval}" if self.interval else self.text

    @property
    def margin(self) -> float:
        """The indent in ems, capped so that a deep node keeps room for its rule."""
        return round(0.6 * min(self.indent, 8), 1)


@dataclass(frozen=True)
class CellGrid:
    """Columns that fit side by side, with a width for each in characters."""

    columns: Sequence[TableColumn]
    rows: Sequence[Sequence[Cell]]
    widths: Sequence[int]

    @property
    def header(self) -> list[Cell]:
        """A title that is too wide has its `(95% CI)` as its interval, to go on a second line."""
        return [
            Cell(one_line(column.title))
            if display_width(column.title) < width - 1
            else Cell(one_line(column.title_parts[0]), one_line(column.title_parts[1]))
            for column, width in zip(self.columns, self.widths, strict=True)
        ]

    @cached_property
    def stacked(self) -> list[bool]:
        """For each column, whether its intervals go on a line beneath their estimates."""
        return [
            bool(column.interval)
            and any(display_width(row[i].whole) > self.widths[i] for row in self.rows)
            for i, column in enumerate(self.columns)
        ]

    @cached_property
    def page_rows(self) -> list[Sequence[Cell]]:
        """The rows, where one that might be taller than a page goes on in further rows."""
        rows: list[Sequence[Cell]] = []
        for row in self.rows:
            parts = (_instalments(cell, self.room(cell, at)) for at, cell in enumerate(row))
            rows += zip_longest(*parts, fillvalue=Cell(""))
        return rows

    @cached_property
    def is_short(self) -> bool:
        """Whether to move the whole table to the next page rather than split it."""
        lines = (
            max(
                math.ceil(display_width(cell.whole) / (self.room(cell, at) or 1))
                for at, cell in enumerate(row)
            )
            for row in self.rows
        )
        return 2 * len(self.rows) <= _SHORT_TABLE_LINES and sum(lines) <= _SHORT_TABLE_LINES

    def room(self, cell: Cell, at: int) -> int:
        """The characters on a line of this cell, after its indent."""
        return max(self.widths[at] - round(2 * cell.margin), min(self.widths[at], 8))

    def points(self, character: float) -> list[float]:
        """Each column's width on paper, with its half of the gap on either side."""
        return [round((width + GAP) * character, 2) for width in self.widths]


def _instalments(cell: Cell, width: int) -> list[Cell]:
    if 2 * len(cell.text) <= _TALLEST_ROW * width:
        return [cell]
    return [replace(cell, text=text) for text in wrap(cell.text, _TALLEST_ROW * width)]


def cells_of(table: Table) -> list[list[Cell]]:
    values = {key: table.data[key].tolist() for key in table.data.columns}
    records = (dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True))
    return [[_cell(column, record) for column in table.columns] for record in records]


def is_missing(value: Any) -> bool:
    return value is None or value is pd.NA or (pd.api.types.is_scalar(value) and value != value)


def _cell(column: TableColumn, record: Mapping[str, Any]) -> Cell:
    def number(key: str) -> Any:
        return None if is_missing(record[key]) else record[key]

    value = worded(record[column.key])
    kind: Any = column.kind
    indent = int(number(column.indent) or 0) if column.indent else 0
    if is_missing(value) or (kind == "verdict" and value == "untested"):
        return Cell(MISSING, indent=indent)
    if is_flag := pd.api.types.is_bool(value):
        value = "yes" if value else "no"
    if kind == "verdict" and value in VERDICT_MARKS:
        return Cell(f"{VERDICT_MARKS[value]} {worded(VERDICT_WORDS[value])}", finding=value)
    if is_flag or kind == "verdict":
        value = worded(VERDICT_WORDS.get(value, value))
    if kind in ("text", "rule", "verdict") or not isinstance(value, numbers.Real):
        return Cell(one_line(str(value)), indent=indent)
    floor = number(column.floor) if isinstance(column.floor, str) else column.floor
    amount: Any = value
    shown = show(amount, kind, column.digits, floor=floor)
    interval = ""
    if column.interval:
        low, high = (number(key) for key in column.interval)
        limits = format_interval(low, high, kind, column.digits)
        interval = "" if limits == MISSING else f"({limits})"
    # A spreadsheet has a format for percent, but none for per 1,000.
    amount *= 1000 if kind == "per_mille" else 1
    return Cell(shown.text, interval, amount, shown.pattern, indent)


def grids_of(table: Table, room: int) -> list[CellGrid]:
    """Cut a table into as few groups of columns as fit `room` characters, keys repeated."""
    return _grids(table, [room], paper=False)[1]


def page_grids(table: Table, em: float) -> tuple[float, list[CellGrid]]:
    """The type size in points and the groups of columns that fit across A4.

    `em` is the width of a typical character over the type size. Type shrinks a little before a
    table is cut.
    """
    rooms = [int(PAGE_WIDTH * 72 / (size * em)) - GAP for size in _TYPE_SIZES]
    choice, grids = _grids(table, rooms, paper=True)
    return _TYPE_SIZES[choice], grids


def _grids(table: Table, rooms: Sequence[int], *, paper: bool) -> tuple[int, list[CellGrid]]:
    rows = cells_of(table)
    needs = [_needs(c, [row[i] for row in rows], paper) for i, c in enumerate(table.columns)]

    def spans(rule: int) -> list[int]:
        pairs = zip(table.columns, needs, strict=True)
        return [
            GAP + (min(full, rule) if c.kind == "rule" else least) for c, (least, full) in pairs
        ]

    # Rules that wrap to half as many lines are worth smaller type, but not the smallest.
    wanted, least = spans(_COMFORTABLE_RULE), spans(_NARROWEST["rule"] + GAP)
    fitting = (
        i for i, room in enumerate(rooms) if sum(wanted if i < _ROOMY_SIZES else least) <= room
    )
    choice = next(fitting, len(rooms) - 1)
    room = rooms[choice]
    groups = [list(range(len(needs)))]
    if sum(spans(_NARROWEST["rule"])) - GAP > room:
        if table.spare:
            kept = [column for column in table.columns if column.key != table.spare[0]]
            return _grids(replace(table, columns=kept, spare=table.spare[1:]), rooms, paper=paper)
        keys = groups[0][: table.keys]
        groups = [keys.copy()]
        for index in range(len(keys), len(needs)):
            used = sum(wanted[i] for i in [*groups[-1], index]) - GAP
            if used > room and len(groups[-1]) > len(keys):
                groups.append(keys.copy())
            groups[-1].append(index)
    grids = []
    for group in filter(None, groups):
        columns = [table.columns[i] for i in group]
        widths = _share(columns, [needs[i] for i in group], room - GAP * (len(group) - 1))
        grids.append(CellGrid(columns, [[row[i] for i in group] for row in rows], widths))
    return choice, grids


def _needs(column: TableColumn, cells: Sequence[Cell], paper: bool) -> tuple[int, int]:
    """The least width that a column can wrap to, and the width at which no cell wraps."""
    title = one_line(column.title)
    # Japanese may break anywhere, but reads badly on more than two lines.
    name, limits = map(one_line, column.title_parts)
    words = (len(w) if w.isascii() else 2 * math.ceil(display_width(w) / 4) for w in name.split())
    header = min(max([*words, display_width(limits) - 2, 1]), 20)
    # On paper the header is bold.
    header += 1 + header // 10 if paper else 0
    full = max((display_width(cell.whole) + 2 * cell.indent for cell in cells), default=1)
    if column.numeric:
        parts = (display_width(part) for cell in cells for part in (cell.text, cell.interval))
        least = min(max(parts, default=1), 30)
    else:
        # Capitals and broad letters make a short word wider than its count.
        full += 2 if paper else 0
        least = min(full, _NARROWEST[column.kind])
    return max(least, header), max(full, header, min(display_width(title), 12))


def _share(
    columns: Sequence[TableColumn], needs: Sequence[tuple[int, int]], room: int
) -> list[int]:
    """Start from the least widths. Spare room goes to the most squeezed text, then to numbers."""
    widths = [least for least, _ in needs]
    while sum(widths) > room and max(widths) > 8:
        widths[widths.index(max(widths))] -= 1
    texts = [i for i, column in enumerate(columns) if not column.numeric]
    for i in texts:
        if columns[i].kind == "verdict" and room - sum(widths) > 12:
            widths[i] = min(needs[i][1], 16)
    while sum(widths) < room and (short := [i for i in texts if widths[i] < needs[i][1]]):
        widths[max(short, key=lambda i: needs[i][1] / widths[i])] += 1
    for i, (_, full) in enumerate(needs):
        if sum(widths) - widths[i] + full <= room:
            widths[i] = full
    return widths

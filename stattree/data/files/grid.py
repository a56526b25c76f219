"""A table of text cells, and how to find its header among titles and notes."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stattree.data.files.options import ReadingOptions, option
from stattree.data.limits import MAX_COLUMNS
from stattree.data.reading_log import FileLayout, shape_of
from stattree.errors import DataError

HEAD_ROWS = 200
Row = Sequence[str]

_BATCH_CELLS = 500_000
_FEWEST_RECORDS = 3
_YEAR = re.compile(r"(19|20)\d\d")
_FIGURE = re.compile(r"[^\w]*\d[\d\W]*|.?\d[\d.,]*[eE][+-]?\d+|NA|NaN")


@dataclass
class TextGrid:
    """Columns of Arrow text, null where empty, with each row's line number in the file."""

    source: str
    names: list[str]
    columns: list[pa.ChunkedArray]
    lines: NDArray[np.int64]
    skipped: Counter[str] = field(default_factory=Counter)
    short_lines: list[int] = field(default_factory=list)
    layout: FileLayout = field(default_factory=FileLayout)
    usual_decimal: str | None = None
    # The columns of a sheet that hold true numbers, which were written out with a point.
    native: set[int] = field(default_factory=set)

    def __len__(self) -> int:
        return len(self.lines)

    def row(self, position: int) -> list[str]:
        return [(column[position].as_py() or "").strip() for column in self.columns]

    def place(self, position: int) -> str:
        return f"row {position + 1} (line {self.lines[position]} of {self.source})"

    def drop(self, positions: Sequence[int] | NDArray[np.intp], reason: str) -> None:
        if len(positions):
            keep = np.ones(len(self), dtype=bool)
            keep[positions] = False
            mask = pa.array(keep)
            for index, column in enumerate(self.columns):
                self.columns[index] = column.filter(mask)
            if reason != "empty":
                self.layout.dropped_lines += self.lines[~keep].tolist()
            self.lines = self.lines[keep]
            self.skipped[reason] += len(positions)


def flags(mask: pa.Array, gap: bool = False) -> NDArray[np.bool_]:
    """Arrow's true, false and null as a NumPy mask."""
    return np.asarray(pc.fill_null(mask, gap), dtype=bool)


def is_figure(cell: str) -> bool:
    """Whether a cell looks like a number or a date rather than a name."""
    return _FIGURE.fullmatch(cell.strip()) is not None


def filled(row: Row) -> list[int]:
    return [index for index, cell in enumerate(row) if cell.strip()]


def figure_columns(rows: Sequence[Row]) -> set[int]:
    """The columns in which most of these rows' values are figures."""
    votes: dict[int, int] = {}
    for row in rows:
        for index in filled(row):
            votes[index] = votes.get(index, 0) + (1 if is_figure(row[index]) else -1)
    return {index for index, vote in votes.items() if vote > 0}


def start_grid(
    head: Sequence[Row], source: str, options: ReadingOptions, *, may_name_rows: bool = False
) -> tuple[TextGrid, int]:
    """An empty grid with the column names, and the number of rows up to and with the header."""
    if max(map(len, head), default=0) > MAX_COLUMNS:
        raise DataError(f"{source} has more than {MAX_COLUMNS:,} columns, which is the limit.")
    used = [position for position, row in enumerate(head) if position >= (options.skip or 0)]
    used = [position for position in used if any(map(str.strip, head[position]))]
    if not used:
        raise DataError(f"{source} holds no table.")
    header = used[0] if options.skip is not None else _find_header(head, used)
    if options.header is False and options.skip is None:
        wide = _wide_rows(head, used)
        header = next((p for p in wide if len(head[p]) > 1), wide[0])
    names = list(head[header])
    body = [head[position] for position in used if position > header and head[position][1:]]
    has_header = not _is_record(names, body) if options.header is None else options.header
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(names)
    if not has_header:
        names = [f"V{index + 1}" for index in range(max(width, len(names)))]  # As R names them.
    elif may_name_rows and width == len(names) + 1 and _starts_with_row_names(body):
        names.insert(0, "")
    while len(names) > width and not names[-1].strip():
        names.pop()
    empty = header - used.index(header) - (options.skip or 0)
    skipped = +Counter({"above the header": header - empty, "empty": empty})
    layout = FileLayout(header_line=header + has_header, has_header=has_header)
    if options.header is None and not has_header:
        layout.guessed.append("header")
    return TextGrid(source, names, [], np.arange(0), skipped, layout=layout), layout.header_line


def _is_record(first: Row, body: Sequence[Row]) -> bool:
    """Whether the row that should name the columns looks like those below it."""
    body = [row for row in body if len(row) == len(first) and list(row) != list(first)]
    if len(body) < _FEWEST_RECORDS:
        return False
    figures = figure_columns(body)
    heads = {index: first[index].strip() for index in sorted(figures) if is_figure(first[index])}
    if any(re.search(r"[^\W\d]", first[index]) for index in figures - heads.keys()):
        return False
    votes = len(heads)
    if _are_numbered(heads, body):
        votes = -votes
    for index in set(filled(first)) - figures:
        cells = [row[index].strip() for row in body]
        if 2 * len(set(cells)) <= len(cells):
            votes += 1 if first[index].strip() in cells else -1
        elif len(shapes := set(map(shape_of, cells))) == 1 and shape_of(first[index]) not in shapes:
            return False  # A word above codes such as P001.
    return votes > 0


def _are_numbered(heads: dict[int, str], body: Sequence[Row]) -> bool:
    """Whether figures are names: rising years or ages, or unlike all below them."""
    shapes = {index: {_digits_shape(row[index]) for row in body} for index in heads}
    if 2 * sum(_digits_shape(heads[index]) not in shapes[index] for index in heads) > len(heads):
        return True

    def rises(cells: list[str]) -> bool:
        whole = [int(cell) for cell in cells if cell.strip().isdecimal() and len(cell) < 10]
        return len(whole) == len(cells) > 1 and all(a < b for a, b in pairwise(whole))

    cells = list(heads.values())
    starts_as_names = len(cells) > 2 or cells == ["0", "1"] or all(map(_YEAR.fullmatch, cells))
    rising_below = sum(rises([row[index] for index in heads]) for row in body)
    is_even = rises(cells) and len({int(b) - int(a) for a, b in pairwise(cells)}) == 1
    is_rare = len(body) >= 10 and 20 * rising_below < len(body)
    return starts_as_names and (is_even or (rises(cells) and is_rare))


def _digits_shape(cell: str) -> str:
    return "year" if _YEAR.fullmatch(cell.strip()) else shape_of(cell)


def _starts_with_row_names(body: Sequence[Row]) -> bool:
    """R's `write.table()` gives row names no place in the header."""
    firsts = [row[0] for row in body]
    is_distinct = len(set(firsts)) == len(firsts)
    return is_distinct and all(row[-1].strip() for row in body)


def _wide_rows(head: Sequence[Row], used: list[int]) -> list[int]:
    """The rows that are too full to be titles."""
    width = max(len(filled(head[position])) for position in used[len(used) // 2 :][:20])
    return [position for position in used if 2 * len(filled(head[position])) >= width]


def _find_header(head: Sequence[Row], used: list[int]) -> int:
    """Of the rows above the first figures, the one that names most columns."""
    sample = [head[position] for position in used[len(used) // 2 :][:20]]
    width = max(len(filled(row)) for row in sample)
    figures = figure_columns(sample)

    def is_data(position: int) -> bool:
        row = head[position]
        cells = [is_figure(row[index]) for index in filled(row) if index in figures]
        return 2 * sum(cells) >= len(cells) > 0

    wide = _wide_rows(head, used)
    above = []
    for position, following in pairwise(wide):
        if not is_data(position):
            above.append(position)
        elif is_data(following):
            break
    if not figures or not above:
        full = (p for p in wide if len(head[p]) >= width and 2 * len(filled(head[p])) > width)
        return next(full)

    def merit(position: int) -> tuple[int, int, int]:
        names = {cell.strip() for cell in head[position][1:]} - {""}
        empty_rows_above = position - used.index(position)
        return len(names), empty_rows_above, -position

    return max(above, key=merit)


def fill_grid(grid: TextGrid, rows: Iterable[Row], start: int, options: ReadingOptions) -> None:
    """Add the rows that follow the header, a batch at a time so that memory stays low."""
    width = len(grid.names)
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    remaining, line = iter(rows), start
    unwanted = set(options.drop_lines or ())
    while batch := list(islice(remaining, _BATCH_CELLS // width)):
        for position, row in enumerate(batch):
            line += 1
            if len(row) == width:
                continue
            if len(row) < width:
                grid.short_lines.append(line)
            elif filled(row[width:]) and line not in unwanted:
                raise DataError(
                    f"Line {line} of {grid.source} has {len(row)} fields, but the header on line "
                    f"{start} has {width}. Put quotes around any value that holds the separator, "
                    f"or leave the line out with {option('drop_lines', [line])}. If the header is "
                    "elsewhere or the separator is another, give skip (--skip) or sep (--sep)."
                )
            batch[position] = [*row, *[""] * width][:width]
        for chunk, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            texts = pa.array(cells, pa.string())
            chunk.append(pc.if_else(pc.equal(texts, ""), None, texts))
    grid.columns = [pa.chunked_array(chunk, pa.string()) for chunk in chunks]
    grid.lines = np.arange(start + 1, line + 1)

"""What reading did to a file, and which of its columns still need a decision."""

import json
import re
import zlib
from collections import deque
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stattree.errors import DataError

_KEY = "stattree.reading"
_CELLS_TO_RECOGNISE = 200
_COLUMNS_TO_RECOGNISE = 10

DURATION, SINGLE = "duration", "single precision"
FileFormat = Literal["", "text", "excel", "parquet", "r", "sas", "spss", "stata", "warehouse"]


@dataclass(frozen=True)
class Ambiguity:
    """Why a column is unsettled, and how to tell that it has not been dealt with since.

    A column with a `twin` shares its header with that one. Any other was left as text, and
    `shapes` holds the look of its cells.
    """

    message: str
    shapes: list[str] = field(default_factory=list)
    twin: str | None = None


@dataclass
class FileLayout:
    """Where the table is in its file and how it is written, so that another program can read it.

    Lines count from 1, and a line is a whole record. The data starts after `header_line`, which
    holds the names only if the file `has_header`. `dropped_lines` are those below it that are
    neither data nor empty. `positions` count from 0. `forms` has the decimal mark of a column of
    numbers, DURATION, SINGLE, or the strptime format of a column of dates. `merged_cells` has the
    top, left, bottom and right of each range that was filled, counted from 1.
    A SAS file `is_transport` if it is an .xpt file. `guessed` names the options that the user
    should confirm.
    """

    format: FileFormat = ""
    encoding: str = ""
    sep: str = ""
    sheet: str = ""
    header_line: int = 1
    dropped_lines: list[int] = field(default_factory=list)
    positions: dict[str, int] = field(default_factory=dict)
    forms: dict[str, str] = field(default_factory=dict)
    has_header: bool = True
    is_transport: bool = False
    other_sheets: list[str] = field(default_factory=list)
    merged_cells: list[list[int]] = field(default_factory=list)
    guessed: list[Literal["encoding", "header"]] = field(default_factory=list)


@dataclass(frozen=True)
class ReadingLog:
    """The reconciliation of a table with its file.

    `rows_read` counts the rows of the table as it was returned, and `skipped` the file's other
    rows by reason. `merged` leads from column to spelling to the level that replaced it, `gaps`
    from column to a word or code that was read as a gap to its count, and `labels` from column to
    stored code to its label. `zeros` counts each column's dashes that were read as 0, and `zones`
    has the clock of a column whose file names none. `unreadable` lists the columns left out.

    If the table no longer holds its file's rows, `current_log` moves `source` to `former_source`.
    """

    source: str = ""
    rows_read: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    merged: dict[str, dict[str, str]] = field(default_factory=dict)
    gaps: dict[str, dict[str, int]] = field(default_factory=dict)
    unsettled: dict[str, Ambiguity] = field(default_factory=dict)
    layout: FileLayout = field(default_factory=FileLayout)
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
    zeros: dict[str, int] = field(default_factory=dict)
    zones: dict[str, str] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)
    checksums: dict[str, int] = field(default_factory=dict)
    former_source: str = ""

    def attach(self, frame: pd.DataFrame) -> None:
        """Make this the log of a frame that has just been read."""
        checksums = {str(name): _checksum(column) for name, column in frame.items()}
        # pandas deep-copies and compares attrs at every step, and writes them to Parquet as JSON.
        fields = asdict(replace(self, checksums=checksums))
        frame.attrs[_KEY] = json.dumps(fields, ensure_ascii=False)
        _remember(self, frame)


# merge() and concat() drop a frame's attrs, so the latest unsettled columns are also known by their
# names and cells.
_recent: deque[tuple[str, pa.Array, Ambiguity]] = deque(maxlen=100)


def _remember(log: ReadingLog, frame: pd.DataFrame) -> None:
    superseded = [entry for entry in _recent if entry[0] in log.types]
    for entry in superseded:
        if entry[0] not in log.unsettled and _is_among(frame[entry[0]], entry[1]):
            _recent.remove(entry)
    for name, ambiguity in log.unsettled.items():
        if not ambiguity.twin:
            _recent.append((name, _arrow_text(frame[name]).unique(), ambiguity))


def reading_log(frame: pd.DataFrame) -> ReadingLog:
    """What `read_table` did. Any other DataFrame has an empty log, whose `source` is ""."""
    return _parse(frame.attrs.get(_KEY, "{}"))


@lru_cache(maxsize=8)
def _parse(text: str) -> ReadingLog:
    fields = json.loads(text)
    unsettled = {name: Ambiguity(**entry) for name, entry in fields.pop("unsettled", {}).items()}
    layout = FileLayout(**fields.pop("layout", {}))
    return ReadingLog(**fields, unsettled=unsettled, layout=layout)


def current_log(frame: pd.DataFrame, column_names: Iterable[str]) -> ReadingLog:
    """The log, less whatever is no longer true of the frame and of these columns.

    A frame that was filtered, sorted or added to has no `source`, only a `former_source`. A column
    that was edited or replaced has no entry in `types`, so nobody looks for it in the file.
    """
    log = reading_log(frame)
    if not log.source:
        return log
    present = [name for name in log.checksums if name in frame.columns]
    tried = {*present[:_COLUMNS_TO_RECOGNISE], *(set(column_names) & set(present))}
    intact: set[str] = set()
    if len(frame) == log.rows_read and frame.columns.is_unique:
        intact = {name for name in tried if _checksum(frame[name]) == log.checksums[name]}
    if not intact or 2 * len(intact) < len(tried):
        layout = FileLayout(encoding=log.layout.encoding, guessed=log.layout.guessed)
        return ReadingLog(
            rows_read=log.rows_read, merged=log.merged, layout=layout, former_source=log.source
        )
    edited = tried - intact
    return replace(log, types={name: log.types[name] for name in log.types.keys() - edited})


def _checksum(column: "pd.Series[Any]") -> int:
    if isinstance(column.dtype, pd.StringDtype):
        checksum, cells = 0, _arrow_text(column)
        for chunk in filter(len, cells.chunks):
            _, offsets, text = chunk.buffers()
            ends = np.frombuffer(offsets, np.int64, len(chunk) + 1, 8 * chunk.offset)
            checksum = zlib.crc32(memoryview(text or b"")[ends[0] : ends[-1]], checksum)
        return checksum ^ zlib.crc32(np.packbits(np.asarray(cells.is_null())).data)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return zlib.crc32(np.ascontiguousarray(column.to_numpy()).view(np.uint8).data)
    try:
        hashes = pd.util.hash_pandas_object(column, index=False)
    except (TypeError, ValueError, NotImplementedError):  # Lists in cells, which no model can use.
        return 0
    return zlib.crc32(hashes.to_numpy().data)


def _arrow_text(column: "pd.Series[Any]") -> pa.ChunkedArray:
    cells = pa.array(column, from_pandas=True)
    return (cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])).cast(
        pa.large_string()
    )


def shape_of(cell: str) -> str:
    """A cell with each run of digits reduced to one."""
    return re.sub(r"\d+", "9", cell.strip())


def require_settled(frame: pd.DataFrame, column_names: Iterable[str]) -> None:
    """Refuse to use a column that could be read in two ways and has not been replaced since."""
    log = reading_log(frame)
    if not (log.unsettled or _recent):
        return
    renamed = [entry for name, entry in log.unsettled.items() if name not in frame.columns]
    messages = []
    for name in column_names:
        if name not in frame.columns or (name in log.types and name not in log.unsettled):
            continue
        if name in log.unsettled:
            suspects = [log.unsettled[name]]
        else:
            suspects = [entry for entry in renamed if not entry.twin] or [
                entry
                for known, cells, entry in _recent
                if name in (known, f"{known}_x", f"{known}_y") and _is_among(frame[name], cells)
            ][-1:]
        messages += [entry.message for entry in suspects if _remains(entry, frame, name)]
    if messages:
        raise DataError("\n".join(dict.fromkeys(messages)))


def _first_cells(column: Any) -> list[str]:
    """The start of a column of text. Any other column has none."""
    if not isinstance(column, pd.Series) or not isinstance(column.dtype, pd.StringDtype):
        return []
    return list(column.dropna().head(_CELLS_TO_RECOGNISE))


def _is_among(column: Any, cells: pa.Array) -> bool:
    first = _first_cells(column)
    return bool(first and pc.all(pc.is_in(pa.array(first, cells.type), cells)).as_py())


def _remains(ambiguity: Ambiguity, frame: pd.DataFrame, name: str) -> bool:
    if ambiguity.twin is not None:
        return ambiguity.twin in frame.columns
    return any(shape_of(cell) in ambiguity.shapes for cell in _first_cells(frame[name]))

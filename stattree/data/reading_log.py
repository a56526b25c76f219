"""What reading did to a file, and which of its columns still need a decision."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Literal

import pandas as pd

from stattree.errors import DataError

_KEY = "stattree.reading"
_CELLS_TO_RECOGNISE = 200


@dataclass(frozen=True)
class Doubt:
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

    Lines count from 1, and a line is a whole record. `dropped_lines` are those below the header
    that are neither data nor empty. `positions` count from 0. `forms` has the decimal mark of a
    column of numbers, or the strptime format of a column of dates ("" where there is none).
    """

    format: Literal["", "text", "excel", "parquet", "r", "warehouse"] = ""
    encoding: str = ""
    sep: str = ""
    sheet: str = ""
    header_line: int = 1
    dropped_lines: list[int] = field(default_factory=list)
    positions: dict[str, int] = field(default_factory=dict)
    forms: dict[str, str] = field(default_factory=dict)


Layout = FileLayout


@dataclass(frozen=True)
class ReadingLog:
    """The reconciliation of a table with its file.

    `rows_read` counts the rows of the table as it was returned, and `skipped` the file's other
    rows by reason. `merged` leads from column to spelling to the level that replaced it, and
    `gaps` from column to a word that was read as a gap to its count.
    """

    source: str = ""
    rows_read: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    merged: dict[str, dict[str, str]] = field(default_factory=dict)
    gaps: dict[str, dict[str, int]] = field(default_factory=dict)
    unsettled: dict[str, Doubt] = field(default_factory=dict)
    layout: FileLayout = field(default_factory=FileLayout)

    def attach(self, frame: pd.DataFrame) -> None:
        # pandas deep-copies and compares attrs at every step, and writes them to Parquet as JSON.
        frame.attrs[_KEY] = json.dumps(asdict(self), ensure_ascii=False)


def reading_log(frame: pd.DataFrame) -> ReadingLog:
    """What `read_table` did. Any other DataFrame has an empty log, whose `source` is ""."""
    return _parse(frame.attrs.get(_KEY, "{}"))


@lru_cache(maxsize=8)
def _parse(text: str) -> ReadingLog:
    fields = json.loads(text)
    doubts = {name: Doubt(**doubt) for name, doubt in fields.pop("unsettled", {}).items()}
    layout = FileLayout(**fields.pop("layout", {}))
    return ReadingLog(**fields, unsettled=doubts, layout=layout)


def shape_of(cell: str) -> str:
    """A cell with each run of digits reduced to one."""
    return re.sub(r"\d+", "9", cell.strip())


def require_settled(frame: pd.DataFrame, column_names: Iterable[str]) -> None:
    """Refuse to use a column that could be read in two ways and has not been replaced since."""
    if _KEY not in frame.attrs:
        return
    log = reading_log(frame)
    if not log.unsettled:
        return
    renamed = [doubt for name, doubt in log.unsettled.items() if name not in frame.columns]
    messages = []
    for name in column_names:
        if name in log.unsettled:
            doubts = [log.unsettled[name]]
        else:
            doubts = [] if name in log.types else [doubt for doubt in renamed if not doubt.twin]
        messages += [doubt.message for doubt in doubts if _remains(doubt, frame, name)]
    if messages:
        raise DataError("\n".join(dict.fromkeys(messages)))


def _remains(doubt: Doubt, frame: pd.DataFrame, name: str) -> bool:
    if name not in frame.columns:
        return False
    if doubt.twin is not None:
        return doubt.twin in frame.columns
    column = frame[name]
    if not isinstance(column, pd.Series) or not isinstance(column.dtype, pd.StringDtype):
        return False
    cells = column.dropna().head(_CELLS_TO_RECOGNISE)
    return any(shape_of(cell) in doubt.shapes for cell in cells)

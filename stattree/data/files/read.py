"""Tables from files and from other libraries."""

import os
import warnings
from collections.abc import Collection, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from stattree.data.files.arrow_tables import from_arrow, read_parquet
from stattree.data.files.delimited import read_delimited
from stattree.data.files.options import ReadingOptions, option
from stattree.data.files.r_files import is_r_file, parse_with_guess
from stattree.data.files.r_tables import to_table
from stattree.data.files.sources import load, name_of
from stattree.data.files.statistical import read_statistical, statistical_format
from stattree.data.files.stored import StoredTable
from stattree.data.files.tables import from_grid, from_stored
from stattree.data.files.workbooks import read_workbook
from stattree.data.reading_log import FileFormat, FileLayout, reading_log
from stattree.data.reading_notes import reading_warnings
from stattree.errors import DataError

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class ReadingWarning(UserWarning):
    """Reading guessed the encoding or the lack of a header, or had to leave a column out."""


class UnsettledColumnWarning(ReadingWarning):
    """A column could be read in two ways. It stays text, and an analysis that uses it stops."""


def read_table(
    source: Any,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    factors: Collection[str] | None = None,
    numbers: Collection[str] | None = None,
    missing: Collection[str] | None = None,
    columns: Collection[str] | None = None,
    header: bool | None = None,
    skip: int | None = None,
    drop_lines: Collection[int] | None = None,
    totals: Literal["drop", "keep"] | None = None,
    repeated: Literal["first", "last", "all"] | None = None,
    exact_levels: bool | Collection[str] = False,
) -> pd.DataFrame:
    """Read a CSV, Excel, Parquet, R, SAS, SPSS or Stata file, as people save them.

    A column that could be read in two ways stays text, with a warning that names the option to
    give. An analysis that uses it stops with the same message. An option that the file's format
    would ignore is refused.

    Parameters
    ----------
    source
        A path, an open file, "-" for standard input, or a table in memory.
    sheet
        A sheet's name or position from 1, or a data frame's name in an R workspace.
    encoding
        The text encoding, such as "cp932".
    sep
        The field separator, such as ";" or "tab".
    decimal
        "." or ",", for numbers such as 1,234 that do not show their decimal mark.
    dayfirst
        Whether 03/04/2026 is 3 April.
    factors
        Columns to read as categories, such as number codes.
    numbers
        Columns to read as numbers, despite leading zeros, infinite values or value labels. A lone
        dash in them is 0.
    missing
        More words that mean a gap, in any column. An empty list makes "NA" a level.
    columns
        The only columns to keep.
    header
        Whether a row names the columns. Without one they are V1, V2 and so on, as in R. By default
        there is one, unless the first row looks like data.
    skip
        The number of lines above the header.
    drop_lines
        Lines of the file to leave out, counted from 1.
    totals
        Whether to "drop" or "keep" what looks like a totals row.
    repeated
        Which of the columns that share a name to keep: "first", "last" or "all".
    exact_levels
        Keep every spelling of a level, and the codes of labelled columns, as R does. Columns that
        are listed here also stay text whatever they hold.

    Returns
    -------
    pandas.DataFrame
        The typed columns. `stattree.data.reading_log.reading_log` tells what reading did.

    Examples
    --------
    >>> import io
    >>> import stattree as st
    >>> text = "policy;premium\\n007;1.234,50 €\\n012;980,00 €\\n"
    >>> st.read_table(io.StringIO(text)).to_dict("list")
    {'policy': ['007', '012'], 'premium': [1234.5, 980.0]}
    """
    keywords = dict(locals())
    frame = _read(keywords.pop("source"), ReadingOptions(**keywords))
    log = reading_log(frame)
    for message in reading_warnings(log):
        warnings.warn(message, ReadingWarning, stacklevel=2)
    for message in dict.fromkeys(ambiguity.message for ambiguity in log.unsettled.values()):
        warnings.warn(message, UnsettledColumnWarning, stacklevel=2)
    return frame


def as_frame(data: Any, **keywords: Any) -> pd.DataFrame:
    """A table in memory as it is, or a file read with the keywords of `read_table`.

    An unsettled column gets no warning here, since the analysis stops if it uses one.
    """
    options = ReadingOptions.of(keywords)
    given = {name for name, value in keywords.items() if value is not None}
    if not _is_file(data) and given <= {"exact_levels"}:
        return _from_memory(data)
    frame = _read(data, options)
    for message in reading_warnings(reading_log(frame)):
        warnings.warn(message, ReadingWarning, stacklevel=1)
    return frame


def _is_file(data: Any) -> bool:
    if isinstance(data, pd.DataFrame):
        return False
    return isinstance(data, str | os.PathLike) or hasattr(type(data), "read")


def _from_memory(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    is_polars = type(data).__module__.startswith("polars.")
    if is_polars and hasattr(data, "collect"):
        data = data.collect()
    try:
        if isinstance(data, np.ndarray) and data.ndim == 2:  # Named as scikit-learn names them.
            return pd.DataFrame(data).add_prefix("x")
        if isinstance(data, Mapping):
            return pd.DataFrame(dict(data))
        if hasattr(data, "__arrow_c_stream__"):
            return from_arrow(pa.table(data), keeps_order=not is_polars)
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise DataError(f"The data does not form a table: {error}.") from error
    raise DataError(
        "The data must be a path, a pandas or Polars DataFrame, an Arrow table or a dict of "
        f"columns, not {type(data).__name__}."
    )


def _format_of(content: bytes) -> FileFormat:
    if content.startswith(b"PAR1"):
        return "parquet"
    if content.startswith(_WORKBOOK_STARTS):
        return "excel"
    return "r" if is_r_file(content) else statistical_format(content) or "text"


def _read(source: Any, options: ReadingOptions) -> pd.DataFrame:
    if not _is_file(source):
        options.refuse_idle("", "the data")
        return from_stored(StoredTable(_from_memory(source)), options)
    name, content = name_of(source), load(source)
    format = _format_of(content)
    options.refuse_idle(format, name)
    if format in ("text", "excel"):
        grid = (read_delimited if format == "text" else read_workbook)(content, name, options)
        del content
        return from_grid(grid, options)
    if format == "parquet":
        table = StoredTable(read_parquet(content, name), name, FileLayout(format))
    elif format == "r":
        table = _read_r_frame(content, name, options)
    else:
        table = read_statistical(content, name, options.encoding)
    return from_stored(table, options)


def _read_r_frame(content: bytes, name: str, options: ReadingOptions) -> StoredTable:
    objects, guess = parse_with_guess(content, name, options.encoding)
    tables = {key: value for key, value in objects.items() if "data.frame" in value.classes}
    if not tables:
        raise DataError(f"{name} holds no data frame.")
    if "" in tables and options.sheet is not None:
        raise DataError(
            f"{option('sheet', options.sheet)} has no effect, because {name} holds one data frame "
            "with no name. Leave it out."
        )
    chosen = next(iter(tables)) if options.sheet is None and len(tables) == 1 else options.sheet
    if not isinstance(chosen, str) or chosen not in tables:
        raise DataError(
            f"{name} holds the data frames {', '.join(map(repr, tables))}. "
            f"Choose one, as in {option('sheet', next(iter(tables)))}."
        )
    table = to_table(tables[chosen])
    table.source = f"{name}, data frame {chosen}" if chosen else name
    table.layout = FileLayout("r", guess, sheet=chosen, guessed=["encoding"] if guess else [])
    return table

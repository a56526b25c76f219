"""Tables from files and from other libraries."""

import os
import warnings
from collections.abc import Collection, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from stattree.data.files.options import ReadingOptions, option
from stattree.data.files.sources import load, name_of
from stattree.data.reading_log import FileLayout, reading_log
from stattree.errors import DataError

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class UnsettledColumnWarning(UserWarning):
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
    skip: int | None = None,
    drop_lines: Collection[int] | None = None,
    totals: Literal["drop", "keep"] | None = None,
    repeated: Literal["first", "last", "all"] | None = None,
    exact_levels: bool | Collection[str] = False,
) -> pd.DataFrame:
    """Read a CSV, Excel, Parquet or R file, as people save them, into typed columns.

    A column that could be read in two ways stays text, with a warning that names the option to
    give. An analysis that uses it stops with the same message.

    Args:
        source: A path, an open file, "-" for standard input, or a table in memory.
        sheet: A sheet's name or position from 1, or a data frame's name in an R workspace.
        encoding: The text encoding, such as "cp932".
        sep: The field separator, such as ";" or "tab".
        decimal: "." or ",", for numbers such as 1,234 that do not show their decimal mark.
        dayfirst: Whether 03/04/2026 is 3 April.
        factors: Columns to read as categories, such as number codes.
        numbers: Columns to read as numbers, despite leading zeros or infinite values.
        missing: More words that mean a gap, in any column. An empty list makes "NA" a level.
        columns: The only columns to keep.
        skip: The number of lines above the header.
        drop_lines: Lines of the file to leave out, counted from 1.
        totals: Whether to "drop" or "keep" what looks like a totals row.
        repeated: Which of the columns that share a name to keep: "first", "last" or "all".
        exact_levels: Keep every spelling of a level, as R does. Columns that are listed here
            also stay text whatever they hold.
    """
    keywords = dict(locals())
    frame = _read(keywords.pop("source"), ReadingOptions(**keywords))
    for message in dict.fromkeys(doubt.message for doubt in reading_log(frame).unsettled.values()):
        warnings.warn(message, UnsettledColumnWarning, stacklevel=2)
    return frame


def as_frame(data: Any, **keywords: Any) -> pd.DataFrame:
    """A table in memory as it is, or a file read quietly with the keywords of `read_table`."""
    if _is_file(data) or keywords.get("factors"):
        return _read(data, ReadingOptions(**keywords))
    return _from_memory(data)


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
            return _from_arrow(pa.table(data), keeps_order=not is_polars)
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise DataError(f"The data does not form a table: {error}.") from error
    raise DataError(
        "The data must be a path, a pandas or Polars DataFrame, an Arrow table or a dict of "
        f"columns, not {type(data).__name__}."
    )


def _from_arrow(table: pa.Table, *, keeps_order: bool = True) -> pd.DataFrame:
    for index, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):
            # A Polars Categorical's levels are in the order in which they were first seen.
            is_text = not (keeps_order or field.type.ordered)
            kind = field.type.value_type
            kind = pa.large_string() if pa.types.is_string_view(kind) else kind
            column = table.column(index).cast(pa.dictionary(pa.int32(), kind, field.type.ordered))
            table = table.set_column(index, field.name, column.cast(kind) if is_text else column)
    frame: pd.DataFrame = table.to_pandas(date_as_object=False)
    return frame


def _read(source: Any, options: ReadingOptions) -> pd.DataFrame:
    from stattree.data.files.delimited import read_delimited
    from stattree.data.files.r_files import is_r_file
    from stattree.data.files.tables import from_grid, from_typed

    if not _is_file(source):
        return from_typed(_from_memory(source), "the data", FileLayout(), options)
    name, content = name_of(source), load(source)
    if content.startswith(b"PAR1"):
        return from_typed(_read_parquet(content, name), name, FileLayout("parquet"), options)
    if is_r_file(content):
        return from_typed(*_read_r_frame(content, name, options), options)
    if content.startswith(_WORKBOOK_STARTS):
        from stattree.data.files.workbooks import read_workbook

        return from_grid(read_workbook(content, name, options), options)
    grid = read_delimited(content, name, options)
    del content
    return from_grid(grid, options)


def _read_parquet(content: bytes, name: str) -> pd.DataFrame:
    import pyarrow.parquet

    try:
        return _from_arrow(pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read())
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"{name} is damaged or cut short: {error}") from error


def _read_r_frame(
    content: bytes, name: str, options: ReadingOptions
) -> tuple[pd.DataFrame, str, FileLayout]:
    from stattree.data.files.r_files import parse_r_file, to_frame

    objects = parse_r_file(content, name, options.encoding)
    tables = {key: value for key, value in objects.items() if "data.frame" in value.classes}
    if not tables:
        raise DataError(f"{name} holds no data frame.")
    chosen = next(iter(tables)) if options.sheet is None and len(tables) == 1 else options.sheet
    if not isinstance(chosen, str) or chosen not in tables:
        raise DataError(
            f"{name} holds the data frames {', '.join(map(repr, tables))}. "
            f"Choose one, as in {option('sheet', next(iter(tables)))}."
        )
    source = f"{name}, data frame {chosen}" if chosen else name
    return to_frame(tables[chosen]), source, FileLayout("r", sheet=chosen)

"""A DataFrame and its reading log, from a grid of text or from a table that has types."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stattree.data.files.columns import ColumnReader, TypedColumn
from stattree.data.files.grid import TextGrid
from stattree.data.files.non_data_rows import drop_margins
from stattree.data.files.options import ReadingOptions, option
from stattree.data.files.stored import Codebook, StoredTable, code_label
from stattree.data.formulas.evaluation import match_name, unknown_column
from stattree.data.labels import label_of
from stattree.data.limits import MAX_COLUMNS
from stattree.data.reading_log import DURATION, SINGLE, Ambiguity, ReadingLog
from stattree.data.vectors import TEXT, as_factor, describe_kind, from_series, labelled, to_series
from stattree.errors import DataError

_LONG_TABLE = 50_000
_CELLS_TO_DESCRIBE = 10_000
# What pandas, readr and R call a column of row names when a file is read and saved again.
_RESAVED_ROW_NAMES = ("Unnamed: 0", "...1", "X", "rownames")


def from_grid(grid: TextGrid, options: ReadingOptions) -> pd.DataFrame:
    drop_margins(grid, options)
    headers = {
        index: " ".join(unicodedata.normalize("NFC", name).split())
        for index, name in enumerate(grid.names)
        if name.strip() or not pc.all(pc.utf8_is_space(grid.columns[index]), min_count=0).as_py()
    }
    log = ReadingLog(grid.source, len(grid), dict(grid.skipped), layout=grid.layout)
    first = min(headers)
    if len(headers) > 1 and _holds_row_names(headers[first], grid.columns[first]):
        if options.is_exact:
            headers[first] = headers[first] or "X"  # An R model can have been fitted on them.
        else:
            log.types[headers.pop(first) or f"column_{first + 1}"] = "row names, left out"
    headers = {index: name or f"column_{index + 1}" for index, name in headers.items()}
    names, options = _settle_names(
        headers, lambda a, b: grid.columns[a].equals(grid.columns[b]), options, log
    )

    def study(index: int) -> ColumnReader:
        column, grid.columns[index] = grid.columns[index], None  # Its text is freed once read.
        own = replace(options, decimal=".") if index in grid.native else options
        return ColumnReader(names[index], column, own, grid.place)

    # Arrow releases the interpreter, so long columns are studied side by side.
    with ThreadPoolExecutor(pa.cpu_count() if len(grid) > _LONG_TABLE else 1) as pool:
        readers = dict(zip(names.values(), pool.map(study, names), strict=True))
    # A sheet's own numbers say nothing about how its text cells were typed.
    witnesses = [readers[name] for index, name in names.items() if index not in grid.native]
    proven = {reader.proves for reader in witnesses if reader.proves}
    columns = {
        name: readers.pop(name).finish(proven, grid.usual_decimal) for name in names.values()
    }
    return _assemble(columns, options, log)


def from_stored(table: StoredTable, options: ReadingOptions) -> pd.DataFrame:
    """Types and factor order stay. Text is studied as in a CSV file."""
    frame = table.frame
    if frame.shape[1] > MAX_COLUMNS:
        raise DataError(f"{table.source} has more than {MAX_COLUMNS:,} columns, the limit.")
    # An index that has a name is data, unless a column has the same name.
    kept = [name for name in frame.index.names if name and name not in frame.columns]
    frame = (frame.reset_index(kept) if kept else frame).reset_index(drop=True)
    log = ReadingLog(table.source, len(frame), layout=table.layout, zones=table.zones)
    headers = dict(enumerate(map(str, frame.columns)))
    if not options.columns:
        log.unreadable.extend(table.unreadable)
    names, options = _settle_names(
        headers, lambda a, b: frame.iloc[:, a].equals(frame.iloc[:, b]), options, log
    )
    columns, readers = {}, {}
    for index, name in names.items():
        column = frame.iloc[:, index]
        if codebook := table.codebooks.get(headers[index]):
            columns[name] = _decoded(name, column, codebook, options)
        elif (cells := _text_cells(column, name in (options.numbers or ()))) is not None:
            readers[name] = ColumnReader(
                name, cells, options, lambda row: f"row {row + 1}", is_declared_text=True
            )
        else:
            columns[name] = _without_gaps(column, options)
    proven = {reader.proves for reader in readers.values() if reader.proves}
    columns |= {name: reader.finish(proven, ".") for name, reader in readers.items()}
    return _assemble({name: columns[name] for name in names.values()}, options, log)


def _text_cells(column: "pd.Series[Any]", must_be_numbers: bool) -> pa.ChunkedArray | None:
    """A column of text, whichever dtype this version of pandas holds it in."""
    if must_be_numbers and isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.rename_categories(label_of).astype(object)
    if column.dtype.kind not in "OU" or isinstance(column.dtype, pd.CategoricalDtype):
        return None
    if not len(column) or pd.api.types.infer_dtype(column, skipna=True) != "string":
        return None
    return pa.table({"cells": column.astype(TEXT)}).column(0)


def _decoded(
    name: str, column: "pd.Series[Any]", codebook: Codebook, options: ReadingOptions
) -> TypedColumn:
    """A labelled column, with its user-missing codes as gaps and its labels as levels."""
    is_gap = codebook.is_gap(column)
    typed = _without_gaps(column.mask(is_gap), options)
    typed.gaps |= Counter(map(code_label, column[is_gap].tolist()))
    codes = sorted(typed.values.dropna().unique().tolist())
    keeps_codes = options.is_exact or name in (options.numbers or ())
    if name in (options.factors or ()) or (codebook.covers(codes) and not keeps_codes):
        labels = [codebook.labels.get(code, code_label(code)) for code in codes]
        factor = labelled("factor", pd.Index(codes).get_indexer(pd.Index(typed.values)), labels)
        typed.values = to_series(factor, column.index)
        typed.labels = dict(zip(map(code_label, codes), labels, strict=True))
    return typed


def _without_gaps(column: "pd.Series[Any]", options: ReadingOptions) -> TypedColumn:
    """Apply `missing` to a typed column, in which a code such as -999 may stand for a gap."""
    if not options.missing:
        return TypedColumn(column)
    labels = column.astype(str).str.removesuffix(".0")
    is_gap = labels.isin(list(options.missing)) & column.notna()
    return TypedColumn(column.mask(is_gap), gaps=dict(Counter(labels[is_gap])))


def _holds_row_names(name: str, cells: pa.ChunkedArray) -> bool:
    if name and name not in _RESAVED_ROW_NAMES:
        return False
    if name == "X":
        counting = pa.array(np.arange(1, len(cells) + 1)).cast(pa.string())
        return bool(cells.cast(pa.string()).equals(pa.chunked_array([counting])))
    is_counter = pc.all(pc.utf8_is_digit(cells)).as_py()
    return bool(is_counter) or len(cells.unique()) == len(cells)


def _settle_names(
    headers: dict[int, str],
    are_equal: Callable[[int, int], bool],
    options: ReadingOptions,
    log: ReadingLog,
) -> tuple[dict[int, str], ReadingOptions]:
    """A different name for each wanted column, by position, and the options in those names.

    Repeats are numbered as in R.
    """
    positions: dict[str, list[int]] = {}
    for index, name in headers.items():
        positions.setdefault(name, []).append(index)
    names, taken = {}, set(positions)
    for name, (first, *others) in positions.items():
        names[others[-1] if others and options.repeated == "last" else first] = name
        if options.repeated in ("first", "last"):
            continue
        number = 0
        for index in others:
            if not options.repeated and are_equal(first, index):
                log.types[f"{name} (column {index + 1})"] = "an exact copy, left out"
                continue
            while (twin := f"{name}.{(number := number + 1)}") in taken:
                pass
            names[index] = twin
            if not options.repeated:
                message = (
                    f"The header row names columns {first + 1} and {index + 1} both {name!r}. "
                    f"Rename one, keep one with {option('repeated', 'first')} or "
                    f"{option('repeated', 'last')}, or keep the second as {twin!r} with "
                    f"{option('repeated', 'all')}."
                )
                log.unsettled.update(
                    {name: Ambiguity(message, twin=twin), twin: Ambiguity(message, twin=name)}
                )
    options = _respelt(options, list(names.values()), log)
    wanted = set(options.columns or names.values())
    names = {index: names[index] for index in sorted(names) if names[index] in wanted}
    log.layout.positions = {name: index for index, name in names.items()}
    return names, options


def _respelt(options: ReadingOptions, names: list[str], log: ReadingLog) -> ReadingOptions:
    changes: dict[str, Any] = {}
    for keyword in ("columns", "factors", "numbers"):
        if (given := getattr(options, keyword)) is None:
            continue
        changes[keyword] = [match_name(name, names) for name in given]
        # The cross-check asks for its model's factors, which the file may lack.
        if keyword == "columns" or not options.is_exact:
            for name in set(changes[keyword]).difference(names):
                raise DataError(str(unknown_column(name, names, log)))
    return replace(options, **changes)


def _assemble(
    columns: dict[str, TypedColumn], options: ReadingOptions, log: ReadingLog
) -> pd.DataFrame:
    for name, column in columns.items():
        if name in (options.factors or ()):
            codes = from_series(column.values)
            # Gaps make floats of whole numbers, and R would label the float 100000 as 1e+05.
            is_whole = codes.kind == "numeric" and not (codes.values % 1 > 0).any()
            factor = as_factor(replace(codes, is_integer=is_whole), name)
            column.values = to_series(factor, column.values.index)
        log.types[name] = _describe(column)
        if form := _form(column):
            log.layout.forms[name] = form
        if column.merged:
            log.merged[name] = column.merged
        if column.gaps:
            log.gaps[name] = column.gaps
        if column.labels:
            log.labels[name] = column.labels
        if column.zeros:
            log.zeros[name] = column.zeros
        if column.ambiguity:
            log.unsettled.setdefault(name, column.ambiguity)
    frame = pd.DataFrame({name: column.values for name, column in columns.items()}, copy=False)
    log.attach(frame)
    return frame


def _form(column: TypedColumn) -> str:
    dtype = column.values.dtype
    if dtype.kind == "m":
        return DURATION
    return SINGLE if getattr(dtype, "numpy_dtype", dtype) == np.float32 else column.form


def _describe(column: TypedColumn) -> str:
    dtype = column.values.dtype
    if column.ambiguity:
        return "unsettled"
    if dtype.kind == "m":
        return "durations"
    if column.unit:
        return "numbers (1% is 0.01)" if column.unit == "%" else f"numbers ({column.unit})"
    if dtype.kind in "OVSc" and not isinstance(dtype, pd.CategoricalDtype):
        return "text" if isinstance(dtype, pd.StringDtype) else "values as stored"
    return describe_kind(from_series(column.values[:_CELLS_TO_DESCRIBE]).kind)

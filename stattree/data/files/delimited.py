"""CSV and its relatives, as a grid of text."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stattree.data.files.grid import (
    HEAD_ROWS,
    TextGrid,
    figure_columns,
    fill_grid,
    flags,
    start_grid,
)
from stattree.data.files.options import ReadingOptions, option
from stattree.data.files.sources import guess_encoding
from stattree.errors import DataError

_SEPARATORS = ",;\t| "
_SAMPLE_BYTES = 5_000
_BLOCK_BYTES = 1 << 20


def read_delimited(content: bytes, source: str, options: ReadingOptions) -> TextGrid:
    encoding = options.encoding or guess_encoding(content, source)
    content = _as_utf8(content, source, encoding)
    sep = options.sep or _find_separator(content)
    try:
        head = list(islice(_rows(content, sep), HEAD_ROWS + (options.skip or 0)))
        # In bare comma-separated text, an extra field in each row may be half of a decimal number.
        may_name_rows = sep != "," or content.startswith(b'"')
        grid, start = start_grid(head, source, options, may_name_rows=may_name_rows)
        if not _fill_at_speed(grid, content, sep, head, start):
            fill_grid(grid, islice(_rows(content, sep), start, None), start, options)
    except csv.Error as error:
        raise DataError(
            f"{source} is not a table of text ({error}). Look for a quote that is never closed."
        ) from error
    if b'"' in content:
        _refuse_swallowed_rows(grid, sep)
    grid.layout = replace(grid.layout, format="text", encoding=encoding, sep=sep)
    if not (options.encoding or encoding.startswith("utf")):
        grid.layout.guessed.append("encoding")
    grid.usual_decimal = "." if sep == "," else None
    return grid


def _as_utf8(content: bytes, source: str, encoding: str) -> bytes:
    try:
        if encoding not in ("utf-8", "utf-8-sig") or not _is_utf8(content):
            content = content.decode(encoding).encode()
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise DataError(
            f"Line {line} of {source} is not {encoding} text. If this is a CSV file, name its "
            f"encoding, as in {option('encoding', 'cp932')}; Western Windows uses cp1252."
        ) from error
    # Fixed-width exports pad with NUL, and old ones end with Ctrl-Z.
    content = content.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a")
    return content.replace(b"\0", b"") if b"\0" in content else content


def _is_utf8(content: bytes) -> bool:
    """Arrow checks in place, where decoding would copy the whole file twice."""
    offsets = pa.py_buffer(np.array([0, len(content)], dtype=np.int64))
    try:
        pa.LargeStringArray.from_buffers(1, offsets, pa.py_buffer(content)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _find_separator(content: bytes) -> str:
    import clevercsv

    sample = content[:_SAMPLE_BYTES].decode(errors="ignore")
    dialect = clevercsv.Detector().detect(sample, delimiters=list(_SEPARATORS))
    return str(dialect.delimiter) if dialect and dialect.delimiter else ","


def _rows(content: bytes, sep: str) -> Iterator[list[str]]:
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    # A space before a quote is padding. Other spaces may be part of a level.
    return csv.reader(text, delimiter=sep, skipinitialspace=_is_padded(content, sep))


def _is_padded(content: bytes, sep: str) -> bool:
    return (
        sep == " "
        or re.search(re.escape(sep).encode() + rb' +"[^\s,;"]', content[:100_000]) is not None
    )


def _fill_at_speed(
    grid: TextGrid, content: bytes, sep: str, head: list[list[str]], start: int
) -> bool:
    """Arrow is many times faster, but fails unless every row has every field.

    It can also fail at a line break inside a cell, since allowing for those would slow every file.
    """
    if _is_padded(content, sep) or any("\n" in c or "\r" in c for row in head[:start] for c in row):
        return False
    # pandas holds text with wide offsets, so asking for them here saves a copy.
    figures = figure_columns(head[start : start + 5])
    types = {
        str(i): pa.string() if i in figures else pa.large_string() for i in range(len(grid.names))
    }
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(content),
            pyarrow.csv.ReadOptions(
                column_names=list(types), skip_rows=start, block_size=_BLOCK_BYTES
            ),
            pyarrow.csv.ParseOptions(delimiter=sep, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return False
    grid.columns = table.columns
    grid.lines = np.arange(len(table)) + start + 1
    return True


def _refuse_swallowed_rows(grid: TextGrid, sep: str) -> None:
    """A stray quote makes one cell of all the rows up to the next quote."""
    for name, column in zip(grid.names, grid.columns, strict=True):
        texts = (bytes(chunk.buffers()[2] or b"") for chunk in column.chunks)
        if not any(b"\n" in text or b"\r" in text for text in texts):
            continue
        has_break = flags(pc.match_substring_regex(column, r"[\r\n]."))
        holds_a_row = flags(pc.greater_equal(pc.count_substring(column, sep), len(grid.names) - 1))
        if (swallowed := has_break & holds_a_row).any():
            raise DataError(
                f"A quote in column {name!r}, {grid.place(int(swallowed.argmax()))}, is not closed "
                "on its line, so later rows would be lost. Close it or remove it."
            )

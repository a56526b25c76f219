"""A column of text, seen through its distinct cells, which are usually few."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stattree.data.files.grid import flags
from stattree.data.files.numbers import GAP_WORDS, narrowed
from stattree.data.vectors import TEXT

Mask = NDArray[np.bool_]
Readings = dict[str, NDArray[np.float64]]


class Cells:
    """Masks and readings have one entry for each of the `distinct` cells."""

    def __init__(self, column: pa.ChunkedArray, place: Callable[[int], str]) -> None:
        self.column, self._place = column, place
        self._values = column.unique()
        self.distinct = pc.fill_null(self._values, "").cast(pa.string())
        self.narrow = narrowed(self.distinct)
        self.is_blank = flags(pc.equal(self.narrow, ""))

    def __len__(self) -> int:
        return len(self.distinct)

    @cached_property
    def codes(self) -> NDArray[np.int32]:
        return np.asarray(pc.index_in(self.column, self._values))

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=len(self))

    @cached_property
    def is_gap(self) -> Mask:
        """The cells that are gaps if the others are numbers or dates."""
        return self.is_blank | self.among(GAP_WORDS)

    def among(self, words: Collection[str]) -> Mask:
        return flags(pc.is_in(pc.utf8_lower(self.narrow), pa.array(words, pa.string())))

    def matching(self, pattern: str) -> Mask:
        return flags(pc.match_substring_regex(self.narrow, pattern))

    def share(self, chosen: Mask) -> float:
        """The share of the rows with a value that hold a chosen cell."""
        return float(self.counts[chosen].sum() / max(1, self.counts[~self.is_gap].sum()))

    def tally(self, chosen: Mask) -> dict[str, int]:
        cells = self.distinct.filter(chosen).to_pylist()
        return dict(zip(cells, self.counts[chosen].tolist(), strict=True))

    def first(self, chosen: Mask) -> str:
        """Where the first chosen cell is, and what it says."""
        rows = chosen[self.codes]
        position, others = int(rows.argmax()), int(rows.sum()) - 1
        cell = self.column[position].as_py().strip()[:60]
        return f"{self._place(position)} has {cell!r}" + (
            f" (and {others:,} more)" if others else ""
        )

    def respelt(self, spellings: pa.Array) -> "pd.Series[Any]":
        """The column as text, with each distinct cell replaced and blanks as gaps."""
        spellings = pc.if_else(self.is_blank, None, spellings).cast(self.column.type)
        return as_text(
            self.column if spellings.equals(self._values) else spellings.take(self.codes)
        )


def as_text(cells: pa.Array) -> "pd.Series[Any]":
    return pd.Series(pd.array(cells, dtype=TEXT), copy=False)


def readable(readings: Readings) -> Mask:
    """The cells that have a value under some reading."""
    is_read: Mask = np.logical_or.reduce([~np.isnan(values) for values in readings.values()])
    return is_read

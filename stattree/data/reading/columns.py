"""What a column of text cells holds: numbers, dates, true and false, or levels."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stattree.data.limits import MAX_LEVELS
from stattree.data.reading.dates import scan_dates
from stattree.data.reading.grid import flags
from stattree.data.reading.numbers import CODE, GAP_WORDS, narrowed, scan_numbers
from stattree.data.reading.options import Options, option
from stattree.data.reading.plain import is_identifier, read_plain
from stattree.data.reading.spellings import merge_spellings
from stattree.data.reading_log import Doubt, shape_of
from stattree.data.vectors import Vector, to_series

Mask = NDArray[np.bool_]

_SAMPLE = 300
_FEW_VALUES = 20
_BAND = r"^([<>≤≥]=? ?\d+|\d+ ?(\+|以上|以下|or .*|and .*|plus|(-|to|~) ?\d+)|(over|under) \d+)$"
_TRUE, _FALSE = ("true", "wahr", "vrai"), ("false", "falsch", "faux")


@dataclass
class Typed:
    """A finished column, and what was done to it."""

    values: "pd.Series[Any]"
    unit: str = ""
    merged: dict[str, str] = field(default_factory=dict)
    gaps: dict[str, int] = field(default_factory=dict)
    doubt: Doubt | None = None


class ColumnReader:
    """Studies a column's distinct cells, then finishes it once the whole file has been seen.

    `proves` is the decimal mark or the order of day and month that this column alone can have.
    In a file that stores types, `is_declared_text` keeps whole numbers and "NA" as text.
    """

    def __init__(
        self,
        name: str,
        cells: pa.ChunkedArray,
        options: Options,
        place: Callable[[int], str],
        is_declared_text: bool = False,
    ) -> None:
        self._name, self._options, self._place = name, options, place
        self._is_declared_text = is_declared_text
        self._must_be_numbers = name in (options.numbers or ())
        self._must_be_levels = name in (options.factors or ()) or options.is_verbatim(name)
        self._readings: dict[str, NDArray[np.float64]] = {}
        self._plain: Typed | None = None
        self.proves: str | None = None

        is_empty = cells.is_null()
        cells, self._gaps = self._without_gap_words(cells)
        if not (self._must_be_levels or is_declared_text) and (plain := read_plain(cells)):
            self._plain, self.proves = Typed(plain[0], gaps=self._gaps), plain[1]
            return
        if not (self._must_be_numbers or options.is_exact) and is_identifier(cells):
            self._plain = Typed(_as_text(pc.utf8_trim_whitespace(cells)), gaps=self._gaps)
            return
        if options.is_exact and not is_declared_text and "" not in (options.missing or ()):
            cells = pc.if_else(is_empty, "", cells)  # Among text, R's read.csv() makes it a level.
        encoded = pc.dictionary_encode(cells, null_encoding="encode").combine_chunks()
        self._cells = pc.fill_null(encoded.dictionary, "")
        self._codes = np.asarray(encoded.indices)
        self._is_null = flags(encoded.dictionary.is_null())
        self._counts = np.bincount(self._codes, minlength=len(self._cells))
        self._narrow = narrowed(self._cells)
        self._is_blank = flags(pc.equal(self._narrow, ""))
        self._is_gap = self._is_blank | self._among(GAP_WORDS)
        self._units = np.full(len(self._cells), "", dtype=object)
        if not options.is_verbatim(name):
            self._study()

    def _without_gap_words(self, cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, dict[str, int]]:
        asked = self._options.missing
        keeps_na = self._is_declared_text or asked == []
        words = [*(asked or ()), *(() if keeps_na else ["NA"])]
        if asked:
            is_gap = pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(words, cells.type))
        elif words:
            is_gap = pc.equal(cells, "NA")
        if not words or not pc.any(is_gap).as_py():
            return cells, {}
        counts = pc.value_counts(cells.filter(is_gap)).to_pylist()
        return pc.if_else(is_gap, None, cells), {c["values"]: c["counts"] for c in counts}

    def _among(self, words: Collection[str]) -> Mask:
        return flags(pc.is_in(pc.utf8_lower(self._narrow), pa.array(words, self._narrow.type)))

    def _matches(self, pattern: str) -> Mask:
        return flags(pc.match_substring_regex(self._narrow, pattern))

    def _study(self) -> None:
        """Keep the readings that explain most cells, if they explain enough of them."""
        if not (self._must_be_numbers or self._matches(r"\d").any()):
            return
        step = max(1, len(self._cells) // _SAMPLE)
        sample = self._cells.take(np.arange(0, len(self._cells), step))
        as_dates = _readable(scan_dates(sample)).sum()
        as_numbers = _readable(scan_numbers(sample).readings).sum()
        if as_dates > as_numbers and not self._must_be_numbers:
            readings = scan_dates(self._cells)
        elif as_numbers or self._must_be_numbers:
            scan = scan_numbers(self._cells)
            readings, self._units = scan.readings, scan.units
        else:
            return
        if not self._must_be_numbers and self._are_levels(readings):
            return
        explained = {key: self._counts[~np.isnan(values)].sum() for key, values in readings.items()}
        most = max(explained.values())
        self._readings = {key: readings[key] for key in readings if explained[key] == most}
        if len(self._readings) == 1:
            (self.proves,) = self._readings

    def _are_levels(self, readings: dict[str, NDArray[np.float64]]) -> bool:
        is_read = _readable(readings)
        is_word = ~is_read & ~self._is_gap
        values, words = int(is_read.sum()), int(is_word.sum())
        if "." in readings:
            is_code = self._matches(CODE)
            is_slip = values > _FEW_VALUES and self._share(is_code) < 0.02
            has_one_width = len(pc.utf8_length(self._narrow.filter(is_read)).unique()) == 1
            if is_code.any() and (has_one_width or not is_slip):
                return True
            is_whole = self._matches(r"^\d+$")[is_read].all()
            if is_whole and self._is_declared_text:
                return True
            if words and values <= _FEW_VALUES and self._matches(_BAND)[is_word].all():
                return True
        if self._must_be_levels:
            return bool(words)
        share = self._share(is_read)
        has_few_words = words <= 3 and values > _FEW_VALUES // 2
        return not (share >= 0.8 or has_few_words or (share >= 0.5 and words == 1))

    def _share(self, chosen: Mask) -> float:
        return float(self._counts[chosen].sum() / max(1, self._counts[~self._is_gap].sum()))

    def finish(self, proven: Collection[str], usual_decimal: str | None) -> Typed:
        """The column. `proven` holds the conventions that the file's columns have shown."""
        if self._plain:
            return self._plain
        if not self._readings:
            return self._as_truth() or self._as_levels()
        candidates = self._choose(proven, usual_decimal)
        values, *rivals = candidates.values()
        is_date = "." not in candidates and "," not in candidates
        problem = self._stray_cells(values, is_date)
        for rival in rivals:
            if not problem and (differs := (rival != values) & ~np.isnan(values)).any():
                problem = self._two_readings(differs, candidates, is_date)
        if problem:
            return self._as_levels() if self._must_be_levels else self._unsettled(problem)
        gaps = self._gaps | self._count(self._is_gap & ~self._is_blank)
        if is_date:
            times = Vector("datetime", values[self._codes])
            return Typed(to_series(times, pd.RangeIndex(len(self._codes))), gaps=gaps)
        has_decimals = self._matches(rf"[{next(iter(candidates))}]\d").any()
        is_whole = (np.abs(values) < 2**53).all() and not (has_decimals or (values % 1).any())
        column = pd.Series((values.astype(np.int64) if is_whole else values)[self._codes])
        return Typed(column, max(self._units[~np.isnan(values)], default=""), gaps=gaps)

    def _choose(
        self, proven: Collection[str], usual_decimal: str | None
    ) -> dict[str, NDArray[np.float64]]:
        """The one reading that an option, the file or custom points to, or else all of them."""
        options, readings = self._options, self._readings
        shown = [key for key in readings if key in proven]
        preferences = [options.decimal]
        if options.dayfirst is not None:
            preferences += ["dmy"] if options.dayfirst else ["mdy", "ymd"]
        preferences += shown if len(shown) == 1 else []
        if "." in readings:
            if set(self._units) & {"$", "£", "¥", "\\", "円"}:
                preferences.append(".")
            if not self._matches(",").any():
                preferences.append(usual_decimal)
        elif self._matches(r"^\d\d?\.\d\d?\.").any():
            preferences.append("dmy")
        return next(({key: readings[key]} for key in preferences if key in readings), readings)

    def _stray_cells(self, values: NDArray[np.float64], is_date: bool) -> str:
        kind = "dates" if is_date else "numbers"
        as_levels = f"read the column as levels with {option('factors', [self._name])}"
        as_numbers = option("numbers", [self._name])
        is_stray = np.isnan(values) & ~self._is_gap
        if not (is_stray.any() or is_date or self._must_be_numbers or self._options.is_exact):
            is_stray = np.isinf(values)
            kind = "finite numbers"
        if is_stray.any():
            words = [word.strip() for word in self._cells.filter(is_stray)[:3].to_pylist()]
            return (
                f"holds {kind}, but {self._first(is_stray)}. Correct the file, treat such cells as "
                f"gaps with {option('missing', words)}, or {as_levels}."
            )
        if is_date:
            if not (is_vague := np.isinf(values)).any():
                return ""
            return (
                f"has years that could be in either century: {self._first(is_vague)}. "
                f"Save the dates with four-digit years, or {as_levels}."
            )
        if not self._must_be_numbers and (is_code := self._matches(CODE)).any():
            return (
                f"holds numbers, but also codes: {self._first(is_code)}. "
                f"Read all as numbers with {as_numbers}, or {as_levels}."
            )
        is_amount = ~np.isnan(values) & (values != 0)
        units = set(self._units[is_amount])
        # A currency sign typed on only some cells changes nothing, but a percent sign does.
        if len(units - {""}) > 1 or (len(units) > 1 and "%" in units):
            usual = self._units[np.argmax(self._counts * is_amount)]
            return (
                f"mixes units: {self._first(is_amount & (self._units != usual))}, unlike the "
                f"others. Write the column in one unit, or {as_levels}."
            )
        return ""

    def _two_readings(self, differs: Mask, candidates: Collection[str], is_date: bool) -> str:
        if not is_date:
            return (
                f"can be read in two ways: {self._first(differs)}, where the mark could be for "
                f"decimals or for thousands. Name the decimal mark with {option('decimal', '.')} "
                f"or {option('decimal', ',')}."
            )
        other = "month" if "mdy" in candidates else "year"
        return (
            f"can be read in two ways: {self._first(differs)}, which does not show the order of "
            f"its parts. Give {option('dayfirst', True)} if the day comes first, or "
            f"{option('dayfirst', False)} if the {other} does."
        )

    def _first(self, chosen: Mask) -> str:
        rows = chosen[self._codes]
        position, others = int(rows.argmax()), int(rows.sum()) - 1
        cell = self._cells[self._codes[position]].as_py().strip()[:60]
        return f"{self._place(position)} has {cell!r}" + (
            f" ({others:,} more are alike)" if others else ""
        )

    def _count(self, chosen: Mask) -> dict[str, int]:
        cells = self._cells.filter(chosen).to_pylist()
        return dict(zip(cells, self._counts[chosen].tolist(), strict=True))

    def _unsettled(self, problem: str) -> Typed:
        sample = self._cells[:_SAMPLE].to_pylist()
        shapes = sorted({shape_of(cell) for cell in sample if re.search(r"\d", cell)})
        cells = pc.if_else(self._is_blank, None, self._cells).take(self._codes)
        doubt = Doubt(f"Column {self._name!r} {problem}", shapes)
        return Typed(_as_text(cells), gaps=self._gaps, doubt=doubt)

    def _as_truth(self) -> Typed | None:
        if self._options.is_verbatim(self._name):
            return None
        if self._is_blank.all():
            return Typed(pd.Series(np.full(len(self._codes), np.nan)), gaps=self._gaps)
        is_true, is_false = self._among(_TRUE), self._among(_FALSE)
        if not (is_true | is_false).any() and self._among(["t"]).any():  # F alone is female.
            is_true, is_false = self._among(["t"]), self._among(["f"])
            if not is_false.any():
                return None
        if self._is_declared_text or not (is_true | is_false | self._is_blank).all():
            return None
        truth = pd.arrays.BooleanArray(is_true[self._codes], self._is_blank[self._codes])
        column = pd.Series(truth, dtype="boolean" if self._is_blank.any() else bool)
        return Typed(column, gaps=self._gaps)

    def _as_levels(self) -> Typed:
        merged = {}
        if self._options.is_exact:
            levels = pc.if_else(self._is_null, None, self._cells)
            return Typed(_as_text(levels.take(self._codes)), gaps=self._gaps)
        if len(self._cells) > MAX_LEVELS:
            levels = pc.utf8_trim_whitespace(self._cells)
        else:
            spellings = self._cells.to_pylist()
            chosen = merge_spellings(spellings, self._counts.tolist())
            merged = {
                old: new for old, new in zip(spellings, chosen, strict=True) if new and old != new
            }
            levels = pa.array(chosen, pa.large_string())
        cells = pc.if_else(self._is_blank, None, levels).take(self._codes)
        return Typed(_as_text(cells), merged=merged, gaps=self._gaps)


def _readable(readings: dict[str, NDArray[np.float64]]) -> Mask:
    is_read: Mask = np.logical_or.reduce([~np.isnan(values) for values in readings.values()])
    return is_read


def _as_text(cells: pa.Array) -> "pd.Series[Any]":
    return pd.Series(pd.array(cells, dtype=pd.StringDtype("pyarrow", np.nan)))

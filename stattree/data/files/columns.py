"""What a column of text cells holds: numbers, dates, true and false, or levels."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stattree.data.files import ambiguities
from stattree.data.files.cells import Cells, Mask, Readings, as_text, readable
from stattree.data.files.dates import (
    date_format,
    is_surely_day_first,
    scan_dates,
    scan_durations,
)
from stattree.data.files.fast_path import is_identifier, read_plain
from stattree.data.files.grid import flags
from stattree.data.files.numbers import CODE, DASH, scan_numbers
from stattree.data.files.options import ReadingOptions
from stattree.data.files.spellings import merge_spellings
from stattree.data.limits import MAX_LEVELS
from stattree.data.reading_log import DURATION, Ambiguity, shape_of
from stattree.data.vectors import Vector, to_series

_SAMPLE = 300
_FEW_VALUES = 20
_FEW_BANDS = 30
_BAND = (
    r"(?i)^([<>≤≥]=? ?\d+|\d+ ?(\+|以上|以下|or .*|and .*|plus|more|(-|to|~) ?\d+)"
    r"|(over|under) \d+|more|less|fewer|many|others?|その他)$"
)
# Words that stand where a number is not known, and so are no level of their own.
_UNKNOWN = r"(?i)^(\W*|unk.*|not .*|no data|missing|blank|tb[acd]|#.*|k\.? ?a\.?|不明|欠損)$"
_TRUE, _FALSE = ("true", "wahr", "vrai"), ("false", "falsch", "faux")
_CURRENCIES_WITH_A_POINT = {"$", "£", "¥", "\\", "円"}


@dataclass
class TypedColumn:
    """A finished column, and what was done to it. `form` is a decimal mark or a date format."""

    values: "pd.Series[Any]"
    form: str = ""
    unit: str = ""
    merged: dict[str, str] = field(default_factory=dict)
    gaps: dict[str, int] = field(default_factory=dict)
    ambiguity: Ambiguity | None = None
    labels: dict[str, str] = field(default_factory=dict)
    zeros: int = 0


class ColumnReader:
    """Studies a column, then finishes it once the rest of the file has been seen.

    `proves` is the decimal mark, or the order of a date's parts, if only one fits this column.
    In a file that stores types, `is_declared_text` keeps whole numbers and "NA" as text.
    """

    def __init__(
        self,
        name: str,
        column: pa.ChunkedArray,
        options: ReadingOptions,
        place: Callable[[int], str],
        *,
        is_declared_text: bool = False,
    ) -> None:
        self._name, self._options = name, options
        self._is_declared_text = is_declared_text
        self._must_be_numbers = name in (options.numbers or ())
        self._must_be_levels = name in (options.factors or ()) or options.is_verbatim(name)
        self._readings: Readings = {}
        self._gaps: dict[str, int] = {}
        self._zeros = 0
        self._done: TypedColumn | None = None
        self.proves: str | None = None

        if not options.missing and self._read_plain(column):
            return
        cleared = self._without_gap_words(column)
        if (options.missing or self._gaps) and self._read_plain(cleared):
            return
        if not (self._must_be_numbers or options.is_exact) and is_identifier(cleared):
            trimmed = pc.ascii_trim_whitespace(cleared)
            if pc.any(is_blank := pc.equal(trimmed, "")).as_py():
                trimmed = pc.if_else(is_blank, None, trimmed)
            self._done = TypedColumn(as_text(trimmed))
            return
        if options.is_exact and not is_declared_text and "" not in (options.missing or ()):
            # Among text, R's read.csv() makes a blank a level.
            cleared = pc.if_else(column.is_null(), "", cleared)
        self._cells = Cells(cleared, place)
        if not options.is_verbatim(name):
            self._study()

    def _read_plain(self, column: pa.ChunkedArray) -> bool:
        if not (self._must_be_levels or self._is_declared_text) and (plain := read_plain(column)):
            values, self.proves = plain
            self._done = TypedColumn(values, "%Y-%m-%d" if values.dtype.kind == "M" else ".")
        return self._done is not None

    def _without_gap_words(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        asked = self._options.missing
        usual = [] if self._is_declared_text or asked == [] else ["NA"]
        if asked:
            is_gap = pc.is_in(pc.utf8_trim_whitespace(column), pa.array([*asked, *usual]))
        elif usual:
            is_gap = pc.equal(column, "NA")
        else:
            return column
        if not pc.any(is_gap).as_py():
            return column
        counts = pc.value_counts(column.filter(is_gap)).to_pylist()
        self._gaps = {count["values"]: count["counts"] for count in counts}
        return pc.if_else(is_gap, None, column)

    def _study(self) -> None:
        """Keep the readings that explain most cells, if they explain enough of them."""
        cells = self._cells
        candidates = cells.distinct.filter(cells.matching(r"\d"))
        if not (self._must_be_numbers or len(candidates)):
            return
        sample = candidates[:: max(1, len(candidates) // _SAMPLE)]
        as_dates = readable(scan_dates(sample)).sum()
        as_numbers = readable(scan_numbers(sample).readings).sum()
        # R's read.csv() leaves a duration as text.
        as_durations = 0 if self._options.is_exact else readable(scan_durations(sample)).sum()
        if max(as_dates, as_durations) > as_numbers and not self._must_be_numbers:
            readings = (scan_dates if as_dates >= as_durations else scan_durations)(cells.distinct)
        elif as_numbers or self._must_be_numbers:
            scan = scan_numbers(cells.distinct)
            readings, self._units = scan.readings, scan.units
            self._read_dashes(readings)
        else:
            return
        if not self._must_be_numbers and self._are_levels(readings):
            return
        explained = {key: cells.share(~np.isnan(values)) for key, values in readings.items()}
        most = max(explained.values())
        self._readings = {key: readings[key] for key in readings if explained[key] == most}
        if len(self._readings) == 1:
            (self.proves,) = self._readings

    def _read_dashes(self, readings: Readings) -> None:
        """The accounting format shows 0 as a dash. Elsewhere a dash may as well be a gap."""
        cells = self._cells
        if not (is_dash := cells.matching(DASH)).any():
            return
        is_padded = flags(pc.match_substring_regex(cells.distinct, r"^\s.*\s$"))
        has_currency = ~cells.matching("^-$")
        is_accounting = (is_padded | has_currency)[is_dash].all() or cells.matching(r"\(.*\d").any()
        shows_zero = any((values == 0).any() for values in readings.values())
        if self._must_be_numbers or (is_accounting and not shows_zero):
            for values in readings.values():
                values[is_dash] = 0
            self._zeros = int(cells.counts[is_dash].sum())

    def _are_levels(self, readings: Readings) -> bool:
        """Whether these are codes or bands, or too many are words for them to be slips."""
        cells, is_read = self._cells, readable(readings)
        is_word = ~is_read & ~cells.is_gap
        values, words = int(is_read.sum()), int(is_word.sum())
        if "." in readings:
            is_code = cells.matching(CODE)
            is_slip = values > _FEW_VALUES and cells.share(is_code) < 0.02
            has_one_width = len(pc.utf8_length(cells.narrow.filter(is_read)).unique()) == 1
            if is_code.any() and (has_one_width or not is_slip):
                return True
            if self._is_declared_text and cells.matching(r"^\d+$")[is_read].all():
                return True
            if words and values <= _FEW_VALUES and cells.matching(_BAND)[is_word].all():
                return True
            if self._are_bands(is_read) or self._is_count_with_words(is_read, is_word):
                return True
        if self._must_be_levels:
            return bool(words)
        share = cells.share(is_read)
        has_few_words = words <= 3 and values > _FEW_VALUES // 2
        return not (share >= 0.8 or has_few_words or (share >= 0.5 and words == 1))

    def _are_bands(self, is_read: Mask) -> bool:
        """20-, 30- and 40- are bands, although a ledger writes a negative number in that way."""
        is_open = self._cells.matching(r"^\d{1,4} ?-$")
        is_band = is_open | self._cells.matching(r"^-\d+$")
        return bool(1 < is_open.sum() <= _FEW_BANDS and is_band[is_read].all())

    def _is_count_with_words(self, is_read: Mask, is_word: Mask) -> bool:
        """A few whole numbers, among words that are each too common to be slips."""
        cells = self._cells
        if not is_word.any() or is_read.sum() > _FEW_VALUES // 2:
            return False
        is_common = cells.counts >= max(5, 0.02 * len(cells.column))
        is_level = is_common & ~cells.matching(_UNKNOWN)
        return bool(cells.matching(r"^\d{1,3}$")[is_read].all() and is_level[is_word].all())

    def finish(self, proven: Collection[str], usual_decimal: str | None) -> TypedColumn:
        """The column. `proven` holds the conventions that the file's columns have shown."""
        if self._done:
            typed = self._done
        elif self._readings:
            typed = self._as_figures(self._choose(proven, usual_decimal))
        else:
            typed = self._as_truth() or self._as_levels()
        return replace(typed, gaps=self._gaps | typed.gaps)

    def _choose(self, proven: Collection[str], usual_decimal: str | None) -> Readings:
        """The one reading that an option, the file or custom points to, or else all of them."""
        options, readings = self._options, self._readings
        shown = [key for key in readings if key in proven]
        preferences = [options.decimal]
        if options.dayfirst is not None:
            preferences += ["dmy"] if options.dayfirst else ["mdy", "ymd"]
        preferences += shown if len(shown) == 1 else []
        if "." in readings:
            if set(self._units) & _CURRENCIES_WITH_A_POINT:
                preferences.append(".")
            if not self._cells.matching(",").any():
                preferences.append(usual_decimal)
        elif self._cells.matching(r"^\d\d?\.\d\d?\.").any() or is_surely_day_first(readings):
            preferences.append("dmy")
        return next(({key: readings[key]} for key in preferences if key in readings), readings)

    def _as_figures(self, candidates: Readings) -> TypedColumn:
        cells = self._cells
        if problem := self._problem(candidates):
            return self._as_levels() if self._must_be_levels else self._unsettled(problem)
        convention, values = next(iter(candidates.items()))
        is_read = ~np.isnan(values)
        gaps = cells.tally(cells.is_gap & ~cells.is_blank)
        if convention == DURATION:
            durations = np.round(values[cells.codes] * 1e6).astype("timedelta64[us]")
            return TypedColumn(pd.Series(durations), gaps=gaps)
        if convention not in ".,":
            column = to_series(
                Vector("datetime", values[cells.codes]), pd.RangeIndex(len(cells.codes))
            )
            example = cells.narrow[int(is_read.argmax())].as_py()
            return TypedColumn(column, date_format(example, convention), gaps=gaps)
        has_decimals = cells.matching(rf"[{convention}]\d").any()
        if (np.abs(values) < 2**53).all() and not (has_decimals or (values % 1).any()):
            values = values.astype(np.int64)
        unit = max(self._units[is_read], default="")
        return TypedColumn(
            pd.Series(values[cells.codes], copy=False),
            convention,
            unit,
            gaps=gaps,
            zeros=self._zeros,
        )

    def _problem(self, candidates: Readings) -> str:
        name, cells = self._name, self._cells
        (convention, values), *rivals = candidates.items()
        is_stray = np.isnan(values) & ~cells.is_gap
        if convention in ".,":
            is_trusted = self._must_be_numbers or self._options.is_exact
            problem = (
                ambiguities.strays(name, cells, is_stray, "numbers")
                or ambiguities.strays(
                    name, cells, np.isinf(values) & (not is_trusted), "finite numbers"
                )
                or ("" if self._must_be_numbers else ambiguities.codes_among_numbers(name, cells))
                or ambiguities.mixed_units(name, cells, values, self._units)
            )
        else:
            kind = "durations" if convention == DURATION else "dates"
            problem = ambiguities.strays(name, cells, is_stray, kind)
            problem = problem or ambiguities.vague_centuries(name, cells, values)
        differs = np.zeros(len(cells), dtype=bool)
        for _, rival in rivals:
            differs |= (rival != values) & ~np.isnan(values)
        return problem or ambiguities.two_readings(cells, differs, candidates)

    def _unsettled(self, problem: str) -> TypedColumn:
        cells = self._cells
        sample = cells.distinct[:_SAMPLE].to_pylist()
        figures = [cell for cell in sample if re.search(r"\d", cell)]
        shapes = sorted(set(map(shape_of, figures or sample)))
        ambiguity = Ambiguity(f"Column {self._name!r} {problem}", shapes)
        return TypedColumn(cells.respelt(cells.distinct), ambiguity=ambiguity)

    def _as_truth(self) -> TypedColumn | None:
        cells = self._cells
        if self._options.is_verbatim(self._name) or len(cells) > _FEW_VALUES:
            return None
        if cells.is_blank.all():
            return TypedColumn(pd.Series(np.full(len(cells.column), np.nan)))
        is_true, is_false = cells.among(_TRUE), cells.among(_FALSE)
        if cells.among(["t"]).any() and cells.among(["f"]).any():  # F alone is female.
            is_true, is_false = cells.among(["t"]), cells.among(["f"])
        if self._is_declared_text or not (is_true | is_false | cells.is_blank).all():
            return None
        truth = pd.arrays.BooleanArray(is_true[cells.codes], cells.is_blank[cells.codes])
        return TypedColumn(pd.Series(truth, dtype="boolean" if cells.is_blank.any() else bool))

    def _as_levels(self) -> TypedColumn:
        cells = self._cells
        if self._options.is_exact:
            return TypedColumn(as_text(cells.column))
        if len(cells) > MAX_LEVELS:
            return TypedColumn(cells.respelt(pc.utf8_trim_whitespace(cells.distinct)))
        spellings = cells.distinct.to_pylist()
        levels = merge_spellings(spellings, lambda: cells.counts.tolist())
        merged = {
            old: new for old, new in zip(spellings, levels, strict=True) if new not in (old, "")
        }
        return TypedColumn(cells.respelt(pa.array(levels, pa.string())), merged=merged)

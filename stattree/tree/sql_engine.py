"""What differs from one SQL engine to the next: how it holds numbers, text and times."""

import datetime
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, Final

import numpy as np
from sqlglot import exp

from stattree.data.formulas.evaluation import match_name
from stattree.data.labels import TRUTH, match_labels, meaning, number_label
from stattree.data.vectors import SECONDS_A_DAY
from stattree.errors import FormulaError, StattreeError
from stattree.tree.sql_values import TOO_DEEP, Sql, Value, choose, either, fill, number

TESTED: Final = ("duckdb", "postgres", "spark", "sqlite")
STANDARD: Final = ("bigquery", "redshift", "snowflake", "trino")
"""These get only CASE, CAST, IN and comparisons, and compare text exactly by default."""
_ALIASES: Final = {"postgresql": "postgres", "databricks": "spark"}
_LONGEST_PART: Final = 200_000
_LONG_LIST: Final = 50
_DAY: Final = re.compile(r"\d{4}-\d\d-\d\d")
_OFFSET: Final = re.compile(r"(?:UTC)?([+-])(\d\d):(\d\d)")

# Each template is in its engine's own words, for a column `:x` whose type is not known.
# A number of single precision is the decimal that it shows, so it goes through text.
_NUMBER: Final = {
    # DuckDB trusts the ranges in a Parquet file, which leave NaN out, and then finds even ISNAN
    # false. TRY hides the range from its optimiser.
    "duckdb": "CASE WHEN TYPEOF(:x) = 'FLOAT' THEN CAST(CAST(:x AS TEXT) AS DOUBLE) "
    "ELSE CAST(TRY(:x) AS DOUBLE) END",
    "spark": "IF(TYPEOF(:x) = 'float', CAST(CAST(:x AS STRING) AS DOUBLE), CAST(:x AS DOUBLE))",
    # No one cast takes both a boolean and a small integer, except from text.
    "postgres": "CAST(CASE CAST(:x AS TEXT) WHEN 'true' THEN '1' WHEN 'false' THEN '0' "
    "ELSE CAST(:x AS TEXT) END AS DOUBLE PRECISION)",
}
_TEXT_AS_NUMBER: Final = {
    "postgres": "CASE WHEN CAST(:x AS TEXT) ~* '^ *[-+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)"
    "(e[-+]?[0-9]+)?|inf(inity)?) *$' THEN CAST(CAST(:x AS TEXT) AS DOUBLE PRECISION) END",
    # The comparison turns `:x` into a number if all of it is one. A cast would make "word" 0.
    "sqlite": "CASE WHEN CAST(:x AS REAL) = :x THEN CAST(:x AS REAL) END",
}
# Text that compares letter for letter, whatever the column's collation.
_EXACT_TEXT: Final = {
    "duckdb": "CAST(:x AS TEXT) COLLATE C",
    "spark": "CAST(:x AS STRING)",
    "postgres": 'CAST(:x AS TEXT) COLLATE "C"',
    "sqlite": "CAST(:x AS TEXT) COLLATE BINARY",
}
_HOLDS_NUMBERS: Final = {
    "duckdb": "TYPEOF(:x) SIMILAR TO 'FLOAT|DOUBLE|DECIMAL.*'",
    "spark": "TYPEOF(:x) RLIKE '^(float|double|decimal)'",
    "postgres": "CAST(PG_TYPEOF(:x) AS TEXT) IN ('real', 'double precision', 'numeric')",
    "sqlite": "TYPEOF(:x) = 'real'",
}
_HAS_ZONE: Final = {
    "duckdb": "TYPEOF(:x) SIMILAR TO 'TIMESTAMP( WITH TIME ZONE|TZ.*)'",
    "spark": "TYPEOF(:x) = 'timestamp'",
    "postgres": "CAST(PG_TYPEOF(:x) AS TEXT) = 'timestamp with time zone'",
}
# Older versions would take text with an offset to UTC.
_DUCKDB_CLOCK: Final = (
    "CASE WHEN TYPEOF(:x) = 'VARCHAR' THEN CAST(REGEXP_REPLACE(CAST(:x AS TEXT), "
    r"'(:[\d.]+) ?[+-][\d:]+$', '\1') AS TIMESTAMP) ELSE CAST(:x AS TIMESTAMP) END"
)
_SPARK_EPOCH: Final = "TIMESTAMP_NTZ '1970-01-01 00:00:00'"


class Engine:
    """One dialect, and what is known of the table that its SQL will read.

    zones:  for each column, the time zone whose clock its zoned times are read on. Without one,
            they are read on the session's.
    blanks: the columns in which NULL stands for R's level "".
    dtypes: each column's type, for a table that holds only doubles, whole numbers, exact text and
            times with no zone. Without them, the SQL itself asks what a column holds.
    """

    def __init__(
        self,
        dialect: str,
        zones: Mapping[str, str] | None = None,
        blanks: Collection[str] = (),
        dtypes: Mapping[str, Any] | None = None,
    ) -> None:
        name = str(dialect).strip().lower()
        self.name = _ALIASES.get(name, name)
        self.zones, self.blanks, self.dtypes = zones or {}, blanks, dtypes
        if self.name not in (*TESTED, *STANDARD):
            raise StattreeError(
                f"{dialect!r} is not an SQL dialect that stattree writes. Use {', '.join(TESTED)} "
                f"or, for a tree on plain columns, {', '.join(STANDARD)}."
            )

    def native(self, template: str, **parts: Sql) -> Sql:
        """SQL in this engine's own words, which sqlglot leaves as it is."""
        texts = {name: part.sql(self.name) for name, part in parts.items()}
        if max(map(len, texts.values()), default=0) > _LONGEST_PART:
            raise FormulaError(TOO_DEEP)
        return exp.Var(this=re.sub(r":([a-z]+)", lambda found: texts[found[1]], template))

    def text(self, value: str) -> Sql:
        """Spark fills in `${...}` even inside quotes, and a NUL ends a query, so both are split."""
        first, *others = (
            exp.Literal.string(piece) if piece != "\0" else self._nul()
            for piece in re.split(r"(\0)|(?<=\$)(?=\{)", value)
            if piece is not None
        )
        for other in others:
            first = exp.Paren(this=exp.DPipe(this=first, expression=other))
        return first

    def _nul(self) -> Sql:
        # PostgreSQL's text cannot hold the character, so no value equals such a level.
        return exp.Null() if self.name == "postgres" else fill("CHR(0)")

    def name_of(self, name: str) -> Sql:
        if "\0" in name or ("${" in name and self.name == "spark"):
            raise StattreeError(f"SQL cannot safely name the column {name!r}. Rename it.")
        return exp.Column(this=exp.Identifier(this=name, quoted=True))

    def without_nan(self, sql: Sql) -> Sql:
        """Most engines sort NaN above every number. SQLite has none, and BigQuery's equals none."""
        if self.name in ("sqlite", "bigquery", "trino"):
            return sql
        return fill("NULLIF(:x, CAST('NaN' AS DOUBLE))", x=sql)

    def column(self, name: str, kind: str) -> Value:
        column = self.name_of(name)
        if kind == "numeric":
            return Value(self._number(name), kind)
        if kind == "logical":
            # A flag may be held as 0 and 1, with NaN for a gap.
            is_standard = self.name in STANDARD
            x = fill("CAST(:x AS INT)", x=column) if is_standard else self._number(name)
            return Value(fill("(:x <> 0)", x=x), kind)
        if kind in ("date", "datetime"):
            return self.time(column, kind, self.zones.get(name))
        if name in self.blanks:
            column = fill("COALESCE(CAST(:x AS TEXT), '')", x=column)
        return Value(column, kind)

    def _number(self, name: str) -> Sql:
        column = self.name_of(name)
        if self.dtypes is None and self.name in _NUMBER:
            return self.without_nan(self.native(_NUMBER[self.name], x=column))
        if self.is_whole(name):
            return fill("CAST(:x AS DOUBLE)", x=column)
        hidden = self.native("TRY(:x)", x=column) if self.name == "duckdb" else column
        return self.without_nan(fill("CAST(:x AS DOUBLE)", x=hidden))

    def on_clock(self, sql: Sql, zone: str | None) -> Sql:
        """Dates, times or ISO text as times with no zone. Text keeps the time that it shows."""
        plain = self._timestamp(sql)
        if self.name == "duckdb":
            plain = self.native(_DUCKDB_CLOCK, x=sql)
        if not zone or self.name not in _HAS_ZONE:
            return plain
        seconds = 0
        if offset := _OFFSET.fullmatch(zone):
            # Engines disagree on the sign of an offset that is given as a zone.
            zone, seconds = "UTC", int(offset[1] + "60") * (60 * int(offset[2]) + int(offset[3]))
        template = "TIMEZONE(:zone, CAST(:x AS TIMESTAMPTZ))"
        if self.name == "spark":
            since = "INTERVAL '0.000001' SECOND * UNIX_MICROS(CAST(:x AS TIMESTAMP))"
            template = f"CONVERT_TIMEZONE('UTC', :zone, {_SPARK_EPOCH} + {since})"
        if seconds:
            template += f" + INTERVAL '{seconds}' SECOND"
        template = f"CASE WHEN {_HAS_ZONE[self.name]} THEN {template} ELSE :plain END"
        return self.native(template, x=sql, zone=self.text(zone), plain=plain)

    def _timestamp(self, sql: Sql) -> Sql:
        if self.name == "spark":
            return self.native("CAST(:x AS TIMESTAMP_NTZ)", x=sql)
        return fill("CAST(:x AS TIMESTAMP)", x=sql)

    def time(self, sql: Sql, kind: str, zone: str | None = None) -> Value:
        """Dates, times or ISO text as days or seconds."""
        if self.name == "sqlite":
            if zone != "UTC":  # JULIANDAY would take a time with an offset to UTC.
                shown = "SUBSTR(:x, 1, LENGTH(:x) - 6)"
                has_offset = ":x GLOB '*[+-][0-9][0-9]:[0-9][0-9]'"
                sql = self.native(f"CASE WHEN {has_offset} THEN {shown} ELSE :x END", x=sql)
            seconds = self.native("ROUND((JULIANDAY(:x) - 2440587.5) * 86400, 3)", x=sql)
        elif self.name == "spark":
            template = f"(TIMESTAMPDIFF(MICROSECOND, {_SPARK_EPOCH}, :x) / 1e6)"
            seconds = self.native(template, x=self.on_clock(sql, zone))
        else:
            seconds = exp.TimeToUnix(this=self.on_clock(sql, zone))
        days = fill(f"(:x / {SECONDS_A_DAY}e0)", x=seconds)
        return Value(days if kind == "date" else seconds, kind)

    def moment(self, cut: float, kind: str) -> Sql:
        """The first microsecond that is not before a cut."""
        unit = SECONDS_A_DAY if kind == "date" else 1
        ticks = round(cut * unit * 1e6)
        ticks += ticks / 10**6 / unit < cut
        time = datetime.datetime(1970, 1, 1) + datetime.timedelta(microseconds=ticks)
        return self._timestamp(exp.Literal.string(str(time)))

    def as_number(self, value: Value) -> Sql:
        if value.kind == "logical":
            flag = "CAST(CASE :x WHEN TRUE THEN 1 WHEN FALSE THEN 0 END AS DOUBLE)"
            return fill(flag, x=value.sql)
        if not value.has_levels:
            return value.sql
        if self.name in _TEXT_AS_NUMBER:
            return self.native(_TEXT_AS_NUMBER[self.name], x=value.sql)
        return self.without_nan(fill("TRY_CAST(CAST(:x AS TEXT) AS DOUBLE)", x=value.sql))

    def as_text(self, sql: Sql) -> Sql:
        if self.dtypes is None and self.name in _EXACT_TEXT:
            return self.native(f"({_EXACT_TEXT[self.name]})", x=sql)
        return fill("CAST(:x AS TEXT)", x=sql)

    def _dtype(self, name: str) -> Any:
        return self.dtypes and self.dtypes.get(match_name(name, self.dtypes))

    def is_whole(self, name: str) -> bool:
        """Whether a column is known to hold whole numbers or flags, and so no NaN."""
        return getattr(self._dtype(name), "kind", "O") in "iub"

    def order_of(self, name: str) -> list[str]:
        """The levels of a column that is known to be ordered."""
        dtype = self._dtype(name)
        return list(dtype.categories) if getattr(dtype, "ordered", False) else []

    def among(self, value: Value, wanted: Sequence[str], levels: Sequence[str] = ()) -> Sql:
        """Whether a value has one of the wanted labels, which are some of `levels`.

        As in memory, the level 1 finds the number 1.0 but not the text 01, and the level TRUE
        finds a true boolean.
        """
        if value.is_time:
            unit = np.timedelta64(1, "D" if value.kind == "date" else "s")
            since = np.array(wanted, "datetime64[us]") - np.datetime64(0, "s")
            return self._one_of(value.sql, list(map(number, since / unit)))
        if not value.has_levels:
            return self._among_numbers(self.as_number(value), wanted)
        levels, chosen = levels or wanted, set(wanted)
        others = [*TRUTH, *(other for label in wanted for other in _spellings(label))]
        found = match_labels((other.removesuffix(" 00:00:00") for other in others), levels)
        twins = [x for x, at in zip(others, found, strict=True) if at >= 0 and levels[at] in chosen]
        by_text = self._among_texts(value.sql, list(dict.fromkeys([*wanted, *twins])))
        if self.dtypes is not None or self.name in STANDARD or not _are_numbers(levels):
            return by_text
        # Each engine spells a fraction or a large double in its own way.
        by_value = self._among_numbers(self.as_number(value), wanted)
        return choose([(self.native(_HOLDS_NUMBERS[self.name], x=value.sql), by_value)], by_text)

    def _one_of(self, sql: Sql, constants: Sequence[Sql]) -> Sql:
        """IN, with the list as one part, so that a long one costs nothing to copy."""
        listed = exp.Tuple(expressions=constants).sql(self.name, copy=False)[1:-1]
        return exp.In(this=sql.copy(), expressions=[exp.Var(this=listed)])

    def _among_texts(self, sql: Sql, labels: Sequence[str]) -> Sql:
        if self.name == "postgres":
            labels = [label for label in labels if "\0" not in label]
        if not labels:
            return exp.false()
        is_long = self.name == "duckdb" and self.dtypes is not None and len(labels) > _LONG_LIST
        if is_long and not any("\x1f" in label for label in labels):
            # DuckDB plans one long text far sooner than thousands of short ones.
            listed = self.text("\x1f".join(labels)).sql(self.name)
            parts = exp.Var(this=f"SELECT UNNEST(STRING_SPLIT({listed}, CHR(31)))")
            return exp.In(this=self.as_text(sql), expressions=[parts])
        return self._one_of(self.as_text(sql), list(map(self.text, labels)))

    def _among_numbers(self, sql: Sql, labels: Sequence[str]) -> Sql:
        whole, tests = [], []
        for label in labels:
            if not (label in (*TRUTH, "Inf", "-Inf") or isinstance(meaning(label), Decimal)):
                continue
            value = TRUTH[label] if label in TRUTH else float(label)
            if not math.isfinite(value) or value.is_integer():
                whole.append(number(value))
            else:
                # A label holds 15 digits of its number.
                slack = 5 * 10.0 ** (math.floor(math.log10(abs(value))) - 15)
                low, high = number(value - slack), number(value + slack)
                tests.append(exp.Between(this=sql.copy(), low=low, high=high))
        return either([self._one_of(sql, whole), *tests] if whole else tests)

    def is_missing(self, value: Value) -> Sql:
        if not value.has_levels or self.dtypes is not None or self.name in ("sqlite", *STANDARD):
            return fill("(:x IS NULL)", x=value.sql)
        # A code may be held as a number, and so be NaN.
        return fill(
            "(:x IS NULL OR (:is_number AND LOWER(CAST(:x AS TEXT)) IN ('nan', '-nan')))",
            x=value.sql,
            is_number=self.native(_HOLDS_NUMBERS[self.name], x=value.sql),
        )


def _are_numbers(levels: Sequence[str]) -> bool:
    meanings = set(map(meaning, levels))
    return len(meanings) == len(levels) and all(
        isinstance(each, Decimal) and len(each.as_tuple().digits) <= 15 for each in meanings
    )


def _spellings(label: str) -> Iterator[str]:
    """Other ways in which a column may spell a level."""
    if isinstance(value := meaning(label), Decimal):
        plain = f"{value:f}".removesuffix(".0")
        yield from (plain, f"{plain}.0", number_label(float(value)))
    elif _DAY.fullmatch(label):
        yield f"{label} 00:00:00"

"""Typed SQL values and constants that mean the same in every engine.

A gap is always NULL. Numbers are doubles, and dates are days and seconds since 1970 as in memory.
"""

import datetime
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, reduce
from itertools import islice
from typing import Final

import numpy as np
import sqlglot
from sqlglot import exp
from sqlglot.dialects.dialect import Dialect

from stattree.data.labels import TRUTH, match_labels, meaning
from stattree.data.vectors import SECONDS_A_DAY
from stattree.errors import FormulaError, StattreeError

Sql = exp.Expr
MAX_PARTS: Final = 20_000
"""SQL cannot name a value, so guards repeat it, and nested calls multiply the size."""
SPARKS: Final = ("spark", "spark2", "databricks", "hive")
# These sort NaN above every number. Elsewhere it does not exist, or fails every comparison.
_NAN_IS_LARGEST: Final = (*SPARKS, "duckdb", "postgres", "redshift", "snowflake", "oracle")
_DAY: Final = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Value:
    sql: Sql
    kind: str
    """As a vector's. Text and factors may be held in a column of any type."""

    @property
    def has_levels(self) -> bool:
        return self.kind in ("text", "factor", "ordered")

    @property
    def is_time(self) -> bool:
        return self.kind in ("date", "datetime")


@cache
def _parsed(template: str) -> Sql:
    return sqlglot.parse_one(template)


def fill(template: str, **parts: Sql) -> Sql:
    """SQL with each `:name` replaced by a copy of that part."""

    def put(node: Sql) -> Sql:
        return parts[node.name].copy() if isinstance(node, exp.Placeholder) else node

    for part in parts.values():
        if next(islice(part.walk(), MAX_PARTS, None), None):
            raise FormulaError("The expression is nested too deeply for SQL. Make it a column.")
    return _parsed(template).transform(put)


def number(value: float) -> Sql:
    """A double. Without an exponent, engines read a decimal and may round it differently."""
    if math.isnan(value):
        return fill("CAST(NULL AS DOUBLE)")
    if math.isinf(value):
        return fill(f"CAST('{'-' if value < 0 else ''}Infinity' AS DOUBLE)")
    digits = repr(abs(float(value))).removesuffix(".0")
    literal = exp.Literal.number(digits if "e" in digits else f"{digits}e0")
    return exp.Paren(this=exp.Neg(this=literal)) if value < 0 else literal


def choose(branches: Sequence[tuple[Sql, Sql]], otherwise: Sql | None = None) -> Sql:
    """A CASE expression."""
    if not branches:
        return otherwise or exp.Null()
    return exp.Case(
        ifs=[exp.If(this=test, true=then) for test, then in branches], default=otherwise
    )


def either(tests: Sequence[Sql]) -> Sql:
    if len(tests) < 2:
        return tests[0] if tests else exp.false()
    half = len(tests) // 2
    return exp.Paren(this=exp.Or(this=either(tests[:half]), expression=either(tests[half:])))


class Engine:
    """What differs from one SQL dialect to the next."""

    def __init__(self, dialect: str) -> None:
        self.name = str(dialect).strip().lower().replace("postgresql", "postgres")
        if not self.name.isalnum() or Dialect.get(self.name) is None:
            raise StattreeError(
                f'{dialect!r} is not an SQL dialect. Use "duckdb", "spark", "postgres", "sqlite" '
                "or another of sqlglot's."
            )

    def text(self, value: str) -> Sql:
        """Spark fills in `${...}` even inside quotes, and a NUL ends a query, so both are split."""
        pieces = re.split(r"(\0)|(?<=\$)(?=\{)", value)
        parts: list[Sql] = [
            fill("CHR(0)") if piece == "\0" else exp.Literal.string(piece)
            for piece in pieces
            if piece is not None
        ]
        return reduce(lambda x, y: fill("CONCAT(:x, :y)", x=x, y=y), parts)

    def name_of(self, name: str) -> Sql:
        if "\0" in name or ("${" in name and self.name in SPARKS):
            raise StattreeError(f"SQL cannot safely name the column {name!r}. Rename it.")
        return exp.Column(this=exp.Identifier(this=name, quoted=True))

    def without_nan(self, sql: Sql) -> Sql:
        if self.name in _NAN_IS_LARGEST:
            return fill("NULLIF(:x, CAST('NaN' AS DOUBLE))", x=sql)
        return sql

    def _double(self, sql: Sql, cast: str) -> Sql:
        # DuckDB trusts the ranges in a Parquet file, which leave NaN out, and then finds even
        # ISNAN false. TRY hides the range from its optimiser.
        operand = "TRY(:x)" if self.name == "duckdb" else ":x"
        return self.without_nan(fill(f"{cast}({operand} AS DOUBLE)", x=sql))

    def column(self, name: str, kind: str) -> Value:
        column = self.name_of(name)
        if kind == "numeric":
            return Value(self._double(column, "CAST"), kind)
        if kind == "logical":
            # In PostgreSQL a boolean has no cast to a double. Elsewhere, a flag may be 0/1 or NaN.
            if self.name == "postgres":
                return Value(fill("CAST(:x AS BOOLEAN)", x=column), kind)
            return Value(fill("(:x <> 0)", x=self.column(name, "numeric").sql), kind)
        if kind in ("date", "datetime"):
            return self.time(column, kind)
        return Value(column, kind)

    def timestamp(self, sql: Sql, kind: str) -> Sql:
        if self.name == "duckdb" and kind == "datetime":
            return fill(
                "CASE WHEN TYPEOF(:x) = 'TIMESTAMP WITH TIME ZONE' "
                "THEN TIMEZONE('UTC', CAST(:x AS TIMESTAMPTZ)) ELSE CAST(:x AS TIMESTAMP) END",
                x=sql,
            )
        return fill("CAST(:x AS TIMESTAMP)", x=sql)

    def time(self, sql: Sql, kind: str) -> Value:
        """Dates, times or ISO text as days or seconds."""
        if self.name == "sqlite":
            seconds = fill("ROUND((JULIANDAY(:x) - 2440587.5) * 86400, 3)", x=sql)
        elif self.name in SPARKS:
            # The time on the session's clock, so that a date is a whole number of days.
            clock = "FROM_UTC_TIMESTAMP(CAST(:x AS TIMESTAMP), CURRENT_TIMEZONE())"
            seconds = fill(f"(UNIX_MICROS({clock}) / 1e6)", x=sql)
        else:
            seconds = exp.TimeToUnix(this=self.timestamp(sql, kind))
        days = fill(f"(:x / {SECONDS_A_DAY}e0)", x=seconds)
        return Value(days if kind == "date" else seconds, kind)

    def moment(self, cut: float, kind: str) -> Sql:
        """The first microsecond that is not before a cut."""
        unit = SECONDS_A_DAY if kind == "date" else 1
        ticks = round(cut * unit * 1e6)
        ticks += ticks / 10**6 / unit < cut
        time = datetime.datetime(1970, 1, 1) + datetime.timedelta(microseconds=ticks)
        return fill("CAST(:x AS TIMESTAMP)", x=exp.Literal.string(str(time)))

    def as_number(self, value: Value) -> Sql:
        if value.kind == "logical":
            return fill("CASE :x WHEN TRUE THEN 1e0 WHEN FALSE THEN 0e0 END", x=value.sql)
        if value.has_levels:
            return self._double(value.sql, "TRY_CAST")
        return value.sql

    def among(self, value: Value, wanted: Sequence[str], levels: Sequence[str] = ()) -> Sql:
        """Whether a value has one of the wanted labels, which are some of `levels`.

        As in memory, the level 1 finds the number 1.0, and the level TRUE a true boolean.
        """
        levels = levels or wanted
        meanings = [meaning(level) for level in levels]
        are_numbers = len(set(meanings)) == len(levels) and all(
            isinstance(m, Decimal) and len(m.as_tuple().digits) <= 15 for m in meanings
        )
        if value.is_time:
            unit = np.timedelta64(1, "D" if value.kind == "date" else "s")
            since = np.array(wanted, "datetime64[us]") - np.datetime64(0, "s")
            return exp.In(this=value.sql.copy(), expressions=list(map(number, since / unit)))
        if not value.has_levels or are_numbers:
            return self._among_numbers(self.as_number(value), wanted)
        others = [*TRUTH, *(f"{label} 00:00:00" for label in wanted if _DAY.fullmatch(label))]
        found = match_labels((other.removesuffix(" 00:00:00") for other in others), levels)
        chosen = set(wanted)
        twins = [x for x, at in zip(others, found, strict=True) if at >= 0 and levels[at] in chosen]
        spellings = list(map(self.text, dict.fromkeys([*wanted, *twins])))
        return exp.In(this=fill("CAST(:x AS TEXT)", x=value.sql), expressions=spellings)

    def _among_numbers(self, sql: Sql, labels: Sequence[str]) -> Sql:
        whole, tests = [], []
        for label in labels:
            try:
                value = TRUTH[label] if label in TRUTH else float(label)
            except ValueError:
                continue
            if not math.isfinite(value) or value.is_integer():
                whole.append(number(value))
            else:
                # A label holds 15 digits of its number.
                slack = 5 * 10.0 ** (math.floor(math.log10(abs(value))) - 15)
                ends = {"low": number(value - slack), "high": number(value + slack)}
                tests.append(fill(":x BETWEEN :low AND :high", x=sql, **ends))
        return either([exp.In(this=sql.copy(), expressions=whole)] * bool(whole) + tests)

    def is_missing(self, value: Value) -> Sql:
        if not value.has_levels or self.name not in (*SPARKS, "duckdb"):
            return fill("(:x IS NULL)", x=value.sql)
        # A code may be held as a number, and so be NaN.
        return fill(
            "(:x IS NULL OR (LOWER(TYPEOF(:x)) IN ('double', 'float') "
            "AND LOWER(CAST(:x AS TEXT)) IN ('nan', '-nan')))",
            x=value.sql,
        )

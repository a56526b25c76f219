"""Typed SQL values and constants that mean the same in every engine.

A gap is always NULL. Numbers are doubles, and dates are days and seconds since 1970 as in memory.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Final

import sqlglot
from sqlglot import exp

from stattree.errors import FormulaError

Sql = exp.Expr
MAX_PARTS: Final = 20_000
"""SQL cannot name a value, so guards repeat it, and nested calls multiply the size."""
TOO_DEEP: Final = "The expression is nested too deeply for SQL. Make it a column."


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
            raise FormulaError(TOO_DEEP)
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

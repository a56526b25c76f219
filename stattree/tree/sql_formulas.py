"""A formula's variables and rules as SQL, with R's treatment of gaps and infinities."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from itertools import compress
from typing import Final

import numpy as np
import pandas as pd

from stattree.data.formulas.evaluation import compute, constants, named_arguments
from stattree.data.formulas.functions import listed_labels
from stattree.data.formulas.syntax import (
    COMPARISONS,
    Call,
    Column,
    Expression,
    Number,
    Text,
    columns_of,
    deparse,
)
from stattree.data.limits import LARGEST_EXACT
from stattree.data.vectors import SECONDS_A_DAY, Vector, as_time
from stattree.errors import FormulaError
from stattree.tree.sql_engine import STANDARD, Engine
from stattree.tree.sql_values import Sql, Value, choose, fill, number

_INF: Final = "CAST('Infinity' AS DOUBLE)"


def _whole(function: str, x: str = ":x") -> str:
    # Spark's FLOOR gives a 64-bit integer, which large numbers overflow.
    return f"CASE WHEN ABS({x}) < 1e15 THEN CAST({function}({x}) AS DOUBLE) ELSE {x} END"


def _logarithm(function: str) -> str:
    return f"CASE WHEN :x > 0 THEN {function} WHEN :x = 0 THEN -{_INF} END"


# `:rest` is C's fmod, which has the sign of x. R's remainder has that of y.
_REMAINDER: Final = (
    f"CASE WHEN :y = 0 OR ABS(:x) = {_INF} THEN NULL WHEN SIGN(:rest) * SIGN(:y) < 0 "
    "THEN :rest + :y ELSE :rest END"
)
_FMOD: Final = {
    "sqlite": "MOD(:x, :y)",
    # PostgreSQL has a remainder only of decimals, and a cast to one keeps 15 digits. So each double
    # is taken apart into its whole mantissa m and its exponent e, and the remainder is exact.
    "postgres": "SIGN(:x) * (SELECT CAST(MOD(a.m * POWER(2.0, a.e - LEAST(a.e, b.e)), "
    "NULLIF(b.m, 0) * POWER(2.0, b.e - LEAST(a.e, b.e))) AS FLOAT8) "
    "* POWER(CAST(2 AS FLOAT8), LEAST(a.e, b.e) - 1075) FROM {}, {})".format(
        *(
            "(SELECT GREATEST(bits >> 52, 1) AS e, (bits & 4503599627370495) "
            "+ LEAST(bits >> 52, 1) * 4503599627370496 AS m FROM (SELECT CAST(CAST('x' || "
            f"ENCODE(FLOAT8SEND(ABS(CAST({value} AS FLOAT8))), 'hex') AS BIT(64)) AS BIGINT) "
            f"AS bits) AS t) AS {name}"
            for value, name in ((":x", "a"), (":y", "b"))
        )
    ),
}
# Engines raise an error or give NULL outside a function's domain, each in its own way.
_NUMERIC: Final = {
    **{operator: f"(:x {operator} :y)" for operator in "+-*"},
    "/": f"CASE WHEN :y = 0 THEN :x * {_INF} ELSE :x / :y END",
    "^": "CASE WHEN :x = 1 OR :y = 0 THEN 1e0 ELSE POWER(:x, :y) END",
    "%%": _REMAINDER,
    "%/%": f"CASE WHEN :y = 0 THEN :x * {_INF} ELSE ROUND((:x - {_REMAINDER}) / :y) END",
    **{name: f"{name}(:x)" for name in ("abs", "exp", "atan", "tanh")},
    **{name: f"CASE WHEN ABS(:x) < {_INF} THEN {name}(:x) END" for name in ("sin", "cos", "tan")},
    **{name: f"CASE WHEN ABS(:x) <= 1 THEN {name}(:x) END" for name in ("asin", "acos")},
    "sign": "CAST(SIGN(:x) AS DOUBLE)",
    "sqrt": "CASE WHEN :x >= 0 THEN SQRT(:x) END",
    "expm1": "CASE WHEN ABS(:x) < 1e-8 THEN :x ELSE EXP(:x) - 1 END",
    "log": _logarithm("LN(:x)"),
    "log2": _logarithm(":own"),
    "log10": _logarithm(":own"),
    "log1p": "CASE WHEN ABS(:x) < 1e-8 THEN :x WHEN :x > -1 THEN LN(1 + :x) "
    f"WHEN :x = -1 THEN -{_INF} END",
    "floor": _whole("FLOOR"),
    "ceiling": _whole("CEIL"),
    "trunc": f"(SIGN(:x) * {_whole('FLOOR', 'ABS(:x)')})",
    "as.integer": "CASE WHEN ABS(:x) < 2147483648 THEN SIGN(:x) * FLOOR(ABS(:x)) * 1e0 END",
    **dict.fromkeys(("as.numeric", "as.double"), ":x"),
}
_LOG2: Final = "(LN(:x) / LN(CAST(2 AS DOUBLE)))"
_EXP: Final = f"CASE WHEN :x > 709.782712893384 THEN {_INF} WHEN :x < -745 THEN 0 ELSE EXP(:x) END"
_POWER: Final = (
    "CASE WHEN :x = 1 OR :y = 0 THEN 1e0 "
    f"WHEN :x = 0 AND :y < 0 THEN {_INF} "
    f"WHEN :x < 0 AND :y <> FLOOR(:y) THEN CASE WHEN :x = -{_INF} THEN POWER(ABS(:x), :y) END "
    "ELSE POWER(:x, :y) END"
)
# PostgreSQL raises an error where others give NaN or an infinity, and has no LOG2 of a double.
_POSTGRES: Final = {
    "^": _POWER,
    "exp": _EXP,
    "expm1": f"CASE WHEN ABS(:x) < 1e-8 THEN :x ELSE {_EXP} - 1 END",
    "log2": _logarithm(
        f"CASE WHEN POWER(2, LEAST(ROUND({_LOG2}), 1023)) = :x THEN ROUND({_LOG2}) ELSE {_LOG2} END"
    ),
}
_LOGICAL: Final = {
    "&": "(:x AND :y)",
    "|": "(:x OR :y)",
    "!": "(NOT :x)",
    "xor": "(:x <> :y)",
    "as.logical": ":x",
}
_FACTORS: Final = ("factor", "ordered", "as.factor", "as.ordered", "as.character")
_BELOW, _ABOVE = "FLOOR(:x * :scale)", "CEIL(:x * :scale)"
_DOWN, _UP = f":x - {_BELOW} / :scale", f"{_ABOVE} / :scale - :x"
_ROUND: Final = (
    f"CASE WHEN ABS(:x * :scale) >= 1e15 THEN :x WHEN {_DOWN} < {_UP} "
    f"OR ({_DOWN} = {_UP} AND FLOOR({_BELOW} / 2e0) * 2 = {_BELOW}) "
    f"THEN {_BELOW} / :scale ELSE {_ABOVE} / :scale END"
)


class Translator:
    """`kinds` has the type of each column. One that it lacks is judged by how it is used."""

    def __init__(self, engine: Engine, kinds: Mapping[str, str]) -> None:
        self.engine, self.kinds = engine, kinds

    def value(self, expression: Expression, guess: str = "numeric") -> Value:
        if isinstance(expression, Column):
            return self.engine.column(expression.name, self.kinds.get(expression.name, guess))
        if not (isinstance(expression, Call) and columns_of(expression)):
            return self._constant(constants(expression), guess)
        name, arguments = expression.function, named_arguments(expression)
        named = {key: argument for key, argument in arguments if key != "..."}
        given = [argument for key, argument in arguments if key in ("...", "x", "y")]
        if name in ("(", "I"):
            return self.value(given[0], guess)
        if self.engine.name in STANDARD and name not in _FACTORS:
            raise FormulaError(
                f"stattree writes {self.engine.name} only for plain columns. "
                f"Make {deparse(expression)} a column, and use that in the formula."
            )
        if name in _LOGICAL:
            parts = dict(zip("xy", map(self.truth, given), strict=False))
            return Value(fill(_LOGICAL[name], **parts), "logical")
        if name in COMPARISONS:
            return Value(self._compare(expression, *given), "logical")
        if name == "%in%":
            return Value(self._among(given[0], constants(named["table"])), "logical")
        if name == "is.na":
            return Value(self.engine.is_missing(self.value(given[0], "text")), "logical")
        if name in ("is.finite", "is.infinite"):
            template = f"COALESCE(ABS(:x) {'<' if name == 'is.finite' else '='} {_INF}, FALSE)"
            return Value(fill(template, x=self.number(given[0])), "logical")
        if name == "ifelse":
            yes, no = self._alike([named["yes"], named["no"]])
            test = self.truth(named["test"])
            sql = fill(
                "CASE :x WHEN TRUE THEN :a WHEN FALSE THEN :b END", x=test, a=yes.sql, b=no.sql
            )
            return Value(sql, yes.kind)
        if name in ("pmin", "pmax"):
            return self._extreme(
                name, given, "na.rm" in named and constants(named["na.rm"]).values[0] == 1
            )
        if name in _FACTORS:
            return self._factor(expression, named)
        if name == "cut":
            return self._cut(expression, named)
        if name in ("as.Date", "as.POSIXct") and not {"format", "origin"} & named.keys():
            return self._time(self.value(given[0], "date"), name)
        if name == "round":
            digits = constants(named["digits"]).values[0] if "digits" in named else 0
            scale = number(10.0 ** math.floor(digits + 0.5))
            return Value(fill(_ROUND, x=self.number(given[0]), scale=scale), "numeric")
        if "base" in named:
            return self.value(_to_base(given[0], named["base"]))
        return self._calculate(expression, [self.value(argument) for argument in given])

    def number(self, expression: Expression) -> Sql:
        return self.engine.as_number(self.value(expression))

    def truth(self, expression: Expression) -> Sql:
        value = self.value(expression, "logical")
        if value.has_levels:
            yes = self.engine.among(value, ["TRUE", "T"])
            no = self.engine.among(value, ["FALSE", "F"])
            return fill("CASE WHEN :yes THEN TRUE WHEN :no THEN FALSE END", yes=yes, no=no)
        return value.sql if value.kind == "logical" else fill("(:x <> 0)", x=value.sql)

    def _constant(self, vector: Vector, guess: str) -> Value:
        if vector.has_levels and guess in ("date", "datetime"):
            vector = as_time(vector, "datetime")
        if vector.missing[0]:
            return Value(fill("NULL"), guess)
        if vector.has_levels:
            return Value(self.engine.text(listed_labels(vector)[0]), "text")
        if vector.kind == "logical":
            return Value(fill("TRUE" if vector.values[0] else "FALSE"), "logical")
        return Value(number(vector.values[0]), vector.kind)

    def _alike(self, expressions: list[Expression]) -> list[Value]:
        """Values of one type, which the known ones decide."""
        kinds = {self.value(expression, "unknown").kind for expression in expressions} - {"unknown"}
        order = ("datetime", "date", "text", "factor", "ordered", "numeric", "logical")
        kind = next((kind for kind in order if kind in kinds), "numeric")
        values = [self.value(expression, kind) for expression in expressions]
        if kind in ("date", "datetime"):
            return [self.in_unit(value, kind) for value in values]
        if kind in ("text", "factor", "ordered"):
            return [Value(self.engine.as_text(value.sql), "text") for value in values]
        return (
            values if kind == "logical" else [Value(self.engine.as_number(v), kind) for v in values]
        )

    def in_unit(self, value: Value, kind: str) -> Value:
        if value.has_levels:
            return self.engine.time(value.sql, kind)
        if not value.is_time or value.kind == kind:
            return Value(value.sql, kind)
        operator = "/" if kind == "date" else "*"
        return Value(fill(f"(:x {operator} {SECONDS_A_DAY}e0)", x=value.sql), kind)

    def _time(self, value: Value, function: str) -> Value:
        if function == "as.POSIXct":
            return self.in_unit(value, "datetime")
        return Value(fill(_whole("FLOOR"), x=self.in_unit(value, "date").sql), "date")

    def _compare(self, call: Call, left: Expression, right: Expression) -> Sql:
        operator = {"==": "=", "!=": "<>"}.get(call.function, call.function)
        variable, other = (left, right) if columns_of(left) else (right, left)
        if operator in ("=", "<>") and not columns_of(other):
            choice = constants(other)
            value = self.value(variable, choice.kind)
            if (value.has_levels or choice.has_levels) and not (value.is_time or choice.is_time):
                test = self.engine.among(value, listed_labels(choice))
                gap = fill("TRUE") if choice.missing[0] else self.engine.is_missing(value)
                template = f"CASE WHEN NOT :gap THEN COALESCE(:test, FALSE) {operator} TRUE END"
                return fill(template, gap=gap, test=test)
        if isinstance(variable, Column) and not columns_of(other):
            if order := self.engine.order_of(variable.name):
                return self._compare_grades(call, variable, order)
            is_whole = self.kinds.get(variable.name) != "logical" and self.engine.is_whole(
                variable.name
            )
            if is_whole and (whole := _whole_literal(other)):
                # As doubles, whole numbers past 2^53 would merge.
                sides = {variable: self.engine.name_of(variable.name), other: whole}
                return fill(f"(:x {operator} :y)", x=sides[left], y=sides[right])
        x, y = self._alike([left, right])
        if x.has_levels and operator not in ("=", "<>"):
            raise _unsupported(call)
        return fill(f"(:x {operator} :y)", x=x.sql, y=y.sql)

    def _compare_grades(self, call: Call, column: Column, order: list[str]) -> Sql:
        """Ask the comparison itself which of an ordered factor's levels meet it."""
        grades = pd.DataFrame({column.name: pd.Categorical(order, order, ordered=True)})
        met, value = list(compress(order, compute(call, grades).values == 1)), self.value(column)
        test, gap = self.engine.among(value, met, order), self.engine.is_missing(value)
        return fill("CASE WHEN NOT :gap THEN COALESCE(:test, FALSE) END", gap=gap, test=test)

    def _among(self, expression: Expression, table: Vector) -> Sql:
        value, labels = self.value(expression, table.kind), listed_labels(table)
        test = self.engine.among(value, labels) if labels else fill("FALSE")
        template = f"CASE WHEN :gap THEN {table.missing.any()} ELSE COALESCE(:test, FALSE) END"
        return fill(template, gap=self.engine.is_missing(value), test=test)

    def _extreme(self, name: str, given: list[Expression], skips_gaps: bool) -> Value:
        # LEAST skips NULL in some engines and not in others.
        wins = "<=" if name == "pmin" else ">="
        rest = "ELSE COALESCE(:x, :y) " if skips_gaps else ""
        template = f"CASE WHEN :x {wins} :y THEN :x WHEN :y {wins} :x THEN :y {rest}END"
        values = self._alike(given)
        sql = reduce(lambda x, y: fill(template, x=x, y=y), map(self.engine.as_number, values))
        return Value(sql, values[0].kind if values[0].is_time else "numeric")

    def _factor(self, call: Call, named: dict[str, Expression]) -> Value:
        value = self.value(named["x"], "text")
        if "levels" not in named:
            if "labels" in named:
                raise _unsupported(call)
            return value
        levels = listed_labels(constants(named["levels"]))
        labels = listed_labels(constants(named.get("labels", named["levels"])))
        branches = [
            (self.engine.among(value, [level], levels), self.engine.text(label))
            for level, label in zip(levels, labels, strict=True)
        ]
        return Value(choose(branches), "factor")

    def _cut(self, call: Call, named: dict[str, Expression]) -> Value:
        """Ask `cut` itself for the band at each break, and just below it."""
        edges = np.sort(constants(named["breaks"]).values)
        probes = np.column_stack([np.nextafter(edges, -np.inf), edges]).ravel()
        probing = tuple(Column("x") if part is named["x"] else part for part in call.arguments)
        bands = compute(replace(call, arguments=probing), pd.DataFrame({"x": probes}))
        x = self.number(named["x"])
        branches: list[tuple[Sql, Sql]] = []
        for place in range(len(probes)):
            test = fill(f":x {'<=' if place % 2 else '<'} :y", x=x, y=number(edges[place // 2]))
            band = self._constant(bands.take(np.array([place])), "unknown").sql
            if branches and branches[-1][1] == band:
                branches.pop()
            branches.append((test, band))
        return Value(choose(branches), "factor" if bands.has_levels else "numeric")

    def _calculate(self, call: Call, values: list[Value]) -> Value:
        name, kind = call.function, "numeric"
        # A factor's codes depend on its levels, which an engine does not know.
        uses_codes = any(value.kind in ("factor", "ordered") for value in values)
        if name not in _NUMERIC or uses_codes or _is_factor_call(call.arguments[0]):
            raise _unsupported(call)
        if len(values) == 1 and name in "+-":
            values = [Value(number(0), "numeric"), *values]
        if name == "-" and all(value.is_time for value in values):
            x, y = (self.in_unit(value, "datetime").sql for value in values)
            return Value(fill(f"((:x - :y) / {SECONDS_A_DAY}e0)", x=x, y=y), kind)
        if name in "+-" and any(value.is_time for value in values):
            kind = "date"
        parts = dict(zip("xy", map(self.engine.as_number, values), strict=False))
        engine, template = self.engine, _NUMERIC[name]
        if engine.name == "postgres":
            template = _POSTGRES.get(name, template)
        if ":rest" in template:
            parts["rest"] = engine.native(f"({_FMOD.get(engine.name, ':x % :y')})", **parts)
        if ":own" in template:  # sqlglot would write LOG(base, x), which is less exact.
            parts["own"] = engine.native(f"{name.upper()}(:x)", **parts)
        sql = fill(f"({template})", **parts)
        return Value(self.engine.without_nan(sql) if len(values) == 2 else sql, kind)


def _whole_literal(expression: Expression) -> Sql | None:
    """A whole number in all its digits. The parser keeps a long one as text."""
    if isinstance(expression, Text) and re.fullmatch(r"-?[0-9]+", expression.value):
        return fill(f"({expression.value})")
    if (
        isinstance(expression, Number)
        and float(expression.value).is_integer()
        and expression.value < LARGEST_EXACT
    ):
        return fill(f"({expression.value:.0f})")
    return None


def _is_factor_call(expression: Expression) -> bool:
    return isinstance(expression, Call) and expression.function in _FACTORS[:-1]


def _to_base(x: Expression, base: Expression) -> Call:
    if not columns_of(base) and (value := constants(base).values[0]) in (2, 10):
        return Call(f"log{value:.0f}", (x,))
    return Call("/", (Call("log", (x,)), Call("log", (base,))))


def _unsupported(call: Call) -> FormulaError:
    return FormulaError(
        f"{deparse(call)} has no translation to SQL. Make it a column, and use that in the formula."
    )

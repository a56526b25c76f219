"""The R functions that formulas and rules may call. Each works on one row at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from stattree.data.formulas import operators
from stattree.data.formulas.operators import logical, numbers, unify
from stattree.data.formulas.syntax import COMPARISONS, Call, Expression
from stattree.data.labels import MISSING, TRUTH, UNSEEN, match_labels
from stattree.data.vectors import (
    Kind,
    Vector,
    as_factor,
    as_time,
    constant,
    labelled,
    parse_times,
    with_levels,
)
from stattree.errors import DataError, FormulaError

LIST_PARAMETERS = ("table", "levels", "labels", "breaks")
"""Parameters that take constants such as `c("A", "B")` or `1:3`, not a value for each row."""


@dataclass(frozen=True)
class Function:
    """`parameters` has R's names. Those after `*` must be named, and `...` takes any number."""

    apply: Callable[..., Vector]
    parameters: str = "x"
    required: int = 1


def match_arguments(call: Call, parameters: str, required: int) -> list[tuple[str, Expression]]:
    """Pair each argument with its parameter as R does: by name first, then by position."""
    known = parameters.split()
    names = call.names or ("",) * len(call.arguments)
    free = [name for name in parameters.partition("*")[0].split() if name not in names]
    matched = []
    for name, argument in zip(names, call.arguments, strict=True):
        if name and (name not in known or name == "..."):
            raise FormulaError(f"The argument {name!r} of {call.function}() is not supported.")
        if name and names.count(name) > 1:
            raise FormulaError(f"{call.function}() is given {name!r} twice.")
        if not (name or free):
            raise FormulaError(f"{call.function}() is given too many arguments.")
        matched.append((name or (free[0] if free[0] == "..." else free.pop(0)), argument))
    for name in known[:required]:
        if all(name != given for given, _ in matched):
            wanted = "an argument" if name == "..." else f"its argument {name!r}"
            raise FormulaError(f"{call.function}() needs {wanted}.")
    return matched


def _option(vector: Vector | None, default: Any) -> Any:
    if vector is None:
        return default
    if not vector.is_constant or vector.missing[0] or vector.has_levels != isinstance(default, str):
        raise DataError(f"an option must be one value, such as {default!r}.")
    return vector.levels[vector.values[0]] if vector.has_levels else vector.values[0]


def listed_labels(vector: Vector) -> list[str]:
    vector = with_levels(vector)
    return [vector.levels[code] for code in vector.values.tolist() if code != MISSING]


def _elementwise(operation: np.ufunc) -> Function:
    return Function(lambda x: Vector("numeric", operation(numbers(x))))


def _log(x: Vector, base: Vector | None = None) -> Vector:
    values = numbers(x)
    if base is None:
        return Vector("numeric", np.log(values))
    # A quotient of logarithms misses exact powers: log(1000) / log(10) is below 3.
    bases = numbers(base)
    exact = [np.log10(values), np.log2(values)]
    return Vector(
        "numeric", np.select([bases == 10, bases == 2], exact, np.log(values) / np.log(bases))
    )


def _round(x: Vector, digits: Vector | None = None) -> Vector:
    """The nearer of the two candidates as doubles, and the even one if they are equally near."""
    values = numbers(x)
    scale = 10.0 ** np.floor(_option(digits, 0) + 0.5)
    below, above = np.floor(values * scale), np.ceil(values * scale)
    down, up = values - below / scale, above / scale - values
    rounded = np.where((down < up) | ((down == up) & (below % 2 == 0)), below, above) / scale
    return Vector("numeric", np.where(np.abs(values * scale) < 1e15, rounded, values))


def _extreme(
    strict: np.ufunc, lenient: np.ufunc, *vectors: Vector, na_rm: Vector | None = None
) -> Vector:
    alike = unify(vectors)
    operation = lenient if _option(na_rm, False) else strict
    values = reduce(operation, [v.values if v.is_time else numbers(v) for v in alike])
    return Vector(alike[0].kind if alike[0].is_time else "numeric", values)


def _ifelse(test: Vector, yes: Vector, no: Vector) -> Vector:
    truth = operators.as_logical(test)
    yes, no = unify([yes, no])
    values = np.where(truth.values == 1, yes.values, no.values)
    return replace(
        yes, values=np.where(truth.missing, MISSING if yes.has_levels else np.nan, values)
    )


def _factor(
    x: Vector,
    levels: Vector | None = None,
    labels: Vector | None = None,
    ordered: Vector | None = None,
) -> Vector:
    if levels is None:
        factor = as_factor(x, "the factor", drop_unused=True)
        codes, names = factor.values, list(factor.levels)
    else:
        names, coded = listed_labels(levels), with_levels(x)
        if len(set(names)) < len(names):
            raise DataError("a level is listed twice.")
        positions = match_labels(coded.levels, names)
        codes = coded.per_level(np.where(positions == UNSEEN, MISSING, positions), MISSING)
    is_ordered = _option(ordered, x.kind == "ordered")
    return labelled("ordered" if is_ordered else "factor", codes, _relabel(names, labels))


def _relabel(names: list[str], labels: Vector | None) -> list[str]:
    if labels is None:
        return names
    if len(given := listed_labels(labels)) != len(names):
        raise DataError(f"there are {len(names)} levels but {len(given)} labels.")
    return given


def _cut(
    x: Vector,
    breaks: Vector,
    labels: Vector | None = None,
    include_lowest: Vector | None = None,
    right: Vector | None = None,
    dig_lab: Vector | None = None,
    ordered_result: Vector | None = None,
) -> Vector:
    values, edges = numbers(x), np.sort(numbers(breaks))
    if len(edges) < 2 or not (edges[1:] > edges[:-1]).all():
        raise DataError("list two or more different breaks, such as c(0, 25, 65, Inf).")
    closed_right = bool(_option(right, True))
    codes = np.searchsorted(edges, values, side="left" if closed_right else "right") - 1
    codes[codes == len(edges) - 1] = MISSING

    for digits in range(min(max(int(_option(dig_lab, 3)), 1), 17), 18):
        ends = [f"{edge + 0:.{digits}g}".replace("inf", "Inf") for edge in edges]
        if len(set(ends)) == len(ends):
            break
    names = [f"({a},{b}]" if closed_right else f"[{a},{b})" for a, b in pairwise(ends)]
    if _option(include_lowest, False):
        outer = 0 if closed_right else len(names) - 1
        codes[values == edges[0 if closed_right else -1]] = outer
        names[outer] = f"[{names[outer][1:-1]}]"
    if labels is not None and labels.kind == "logical" and labels.values.tolist() == [0]:
        return Vector("numeric", np.where(codes == MISSING, np.nan, codes + 1), is_integer=True)
    kind: Kind = "ordered" if _option(ordered_result, False) else "factor"
    return labelled(kind, codes, _relabel(names, labels))


def _as_numeric(x: Vector) -> Vector:
    if x.kind == "text":
        table = [operators.read_number(level) for level in x.levels]
        return Vector("numeric", x.per_level(table, np.nan))
    if x.has_levels:
        return Vector("numeric", np.where(x.missing, np.nan, x.values + 1))
    if x.kind == "datetime":
        # Rows that all fall on midnight are dates, so the unit would change with the data.
        raise DataError("use a date with a time as it is, or through as.Date().")
    return Vector("numeric", x.values)


def _as_integer(x: Vector) -> Vector:
    values = np.trunc(_as_numeric(x).values) + 0.0
    return Vector("numeric", np.where(np.abs(values) < 2**31, values, np.nan), is_integer=True)


def _as_logical(x: Vector) -> Vector:
    if not x.has_levels:
        return operators.as_logical(x)
    truth = TRUTH | {"T": 1.0, "F": 0.0}
    return Vector("logical", x.per_level([truth.get(level, np.nan) for level in x.levels], np.nan))


def _as_date(x: Vector, format: Vector | None = None, origin: Vector | None = None) -> Vector:
    if x.has_levels:
        x = parse_times(x, _option(format, "ISO8601"))
    if x.is_time:
        return Vector("date", np.floor(as_time(x, "date").values))
    start = as_time(operators.text(_option(origin, "1970-01-01")), "date")
    return Vector("date", start.values + x.values)


def _as_datetime(x: Vector, tz: Vector | None = None, format: Vector | None = None) -> Vector:
    if _option(tz, "UTC") not in ("UTC", "GMT"):
        raise DataError('only tz = "UTC" is supported.')
    if x.has_levels:
        x = parse_times(x, _option(format, "ISO8601"))
    return as_time(x, "datetime") if x.is_time else Vector("datetime", x.values)


_ELEMENTWISE: dict[str, np.ufunc] = {
    "abs": np.abs,
    "sign": np.sign,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "expm1": np.expm1,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "floor": np.floor,
    "ceiling": np.ceil,
    "trunc": np.trunc,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "tanh": np.tanh,
}

FUNCTIONS: dict[str, Function] = {
    "TRUE": Function(lambda: constant(1, "logical"), "", 0),
    "FALSE": Function(lambda: constant(0, "logical"), "", 0),
    "NA": Function(lambda: constant(np.nan, "logical"), "", 0),
    "(": Function(lambda x: x),
    "I": Function(lambda x: x),
    **{name: Function(partial(operators.calculate, name), "...") for name in operators.ARITHMETIC},
    **{name: Function(partial(operators.compare, name), "...") for name in COMPARISONS},
    "&": Function(operators.both, "..."),
    "|": Function(operators.either, "..."),
    "!": Function(operators.negate, "..."),
    "%in%": Function(lambda x, table: operators.is_among(x, table), "x table", 2),
    "xor": Function(lambda x, y: operators.compare("!=", *map(_as_logical, (x, y))), "x y", 2),
    "is.na": Function(lambda x: logical(x.missing)),
    "is.finite": Function(lambda x: logical(np.isfinite(x.values) & ~x.missing)),
    "is.infinite": Function(lambda x: logical(np.isinf(x.values))),
    **{name: _elementwise(operation) for name, operation in _ELEMENTWISE.items()},
    "log": Function(_log, "x base"),
    "round": Function(_round, "x digits"),
    "pmin": Function(partial(_extreme, np.minimum, np.fmin), "... * na.rm"),
    "pmax": Function(partial(_extreme, np.maximum, np.fmax), "... * na.rm"),
    "ifelse": Function(_ifelse, "test yes no", 3),
    "cut": Function(_cut, "x breaks labels include.lowest right dig.lab ordered_result", 2),
    "factor": Function(_factor, "x levels labels * ordered"),
    "ordered": Function(
        partial(_factor, ordered=replace(constant(1), is_constant=True)), "x levels labels"
    ),
    "as.factor": Function(lambda x: as_factor(x, "the factor")),
    "as.ordered": Function(
        lambda x: replace(
            as_factor(x, "the factor", drop_unused=x.kind != "ordered"), kind="ordered"
        )
    ),
    "as.character": Function(lambda x: replace(with_levels(x), kind="text")),
    "as.numeric": Function(_as_numeric),
    "as.double": Function(_as_numeric),
    "as.integer": Function(_as_integer),
    "as.logical": Function(_as_logical),
    "as.Date": Function(_as_date, "x format * origin"),
    "as.POSIXct": Function(_as_datetime, "x tz * format"),
}

"""R's arithmetic, comparisons and three-valued logic on vectors."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stattree.data.collation import sort_levels
from stattree.data.labels import MISSING, TRUTH, UNSEEN, match_labels
from stattree.data.vectors import (
    SECONDS_A_DAY,
    Kind,
    Vector,
    as_time,
    describe_kind,
    labelled,
    with_levels,
)
from stattree.errors import DataError

_WHOLE = re.compile(r"-?[0-9]{1,100}")
_LONG_DIGITS = 16

ARITHMETIC: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_COMPARISONS: dict[str, np.ufunc] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}


def numbers(vector: Vector) -> NDArray[np.float64]:
    """The values of a numeric or logical vector."""
    if vector.kind in ("numeric", "logical"):
        return vector.values
    if vector.is_integer:
        return _spelt_numbers(vector)
    if vector.missing.all():
        return np.full(len(vector.values), np.nan)
    raise DataError(f"numbers are needed, not {describe_kind(vector.kind)}.")


def logical(truth: NDArray[np.bool_], missing: NDArray[np.bool_] | bool = False) -> Vector:
    return Vector("logical", np.where(missing, np.nan, truth))


def as_logical(vector: Vector) -> Vector:
    if vector.kind == "logical":
        return vector
    values = numbers(vector)
    return logical(values != 0, np.isnan(values))


def negate(vector: Vector) -> Vector:
    return Vector("logical", 1 - as_logical(vector).values)


def both(left: Vector, right: Vector) -> Vector:
    first, second = as_logical(left).values, as_logical(right).values
    return Vector("logical", np.where((first == 0) | (second == 0), 0.0, first * second))


def either(left: Vector, right: Vector) -> Vector:
    return negate(both(negate(left), negate(right)))


def calculate(operator: str, left: Vector, right: Vector | None = None) -> Vector:
    if right is None:
        return Vector("numeric", numbers(left) * (-1 if operator == "-" else 1))
    operation = ARITHMETIC[operator]
    if operator == "-" and left.is_time and right.is_time:
        seconds = as_time(left, "datetime").values - as_time(right, "datetime").values
        return Vector("numeric", seconds / SECONDS_A_DAY)
    if operator in ("+", "-") and left.kind == "date":
        return Vector("date", operation(left.values, numbers(right)))
    if operator == "+" and right.kind == "date":
        return Vector("date", numbers(left) + right.values)
    return Vector("numeric", operation(numbers(left), numbers(right)))


def compare(operator: str, left: Vector, right: Vector) -> Vector:
    missing = left.missing | right.missing
    if missing.all():
        return logical(missing, missing)
    first, second = _comparable(left, right, needs_order=operator not in ("==", "!="))
    return logical(_COMPARISONS[operator](first, second), missing)


def is_among(vector: Vector, choices: Vector) -> Vector:
    """R's `%in%`, which is never NA."""
    missing, is_gap = vector.missing, choices.missing
    found = np.zeros(len(missing), dtype=bool)
    if not (missing.all() or is_gap.all()):
        values, wanted = _comparable(vector, choices, needs_order=False)
        found = np.isin(values, wanted[~is_gap])
    return logical(np.where(missing, is_gap.any(), found))


def unify(vectors: Sequence[Vector]) -> list[Vector]:
    """Bring vectors to one type, as `c()` and `ifelse()` do. Factors count as their labels."""
    if any(vector.is_time for vector in vectors):
        kind: Kind = "datetime" if any(v.kind == "datetime" for v in vectors) else "date"
        return [_as_time_operand(vector, kind) for vector in vectors]
    if any(vector.has_levels for vector in vectors):
        coded = [with_levels(vector) for vector in vectors]
        labels = dict.fromkeys(level for vector in coded for level in vector.levels)
        positions = {level: position for position, level in enumerate(labels)}
        levels = tuple(labels)
        return [
            Vector("text", v.per_level([positions[level] for level in v.levels], MISSING), levels)
            for v in coded
        ]
    kind = "logical" if all(vector.kind == "logical" for vector in vectors) else "numeric"
    return [Vector(kind, vector.values) for vector in vectors]


def text(value: str) -> Vector:
    return labelled("text", np.zeros(1, dtype=np.int32), [value])


def read_number(label: str) -> float:
    """A label as a number, or NaN."""
    try:
        return np.nan if "_" in label else float(label)
    except ValueError:
        return np.nan


def _as_time_operand(vector: Vector, kind: Kind) -> Vector:
    if vector.is_time or vector.has_levels:
        return as_time(vector, kind)
    if vector.missing.all():
        return Vector(kind, vector.values)
    raise DataError('a date cannot be set against a number. Write as.Date("2024-03-01").')


def _comparable(left: Vector, right: Vector, needs_order: bool) -> Sequence[NDArray[Any]]:
    """Two arrays of numbers that compare as the vectors do."""
    if left.is_time or right.is_time:
        return [vector.values for vector in unify([left, right])]
    if not (left.has_levels or right.has_levels):
        return left.values, right.values
    # The other side is read in the terms of the column, wherever that stands.
    if _precedence(right) > _precedence(left):
        return _comparable(right, left, needs_order)[::-1]
    if not left.has_levels:
        return left.values, _spelt_numbers(right)
    if left.is_integer and not right.has_levels:
        return numbers(left), right.values
    if needs_order and left.kind == right.kind == "text":
        labels = {*left.levels, *right.levels}
        are_long = all(map(_WHOLE.fullmatch, labels)) and max(map(len, labels)) >= _LONG_DIGITS
        order = sorted(labels, key=int) if are_long else sort_levels(labels)
        return [v.per_level(match_labels(v.levels, order), MISSING) for v in (left, right)]
    if needs_order and left.kind != "ordered":
        raise DataError(f"{describe_kind(left.kind)} cannot be compared by size.")
    right = with_levels(right)
    codes = right.per_level(match_labels(right.levels, left.levels), MISSING)
    if needs_order and (unseen := codes == UNSEEN).any():
        level = right.levels[right.values[unseen.argmax()]]
        raise DataError(f"{level!r} is not one of the ordered levels.")
    return left.values, codes


def _precedence(vector: Vector) -> tuple[bool, ...]:
    is_factor = vector.kind in ("factor", "ordered")
    return vector.kind == "ordered", is_factor, not vector.is_constant, vector.has_levels


def _spelt_numbers(vector: Vector) -> NDArray[np.float64]:
    table = [TRUTH.get(level, read_number(level)) for level in vector.levels]
    values = vector.per_level(table, np.nan)
    if (unread := np.isnan(values) & ~vector.missing).any():
        level = vector.levels[vector.values[unread.argmax()]]
        raise DataError(f"{level!r} is compared with numbers, but is not a number.")
    return values

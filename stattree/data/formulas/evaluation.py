"""Check an expression, and compute it on a frame. Nothing is ever passed to `eval`."""

import difflib
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stattree.data.formulas import operators
from stattree.data.formulas.functions import FUNCTIONS, LIST_PARAMETERS, match_arguments
from stattree.data.formulas.syntax import (
    Call,
    Column,
    Expression,
    Number,
    Text,
    columns_of,
    deparse,
    r_source,
    walk,
)
from stattree.data.limits import MAX_LEVELS, MAX_NESTING
from stattree.data.reading_log import ReadingLog, reading_log
from stattree.data.reading_notes import reading_warnings, sheet_note
from stattree.data.vectors import Vector, constant, from_series
from stattree.errors import DataError, FormulaError

TOO_DEEP = f"An expression may be nested at most {MAX_NESTING} deep."
SPECIAL_FORMS = {
    "c": "c() only lists constants, after %in% or as levels, labels or breaks.",
    ":": "':' only lists constants such as 1:3, after %in% or as levels, labels or breaks.",
    "cbind": "cbind() can only be the whole response of a formula.",
    "Surv": "Surv() can only be the whole response of a formula.",
    "offset": "offset() can only be a term of its own on the right of a formula.",
}


def check(expression: Expression) -> Expression:
    """Refuse, by name, whatever in an expression cannot be computed."""
    if isinstance(expression, Call):
        if any(depth > MAX_NESTING for _, depth in walk(expression)):
            raise FormulaError(TOO_DEEP)
        _check_calls(expression)
    return expression


def _check_calls(expression: Expression) -> None:
    if not isinstance(expression, Call):
        return
    for parameter, argument in named_arguments(expression):
        if parameter in LIST_PARAMETERS:
            constants(argument)
        else:
            _check_calls(argument)


def named_arguments(call: Call) -> list[tuple[str, Expression]]:
    """Each argument of a call with the name of its parameter."""
    function = FUNCTIONS.get(call.function)
    if function is None:
        refusal = (
            f"The function {call.function}() is not supported."
            f"{_suggestion(call.function, FUNCTIONS)} "
            "Compute the value as a column of the data or, if this is a column's name, "
            "put all of it in backticks."
        )
        raise FormulaError(SPECIAL_FORMS.get(call.function, refusal))
    return match_arguments(call, function.parameters, function.required)


def find_column(frame: pd.DataFrame, name: str) -> "pd.Series[Any]":
    """The one column with this name. A name that is no string is known by its text."""
    columns = frame.columns
    if isinstance(columns.dtype, pd.StringDtype) and columns.is_unique and name in columns:
        return frame[name]
    names = [str(column) for column in columns.tolist()]
    if (name := match_name(name, names)) not in names:
        raise unknown_column(name, names, reading_log(frame))
    if (count := names.count(name)) > 1:
        raise DataError(f"The data has {count} columns named {name!r}. Rename or drop the others.")
    return frame.iloc[:, names.index(name)]


def match_name(name: str, names: Collection[str]) -> str:
    """A column's own name, for one typed in another letter case where only one column fits."""
    if name in names:
        return name
    alike = {other for other in names if other.casefold() == name.casefold()}
    return alike.pop() if len(alike) == 1 else name


def respell(expression: Expression, names: Collection[str]) -> Expression:
    """An expression with each column spelt as it is among `names`."""
    if isinstance(expression, Column):
        return Column(match_name(expression.name, names))
    if isinstance(expression, Call):
        arguments = tuple(respell(argument, names) for argument in expression.arguments)
        return replace(expression, arguments=arguments)
    return expression


def unknown_column(name: str, names: list[str], log: ReadingLog | None = None) -> FormulaError:
    """The error for a column that is not there, with the nearest real names and likely causes."""
    advice = _suggestion(name, names)
    if not advice and names:
        shown = ", ".join(r_source(Column(column)) for column in names[:12])
        advice = f" Its columns are {shown}{', ...' if len(names) > 12 else '.'}"
    causes = reading_warnings(log) + sheet_note(log) if log else []
    return FormulaError(" ".join([f"The data has no column {name!r}.{advice}", *causes]))


def _suggestion(name: str, names: Iterable[str]) -> str:
    def folded(text: str) -> str:
        return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))

    wanted = folded(name)[:200]
    names = list(names)
    if len(twins := [other for other in names if other.casefold() == name.casefold()]) > 1:
        return f" Did you mean {' or '.join(r_source(Column(twin)) for twin in twins)}?"
    spellings = {folded(candidate): candidate for candidate in names}
    near = [wanted] if wanted in spellings else difflib.get_close_matches(wanted, spellings, 3, 0.7)
    if not near and len(wanted) > 1:
        near = [spelling for spelling in spellings if spelling.startswith(wanted)][:3]
    shown = " or ".join(r_source(Column(spellings[spelling])) for spelling in near)
    return f" Did you mean {shown}?" if near else ""


def compute(expression: Expression, frame: pd.DataFrame) -> Vector:
    """The value of an expression for each row of a frame."""
    if isinstance(expression, Column):
        return from_series(find_column(frame, expression.name))
    columns = {name: from_series(find_column(frame, name)) for name in columns_of(expression)}
    vector = _compute(expression, columns)
    return vector.take(np.zeros(len(frame), dtype=np.intp)) if vector.is_constant else vector


def _compute(expression: Expression, columns: dict[str, Vector]) -> Vector:
    if isinstance(expression, Column):
        return columns[expression.name]
    if isinstance(expression, Number):
        return replace(constant(expression.value), is_constant=True)
    if isinstance(expression, Text):
        return replace(operators.text(expression.value), is_constant=True)

    positional, named = [], {}
    for parameter, argument in named_arguments(expression):
        value = constants(argument) if parameter in LIST_PARAMETERS else _compute(argument, columns)
        if parameter == "...":
            positional.append(value)
        else:
            named[parameter.replace(".", "_")] = value
    try:
        with np.errstate(all="ignore"):
            result = FUNCTIONS[expression.function].apply(*positional, **named)
    except DataError as error:
        raise DataError(f"In {deparse(expression)}: {error}") from None
    return replace(result, is_constant=all(v.is_constant for v in (*positional, *named.values())))


def constants(expression: Expression) -> Vector:
    """The values of `c(...)`, `1:3` or a single constant."""
    if names := columns_of(expression):
        raise FormulaError(
            f"{r_source(expression)} must list constants, but {names[0]} is a name. "
            f"If it is a level, write {r_source(Text(names[0]))}."
        )
    match expression:
        case Call("(", (inner,)):
            return constants(inner)
        case Call("c", arguments):
            parts = operators.unify([constants(argument) for argument in arguments])
            if not parts:
                return Vector("logical", np.empty(0), is_constant=True)
            values = np.concatenate([part.values for part in parts])
            return replace(parts[0], values=values, is_constant=True)
        case Call(":", ends):
            first, last = (operators.numbers(_compute(end, {}))[0] for end in ends)
            if not abs(last - first) < MAX_LEVELS:
                raise FormulaError(
                    f"{deparse(expression)} must list at most {MAX_LEVELS:,} values."
                )
            steps = np.arange(int(abs(last - first) + 1e-10) + 1)
            return Vector("numeric", first + np.sign(last - first) * steps, is_constant=True)
        case Call("as.Date", (inner,)):
            return replace(FUNCTIONS["as.Date"].apply(constants(inner)), is_constant=True)
    return _compute(expression, {})

"""The call stored in an R model: its text, and what it says about weights, costs and rows."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.data.files.r_files import NULL, RObject, to_expression, to_frame
from stattree.data.formulas.evaluation import check
from stattree.data.formulas.syntax import (
    BINARY,
    Call,
    Column,
    Expression,
    Text,
    columns_of,
    quoted,
    r_source,
)
from stattree.data.labels import number_label
from stattree.errors import DataError, FormulaError
from stattree.tree.names import rewrite

Workspace = Mapping[str, RObject]

_UNSPACED = ("/", "^", ":", "%%", "%/%", "$", "@", "::", ":::")
_SPACED = (*BINARY, "~", "&&", "||", "<-")
_LONGEST_CONSTANT = 30


def call_text(code: RObject) -> str:
    """One line of R, as R writes it. Data that `do.call` left in the call becomes `...`."""
    if code.type == "symbol":
        return code.value if code.value in ("", "...") else r_source(Column(code.value))
    if code.type != "call":
        return _constant_text(code)
    head, *arguments = code.value
    function = head.value if head.type == "symbol" else ""
    parts = _named(code.names[1:], [call_text(argument) for argument in arguments])
    if len(parts) == 2 and function in _UNSPACED:
        return f"{parts[0]}{function}{parts[1]}"
    if len(parts) == 2 and (function in _SPACED or function.startswith("%")):
        return f"{parts[0]} {function} {parts[1]}"
    if len(parts) == 1 and function in ("-", "+", "!", "~"):
        return f"{function}{parts[0]}"
    if function in ("[", "[["):
        return f"{parts[0]}{function}{', '.join(parts[1:])}{']' * len(function)}"
    name = "rpart" if head.type == "skipped" else "" if function == "(" else call_text(head)
    return f"{name}({', '.join(parts)})"


def _named(names: Sequence[str], parts: list[str]) -> list[str]:
    return [
        f"{r_source(Column(name))} = {part}" if name else part
        for name, part in zip(names or [""] * len(parts), parts, strict=True)
    ]


def _constant_text(value: RObject) -> str:
    if value.type == "null":
        return "NULL"
    if value.type == "skipped" or value.classes or len(value.value) > _LONGEST_CONSTANT:
        return "..."
    if value.type == "list":
        return f"list({', '.join(_named(value.names, list(map(call_text, value.value))))})"
    if value.type == "character":
        parts = [quoted(text, '"') for text in value.strings]
    elif value.type == "logical":
        parts = [{0: "FALSE", 1: "TRUE"}.get(item, "NA") for item in value.value.tolist()]
    elif value.type == "integer":
        parts = ["NA" if math.isnan(item) else f"{item:.0f}L" for item in value.value]
    else:
        parts = [number_label(item) for item in value.value.tolist()]
    if len(parts) == 1 and not value.names:
        return parts[0]
    return f"c({', '.join(_named(value.names, parts))})"


def variable(code: RObject) -> Expression | None:
    """R code as an expression in columns, with `d$x` read as `x`. None if we cannot compute it."""

    def column(part: Expression) -> Expression:
        match part:
            case (
                Call("$", (Column(), Column(name)))
                | Call("[[", (Column(), Text(name)))
                | Call("[", (Column(), Column(""), Text(name)))
            ):
                return Column(name)
        return part

    if code.type not in ("symbol", "call"):
        return None
    try:
        expression = check(rewrite(to_expression(code), column))
    except FormulaError:
        return None
    return expression if columns_of(expression) else None


def numbers(code: RObject, workspace: Workspace) -> NDArray[np.float64] | None:
    """The value of a literal vector, of `c()`, `rep()` or `:` on such, or of a saved variable."""
    if code.type == "symbol":
        code = workspace.get(code.value, NULL)
    if code.type in ("logical", "integer", "double"):
        return np.asarray(code.value)
    if code.type != "call":
        return None
    function = code.value[0].value
    found = [numbers(argument, workspace) for argument in code.value[1:]]
    parts = [part for part in found if part is not None and len(part)]
    if not parts or len(parts) < len(found):
        return None
    if function == "c":
        return np.concatenate(parts)
    if len(parts) != 2 or any(code.names) or not all(abs(part[0]) < 1e5 for part in parts):
        return None
    if function == ":" and parts[0][0] <= parts[1][0]:
        return np.arange(parts[0][0], parts[1][0] + 1e-10)
    is_repeat = function == "rep" and len(parts[1]) == 1 and len(parts[0]) * parts[1][0] < 1e7
    return np.tile(parts[0], int(parts[1][0])) if is_repeat else None


def table(value: RObject) -> pd.DataFrame | None:
    """A data frame indexed by R's row names."""
    if "data.frame" not in value.classes:
        return None
    try:
        frame = to_frame(value)
    except DataError:
        return None
    names = value.attribute("row.names")
    if names.type == "character":
        return frame.set_axis(names.strings)
    is_listed = len(names.value) == len(frame) and not np.isnan(names.value).any()
    return frame.set_axis(names.value.astype(int) if is_listed else range(1, len(frame) + 1))


def saved_data(
    sources: Sequence[RObject], workspace: Workspace, columns: Sequence[str]
) -> pd.DataFrame | None:
    """The first of `sources` that is, or names, a table with these columns; else the only such."""

    def has_columns(value: RObject) -> bool:
        return "data.frame" in value.classes and set(value.names).issuperset(columns)

    for source in sources:
        while source.type == "call" and len(source.value) > 1:
            source = source.value[1]  # The table is first in d[train, ] and subset(d, ...).
        if source.type == "symbol":
            source = workspace.get(source.value, NULL)
        if has_columns(source):
            return table(source)
    others = [value for value in workspace.values() if has_columns(value)]
    return table(others[0]) if len(others) == 1 else None

"""The call stored in an R model: its text, and what it says about weights, costs and rows."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.data.files.r_files import NULL, RObject, to_expression, to_frame
from stattree.data.formulas.evaluation import check
from stattree.data.formulas.syntax import (
    Call,
    Column,
    Expression,
    Number,
    Text,
    columns_of,
    is_syntactic,
    r_source,
)
from stattree.data.labels import number_label
from stattree.errors import DataError, FormulaError
from stattree.tree.names import rewrite

Workspace = Mapping[str, RObject]

_LONGEST_CONSTANT = 30
_PATH = re.compile(r"^([~.]{0,2}[/\\]|[A-Za-z]:[/\\]|\w+://)|[/\\].*\.[A-Za-z]\w{0,7}$")
_FILE_NAME = re.compile(r"[^/\\?]+\.[A-Za-z]\w{0,7}$")
_PATH_BUILDERS = ("file.path", "here", "path", "paste", "paste0")
_FILTERS = ("subset", "filter")
_FROM_DAYS = {"secs": ("*", 86_400), "mins": ("*", 1_440), "hours": ("*", 24), "weeks": ("/", 7)}


def call_text(code: RObject) -> str:
    """One line of R, as R writes it, but naming no folder of the author's machine.

    Data that `do.call` left in the call becomes `...`.
    """
    spelt: set[str] = {"", "..."}

    def verbatim(text: str) -> Column:
        spelt.add(text)
        return Column(text)

    def convert(part: RObject, is_path: bool = False) -> Expression:
        names = tuple(part.names) if any(part.names) else ()
        if part.type == "symbol":
            return Column(part.value)
        if part.type == "call":
            head, *arguments = part.value
            function = head.value if head.type == "symbol" else "rpart"
            if head.type == "call":
                function = verbatim(write(head)).name
            is_path = _function(part) in _PATH_BUILDERS and any(
                _PATH.search(text) or _FILE_NAME.match(text)
                for a in arguments
                for text in a.strings
            )
            return Call(function, tuple(convert(a, is_path) for a in arguments), names[1:])
        if part.type == "null":
            return verbatim("NULL")
        if part.type == "skipped" or part.classes or len(part.value) > _LONGEST_CONSTANT:
            return Column("...")
        if part.type == "list":
            return Call("list", tuple(map(convert, part.value)), names)
        items: list[Expression] = [Text(_without_folders(t, is_path)) for t in part.strings]
        items = items or [verbatim(_number_text(item, part.type)) for item in part.value]
        return items[0] if len(items) == 1 and not names else Call("c", tuple(items), names)

    def write(part: RObject) -> str:
        return r_source(convert(part), lambda name: name in spelt or is_syntactic(name))

    return write(code)


def _without_folders(text: str, is_path: bool) -> str:
    if not (is_path or _PATH.search(text)) or len(text) < 2:
        return text
    name = _FILE_NAME.search(text.partition("?")[0][-255:])
    return name[0] if name else "..."


def _number_text(value: float, r_type: str) -> str:
    if r_type == "double":
        return number_label(value)
    if math.isnan(value):
        return "NA"
    return f"{value:.0f}L" if r_type == "integer" else "TRUE" if value else "FALSE"


def _function(code: RObject) -> str:
    """The name of the function that is called, without its package."""
    head = code.value[0] if code.type == "call" else NULL
    head = head.value[-1] if head.type == "call" else head
    return str(head.value) if head.type == "symbol" else ""


def joined(operator: str, parts: Sequence[Expression]) -> Expression:
    """Parts joined by an operator, in halves, so that their number is not their depth."""
    if len(parts) == 1:
        return parts[0]
    half = (len(parts) + 1) // 2
    return Call(operator, (joined(operator, parts[:half]), joined(operator, parts[half:])))


def variable(code: RObject) -> Expression | None:
    """R code as an expression in columns, with `d$x` read as `x`. None if we cannot compute it."""
    if code.type not in ("symbol", "call"):
        return None
    try:
        expression = check(rewrite(to_expression(code), _plainer))
    except FormulaError:
        return None
    return expression if columns_of(expression) else None


def _plainer(part: Expression) -> Expression:
    """The same value in the functions that formulas have."""
    match part:
        case (
            Call("$", (Column(), Column(name)))
            | Call("[[", (Column(), Text(name)))
            | Call("[", (Column(), Column(""), Text(name)))
        ):
            return Column(name)
        # The model lists the levels, with their order and any that is NA.
        case (
            Call("addNA", (x, *_))
            | Call("relevel", (x, _))
            | Call("factor", (x, Column("NULL")), ("", "exclude"))
        ):
            return Call("as.factor", (x,))
        case Call("if_else", (_, _, _) as arguments, ()):
            return Call("ifelse", arguments)
        case Call("between", (x, low, high), ()):
            return Call("&", (Call(">=", (x, low)), Call("<=", (x, high))))
        case Call("difftime", (end, start, Text(unit)), ("", "", "units")):
            days = Call("-", (end, start))
            if unit in _FROM_DAYS:
                operator, amount = _FROM_DAYS[unit]
                return Call("I", (Call(operator, (days, Number(amount))),))
            return Call("as.numeric", (days,)) if unit == "days" else part
    return part


def selection(call: RObject) -> Expression | None:
    """The condition on rows in a call's `subset`, or in `data = d[d$year < 2020, ]` and its kin."""
    conditions, data = [call.get("subset")], call.get("data")
    while data.type == "call" and len(data.value) > 1:
        function, (table, *arguments) = _function(data), data.value[1:]
        names = data.names[2:]
        if function == "%>%" and arguments and _function(arguments[0]) in _FILTERS:
            conditions += arguments[0].value[1:]
        elif function in _FILTERS:
            conditions += [a for a, n in zip(arguments, names, strict=True) if n in ("", "subset")]
        elif function == "[" and len(arguments) > 1:
            conditions.append(arguments[0])
        data = table
    parts = [variable(c.value[1] if _function(c) == "which" else c) for c in conditions]
    found = [part for part in parts if part is not None and part != Column("")]
    return joined("&", found) if found else None


def beside_formula(fit: RObject) -> dict[str, RObject]:
    """The variables of the function that made a fit, which R saves with its formula."""
    variables = fit.get("terms").attribute(".Environment").attribute("variables")
    return dict(zip(variables.names, variables.value, strict=False))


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

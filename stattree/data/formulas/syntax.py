"""The tree of an R expression, and its text."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from stattree.data.labels import number_label


@dataclass(frozen=True, slots=True)
class Column:
    """A column of the data."""

    name: str


@dataclass(frozen=True, slots=True)
class Number:
    """A numeric constant."""

    value: float


@dataclass(frozen=True, slots=True)
class Text:
    """A string constant."""

    value: str


@dataclass(frozen=True, slots=True)
class Call:
    """A function, an operator, brackets (`(`), or one of TRUE, FALSE and NA with no arguments.

    `names` is empty, or has an entry for each argument: its name, or "" for a positional one.
    """

    function: str
    arguments: tuple["Expression", ...] = ()
    names: tuple[str, ...] = ()


Expression = Column | Number | Text | Call

CONSTANTS = ("TRUE", "FALSE", "NA")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
# How tightly each operator binds, in the order of R's ?Syntax.
BINARY = {
    "|": 1,
    "&": 2,
    **dict.fromkeys(COMPARISONS, 4),
    **dict.fromkeys(("+", "-"), 5),
    **dict.fromkeys(("*", "/"), 6),
    **dict.fromkeys(("%%", "%/%", "%in%"), 7),
    ":": 8,
    "^": 10,
}
UNARY = {"!": 3, "+": 9, "-": 9}
ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "a": "\a", "b": "\b", "f": "\f", "v": "\v"}

_TIGHTEST = 11
_UNSPACED = ("/", "^", ":", "%%", "%/%")
# Operators that only a saved model's call holds. They are written out, and never computed.
_ONLY_WRITTEN = {"$": "{}${}", "@": "{}@{}", "::": "{}::{}", ":::": "{}:::{}"} | {
    name: f"{{}} {name} {{}}" for name in ("~", "&&", "||", "<-", "%>%", "%*%")
}
_RESERVED = re.compile(
    r"if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|NA"
    r"|NA_(integer|real|complex|character)_|\.\.(\.|\d+)"
)
_ESCAPED = {ord(character): f"\\{letter}" for letter, character in ESCAPES.items()}
_STRING_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), 127)} | _ESCAPED | {92: "\\\\"}


def walk(expression: Expression) -> Iterator[tuple[Expression, int]]:
    """Every part of an expression with its depth, left to right, with no recursion."""
    pending = [(expression, 0)]
    while pending:
        part, depth = pending.pop()
        yield part, depth
        if isinstance(part, Call):
            pending += [(argument, depth + 1) for argument in reversed(part.arguments)]


def columns_of(expression: Expression) -> tuple[str, ...]:
    """The columns that an expression reads, each once, in order of appearance."""
    if isinstance(expression, Column):
        return (expression.name,)
    return tuple({part.name: None for part, _ in walk(expression) if isinstance(part, Column)})


def deparse(expression: Expression) -> str:
    """The label that rpart gives to a variable. A lone column name has no backticks."""
    if isinstance(expression, Column):
        return expression.name
    return _write(expression, number_label, is_syntactic)


def r_source(expression: Expression, is_plain: Callable[[str], bool] | None = None) -> str:
    """R source for an expression. Names and text stay inert, and numbers keep every digit.

    `is_plain` tells which names need no backticks, where R's own test is not enough.
    """
    return _write(expression, _exact_number, is_plain or is_syntactic)


def is_operation(expression: Expression) -> bool:
    """Whether an expression needs brackets to be an operand."""
    return _binding(expression) != _TIGHTEST


def quoted(text: str, mark: str) -> str:
    """Text between quotation marks or backticks, with R's escapes."""
    return mark + text.translate(_STRING_ESCAPES).replace(mark, "\\" + mark) + mark


@lru_cache(maxsize=4096)
def is_syntactic(name: str) -> bool:
    """Whether R reads a name without backticks."""
    return (
        (name[:1].isalpha() or (name[:1] == "." and not name[1:2].isdigit()))
        and all(character.isalpha() or character in "0123456789._" for character in name)
        and not _RESERVED.fullmatch(name)
    )


def _exact_number(value: float) -> str:
    label = number_label(value)
    return label if math.isnan(value) or float(label) == value else repr(float(value))


def _binding(expression: Expression) -> int:
    if isinstance(expression, Number) and expression.value < 0:
        return UNARY["-"]
    if isinstance(expression, Call):
        operators = UNARY if len(expression.arguments) == 1 else BINARY
        return operators.get(expression.function, _TIGHTEST)
    return _TIGHTEST


def _write(
    expression: Expression, spell: Callable[[float], str], is_plain: Callable[[str], bool]
) -> str:
    if isinstance(expression, Column):
        name = expression.name
        return name if is_plain(name) else quoted(name, "`")
    if isinstance(expression, Number):
        return spell(expression.value)
    if isinstance(expression, Text):
        return quoted(expression.value, '"')

    function, arguments = expression.function, expression.arguments
    parts = [_write(argument, spell, is_plain) for argument in arguments]
    binding = _binding(expression)
    if function in CONSTANTS:
        return function
    if binding == _TIGHTEST:
        for position, name in enumerate(expression.names):
            if name:
                parts[position] = f"{r_source(Column(name))} = {parts[position]}"
        if function in _ONLY_WRITTEN and len(parts) in (1, 2):
            return _ONLY_WRITTEN[function].format(*["", *parts][-2:]).strip()
        if function in ("[", "[[") and parts:
            return f"{parts[0]}{function}{', '.join(parts[1:])}{']' * len(function)}"
        is_bare = is_syntactic(function) or is_plain(function)
        head = "" if function == "(" else function if is_bare else quoted(function, "`")
        return f"{head}({', '.join(parts)})"

    def operand(position: int, least: int) -> str:
        text = parts[position]
        return text if _binding(arguments[position]) >= least else f"({text})"

    if len(arguments) == 1:
        return function + operand(0, binding)
    left = operand(0, binding + (function == "^" or function in COMPARISONS))
    right = operand(1, UNARY["-"] if function == "^" else binding + 1)
    return f"{left}{function}{right}" if function in _UNSPACED else f"{left} {function} {right}"

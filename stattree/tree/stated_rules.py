"""A rule that the user typed, in the reader's language and labels."""

from stattree.data.formulas.expressions import parse_rule
from stattree.data.formulas.rule_parser import quote_level
from stattree.data.formulas.syntax import Call, Column, Expression, Number, Text, deparse
from stattree.messages import Phrase, joined, level_of, named, say, with_unit

_SIGNS = {"<": "<", "<=": "≤", ">": ">", ">=": "≥", "==": "=", "!=": "≠"}


def stated_rule(text: str) -> str:
    """Plain comparisons are worded. A rule that holds anything else stays as it was typed."""
    return Phrase(_worded, text)


def _worded(text: str) -> str:
    return _condition(parse_rule(text)) or text


def _condition(rule: Expression, within: str = "") -> str | None:
    match rule:
        case Call("(", (inner,)):
            return _condition(inner, within)
        case Call("&" | "|" as operator, (left, right)):
            first, second = _condition(left, operator), _condition(right, operator)
            if not (first and second):
                return None
            both = joined(say(" and ") if operator == "&" else say(" or "), (first, second))
            return both if within in ("", operator) else f"({both})"
        case Call("is.na", (Column(name),)):
            return say("{name} is missing", name=named(name))
        case Call("!", (Call("is.na", (Column(name),)),)):
            return say("{name} is not missing", name=named(name))
        case Call("%in%", (Column(name), Call("c", values))):
            levels = [_value(name, value) for value in values]
            if all(levels):
                text = ", ".join(filter(None, levels))
                return say("{name} in {{{levels}}}", name=named(name), levels=text)
        case Call(operator, (Column(name), value)) if operator in _SIGNS:
            if shown := _value(name, value):
                return f"{named(name)} {_SIGNS[operator]} {shown}"
        case Call(operator, (Number() as value, Column(name))) if operator in _SIGNS:
            return f"{_value(name, value)} {_SIGNS[operator]} {named(name)}"
    return None


def _value(column: str, value: Expression) -> str | None:
    match value:
        case Text(level) | Call("as.Date", (Text(level),)):
            return level_of(column, level, quote_level(level))
        case Number(number):
            digits = f"{number:.15g}"
            return level_of(column, digits, with_unit(digits, column))
        case Call("TRUE" | "FALSE"):
            return level_of(column, deparse(value))
    return None

"""Rules for reading: in the reader's language and labels, with no surrogates or long lists."""

import math
from collections.abc import Iterable
from itertools import pairwise

from stattree.data.collation import natural_order
from stattree.data.formulas.predictors import MISSING, Predictor
from stattree.data.formulas.rule_parser import quote_level
from stattree.data.formulas.syntax import Call, Column, deparse
from stattree.messages import Phrase, joined, level_of, listed, named, say, say_count, with_unit
from stattree.report.text import display_width
from stattree.tree.conditions import Bound, CodeSet, Condition

ALL_ROWS = say("all rows")
_LIST_WIDTH = 48
_LEVELS_IN_A_SENTENCE = 5


class ShortRule(Phrase):
    """`25 ≤ age < 40 and region in {A, B}`, which keeps its conditions."""


def short_rule(conditions: Iterable[Condition]) -> str:
    return ShortRule(_in_symbols, *conditions)


def in_prose(rule: str) -> str:
    """A short rule as a clause, to follow "where": `age is 25 or more and region is A or B`."""
    return Phrase(_in_words, *rule.parts) if isinstance(rule, ShortRule) else rule


def position_of(rule: str) -> tuple[str, float] | None:
    """The variable of a rule that has only one, and where in that variable's order it starts."""
    if not isinstance(rule, ShortRule) or len(rule.parts) > 1:
        return None
    (condition,) = rule.parts
    predictor = condition.wording.predictor
    if predictor.is_factor:
        return predictor.name, min(condition.codes - {MISSING}, default=math.inf)
    return predictor.name, condition.low.value if condition.low else -math.inf


def _in_symbols(*conditions: Condition) -> str:
    return joined(say(" and "), (_qualified(each, prose=False) for each in conditions))


def _in_words(*conditions: Condition) -> str:
    clauses = [_qualified(each, prose=True) for each in conditions]
    if len(clauses) == 1:
        return clauses[0]
    return say("{clauses}, and {last}", clauses=joined(say(", "), clauses[:-1]), last=clauses[-1])


def _qualified(condition: Condition, *, prose: bool) -> str:
    """The values that are sure to come this way, and a word on any that may."""
    certain, codes = condition.cases.get((), frozenset()), condition.codes
    if not codes:
        return say("no rows")
    if codes == {MISSING}:
        gap = say("{name} is missing", name=_name(condition.wording.predictor))
        return gap if certain else say("{condition} (some)", condition=gap)
    if not certain - {MISSING}:
        return say("{condition} (some)", condition=_values(condition, codes, prose))
    text, uncertain = _values(condition, certain, prose), codes - certain
    if MISSING in certain and uncertain:
        return say("{condition} (or missing or some others)", condition=text)
    if MISSING in certain:
        return say("{condition} (or missing)", condition=text)
    if uncertain == {MISSING}:
        return say("{condition} (or some missing)", condition=text)
    return say("{condition} (or some others)", condition=text) if uncertain else text


def _column(predictor: Predictor) -> str:
    """The key of a predictor's label. `factor(region)` is still the column region."""
    match predictor.expression:
        case Column(name) | Call("factor" | "as.factor" | "ordered", (Column(name),)):
            return name
    return deparse(predictor.expression)


def _name(predictor: Predictor) -> str:
    return named(_column(predictor))


def _values(condition: Condition, codes: CodeSet, prose: bool) -> str:
    predictor, low, high = condition.wording.predictor, condition.low, condition.high
    if condition.wording.is_identifier:
        return say_count(
            "{name} is {count:,} value, not shown",
            "{name} is one of {count:,} values, not shown",
            len(codes - {MISSING}),
            name=_name(predictor),
        )
    if predictor.is_factor:
        return _levels(predictor, codes, prose)
    if not (bound := low or high):
        return say("{name} is not missing", name=_name(predictor))
    if condition.is_flag and 0 < bound.value <= 1:
        return _flag(predictor, bool(low), prose)
    return _range(predictor, low, high, prose)


def _flag(predictor: Predictor, is_true: bool, prose: bool) -> str:
    match predictor.expression:
        case Call("is.na", (Column(column),)) if is_true:
            return say("{name} is missing", name=named(column))
        case Call("is.na", (Column(column),)):
            return say("{name} is not missing", name=named(column))
    plain = say("true") if is_true else say("false")
    return _equal(predictor, level_of(_column(predictor), str(is_true).upper(), plain), prose)


def _equal(predictor: Predictor, level: str, prose: bool) -> str:
    facts = {"name": _name(predictor), "level": level}
    return say("{name} is {level}", **facts) if prose else say("{name} = {level}", **facts)


def _levels(predictor: Predictor, codes: CodeSet, prose: bool) -> str:
    levels = [predictor.levels[code] for code in sorted(codes - {MISSING})]
    # An alphabetical order is nobody's choice, and puts Reg10 before Reg2.
    if all(a.casefold() <= b.casefold() for a, b in pairwise(predictor.levels)):
        levels = natural_order(levels)
    column, name = _column(predictor), _name(predictor)
    # No more than this could fit.
    labels = [level_of(column, each, quote_level(each)) for each in levels[:_LIST_WIDTH]]
    if len(labels) == 1:
        return _equal(predictor, labels[0], prose)
    if prose:
        filled = labels + [""] * (len(levels) - len(labels))
        return _equal(predictor, listed(filled, _LEVELS_IN_A_SENTENCE, either=True), prose)
    text = ", ".join(labels)
    if display_width(text) > _LIST_WIDTH + len(" and 9 more") and len(levels) > 3:
        shown = 2
        while display_width(", ".join(labels[: shown + 1])) <= _LIST_WIDTH:
            shown += 1
        shown = min(shown, len(levels) - 2)
        first = ", ".join(labels[:shown])
        text = say("{levels} and {count:,} more", levels=first, count=len(levels) - shown)
    return say("{name} in {{{levels}}}", name=name, levels=text)


def _range(predictor: Predictor, low: Bound | None, high: Bound | None, prose: bool) -> str:
    facts = {"name": _name(predictor)}
    for key, bound in (("low", low), ("high", high)):
        if bound:
            facts[key] = with_unit(bound.text, _column(predictor))
    if not prose:
        template = "{low} ≤ {name} < {high}" if high else "{name} ≥ {low}"
        return (template if low else "{name} < {high}").format_map(facts)
    if predictor.kind in ("date", "datetime"):
        if low and high:
            return say("{name} is from {low} to before {high}", **facts)
        if low:
            return say("{name} is {low} or later", **facts)
        return say("{name} is before {high}", **facts)
    if low and high:
        return say("{name} is from {low} to under {high}", **facts)
    return (
        say("{name} is {low} or more", **facts) if low else say("{name} is under {high}", **facts)
    )

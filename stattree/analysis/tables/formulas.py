"""A formula of tables: `a:b` is a two-way table, and `c(claims, amount)` is two outcomes."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import product

from stattree.data.formulas.evaluation import respell
from stattree.data.formulas.formula import DOT, Formula, parse_formula
from stattree.data.formulas.parser import Parser
from stattree.data.formulas.syntax import Call, Expression, Number, r_source
from stattree.errors import FormulaError

Pair = tuple[Expression, Expression]


@dataclass(frozen=True)
class TableFormula:
    """`singles` is the right side without its pairs."""

    responses: tuple[Expression, ...]
    singles: Expression
    pairs: tuple[Pair, ...]

    def one_way(self, response: Expression) -> Formula:
        return parse_formula(f"{r_source(response)} ~ {r_source(self.singles)}")

    def everything(self, response: Expression) -> Formula:
        """A formula that names each variable of the pairs too."""
        members = "".join(f" + {r_source(member)}" for pair in self.pairs for member in pair)
        return parse_formula(self.one_way(response).text + members)


def parse_tables(text: str, names: Collection[str]) -> TableFormula:
    """Columns take the letter case that they have among `names`."""
    if not isinstance(text, str) or not any(tilde in text.strip()[1:] for tilde in "~～〜"):
        parse_formula(text)  # It says what is wrong.
    parser = Parser(text)
    response = respell(parser.expression(), names)
    parser.expect("~")
    pairs: dict[frozenset[Expression], Pair] = {}
    singles = _without_pairs(respell(parser.whole(), names), pairs, is_added=True)
    is_several = isinstance(response, Call) and response.function == "c" and response.arguments
    responses = response.arguments if isinstance(response, Call) and is_several else (response,)
    return TableFormula(tuple(dict.fromkeys(responses)), singles, tuple(pairs.values()))


def _without_pairs(
    part: Expression, pairs: dict[frozenset[Expression], Pair], is_added: bool
) -> Expression:
    """Move the pairs of a right side into `pairs`, and give what is left of it."""
    match part:
        case Call("+" | "-" as sign, (left, right)):
            left = _without_pairs(left, pairs, is_added)
            return Call(sign, (left, _without_pairs(right, pairs, is_added == (sign == "+"))))
        case Call("(", (inner,)):
            return Call("(", (_without_pairs(inner, pairs, is_added),))
        case Call(":" | "*" as sign, (left, right)):
            _note(_members(left), _members(right), pairs, is_added)
            return Call("(", (Call("+", (left, right)),)) if sign == "*" else Number(1)
        case Call("^", (Call("(") as inner, Number(2))):
            _note(_members(inner), _members(inner), pairs, is_added)
            return inner
        case Call("/" | "%in%"):
            _members(part)
    return part


def _note(
    firsts: list[Expression],
    seconds: list[Expression],
    pairs: dict[frozenset[Expression], Pair],
    is_added: bool,
) -> None:
    for pair in product(firsts, seconds):
        if not is_added:
            pairs.pop(frozenset(pair), None)
        elif pair[0] != pair[1]:
            pairs.setdefault(frozenset(pair), pair)


def _members(side: Expression) -> list[Expression]:
    match side:
        case Call("(", (inner,)):
            return _members(inner)
        case Call("+", (left, right)):
            return _members(left) + _members(right)
    if side == DOT or (
        isinstance(side, Call) and side.function in (":", "*", "/", "%in%", "^", "-")
    ):
        raise FormulaError(
            f"A table has one factor, or two that are named as in age:region, so {r_source(side)} "
            "cannot be part of one. Put arithmetic inside I()."
        )
    return [side]

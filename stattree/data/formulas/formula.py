"""R's model formulas, as rpart reads them."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from stattree.data.formulas.evaluation import check, respell
from stattree.data.formulas.functions import match_arguments
from stattree.data.formulas.parser import Parser
from stattree.data.formulas.syntax import Call, Column, Expression, Number, columns_of, deparse
from stattree.data.limits import MAX_COLUMNS
from stattree.errors import FormulaError

DOT = Column(".")
_INTERACTIONS = (":", "*", "/", "%in%", "^")


@dataclass(frozen=True)
class Term:
    """A variable, `.` or a bracketed group of terms, which is added or taken away."""

    is_added: bool
    content: "Expression | tuple[Term, ...]"


@dataclass(frozen=True)
class Formula:
    """A parsed formula. `offsets` holds the argument of each `offset()`."""

    text: str
    response: Expression
    terms: tuple[Term, ...]
    offsets: tuple[Expression, ...]

    def __str__(self) -> str:
        return self.text

    @property
    def variables(self) -> tuple[Expression, ...]:
        """Every variable that is written among the terms, whether added or taken away."""
        return tuple(variable for variable in _written(self.terms) if variable != DOT)

    @property
    def has_dot(self) -> bool:
        return DOT in _written(self.terms)

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that the formula names."""
        parts = (self.response, *self.variables, *self.offsets)
        return tuple({name: None for part in parts for name in columns_of(part)})

    def respelt(self, names: Collection[str]) -> "Formula":
        """The formula with each column in the letter case that it has among `names`."""
        if all(name in names for name in self.columns):
            return self
        offsets = tuple(respell(offset, names) for offset in self.offsets)
        return Formula(
            self.text, respell(self.response, names), _respelt(self.terms, names), offsets
        )

    def expand(self, names: Iterable[str]) -> tuple[Expression, ...]:
        """The predictors in order, where `.` stands for `names` less the response's columns."""
        taken = columns_of(self.response)
        return tuple(_expand(self.terms, [Column(name) for name in names if name not in taken]))


def parse_formula(text: str) -> Formula:
    """Read a formula such as `cbind(exposure, claims) ~ . - id + log(value)`."""
    if not isinstance(text, str):
        raise FormulaError(f'A formula must be text such as "y ~ .", not {type(text).__name__}.')
    return _parse_formula(text)


@lru_cache(maxsize=64)
def _parse_formula(text: str) -> Formula:
    parser = Parser(text)
    if parser.at("~") or not any(tilde in text for tilde in "~～〜"):
        raise FormulaError(
            f'A formula needs a response, then ~, then predictors, as in "lapse ~ .": {text[:80]!r}'
        )
    response = parser.expression()
    parser.expect("~")
    right = parser.whole()
    for part in response_parts(response):
        _check_variable(part)
    offsets: list[Expression] = []
    terms = _terms(right, offsets, may_offset=True)
    return Formula(text.strip(), response, terms, tuple(dict.fromkeys(offsets)))


def response_parts(response: Expression) -> tuple[Expression, ...]:
    """The columns of `cbind(time, events)` or `Surv(time, event)`, or else the response alone."""
    match response:
        case Call("cbind", arguments):
            if len(arguments) != 2:
                raise FormulaError("cbind() takes two columns: the exposure, then the events.")
            return arguments
        case Call("Surv", arguments):
            if len(arguments) > 2:
                raise FormulaError(
                    "Surv() takes a time and a status. Start-stop and interval times are not "
                    "supported."
                )
            parts = dict(match_arguments(response, "time event", 1))
            return parts["time"], parts.get("event", Call("TRUE"))
    return (response,)


def _check_variable(variable: Expression) -> Expression:
    if DOT.name in columns_of(check(variable)):
        raise FormulaError("'.' can only be a term of its own on the right of a formula.")
    return variable


def _terms(chain: Expression, offsets: list[Expression], may_offset: bool) -> tuple[Term, ...]:
    signed = []
    while isinstance(chain, Call) and chain.function in ("+", "-") and len(chain.arguments) == 2:
        signed.append((chain.function == "+", chain.arguments[1]))
        chain = chain.arguments[0]
    signed.append((True, chain))
    if len(signed) > MAX_COLUMNS:
        raise FormulaError(f"The formula has {len(signed):,} terms; the limit is {MAX_COLUMNS:,}.")

    terms = []
    for is_added, part in reversed(signed):
        while isinstance(part, Call) and part.function in ("+", "-") and len(part.arguments) == 1:
            is_added, part = is_added and part.function == "+", part.arguments[0]
        match part:
            case Number(0 | 1):
                pass  # A tree has no intercept to add or drop.
            case Call("(", (inner,)):
                terms.append(Term(is_added, _terms(inner, offsets, may_offset and is_added)))
            case Call("offset"):
                if not (may_offset and is_added):
                    raise FormulaError("An offset() cannot be taken away.")
                offsets.append(_check_variable(match_arguments(part, "object", 1)[0][1]))
            case Call("^", (Column(name) as column, Number(power))) if power >= 2 and name != ".":
                terms.append(Term(is_added, column))  # To R, x^2 is x crossed with itself: x.
            case Call(operator) if operator in _INTERACTIONS:
                raise FormulaError(
                    f"Trees cannot handle interaction terms, and {operator} makes one in a "
                    "formula. Join predictors with +, and the tree finds interactions itself. "
                    "Put arithmetic inside I(), and a name with symbols in backticks."
                )
            case _:
                if not columns_of(part):
                    raise FormulaError(
                        f"The term {deparse(check(part))} names no column. "
                        "Column names go in backticks, not in quotes."
                    )
                terms.append(Term(is_added, part if part == DOT else _check_variable(part)))
    return tuple(terms)


def _written(terms: tuple[Term, ...]) -> Iterator[Expression]:
    for term in terms:
        if isinstance(term.content, tuple):
            yield from _written(term.content)
        else:
            yield term.content


def _respelt(terms: tuple[Term, ...], names: Collection[str]) -> tuple[Term, ...]:
    return tuple(
        Term(term.is_added, _respelt(term.content, names))
        if isinstance(term.content, tuple)
        else Term(term.is_added, respell(term.content, names))
        for term in terms
    )


def _expand(terms: tuple[Term, ...], dot: list[Column]) -> dict[Expression, None]:
    chosen: dict[Expression, None] = {}
    for term in terms:
        variables: Iterable[Expression]
        if isinstance(term.content, tuple):
            variables = _expand(term.content, dot)
        else:
            variables = dot if term.content == DOT else [term.content]
        for variable in variables:
            if term.is_added:
                chosen[variable] = None
            else:
                chosen.pop(variable, None)
    return chosen

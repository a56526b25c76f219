"""A tree from the text that R prints for it. Its cuts and figures are rounded."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

from stattree.data.formulas.formula import Formula, parse_formula
from stattree.data.formulas.frame import write_formula
from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import Call, Column, Expression, deparse
from stattree.errors import FormulaError, ModelError
from stattree.interop.r_fit import least_control
from stattree.tree.labels import PRINT_DIGITS
from stattree.tree.model import Tree
from stattree.tree.nodes import LEFT, NOWHERE, RIGHT, Node, Split
from stattree.tree.settings import MAX_DEPTH, Method, make_control

UNKNOWN_OUTCOME = Column(".outcome")

_NUMBER = r"-?\d+(?:\.\d+)?(?:e[+-]\d+)?"
# Reports from knitr, reprex and e-mail put marks before each line.
_MARKS = re.compile(r"^(?:#+>?|>)?\s*")
_NODE = re.compile(r"(\d{1,10})\) (.*)")
_ROOT = re.compile(r"^[#>\s]*1\)\sroot\s+\d", re.MULTILINE)
_CHANCES = re.compile(rf" \(\s*({_NUMBER}(?: +{_NUMBER})+)\s*\)$")
_FIGURES = re.compile(rf"(?= (\d+) +({_NUMBER}) +(\S.*)$)")
_CUT = re.compile(rf"(.+?)(<|>=) ?({_NUMBER}|-?Inf)")
_DROPPED = re.compile(r"\((\d+) observations? deleted")
_RESPONSE = re.compile(r"rpart\(formula = ([^~\n]+) ~")


@dataclass(frozen=True)
class PrintedNode:
    """One line, with its figures as they are spelt."""

    number: int
    label: str
    n: int
    risk: str
    value: str
    chances: tuple[str, ...]
    is_leaf: bool


@dataclass(frozen=True)
class Printout:
    tree: Tree
    lines: dict[int, PrintedNode]
    digits: int
    """The significant digits to which R rounded."""


def is_printout(text: str) -> bool:
    return _ROOT.search(text) is not None


def read_printout(text: str, response: str | None = None) -> Printout:
    """Read the one tree in `text`, which may have other output around it."""
    if (count := len(_ROOT.findall(text))) > 1:
        raise ModelError(f"It shows {count} trees. Keep the text of one.")
    lines = _lines(text)
    questions = {n: _question(lines[2 * n], lines[2 * n + 1]) for n in lines if 2 * n in lines}
    levels: dict[str, dict[str, None]] = {}
    for name, _, (left, right) in questions.values():
        levels.setdefault(name, {}).update(dict.fromkeys([*left, *right]))
    predictors = tuple(
        Predictor(name, _variable(name), "factor" if known else "numeric", tuple(known))
        for name, known in levels.items()
    )
    splits = {}
    for number, (name, cut, (left, right)) in questions.items():
        place = list(levels).index(name)
        if left:
            sides = (LEFT if x in left else RIGHT if x in right else NOWHERE for x in levels[name])
            splits[number] = Split(place, sides=tuple(sides))
        else:
            is_below = lines[2 * number].label.removeprefix(name).startswith("<")
            splits[number] = Split(place, cut, LEFT if is_below else RIGHT)

    outcome = _outcome(text, response)
    classes = _classes(list(lines.values()))
    rates: dict[str, Method] = {"cbind": "poisson", "Surv": "exp"}
    method = rates.get(outcome.function, "anova") if isinstance(outcome, Call) else "anova"
    method = "class" if classes else method
    nodes = tuple(
        _node(line, splits.get(number), method, classes, lines[1].n)
        for number, line in lines.items()
    )
    dropped = _DROPPED.search(text)
    terms = [predictor.expression for predictor in predictors] or [Column(".")]
    tree = Tree(
        method=method,
        predictors=predictors,
        nodes=nodes,
        formula=write_formula(Formula("", outcome, (), ()), terms, []),
        classes=classes,
        # R does not print surrogates, so a row with a gap stays in the node that asks for it.
        control=make_control({**least_control(nodes), "usesurrogate": 0}),
        n_dropped=int(dropped[1]) if dropped else 0,
        origin="R",
    )
    return Printout(tree, lines, _digits(list(lines.values())))


def _lines(text: str) -> dict[int, PrintedNode]:
    root = _ROOT.search(text)
    assert root is not None
    readings: dict[int, list[PrintedNode]] = {}
    expected = [1]
    for line in text[root.start() :].replace("\xa0", " ").splitlines():
        if not expected:
            break
        if not (line := _MARKS.sub("", line.strip())):
            continue
        number, found = expected.pop(), _NODE.fullmatch(line)
        if found and int(found[1]) == number and number < 2 ** (MAX_DEPTH + 1):
            readings[number] = list(_readings(number, found[2]))
        if not readings.get(number):
            raise ModelError(
                f"Node {number} should come next, as R prints it, but the line is {line[:80]!r}."
            )
        if not readings[number][0].is_leaf:
            expected += [2 * number + 1, 2 * number]
    if expected:
        raise ModelError(f"The text ends before node {expected[-1]}.")
    # Where a level or a class holds numbers, a line reads in several ways. The sizes tell which.
    lines = {1: readings[1][0]}
    for number in readings:
        if 2 * number in readings:
            lines[2 * number], lines[2 * number + 1] = min(
                product(readings[2 * number][::-1], readings[2 * number + 1][::-1]),
                key=lambda pair: abs(pair[0].n + pair[1].n - lines[number].n),
            )
    if len({len(line.chances) for line in lines.values()}) > 1 or not lines[1].n:
        raise ModelError("Its lines do not all have the same figures.")
    return {number: lines[number] for number in readings}


def _readings(number: int, text: str) -> Iterator[PrintedNode]:
    is_leaf, text = text.endswith("*"), text.removesuffix("*").rstrip()
    chances = _CHANCES.search(text)
    text = text[: chances.start()] if chances else text
    for found in _FIGURES.finditer(text):
        if chances or re.fullmatch(_NUMBER, found[3]):
            label, shares = text[: found.start()], tuple(chances[1].split()) if chances else ()
            yield PrintedNode(number, label, int(found[1]), found[2], found[3], shares, is_leaf)


def _question(
    left: PrintedNode, right: PrintedNode
) -> tuple[str, float, tuple[Sequence[str], Sequence[str]]]:
    """The variable that two siblings ask about, with its cut or with each side's levels."""
    first, second = (_CUT.fullmatch(line.label.rstrip()) for line in (left, right))
    if first and second and first[1] == second[1] and first[2] != second[2]:
        if float(first[3]) != float(second[3]):
            raise ModelError(
                f"Nodes {left.number} and {right.number} show different cuts, {first[3]} and "
                f"{second[3]}, so R did not print them."
            )
        return first[1], float(first[3]), ((), ())
    for sign in re.finditer("=", left.label):
        name = left.label[: sign.start()]
        if right.label.startswith(f"{name}=") and name.count("(") == name.count(")"):
            sides = [split_levels(line.label[sign.end() :]) for line in (left, right)]
            return name, math.nan, (sides[0], sides[1])
    raise ModelError(
        f"Nodes {left.number} and {right.number} do not split one variable: "
        f"{left.label!r} and {right.label!r}."
    )


def split_levels(text: str) -> list[str]:
    """R joins levels with bare commas. Those in `(0,37]` and `Hill, north` are the levels' own."""
    return re.split(r",(?! |[^,(\[]*[)\]])", text)


def _variable(label: str) -> Expression:
    with suppress(FormulaError):
        variables = parse_formula(f"y ~ {re.sub(r'^[A-Za-z_.0-9]+[$]', '', label)}").variables
        if len(variables) == 1 and (deparse(variables[0]) == label or "$" in label):
            return variables[0]
    return Column(label.strip("`"))


def _outcome(text: str, response: str | None) -> Expression:
    """The outcome that is given, or that a call printed beside the tree names."""
    called = _RESPONSE.search(text)
    if not (label := response or (called and called[1])):
        return UNKNOWN_OUTCOME
    try:
        return parse_formula(f"{label} ~ .").response
    except FormulaError:
        return Column(label)


def _classes(lines: list[PrintedNode]) -> tuple[str, ...]:
    """R names only the classes that some node predicts, each where its probability is high."""
    best: dict[str, list[float]] = {}
    for line in lines if lines[0].chances else ():
        totals = best.setdefault(line.value, [0.0] * len(line.chances))
        for place, chance in enumerate(line.chances):
            totals[place] += (float(chance) - 1 / len(totals)) / len(lines)
    names = [f"class {place}" for place in range(1, len(lines[0].chances) + 1)]
    if len(best) > len(names):
        raise ModelError("It predicts more classes than it has probabilities for.")
    free = set(range(len(names)))
    for name, totals in sorted(best.items(), key=lambda item: -max(item[1])):
        free.remove(place := max(sorted(free), key=totals.__getitem__))
        names[place] = name
    return tuple(names)


def _node(
    line: PrintedNode, split: Split | None, method: Method, classes: tuple[str, ...], total: int
) -> Node:
    details: tuple[float, ...] = ()
    value = float(classes.index(line.value) + 1 if classes else line.value)
    if classes:
        chances = [float(chance) for chance in line.chances]
        details = (value, *(float(round(c * line.n)) for c in chances), *chances, line.n / total)
    elif method != "anova":
        details = (value, math.nan)
    return Node(line.number, line.n, float(line.n), float(line.risk), value, details, 0.0, split)


def _digits(lines: list[PrintedNode]) -> int:
    def significant(text: str) -> str:
        return re.sub(r"e.*|\D", "", text).lstrip("0")

    cuts = [found[3] for line in lines if (found := _CUT.fullmatch(line.label.rstrip()))]
    if not lines[0].chances:
        texts = [*cuts, *(text for line in lines for text in (line.risk, line.value))]
        return min(max(3, *(len(significant(text).rstrip("0")) for text in texts)), 15)
    if len(lines[0].chances) > 4:  # R then gives the probabilities two digits, come what may.
        return PRINT_DIGITS
    shown = [len(significant(chance)) for line in lines for chance in line.chances]
    return min(min(filter(None, shown), default=PRINT_DIGITS), PRINT_DIGITS)

"""The columns that a wrapper made before rpart saw them, as expressions in the user's columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.data.files.r_files import RObject
from stattree.data.formulas.evaluation import check, compute
from stattree.data.formulas.formula import parse_formula
from stattree.data.formulas.frame import write_formula
from stattree.data.formulas.parser import Parser
from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import (
    Call,
    Column,
    Expression,
    Number,
    Text,
    columns_of,
    is_operation,
    walk,
)
from stattree.errors import ModelError
from stattree.interop.r_call import joined
from stattree.tree.model import Tree

# Each step may mention its input several times, so a long chain of them can grow without bound.
_LARGEST_EXPRESSION = 20_000
_LEVEL = Column(".level")


def substituted(expression: Expression, values: Mapping[Expression, Expression]) -> Expression:
    if expression in values:
        return values[expression]
    if not isinstance(expression, Call):
        return expression
    arguments = tuple(substituted(argument, values) for argument in expression.arguments)
    return replace(expression, arguments=arguments)


def filled(template: str, **parts: Expression | float | str | Sequence[Any]) -> Expression:
    """R code with an expression, a number, a text or a vector in place of each name."""

    def value(part: Any) -> Expression:
        if isinstance(part, Expression):
            return part
        if isinstance(part, list | tuple | np.ndarray):
            return Call("c", tuple(map(value, part)))
        return Text(part) if isinstance(part, str) else Number(float(part))

    values: dict[Expression, Expression] = {Column(k): value(v) for k, v in parts.items()}
    result = substituted(Parser(template).whole(), values)
    if next(islice(walk(result), _LARGEST_EXPRESSION, None), None):
        raise ModelError("Its preprocessing takes one column through too many steps to repeat.")
    return result


def imputed(x: Expression, value: float | str) -> Expression:
    return filled("ifelse(is.na(x), value, x)", x=x, value=value)


def box_cox(x: Expression, power: float) -> Expression:
    """Box and Cox (1964)."""
    return filled("(x^p - 1)/p" if power else "log(x)", x=x, p=power)


def yeo_johnson(x: Expression, power: float) -> Expression:
    """Yeo and Johnson (2000). A power within 0.001 of 0 or 2 counts as that, as in recipes."""
    high = box_cox(filled("x + 1", x=x), 0 if abs(power) < 1e-3 else power)
    low = box_cox(filled("1 - x", x=x), 0 if abs(power - 2) < 1e-3 else 2 - power)
    return filled("ifelse(x < 0, -low, high)", x=x, low=low, high=high)


def named_values(vector: RObject) -> dict[str, Any]:
    """A named vector, or a named list of single values, without those that are NA."""
    values = [item.value[0] for item in vector.value] if vector.type == "list" else vector.value
    pairs = zip(vector.names, values, strict=False)
    return {name: value for name, value in pairs if not pd.isna(value)}


@dataclass
class Preprocessing:
    """What each of a wrapper's columns is, in terms of the columns that it was given."""

    columns: dict[str, Expression] = field(default_factory=dict)
    inputs: list[Predictor] = field(default_factory=list)
    """The given factors, whose levels new data must keep to."""
    ordered: list[Predictor] = field(default_factory=list)
    """The factors that became orthogonal polynomials."""

    def add_dummies(self, factor: Predictor, names: Iterable[str]) -> None:
        for name, level in zip(names, factor.levels, strict=True):
            self.columns[name] = filled("x == level", x=factor.expression, level=level)

    def add_polynomials(self, factor: Predictor, names: Iterable[str]) -> None:
        count = len(factor.levels)
        powers = np.vander(np.arange(count) - (count - 1) / 2, increasing=True)
        basis, triangle = np.linalg.qr(powers)
        basis *= np.sign(np.diag(triangle))
        for name, scores in zip(names, basis.T[1:].round(14), strict=True):
            self.columns[name] = _scored(factor, scores)
        self.ordered.append(factor)

    def add_variables(self, variables: Mapping[str, Expression]) -> None:
        """The columns of R's `model.matrix` for numbers and true/false values."""
        for name, x in variables.items():
            self.columns.setdefault(f"{name}TRUE", x)
            self.columns.setdefault(f"{name}FALSE", Call("!", (x,)))
        self.columns |= variables

    def product(self, name: str, mark: str = ":") -> Expression | None:
        """A column by its name, which may be that of an interaction such as `age:zonehill`."""
        if name in self.columns:
            return self.columns[name]
        for place in range(len(name)):
            if name.startswith(mark, place) and name[:place] in self.columns:
                rest = self.product(name[place + len(mark) :], mark)
                return rest and filled("x * y", x=self.columns[name[:place]], y=rest)
        return None

    def applied(self, tree: Tree, types: RObject, response: Expression | None = None) -> Tree:
        """The tree, reading the given columns. `types` is a data frame that shows their types."""
        made: dict[Expression, Expression] = {}
        formula = parse_formula(tree.formula or "")
        for name in formula.columns:
            if (expression := self.product(name.replace("`", ""))) is not None:
                made[Column(name)] = expression
        predictors = [
            _dated(replace(p, expression=substituted(p.expression, made)), types)
            for p in tree.predictors
        ]
        for factor in self.ordered:
            predictors = _with_exact_scores(tree, predictors, factor)
        predictors = [replace(p, expression=check(_enclosed(p.expression))) for p in predictors]
        formula = replace(
            formula,
            response=response or substituted(formula.response, made),
            offsets=tuple(substituted(offset, made) for offset in formula.offsets),
        )
        text = write_formula(formula, [predictor.expression for predictor in predictors], [])
        read = {name for predictor in predictors for name in columns_of(predictor.expression)}
        inputs = tuple(p for p in self.inputs if read.issuperset(columns_of(p.expression)))
        return replace(tree, predictors=tuple(predictors), inputs=inputs, formula=text)


def _enclosed(expression: Expression) -> Expression:
    return Call("I", (expression,)) if is_operation(expression) else expression


def _dated(predictor: Predictor, types: RObject) -> Predictor:
    """`model.matrix` turned dates into numbers before rpart saw them."""
    if isinstance(predictor.expression, Column):
        classes = types.get(predictor.expression.name).classes
        if "Date" in classes or "POSIXct" in classes:
            return replace(predictor, kind="date" if "Date" in classes else "datetime")
    return predictor


def _scored(factor: Predictor, scores: NDArray[Any]) -> Expression:
    parts = [
        filled("(x == level) * score", x=factor.expression, level=level, score=score)
        for level, score in zip(factor.levels, scores.tolist(), strict=True)
    ]
    return joined("+", parts)


def _with_exact_scores(
    tree: Tree, predictors: list[Predictor], factor: Predictor
) -> list[Predictor]:
    """Scores that should be equal differ in R's last bit, and rpart cuts between them.

    So each level takes the very score that the fitted rows show, where the file keeps those.
    """
    levels = pd.DataFrame({_LEVEL.name: [*factor.levels, None]})
    scores = {}
    for place, predictor in enumerate(predictors):
        expression = substituted(predictor.expression, {factor.expression: _LEVEL})
        if columns_of(expression) == (_LEVEL.name,) and not predictor.is_factor:
            scores[place] = compute(expression, levels).values
    source = tree.training and tree.training.source
    exact = {place: np.full(len(levels), np.nan) for place in scores}
    if scores and source and source.columns:
        seen = np.unique(np.column_stack([source.columns[place] for place in scores]), axis=0)
        for level, ours in enumerate(np.column_stack(list(scores.values()))):
            near = seen[np.isclose(seen, ours, rtol=1e-9, atol=1e-9).all(axis=1)]
            for place, value in zip(scores, near[0] if len(near) == 1 else (), strict=False):
                exact[place][level] = value
    found = list(predictors)
    for place, values in scores.items():
        is_known = ~np.isnan(exact[place])
        cuts = [n.primary.cut for n in tree.nodes if n.primary and n.primary.variable == place]
        if np.isclose(np.subtract.outer(cuts, values[~is_known]), 0, atol=1e-12).any():
            raise ModelError(
                f"It cuts {predictors[place].name} between scores that differ only by R's "
                "rounding, which the file does not record. Save the rpart fit inside it, and use "
                "the preprocessed data."
            )
        values = np.where(is_known, exact[place], values)
        expression = _scored(factor, values[:-1])
        if not np.isnan(values[-1]):
            expression = filled(
                "ifelse(is.na(x), gap, y)", x=factor.expression, gap=values[-1], y=expression
            )
        found[place] = replace(predictors[place], expression=expression)
    return found

"""The final tree of caret's `train`, made to read the columns that `train` was given."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.data.files.r_files import RObject
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.formula import Formula
from stattree.data.formulas.frame import write_formula
from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import Call, Column, Expression, Number, Text
from stattree.errors import ModelError
from stattree.interop import r_call
from stattree.interop.r_call import Workspace
from stattree.interop.r_fit import read_terms, to_tree, with_rows
from stattree.tree.model import Tree

_OUTCOME = ".outcome"


def final_tree(train: RObject, workspace: Workspace) -> Tree:
    fit, call = train.get("finalModel"), train.get("call")
    tree = to_tree(fit, workspace)
    given = r_call.table(train.get("trainingData"))
    if train.get("terms").type == "null":
        formula = Formula("", r_call.variable(call.get("y")) or Column(_OUTCOME), (), ())
        variables = {predictor.name: predictor.expression for predictor in tree.predictors}
    else:
        terms = read_terms(train.get("terms"))
        formula, variables = replace(terms.formula, offsets=()), terms.variables
    levels = train.get("xlevels")
    inputs = tuple(
        Predictor(name, variables[name], "factor", tuple(value.strings))
        for name, value in zip(levels.names, levels.value, strict=True)
    )
    columns = variables | {f"{name}TRUE": value for name, value in variables.items()}
    for factor in inputs:
        columns |= {factor.name + level: _is(factor, level) for level in factor.levels}
    columns = {name: _processed(train, name, value) for name, value in columns.items()}
    for factor in inputs:
        if train.get("contrasts").get(factor.name).strings == ["contr.poly"]:
            columns |= _polynomials(train, tree, factor)
    predictors = tuple(
        replace(predictor, expression=_enclosed(columns[name]))
        if (name := predictor.name.replace("`", "")) in columns
        else predictor
        for predictor in tree.predictors
    )
    if given is not None:
        predictors = tuple(_dated(predictor, given) for predictor in predictors)
    text = write_formula(formula, [predictor.expression for predictor in predictors], [])
    is_weighted = tree.weights is not None
    weights = tree.training.weights if tree.training else None
    tree = replace(tree, predictors=predictors, inputs=inputs, formula=text)
    tree = with_rows(tree, fit, call, [call.get("data")], workspace)
    if not (tree.training and tree.training.source):
        return tree
    source = replace(tree.training.source, complete_rows=len(train.get("na.action").value) > 0)
    if given is not None and isinstance(formula.response, Column):
        source = replace(source, data=given.rename(columns={_OUTCOME: formula.response.name}))
    if not is_weighted:
        # Some of caret's methods take weights and do not pass them on.
        source = replace(source, weights=None)
    elif weights is None:
        weights = tree.training.weights
    training = replace(tree.training, source=source, weights=weights)
    return replace(tree, training=training)


def _is(factor: Predictor, level: str) -> Expression:
    return Call("==", (factor.expression, Text(level)))


def _enclosed(expression: Expression) -> Expression:
    is_operation = isinstance(expression, Call) and not expression.function[0].isalpha()
    return Call("I", (expression,)) if is_operation else expression


def _dated(predictor: Predictor, given: pd.DataFrame) -> Predictor:
    """caret turned dates into numbers before rpart saw them."""
    if predictor.name in given and given[predictor.name].dtype.kind == "M":
        kind = compute(Column(predictor.name), given).kind
        if predictor.expression == Column(predictor.name):
            return replace(predictor, kind="date" if kind == "date" else "datetime")
    return predictor


def _processed(train: RObject, name: str, expression: Expression) -> Expression:
    """Centre and scale a column as `preProcess` did."""
    process, plain = train.get("preProcess"), expression
    steps = process.get("method")
    for step in steps.names:
        if step not in ("center", "scale", "ignore", "remove") and steps.get(step).strings:
            raise ModelError(
                f"caret changed the data by {step!r} before the fit, and only 'center' and "
                "'scale' can be repeated. Save its finalModel, and use the changed data."
            )
    for step, statistic, operator in (("center", "mean", "-"), ("scale", "std", "/")):
        values = process.get(statistic)
        if name in steps.get(step).strings:
            amount = Number(float(values.value[values.names.index(name)]))
            number = Call("as.numeric", (expression,)) if expression is plain else expression
            expression = Call(operator, (number, amount))
    return expression


def _fitted_table(fit: RObject) -> pd.DataFrame | None:
    """caret leaves the very table that it fitted in the call, or beside the call's formula."""
    data = fit.get("call").get("data")
    if data.type == "symbol":
        data = fit.get("terms").attribute(".Environment").attribute("variables").get(data.value)
    return r_call.table(data)


def _polynomials(train: RObject, tree: Tree, factor: Predictor) -> dict[str, Expression]:
    """The orthogonal polynomials that stand for an ordered factor."""
    count = len(factor.levels)
    basis, triangle = np.linalg.qr(np.vander(np.arange(count) - (count - 1) / 2, increasing=True))
    basis *= np.sign(np.diag(triangle))
    given = r_call.table(train.get("trainingData"))
    fitted = _fitted_table(train.get("finalModel"))
    known: dict[str, NDArray[Any]] = {}
    if given is not None and fitted is not None:
        dropped = np.asarray(train.get("na.action").value, dtype=int) - 1
        codes = np.delete(factor.encode(given, unseen="code"), dropped)
        if len(codes) == len(fitted):
            by_level = fitted.groupby(codes).first().reindex(range(count))
            known = {str(name): by_level[name].to_numpy() for name in by_level}
    columns = {}
    for degree in range(1, count):
        name = factor.name + {1: ".L", 2: ".Q", 3: ".C"}.get(degree, f"^{degree}")
        # R's own scores come first: equal ones differ in the last bit, and rpart cuts between them.
        is_exact = name in known and not np.isnan(known[name]).any()
        scores = known[name] if is_exact else basis[:, degree].round(14)
        cuts = [
            node.primary.cut
            for node in tree.nodes
            if node.primary and tree.predictors[node.primary.variable].name.strip("`") == name
        ]
        if not is_exact and np.isclose(np.subtract.outer(cuts, scores), 0, atol=1e-12).any():
            raise ModelError(
                f"It cuts {name} between scores that differ only by R's rounding, which the file "
                "does not record. Save its finalModel, and use R's model.matrix() as the data."
            )
        parts: list[Expression] = [
            Call("*", (_is(factor, level), Number(score)))
            for level, score in zip(factor.levels, scores.tolist(), strict=True)
        ]
        total = reduce(lambda left, right: Call("+", (left, right)), parts)
        columns[name] = total if is_exact else _processed(train, name, total)
    return columns

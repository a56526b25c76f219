"""A report does not say what its author searched, so every usable column is taken to be it."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd

from stattree.analysis.study.screening import identifier_reason
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.formula import parse_formula
from stattree.data.formulas.frame import write_formula
from stattree.data.formulas.predictors import Predictor, describe_variable
from stattree.data.formulas.syntax import Column, columns_of
from stattree.data.limits import MAX_ENUMERATED_LEVELS
from stattree.data.reading_log import reading_log
from stattree.errors import DataError
from stattree.tree.model import Tree


def usable_columns(data: pd.DataFrame, taken: Collection[str] = ()) -> list[Predictor]:
    """A factor with many levels would have won the search, so it cannot have been part of it."""
    found = []
    for name in map(str, data.columns):
        if name in taken or name in reading_log(data).unsettled:
            continue
        try:
            predictor = describe_variable(Column(name), compute(Column(name), data), data)[0]
        except DataError:
            continue
        is_plain = len(predictor.levels) <= MAX_ENUMERATED_LEVELS
        if is_plain and not identifier_reason(name, data[name], len(data)):
            found.append(predictor)
    return found


def with_other_columns(tree: Tree, data: pd.DataFrame, roles: Sequence[str] = ()) -> Tree:
    formula = parse_formula(tree.formula or "")
    own = [p.expression.name for p in tree.predictors if isinstance(p.expression, Column)]
    predictors = (
        *tree.predictors,
        *usable_columns(data, {*own, *roles, *columns_of(formula.response)}),
    )
    text = write_formula(formula, [predictor.expression for predictor in predictors], [])
    return replace(tree, predictors=predictors, formula=text)

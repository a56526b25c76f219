"""Rows of the data, typed and coded as the model types them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.crosscheck.findings import Places
from stattree.cart.problem import Problem, pose
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.formula import parse_formula
from stattree.data.formulas.frame import ModelFrame, model_frame
from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import Column, Expression, columns_of, deparse
from stattree.data.labels import MISSING, UNSEEN, match_labels
from stattree.data.vectors import with_levels
from stattree.errors import StattreeError
from stattree.tree.model import Tree
from stattree.tree.names import match_names, renamed
from stattree.tree.structure import WEIGHTS_ARRAY, Provenance


@dataclass(frozen=True)
class ModelRows:
    """`data` and `frame` hold the same rows. `positions` leads back to the data as given."""

    data: pd.DataFrame
    frame: ModelFrame
    problem: Problem | None
    """None if the outcome's classes are not the model's."""
    positions: Places
    strangers: dict[Predictor, NDArray[np.bool_]]
    """For each factor that has any, the rows with a level that the model lacks."""


def source_of(tree: Tree) -> Provenance:
    return (tree.training and tree.training.source) or Provenance()


def encode(predictor: Predictor, data: pd.DataFrame) -> NDArray[Any]:
    return predictor.encode(data, unseen="code")


def is_gap(column: NDArray[Any]) -> NDArray[np.bool_]:
    gaps: NDArray[np.bool_] = np.isnan(column) if column.dtype.kind == "f" else column == MISSING
    return gaps


def outcome_of(tree: Tree) -> Predictor:
    """The response, described as a predictor is."""
    response = parse_formula(tree.formula or "").response
    kind: Any = "factor" if tree.method == "class" else "numeric"
    return Predictor(deparse(response), response, kind, tree.classes)


def column_name(variable: Predictor) -> str:
    """The one column that a variable reads, or else the variable's own name."""
    name, *others = columns_of(variable.expression)
    return variable.name if others else name


def labels_in(variable: Predictor, data: pd.DataFrame) -> list[str]:
    """The labels that occur, as the data spells them."""
    vector = with_levels(compute(variable.expression, data))
    return [vector.levels[code] for code in np.unique(vector.values) if code >= 0]


def computed(expression: Expression | None, data: pd.DataFrame) -> NDArray[Any] | None:
    """An expression of R's call, if the data has what it needs."""
    if expression is None:
        return None
    try:
        vector = compute(renamed(expression, match_names(columns_of(expression), data)), data)
    except StattreeError:
        return None
    return None if vector.has_levels else vector.values


def prepare(tree: Tree, given: pd.DataFrame, weights: Any, places: Places) -> ModelRows:
    """The rows at `places`, less those that rpart drops."""
    assert tree.formula is not None
    if weights is None:
        is_column = tree.weights not in (None, WEIGHTS_ARRAY)
        named = Column(str(tree.weights)) if is_column else source_of(tree).weights
        weights = computed(named, given)
    stored = tree.training.weights if tree.training and weights is None else None
    if weights is None and (stored is not None or tree.weights):
        weights = np.ones(len(given))  # Any weights keep the rows that have no predictor.
    if np.shape(weights) == (len(given),):
        weights = np.asarray(weights)[places]
    data = given.iloc[places]
    frame = model_frame(tree.formula, data, weights=weights)
    data = data.iloc[frame.kept]
    columns = [encode(predictor, data) for predictor in tree.predictors]
    factors = {p: encode(p, data) for p in tree.inputs if p.name in data}
    factors |= {p: c for p, c in zip(tree.predictors, columns, strict=True) if p.is_factor}
    response, lacks_class = frame.response, False
    if tree.method == "class":
        response = response.as_factor()
        codes = match_labels(response.levels, tree.classes)[response.values]
        codes[codes >= tree.n_classes] = UNSEEN
        response = replace(response, values=codes, levels=tree.classes)
        factors[outcome_of(tree)] = codes
        lacks_class = codes.min() < 0 or codes.max() + 1 < tree.n_classes or not np.ptp(codes)
    frame = replace(
        frame,
        predictors=tree.predictors,
        columns=tuple(
            np.maximum(column, MISSING) if predictor.is_factor else column
            for predictor, column in zip(tree.predictors, columns, strict=True)
        ),
        response=response,
        weights=stored if stored is not None and len(stored) == len(data) else frame.weights,
    )
    problem = None if lacks_class else pose(frame, tree.method, tree.parms, None)
    strangers = {p: codes == UNSEEN for p, codes in factors.items() if (codes == UNSEEN).any()}
    return ModelRows(data, frame, problem, places[frame.kept], strangers)

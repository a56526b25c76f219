"""The rows of the data that a model should have been fitted on, typed as the model types them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.cart.problem import Problem, pose
from stattree.data.files.read import as_frame
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.frame import ModelFrame, model_frame
from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import Column, Expression, columns_of, r_source
from stattree.data.labels import MISSING, UNSEEN, match_labels
from stattree.tree.model import Provenance, Tree
from stattree.tree.names import match_names, renamed


@dataclass(frozen=True)
class Rows:
    """`data` and `frame` hold the same rows. `positions` leads back to the data as given."""

    data: pd.DataFrame
    frame: ModelFrame
    problem: Problem | None
    """None if the outcome has a class that the model lacks."""
    positions: NDArray[np.intp]
    strangers: dict[str, int]
    """For each variable, how many rows have a level that the model lacks."""
    selection: str = ""


def source_of(tree: Tree) -> Provenance:
    return (tree.training and tree.training.source) or Provenance()


def encode(predictor: Predictor, data: pd.DataFrame) -> NDArray[Any]:
    return predictor.encode(data, unseen="code")


def read_as_r_did(tree: Tree, data: Any, options: Mapping[str, Any]) -> pd.DataFrame:
    """Read a table so that its factors have the spellings that R gave them."""
    table = tree.read(data, **{"exact_levels": True, **options})
    named = tree.for_data(table)
    misread = [
        factor
        for factor in (*named.inputs, *named.predictors)
        if factor.is_factor
        and factor.expression == Column(factor.name)
        and factor.name in table
        and (encode(factor, table) == UNSEEN).any()
    ]
    # R leaves `5%` and `13/01/2020` as text, and reads `007` as 7.
    if misread and isinstance(data, str | os.PathLike) and os.path.isfile(data):
        table = as_frame(data, **{**options, "exact_levels": [factor.name for factor in misread]})
    for factor in misread:
        numbers = pd.to_numeric(table[factor.name], errors="coerce")
        trial = table.assign(**{factor.name: numbers})
        if numbers.count() == table[factor.name].count() and UNSEEN not in encode(factor, trial):
            table = trial
    return table


def _computed(expression: Expression | None, data: pd.DataFrame) -> NDArray[Any] | None:
    """An expression of R's call, if the data has its columns."""
    if expression is None:
        return None
    expression = renamed(expression, match_names(columns_of(expression), data))
    if not set(map(str, data.columns)).issuperset(columns_of(expression)):
        return None
    vector = compute(expression, data)
    return None if vector.has_levels else vector.values


def named_positions(tree: Tree, data: pd.DataFrame) -> NDArray[np.intp] | None:
    """Where the model's row names point in the data, if all of them do."""
    if tree.training is None:
        return None
    names = tree.training.index
    if tree.origin == "R" and names.dtype.kind == "i" and data is not source_of(tree).data:
        places = names.to_numpy() - 1
    elif data.index.is_unique:
        places = data.index.get_indexer(names)
    else:
        return None
    return places.astype(np.intp) if ((places >= 0) & (places < len(data))).all() else None


def choose_rows(tree: Tree, data: pd.DataFrame, weights: Any) -> Rows:
    """Repeat whatever selection of rows the model's call shows."""
    source, size = source_of(tree), tree.nodes[0].n
    chosen = _computed(source.subset, data)
    if chosen is not None and source.subset is not None and (chosen == 1).any():
        selection = f"The call selects the rows with {r_source(source.subset)}."
        return prepare(tree, data, weights, np.flatnonzero(chosen == 1), selection)
    rows = prepare(tree, data, weights, np.arange(len(data)))
    places = named_positions(tree, data)
    if source.selects_rows and len(rows.positions) != size and places is not None:
        selection = "The call selects some of the rows, and the model's row names say which."
        return prepare(tree, data, weights, places, selection)
    return rows


def prepare(
    tree: Tree, given: pd.DataFrame, weights: Any, places: NDArray[np.intp], selection: str = ""
) -> Rows:
    assert tree.formula is not None
    source = source_of(tree)
    if weights is None:
        is_column = tree.weights not in (None, "<array>")
        weights = _computed(Column(str(tree.weights)) if is_column else source.weights, given)
    stored = tree.training.weights if tree.training and weights is None else None
    if weights is None and (stored is not None or tree.weights):
        weights = np.ones(len(given))  # Any weights keep the rows that have no predictor.
    if source.complete_rows:
        for predictor in tree.predictors:
            values = encode(predictor, given)[places]
            places = places[values != MISSING if predictor.is_factor else ~np.isnan(values)]
    if np.shape(weights) == (len(given),):
        weights = np.asarray(weights)[places]
    data = given.iloc[places]
    frame = model_frame(tree.formula, data, weights=weights)
    data = data.iloc[frame.kept]
    columns = [encode(predictor, data) for predictor in tree.predictors]
    factors = [
        *((p.name, encode(p, data)) for p in tree.inputs if p.name in data),
        *((p.name, c) for p, c in zip(tree.predictors, columns, strict=True) if p.is_factor),
    ]
    response = frame.response
    if tree.method == "class":
        response = response.as_factor()
        codes = match_labels(response.levels, tree.classes)[response.values]
        codes[codes >= tree.n_classes] = UNSEEN
        response = replace(response, values=codes, levels=tree.classes)
        factors.append((response.name, codes))
    strangers = {name: n for name, codes in factors if (n := int((codes == UNSEEN).sum()))}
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
    lacks_class = tree.method == "class" and (
        response.name in strangers
        or response.values.max() + 1 < tree.n_classes
        or np.ptp(response.values) == 0
    )
    problem = None if lacks_class else pose(frame, tree.method, tree.parms, None)
    return Rows(data, frame, problem, places[frame.kept], strangers, selection)

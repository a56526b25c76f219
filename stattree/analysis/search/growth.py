"""How `segment` grows its tree: settings that need no tuning, and that R can repeat."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.nodes.rows import Rows
from stattree.cart.design import code_predictors
from stattree.cart.fit import fit_frame
from stattree.cart.kernels.layout import Design
from stattree.data.formulas.evaluation import find_column
from stattree.data.formulas.formula import Formula, Term
from stattree.data.formulas.frame import ModelFrame, model_frame
from stattree.data.formulas.syntax import Call, Column, Expression, columns_of, deparse, r_source
from stattree.data.vectors import count_rows
from stattree.errors import DataError
from stattree.stats.intervals import Floats
from stattree.tree.model import Tree
from stattree.tree.settings import Control, Method, make_control

# A leaf should expect this many events, or amounts, unless that is too large a share of the rows.
_EVENTS_IN_LEAF = {"binary": 5, "frequency": 5, "amount": 30}
_LEAF_SHARES = (0.005, 0.05)
_LEAST_ROWS = 5
_PARMS: dict[str, dict[str, Any]] = {"class": {"split": "information"}, "poisson": {"shrink": 0}}
# The events that it takes to go a level deeper than 3.
_EVENTS_FOR_DEPTH = (2_000, 20_000)


@dataclass(frozen=True, eq=False)
class Growth:
    """All that it takes to grow the tree again. `frame` has a row for each of `rows`."""

    frame: ModelFrame
    rows: Rows
    method: Method
    parms: Mapping[str, Any] | None
    control: Control
    cost: Sequence[float] | Mapping[str, float] | None = None

    @property
    def repeats(self) -> Floats | None:
        return self.rows.repeats

    def design(self) -> Design:
        return code_predictors(self.frame.predictors, self.frame.columns)

    def fit(self, seed: int, design: Design | None = None) -> Tree:
        tree = fit_frame(
            self.frame,
            method=self.method,
            parms=self.parms,
            cost=self.cost,
            control=self.control,
            seed=seed,
            design=design,
            repeats=self.repeats,
        )
        if name := self.rows.outcome.roles.get("weights"):
            written = f"weights = {r_source(Column(name))}"
            call = tree.call.replace(", weights = weights,", f", {written},")
            tree = replace(tree, weights=name, call=call)
        return tree


def plan_growth(
    data: pd.DataFrame, rows: Rows, variables: Sequence[Expression], overrides: Mapping[str, Any]
) -> Growth:
    """`overrides` holds any of rpart's controls, `parms` and `cost`."""
    given = {name: value for name, value in overrides.items() if value is not None}
    parms, cost = given.pop("parms", None), given.pop("cost", None)
    frame, method = _frame(data, rows, variables)
    has_gaps = len(frame.predictors) > len(variables)
    own: dict[str, Any] = {"cp": -1, "xval": 0, "maxsurrogate": int(has_gaps)}
    events = _information(rows)
    own["maxdepth"] = 3 + sum(events >= needed for needed in _EVENTS_FOR_DEPTH)
    if not given.keys() & {"minsplit", "minbucket"}:
        share = np.clip(_EVENTS_IN_LEAF[rows.outcome.kind] / max(events, 1), *_LEAF_SHARES)
        own["minbucket"] = max(math.ceil(share * rows.count), _LEAST_ROWS)
    if "minsplit" not in given:
        own["minsplit"] = 2 * make_control(own | given).minbucket
    defaults = _PARMS.get(method)
    if isinstance(parms, Mapping):
        parms = {**(defaults or {}), **parms}
    return Growth(frame, rows, method, parms or defaults, make_control(own | given), cost)


def _information(rows: Rows) -> float:
    """The number of events, of the rarer kind, or of amounts."""
    if rows.outcome.kind == "amount":
        return float(np.count_nonzero(rows.value))
    events = float(rows.value @ rows.or_ones(rows.repeats))
    return min(events, rows.count - events if rows.outcome.family == "binomial" else rows.count)


def _frame(
    data: pd.DataFrame, rows: Rows, variables: Sequence[Expression]
) -> tuple[ModelFrame, Method]:
    outcome = rows.outcome
    response, weights = outcome.value, outcome.weights
    method: Method = "anova" if outcome.family == "normal" else "poisson"
    if outcome.family == "binomial":
        method = "class"
        response = outcome.response if outcome.response and len(outcome.classes) == 2 else response
    elif outcome.base and method == "poisson":
        response = Call("cbind", (outcome.base, response))
    elif outcome.base:
        response = Call("I", (Call("/", (response, outcome.base)),))

    names = [name for part in (*variables, response, weights) if part for name in columns_of(part)]
    used = pd.DataFrame({name: find_column(data, name) for name in names}, copy=False)
    used.attrs = data.attrs
    if len(rows) != len(data) or rows.repeats is not None:
        used = used.take(rows.positions)
    if outcome.trials and response != outcome.response:
        used, response = used.assign(**{outcome.name: rows.value.astype(int)}), Column(outcome.name)

    # rpart cannot split on a gap, so whether a value is missing becomes a predictor of its own.
    gaps = {name: used[name].isna().to_numpy() for name in used}
    marks = [
        Call("is.na", (Column(name),))
        for name in dict.fromkeys(name for part in variables for name in columns_of(part))
        if gaps[name].any()
    ]
    terms = tuple(Term(True, variable) for variable in (*variables, *marks))
    row_weights = rows.weights
    if outcome.base and method == "anova":
        row_weights = rows.weighted(rows.or_ones(rows.base))
    formula = Formula(f"{deparse(response)} ~ ...", response, terms, ())
    frame = model_frame(formula, used, weights=row_weights)
    if frame.dropped:
        is_blank = ~np.isin(np.arange(len(rows)), frame.kept)
        raise DataError(f"No predictor is defined in {count_rows(is_blank, rows.positions)}.")
    for predictor, column in zip(frame.predictors, frame.columns, strict=True):
        if not predictor.is_factor and (is_infinite := np.isinf(column)).any():
            where = count_rows(is_infinite, rows.positions)
            raise DataError(f"The predictor {predictor.name!r} is infinite in {where}.")
    return frame, method

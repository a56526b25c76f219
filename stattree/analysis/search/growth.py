"""The settings of `segment`'s tree, which need no tuning, and rpart's search under them."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.outcomes.families import BINOMIAL
from stattree.analysis.outcomes.rows import Rows
from stattree.analysis.outcomes.sums import Places
from stattree.analysis.search.bootstrap import Regrowable, Regrown
from stattree.cart.design import code_predictors
from stattree.cart.fit import fit_frame
from stattree.cart.grower import Grower
from stattree.cart.kernels.layout import Design
from stattree.cart.options import make_cost
from stattree.cart.outcomes import repeated
from stattree.cart.problem import pose
from stattree.cart.r_call import r_call
from stattree.data.formulas.evaluation import find_column
from stattree.data.formulas.formula import Formula, Term
from stattree.data.formulas.frame import ModelFrame, model_frame
from stattree.data.formulas.syntax import Call, Column, Expression, columns_of, deparse
from stattree.data.vectors import count_rows
from stattree.errors import DataError
from stattree.stats.intervals import Floats
from stattree.tree.model import Tree
from stattree.tree.settings import Control, Method, Parms, make_control

# A leaf should expect this many events, or amounts, unless that is too large a share of the rows.
_EVENTS_IN_LEAF = {"binary": 5, "frequency": 5, "amount": 30}
_LEAF_SHARES = (0.005, 0.05)
_LEAST_ROWS = 5
_PARMS: dict[str, dict[str, Any]] = {"class": {"split": "information"}, "poisson": {"shrink": 0}}
# The events that it takes to go a level deeper than 3.
_EVENTS_FOR_DEPTH = (2_000, 20_000)


@dataclass(frozen=True, eq=False)
class Growth:
    """All that it takes to grow the tree. `frame` has a row for each of `rows`."""

    frame: ModelFrame
    rows: Rows
    method: Method
    parms: Mapping[str, Any] | Parms | None
    control: Control
    cost: Sequence[float] | Mapping[str, float] | None = None

    @cached_property
    def design(self) -> Design:
        return code_predictors(self.frame.predictors, self.frame.columns)

    def fit(self, seed: int) -> Tree:
        tree = fit_frame(
            self.frame,
            method=self.method,
            parms=self.parms,
            cost=self.cost,
            control=self.control,
            seed=seed,
            design=self.design,
            repeats=self.rows.repeats,
        )
        if name := self.rows.outcome.roles.get("weights"):
            settings = tree.method, tree.parms, tree.cost, asdict(tree.control)
            tree = replace(tree, weights=name, call=r_call(tree.formula or "", name, *settings))
        return tree


class GreedySearch(Regrowable):
    """rpart's search, on coded predictors of its own."""

    def __init__(self, growth: Growth) -> None:
        frame = growth.frame
        self.rows, self.predictors = copy.deepcopy(growth.rows), frame.predictors
        self._target = pose(frame, growth.method, growth.parms, self.rows.repeats).outcome
        self._design, self._cost = growth.design, make_cost(growth.cost, frame.predictors)
        self._control = replace(growth.control, maxcompete=0)
        if (self._design.codes >= 0).all() and all(p.kind != "factor" for p in self.predictors):
            self._control = replace(self._control, maxsurrogate=0)

    def regrower(self, depth: int, probes: Places) -> Callable[[Floats], Regrown]:
        control = replace(self._control, maxdepth=min(self._control.maxdepth, depth))
        grower = Grower(self._design, control, self._cost)

        def regrow(counts: Floats) -> Regrown:
            target, drawn = repeated(self._target, counts), np.flatnonzero(counts)
            with np.errstate(divide="ignore", invalid="ignore"):
                grown = grower.grow(target, drawn, held=probes, keeps_splits=True)
            inner = np.flatnonzero(grown.nodes["left"] >= 0)
            splits = grown.splits[grown.nodes["first_split"][inner]]
            where = np.empty(len(probes), np.intp)
            where[probes.searchsorted(grown.held)] = grown.final_nodes(held=True)
            depths, lefts = grown.nodes["depth"][inner], grown.nodes["left"][inner]
            return Regrown(
                grown.parent, where, inner, depths, lefts, splits["variable"], splits["cut"]
            )

        return regrow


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
        # A summarised cell stands for many rows.
        least = 1 if rows.outcome.dispersion else _LEAST_ROWS
        own["minbucket"] = max(math.ceil(share * rows.count), least)
    if "minsplit" not in given:
        own["minsplit"] = 2 * make_control(own | given).minbucket
    defaults = _PARMS.get(method)
    if isinstance(parms, Mapping):
        parms = {**(defaults or {}), **parms}
    return Growth(frame, rows, method, parms or defaults, make_control(own | given), cost)


def is_missing_mark(variable: Expression, variables: Sequence[Expression]) -> bool:
    """Whether it is one of the `is.na` predictors that `plan_growth` adds to the others."""
    return any(
        variable == Call("is.na", (Column(name),))
        for v in variables
        if v != variable
        for name in columns_of(v)
    )


def _information(rows: Rows) -> float:
    """The number of events, of the rarer kind, or of amounts."""
    if rows.outcome.kind == "amount":
        return float(np.count_nonzero(rows.value))
    events = float(rows.value @ rows.or_ones(rows.repeats))
    if rows.outcome.dispersion:
        return events
    return min(events, rows.count - events if rows.outcome.distribution is BINOMIAL else rows.count)


def _frame(
    data: pd.DataFrame, rows: Rows, variables: Sequence[Expression]
) -> tuple[ModelFrame, Method]:
    outcome = rows.outcome
    response, weights = outcome.value, outcome.weights
    method: Method = outcome.distribution.criterion
    if method == "class":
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
    if outcome.trials and outcome.expected:
        (name,) = columns_of(outcome.expected)
        used = used.assign(**{name: rows.base, outcome.name: rows.value.astype(int)})
        response = Call("cbind", (Column(name), Column(outcome.name)))
    elif outcome.trials and response != outcome.response:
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

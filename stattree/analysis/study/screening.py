"""Columns that would spoil a search: identifiers, and leaks of the outcome."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.rows import Rows
from stattree.analysis.outcomes.sums import Places, Sums
from stattree.analysis.sources.sample import Sample
from stattree.analysis.wording import ROLE_NAMES
from stattree.data.formulas.evaluation import find_column
from stattree.data.formulas.formula import Formula
from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import Column, Expression, columns_of
from stattree.data.identifiers import is_identifier
from stattree.data.reading_log import require_settled
from stattree.data.vectors import from_series
from stattree.errors import FormulaError
from stattree.messages import listed, named, say, say_count
from stattree.stats.intervals import Floats
from stattree.tree.model import Tree
from stattree.tree.nodes import LEFT, RIGHT

_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(uu)?id$|^id[^a-z]|(policy|pol|customer|client|claim|member|user)id$)"
    r"|[a-z](ID|Id)$|^ID|^Id[A-Z]|[^\x00-\x7f]ID$"
)
_NUMBER_NAME = re.compile(
    r"(?i:(^|[^a-z])(no|nr|num|number|key|ref|row|index)\.?$|^unnamed)"
    r"|[a-z](No|Nr|Num|Number|Key)$|番号$"
)
# Text with more levels than this, and hardly a repeat, names rows rather than kinds of row.
_MANY_LEVELS = 50
_LEAST_IDENTIFIERS = 20
_ROWS_TO_SCREEN = 20_000
_GIVEAWAY = 0.9
_EVENTS_IN_VOID = 100
# Among more levels than this, some have no event by chance, and a split can gather those.
_FEW_LEVELS = 8


def candidates(formula: Formula, data: pd.DataFrame, outcome: Outcome) -> tuple[Expression, ...]:
    """The formula's variables, where `.` is every column that has no role."""
    for name in formula.columns:
        find_column(data, name)
    roles = outcome.role_columns
    return tuple(formula.expand(name for name in map(str, data.columns) if name not in roles))


def choose_predictors(
    formula: Formula, sample: Sample, variables: Sequence[Expression]
) -> tuple[tuple[Expression, ...], dict[str, str]]:
    """The predictors, and why any other column is no part of `.`."""
    data, rows, roles = sample.data, sample.rows, sample.rows.outcome.role_columns
    if formula.response in variables:
        raise FormulaError(f"{rows.outcome.name!r} is both the response and a predictor.")
    size = len(data) if rows.repeats is None else rows.count
    reasons = {}
    for variable in variables:
        if isinstance(variable, Column) and variable not in formula.variables:
            require_settled(data, [variable.name])
            if reason := identifier_reason(variable.name, find_column(data, variable.name), size):
                reasons[variable] = reason
    chosen = tuple(variable for variable in variables if variable not in reasons)
    if not chosen:
        why = "".join(f" {part.name} was left out: {text}." for part, text in reasons.items())
        advice = " Name a column in the formula to use it all the same." * bool(reasons)
        raise FormulaError(f"The formula {formula.text!r} leaves no predictors.{why}{advice}")
    excluded = {
        name: say("it is the {role}", role=ROLE_NAMES.get(role, role))
        for name, role in roles.items()
        if formula.has_dot and Column(name) not in chosen
    }
    return chosen, excluded | {variable.name: reason for variable, reason in reasons.items()}


def identifier_reason(name: str, series: "pd.Series[Any]", rows: int) -> str | None:
    """Why a column is taken for an identifier, if it is. `rows` counts grouped rows in full."""
    is_id = bool(_ID_NAME.search(name))
    is_named = is_id or bool(_NUMBER_NAME.search(name))
    if series.dtype.kind in "bMm" or (
        series.dtype.kind == "f" and (from_series(series.head(99)).values % 1 > 0).any()
    ):
        return None
    is_number = series.dtype.kind in "iuf"
    if is_number and not is_named:
        is_counter = series.count() > _MANY_LEVELS and series.max() - series.min() == rows - 1
        return say("it numbers the rows") if is_counter and series.is_unique else None
    if not is_number and not from_series(series.head(999)).has_levels:
        return None
    levels = series.dropna().unique()
    distinct = len(levels)
    if is_named:
        least = max(_LEAST_IDENTIFIERS, rows / (2 if is_number and not is_id else 20))
    else:
        least = max(min(_MANY_LEVELS, rows - 1), _LEAST_IDENTIFIERS, rows / 5)
    if distinct > least or (not is_number and is_identifier(name, list(map(str, levels)), rows)):
        return say("it looks like an identifier, with {count:,} different values", count=distinct)
    return None


def leak_warnings(
    predictors: Sequence[Predictor], columns: Sequence[NDArray[Any]], rows: Rows
) -> list[str]:
    """A warning if some predictor alone tells nearly all of the outcome."""
    is_event, step = rows.value != 0, len(rows) // _ROWS_TO_SCREEN + 1
    # Rare events are all kept, and common rows thinned.
    parts = [np.flatnonzero(side) for side in (is_event, ~is_event)]
    steps = [min(step, len(part) // _ROWS_TO_SCREEN + 1) for part in parts]
    sample = np.concatenate([part[::step] for part, step in zip(parts, steps, strict=True)])
    weights = rows.or_ones(rows.repeats)[sample] * np.where(is_event[sample], *steps)
    occurs = is_event[sample] * 1.0
    names: dict[str, None] = {}
    for predictor, column in zip(predictors, columns, strict=True):
        values = column[sample]
        is_leak = min(map(len, parts)) >= 5 and (
            _explained(values, occurs, weights, predictor.kind == "factor") > _GIVEAWAY
        )
        if rows.outcome.kind != "binary" and not predictor.is_factor and not is_leak:
            is_leak = _moves_with(values[occurs > 0], rows, sample[occurs > 0])
        if is_leak:
            names |= dict.fromkeys(columns_of(predictor.expression))
    if not names:
        return []
    warning = say_count(
        "{names} gives the outcome {outcome} away almost entirely. If it is known only once the "
        "outcome is, these segments mean nothing: take it out of the formula.",
        "{names} each give the outcome {outcome} away almost entirely. If they are known only "
        "once the outcome is, these segments mean nothing: take them out of the formula.",
        len(names),
        names=listed(map(named, names)),
        outcome=named(rows.outcome.name),
    )
    return [warning]


def void_warnings(tree: Tree, sums: Sums, parent: Places) -> list[str]:
    """A warning if a split walls off many rows without one event, as a partial leak does."""
    events, base = sums["events"], sums["base"]
    is_void = (events == 0) & (events[parent] * base / base[parent] >= _EVENTS_IN_VOID)
    splits = []
    for place in np.flatnonzero(is_void):
        split, side = (
            tree.nodes[parent[place]].primary,
            RIGHT if tree.nodes[place].number % 2 else LEFT,
        )
        if split and (split.sides or ()).count(side) <= _FEW_LEVELS:
            splits.append(split)
    names = list(dict.fromkeys(tree.predictors[split.variable].name for split in splits))
    if not names:
        return []
    warning = say(
        "A split on {names} sets apart many rows without a single event. Check that its values "
        "are known beforehand, and are not recorded when the outcome is.",
        names=listed(map(named, names)),
    )
    return [warning]


def _explained(values: NDArray[Any], y: Floats, weights: Floats, is_unordered: bool) -> float:
    """The share of the variance of y that the best single split explains. Gaps sort last."""
    codes = np.unique(values, return_inverse=True)[1]
    size, total = np.bincount(codes, weights), np.bincount(codes, weights * y)
    if len(size) < 2 or (is_unordered and len(size) > weights.sum() / 5):
        return 0.0
    order = np.argsort(total / size) if is_unordered else slice(None)
    size, total = size[order].cumsum(), total[order].cumsum()
    mean, below = total[-1] / size[-1], size[:-1]
    gains = (total[:-1] - mean * below) ** 2 / (below * (size[-1] - below))
    return float(gains.max() / (mean * (1 - mean)))


def _moves_with(values: Floats, rows: Rows, sample: NDArray[np.intp]) -> bool:
    """Whether a number ranks the rows nearly as their outcomes do, per unit of base too."""
    is_known = np.isfinite(values)
    x, y = values[is_known], rows.value[sample][is_known]
    if len(y) < _LEAST_IDENTIFIERS or y.min() == y.max() or x.min() == x.max():
        return False
    rate = y / rows.or_ones(rows.base)[sample][is_known]
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.abs(np.corrcoef([pd.Series(part).rank() for part in (x, y, rate)])[0])
    # A measure of size moves with the totals too, but not with the rates as well.
    return bool(correlations[1] > 0.98 and correlations[2] > 0.5)

"""Find the segments of a portfolio, and keep those that hold up."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.judging import Placed, in_sample, on_held_rows, split_holdout
from stattree.analysis.nodes.contrast import contrast
from stattree.analysis.nodes.inference import infer_outcome, name_roles, role_columns
from stattree.analysis.nodes.reading import read_rows, reconcile, require_variation
from stattree.analysis.nodes.result import Segments
from stattree.analysis.nodes.rows import Rows
from stattree.analysis.nodes.table import Options, Verdicts
from stattree.analysis.search.growth import plan_growth
from stattree.analysis.search.screening import (
    identifier_reason,
    idle_factors,
    leak_warnings,
    void_warnings,
)
from stattree.cart.folds import DEFAULT_SEED
from stattree.data.files.read import as_frame
from stattree.data.formulas.evaluation import find_column
from stattree.data.formulas.formula import Formula, parse_formula
from stattree.data.formulas.syntax import Column, Expression, columns_of, deparse
from stattree.data.reading_log import require_settled
from stattree.errors import FormulaError
from stattree.interop.database import is_warehouse, open_tables
from stattree.tree import pruning
from stattree.tree.nodes import lineage
from stattree.tree.settings import Control, reject_unknown


def segment(
    formula: str,
    data: Any,
    *,
    event: Any = None,
    outcome: str | None = None,
    exposure: Any = None,
    expected: Any = None,
    cluster: Any = None,
    weights: Any = None,
    trials: Any = None,
    holdout: Any = None,
    alpha: float = 0.05,
    conf_level: float = 0.95,
    correct: bool = False,
    adjust: str = "holm",
    seed: int = DEFAULT_SEED,
    simulations: int | None = None,
    control: Mapping[str, Any] | None = None,
    **controls: Any,
) -> Segments:
    """Grow a tree, test each node against the rest, and keep the splits that hold up.

    event:    the class to count; by default 1, true or yes, or else the rarest
    outcome:  "binary", "frequency" or "amount"; by default, inferred from the response
    exposure: each row's time at risk
    expected: each row's expected outcome under a tariff, its exposure included
    cluster:  the policyholder, where one has several rows
    weights:  how much each row matters; never a count of rows
    trials:   the rows that each row stands for, of which the response counts the events
    holdout:  a share of the rows, or a second table, to test on instead
    alpha:    the chance of any finding when no segment truly differs
    correct:  Yates' correction for the classic two-proportion test
    adjust:   the `p_adjust` method for a holdout
    simulations: the most trees to regrow on noise; by default 999
    controls: any of rpart's controls, `parms` or `cost`, in place of the settings chosen here

    Each role is a column name or one value for each row.
    """
    options = Options(alpha, conf_level, correct, adjust, seed, simulations)
    controls = {**(control or {}), **controls}
    known = [*vars(Control()), "parms", "cost", *(segment.__kwdefaults__ or ())]
    reject_unknown(controls, known, "an option of segment")
    parsed = parse_formula(formula)
    given = {"exposure": exposure, "expected": expected, "weights": weights, "trials": trials}
    given["cluster"] = cluster
    if is_warehouse(data) or is_warehouse(holdout):
        with open_tables(data, holdout) as tables:
            from stattree.analysis.engines.testing import Request, segment_in_engine

            again = partial(segment, formula, control=control, **given, **vars(options), **controls)
            return segment_in_engine(
                parsed, *tables, Request(given, outcome, event, options, again)
            )
    table, roles = name_roles(as_frame(data), given)
    measured = infer_outcome(
        table, parsed.response, roles, kind=outcome, event=event, offsets=parsed.offsets
    )
    rows, left_out = read_rows(measured, table)
    variables, excluded = choose_predictors(parsed, table, rows)
    names = [*measured.columns, *(name for part in variables for name in columns_of(part))]
    require_settled(table, names)
    account = reconcile(table, names, left_out, excluded)
    rows, held = split_holdout(holdout, table, rows, account, options.seed)
    require_variation(rows)

    growth = plan_growth(table, rows, variables, controls)
    idle = idle_factors(growth.frame.predictors, growth.frame.columns, rows)
    if 0 < len(idle) < len(variables) and growth.cost is None:
        growth = plan_growth(table, rows, [v for v in variables if v not in idle], controls)
        excluded |= {deparse(variable): reason for variable, reason in idle.items()}
        account = replace(account, excluded=excluded)
    grown, frame = growth.fit(options.seed), growth.frame
    assert grown.training is not None
    training = replace(grown.training, index=table.index.take(rows.positions))
    grown = replace(grown, training=training, n_dropped=sum(left_out.values()))
    placed = Placed.of(grown, table, rows)
    verdicts, adjustment = placed.verdicts(options, frame.columns.__getitem__)
    placed, verdicts = _keep_what_holds(placed, verdicts, options.alpha)
    if held:
        result = on_held_rows(placed, held, options, account, "segment")
    else:
        result = in_sample(placed, verdicts, adjustment, options, account, "segment")

    notes = [
        f"{name} was left out of the predictors: {reason}."
        for name, reason in excluded.items()
        if name not in role_columns(measured)
    ]
    if len(placed.tree.nodes) == 1:
        settings = f"minbucket {grown.control.minbucket} and cp {grown.control.cp:g}"
        notes.append(
            "No split holds up once the search is allowed for, so there are no segments."
            if len(grown.nodes) > 1
            else f"The rows cannot be split with {settings}, so there are no segments."
        )
    leaks = leak_warnings(frame.predictors, frame.columns, rows)
    warnings = (
        *(leaks or void_warnings(placed.tree, placed.sums, placed.parent)),
        *result.warnings,
    )
    return replace(
        result, warnings=warnings, notes=(*notes, *result.notes), grown=grown, growth=growth
    )


def choose_predictors(
    formula: Formula, data: pd.DataFrame, rows: Rows
) -> tuple[tuple[Expression, ...], dict[str, str]]:
    """The predictors, and why any other column is no part of `.`."""
    for name in formula.columns:
        find_column(data, name)
    names = [str(name) for name in data.columns]
    roles = role_columns(rows.outcome)
    variables = formula.expand(name for name in names if name not in roles)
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
        name: f"it is the {role}"
        for name, role in roles.items()
        if formula.has_dot and Column(name) not in chosen
    }
    return chosen, excluded | {variable.name: reason for variable, reason in reasons.items()}


def _keep_what_holds(placed: Placed, verdicts: Verdicts, alpha: float) -> tuple[Placed, Verdicts]:
    """Keep each split that holds up, and every split above it, however weak.

    Two splits may also make a finding together that neither makes alone. So if no node that is
    kept is significantly high, the highest that is stays too; and likewise for low.
    """
    tree, numbers = placed.tree, [node.number for node in placed.tree.nodes]

    def with_ancestors(places: Any) -> set[int]:
        return {above for place in places for above in lineage(numbers[place])[:-1]}

    inner = with_ancestors(np.flatnonzero(verdicts.p_split <= alpha))
    z = contrast(placed.rows.outcome, placed.sums, np.zeros_like(placed.parent)).z
    ranked = np.lexsort((-np.abs(z), verdicts.p_adjusted))
    findings = [place for place in ranked if verdicts.p_adjusted[place] <= alpha]
    for sign in dict.fromkeys(np.sign(z[findings])):
        alike = [place for place in findings if np.sign(z[place]) == sign]
        if not any(numbers[place] // 2 in inner for place in alike):
            inner |= with_ancestors([min(alike, key=lambda place: numbers[place].bit_length())])

    weak = [node.number for node in tree.nodes if node.primary and node.number not in inner]
    moved = np.array(pruning.collapse(tree.nodes, set(weak))[1])
    kept = np.unique(moved, return_index=True)[1]
    return (
        Placed(tree.snip(weak), placed.data, placed.rows, moved[placed.where]),
        Verdicts(*(column[kept] for column in vars(verdicts).values())),
    )

"""Test the nodes of a tree from anywhere."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.judging import (
    Placed,
    in_sample,
    on_held_rows,
    search_obstacle,
    split_holdout,
    unseen_levels,
)
from stattree.analysis.nodes.inference import infer_outcome, name_roles
from stattree.analysis.nodes.outcome import Outcome
from stattree.analysis.nodes.reading import Mask, read_rows, reconcile, require_variation
from stattree.analysis.nodes.result import Segments
from stattree.analysis.nodes.table import Options
from stattree.cart.folds import DEFAULT_SEED
from stattree.data.evaluation import compute
from stattree.data.formula import parse_formula
from stattree.data.read import as_frame
from stattree.data.syntax import Column, columns_of
from stattree.errors import StattreeError
from stattree.tree.model import Tree


def node_tests(
    tree: Tree,
    data: Any,
    *,
    response: Any = None,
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
) -> Segments:
    """Test each node of a tree against the rest of the rows, allowing for the tree's search.

    `data` holds the rows that grew the tree. `response` is the outcome, as a column name or one
    value for each row, where the tree has no formula to name it. The rest is as in `segment`.
    """
    options = Options(alpha, conf_level, correct, adjust, seed, simulations)
    if not isinstance(tree, Tree):
        raise StattreeError(
            f"node_tests needs a tree from rpart, read_rpart or from_sklearn, "
            f"not {type(tree).__name__}."
        )
    table = as_frame(data)
    tree = tree.for_data(table)
    given = {"exposure": exposure, "expected": expected, "weights": weights, "trials": trials}
    table, roles = name_roles(table, given | {"cluster": cluster, "response": response})
    formula = parse_formula(tree.formula) if tree.formula else None
    if target := roles.pop("response", None):
        is_own = formula is None or columns_of(target)[0] in columns_of(formula.response)
        offsets, method = (), tree.method if is_own else None
        if formula and is_own and tree.method in ("poisson", "exp"):
            target, offsets = formula.response, formula.offsets  # type: ignore[assignment]
    elif formula:
        target, offsets, method = formula.response, formula.offsets, tree.method  # type: ignore[assignment]
    else:
        raise StattreeError('This tree has no formula, so name its outcome: response="lapse".')
    measured = infer_outcome(
        table, target, roles, kind=outcome, event=event, offsets=offsets, method=method
    )
    measured, notes = _inherit_weights(measured, tree, table)

    rows, left_out = read_rows(measured, table, _blank_rows(tree, table))
    require_variation(rows)
    needed = [name for part in tree.predictors for name in columns_of(part.expression)]
    present = set(map(str, table.columns))
    account = reconcile(table, [*measured.columns, *filter(present.__contains__, needed)], left_out)
    rows, held = split_holdout(holdout, table, rows, account, options.seed)
    placed = Placed.of(tree, table, rows)
    if held:
        if held.account.share:
            doubt = "the tree was grown before the share was set aside (segment does that first)"
            held = replace(held, doubt=doubt)
        result = on_held_rows(placed, held, options, account, "node_tests")
    else:
        verdicts, adjustment = placed.verdicts(options, obstacle=search_obstacle(placed))
        result = in_sample(placed, verdicts, adjustment, options, account, "node_tests")
        notes += unseen_levels(placed)
    return replace(result, notes=(*notes, *result.notes))


def _inherit_weights(
    outcome: Outcome, tree: Tree, data: pd.DataFrame
) -> tuple[Outcome, tuple[str, ...]]:
    """Test with the weights of the fit, unless they only balance the classes."""
    if outcome.weights or tree.weights is None or tree.weights in outcome.roles.values():
        return outcome, ()
    if tree.weights not in data.columns:
        return outcome, ("The tree was fitted with weights, but here every row counts alike.",)
    if outcome.response:
        classes = compute(outcome.response, data).values
        if data[tree.weights].groupby(classes).nunique().max() == 1:
            return outcome, (f"{tree.weights} only weights the classes, so rates are unweighted.",)
    note = f"Rows are weighted by {tree.weights}, as in the fit. Weights are not counts of rows."
    return replace(outcome, weights=Column(tree.weights)), (note,)


def _blank_rows(tree: Tree, data: pd.DataFrame) -> dict[str, Mask]:
    """The rows that rpart drops for having no predictor at all."""
    if not tree.n_dropped or tree.weights:
        return {}
    is_blank = np.ones(len(data), bool)
    for predictor in tree.predictors:
        if is_blank.any() and all(name in data for name in columns_of(predictor.expression)):
            is_blank &= compute(predictor.expression, data).missing
    return {"all predictors missing": is_blank}

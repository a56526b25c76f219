"""Test the nodes of a tree from anywhere."""

import numbers
from dataclasses import replace
from functools import partial
from typing import Any

from stattree.analysis.judging import (
    Placed,
    in_sample,
    on_held_rows,
    search_obstacle,
    split_holdout,
    unseen_levels,
)
from stattree.analysis.nodes.inference import infer_outcome, name_roles
from stattree.analysis.nodes.of_tree import blank_rows, inherit_weights, tree_target
from stattree.analysis.nodes.reading import read_rows, reconcile, require_variation
from stattree.analysis.nodes.result import Segments
from stattree.analysis.nodes.table import Options
from stattree.cart.folds import DEFAULT_SEED
from stattree.data.formulas.syntax import columns_of
from stattree.errors import StattreeError
from stattree.interop.database import is_warehouse, open_tables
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
    given = {"exposure": exposure, "expected": expected, "weights": weights, "trials": trials}
    given |= {"cluster": cluster, "response": response}
    if is_warehouse(data) or is_warehouse(holdout):
        with open_tables(data, holdout) as tables:
            from stattree.analysis.engines.testing import Request, node_tests_in_engine

            again = partial(node_tests, tree, **given, **vars(options))
            return node_tests_in_engine(
                tree, *tables, Request(given, outcome, event, options, again)
            )
    table = tree.read(data)
    if holdout is not None and not isinstance(holdout, numbers.Real):
        holdout = tree.read(holdout)
    tree = tree.for_data(table)
    table, roles = name_roles(table, given)
    target, offsets, method = tree_target(tree, roles.pop("response", None))
    measured = infer_outcome(
        table, target, roles, kind=outcome, event=event, offsets=offsets, method=method
    )
    measured, notes = inherit_weights(measured, tree, table)

    rows, left_out = read_rows(measured, table, blank_rows(tree, table))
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

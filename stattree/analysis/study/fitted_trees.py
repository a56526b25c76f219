"""What a fitted tree says about its own outcome, weights and rows."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from stattree.analysis.outcomes.outcome import Outcome
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.formula import parse_formula
from stattree.data.formulas.syntax import Column, Expression, columns_of
from stattree.errors import StattreeError
from stattree.messages import named, say
from stattree.tree.model import Tree


def tree_target(
    tree: Tree, response: Expression | None
) -> tuple[Expression, Sequence[Expression], str | None]:
    """The response to test, its offsets, and the tree's method if it was grown on that response."""
    formula = parse_formula(tree.formula) if tree.formula else None
    if response:
        is_own = formula is None or columns_of(response)[0] in columns_of(formula.response)
        # Naming the amount of a tree of log(amount) asks for the amount. Other wrappers are kept.
        if not (formula and is_own and tree.method != "anova" and isinstance(response, Column)):
            return response, (), tree.method if is_own else None
    if formula is None:
        raise StattreeError('This tree has no formula, so name its outcome: response="lapse".')
    return formula.response, formula.offsets, tree.method


def inherit_weights(
    outcome: Outcome, tree: Tree, data: pd.DataFrame
) -> tuple[Outcome, tuple[str, ...]]:
    """Test with the weights of the fit, unless they only balance the classes."""
    if outcome.weights or tree.weights is None or tree.weights in outcome.roles.values():
        return outcome, ()
    if tree.weights not in data.columns:
        return outcome, (say("The tree was fitted with weights, but here every row counts alike."),)
    if outcome.response:
        classes = compute(outcome.response, data).values
        if data[tree.weights].groupby(classes).nunique().max() == 1:
            note = say(
                "{name} only weights the classes, so rates are unweighted.",
                name=named(tree.weights),
            )
            return outcome, (note,)
    note = say(
        "Rows are weighted by {name}, as in the fit. Weights are not counts of rows.",
        name=named(tree.weights),
    )
    return replace(outcome, weights=Column(tree.weights)), (note,)


def required_variables(tree: Tree, data: pd.DataFrame) -> list[Expression]:
    """The variables of which a row needed one to be fitted, if rpart dropped any rows."""
    parts = (predictor.expression for predictor in tree.predictors)
    present = [part for part in parts if all(name in data for name in columns_of(part))]
    return present if tree.n_dropped and not tree.weights else []

"""Matching a foreign model's names to the data's, such as those that R's `read.csv` rewrote."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import pandas as pd

from stattree.data.formulas.formula import parse_formula
from stattree.data.formulas.frame import write_formula
from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import (
    Call,
    Column,
    Expression,
    columns_of,
    deparse,
    is_syntactic,
)
from stattree.tree.structure import WEIGHTS_ARRAY, AnyTree

# What R makes of a byte-order mark, in a UTF-8 locale and on Windows.
_MARK = re.compile(r"^(X\.U\.FEFF\.|X\.\.\.|ï\.\.)")


def r_name(name: str) -> str:
    """R's `make.names`."""
    if not (name[:1].isalpha() or (name[:1] == "." and not name[1:2].isdigit())):
        name = f"X{name}"
    name = re.sub(r"[^\w.]", ".", name)
    return name if is_syntactic(name) else f"{name}."


def match_names(wanted: Iterable[str], frame: pd.DataFrame) -> dict[str, str]:
    """For each wanted name that the frame lacks, the column that R would have called so."""
    columns = [str(column) for column in frame.columns.tolist()]
    present = set(columns)
    absent = [name for name in wanted if name not in present]
    if not absent:
        return {}
    # Names that were already valid keep their spelling; a later clash gets `.1`, `.2` and so on.
    spellings: dict[str, str] = {}
    clashes: Counter[str] = Counter()
    for column in sorted(columns, key=lambda column: r_name(column) != column):
        name = stem = r_name(re.sub(r"^Unnamed: \d+$", "", column).strip())
        while name in spellings:
            clashes[stem] += 1
            name = f"{stem}.{clashes[stem]}"
        spellings[name] = column
    found = {name: spellings.get(r_name(_MARK.sub("", name))) for name in absent}
    return {name: column for name, column in found.items() if column is not None}


def rewrite(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """Apply `change` to every part of an expression, outermost first."""
    expression = change(expression)
    if not isinstance(expression, Call):
        return expression
    return replace(expression, arguments=tuple(rewrite(a, change) for a in expression.arguments))


def renamed(expression: Expression, names: Mapping[str, str]) -> Expression:
    def change(part: Expression) -> Expression:
        return Column(names.get(part.name, part.name)) if isinstance(part, Column) else part

    return rewrite(expression, change)


def for_data(tree: AnyTree, frame: pd.DataFrame) -> AnyTree:
    """The tree in the frame's column names."""
    if tree.is_from_r:
        return _in_names_of(tree, frame)
    return tree if tree.is_rpart else _by_position(tree, frame)


def _in_names_of(tree: AnyTree, frame: pd.DataFrame) -> AnyTree:
    assert tree.formula is not None
    formula = parse_formula(tree.formula)
    weights = [tree.weights] if tree.weights not in (None, WEIGHTS_ARRAY) else []
    wanted = [*formula.columns, *map(str, weights)]
    present = set(map(str, frame.columns.tolist()))
    if present.issuperset(wanted):
        return tree
    names = match_names(wanted, frame)
    has_all = present.issuperset(predictor.name for predictor in tree.predictors)

    def moved(predictor: Predictor) -> Predictor:
        expression = renamed(predictor.expression, names)
        is_own_label = predictor.name == deparse(predictor.expression)
        # The data may hold the variable ready made, as it does caret's dummies.
        is_ready = is_own_label or (has_all and predictor.name not in formula.columns)
        if is_ready and predictor.name in present and not present >= set(columns_of(expression)):
            return replace(predictor, expression=Column(predictor.name))
        name = deparse(expression) if is_own_label else predictor.name
        return replace(predictor, name=name, expression=expression)

    predictors = tuple(map(moved, tree.predictors))
    chosen = set(formula.expand([]))
    subtracted = [renamed(part, names) for part in formula.variables if part not in chosen]
    formula = replace(
        formula,
        response=renamed(formula.response, names),
        offsets=tuple(renamed(offset, names) for offset in formula.offsets),
    )
    return replace(
        tree,
        predictors=predictors,
        inputs=tuple(map(moved, tree.inputs)),
        formula=write_formula(
            formula,
            [predictor.expression for predictor in predictors],
            [part for part in subtracted if present.issuperset(columns_of(part))],
        ),
        weights=tree.weights and names.get(tree.weights, tree.weights),
    )


def _by_position(tree: AnyTree, frame: pd.DataFrame) -> AnyTree:
    """A tree fitted on an array calls its columns x0, x1, ..., where pandas has 0, 1, ..."""
    if not frame.columns.equals(pd.RangeIndex(frame.shape[1])):
        return tree
    names = {f"x{place}": str(place) for place in range(frame.shape[1])}
    moved = (replace(p, expression=renamed(p.expression, names)) for p in tree.predictors)
    return replace(tree, predictors=tuple(moved))

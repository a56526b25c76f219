"""A file read as the model says that R read it: with its header, its types and its spellings."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.crosscheck.rows import encode, outcome_of, source_of
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.formula import parse_formula
from stattree.data.formulas.predictors import Predictor
from stattree.data.formulas.syntax import Call, Column, Number, columns_of
from stattree.data.labels import UNSEEN
from stattree.data.reading_log import reading_log
from stattree.data.vectors import SECONDS_A_DAY, as_time, to_series
from stattree.errors import StattreeError
from stattree.interop.r_printed import UNKNOWN_OUTCOME
from stattree.tree.model import Tree
from stattree.tree.names import match_names

ReadTable = Callable[..., pd.DataFrame]
"""Reads the data, with more of `read_table`'s keywords."""


def read_as_r_did(tree: Tree, read: ReadTable) -> tuple[Tree, pd.DataFrame]:
    """The tree in the table's names, and the table."""
    table = read(exact_levels=True)
    if tree.is_from_r and not _shared_names(tree, table) and reading_log(table).source:
        table, read = _with_other_header(tree, table, read)
    tree = tree.for_data(table)
    table = _with_types(tree, table, read)
    if tree.is_from_r:
        table = _with_dates(tree, table)
        tree = replace(tree, predictors=tuple(_retyped(p, table) for p in tree.predictors))
    return tree, tree.read(table)


def plain_variables(tree: Tree) -> dict[str, Predictor]:
    """What the model needs of each column that it uses as it is."""
    read = parse_formula(tree.formula or "").columns
    given = [factor for factor in source_of(tree).open_factors if factor.name in read]
    variables = (*tree.predictors, *tree.inputs, *given, outcome_of(tree))
    return {
        v.expression.name: v
        for v in variables
        if isinstance(v.expression, Column) and v.expression != UNKNOWN_OUTCOME
    }


def _shared_names(tree: Tree, table: pd.DataFrame) -> bool:
    wanted = parse_formula(tree.formula or "").columns
    return any(name in table for name in wanted) or bool(match_names(wanted, table))


def _with_other_header(
    tree: Tree, table: pd.DataFrame, read: ReadTable
) -> tuple[pd.DataFrame, ReadTable]:
    """R may have taken the first line for data, or for names, and then been given other names."""
    has_header = reading_log(table).layout.has_header
    other = read(exact_levels=True, header=not has_header)
    if _shared_names(tree, other):
        return other, lambda **more: read(header=not has_header, **more)
    *predictors, outcome = names = list(plain_variables(tree))
    if has_header or len(names) != len(table.columns):
        return table, read

    # In `y ~ .` the predictors keep the file's order, so only the outcome's place is open.
    def misfit(order: list[str]) -> tuple[int, float]:
        trial = table.set_axis(order, axis=1)
        wrong = sum(_misfits(variable, trial) > 0 for variable in plain_variables(tree).values())
        is_mean = tree.method == "anova" and trial[outcome].dtype.kind in "if"
        return wrong, abs(trial[outcome].mean() - tree.nodes[0].value) if is_mean else 0.0

    orders = [[*predictors[:k], outcome, *predictors[k:]] for k in reversed(range(len(names)))]
    order = min(orders, key=misfit)
    return table.set_axis(order, axis=1), lambda **more: read(**more).set_axis(order, axis=1)


def _misfits(variable: Predictor, table: pd.DataFrame) -> int:
    """How many cells the model cannot take."""
    try:
        values = encode(variable, table)
    except StattreeError:
        return len(table)
    return int((values == UNSEEN).sum()) if variable.is_factor else 0


def _with_types(tree: Tree, table: pd.DataFrame, read: ReadTable) -> pd.DataFrame:
    """R leaves `5%` and `13/01/2020` as text, and reads `007` as 7."""
    misread = {
        name: variable
        for name, variable in plain_variables(tree).items()
        if name in table and variable.kind not in ("date", "datetime") and _misfits(variable, table)
    }
    if not misread:
        return table
    spelt = read(exact_levels=list(misread))
    for name, variable in misread.items():
        readings = [table, spelt]
        numbers = pd.to_numeric(spelt[name].astype(object), errors="coerce")
        if numbers.count() == spelt[name].count() and spelt[name].dtype.kind != "M":
            readings.append(table.assign(**{name: numbers}))
        best = min(readings, key=lambda reading: _misfits(variable, reading))
        if best is table and name in reading_log(table).unsettled and variable.is_factor:
            best = spelt
        table = table.assign(
            **{name: best[name].astype("category") if best is spelt else best[name]}
        )
    return table


def _with_dates(tree: Tree, table: pd.DataFrame) -> pd.DataFrame:
    """The two ends of a duration, where a table in memory holds them as text."""
    for predictor in tree.predictors:
        for name in columns_of(predictor.expression) if "date" in predictor.column_kinds else ():
            if name in table and (vector := compute(Column(name), table)).has_levels:
                table = table.assign(**{name: to_series(as_time(vector, "datetime"), table.index)})
    return table


def _retyped(predictor: Predictor, table: pd.DataFrame) -> Predictor:
    """To rpart, a date, a duration and a count of days are all the same number."""
    try:
        vector = compute(predictor.expression, table)
    except StattreeError:
        return predictor
    if predictor.kind == "numeric" and vector.is_time:
        return replace(predictor, kind="date" if vector.kind == "date" else "datetime")
    if predictor.kind in ("date", "datetime") and vector.kind == "numeric":
        return replace(predictor, kind="numeric")
    ends = columns_of(predictor.expression) if "date" in predictor.column_kinds else ()
    if any(compute(Column(name), table).kind == "datetime" for name in ends):
        scaled = Call("*", (predictor.expression, Number(units_a_day(vector.values))))
        return replace(predictor, expression=Call("I", (scaled,)), column_kinds=())
    return predictor


def units_a_day(days: NDArray[np.float64]) -> float:
    """R counts differences of times in the largest unit that the shortest of them reaches."""
    shortest = np.abs(days[~np.isnan(days)]).min(initial=np.inf)
    return next((units for units in (1, 24, 1440) if shortest * units >= 1), SECONDS_A_DAY)

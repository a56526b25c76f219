"""Segments that were stated beforehand, counted in the engine with one scan for each entry."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from stattree.analysis.engines.counting import Counts, count_places
from stattree.analysis.nodes.outcome import Outcome
from stattree.data.formulas.syntax import Expression, columns_of, deparse
from stattree.errors import DataError, FormulaError
from stattree.interop.database import Warehouse

MAX_GROUPS = 1_000


def group_examples(table: Warehouse, expression: Expression) -> pd.DataFrame:
    """A row for each value of a grouping variable, indexed by the value's hash."""
    names, key = columns_of(expression), _hashed(table, expression)
    firsts = ", ".join(
        f"FIRST({table.column(name)}) AS {table.view}_{at}" for at, name in enumerate(names)
    )
    query = f"SELECT {key}, {firsts} FROM {table.view} GROUP BY 1 LIMIT {MAX_GROUPS + 1}"
    examples = table.query(query, [table.view, *names])
    if len(examples) > MAX_GROUPS:
        raise DataError(f"{deparse(expression)} has more than {MAX_GROUPS:,} values to test.")
    return examples.set_index(table.view)


def count_groups(
    table: Warehouse, outcome: Outcome, expression: Expression, places: Mapping[float, int]
) -> Counts:
    """The sums of all rows, and then of each group. `places` gives the group of each hash."""
    parent = np.zeros(max(places.values()) + 1, np.int64)
    return count_places(table, _hashed(table, expression), parent, outcome, {}, renumber=places)


def count_rule(table: Warehouse, outcome: Outcome, rule: Expression) -> Counts:
    """The sums of all rows, and then of those that meet a rule."""
    if (test := table.value(rule)).kind != "logical":
        raise FormulaError(f"{deparse(rule)} is no rule: it must be true or false for a row.")
    resting = f"CASE WHEN {table.text(test.sql)} THEN 1 ELSE 0 END"
    return count_places(table, resting, np.zeros(2, np.int64), outcome, {})


def _hashed(table: Warehouse, expression: Expression) -> str:
    """One hash of a row is far quicker than comparing it with every value in turn."""
    return table.uniform([table.text(table.value(expression).sql)], 0)

"""Segments that were stated beforehand, counted in the engine with one scan for each entry."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stattree.analysis.engines.counting import Counts, count_places
from stattree.analysis.nodes.outcome import Outcome
from stattree.data.syntax import Expression, columns_of, deparse
from stattree.errors import DataError, FormulaError
from stattree.interop.warehouse import Warehouse

MAX_GROUPS = 1_000


def group_examples(table: Warehouse, expression: Expression) -> pd.DataFrame:
    """A row for each value of a grouping variable."""
    names = columns_of(expression)
    firsts = ", ".join(
        f"FIRST({table.column(name)}) AS {table.view}_{at}" for at, name in enumerate(names)
    )
    key = table.text(table.value(expression).sql)
    query = f"SELECT {firsts} FROM {table.view} GROUP BY {key} LIMIT {MAX_GROUPS + 1}"
    examples = table.query(query, names)
    if len(examples) > MAX_GROUPS:
        raise DataError(f"{deparse(expression)} has more than {MAX_GROUPS:,} values to test.")
    return examples


def count_rules(table: Warehouse, outcome: Outcome, rules: Sequence[Expression]) -> Counts:
    """The sums of all rows, and then of each of some rules that exclude each other."""
    steps = ""
    for place, rule in enumerate(rules, 1):
        if (test := table.value(rule)).kind != "logical":
            raise FormulaError(f"{deparse(rule)} is no rule: it must be true or false for a row.")
        steps += f"WHEN {table.text(test.sql)} THEN {place} "
    parent = np.zeros(len(rules) + 1, np.int64)
    return count_places(table, f"CASE {steps}ELSE 0 END", parent, outcome, {})

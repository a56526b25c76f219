"""The ways to divide rows for counting: by a tree, by a rule, or by a variable's values."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stattree.analysis.outcomes.sums import Places
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.expressions import quote_level, quote_name
from stattree.data.formulas.syntax import Column, Expression, Number, columns_of, r_source
from stattree.data.reading_log import require_settled
from stattree.data.vectors import as_factor
from stattree.errors import DataError
from stattree.tree.model import Tree

MAX_GROUPS = 10_000


@dataclass(frozen=True)
class Rule:
    """Its sums are those of all rows, and then of the rows that meet it."""

    expression: Expression


@dataclass(frozen=True)
class Grouping:
    """Its sums are those of all rows, of each value that occurs, and of the missing ones."""

    expression: Expression

    def divide(self, data: pd.DataFrame, positions: Places) -> tuple[list["Group"], Places]:
        """The groups among some rows, and each row's group, counted from 1."""
        expression = self.expression
        require_settled(data, columns_of(expression))
        name = f"({r_source(expression)})"
        name = quote_name(expression.name) if isinstance(expression, Column) else name
        vector = compute(expression, data).take(positions)
        if vector.kind == "numeric":
            # A factor's labels have 15 digits, and would not select their rows.
            codes, values = pd.factorize(vector.values, sort=True)
            labels = [r_source(Number(value)) for value in values[: MAX_GROUPS + 1].tolist()]
        else:
            factor = as_factor(vector, name, drop_unused=True)
            codes, labels = factor.values, list(factor.levels)
        if len(labels) > MAX_GROUPS:
            raise DataError(f"{name} has more than {MAX_GROUPS:,} values to test.")
        is_quoted = vector.has_levels or vector.is_time
        groups = [Group(x, f"{name} = {quote_level(x) if is_quoted else x}") for x in labels]
        where = np.where(vector.missing, len(groups), codes) + 1
        if vector.missing.any():
            groups.append(Group(None, f"{name} is missing"))
        return groups, where


@dataclass(frozen=True)
class Group:
    """One value of a grouping variable. The missing value has no label."""

    label: str | None
    rule: str


Partition = Tree | Rule | Grouping

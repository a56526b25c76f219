"""The ways to divide rows for counting: by a tree, by a rule, or by a variable's values."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from stattree.analysis.outcomes.sums import Places
from stattree.data.collation import natural_order, sort_levels
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.expressions import quote_level, quote_name
from stattree.data.formulas.syntax import Column, Expression, Number, columns_of, deparse, r_source
from stattree.data.labels import MISSING, match_labels
from stattree.data.reading_log import require_settled
from stattree.data.vectors import Vector, as_factor
from stattree.errors import DataError
from stattree.messages import say
from stattree.tree.model import Tree

MAX_GROUPS = 10_000
MISSING_LEVEL: str = say("(missing)")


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
        require_settled(data, columns_of(self.expression))
        return self.sort(compute(self.expression, data).take(positions))

    @property
    def operand(self) -> str:
        """The variable, as a rule names it."""
        is_column = isinstance(expression := self.expression, Column)
        return quote_name(deparse(expression)) if is_column else f"({r_source(expression)})"

    def sort(self, vector: Vector) -> tuple[list["Group"], Places]:
        """The groups among the variable's values, and each value's group, counted from 1."""
        name = self.operand
        if vector.kind == "numeric":
            # A factor's labels have 15 digits, and would not select their rows.
            codes, values = pd.factorize(vector.values, sort=True)
            labels = [r_source(Number(value)) for value in values[: MAX_GROUPS + 1].tolist()]
        else:
            factor = as_factor(vector, name, drop_unused=True)
            codes, labels = factor.values, list(factor.levels)
            if vector.kind == "text" and len(labels) <= MAX_GROUPS:
                labels = natural_order(labels)
                codes = factor.per_level(match_labels(factor.levels, labels), MISSING)
        if len(labels) > MAX_GROUPS:
            raise DataError(f"{name} has more than {MAX_GROUPS:,} values to test.")
        is_quoted = vector.has_levels or vector.is_time
        groups = [Group(x, f"{name} = {quote_level(x) if is_quoted else x}") for x in labels]
        where = codes + 1
        if (missing := vector.missing).any():
            where[missing] = len(groups) + 1
            groups.append(Group(None, f"{name} is missing"))
        return groups, where


@dataclass(frozen=True)
class Group:
    """One value of a grouping variable. The missing value has no label."""

    label: str | None
    rule: str

    @property
    def title(self) -> str:
        return MISSING_LEVEL if self.label is None else self.label


def display_order(groups: Sequence[Group]) -> list[int]:
    """The groups' places, with the gap last. A mere alphabetical order becomes the natural one."""
    places = {group.label: at for at, group in enumerate(groups) if group.label is not None}
    labels = list(places)
    if labels in (sorted(labels), list(sort_levels(labels))):
        numbers = pd.to_numeric(pd.Series(labels, labels, object), errors="coerce")
        is_numbers = numbers.notna().all()
        labels = (
            list(numbers.sort_values(kind="stable").index) if is_numbers else natural_order(labels)
        )
    return [
        *map(places.__getitem__, labels),
        *(at for at, g in enumerate(groups) if g.label is None),
    ]


Partition = Tree | Rule | Grouping

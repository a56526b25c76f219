"""Rows in a pandas DataFrame."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.outcomes.baselines import Durations
from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.reading import NO_PREDICTOR, checked_columns, read_rows
from stattree.analysis.outcomes.recognition import Target, infer_outcome, name_roles
from stattree.analysis.outcomes.rows import Rows
from stattree.analysis.outcomes.sums import node_sums, parent_places
from stattree.analysis.sources.crossing import (
    Crossing,
    CrossPlan,
    Distribution,
    cross_rows,
    distribution_of,
)
from stattree.analysis.sources.partitions import Group, Grouping, Partition, Rule
from stattree.analysis.sources.sample import Sample
from stattree.analysis.sources.source import Counted, DataTable, Reconciliation, RowSource, Scope
from stattree.cart.folds import r_folds
from stattree.data.formulas.evaluation import compute, find_column
from stattree.data.formulas.expressions import select
from stattree.data.formulas.syntax import Expression
from stattree.data.labels import UNSEEN
from stattree.data.reading_log import current_log, require_settled
from stattree.data.vectors import describe_kind, from_series
from stattree.errors import DataError
from stattree.tree.model import Tree


@dataclass(frozen=True, eq=False)
class FrameTable(DataTable):
    data: pd.DataFrame
    is_in_memory = True

    @property
    def frame(self) -> pd.DataFrame:
        return self.data

    def with_roles(self, given: Mapping[str, Any]) -> tuple[DataTable, dict[str, Expression]]:
        data, roles = name_roles(self.data, given)
        return FrameTable(data), roles

    def recognise(self, target: Target, weights: str | None) -> tuple[Outcome, pd.DataFrame]:
        return infer_outcome(self.data, target), self.data

    def check(self, outcome: Outcome) -> pd.DataFrame:
        checked_columns(outcome, self.data)
        return self.data

    def durations(self, outcome: Outcome) -> Durations:
        rows = read_rows(outcome, self.data)[0]
        time, weight = rows.or_ones(rows.base), rows.weighted(np.ones(len(rows)))
        squares = weight * rows.or_ones(rows.weights)
        return Durations.of(time, weight, weight * rows.value, weight * time, squares)

    def count_values(
        self, names: Sequence[str], most_rows: int | None = None
    ) -> dict[str, tuple[int, int]]:
        columns = {name: find_column(self.data, name).iloc[:most_rows] for name in names}
        return {name: (column.count(), column.nunique()) for name, column in columns.items()}

    def outside(self, rule: Expression) -> DataTable:
        return FrameTable(self.data[~np.asarray(select(rule, self.data))])

    def rows(self, scope: Scope) -> "FrameRows":
        is_blank = np.full(len(self.data), bool(scope.required))
        for variable in scope.required:
            if is_blank.any():
                is_blank &= compute(variable, self.data).missing
        rows, left_out = read_rows(scope.outcome, self.data, {NO_PREDICTOR: is_blank})
        return FrameRows(scope, self.data, rows, left_out)


@dataclass(eq=False)
class FrameRows(RowSource):
    scope: Scope
    data: pd.DataFrame
    rows: Rows
    left_out: dict[str, int]

    def count(self, partition: Partition, by: Grouping | None = None) -> Counted:
        data, rows = self.data, self.rows
        groups: list[Group] = []
        if isinstance(partition, Grouping):
            groups, where = partition.divide(data, rows.positions)
            parent = np.zeros(len(groups) + 1, np.int64)
        elif isinstance(partition, Rule):
            where = select(partition.expression, data)[rows.positions].astype(np.intp)
            parent = np.zeros(2, np.int64)
        else:
            where = partition.locate(data, unseen="code")[rows.positions]
            parent = parent_places([node.number for node in partition.nodes])
        parts = {}
        if by is not None:
            periods, period = by.divide(data, rows.positions)
            members = np.split(period.argsort(kind="stable"), np.bincount(period).cumsum())[1:]
            for group, own in zip(periods, members, strict=False):
                parts[group] = node_sums(rows.take(own), where[own], parent)
        unseen = self._unseen(partition) if isinstance(partition, Tree) else {}
        return Counted(node_sums(rows, where, parent), groups, unseen, parts)

    def cross(self, plan: CrossPlan) -> Crossing:
        return cross_rows(self.data, self.rows, plan)

    def distributions(self, numbers: Sequence[Expression]) -> list[Distribution]:
        return [distribution_of(self.data, self.rows, number) for number in numbers]

    def _unseen(self, tree: Tree) -> dict[str, int]:
        counts = {}
        for variable in sorted({node.primary.variable for node in tree.nodes if node.primary}):
            if (predictor := tree.predictors[variable]).is_factor:
                is_new = predictor.encode(self.data, unseen="code") == UNSEEN
                if is_new.any():
                    counts[predictor.name] = int(is_new[pd.unique(self.rows.positions)].sum())
        return counts

    def split(self, share: float) -> tuple[RowSource, RowSource]:
        rows, seed = self.rows, self.scope.seed
        if rows.repeats is not None and rows.cluster is None:
            random = np.random.default_rng([seed % 2**32, 0])
            held = random.binomial(rows.repeats.astype(np.int64), share).astype(float)
            sides = [replace(rows, repeats=x).take(x > 0) for x in (rows.repeats - held, held)]
        else:
            units = np.arange(len(rows)) if rows.cluster is None else pd.factorize(rows.cluster)[0]
            count = int(units.max()) + 1
            # R's set.seed(seed); sample.int(count) <= round(share * count).
            is_held = (r_folds(count, count, seed) <= round(share * count))[units]
            sides = [rows.take(~is_held), rows.take(is_held)]
        if not all(map(len, sides)):
            raise DataError(f"A holdout of {share:g} leaves no rows on one side.")
        return replace(self, rows=sides[0]), replace(self, rows=sides[1])

    def sample(self) -> Sample:
        return Sample(self.data, self.rows)

    def reconcile(self, columns: Iterable[str]) -> Reconciliation:
        return reconcile(self.data, columns, self.left_out)


def reconcile(
    data: pd.DataFrame, columns: Iterable[str], left_out: dict[str, int]
) -> Reconciliation:
    digest, types = hashlib.sha256(), {}
    require_settled(data, columns := list(dict.fromkeys(columns)))
    for name in columns:
        vector = from_series(find_column(data, name))
        types[name] = describe_kind(vector.kind)
        digest.update(repr((name, vector.levels)).encode(errors="replace"))
        digest.update(np.ascontiguousarray(vector.values).data)
    used = len(data) - sum(left_out.values())
    return Reconciliation(
        len(data), used, left_out, types, {}, current_log(data, columns), digest.hexdigest()
    )

"""A table in DuckDB or Spark: the engine counts it, and a search runs on a sample of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from stattree.analysis.outcomes.baselines import Durations
from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.recognition import Target, name_roles
from stattree.analysis.sources.crossing import Crossing, CrossPlan, Distribution
from stattree.analysis.sources.database import crossing, sampling
from stattree.analysis.sources.database.counting import count_rows, unstable, without
from stattree.analysis.sources.database.durations import count_durations
from stattree.analysis.sources.database.rules import counterexamples
from stattree.analysis.sources.database.survey import check_table, find_outcome
from stattree.analysis.sources.memory import FrameRows, FrameTable
from stattree.analysis.sources.partitions import Grouping, Partition, Rule
from stattree.analysis.sources.sample import Sample
from stattree.analysis.sources.source import Counted, DataTable, Reconciliation, RowSource, Scope
from stattree.data.formulas.syntax import Call, Column, Expression, Number
from stattree.data.reading_log import FileLayout, ReadingLog
from stattree.data.vectors import describe_kind
from stattree.errors import DataError, StattreeError
from stattree.interop.warehouse import Warehouse
from stattree.messages import say
from stattree.tree.model import Tree
from stattree.tree.rules import NodeRules

MOST_TRAINING_ROWS = 5_000_000


@dataclass(frozen=True, eq=False)
class DatabaseTable(DataTable):
    table: Warehouse
    is_in_memory = False

    @property
    def frame(self) -> pd.DataFrame:
        return self.table.empty

    def with_roles(self, given: Mapping[str, Any]) -> tuple[DataTable, dict[str, Expression]]:
        for role, name in given.items():
            if not (isinstance(name, str | None) or (role == "cluster" and name is False)):
                raise StattreeError(
                    f"With data in {self.table.label}, {role} must be a column's name."
                )
        return self, name_roles(self.frame, given)[1]

    def recognise(self, target: Target, weights: str | None) -> tuple[Outcome, pd.DataFrame]:
        return find_outcome(self.table, target, weights)

    def check(self, outcome: Outcome) -> pd.DataFrame:
        return check_table(self.table, outcome)

    def durations(self, outcome: Outcome) -> Durations:
        return count_durations(self.table, outcome)

    def count_values(
        self, names: Sequence[str], most_rows: int | None = None
    ) -> dict[str, tuple[int, int]]:
        table, empty = self.table, dict.fromkeys(names, (0, 0))
        if not (names := [name for name in names if name not in table.unusable]):
            return empty
        columns = list(map(table.column, names))
        rows = f"SELECT {', '.join(columns)} FROM {table.view}"
        rows += f" LIMIT {most_rows}" if most_rows else ""
        counts = ", ".join(
            f"COUNT({sql}) AS n{at}, COUNT(DISTINCT {sql}) AS d{at}"
            for at, sql in enumerate(columns)
        )
        found = table.query(f"SELECT {counts} FROM ({rows}) AS t").to_numpy(int).reshape(-1, 2)
        return empty | dict(zip(names, map(tuple, found.tolist()), strict=True))

    def outside(self, rule: Expression) -> DataTable:
        table = self.table
        meets = table.text(table.value(rule).sql)
        return DatabaseTable(table.where(f"NOT COALESCE({meets}, FALSE)"))

    def rows(self, scope: Scope) -> RowSource:
        return DatabaseRows(self.table, scope)


class DatabaseRows(RowSource):
    def __init__(self, table: Warehouse, scope: Scope) -> None:
        self.table, self.scope = table, scope
        self._names = [name for name in table.empty.columns if name in scope.columns]
        self._drawn: FrameRows | None = None
        self._share, self._fingerprint = 0.0, 0
        self._tally: tuple[int, dict[str, int]] | None = None
        self._is_counted_here = False

    def count(self, partition: Partition, by: Grouping | None = None) -> Counted:
        if self._drawn and self._share == 1:
            return self._drawn.count(partition, by)
        counted, rows_read, left_out = count_rows(self.table, self.scope, partition, by)
        # The sample and the sums must be of one table.
        if self._drawn and self.table.fingerprint(self._names) != self._fingerprint:
            raise unstable()
        self._tally, self._is_counted_here = (rows_read, left_out), True
        return counted

    def cross(self, plan: CrossPlan) -> Crossing:
        if self._drawn and self._share == 1:
            return self._drawn.cross(plan)
        found, rows_read, left_out = crossing.cross_table(self.table, self.scope, plan)
        self._tally, self._is_counted_here = (rows_read, left_out), True
        return found

    def distributions(self, numbers: Sequence[Expression]) -> list[Distribution]:
        if self._drawn and self._share == 1:
            return self._drawn.distributions(numbers)
        return crossing.distributions(self.table, self.scope, numbers)

    def split(self, share: float) -> tuple[RowSource, RowSource]:
        if (size := (1 - share) * self.table.size) > MOST_TRAINING_ROWS:
            raise DataError(
                f"A holdout of {share:g} leaves {size:,.0f} rows to grow the tree in memory, and "
                f"the limit is {MOST_TRAINING_ROWS:,}. Give a larger share, or none."
            )
        rest = _Remainder(self.table, self.scope)
        return rest._draw(1 - share), rest

    def sample(self) -> Sample:
        drawn = self._drawn or self._draw(sampling.default_share(self.table, len(self._names)))
        return replace(drawn.sample(), share=self._share)

    def _draw(self, share: float) -> FrameRows:
        table, scope = self.table, self.scope
        self._fingerprint = table.fingerprint(self._names) if share < 1 else 0
        data = sampling.draw_sample(table, self._names, scope.outcome, share, scope.seed)
        try:
            self._drawn, self._share = FrameTable(data).rows(scope), share
        except DataError as error:
            if share == 1:
                raise
            raise DataError(f"In the sample of {len(data):,} rows: {error}") from None
        if share == 1:
            self._tally = len(data), self._drawn.left_out
        return self._drawn

    def reconcile(self, columns: Iterable[str]) -> Reconciliation:
        if self._tally is None:
            self.count(Rule(Call("==", (Number(1), Number(1)))))
        assert self._tally is not None
        rows_read, left_out = self._tally
        kinds = self.table.kinds(*map(Column, columns))
        types = {name: describe_kind(kind) for name, kind in kinds.items()}
        reading = ReadingLog(self.table.source, rows_read, layout=FileLayout("warehouse"))
        used = rows_read - sum(left_out.values())
        return Reconciliation(rows_read, used, left_out, types, reading=reading)

    @property
    def notes(self) -> list[str]:
        notes, engine = self.table.notes(self._names), self.table.label
        if self._drawn and self._share == 1:
            note = say(
                "All {count:,} rows of the columns in use were read from {engine} into memory.",
                count=len(self._drawn.data),
                engine=engine,
            )
            notes.append(note)
        elif self._drawn:
            note = say(
                "A random {percent:.3g}% of the table ({count:,} rows) was read from {engine} "
                "into memory.",
                percent=100 * self._share,
                count=self._drawn.rows.count,
                engine=engine,
            )
            notes.append(note)
        if self._is_counted_here:
            notes.append(say("The rows were counted in {engine}.", engine=engine))
        return notes

    def counterexamples(
        self, tree: Tree, rules: NodeRules, known: pd.DataFrame
    ) -> tuple[pd.DataFrame, bool] | None:
        if self._share == 1 or len(tree.nodes) == 1:
            return super().counterexamples(tree, rules, known)
        return counterexamples(self.table, tree, rules, known)


class _Remainder(DatabaseRows):
    """The rows that a draw left behind, counted as the whole less the draw."""

    def count(self, partition: Partition, by: Grouping | None = None) -> Counted:
        assert self._drawn is not None
        whole, drawn = super().count(partition, by), self._drawn.count(partition, by)
        sums = without(whole.sums, drawn.sums)
        if sums["n"][0] == 0 or (self.scope.outcome.cluster and sums["clusters"][0] < 3):
            raise DataError("The table is too small: the holdout has too few rows to test.")
        parts = {g: without(s, drawn.by[g]) if g in drawn.by else s for g, s in whole.by.items()}
        return replace(whole, sums=sums, by=parts)

    def cross(self, plan: CrossPlan) -> Crossing:
        raise StattreeError("In a database, a share of the rows cannot be tabulated.")

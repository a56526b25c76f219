"""The one interface to rows, wherever they are kept."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.outcomes.baselines import Durations
from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.recognition import Target
from stattree.analysis.outcomes.sums import Places, Sums
from stattree.analysis.sources.crossing import Crossing, CrossPlan, Distribution
from stattree.analysis.sources.partitions import Group, Grouping, Partition
from stattree.analysis.sources.sample import Sample
from stattree.data.formulas.syntax import Expression, columns_of
from stattree.data.reading_log import ReadingLog
from stattree.data.vectors import from_series, on_clock, to_series
from stattree.tree.model import Tree
from stattree.tree.rules import NodeRules, exact_rules, node_rules
from stattree.tree.scoring import column_zones

_MOST_ROUNDS = 5


@dataclass(frozen=True)
class Reconciliation:
    """What became of one table's rows: `rows_read` is `rows_used` plus all of `left_out`.

    `types` gives the type of each column in use, and `excluded` the reason why a column is not
    part of `.`. `reading` tells what reading the file did, spellings merged included.
    """

    rows_read: int
    rows_used: int
    left_out: dict[str, int] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    excluded: dict[str, str] = field(default_factory=dict)
    reading: ReadingLog = field(default_factory=ReadingLog)
    data_hash: str = ""
    """SHA-256 of the names and values of the columns in use, unless they are in a database."""


@dataclass(frozen=True)
class Scope:
    """What a study reads of a table. A row with none of `required` is left out, as in rpart."""

    outcome: Outcome
    columns: tuple[str, ...]
    seed: int
    required: tuple[Expression, ...] = ()


@dataclass(frozen=True, eq=False)
class Counted:
    """The sums of a partition, and the same within each value of a `by` variable."""

    sums: Sums
    groups: Sequence[Group] = ()
    """What the sums after the first stand for, where the partition is a grouping."""
    unseen: Mapping[str, int] = field(default_factory=dict)
    """For each splitting factor, the rows with a level that the tree never met."""
    by: Mapping[Group, Sums] = field(default_factory=dict)

    def take(self, places: Places) -> "Counted":
        def part(sums: Sums) -> Sums:
            return {key: values[places] for key, values in sums.items()}

        by = {group: part(sums) for group, sums in self.by.items()}
        return replace(self, sums=part(self.sums), by=by)

    @classmethod
    def stacked(cls, parts: Sequence["Counted"]) -> "Counted":
        """Several partitions of the same rows, beneath one root."""

        def stack(each: list[Sums]) -> Sums:
            return {k: np.concatenate([each[0][k][:1], *(s[k][1:] for s in each)]) for k in each[0]}

        by = {group: stack([part.by[group] for part in parts]) for group in parts[0].by}
        return cls(stack([part.sums for part in parts]), by=by)


class RowSource(ABC):
    """A table's usable rows, for one outcome."""

    scope: Scope

    @abstractmethod
    def count(self, partition: Partition, by: Grouping | None = None) -> Counted: ...

    @abstractmethod
    def cross(self, plan: CrossPlan) -> Crossing:
        """The sums of many groupings and of their pairs, in one pass."""

    @abstractmethod
    def distributions(self, numbers: Sequence[Expression]) -> list[Distribution]: ...

    @abstractmethod
    def split(self, share: float) -> tuple["RowSource", "RowSource"]:
        """The training rows, and a random share of the rows, or of whole clusters."""

    @abstractmethod
    def sample(self) -> Sample:
        """The rows or, if they are too many to hold in memory, a random share of them."""

    @abstractmethod
    def reconcile(self, columns: Iterable[str]) -> Reconciliation: ...

    @property
    def notes(self) -> list[str]:
        """What the reader should know of how the rows were counted and moved."""
        return []

    def counterexamples(
        self, tree: Tree, rules: NodeRules, known: pd.DataFrame
    ) -> tuple[pd.DataFrame, bool] | None:
        """Rows beyond `known` that could change the rules, and whether the rules miss any.

        None says that this cannot be told.
        """
        return known[:0], False


class DataTable(ABC):
    """A table as it was given, before its outcome is known."""

    is_in_memory: bool

    @property
    @abstractmethod
    def frame(self) -> pd.DataFrame:
        """The columns with their types. It need hold no rows."""

    @abstractmethod
    def with_roles(self, given: Mapping[str, Any]) -> tuple["DataTable", dict[str, Expression]]:
        """The column in each role, and a table that has those columns."""

    @abstractmethod
    def recognise(self, target: Target, weights: str | None) -> tuple[Outcome, pd.DataFrame]:
        """The outcome, and rows that show every kind of value that it and `weights` take."""

    @abstractmethod
    def check(self, outcome: Outcome) -> pd.DataFrame:
        """Refuse values that a known outcome cannot take. Gives rows that show every kind."""

    @abstractmethod
    def durations(self, outcome: Outcome) -> Durations:
        """The usable rows and their events at each exposure, for an outcome with no baseline."""

    @abstractmethod
    def count_values(
        self, names: Sequence[str], most_rows: int | None = None
    ) -> dict[str, tuple[int, int]]:
        """How many values each column has, and how many different ones."""

    @abstractmethod
    def outside(self, rule: Expression) -> "DataTable":
        """The table without the rows that meet a rule."""

    @abstractmethod
    def rows(self, scope: Scope) -> RowSource: ...


def exact_node_rules(tree: Tree, sources: Sequence[RowSource]) -> NodeRules:
    """The shortest rules that select exactly each node's rows, in every source.

    Rules are worded for the samples. Rows outside them that could change a rule then join them.
    """
    frames = list({id(data): data for data in (s.sample().data for s in sources)}.values())
    known = frames[0]
    if len(frames) > 1:
        names = dict.fromkeys(n for p in tree.predictors for n in columns_of(p.expression))
        shared = [name for name in names if all(name in frame for frame in frames)]
        known = _stacked([frame[shared] for frame in frames], tree)
    rules = node_rules(tree, known)
    for _ in range(_MOST_ROUNDS):
        found = [answer for s in sources if (answer := s.counterexamples(tree, rules, known))]
        if len(found) < len(sources):
            break
        if not (examples := [rows for rows, _ in found if len(rows)]):
            return rules
        known = _stacked([known[examples[0].columns], *examples], tree)
        rules, before = node_rules(tree, known), rules
        if rules.exact == before.exact and not any(is_wrong for _, is_wrong in found):
            return rules
    # These are longer, but hold for any data.
    return replace(rules, exact=exact_rules(tree))


def _stacked(frames: list[pd.DataFrame], tree: Tree) -> pd.DataFrame:
    """Sources may hold one column in different types, such as a duration and its days."""
    for name, zone in column_zones(tree).items():
        frames = [on_clock(frame, zone, [name]) for frame in frames]
    mixed = [
        name
        for name in map(str, frames[0])
        if len({str(frame[name].dtype) for frame in frames}) > 1
    ]
    alike = [frame.copy(deep=False) for frame in frames]
    for frame in alike:
        for name in mixed:
            if frame[name].dtype.kind not in "iu":
                frame[name] = to_series(from_series(frame[name]), frame.index)
    return pd.concat(alike, ignore_index=True)

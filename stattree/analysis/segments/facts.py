"""What is known about a set of tested segments, before any of it is worded."""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.periods.facts import Periods
from stattree.analysis.search.bootstrap import Regrowable
from stattree.analysis.search.verdicts import Adjustment
from stattree.analysis.segments.verification import Verification
from stattree.analysis.sources.source import Reconciliation
from stattree.analysis.study.options import Options
from stattree.messages import say
from stattree.tree.model import Tree

Origin = Literal["segment", "node_tests", "rule_tests"]


@dataclass(frozen=True)
class Holdout:
    """The rows that only test: a `share` of the data, or a table of their own. False if none."""

    description: str = say("none")
    share: float | None = None
    reconciliation: Reconciliation | None = None

    def __bool__(self) -> bool:
        return self.share is not None or self.reconciliation is not None


@dataclass(frozen=True, eq=False, repr=False)
class SegmentFacts:
    """`warnings` belong at the top of a report, and `notes` with its method.

    Only `segment` has `grown`, the tree before the splits that did not hold up were cut, and
    `recovery`, the share of bootstrap samples in which each node comes back. Stated segments have
    no tree.
    """

    _table: pd.DataFrame
    tree: Tree | None
    outcome: Outcome
    options: Options
    adjustment: Adjustment
    reconciliation: Reconciliation
    source: Origin
    short_rules: dict[int, str] = field(default_factory=dict)
    edge_labels: dict[int, str] = field(default_factory=dict)
    holdout: Holdout = field(default_factory=Holdout)
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    grown: Tree | None = None
    recovery: dict[int, float] = field(default_factory=dict)
    verification: Verification | None = None
    periods: Periods | None = None
    _search: Regrowable | None = None

    @property
    def table(self) -> pd.DataFrame:
        """A copy of the figures, with a row for each segment. docs/segments.md has the columns."""
        return self._table.copy()

    @property
    def event(self) -> str | None:
        return self.outcome.event

    @property
    def findings(self) -> pd.DataFrame:
        """The significant rows of the table, led by the rule, the estimate and the verdict."""
        first = ["rule", "estimate", "verdict", "conf_low", "conf_high", "p_adjusted"]
        rows = self._table[self._table["significant"]]
        return rows[[*first, *rows.columns.drop(first)]]

    @property
    def tables(self) -> dict[str, Reconciliation]:
        """The reconciliation of `data` and, if it is a table of its own, of `holdout`."""
        second = self.holdout.reconciliation
        return {"data": self.reconciliation} | ({"holdout": second} if second else {})

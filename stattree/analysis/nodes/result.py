"""What `segment`, `node_tests` and `rule_tests` return."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from stattree.analysis.nodes.outcome import Outcome
from stattree.analysis.nodes.table import Options
from stattree.data.reading_log import ReadingLog
from stattree.report.document import Document
from stattree.report.result import Result
from stattree.tree.model import Tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from stattree.analysis.search.growth import Growth
    from stattree.analysis.verification import Verification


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
    """SHA-256 of the names and values of the columns in use."""


@dataclass(frozen=True)
class Adjustment:
    """How `p_adjusted` was made, with a sentence for the report.

    "simulation" and "bound" allow for the search. "plain" is `Options.adjust`, which is enough
    for a holdout and for segments that were stated beforehand.
    """

    method: Literal["simulation", "bound", "plain"]
    description: str
    simulations: int = 0


@dataclass(frozen=True)
class Holdout:
    """The rows that the figures come from: a `share` of the data, or a table of their own."""

    description: str
    share: float | None = None
    reconciliation: Reconciliation | None = None


@dataclass(frozen=True, eq=False)
class Segments(Result):
    """Segments, each tested against the rest of the portfolio. docs/segments.md lists the columns.

    `warnings` belong at the top of a report, and `notes` with its method. Only `segment` has
    `grown`, the tree before the splits that did not hold up were cut, and `growth`, which can
    grow it again. Stated segments have no tree.
    """

    table: pd.DataFrame = field()  # A bare annotation would inherit the base's declaration.
    tree: Tree | None
    outcome: Outcome
    options: Options
    adjustment: Adjustment
    reconciliation: Reconciliation
    source: Literal["segment", "node_tests", "rule_tests"]
    short_rules: dict[int, str] = field(default_factory=dict)
    edge_labels: dict[int, str] = field(default_factory=dict)
    holdout: Holdout | None = None
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    grown: Tree | None = None
    growth: Growth | None = None
    verification: Verification | None = None

    @property
    def event(self) -> str | None:
        return self.outcome.event

    @property
    def findings(self) -> pd.DataFrame:
        """The significant rows of the table."""
        return self.table[self.table["significant"]]

    def document(self) -> Document:
        from stattree.analysis.segment_report import segment_document

        return segment_document(self)

    def terminal_document(self, width: int) -> Document:
        from stattree.analysis.segment_report import terminal_document

        return terminal_document(self, width)

    def r_script(self) -> str:
        """An R script that rebuilds the tree and the classic tests. It holds no rows."""
        from stattree.analysis.verification import script_of

        return script_of(self)

    def verify_with_r(self, data: Any, holdout: Any = None) -> Segments:
        """Run the R script on the same tables. The result's report then holds the comparison."""
        from stattree.analysis.verification import verify

        return replace(self, verification=verify(self, data, holdout))

    def plot_tree(self, ax: Axes | None = None) -> Axes:
        """Each node's size, estimate, interval and verdict."""
        return self._plot("tree", ax)

    def plot_forest(self, ax: Axes | None = None) -> Axes:
        """The leaves' estimates and intervals against the portfolio."""
        return self._plot("forest", ax)

    def plot_gains(self, ax: Axes | None = None) -> Axes:
        return self._plot("gains", ax)

    def plot_calibration(self, ax: Axes | None = None) -> Axes:
        return self._plot("calibration", ax)

    def plot_cp(self, ax: Axes | None = None) -> Axes:
        """The error of the tree as it was grown, at each size."""
        return self._plot("cp", ax)

    def plot_confusion(self, ax: Axes | None = None) -> Axes:
        return self._plot("confusion", ax)

    def _plot(self, name: str, ax: Axes | None) -> Axes:
        from stattree.analysis.segment_report import plot

        return plot(self, name, ax)

"""What `segment`, `node_tests` and `rule_tests` return."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stattree.analysis.segments import r_check
from stattree.analysis.segments.facts import SegmentFacts
from stattree.analysis.segments.report.document import (
    notebook_document,
    plot,
    segment_document,
    terminal_document,
)
from stattree.analysis.segments.report.periods import periods_plot
from stattree.analysis.segments.report.terms import Terms
from stattree.data.files.read import as_frame
from stattree.data.formulas.expressions import select
from stattree.errors import DataError
from stattree.report.document import Document
from stattree.report.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Segments(SegmentFacts, Result):
    """Segments, each with its test. docs/segments.md lists the columns of `table`."""

    def apply(self, data: Any) -> pd.Series[int]:
        """Each row's segment, as its number in `table`. A row in no stated segment gets 1."""
        frame, places = self._locate(data)
        return pd.Series(self._table["node"].to_numpy()[places], frame.index, name="node")

    def predict(self, data: Any) -> pd.Series[float]:
        """The estimate of each row's segment, corrected for selection."""
        frame, places = self._locate(data)
        estimates = self._table["estimate_corrected"].to_numpy()
        return pd.Series(estimates[places], frame.index, name="estimate")

    def _locate(self, data: Any) -> tuple[pd.DataFrame, Any]:
        if self.tree:
            frame = self.tree.read(data)
            return frame, self.tree.locate(frame, unseen="code")
        frame = as_frame(data)
        places = np.zeros(len(frame), np.intp)
        for place, rule in enumerate(self._table["rule"][1:], 1):
            if places[inside := select(rule, frame)].any():
                raise DataError(
                    f"{rule} overlaps another segment, so its rows have no one estimate."
                )
            places[inside] = place
        return frame, places

    def document(self) -> Document:
        return segment_document(self)

    def notebook_document(self) -> Document:
        return notebook_document(self)

    def saved_table(self) -> pd.DataFrame:
        return Terms(self).saved_table

    def terminal_document(self, width: int) -> Document:
        return terminal_document(self, width)

    def r_script(self) -> str:
        """An R script that rebuilds the tree and the classic tests. It holds no rows."""
        return r_check.script_of(self)

    def verify_with_r(self, data: Any, holdout: Any = None) -> Segments:
        """Run the R script on the same tables. The result's report then holds the comparison."""
        return replace(self, verification=r_check.verify(self, data, holdout))

    def plot_tree(self, ax: Axes | None = None) -> Axes:
        """Each node's size, estimate, interval and verdict."""
        return plot(self, "tree", ax)

    def plot_forest(self, ax: Axes | None = None) -> Axes:
        """The leaves' estimates and intervals against the portfolio."""
        return plot(self, "forest", ax)

    def plot_periods(self, ax: Axes | None = None) -> Axes:
        """With `by`, the leading segments against each period's own portfolio."""
        return periods_plot(self, ax)

    def plot_gains(self, ax: Axes | None = None) -> Axes:
        return plot(self, "gains", ax)

    def plot_calibration(self, ax: Axes | None = None) -> Axes:
        return plot(self, "calibration", ax)

    def plot_cp(self, ax: Axes | None = None) -> Axes:
        """The error of the tree as it was grown, at each size."""
        return plot(self, "cp", ax)

    def plot_confusion(self, ax: Axes | None = None) -> Axes:
        return plot(self, "confusion", ax)

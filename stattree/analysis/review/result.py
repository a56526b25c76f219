"""What `review` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stattree.analysis.outcomes.reading import numbers_in
from stattree.analysis.review import report
from stattree.analysis.review.facts import ReviewFacts
from stattree.analysis.segments.privacy import without_identifiers
from stattree.analysis.segments.r_check import script_of
from stattree.data.files.read import as_frame
from stattree.data.formulas.expressions import parse_rule, select
from stattree.data.formulas.syntax import Expression, Number
from stattree.errors import StattreeError
from stattree.report.document import Document
from stattree.report.result import Result
from stattree.stats.arguments import choice
from stattree.stats.intervals import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CHECK_IN_R = """\
multipliers <- c({multipliers})
inside <- sapply(rules, function(rule) selects(rule, {table})[tested$at])
expected <- tested$weight * tested$base
moved <- (multipliers - 1) * colSums(inside * expected)
corrected <- expected * as.vector(exp(inside %*% log(multipliers)))
print(c(actual = sum(tested$weight * tested$value), expected = sum(expected),
        corrected = sum(corrected)))
comparison <- rbind(comparison, side_by_side(
  data.frame(node = ours$node, moved = c({moved})), cbind(moved = moved)
))"""


def multipliers_of(table: pd.DataFrame, data: pd.DataFrame) -> Floats:
    """The product of the multipliers whose rules each row meets."""
    product = np.ones(len(data))
    for rule, multiplier in zip(table["rule"], table["multiplier"], strict=True):
        product[select(rule, data)] *= multiplier
    return product


@dataclass(frozen=True, eq=False)
class Review(ReviewFacts, Result):
    """A tariff's corrections, and the proof of their gain."""

    @property
    def rating_table(self) -> pd.DataFrame:
        """What to load into a rating engine. A row that meets no rule of a correction takes 1."""
        return self.table[["correction", "factor", "rule", "multiplier"]]

    def predict(self, data: Any) -> pd.Series[float]:
        """Each row's expected outcome, times its multipliers. A probability stays at most 1."""
        frame = as_frame(data)
        expected = numbers_in(frame, self._expected, "expected") * multipliers_of(
            self._table, frame
        )
        if ceiling := self._ceiling:
            expected = np.minimum(expected, numbers_in(frame, ceiling, "trials"))
        return pd.Series(expected, frame.index, name="expected")

    def to_sql(self, dialect: str, type: str = "expected") -> str:
        """One SQL expression for each row's corrected "expected" value, or its "multiplier"."""
        from stattree.tree.sql import product_sql

        is_whole = choice(type, ("expected", "multiplier"), "type") == "expected"
        tables = [
            [
                (parse_rule(rule), x)
                for rule, x in zip(part["rule"], part["multiplier"], strict=True)
            ]
            for _, part in self._table.groupby("correction")
        ]
        start, ceiling = (self._expected, self._ceiling) if is_whole else (Number(1), None)
        return product_sql(self._tree, dialect, start, tables, self._kinds, ceiling)

    def saved_table(self) -> pd.DataFrame:
        return without_identifiers(self.table, range(2, len(self.table) + 2), self.segments)

    def r_script(self) -> str:
        """An R script that recounts each rule, applies its multiplier and checks what moves."""
        parts = {}
        for key, none in (("multiplier", 1.0), ("moved", 0.0)):
            parts[key] = ", ".join(map(repr, [none, *(self._table[key].tolist() or [none])]))
        code = _CHECK_IN_R.format(
            multipliers=parts["multiplier"],
            moved=parts["moved"],
            table=list(self.segments.tables)[-1],
        )
        return script_of(self.segments, {"The corrections": [code]})

    def plot_lift(self, ax: Axes | None = None) -> Axes:
        """Actual against the old and the corrected tariff, on rows that chose nothing."""
        return report.plot_proof(self, ax)

    def plot_double_lift(self, ax: Axes | None = None) -> Axes:
        """Actual against the tariff and the challenger, by how far the two disagree."""
        if self.challenge is None:
            raise StattreeError('A double lift chart needs a second model, as in challenger="gbm".')
        return report.plot_challenge(self.challenge, self, ax)

    def document(self) -> Document:
        return report.review_document(self)

    def notebook_document(self) -> Document:
        return report.review_document(self, is_brief=True)

    @property
    def _expected(self) -> Expression:
        assert self.segments.outcome.expected is not None
        return self.segments.outcome.expected

    @property
    def _ceiling(self) -> Expression | None:
        return (self.segments.outcome.trials or Number(1)) if self._are_chances else None

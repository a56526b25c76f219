"""What `factor_tables` returns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from stattree.analysis.tables import r_check
from stattree.analysis.tables.facts import TableFacts
from stattree.analysis.tables.report import document, pictures
from stattree.analysis.tables.report.views import views_of
from stattree.data.formulas.evaluation import match_name
from stattree.errors import StattreeError
from stattree.report.document import Document
from stattree.report.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class FactorTables(TableFacts, Result):
    """Tables of experience by factor. docs/factor-tables.md lists the columns."""

    def document(self) -> Document:
        return document.report(self)

    def terminal_document(self, width: int) -> Document:
        return document.for_terminal(self, width)

    def notebook_document(self) -> Document:
        return document.for_notebook(self)

    def r_script(self) -> str:
        """An R script that repeats each level's figures and each term's deviance."""
        return r_check.script_of(self)

    def verify_with_r(self, data: Any) -> FactorTables:
        """Run the R script on the same table. The result's report then holds the comparison."""
        return replace(self, verification=r_check.verify(self, data))

    def plot(self, factor: str | None = None, ax: Axes | None = None) -> Axes:
        """A factor's estimates over its exposure, or a pair's heat map. By default, the first."""
        return pictures.plot_term(views_of(self), self._term(factor), ax)

    def plot_periods(self, factor: str | None = None, ax: Axes | None = None) -> Axes:
        """With `by`, a factor's levels against each period's own portfolio."""
        if self.bases[0].levels.periods is None:
            raise StattreeError('This picture needs periods, as in by="year".')
        return pictures.plot_term_periods(views_of(self)[0], self._term(factor), ax)

    def _term(self, factor: str | None) -> str:
        name = next(iter(self.terms)) if factor is None else match_name(factor, self.terms)
        if name not in self.terms:
            raise StattreeError(
                f"There is no table of {factor!r}, only of {', '.join(self.terms)}."
            )
        return name

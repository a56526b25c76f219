"""The report of a set of tested segments."""

from __future__ import annotations

from typing import TYPE_CHECKING

from stattree.analysis.search.bootstrap import STABLE
from stattree.analysis.segments.facts import SegmentFacts
from stattree.analysis.segments.report import basis, fit, pictures, tables
from stattree.analysis.segments.report.findings import findings, why_p_values_differ
from stattree.analysis.segments.report.terms import Terms
from stattree.errors import StattreeError
from stattree.messages import say
from stattree.report.document import Block, Document, Heading, Paragraph, Table, TableColumn

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def segment_document(result: SegmentFacts) -> Document:
    """The whole report: findings first, then the evidence, the method and its limits."""
    terms = Terms(result)
    blocks = [
        Heading("Findings"),
        *findings(terms),
        Heading("Data"),
        *basis.reconciliation(terms),
        *_section("The tree", pictures.tree_figure(terms)),
        Heading("Significance"),
        *why_p_values_differ(terms),
        tables.main_table(terms, "The appendix has every row and column."),
        *pictures.forest_figure(terms),
        *_section("Stability", _stability(terms)),
        *_section(f"Lift and calibration ({terms.sample})", fit.lift(terms)),
        *_section(f"Classification ({terms.sample})", fit.classification(terms)),
        *_section("Check against R", result.verification.blocks() if result.verification else []),
        Heading("Method"),
        *basis.method(terms),
        *pictures.cp_figure(terms),
        Heading("Limits"),
        basis.limits(terms),
    ]
    appendix = [
        Heading("Exact rules"),
        tables.exact_rules(terms),
        Heading("Full table"),
        tables.full_table(terms),
        Heading("Reproducing this report"),
        *basis.provenance(terms),
    ]
    return Document(terms.title, blocks, appendix)


def terminal_document(result: SegmentFacts, width: int) -> Document:
    """The findings and one table, with as many columns as the terminal has room for."""
    terms = Terms(result)
    blocks = [
        *findings(terms),
        tables.terminal_table(terms, width),
        *why_p_values_differ(terms),
        Paragraph(basis.reconciliation_in_brief(terms)),
        *map(Paragraph, result.notes),
        *([Paragraph(result.verification.verdict)] if result.verification else []),
    ]
    return Document(terms.title, blocks)


def plot(result: SegmentFacts, name: str, ax: Axes | None) -> Axes:
    """One of the report's pictures."""
    if name != "forest" and result.tree is None:
        raise StattreeError(f"Stated segments have no tree, so they have no {name} plot.")
    draw = {
        "tree": pictures.tree_plot,
        "forest": pictures.forest_plot,
        "cp": pictures.cp_plot,
        "gains": fit.gains_plot,
        "calibration": fit.calibration_plot,
        "confusion": fit.confusion_plot,
    }
    return draw[name](Terms(result), ax)


def _section(title: str, blocks: list[Block]) -> list[Block]:
    return [Heading(title), *blocks] if blocks else []


def _stability(terms: Terms) -> list[Block]:
    if not (recovery := terms.result.recovery):
        return []
    rows = terms.nodes.iloc[1:].assign(recovery=lambda table: table["node"].map(recovery))
    columns = [
        TableColumn("node", terms.label, "id"),
        TableColumn("segment", say("Segment"), "rule"),
        TableColumn("recovery", say("Comes back"), "percent", digits=0),
        TableColumn("stable", say("Stable"), "verdict"),
    ]
    caption = say("How often a search on a bootstrap sample finds each segment again")
    return [
        Table(rows.assign(stable=rows["recovery"] >= STABLE), columns, caption, name="Stability")
    ]

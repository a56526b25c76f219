"""The report of a set of tested segments."""

from __future__ import annotations

from typing import TYPE_CHECKING

from stattree.analysis.segments.facts import SegmentFacts
from stattree.analysis.segments.report import basis, findings, fit, periods, pictures, tables
from stattree.analysis.segments.report.selection import Selection
from stattree.analysis.segments.report.terms import Terms
from stattree.errors import StattreeError
from stattree.messages import say
from stattree.report.document import Block, Document, Heading, Paragraph

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def segment_document(result: SegmentFacts) -> Document:
    """The memo on the first page, then the evidence, the data, the method and its limits."""
    terms = Terms(result)
    selection = Selection(terms)
    evidence = [
        *pictures.tree_figure(selection, beside_table=True),
        *([tables.main_table(selection)] if terms.has_segments else []),
        *findings.why_p_values_differ(terms),
        *pictures.forest_figure(selection),
    ]
    checked = result.verification.blocks() if result.verification else []
    has_findings = bool(selection.letters)
    # With nothing found, the tests are there for the record.
    kept, moved = (evidence, []) if has_findings else ([], evidence)
    if not has_findings and terms.has_segments and len(terms.nodes) <= 8:
        kept = [tables.main_table(selection)]
        moved = []
    blocks = [
        *_memo(selection),
        *_section(say("Evidence"), kept, new_page=has_findings),
        *(periods.period_blocks(terms) if has_findings else []),
        *_section(say("Check against R"), checked),
        *_section(say("Data"), basis.reconciliation(terms)),
        *_section(say("Method"), basis.method(terms)),
        *_section(say("Limits"), [basis.limits(terms)]),
    ]
    appendix = [
        *_section(say("Evidence"), moved),
        *([] if has_findings else periods.period_blocks(terms)),
        *_section(say("Exact rules"), [tables.exact_rules(terms)]),
        *_section(say("Full table"), [tables.full_table(terms)]),
        *_section(terms.sampled(say("Lift")), fit.lift(terms)),
        *_section(terms.sampled(say("Classification")), fit.classification(terms)),
        *_section(say("Size of the tree"), pictures.cp_figure(terms)),
        *_section(say("Reproducing this report"), basis.provenance(terms)),
    ]
    return Document(terms.title, blocks, appendix)


def _memo(selection: Selection) -> list[Block]:
    terms = selection.terms
    blocks = [
        Heading(say("Question")),
        Paragraph(findings.question(terms)),
        Heading(say("Answer")),
        *findings.answer(selection),
        Paragraph(findings.portfolio(terms)),
    ]
    if selection.letters:
        blocks += [Heading(say("Findings")), findings.findings_table(selection)]
    return [*blocks, *findings.remarks(selection)]


def notebook_document(result: SegmentFacts) -> Document:
    """The answer, one table and the tree."""
    selection = Selection(Terms(result))
    blocks = [
        *findings.answer(selection),
        *([findings.findings_table(selection)] if selection.letters else []),
        *findings.remarks(selection, cautions_only=True),
        *pictures.tree_figure(selection),
    ]
    if not selection.letters and selection.terms.has_segments:
        blocks.append(tables.main_table(selection))
    return Document(selection.terms.title, blocks)


def terminal_document(result: SegmentFacts, width: int) -> Document:
    """The findings and one table, with as many columns as the terminal has room for."""
    terms = Terms(result)
    selection = Selection(terms)
    blocks = [
        *findings.answer(selection),
        Paragraph(findings.portfolio(terms)),
        *findings.remarks(selection, with_rules=True),
        tables.terminal_table(selection, width),
        *findings.why_p_values_differ(terms),
        *periods.period_blocks(terms),
        Paragraph(basis.reconciliation_in_brief(terms)),
        *map(Paragraph, result.notes),
        *([Paragraph(result.verification.verdict)] if result.verification else []),
    ]
    return Document(terms.title, blocks)


def plot(result: SegmentFacts, name: str, ax: Axes | None) -> Axes:
    """One of the report's pictures."""
    if name != "forest" and result.tree is None:
        raise StattreeError(f"Stated segments have no tree, so they have no {name} plot.")
    terms = Terms(result)
    if name == "forest":
        return pictures.forest_plot(terms, ax)
    draw = {
        "tree": pictures.tree_plot,
        "cp": pictures.cp_plot,
        "gains": fit.gains_plot,
        "calibration": fit.calibration_plot,
        "confusion": fit.confusion_plot,
    }
    return draw[name](terms, ax)


def _section(title: str, blocks: list[Block], *, new_page: bool = False) -> list[Block]:
    return [Heading(title, new_page=new_page), *blocks] if blocks else []

"""The report of a set of tested segments."""

from stattree.analysis.nodes.result import Segments
from stattree.report.document import Block, Callout, Column, Document, Paragraph, Table


def segment_document(result: Segments) -> Document:
    outcome, found = result.outcome, len(result.findings)
    kind = "percent" if outcome.family == "binomial" else "number"
    columns = [
        Column("node", "Node", "id"),
        Column("rule", "Segment", "rule", indent="depth"),
        Column("n", "Rows", "count"),
        Column("estimate", outcome.measure, kind, interval=("conf_low", "conf_high")),  # type: ignore[arg-type]
        Column("p_classic", "Classic p", "p"),
        Column("p_adjusted", "Adjusted p", "p", floor="p_floor"),
        Column("p_split", "Split p", "p", floor="p_floor"),
        Column("verdict", "Verdict", "verdict"),
    ]
    blocks: list[Block] = [Callout(text, "warning") for text in result.warnings]
    blocks.append(Callout(f"Segments that differ from the rest: {found or 'none'}."))
    blocks.append(Table(result.table, columns, f"Each segment against the rest: {outcome.test}"))
    blocks += [Paragraph(text) for text in (result.adjustment.description, *result.notes)]
    event = f" = {outcome.event}" if outcome.event else ""
    return Document(f"Segments of {outcome.name}{event}", blocks)

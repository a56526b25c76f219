"""The segments by period."""

from __future__ import annotations

from typing import TYPE_CHECKING

from stattree.analysis.periods import report
from stattree.analysis.segments.facts import SegmentFacts
from stattree.analysis.segments.report.selection import Selection
from stattree.analysis.segments.report.terms import Terms
from stattree.analysis.wording import Scale
from stattree.errors import StattreeError
from stattree.messages import named, say
from stattree.report.document import Block, Heading, Paragraph

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 16


def period_cautions(terms: Terms) -> dict[int, str]:
    """A sentence for each node whose effect is not the same in every period."""
    return report.cautions(terms.result.periods) if terms.result.periods else {}


def period_blocks(terms: Terms) -> list[Block]:
    result = terms.result
    if not result.periods or len(result.table) == 1:
        return []
    periods, scale, name = result.periods, _scale(result), named(result.periods.name)
    caption = say("Each segment by {name}", name=name)
    shown = _names(result, _MOST_ROWS)
    return [
        Heading(say("By {name}", name=name)),
        report.period_figure(periods, scale, _names(result, report.MOST_TRACES)),
        report.period_table(periods, scale, shown, say("Segment"), caption, say("By period")),
        Paragraph(report.period_method(periods), brief=False),
    ]


def periods_plot(result: SegmentFacts, ax: Axes | None = None) -> Axes:
    if not result.periods or len(result.table) == 1:
        raise StattreeError('This picture needs segments, and periods, as in by="year".')
    return report.plot_periods(
        result.periods, _scale(result), _names(result, report.MOST_TRACES), ax
    )


def _scale(result: SegmentFacts) -> Scale:
    return Scale(result.outcome, result.table["estimate"].iloc[0], result.options.conf_level)


def _names(result: SegmentFacts, most: int) -> dict[int, str]:
    """The memo's findings. Without any, the leaves and then the strongest, in the table's order."""
    selection = Selection(Terms(result))
    chosen = selection.listed
    if chosen.empty or result.tree is None:
        table = selection.terms.nodes.iloc[1:].assign(strength=lambda rows: rows["statistic"].abs())
        ranked = table.sort_values(["significant", "leaf", "strength"], ascending=False)
        chosen = ranked.head(most).sort_index()
    pairs = zip(chosen["node"].tolist(), chosen["segment"].head(most), strict=False)
    return {node: selection.lettered(node, rule) for node, rule in pairs}

"""The report: the answer first, then a chart and a table for each term, and then the basis."""

from collections.abc import Sequence
from dataclasses import replace

from stattree.analysis.periods.report import period_method
from stattree.analysis.segments.estimates import CREDIBILITY_STANDARD
from stattree.analysis.segments.report import basis
from stattree.analysis.segments.report.terms import Terms
from stattree.analysis.tables.facts import TableFacts
from stattree.analysis.tables.report import pictures, summary, tables
from stattree.analysis.tables.report.views import BasisView, views_of
from stattree.messages import listed, say, sentences
from stattree.report.document import Block, Bullets, Callout, Document, Heading, Paragraph


def report(result: TableFacts) -> Document:
    views, terms = views_of(result), Terms(result.bases[0].levels)
    blocks = [Heading(say("Summary")), Paragraph(summary.question(views)), *_summary(result, views)]
    blocks.append(Heading(say("The tables"), new_page=True))
    blocks.append(Paragraph(_how_to_read(views)))
    for term in result.terms:
        blocks += [Heading(views[0].name(term), 2), *pictures.term_figures(views, term)]
        for view in views:
            text = summary.described(view, term)
            text = say("{name}: {text}", name=view.title, text=text) if views[1:] else text
            blocks.append(Paragraph(text))
        blocks.append(_levels(views, term))
        for view in views if terms.result.periods else ():
            if len(view.rows(term)) <= tables.MOST_ROWS:
                blocks.append(pictures.period_figure(view, term))
            blocks.append(tables.period_table(view, term))
    blocks += [Heading(say("Data")), *basis.reconciliation(terms)]
    if result.verification:
        blocks += [Heading(say("Check against R")), *result.verification.blocks()]
    blocks += [Heading(say("Method")), *_method(result), Heading(say("Limits")), _limits(result)]
    appendix: list[Block] = []
    for view in views if views[1:] else ():
        sheet = say("{name} ({basis})", name=say("Tests"), basis=view.title)
        appendix += [Heading(view.title), replace(tables.tests_table(view), name=sheet)]
        for term in result.terms:
            sheet = say("{name} ({basis})", name=view.name(term), basis=view.title)
            appendix.append(replace(tables.level_table(view, term), name=sheet))
    caption = say("Every figure, under the column names of the CSV file")
    appendix += [
        Heading(say("Full table")),
        tables.full_table(result.table, caption, say("Full table")),
        tables.full_table(result.tests, say("Every test of a factor as a whole"), say("All tests")),
    ]
    if periods := result.periods:
        caption = say("Every level in every period")
        appendix.append(tables.full_table(periods.table, caption, say("By period")))
    appendix += [Heading(say("Reproducing this report")), *basis.provenance(terms)]
    return Document(_title(views), blocks, appendix)


def for_terminal(result: TableFacts, width: int) -> Document:
    views = views_of(result)
    blocks = _summary(result, views)
    for term in result.terms:
        blocks.append(_levels(views, term, width))
        blocks += [tables.period_table(view, term) for view in views if view.basis.levels.periods]
    blocks.append(Paragraph(basis.reconciliation_in_brief(Terms(result.bases[0].levels))))
    blocks += map(Paragraph, result.notes)
    blocks += [Paragraph(result.verification.verdict)] if result.verification else []
    return Document(_title(views), blocks)


def for_notebook(result: TableFacts) -> Document:
    """The summary, and the chart and table of the strongest term."""
    views = views_of(result)
    strongest = views[0].tests.sort_values("p_value", kind="stable")["factor"].iloc[0]
    evidence = [*pictures.term_figures(views, strongest), _levels(views, strongest)]
    return Document(_title(views), [*_summary(result, views), *evidence, Bullets(result.notes)])


def _title(views: Sequence[BasisView]) -> str:
    measures = listed(dict.fromkeys(view.scale.measure for view in views))
    if len({view.scale.outcome.value for view in views}) > 1:
        return say("Experience by factor")
    return say("The {measure}, by factor", measure=measures)


def _summary(result: TableFacts, views: Sequence[BasisView]) -> list[Block]:
    warnings = list(result.warnings)
    if result.verification and not result.verification.agrees:
        warnings.append(result.verification.verdict)
    return [
        Callout(summary.answer(views)),
        *(Callout(warning, "warning") for warning in warnings),
        Paragraph(summary.portfolio(views)),
        Bullets(summary.remarks(views)),
        tables.tests_side_by_side(views) if views[1:] else tables.tests_table(views[0]),
    ]


def _levels(views: Sequence[BasisView], term: str, width: int | None = None) -> Block:
    return (
        tables.side_by_side(views, term) if views[1:] else tables.level_table(views[0], term, width)
    )


def _how_to_read(views: Sequence[BasisView]) -> str:
    parts = [say("A level's verdict compares it with all the other rows.")]
    if views[0].is_absolute:
        parts = [say("A level's verdict compares it with 100% of its expected outcome.")]
    if not views[1:] and not views[0].scale.outcome.expected:
        parts.append(say("Expected is what the whole portfolio's figure would give."))
    parts.append(
        say("Each table stands alone: its figures are not adjusted for the other factors.")
    )
    return sentences(parts)


def _method(result: TableFacts) -> list[Block]:
    tests = dict.fromkeys(each.levels.outcome.test for each in result.bases)
    families = dict.fromkeys(each.levels.outcome.distribution.title for each in result.bases)
    count = result.table["p_classic"].count() + result.tests["p_value"].count()
    parts = [
        say("Numbers were put into bands without regard to the outcome."),
        say(
            "Each level has the {test}, or an exact test where events are few.",
            test=listed(tests, either=True),
        ),
        say(
            "A factor as a whole is tested by the fall in the deviance of a {family} generalised "
            "linear model when it is added: alone, and after the other factors. Its p-value allows "
            "for dispersion, for any clusters and for thin levels.",
            family=listed(families, either=True),
        ),
    ]
    if (method := result.options.adjust) != "none":
        count += result.portfolio.get("p_classic", result.portfolio["n"][:0]).count()
        name = say("Holm's method") if method == "holm" else say("the {name} method", name=method)
        parts.append(
            say(
                "The p-values are adjusted for all {count:,} tests together, by {method}.",
                count=count,
                method=name,
            )
        )
    parts.append(
        say("The standard for full credibility is {standard}.", standard=CREDIBILITY_STANDARD)
    )
    periods = result.bases[0].levels.periods
    by_period = [Paragraph(period_method(periods))] if periods else []
    return [Paragraph(sentences(parts)), *by_period, Bullets(result.notes)]


def _limits(result: TableFacts) -> Bullets:
    limits = (item for each in result.bases for item in basis.limits(Terms(each.levels)).items)
    return Bullets(list(dict.fromkeys(limits)))

"""The memo: the question, the answer and the findings, in sentences that a reader could sign."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from stattree.analysis.search.bootstrap import STABLE
from stattree.analysis.segments.privacy import privacy_warnings
from stattree.analysis.segments.report.detectable import what_could_show
from stattree.analysis.segments.report.periods import period_cautions
from stattree.analysis.segments.report.selection import Selection
from stattree.analysis.segments.report.terms import Terms
from stattree.messages import listed, named, say, say_count, sentences
from stattree.report.cells import VERDICT_MARKS
from stattree.report.document import Block, Bullets, Callout, Paragraph, Table, TableColumn
from stattree.report.formats import format_level, format_number, format_p
from stattree.tree.short_rules import in_prose

_MOST_DESCRIBED = 3
_MOST_PREDICTORS = 6
_LARGE_SHARE = 0.25
_FEW_EVENTS = 30


def question(terms: Terms) -> str:
    result, measure = terms.result, terms.scale.measure
    if terms.is_against_expected:
        facts = {"subject": terms.scale.subject, "basis": named(result.outcome.roles["expected"])}
        asked = say(
            "Does the experience of {subject} depart from what {basis} predicts, in the whole "
            "portfolio or in any segment?",
            **facts,
        )
    else:
        asked = say(
            "In which segments does the {measure} differ from the rest of the portfolio?",
            measure=measure,
        )
    if result.tree is None:
        count = len(terms.nodes) - 1
        scope = say_count(
            "One segment was stated beforehand.",
            "{count:,} segments were stated beforehand.",
            count,
        )
    elif result.source == "segment":
        predictors = (named(each.name) for each in (result.grown or result.tree).predictors)
        scope = say("The search covered {names}.", names=listed(predictors, _MOST_PREDICTORS))
    else:
        scope = say("The segments are those of a decision tree that was given.")
    return sentences([asked, scope])


def answer(selection: Selection) -> list[Block]:
    """The answer, and any warning that weakens all of it."""
    terms, result = selection.terms, selection.terms.result
    warnings = [*result.warnings, *privacy_warnings(result)]
    if result.verification and not result.verification.agrees:
        warnings.append(result.verification.verdict)
    text = sentences([_whole_against_expected(terms), _count(selection), _chief(selection)])
    return [Callout(text), *(Callout(warning, "warning") for warning in warnings)]


def _whole_against_expected(terms: Terms) -> str:
    if not terms.is_against_expected:
        return ""
    root = terms.root
    facts = {"estimate": terms.with_limits(root), "p": format_p(root.p_adjusted)}
    if root.verdict == "higher":
        return say("The portfolio's A/E is {estimate}, significantly above 100% ({p}).", **facts)
    if root.verdict == "lower":
        return say("The portfolio's A/E is {estimate}, significantly below 100% ({p}).", **facts)
    return say("The portfolio's A/E is {estimate}, which is consistent with 100% ({p}).", **facts)


def _count(selection: Selection) -> str:
    terms, count = selection.terms, len(selection.found)
    if not terms.has_segments and terms.result.source != "segment":
        return say("The tree has no split, so there is no segment to test.")
    if terms.has_segments and terms.nodes["p_adjusted"].iloc[1:].isna().all():
        return say("No segment could be tested: each holds either none of the rows or all.")
    if terms.is_against_expected and count:
        return say_count(
            "One segment departs significantly from 100%.",
            "{count:,} segments depart significantly from 100%.",
            count,
        )
    if count:
        return say_count(
            "One segment differs significantly from the rest of the portfolio.",
            "{count:,} segments differ significantly from the rest of the portfolio.",
            count,
        )
    if not terms.is_against_expected:
        return say("No segment differs significantly from the rest of the portfolio.")
    if terms.root.significant:
        return say("No segment stands apart from that overall level.")
    return say("No segment departs significantly from 100%.")


def _chief(selection: Selection) -> str:
    """The finding with the strongest evidence."""
    terms, rows = selection.terms, selection.listed
    if rows.empty:
        return ""
    row: Any = rows.iloc[rows["statistic"].abs().fillna(0).argmax()]
    facts = {
        "rule": in_prose(terms.rules[row.node]),
        "measure": terms.scale.measure,
        "estimate": terms.scale.quantity(row.estimate),
        "rest": terms.scale.quantity(row.rest_estimate),
    }
    if terms.scale.kind == "per_mille":
        facts["rest"] = terms.scale.number(row.rest_estimate)
    if terms.is_against_expected:
        if terms.result.tree:
            return say("Where {rule}, the A/E is {estimate}.", **facts)
        return say("For “{rule}”, the A/E is {estimate}.", **facts)
    if terms.result.tree:
        return say("Where {rule}, the {measure} is {estimate}, against {rest} elsewhere.", **facts)
    return say("For “{rule}”, the {measure} is {estimate}, against {rest} elsewhere.", **facts)


def portfolio(terms: Terms) -> str:
    """What the answer rests on."""
    root, scale, result = terms.root, terms.scale, terms.result
    facts = {"size": terms.size(root.n), "measure": scale.measure}
    if terms.is_against_expected:
        totals = {"actual": scale.total(root.actual), "expected": scale.total(root.expected)}
        whole = say(
            "Over all {size}, the actual is {actual} and the expected {expected}.",
            **facts,
            **totals,
        )
    else:
        estimate = terms.with_limits(root)
        whole = say("Over all {size}, the {measure} is {estimate}.", **facts, estimate=estimate)
    parts = [whole, cap_sentence(terms)]
    if (
        (exposure := result.outcome.roles.get("exposure"))
        and scale.kind == "percent"
        and result.outcome.kind == "binary"
        and not result.outcome.expected
    ):
        parts.append(say("Rates are per unit of {exposure}.", exposure=named(exposure)))
    if weights := result.outcome.roles.get("weights"):
        parts.append(say("Rows are weighted by {name}.", name=named(weights)))
    if result.holdout:
        parts.append(say("These rows were held out, and played no part in growing the tree."))
        parts[-1] = "" if terms.is_searched else parts[-1]
    return sentences([*parts, _standard(terms)])


def cap_sentence(terms: Terms) -> str:
    if not (cap := terms.result.outcome.cap):
        return ""
    total = terms.scale.total
    if not terms.root.capped:
        return say("Amounts are capped at {limit}, which no row exceeds.", limit=total(cap.limit))
    text = say_count(
        "Amounts are capped at {limit}, which takes {excess} off {count:,} row.",
        "Amounts are capped at {limit}, which takes {excess} off {count:,} rows.",
        int(terms.root.capped),
        limit=total(cap.limit),
        excess=total(terms.root.excess),
    )
    return sentences([text, say("That excess is spread back in proportion.") if cap.load else ""])


def _standard(terms: Terms) -> str:
    level = format_level(terms.result.options.alpha)
    if terms.is_searched:
        return say("The tests are at the {level} level, and allow for the search.", level=level)
    if len(terms.nodes) < 3:
        return say("The test is at the {level} level.", level=level)
    if terms.result.options.adjust == "none":
        return say(
            "The tests are at the {level} level, with no allowance for their number.", level=level
        )
    return say("The tests are at the {level} level, and allow for their number.", level=level)


def findings_table(selection: Selection) -> Table:
    terms, scale, found = selection.terms, selection.terms.scale, selection.listed
    recovery = terms.result.recovery
    found = found.assign(stable=[recovery.get(node, 0) >= STABLE for node in found["node"]])
    sums = [
        selection.remainder.assign(segment=say("All other rows")),
        terms.nodes.iloc[:1].assign(segment=say("Whole portfolio")),
    ]
    if not terms.is_against_expected:
        sums[1]["gap"] = sums[1]["gap"] if terms.result.outcome.expected else math.nan
    rows = pd.concat([found, *(part.assign(letter="") for part in sums if len(part))])
    marks = (" " + rows["verdict"].map(VERDICT_MARKS).fillna("")).where(rows["letter"] != "", "")
    rows["mark"] = rows["letter"] + marks
    rows["stable"] = rows["stable"].map({True: say("yes"), False: say("no")}).fillna("")
    columns = [
        TableColumn("mark", ""),
        TableColumn("segment", say("Segment"), "rule"),
        *scale.totals_columns(rows),
        scale.estimate_column,
        scale.total_column("gap", say("Difference"), rows["actual"].abs().max()),
        *([TableColumn("stable", say("Stable"))] if recovery else []),
    ]
    caption = terms.sampled(say("The segments that differ"))
    return Table(
        rows,
        columns,
        caption,
        name=say("Findings"),
        note=_note(selection),
        keys=2,
        spare=["expected", "weight"],
    )


def _note(selection: Selection) -> str:
    terms, parts = selection.terms, [say("▲ is significantly higher, and ▼ significantly lower.")]
    if not selection.is_disjoint:
        parts.append(say("Stated segments may share rows."))
    if not terms.result.outcome.expected:
        parts.append(say("Expected is what the whole portfolio's figure would give."))
    parts.append(say("Difference is actual less expected."))
    if terms.result.recovery:
        stable = say(
            "A segment is stable if the search finds it again in at least {share} of resamples.",
            share=format_level(STABLE),
        )
        parts.append(stable)
    if more := len(selection.found) - len(selection.listed):
        parts.append(
            say_count(
                "One more segment differs, but amounts to less.",
                "{count:,} more segments differ, but amount to less.",
                more,
            )
        )
    return sentences(parts)


def remarks(
    selection: Selection, *, with_rules: bool = False, cautions_only: bool = False
) -> list[Block]:
    """A few lines on each leading finding, and on any other that something weakens."""
    terms, rows = selection.terms, selection.listed
    if rows.empty:
        return [Paragraph(text) for text in [_no_finding(terms)] if text]
    leading = set(rows["gap"].abs().nlargest(_MOST_DESCRIBED).index)
    items, unsure = [], []
    row: Any
    for row in rows.itertuples():
        cautions = list(_cautions(terms, row))
        is_described = with_rules or (row.Index in leading and not cautions_only)
        if (recovery := terms.result.recovery.get(row.node, 1.0)) < STABLE:
            if is_described:
                cautions.append(_unsure(recovery))
            else:
                unsure.append(row.letter)
        if cautions or is_described:
            name = say("Segment {letter}", letter=row.letter)
            if with_rules:
                name = say("{name} ({rule})", name=name, rule=terms.rules[row.node])
            details = _described(terms, row) if is_described else ()
            items.append(sentences([_introduced(row, name), *details, *cautions]))
    if unsure:
        items.append(
            say_count(
                "Caution: segment {letters} is not stable, so its edges are unsure.",
                "Caution: segments {letters} are not stable, so their edges are unsure.",
                len(unsure),
                letters=listed(unsure),
            )
        )
    return [Bullets(items)]


def _unsure(recovery: float) -> str:
    return say(
        "Caution: its edges are unsure, as the search finds it again in {share} of resamples.",
        share=format_number(recovery, "percent", 0),
    )


def _introduced(row: Any, name: str) -> str:
    facts = {
        "share": format_number(row.share, "percent"),
        "p": format_p(row.p_adjusted, row.p_floor),
    }
    if row.verdict == "higher":
        return say("{name}, with {share} of the rows, is higher ({p}).", name=name, **facts)
    return say("{name}, with {share} of the rows, is lower ({p}).", name=name, **facts)


def _described(terms: Terms, row: Any) -> Iterator[str]:
    scale, corrected = terms.scale, row.estimate_corrected
    facts = {"gap": scale.total(abs(row.gap)), "actual": scale.total(row.actual)}
    if row.gap > 0:
        yield say("Its actual of {actual} is {gap} more than expected.", **facts)
    else:
        yield say("Its actual of {actual} is {gap} less than expected.", **facts)
    if terms.result.holdout:
        estimate = scale.quantity(row.train_estimate)
        yield say("The rows that grew the tree gave {estimate}.", estimate=estimate)
    elif math.isfinite(corrected) and scale.number(corrected) != scale.number(row.estimate):
        yield say(
            "Allowing for its selection, the best estimate for new rows is {estimate}.",
            estimate=scale.quantity(corrected),
        )


def _cautions(terms: Terms, row: Any) -> Iterator[str]:
    if _LARGE_SHARE <= getattr(row, "largest_share", 0) <= 1 and row.verdict == "higher":
        share = format_number(row.largest_share, "percent", 0)
        yield say("Caution: one row makes up {share} of its total.", share=share)
    is_counted = terms.result.outcome.kind != "amount"
    if is_counted and row.verdict == "higher" and row.events < _FEW_EVENTS:
        yield say_count(
            "Caution: it rests on {count:,.0f} event.",
            "Caution: it rests on {count:,.0f} events.",
            row.events,
        )
    if caution := period_cautions(terms).get(row.node):
        yield caution


def _no_finding(terms: Terms) -> str:
    if not terms.has_segments and terms.result.source != "segment":
        return ""
    table, parts = terms.nodes.iloc[1:], []
    if count := int(
        (~table["significant"] & (table["p_classic"] <= terms.result.options.alpha)).sum()
    ):
        parts.append(
            say_count(
                "A classic test alone would pass one segment, but that is within chance.",
                "A classic test alone would pass {count:,} segments, but that is within chance.",
                count,
            )
        )
    uniform = say("This does not show that the portfolio is uniform.")
    return sentences([*parts, uniform, what_could_show(terms)])


def why_p_values_differ(terms: Terms) -> list[Block]:
    if not terms.has_segments:
        return []
    if terms.is_searched:
        text = say(
            "The classic p treats a segment as if it had been named in advance, but the tree "
            "picked it from these same rows for looking extreme. The adjusted p allows for that "
            "search and for the number of nodes, and decides the verdict."
        )
    elif terms.result.options.adjust == "none":
        text = say("No adjustment was asked for, so the classic and the adjusted p are the same.")
    else:
        text = say(
            "The classic p tests one segment alone. The adjusted p allows for the number of "
            "segments that are tested, and decides the verdict."
        )
    return [Paragraph(text)]

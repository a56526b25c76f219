"""What was found, in plain sentences that say no more than the table does."""

import math
from typing import Any

import pandas as pd

from stattree.analysis.segments.report.terms import Terms, counted, level, listed
from stattree.report.document import Block, Bullets, Callout, Paragraph
from stattree.report.formats import format_number, format_p
from stattree.tree.nodes import lineage

_MOST_NAMED = {"higher": 3, "lower": 2}


def findings(terms: Terms) -> list[Block]:
    result = terms.result
    blocks: list[Block] = [Callout(text, "warning") for text in result.warnings]
    if result.verification and not result.verification.agrees:
        blocks.append(Callout(result.verification.verdict, "warning"))
    blocks += [Callout(_headline(terms)), Paragraph(_portfolio(terms))]
    named = leading(terms)
    blocks.append(Bullets([_finding(terms, row) for row in named.itertuples()]))
    if cautions := " ".join(_cautions(terms, named)):
        blocks.append(Paragraph(cautions))
    return blocks


def leading(terms: Terms) -> pd.DataFrame:
    """The highest and lowest findings, each at the last split that holds up on the way to it."""
    found = terms.nodes[terms.nodes["significant"]]
    own = found[~_inherits(terms, found)]
    if terms.result.tree and len(own):
        pairs = list(zip(own["node"].tolist(), own["verdict"], strict=True))
        refined = {(above, verdict) for node, verdict in pairs for above in lineage(node)[:-1]}
        found = own[[pair not in refined for pair in pairs]]
    return pd.concat(
        found[found["verdict"] == verdict]
        .sort_values("estimate", ascending=verdict == "lower", kind="stable")
        .head(most)
        for verdict, most in _MOST_NAMED.items()
    )


def _inherits(terms: Terms, rows: pd.DataFrame) -> "pd.Series[bool]":
    return (rows["depth"] > 1) & ~(rows["p_split"] <= terms.result.options.alpha)


def _headline(terms: Terms) -> str:
    result, table = terms.result, terms.nodes
    at = f"at the {level(result.options.alpha)} level"
    if not terms.has_segments:
        if result.source == "segment":
            return f"No segment was found that differs from the rest of the portfolio {at}."
        return "The tree has no split, so there is no segment to test."
    found, tested = table["significant"].sum(), table["p_adjusted"].notna().sum()
    if not tested:
        return f"No segment could be tested: each holds either none of the {terms.unit}s or all."
    allowing = "the search that chose them" if terms.is_searched else "the number of tests"
    basis = f", after allowing for {allowing}"
    if not terms.is_searched and (tested == 1 or result.options.adjust == "none"):
        basis = "" if tested == 1 else ", with no allowance for the number of tests"
    count = f"{found:,} of the {tested:,} segments {'differs' if found == 1 else 'differ'}"
    if tested == 1:
        count = f"The segment {'differs' if found else 'does not differ significantly'}"
    elif found in (0, tested):
        count = f"{'Each' if found else 'None'} of the {tested:,} segments differs"
    rows = " on the holdout rows" if result.holdout else ""
    return f"{count} from the rest of the portfolio{rows} {at}{basis}."


def _portfolio(terms: Terms) -> str:
    root, result = terms.root, terms.result
    rows = counted(root.n, f"holdout {terms.unit}" if result.holdout else terms.unit)
    if result.outcome.kind != "amount":
        rows += f", with {counted(root.events, 'event')}"
    return (
        f"Over all {rows}, the {terms.measure} of {terms.subject} is "
        f"{terms.number(root.estimate)}{terms.definition} ({terms.interval} {terms.limits(root)})."
    )


def _finding(terms: Terms, row: Any) -> str:
    name = f"node {row.node}" if terms.result.tree else f"no. {row.node}"
    is_ratio = 0 < row.ratio < math.inf and row.rest_estimate > 0
    times = f"{format_number(row.ratio, 'ratio')} times" if is_ratio else "against"
    text = (
        f"{row.verdict.capitalize()} where {row.segment} ({name}; {counted(row.n, terms.unit)}): "
        f"{terms.number(row.estimate)} ({terms.interval} {terms.limits(row)}), {times} the "
        f"{terms.number(row.rest_estimate)} of the rest; "
        f"adjusted {format_p(row.p_adjusted, row.p_floor)}."
    )
    corrected = terms.number(row.estimate_corrected)
    if math.isfinite(row.estimate_corrected) and corrected != terms.number(row.estimate):
        text += f" Corrected for selection, it is {corrected}."
    if terms.result.holdout:
        text += f" The training rows gave {terms.number(row.train_estimate)}."
    if 0.25 <= getattr(row, "largest_share", 0) <= 1 and row.verdict == "higher":
        text += f" One row makes up {format_number(row.largest_share, 'percent', 0)} of its total."
    return text


def _cautions(terms: Terms, named: pd.DataFrame) -> list[str]:
    table, result = terms.nodes, terms.result
    found = table[table["significant"]]
    sentences = []
    if len(found) > len(named):
        nested = " Nodes nest, so these are not all separate findings." if result.tree else ""
        sentences.append(f"The table has {len(found) - len(named):,} more.{nested}")
    if len(heirs := found[_inherits(terms, found)]):
        sentences.append(
            f"For {_names(terms, heirs)}, the last split is not significant in itself: the "
            "difference from the rest may only be the parent's."
        )
    classic = table[~table["significant"] & (table["p_classic"] <= result.options.alpha)]
    if len(classic):
        sentences.append(
            f"The classic test alone would also pass {_names(terms, classic)}, which the "
            "adjusted test does not."
        )
    if found.empty and (terms.has_segments or result.source == "segment"):
        sentences.append(
            "This does not show that the portfolio is uniform: a small or weak segment can go "
            "undetected in data of this size."
        )
    return sentences


def _names(terms: Terms, rows: pd.DataFrame) -> str:
    noun = "node" if terms.result.tree else "segment"
    return f"{noun}{'s' * (len(rows) > 1)} {listed(sorted(rows['node']))}"


def why_p_values_differ(terms: Terms) -> list[Block]:
    if not terms.has_segments:
        return []
    if terms.is_searched:
        reason = (
            "treats a segment as if it had been named in advance, but the tree picked it from "
            "these same rows for looking extreme; the adjusted p allows for that search and for "
            "the number of nodes, and decides the verdict"
        )
    elif terms.result.options.adjust == "none":
        reason = "and the adjusted p are the same, because no adjustment was asked for"
    else:
        reason = (
            "tests one segment alone; the adjusted p allows for the number of segments that are "
            "tested, and decides the verdict"
        )
    return [Paragraph(f"The classic p {reason}.")]

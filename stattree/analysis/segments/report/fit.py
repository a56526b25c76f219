"""How well the segments separate the outcome: lift, calibration and classification."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from stattree.analysis.confusion import ConfusionMatrix
from stattree.analysis.segments.report.terms import Terms
from stattree.errors import StattreeError
from stattree.messages import named, say, say_count, sentences
from stattree.report import pictures
from stattree.report.document import Block, Figure, Paragraph, Table, TableColumn
from stattree.report.formats import format_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LEAVES = 40


def ranked_leaves(terms: Terms) -> pd.DataFrame:
    """The leaves from highest to lowest, as the rows that grew the tree rank them."""
    leaves = terms.nodes[terms.nodes["leaf"] & (terms.nodes["n"] > 0)]
    return leaves.sort_values("cumulative_share", kind="stable")


def _base_name(terms: Terms) -> str:
    roles = terms.result.outcome.roles
    bases = [
        roles[role] for role in ("expected", "premium", "exposure", "weights") if role in roles
    ]
    return named(bases[0]) if bases else say("the rows")


def _gain_name(terms: Terms) -> str:
    return terms.scale.subject if terms.result.outcome.kind == "amount" else say("the events")


def gains_plot(terms: Terms, ax: Axes | None = None) -> Axes:
    leaves = ranked_leaves(terms)
    shares = ([0, *leaves[key]] for key in ("cumulative_share", "cumulative_gain"))
    return pictures.plot_gains(
        [pictures.Curve(terms.sampled(say("Tree")), *shares)],
        xlabel=say("Share of {base}, highest leaves first", base=_base_name(terms)),
        ylabel=say("Share of {outcome}", outcome=_gain_name(terms)),
        ax=ax,
    )


def calibration_plot(terms: Terms, ax: Axes | None = None) -> Axes:
    leaves, (key, source) = ranked_leaves(terms), _prediction(terms)
    return pictures.plot_calibration(
        *(leaves[name] for name in (key, "estimate", "conf_low", "conf_high")),
        labels=leaves["node"].tolist(),
        kind=terms.scale.kind,
        xlabel=source,
        ylabel=terms.sampled(terms.scale.header),
        ax=ax,
    )


def _prediction(terms: Terms) -> tuple[str, str]:
    if terms.result.holdout:
        return "train_estimate", say("Predicted in training")
    return "estimate_corrected", say("Corrected for selection")


def lift(terms: Terms) -> list[Block]:
    if not terms.has_tree or len(leaves := ranked_leaves(terms)) < 2:
        return []
    # A share of a total means nothing where amounts of both signs cancel.
    has_gains = not terms.result.outcome.distribution.is_signed and bool(terms.root.estimate > 0)
    shares = [
        TableColumn("index", say("Lift"), "ratio"),
        *(
            TableColumn(key, say("Cumulative share of {name}", name=name(terms)), "percent")
            for key, name in (("cumulative_share", _base_name), ("cumulative_gain", _gain_name))
        ),
    ]
    columns = [
        TableColumn("node", say("Leaf"), "id"),
        terms.scale.size_column,
        terms.scale.estimate_column,
        terms.scale.column(*_prediction(terms)),
        *(shares if has_gains else []),
        TableColumn("credibility", say("Credibility"), "percent", digits=0),
    ]
    notes = [say("Lift is a leaf's estimate over the portfolio's.") if has_gains else ""]
    if len(leaves) > _MOST_LEAVES:
        facts = {"shown": _MOST_LEAVES, "count": len(leaves)}
        notes.append(say("The first {shown} of {count:,} rows are shown.", **facts))
    caption = terms.sampled(say("The leaves, highest first"))
    blocks: list[Block] = [
        Paragraph(sentences([_concentration(terms, leaves) if has_gains else "", _basis(terms)])),
        Table(leaves.head(_MOST_LEAVES), columns, caption, name=say("Lift"), note=sentences(notes)),
    ]
    # In-sample, each leaf fits by construction, so only a holdout has anything to draw.
    if terms.result.holdout and len(leaves) > 2:
        caption = terms.sampled(say("Calibration of the leaves"))
        size = pictures.CURVE_SIZE
        blocks.append(Figure(lambda ax: calibration_plot(terms, ax), caption, size=size))
    return blocks


def _concentration(terms: Terms, leaves: pd.DataFrame) -> str:
    last = int((leaves["cumulative_gain"] - leaves["cumulative_share"]).iloc[:-1].argmax())
    return say_count(
        "The highest leaf holds {share} of {base} and {gain} of {outcome}.",
        "The {count:,} highest leaves hold {share} of {base} and {gain} of {outcome}.",
        last + 1,
        share=format_number(leaves["cumulative_share"].iloc[last], "percent"),
        gain=format_number(leaves["cumulative_gain"].iloc[last], "percent"),
        base=_base_name(terms),
        outcome=_gain_name(terms),
    )


def _basis(terms: Terms) -> str:
    if terms.result.holdout:
        return say(
            "The training rows rank the leaves and give their predictions, and the holdout rows "
            "show how those fare."
        )
    return say(
        "These are the rows that grew the tree, so the figures flatter it. The estimate corrected "
        "for selection is the better guide to new rows, and only a holdout can test calibration."
    )


def confusion(terms: Terms) -> tuple[ConfusionMatrix, str] | None:
    """The rows' classes against the tree's, and how the tree's were chosen."""
    result, table = terms.result, terms.nodes.set_index("node")
    tree, outcome = result.tree, result.outcome
    if tree is None or outcome.kind != "binary" or outcome.base or not terms.root.n:
        return None
    if result.source == "node_tests" and tree.method == "class" and outcome.event in tree.classes:
        is_flagged = pd.Series(
            [tree.classes[int(node.value) - 1] == outcome.event for node in tree.nodes],
            [node.number for node in tree.nodes],
        )
        rule = say("Each row is given the class that the tree itself predicts.")
    else:
        rates = table["train_estimate" if result.holdout else "estimate"]
        is_flagged = rates > rates.iloc[0]
        rule = say(
            "A row is flagged when its leaf's rate, in the rows that grew the tree, is above the "
            "portfolio's {rate}. This favours finding events over accuracy.",
            rate=terms.scale.quantity(rates.iloc[0]),
        )
    # A row with gaps may rest above the leaves.
    counts = table[["events", "n"]]
    resting = counts.sub(counts.groupby(table["parent"]).sum(), fill_value=0)
    flagged, others = (resting[is_flagged.reindex(resting.index) == b].sum() for b in (True, False))
    cells = [
        [flagged["events"], others["events"]],
        [flagged["n"] - flagged["events"], others["n"] - others["events"]],
    ]
    rest = [label for label in outcome.classes if label != outcome.event]
    labels = [outcome.event, rest[0] if len(rest) == 1 else say("not {event}", event=outcome.event)]
    level = result.options.conf_level
    return ConfusionMatrix.from_counts(cells, labels, outcome.event, conf_level=level), rule


def confusion_plot(terms: Terms, ax: Axes | None = None) -> Axes:
    if (found := confusion(terms)) is None:
        raise StattreeError("A confusion matrix needs a yes/no outcome with no exposure or tariff.")
    return pictures.plot_confusion(found[0].cells, found[0].labels, ax=ax)


def classification(terms: Terms) -> list[Block]:
    if not terms.has_tree or (found := confusion(terms)) is None:
        return []
    matrix, rule = found
    if not terms.result.outcome.is_plain_binary:
        rule = sentences([rule, say("These figures treat the rows as equal and independent.")])
    tables = [block for block in matrix.blocks() if not isinstance(block, Figure)]
    return [Paragraph(rule), *tables]

"""How well the segments separate the outcome: lift, calibration and classification."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from stattree.analysis.confusion import ConfusionMatrix
from stattree.analysis.segments.report.terms import Terms, counted
from stattree.errors import StattreeError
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


def base_name(terms: Terms) -> str:
    roles = terms.result.outcome.roles
    return roles.get("expected") or roles.get("exposure") or roles.get("weights", f"{terms.unit}s")


def gain_name(terms: Terms) -> str:
    outcome = terms.result.outcome
    return outcome.name if outcome.kind == "amount" else "events"


def gains_plot(terms: Terms, ax: Axes | None = None) -> Axes:
    leaves = ranked_leaves(terms)
    shares = ([0, *leaves[key]] for key in ("cumulative_share", "cumulative_gain"))
    return pictures.plot_gains(
        [pictures.Curve(f"Tree ({terms.sample})", *shares)],
        xlabel=f"Share of {base_name(terms)}, highest leaves first",
        ylabel=f"Share of {gain_name(terms)}",
        ax=ax,
    )


def calibration_plot(terms: Terms, ax: Axes | None = None) -> Axes:
    leaves, (key, source) = ranked_leaves(terms), _prediction(terms)
    return pictures.plot_calibration(
        *(leaves[name] for name in (key, "estimate", "conf_low", "conf_high")),
        labels=leaves["node"].tolist(),
        kind="percent" if terms.kind == "percent" else "number",
        xlabel=source,
        ylabel=f"Observed ({terms.sample})",
        ax=ax,
    )


def _prediction(terms: Terms) -> tuple[str, str]:
    if terms.result.holdout:
        return "train_estimate", "Predicted in training"
    return "estimate_corrected", "Corrected for selection"


def lift(terms: Terms) -> list[Block]:
    if not terms.has_tree or len(leaves := ranked_leaves(terms)) < 2:
        return []
    # A share of a total means nothing where amounts of both signs cancel.
    has_gains = not terms.result.outcome.distribution.is_signed and bool(terms.root.estimate > 0)
    shares = [
        TableColumn("index", "Lift", "ratio"),
        TableColumn("cumulative_share", f"Cumulative {base_name(terms)}", "percent"),
        TableColumn("cumulative_gain", f"Cumulative {gain_name(terms)}", "percent"),
    ]
    columns = [
        TableColumn("node", "Leaf", "id"),
        terms.size_column,
        terms.estimate_column,
        terms.column(*_prediction(terms)),
        *(shares if has_gains else []),
        TableColumn("credibility", "Credibility", "percent", digits=0),
    ]
    note = f"Lift is a leaf's {terms.measure} over the portfolio's." * has_gains
    if len(leaves) > _MOST_LEAVES:
        note += f" The first {_MOST_LEAVES} of {len(leaves):,} leaves are shown."
    caption = f"The leaves, highest first ({terms.sample})"
    gains = Figure(
        lambda ax: gains_plot(terms, ax),
        f"Cumulative gains ({terms.sample})",
        size=pictures.CURVE_SIZE,
    )
    calibration = Figure(
        lambda ax: calibration_plot(terms, ax),
        f"Calibration of the leaves ({terms.sample})",
        size=pictures.CURVE_SIZE,
    )
    return [
        Paragraph(_concentration(terms, leaves) * has_gains + _calibration(terms)),
        Table(leaves.head(_MOST_LEAVES), columns, caption, name="Lift", note=note),
        *([gains] if has_gains else []),
        calibration,
    ]


def _concentration(terms: Terms, leaves: pd.DataFrame) -> str:
    last = int((leaves["cumulative_gain"] - leaves["cumulative_share"]).iloc[:-1].argmax())
    share, gain = (
        format_number(leaves[key].iloc[last], "percent")
        for key in ("cumulative_share", "cumulative_gain")
    )
    top = f"The {last + 1:,} highest leaves hold" if last else "The highest leaf holds"
    return f"{top} {share} of {base_name(terms)} and {gain} of {gain_name(terms)}. "


def _calibration(terms: Terms) -> str:
    if terms.result.holdout:
        return (
            "The training rows rank the leaves and give their predictions, and the holdout rows "
            "show how those fare."
        )
    return (
        "These are the rows that grew the tree, so the figures flatter it: each leaf fits them by "
        "construction. The estimate corrected for selection is the better guide to new rows, and "
        "only a holdout can test calibration."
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
        rule = "Each row is given the class that the tree itself predicts."
    else:
        rates = table["train_estimate" if result.holdout else "estimate"]
        is_flagged = rates > rates.iloc[0]
        rule = (
            f"A row is flagged as {terms.subject} when its leaf's "
            f"{'training ' if result.holdout else ''}rate is above the portfolio's "
            f"{terms.number(rates.iloc[0])}. This favours finding events over accuracy."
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
    labels = [outcome.event, rest[0] if len(rest) == 1 else f"not {outcome.event}"]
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
        rule += (
            f" These figures treat the {counted(matrix.n, terms.unit)} as equal and independent."
        )
    return [Paragraph(rule), *matrix.blocks()]

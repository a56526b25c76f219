"""The tree, the forest plot and the cp plot of a result."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from stattree.analysis.segments.report.selection import Selection
from stattree.analysis.segments.report.tables import shown_rows
from stattree.analysis.segments.report.terms import Terms
from stattree.errors import StattreeError
from stattree.messages import say
from stattree.report import pictures
from stattree.report.document import Block, Figure
from stattree.tree.short_rules import position_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# What leaves the report within five pages, in inches and in rows.
_TALLEST_TREE = 6.4
_MOST_FOREST_ROWS = 16
_FEW_LEAVES = 5


def tree_nodes(selection: Selection) -> list[pictures.TreeNode]:
    terms, scale = selection.terms, selection.terms.scale
    nodes = []
    row: Any
    for row in terms.nodes.itertuples():
        limits = scale.limits(row.conf_low, row.conf_high)
        lines = [terms.size(row.n), f"{scale.number(row.estimate)} ({limits})"]
        parent = None if pd.isna(row.parent) else row.parent
        edge = selection.lettered(row.node, row.edge)
        nodes.append(pictures.TreeNode(row.node, parent, edge, lines, row.verdict))
    return nodes


def tree_plot(terms: Terms, ax: Axes | None = None) -> Axes:
    return pictures.plot_tree(tree_nodes(Selection(terms)), ax=ax)


def tree_figure(selection: Selection, *, beside_table: bool = False) -> list[Block]:
    """A tree too large for boxes is drawn as an outline, which would only repeat the table."""
    terms = selection.terms
    if not terms.has_tree:
        return []
    nodes, scale = tree_nodes(selection), terms.scale
    if beside_table and pictures.tree_shape(nodes, _TALLEST_TREE) == "outline":
        return []
    caption = say(
        "The tree, with each node's size, {measure} and {interval}",
        measure=scale.measure,
        interval=scale.interval,
    )
    figure = Figure(
        lambda ax: pictures.plot_tree(nodes, ax=ax),
        terms.sampled(caption),
        size=lambda: pictures.tree_size(nodes, _TALLEST_TREE),
    )
    return [figure]


def _forest_rows(selection: Selection, most: int) -> list[pictures.Estimate]:
    """The leaves, which share no rows. A report of many leaves draws only its findings."""
    terms = selection.terms
    rows = shown_rows(selection, 2 * most - 1 if terms.result.tree else most + 1)[0]
    rows = rows[~rows["node"].isin(rows["parent"].dropna()) & (rows["n"] > 0)]
    if most == _MOST_FOREST_ROWS and terms.result.tree and len(rows) > _FEW_LEAVES:
        rows = selection.listed
    ends: list[Any] = list(rows.itertuples())
    if terms.result.tree:
        positions: dict[int, Any] = {row.node: position_of(terms.rules[row.node]) for row in ends}
        variables = {position and position[0] for position in positions.values()}
        # The bands of one variable keep its order.
        is_banded = len(variables) == 1 and None not in variables
        ends.sort(key=lambda row: positions[row.node] if is_banded else -row.estimate)
    return [
        pictures.Estimate(
            selection.lettered(r.node, r.segment), r.estimate, r.conf_low, r.conf_high, r.verdict
        )
        for r in ends
    ]


def forest_plot(terms: Terms, ax: Axes | None = None, most: int = 62) -> Axes:
    scale = terms.scale
    return pictures.plot_forest(
        _forest_rows(Selection(terms), most),
        terms.reference,
        kind=scale.kind,
        digits=scale.digits,
        xlabel=scale.estimate_column.title,
        reference_label=say("Expected") if terms.is_against_expected else say("Portfolio"),
        ax=ax,
    )


def forest_figure(selection: Selection) -> list[Block]:
    terms = selection.terms
    # Two estimates need no picture.
    if len(rows := _forest_rows(selection, _MOST_FOREST_ROWS)) < 3:
        return []
    figure = Figure(
        lambda ax: forest_plot(terms, ax, _MOST_FOREST_ROWS),
        terms.sampled(say("Each segment's estimate and interval")),
        size=lambda: pictures.rows_size([row.label for row in rows]),
    )
    return [figure]


def cp_plot(terms: Terms, ax: Axes | None = None) -> Axes:
    tree = terms.result.grown or terms.result.tree
    if tree is None or not tree.cp_rows:
        raise StattreeError("The cp plot needs a tree with a cp table, as rpart gives.")
    table = tree.cptable
    # The last two columns are the right ones, even where R's own transpose the loss.
    is_validated = "xerror" in table
    error, spread = table.iloc[:, -2:].to_numpy().T * (1 if is_validated else float("nan"))
    return pictures.plot_cp(
        table["CP"], table["nsplit"], error, spread, rel_error=table["rel error"], ax=ax
    )


def cp_figure(terms: Terms) -> list[Block]:
    tree = terms.result.grown or terms.result.tree
    if tree is None or len(tree.cp_rows) < 2 or "xerror" not in tree.cptable:
        return []
    caption = say("The tree's error at each size, relative to the root's")
    return [Figure(lambda ax: cp_plot(terms, ax), caption, size=pictures.CP_SIZE)]

"""The tree, the forest plot and the cp plot of a result."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from stattree.analysis.segments.report.tables import shown_rows
from stattree.analysis.segments.report.terms import Terms, counted
from stattree.errors import StattreeError
from stattree.report import pictures
from stattree.report.document import Block, Figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def tree_nodes(terms: Terms) -> list[pictures.TreeNode]:
    rows: Any = terms.nodes.itertuples()
    return [
        pictures.TreeNode(
            row.node,
            None if pd.isna(row.parent) else row.parent,
            row.edge,
            [counted(row.n, terms.unit), f"{terms.number(row.estimate)} ({terms.limits(row)})"],
            row.verdict,
        )
        for row in rows
    ]


def tree_plot(terms: Terms, ax: Axes | None = None) -> Axes:
    return pictures.plot_tree(tree_nodes(terms), ax=ax)


def tree_figure(terms: Terms) -> list[Block]:
    if not terms.has_tree:
        return []
    caption = (
        f"Each node's number, condition, size, {terms.measure} ({terms.interval}) and verdict "
        f"against the rest of the portfolio ({terms.sample})"
    )
    return [
        Figure(
            lambda ax: tree_plot(terms, ax),
            caption,
            size=lambda: pictures.tree_size(tree_nodes(terms)),
        )
    ]


def _forest_rows(terms: Terms) -> pd.DataFrame:
    """The leaves, which share no rows; of a large tree, the ends of what the table shows."""
    rows = shown_rows(terms)[0]
    ends = rows[~rows["node"].isin(rows["parent"].dropna()) & (rows["n"] > 0)]
    ends = ends.sort_values("estimate", ascending=False, kind="stable")
    return ends.assign(label="[" + ends["node"].astype(str) + "] " + ends["segment"])


def forest_plot(terms: Terms, ax: Axes | None = None) -> Axes:
    rows: Any = _forest_rows(terms).itertuples()
    return pictures.plot_forest(
        [pictures.Estimate(r.label, r.estimate, r.conf_low, r.conf_high, r.verdict) for r in rows],
        terms.root.estimate,
        kind=terms.kind,
        digits=terms.digits,
        xlabel=f"{terms.header} ({terms.interval})",
        ax=ax,
    )


def forest_figure(terms: Terms) -> list[Block]:
    if not terms.has_segments:
        return []
    return [
        Figure(
            lambda ax: forest_plot(terms, ax),
            f"The segments against the portfolio ({terms.sample})",
            size=lambda: pictures.rows_size(_forest_rows(terms)["label"].tolist()),
        )
    ]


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
    caption = "The tree's error at each size, relative to the root's"
    return [Figure(lambda ax: cp_plot(terms, ax), caption, size=pictures.CP_SIZE)]

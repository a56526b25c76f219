"""Faults in an R analysis whose numbers are nevertheless R's own."""

from dataclasses import replace

from stattree.analysis.crosscheck.rows import Rows
from stattree.analysis.segments.api import node_tests
from stattree.errors import StattreeError
from stattree.tree.labels import PATH_DIGITS, PRINT_DIGITS, node_label, printed_cut
from stattree.tree.model import Tree
from stattree.tree.nodes import Node


def classic_only(tree: Tree, rows: Rows, alpha: float, simulations: int | None) -> list[str]:
    """Nodes that look significant only because the test forgets that the tree searched."""
    if len(tree.nodes) == 1:
        return []
    try:
        table = node_tests(
            tree, rows.data, weights=rows.frame.weights, alpha=alpha, simulations=simulations
        ).table
    except StattreeError as error:
        return [f"The nodes were not tested for significance. {error}"]
    nodes = table.loc[(table["p_classic"] < alpha) & ~table["significant"], "node"].unique()
    if not len(nodes):
        return []
    listed = ", ".join(map(str, nodes[:20])) + (" and more" if len(nodes) > 20 else "")
    return [
        f"{'Node' if len(nodes) == 1 else 'Nodes'} {listed}: significant at {100 * alpha:g}% only "
        "by the classic test, and not once the tree's search is allowed for."
    ]


def transposed_loss(tree: Tree, refit: Tree) -> list[str]:
    if not (tree.parms.has_asymmetric_loss and len(refit.cp_rows[0]) == 7 and refit.nodes[1:]):
        return []
    by_r, right = (min(refit.cp_rows, key=lambda row: row[column]) for column in (3, 5))
    return [
        "The loss matrix is asymmetric, and R's xerror applies it transposed. R's least xerror "
        f"is {by_r[3]:.4g} at nsplit {by_r[1]:.0f}; scored the right way round, the least is "
        f"{right[5]:.4g} at nsplit {right[1]:.0f}."
    ]


def rounded_cuts(tree: Tree, rows: Rows) -> list[str]:
    """Rows that the rules as R prints them would put in another node."""
    true, faults = tree.locate(rows.data, unseen="code"), []
    for digits, where in ((PRINT_DIGITS, "print()"), (PATH_DIGITS, "labels() and path.rpart()")):
        printed = replace(tree, nodes=tuple(_as_printed(node, digits) for node in tree.nodes))
        places = printed.locate(rows.data, unseen="code")
        if count := int((moved := places != true).sum()):
            row = moved.argmax()
            first, second = tree.nodes[true[row]].number, tree.nodes[places[row]].number
            while first != second:
                first, second = (first // 2, second) if first > second else (first, second // 2)
            shown, exact = (node_label(tree, 2 * first, places) for places in (digits, 15))
            faults.append(
                f"The cuts printed by R's {where} are rounded, and move {count:,} "
                f"{'row' if count == 1 else 'rows'} to another node: for example "
                f"{shown} stands for {exact}."
            )
    return faults


def _as_printed(node: Node, digits: int) -> Node:
    if node.primary is None or node.primary.sides is not None:
        return node
    cut = float(printed_cut(node.primary.cut, digits))
    return replace(node, primary=replace(node.primary, cut=cut))

"""A tree as a picture and as a report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from stattree.messages import say, say_count, worded
from stattree.report import document as doc
from stattree.report.formats import format_number
from stattree.report.pictures import TreeNode, plot_tree, tree_size
from stattree.report.result import Result
from stattree.tree import tables
from stattree.tree.nodes import Node
from stattree.tree.privacy import identifier_warnings
from stattree.tree.rules import edge_labels, short_rules
from stattree.tree.short_rules import ALL_ROWS
from stattree.tree.structure import TreeStructure


def picture_nodes(
    tree: TreeStructure,
    frame: pd.DataFrame | None = None,
    facts: Callable[[Node], Sequence[str]] | None = None,
) -> list[TreeNode]:
    """The nodes for `plot_tree`. Each shows its `facts`, by default its size and prediction."""
    edges = {1: ALL_ROWS} | edge_labels(tree, frame)
    return [
        TreeNode(
            node.number,
            node.number // 2,
            edges[node.number],
            facts(node) if facts else [_size(node), _prediction(tree, node)],
        )
        for node in tree.nodes
    ]


def _size(node: Node) -> str:
    return say_count("{count:,} row", "{count:,} rows", node.n)


def _prediction(tree: TreeStructure, node: Node) -> str:
    value = format_number(node.value)
    if tree.method == "class":
        place = int(node.value) - 1
        share = format_number(node.probabilities[place], "percent")
        return say("{label} ({share})", label=tree.classes[place], share=share)
    if tree.method == "anova":
        return say("mean {value}", value=value)
    if tree.method == "exp":
        return say("relative hazard {value}", value=value)
    return say("rate {value}", value=value)


@dataclass(frozen=True)
class TreeReport(Result):
    """A fitted tree on its own, with no test of its nodes."""

    tree: TreeStructure

    @property
    def table(self) -> pd.DataFrame:
        return tables.frame_table(self.tree.nodes, self.tree.predictors)

    def document(self) -> doc.Document:
        tree, nodes = self.tree, picture_nodes(self.tree)
        blocks: list[doc.Block] = [doc.Code(tree.call)] if tree.call else []
        blocks += [
            *(doc.Callout(text, "warning") for text in identifier_warnings(tree)),
            doc.Paragraph(say("These are the fitted values. No node has been tested.")),
            doc.Figure(
                lambda ax: plot_tree(nodes, ax=ax),
                say("Each node's number, condition, size and prediction"),
                size=lambda: tree_size(nodes),
            ),
            self._nodes(),
        ]
        appendix = [doc.Table(self.table.reset_index(), caption=say("R's frame"), name="frame")]
        if tree.cp_rows:
            caption = say("The error at each size")
            blocks.append(doc.Table(tables.cp_table(tree.cp_rows), caption=caption, name="cptable"))
        return doc.Document(say("Decision tree"), blocks, appendix)

    def _nodes(self) -> doc.Table:
        tree, rules = self.tree, short_rules(self.tree)
        rows = pd.DataFrame(
            {
                "node": node.number,
                "rule": worded(rules[node.number]),
                "depth": node.depth,
                "n": node.n,
                "prediction": _prediction(tree, node) if tree.method == "class" else node.value,
                "leaf": node.is_leaf,
            }
            for node in tree.nodes
        )
        columns = [
            doc.TableColumn("node", say("Node"), "id"),
            doc.TableColumn("rule", say("Rule"), "rule", indent="depth"),
            doc.TableColumn("n", say("Rows"), "count"),
            doc.TableColumn(
                "prediction", say("Prediction"), "text" if tree.method == "class" else "number"
            ),
            doc.TableColumn("leaf", say("Leaf")),
        ]
        return doc.Table(rows, columns, say("The nodes"), name=say("Nodes"))

"""What `hidden_factors` returns, and its report."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from stattree.analysis.diagnostics.competitors import CLOSE
from stattree.analysis.segments.result import Segments
from stattree.report import document as doc
from stattree.report.formats import NumberKind, format_number
from stattree.report.pictures import TreeNode, plot_tree, tree_size
from stattree.report.result import Result
from stattree.tree.impurity import impurity_table
from stattree.tree.rules import ROOT_RULE

_NODE = doc.TableColumn("node", "Node", "id")


@dataclass(frozen=True, eq=False)
class HiddenFactors(Result):
    """`table` has a row for each node of the `regrown` trees, which are keyed by what they lack.

    `segments` is the first analysis, and `competitors` and `impurity` are about its tree.
    docs/validation.md lists the columns.
    """

    table: pd.DataFrame = field()
    competitors: pd.DataFrame
    segments: Segments
    regrown: Mapping[str, Segments]
    notes: tuple[str, ...]

    @property
    def uncovered(self) -> tuple[str, ...]:
        """The predictors that the first tree never used, and that hold up in a regrown one."""
        return tuple(self.table["feature"][self.table["uncovered"]].unique())

    @property
    def impurity(self) -> pd.DataFrame:
        tree = self.segments.tree
        assert tree is not None
        return impurity_table(tree.nodes, tree.n_classes)

    def document(self) -> doc.Document:
        return doc.Document(f"What the tree for {self.segments.outcome.name} hides", self.blocks())

    def blocks(self) -> list[doc.Block]:
        """The findings, to stand in a larger report."""
        blocks: list[doc.Block] = [doc.Callout(text, "warning") for text in self.segments.warnings]
        blocks.append(doc.Callout(self._verdict()))
        if event := self.segments.event:
            blocks.append(doc.Paragraph(f"The event is {self.segments.outcome.name} = {event}."))
        if len(self.segments.table) > 1:
            blocks += [doc.Heading("The tree, and what each split gains", 2), *self._gains()]
        if len(self.competitors):
            blocks += [doc.Heading("Competitors", 2), self._competitors()]
        for without, result in self.regrown.items():
            blocks += [doc.Heading(f"Without {without}", 2), self._regrown(without, result)]
        if self.uncovered:
            caution = (
                "An uncovered factor may have its own effect, or may only stand in for what was "
                "left out. Each regrown tree allows for its own search, but not for the others."
            )
            blocks.append(doc.Paragraph(caution))
        return [*blocks, *map(doc.Paragraph, self.notes)]

    def _verdict(self) -> str:
        if not self.regrown and len(self.segments.table) == 1:
            return "No split holds up, so there is none that could hide another."
        sentences = []
        for without in self.regrown:
            rows = self.table[self.table["uncovered"] & (self.table["without"] == without)]
            names = ", ".join(rows["feature"].unique()) or "no new factor"
            sentences.append(f"Leaving out {without} uncovers {names}.")
        close = self.competitors["node"][self.competitors["close"]].nunique()
        return " ".join([*sentences, f"Splits with a close competitor: {close or 'none'}."])

    def _gains(self) -> list[doc.Block]:
        found, figures = self.segments, self.impurity
        names = [name for name in ("entropy", "gini", "deviance") if name in figures]
        kind: NumberKind = "number" if "deviance" in names else "decimal"
        columns = [_NODE, doc.TableColumn("label", "Segment", "rule")]
        for name in names:
            columns += [
                doc.TableColumn(name, name.capitalize(), kind, digits=4),
                doc.TableColumn(f"{name}_gain", f"{name.capitalize()} gain", kind, digits=4),
            ]
        nodes, shown = [], names[0]
        for row in found.table.join(figures, on="node").to_dict("records"):
            number, gain = row["node"], row[f"{shown}_gain"]
            lines = [
                f"{row.get('train_n', row['n']):,} rows",
                f"{shown} {format_number(row[shown], digits=3)}",
            ]
            lines += [] if row["leaf"] else [f"gain {format_number(gain, digits=2)}"]
            edge = found.edge_labels.get(number, ROOT_RULE)
            nodes.append(TreeNode(number, number // 2, edge, lines, row["verdict"]))
        note = "A split's gain is its node's figure less the weighted mean of its children's. "
        note += "Entropy is in bits." if shown == "entropy" else "Deviance is a mean over the rows."
        table = figures.assign(label=figures.index.map(found.short_rules)).reset_index()
        return [
            doc.Figure(
                lambda ax: plot_tree(nodes, ax=ax),
                f"Each node's {shown}, and the gain of its split",
                size=lambda: tree_size(nodes),
            ),
            doc.Table(table, columns, "How mixed each node is", name="Impurity", note=note),
        ]

    def _competitors(self) -> doc.Table:
        table = self.competitors
        return doc.Table(
            table[table["close"] | ~table["node"].duplicated()],
            [
                _NODE,
                doc.TableColumn("chosen", "Chosen split", "rule"),
                doc.TableColumn("rule", "Competitor", "rule"),
                doc.TableColumn("improve_ratio", "Share of its improvement", "percent", digits=0),
                doc.TableColumn("close", "Close", "verdict"),
                doc.TableColumn("correlation", "Correlation", "ratio"),
            ],
            "Each split's runner-up, and any other close competitor",
            name="Competitors",
            note=f"A competitor is close from {CLOSE:.0%}. With a correlation near 1 it picks much "
            "the same rows, so it is another name for the split. Near 0 it is a separate effect.",
        )

    def _regrown(self, without: str, result: Segments) -> doc.Block:
        table, outcome = self.table[self.table["without"] == without], result.outcome
        if table.empty:
            return doc.Paragraph("No split holds up.")
        return doc.Table(
            table.assign(label=table["node"].map(result.short_rules)),
            [
                _NODE,
                doc.TableColumn("label", "Segment", "rule"),
                doc.TableColumn("n", "Rows", "count"),
                doc.TableColumn(
                    "estimate",
                    f"{outcome.measure.capitalize()} ({100 * result.options.conf_level:g}% CI)",
                    "percent" if outcome.kind == "binary" else "number",
                    interval=("conf_low", "conf_high"),
                ),
                doc.TableColumn("p_adjusted", "Adjusted p", "p", floor="p_floor"),
                doc.TableColumn("verdict", "Verdict", "verdict"),
                doc.TableColumn("uncovered", "New factor", "verdict"),
            ],
            f"The tree regrown without {without}",
            name="Regrown",
        )

"""What `hidden_factors` returns, and its report."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from stattree.analysis.diagnostics.competitors import CLOSE
from stattree.analysis.segments.privacy import without_identifiers
from stattree.analysis.segments.result import Segments
from stattree.analysis.wording import Scale, subject_of
from stattree.messages import listed, named, say, say_count, sentences, worded
from stattree.report import document as doc
from stattree.report.formats import NumberKind, format_level, format_number
from stattree.report.pictures import TreeNode, plot_tree, tree_size
from stattree.report.result import Result
from stattree.tree.impurity import impurity_table
from stattree.tree.short_rules import ALL_ROWS

_MIXING = {"entropy": say("Entropy"), "gini": say("Gini"), "deviance": say("Deviance")}
_NODE = doc.TableColumn("node", say("Node"), "id")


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

    def saved_table(self) -> pd.DataFrame:
        table = self.table
        for without, result in self.regrown.items():
            rows = table[table["without"] == without]
            table = table.copy()
            table.update(without_identifiers(rows, rows["node"].tolist(), result)[["rule"]])
        return table

    def document(self) -> doc.Document:
        return doc.Document(
            say("What the tree for {outcome} hides", outcome=subject_of(self.segments.outcome)),
            self.blocks(),
        )

    def blocks(self) -> list[doc.Block]:
        """The findings, to stand in a larger report."""
        blocks: list[doc.Block] = [doc.Callout(text, "warning") for text in self.segments.warnings]
        blocks.append(doc.Callout(self._verdict()))
        if len(self.segments.table) > 1:
            blocks += [doc.Heading(say("The tree, and what each split gains"), 2), *self._gains()]
        if len(self.competitors):
            blocks += [doc.Heading(say("Competitors"), 2), self._competitors()]
        for without, result in self.regrown.items():
            blocks += [
                doc.Heading(say("Without {what}", what=without), 2),
                self._regrown(without, result),
            ]
        if self.uncovered:
            caution = say(
                "An uncovered factor may have its own effect, or may only stand in for what was "
                "left out. Each regrown tree allows for its own search, but not for the others."
            )
            blocks.append(doc.Paragraph(caution))
        return [*blocks, *map(doc.Paragraph, self.notes)]

    def _verdict(self) -> str:
        if not self.regrown and len(self.segments.table) == 1:
            return say("No split holds up, so there is none that could hide another.")
        parts = []
        for without in self.regrown:
            rows = self.table[self.table["uncovered"] & (self.table["without"] == without)]
            if names := listed(map(named, rows["feature"].unique())):
                parts.append(say("Leaving out {what} uncovers {names}.", what=without, names=names))
            else:
                parts.append(say("Leaving out {what} uncovers no new factor.", what=without))
        close = self.competitors["node"][self.competitors["close"]].nunique()
        return sentences([*parts, say("Splits with a close competitor: {count}.", count=close)])

    def _gains(self) -> list[doc.Block]:
        found, figures = self.segments, self.impurity
        names = [name for name in ("entropy", "gini", "deviance") if name in figures]
        kind: NumberKind = "number" if "deviance" in names else "decimal"
        columns = [_NODE, doc.TableColumn("label", say("Segment"), "rule")]
        for name in names:
            columns += [
                doc.TableColumn(name, _MIXING[name], kind, digits=4),
                doc.TableColumn(
                    f"{name}_gain", say("{measure} gain", measure=_MIXING[name]), kind, digits=4
                ),
            ]
        nodes, shown = [], names[0]
        for row in found.table.join(figures, on="node").to_dict("records"):
            number, gain = row["node"], row[f"{shown}_gain"]
            lines = [
                say_count("{count:,} row", "{count:,} rows", row.get("train_n", row["n"])),
                f"{worded(_MIXING[shown])} {format_number(row[shown], digits=3)}",
            ]
            lines += (
                [] if row["leaf"] else [say("gain {value}", value=format_number(gain, digits=2))]
            )
            edge = found.edge_labels.get(number, ALL_ROWS)
            nodes.append(TreeNode(number, number // 2, edge, lines, row["verdict"]))
        meaning = say(
            "A split's gain is its node's figure less the weighted mean of its children's."
        )
        unit = (
            say("Entropy is in bits.")
            if shown == "entropy"
            else say("Deviance is a mean over the rows.")
        )
        note = sentences([meaning, unit])
        table = figures.assign(
            label=[worded(found.short_rules[n]) for n in figures.index]
        ).reset_index()
        return [
            doc.Figure(
                lambda ax: plot_tree(nodes, ax=ax),
                say("{measure} in each node, and the gain of its split", measure=_MIXING[shown]),
                size=lambda: tree_size(nodes),
            ),
            doc.Table(
                table, columns, say("How mixed each node is"), name=say("Impurity"), note=note
            ),
        ]

    def _competitors(self) -> doc.Table:
        table = self.competitors
        table = table.assign(**{key: table[key].map(worded) for key in ("chosen", "rule")})
        return doc.Table(
            table[table["close"] | ~table["node"].duplicated()],
            [
                _NODE,
                doc.TableColumn("chosen", say("Chosen split"), "rule"),
                doc.TableColumn("rule", say("Competitor"), "rule"),
                doc.TableColumn(
                    "improve_ratio", say("Share of its improvement"), "percent", digits=0
                ),
                doc.TableColumn("close", say("Close"), "verdict"),
                doc.TableColumn("correlation", say("Correlation"), "ratio"),
            ],
            say("Each split's runner-up, and any other close competitor"),
            name=say("Competitors"),
            note=say(
                "A competitor is close from {share}. With a correlation near 1 it picks much "
                "the same rows, so it is another name for the split. Near 0 it is a separate "
                "effect.",
                share=format_level(CLOSE),
            ),
        )

    def _regrown(self, without: str, result: Segments) -> doc.Block:
        table = self.saved_table()[self.table["without"] == without]
        scale = Scale(result.outcome, result.table["estimate"].iloc[0], result.options.conf_level)
        if table.empty:
            return doc.Paragraph(say("No split holds up."))
        return doc.Table(
            table.assign(label=[worded(result.short_rules[node]) for node in table["node"]]),
            [
                _NODE,
                doc.TableColumn("label", say("Segment"), "rule"),
                doc.TableColumn("n", say("Rows"), "count"),
                scale.estimate_column,
                doc.TableColumn("p_adjusted", say("Adjusted p"), "p", floor="p_floor"),
                doc.TableColumn("verdict", say("Verdict"), "verdict"),
                doc.TableColumn("uncovered", say("New factor"), "verdict"),
            ],
            say("The tree regrown without {what}", what=without),
            name=say("Regrown"),
        )

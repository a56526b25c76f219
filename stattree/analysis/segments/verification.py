"""What R says when it runs a result's script."""

from dataclasses import dataclass, field

import pandas as pd

from stattree.report import document as doc
from stattree.report.result import Result

_TITLES = {
    "n": "Rows",
    "events": "Events",
    "estimate": "Estimate",
    "rest_estimate": "Estimate of the rest",
    "statistic": "Test statistic",
    "p_classic": "Classic p",
    "tree_n": "Tree: rows in the node",
    "tree_yval": "Tree: fitted value",
    "rows_routed_otherwise": "Tree: rows routed otherwise",
}
_MOST_MISMATCHES = 20


@dataclass(frozen=True, eq=False)
class Verification(Result):
    """`table` has a row for each figure of each node: `stattree`, `R` and whether it `agrees`."""

    table: pd.DataFrame = field()
    r_version: str
    rpart_version: str

    @property
    def agrees(self) -> bool:
        return bool(self.table["agrees"].all())

    @property
    def verdict(self) -> str:
        table, who = self.table, f"R {self.r_version} with rpart {self.rpart_version}"
        is_tree = table["figure"].isin(["tree_n", "tree_yval", "rows_routed_otherwise"])
        if self.agrees:
            what = "the tree and the classic tests" if is_tree.any() else "the classic tests"
            return f"{who} repeated {what}, and agrees on all {len(table):,} figures."
        text = f"{who} disagrees on {(~table['agrees']).sum():,} of {len(table):,} figures."
        if table["agrees"][~is_tree].all():
            text += " The tests agree, but R grows another tree, as it may where two splits tie."
        return text

    def blocks(self) -> list[doc.Block]:
        table = self.table.assign(title=self.table["figure"].map(_TITLES))
        summary = table.groupby("title", sort=False, as_index=False).agg(
            nodes=("node", "size"), agreeing=("agrees", "sum")
        )
        title = doc.TableColumn("title", "Figure")
        counts = [
            doc.TableColumn("nodes", "Nodes", "count"),
            doc.TableColumn("agreeing", "Agree", "count"),
        ]
        blocks: list[doc.Block] = [
            doc.Paragraph(
                f"{self.verdict} R was given the table as stattree read it. Figures agree when "
                "they match to seven significant digits. R does not repeat the adjusted p-values."
            ),
            doc.Table(summary, [title, *counts], "stattree's figures against R's", name="R check"),
        ]
        if not self.agrees:
            values = [doc.TableColumn(key, kind="number", digits=8) for key in ("stattree", "R")]
            columns = [doc.TableColumn("node", "Node", "id"), title, *values]
            wrong = table[~table["agrees"]].head(_MOST_MISMATCHES)
            blocks.append(doc.Table(wrong, columns, "The first that differ", name="R mismatches"))
        return blocks

    def document(self) -> doc.Document:
        return doc.Document("Check against R", self.blocks())

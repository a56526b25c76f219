"""What R says when it runs a result's script."""

from dataclasses import dataclass, field

import pandas as pd

from stattree.messages import say, sentences, worded
from stattree.report import document as doc
from stattree.report.result import Result

_TITLES = {
    "n": say("Rows"),
    "events": say("Events"),
    "estimate": say("Estimate"),
    "rest_estimate": say("Estimate of the rest"),
    "statistic": say("Test statistic"),
    "p_classic": say("Classic p"),
    "classic_low": say("Classic interval: lower limit"),
    "classic_high": say("Classic interval: upper limit"),
    "term_df": say("Factor alone: degrees of freedom"),
    "term_deviance": say("Factor alone: fall in deviance"),
    "given_df": say("Given the others: degrees of freedom"),
    "given_deviance": say("Given the others: fall in deviance"),
    "tree_n": say("Tree: rows in the node"),
    "tree_yval": say("Tree: fitted value"),
    "rows_routed_otherwise": say("Tree: rows routed otherwise"),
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
        table = self.table
        facts = {"r": self.r_version, "rpart": self.rpart_version, "count": len(table)}
        is_tree = table["figure"].isin(["tree_n", "tree_yval", "rows_routed_otherwise"])
        if self.agrees and is_tree.any():
            return say(
                "R {r} with rpart {rpart} repeated the tree and the classic tests, and agrees on "
                "all {count:,} figures.",
                **facts,
            )
        if self.agrees:
            return say(
                "R {r} with rpart {rpart} repeated the classic tests, and agrees on all {count:,} "
                "figures.",
                **facts,
            )
        text = say(
            "R {r} with rpart {rpart} disagrees on {wrong:,} of {count:,} figures.",
            wrong=(~table["agrees"]).sum(),
            **facts,
        )
        tie = say("The tests agree, but R grows another tree, as it may where two splits tie.")
        return sentences([text, tie if table["agrees"][~is_tree].all() else ""])

    def blocks(self) -> list[doc.Block]:
        table = self.table.assign(
            title=self.table["figure"].map(lambda key: worded(_TITLES.get(key, key)))
        )
        summary = table.groupby("title", sort=False, as_index=False).agg(
            nodes=("node", "size"), agreeing=("agrees", "sum")
        )
        title = doc.TableColumn("title", say("Measure"))
        counts = [
            doc.TableColumn("nodes", say("Nodes"), "count"),
            doc.TableColumn("agreeing", say("Agree"), "count"),
        ]
        basis = say(
            "R was given the table as stattree read it. Figures agree when they match to seven "
            "significant digits. R does not repeat the adjusted p-values."
        )
        blocks: list[doc.Block] = [
            doc.Paragraph(sentences([self.verdict, basis])),
            doc.Table(
                summary,
                [title, *counts],
                say("stattree's figures against R's"),
                name=say("R check"),
            ),
        ]
        if not self.agrees:
            values = [doc.TableColumn(key, kind="number", digits=8) for key in ("stattree", "R")]
            columns = [doc.TableColumn("node", say("Node"), "id"), title, *values]
            wrong = table[~table["agrees"]].head(_MOST_MISMATCHES)
            blocks.append(
                doc.Table(wrong, columns, say("The first that differ"), name=say("R mismatches"))
            )
        return blocks

    def document(self) -> doc.Document:
        return doc.Document(say("Check against R"), self.blocks())

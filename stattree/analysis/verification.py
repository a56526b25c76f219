"""A result's R script, and what R says when it is run."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.nodes.outcome import ROLES
from stattree.analysis.nodes.reading import reconcile
from stattree.analysis.nodes.result import Reconciliation, Segments
from stattree.data.files.read import as_frame
from stattree.data.formulas.formula import parse_formula
from stattree.data.formulas.syntax import Column, columns_of
from stattree.errors import DataError, StattreeError
from stattree.interop.r_script import Measure, Study, r_script
from stattree.interop.r_script.reading import Source
from stattree.interop.r_script.session import run_script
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
        title = doc.Column("title", "Figure")
        counts = [doc.Column("nodes", "Nodes", "count"), doc.Column("agreeing", "Agree", "count")]
        blocks: list[doc.Block] = [
            doc.Paragraph(
                f"{self.verdict} R was given the table as stattree read it. Figures agree when "
                "they match to seven significant digits. R does not repeat the adjusted p-values."
            ),
            doc.Table(summary, [title, *counts], "stattree's figures against R's", name="R check"),
        ]
        if not self.agrees:
            values = [doc.Column(key, kind="number", digits=8) for key in ("stattree", "R")]
            columns = [doc.Column("node", "Node", "id"), title, *values]
            wrong = table[~table["agrees"]].head(_MOST_MISMATCHES)
            blocks.append(doc.Table(wrong, columns, "The first that differ", name="R mismatches"))
        return blocks

    def document(self) -> doc.Document:
        return doc.Document("Check against R", self.blocks())


def _accounts(result: Segments) -> dict[str, Reconciliation]:
    second = result.holdout and result.holdout.reconciliation
    return {"data": result.reconciliation} | ({"holdout": second} if second else {})


def why_no_script(result: Segments) -> str | None:
    """Why R cannot find the rows that were tested, if it cannot."""
    if any(rows.reading.layout.format == "warehouse" for rows in _accounts(result).values()):
        return "the rows were counted in a database, and were never in memory"
    outcome = result.outcome
    if result.holdout and result.holdout.share and outcome.trials and not outcome.cluster:
        return "R cannot repeat a random holdout of the trials within grouped rows"
    return None


def script_of(result: Segments) -> str:
    if reason := why_no_script(result):
        raise StattreeError(f"There is no R script, because {reason}.")
    outcome, tree, holdout = result.outcome, result.tree, result.holdout
    parts = {role: part for role in ("value", *ROLES) if (part := getattr(outcome, role))}
    predictors = tree.predictors if tree else ()
    levels = {p.expression.name: p.levels for p in predictors if isinstance(p.expression, Column)}
    if tree and isinstance(outcome.response, Column):
        is_own = set(outcome.classes) <= set(tree.classes)
        levels[outcome.response.name] = tree.classes if is_own else outcome.classes
    private = columns_of(outcome.cluster) if outcome.cluster else ()
    sources = {
        name: Source(account.reading, account.rows_read, account.types, levels, private)
        for name, account in _accounts(result).items()
    }
    has_blank_rows = "all predictors missing" in result.reconciliation.left_out
    kinds = (outcome.kind, outcome.family, outcome.base_power, outcome.is_plain_binary)
    study = Study(
        sources,
        Measure(parts, *kinds, result.options.correct),
        result.table,
        tree if _can_regrow(result) else None,
        is_own_tree=result.source == "segment",
        needs_one_of=tuple(p.expression for p in predictors) if has_blank_rows else (),
        holdout_share=holdout.share if holdout else None,
        seed=result.options.seed,
    )
    return r_script(study)


def _can_regrow(result: Segments) -> bool:
    """Whether rpart grew the tree on these very rows, from columns that the script reads."""
    tree = result.tree
    if result.source == "segment":
        return True
    if tree is None or tree.formula is None or tree.inputs:
        return False
    needed = {*parse_formula(tree.formula).columns, *filter(None, [tree.weights])}
    counted = result.table["train_n" if result.holdout else "n"]
    is_same = np.array_equal(counted, [node.n for node in tree.nodes])
    return is_same and needed <= result.reconciliation.types.keys()


def verify(result: Segments, data: Any, holdout: Any = None) -> Verification:
    script, tables = script_of(result), {}
    for name, account in _accounts(result).items():
        if (given := data if name == "data" else holdout) is None:
            raise StattreeError(f"Give the table that was used as the {name}.")
        tables[name] = result.tree.read(given) if result.tree else as_frame(given)
        if reconcile(tables[name], account.types, {}).data_hash != account.data_hash:
            raise DataError(f"This is not the {name} table that the result came from.")
    answer = run_script(script, tables, result.reconciliation.types)
    return Verification(answer.comparison, answer.r_version, answer.rpart_version)

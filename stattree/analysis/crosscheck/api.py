"""Does this data give this model? A recount, a refit and one verdict."""

import os
from dataclasses import dataclass
from typing import Any

import pandas as pd

from stattree.analysis.crosscheck import faults
from stattree.analysis.crosscheck.checks import Findings, run_checks
from stattree.analysis.crosscheck.rows import choose_rows, read_as_r_did, source_of
from stattree.errors import StattreeError
from stattree.interop.r_model import read_rpart
from stattree.report.document import (
    Block,
    Bullets,
    Callout,
    Code,
    Document,
    Heading,
    Table,
    TableColumn,
)
from stattree.report.result import Result
from stattree.stats.arguments import probability
from stattree.tree.model import Tree, load_tree


@dataclass(frozen=True, eq=False)
class Crosscheck(Result):
    """The verdict on a model and its data."""

    table: pd.DataFrame
    """A row a check: `check`, `model`, `recomputed`, `agrees` (missing if unchecked), `note`."""
    agrees: bool
    cause: str | None
    """The likely cause of a mismatch. If all agrees, what explains a harmless difference."""
    explanation: str
    first_node: int | None
    """The first node that differs, in the order of printing."""
    nodes: pd.DataFrame
    """Each node's n, wt, dev and yval, in the model and recounted."""
    faults: tuple[str, ...]
    """Faults in the analysis itself. They do not change the verdict."""
    tree: Tree
    refit: Tree | None

    def document(self) -> Document:
        if self.agrees:
            verdict = Callout(f"The model agrees with the data. {self.explanation}".strip())
        else:
            node = f" Node {self.first_node} is the first that differs." * bool(self.first_node)
            text = f"The model does not agree with the data.{node} Likely cause: {self.cause}."
            verdict = Callout(f"{text} {self.explanation}", "warning")
        words = self.table["agrees"].map({True: "agrees", False: "differs"}).fillna("not checked")
        columns = [
            TableColumn("check", "Check"),
            TableColumn("model", "In the model"),
            TableColumn("recomputed", "From the data"),
            TableColumn("result", "Result", "verdict"),
        ]
        blocks: list[Block] = [
            verdict,
            Table(self.table.assign(result=words), columns, name="Checks"),
        ]
        notes = self.table[self.table["note"] != ""]
        blocks.append(Bullets(list(notes["check"] + ": " + notes["note"])))
        if self.faults:
            blocks += [Heading("Faults in the analysis"), Bullets(self.faults)]
        appendix: list[Block] = [Heading("The model"), Code(f"{self.tree.call}\n\n{self.tree}")]
        if len(self.nodes):
            appendix.append(Table(self.nodes, caption="Each node, recounted", name="Nodes"))
        return Document("Cross-check", blocks, appendix)


def crosscheck(
    model: Any,
    data: Any = None,
    *,
    name: str | None = None,
    seed: int | None = None,
    weights: Any = None,
    alpha: float = 0.05,
    simulations: int | None = None,
    **reading: Any,
) -> Crosscheck:
    """Recount a model's nodes from the data, refit it from its settings, and compare.

    model:   an .rds, .RData or .json file, a live rpy2 object, or a tree
    data:    a table or its path; by default, the data saved with the model
    name:    which of the file's models
    seed:    the `set.seed` just before the fit, with which xerror is checked too
    weights: a column name or a number for each row, if the model's own cannot be found
    alpha, simulations: for the test of whether the nodes are significant
    reading: `read_table`'s keywords, for data in a file
    """
    alpha = probability(alpha, "alpha")
    tree = _read(model, name)
    table = source_of(tree).data if data is None else read_as_r_did(tree, data, reading)
    if table is None:
        raise StattreeError(
            "No data was saved with the model. Give the data that it was fitted on."
        )
    tree = tree.for_data(table)
    rows = choose_rows(tree, table, weights)
    found = run_checks(tree, table, weights, rows, tree.seed if seed is None else seed)
    checks = pd.DataFrame(found.checks, columns=["check", "model", "recomputed", "agrees", "note"])
    checks = checks.astype({"agrees": "boolean"})
    agrees = bool(checks["agrees"].all())
    causes = found.excuses if agrees else found.faults[:1]
    flaws: list[str] = []
    if agrees and found.refit is not None:
        flaws += faults.classic_only(tree, rows, alpha, simulations)
        flaws += faults.transposed_loss(tree, found.refit) + faults.rounded_cuts(tree, rows)
    return Crosscheck(
        table=checks,
        agrees=agrees,
        cause=causes[0].name if causes else None,
        explanation=" ".join(cause.explanation for cause in causes),
        first_node=found.first_node,
        nodes=_node_table(tree, found),
        faults=tuple(flaws),
        tree=tree,
        refit=found.refit,
    )


def _read(model: Any, name: str | None) -> Tree:
    if isinstance(model, str | os.PathLike) and os.fspath(model).lower().endswith(".json"):
        model = load_tree(model)
    is_foreign = hasattr(model, "fit") and not hasattr(model, "__sexp__")
    if is_foreign or (isinstance(model, Tree) and model.origin == "scikit-learn"):
        raise StattreeError(
            "A scikit-learn tree has no rpart settings to refit from. "
            "node_tests(from_sklearn(model), data, response=...) recounts and tests its nodes."
        )
    return model if isinstance(model, Tree) else read_rpart(model, name)


def _node_table(tree: Tree, found: Findings) -> pd.DataFrame:
    if (recount := found.recount) is None:
        return pd.DataFrame()
    columns: dict[str, list[Any]] = {"node": list(tree.by_number)}
    for name, key in (("n", "n"), ("wt", "weight"), ("dev", "risk"), ("yval", "value")):
        columns[name] = [getattr(node, key) for node in tree.nodes]
        columns[f"{name}_recounted"] = [getattr(node, key) for node in recount.nodes.values()]
    table = pd.DataFrame(columns)
    return table.assign(agrees=~table["node"].isin(recount.wrong_nodes))

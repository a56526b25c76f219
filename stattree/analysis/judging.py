"""The steps that `segment` and `node_tests` share: from a tree and its rows to a result."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.nodes.figures import tree_labels
from stattree.analysis.nodes.inference import for_holdout, role_columns
from stattree.analysis.nodes.outcome import Outcome
from stattree.analysis.nodes.reading import hold_out, read_rows, reconcile
from stattree.analysis.nodes.result import Adjustment, Holdout, Reconciliation, Segments
from stattree.analysis.nodes.rows import Rows, node_sums
from stattree.analysis.nodes.sums import Places, Sums, parent_places
from stattree.analysis.nodes.table import (
    Options,
    Verdicts,
    beside_training,
    holdout_table,
    node_table,
)
from stattree.analysis.search.verdicts import search_verdicts
from stattree.data.files.read import as_frame
from stattree.data.formulas.evaluation import find_column
from stattree.data.formulas.syntax import columns_of
from stattree.data.labels import UNSEEN
from stattree.errors import DataError, StattreeError
from stattree.stats import arguments
from stattree.tree.model import Tree
from stattree.tree.rules import NodeRules, node_rules

Source = Literal["segment", "node_tests"]
_FEW_COPIES = 10
_DISTINCT = 0.8


@dataclass(frozen=True, eq=False)
class Placed:
    """Rows of a table, sent down a tree. `where` is the position of the node where each rests."""

    tree: Tree
    data: pd.DataFrame
    rows: Rows
    where: Places

    @classmethod
    def of(cls, tree: Tree, data: pd.DataFrame, rows: Rows) -> "Placed":
        return cls(tree, data, rows, tree.locate(data, unseen="code")[rows.positions])

    @cached_property
    def parent(self) -> Places:
        return parent_places([node.number for node in self.tree.nodes])

    @cached_property
    def sums(self) -> Sums:
        return node_sums(self.rows, self.where, self.parent)

    def column(self, variable: int) -> NDArray[Any]:
        values = self.tree.predictors[variable].encode(self.data, unseen="code")
        return (
            np.maximum(values, -1)[self.rows.positions]
            if values.dtype.kind == "i"
            else (values[self.rows.positions])
        )

    def verdicts(
        self,
        options: Options,
        column: Callable[[int], NDArray[Any]] | None = None,
        obstacle: str | None = None,
    ) -> tuple[Verdicts, Adjustment]:
        return search_verdicts(
            self.tree, column or self.column, self.rows, self.sums, self.parent, options, obstacle
        )


@dataclass(frozen=True, eq=False)
class HeldRows:
    """The rows of a holdout. `doubt` says why they are not independent of the tree after all."""

    data: pd.DataFrame
    rows: Rows
    account: Holdout
    doubt: str | None = None


def split_holdout(
    holdout: Any, data: pd.DataFrame, rows: Rows, account: Reconciliation, seed: int
) -> tuple[Rows, HeldRows | None]:
    """The training rows, and those of a holdout that is a share of them or a second table."""
    outcome = rows.outcome
    if holdout is None:
        return rows, None
    if isinstance(holdout, bool):
        raise StattreeError("holdout must be a share, such as 0.3, or a second table.")
    if isinstance(holdout, numbers.Real):
        share = arguments.probability(holdout, "holdout")
        training, held = hold_out(rows, share, seed)
        units = "clusters" if outcome.cluster else "rows"
        text = f"a random {100 * share:.3g}% of the {units} ({held.count:,} rows)"
        return training, HeldRows(data, held, Holdout(text, share))

    other = as_frame(holdout)
    for column, role in role_columns(outcome).items():
        if column not in map(str, other.columns):
            raise DataError(
                f"In the holdout: The data has no column {column!r}. With a second table, "
                f"{role} must name a column of both tables."
            )
    try:
        held, left_out = read_rows(outcome, other)
        held = replace(held, outcome=for_holdout(outcome, other))
        own = reconcile(other, [name for name in account.types if name in other], left_out)
    except StattreeError as error:
        raise type(error)(f"In the holdout: {error}") from None
    doubt = _copied_rows(list(own.types), (data, other), (rows, held))
    name = outcome.roles.get("cluster")
    if name and (shared := len(cluster_labels(data, name) & cluster_labels(other, name))):
        doubt = f"{shared:,} of the holdout's clusters are also in the training data"
    text = f"a second table ({held.count:,} rows)"
    return rows, HeldRows(other, held, Holdout(text, None, own), doubt)


def cluster_labels(data: pd.DataFrame, name: str) -> set[str]:
    """As text, since another table may hold the same numbers in another type."""
    labels = pd.Series(find_column(data, name).dropna().unique().tolist())
    if labels.dtype.kind == "f" and not np.any(labels % 1):
        labels = labels.astype(np.int64)
    return set(map(str, labels.tolist()))


def _copied_rows(
    names: list[str], tables: tuple[pd.DataFrame, pd.DataFrame], sides: tuple[Rows, Rows]
) -> str | None:
    """Say so if the smaller table is mostly a copy of the other.

    A policy may well have the usual outcome in both years, so only the other rows count. Rows that
    repeat within a table say nothing, since they match by chance.
    """
    keys = [
        pd.util.hash_pandas_object(
            pd.DataFrame({name: find_column(table, name).array for name in names}), index=False
        ).to_numpy()[rows.positions]
        for table, rows in zip(tables, sides, strict=True)
    ]
    if len(keys[0]) == len(keys[1]) and (np.sort(keys[0]) == np.sort(keys[1])).all():
        raise DataError("The holdout is the training data itself. It must hold other rows.")
    usual = np.median(sides[0].value)
    unusual = (pd.Index(key[rows.value != usual]) for key, rows in zip(keys, sides, strict=True))
    smaller, larger = sorted(unusual, key=len)
    copies = np.count_nonzero(smaller.unique().isin(larger))
    if copies > max(len(smaller) / 2, _FEW_COPIES) and larger.nunique() > _DISTINCT * len(larger):
        count = np.count_nonzero(pd.Index(keys[1]).isin(keys[0]))
        return f"{count:,} of the holdout's rows are also in the training data"
    return None


def in_sample(
    placed: Placed,
    verdicts: Verdicts,
    adjustment: Adjustment,
    options: Options,
    account: Reconciliation,
    source: Source,
) -> Segments:
    """The result for a tree on the rows that grew it."""
    rules, outcome = node_rules(placed.tree, placed.data), placed.rows.outcome
    table = node_table(outcome, tree_labels(rules.exact), placed.sums, verdicts, options)
    return _result(table, placed.tree, outcome, options, adjustment, account, source, rules)


def on_holdout(
    tree: Tree,
    outcome: Outcome,
    rules: NodeRules,
    sums: Sums,
    training: Sums,
    options: Options,
    account: Reconciliation,
    holdout: Holdout,
    source: Source,
) -> Segments:
    """The result for a tree on rows that it has not seen, from each node's sums alone."""
    table = holdout_table(outcome, tree_labels(rules.exact), sums, training, options)
    adjustment = plain_adjustment(options, "The tree has not seen the holdout")
    result = _result(table, tree, outcome, options, adjustment, account, source, rules)
    return replace(result, holdout=holdout)


def on_held_rows(
    training: Placed, held: HeldRows, options: Options, account: Reconciliation, source: Source
) -> Segments:
    tree, outcome, frame = training.tree, held.rows.outcome, training.data
    try:
        placed = Placed.of(tree, held.data, held.rows)
    except StattreeError as error:
        raise type(error)(f"In the holdout: {error}") from None
    if held.data is not frame:
        names = dict.fromkeys(n for p in tree.predictors for n in columns_of(p.expression))
        shared = [name for name in names if name in frame and name in held.data]
        frame = pd.concat([frame[shared], held.data[shared]], ignore_index=True)
    rules = node_rules(tree, frame)
    result = on_holdout(
        tree, outcome, rules, placed.sums, training.sums, options, account, held.account, source
    )
    result = replace(result, notes=unseen_levels(placed))
    if held.doubt is None:
        return result
    verdicts, adjustment = placed.verdicts(options, obstacle=search_obstacle(placed))
    return without_true_holdout(
        result, held.doubt, placed.sums, training.sums, verdicts, adjustment
    )


def without_true_holdout(
    result: Segments,
    doubt: str,
    sums: Sums,
    training: Sums,
    verdicts: Verdicts,
    adjustment: Adjustment,
) -> Segments:
    """A holdout's result, with verdicts that allow for the search after all."""
    labels = tree_labels(dict(zip(result.table["node"], result.table["rule"], strict=True)))
    table = node_table(result.outcome, labels, sums, verdicts, result.options)
    warning = f"This is no true holdout, as {doubt}. The verdicts still allow for the search."
    table = beside_training(table, sums, training)
    return replace(result, table=table, adjustment=adjustment, warnings=(warning,))


def search_obstacle(placed: Placed) -> str | None:
    """Why the search that grew a tree cannot be run again on these rows, if it cannot."""
    tree, rows = placed.tree, placed.rows
    present = set(map(str, placed.data.columns))
    for predictor in tree.predictors:
        if not present.issuperset(columns_of(predictor.expression)):
            return f"the data lacks the predictor {predictor.name!r}"
    if tree.method == "anova" and rows.outcome.kind != "binary":
        # A tree of log amounts finds stronger nodes than one of the amounts themselves would.
        base = rows.or_ones(rows.base)
        scales = (rows.value, rows.value / base, rows.value - base)
        means = [np.average(y, weights=w) for y in scales for w in (None, rows.weighted(base))]
        if not np.isclose(tree.nodes[0].value, means, rtol=0.2, atol=0).any():
            return "the tree was grown on another outcome or scale"
    return None


def unseen_levels(placed: Placed) -> tuple[str, ...]:
    """A note for each splitting factor with levels that the tree never met."""
    tree, notes = placed.tree, []
    for variable in sorted({node.primary.variable for node in tree.nodes if node.primary}):
        predictor = tree.predictors[variable]
        if predictor.is_factor:
            codes = predictor.encode(placed.data, unseen="code")[pd.unique(placed.rows.positions)]
            if count := np.count_nonzero(codes == UNSEEN):
                notes.append(unseen_note(predictor.name, int(count)))
    return tuple(notes)


def unseen_note(name: str, count: int) -> str:
    return (
        f"{count:,} row(s) have a level of {name} that the tree never met. "
        "They were routed as if it were missing."
    )


def plain_adjustment(options: Options, reason: str) -> Adjustment:
    names = {"holm": "Holm's method", "none": "no method"}
    method = names.get(options.adjust, f"the {options.adjust} method")
    return Adjustment(
        "plain", f"{reason}, so p-values are adjusted only for their number, by {method}."
    )


def _result(
    table: pd.DataFrame,
    tree: Tree,
    outcome: Outcome,
    options: Options,
    adjustment: Adjustment,
    account: Reconciliation,
    source: Source,
    rules: NodeRules,
) -> Segments:
    return Segments(
        table, tree, outcome, options, adjustment, account, source, rules.short, rules.edges
    )

"""The training rows or the holdout, in memory or in an engine, reduced to what a table needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from stattree.analysis.engines.counting import Counts, count_nodes, deciding_variables
from stattree.analysis.judging import Placed, cluster_labels, unseen_levels, unseen_note
from stattree.analysis.nodes.of_tree import blank_rows, blank_variables
from stattree.analysis.nodes.outcome import Outcome
from stattree.analysis.nodes.reading import read_rows, reconcile
from stattree.analysis.nodes.result import Reconciliation, Segments
from stattree.analysis.nodes.sums import Sums
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.syntax import Column, columns_of
from stattree.data.reading_log import Layout, ReadingLog
from stattree.data.vectors import describe_kind
from stattree.errors import DataError
from stattree.interop.database import Warehouse
from stattree.tree.model import Tree


@dataclass(frozen=True, eq=False)
class Side:
    data: pd.DataFrame | Warehouse
    sums: Sums
    account: Reconciliation
    notes: tuple[str, ...]


def routing_columns(tree: Tree) -> list[str]:
    parts = (tree.predictors[variable].expression for variable in deciding_variables(tree))
    return list(dict.fromkeys(name for part in parts for name in columns_of(part)))


def count_side(
    data: pd.DataFrame | Warehouse, tree: Tree, outcome: Outcome, *, grew_tree: bool = False
) -> Side:
    """`grew_tree` leaves out the rows that rpart would have left out."""
    frame = data.empty if isinstance(data, Warehouse) else data
    needed = (name for part in tree.predictors for name in columns_of(part.expression))
    names = [*outcome.columns, *(name for name in needed if name in frame)]
    if isinstance(data, pd.DataFrame):
        rows, left_out = read_rows(outcome, data, blank_rows(tree, data) if grew_tree else None)
        placed = Placed.of(tree, data, rows)
        return Side(data, placed.sums, reconcile(data, names, left_out), unseen_levels(placed))
    _check_types(data, tree)
    counts = count_nodes(data, tree, outcome, blank_variables(tree, frame) if grew_tree else ())
    notes = (unseen_note(name, count) for name, count in counts.unseen.items() if count)
    return Side(data, counts.sums, account_of(data, counts, names), tuple(notes))


def account_of(table: Warehouse, counts: Counts, names: Iterable[str]) -> Reconciliation:
    used = counts.rows_read - sum(counts.left_out.values())
    return as_read_from(table, Reconciliation(counts.rows_read, used, counts.left_out), names)


def engine_notes(result: Segments, *sources: Any) -> list[str]:
    tables = [source for source in sources if isinstance(source, Warehouse)]
    notes = [note for table in tables for note in table.notes]
    notes.append(f"The rows were counted in {' and '.join(sorted({t.label for t in tables}))}.")
    absent = [name for name in ("median", "largest_share") if name not in result.table]
    if result.outcome.kind == "amount" and absent:
        notes.append(f"The table leaves out {' and '.join(absent)}, which cannot come from sums.")
    return notes


def as_read_from(table: Warehouse, account: Reconciliation, names: Iterable[str]) -> Reconciliation:
    """An account of rows that were never all in memory, and so have no hash."""
    types = {name: describe_kind(kind) for name, kind in table.kinds(*map(Column, names)).items()}
    reading = ReadingLog(table.source, account.rows_read, layout=Layout("warehouse"))
    return replace(account, types=types, reading=reading, data_hash="")


def _check_types(table: Warehouse, tree: Tree) -> None:
    """SQL would cast a wrong type without a word, or fail with words of its own."""
    for variable in deciding_variables(tree):
        predictor = tree.predictors[variable]
        kind = compute(predictor.expression, table.empty).kind
        wanted = ("numeric", "logical")
        if predictor.kind in ("date", "datetime"):
            wanted = ("date", "datetime", "text")  # type: ignore[assignment]
        if predictor.is_factor or kind in wanted:
            continue
        # A column with no values has whatever type its reader guessed.
        is_known = f"NOT {table.is_missing(predictor.expression)}"
        if len(table.query(f"SELECT 1 AS n FROM {table.view} WHERE {is_known} LIMIT 1")):
            raise DataError(
                f"{predictor.name!r} holds {describe_kind(predictor.kind)} in the model, but "
                f"{describe_kind(kind)} in this data. Convert the column."
            )


def shared_clusters(sides: Sequence[Side], name: str) -> int | None:
    """How many clusters two sides have in common, or None if that cannot be told."""
    tables = [side.data for side in sides if isinstance(side.data, Warehouse)]
    frames = [side.data for side in sides if isinstance(side.data, pd.DataFrame)]
    labels = [cluster_labels(frame, name) for frame in frames]
    if not tables:
        return len(labels[0] & labels[1])
    if not frames:
        return tables[0].shared_values(tables[1], name)
    return tables[0].count_among(name, list(labels[0]))

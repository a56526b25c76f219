"""What kinds of outcome a table holds, so that it is inferred and checked as it is in memory.

A sample could miss the one negative exposure, or the only row with two claims. So the engine
sorts all rows into kinds that the checks cannot tell apart, and gives one example of each.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.reading import RefusedRows, checked_columns, numbers_in
from stattree.analysis.outcomes.recognition import Target, infer_outcome
from stattree.analysis.outcomes.summarised import may_be_cells
from stattree.data.formulas.formula import response_parts
from stattree.data.formulas.syntax import Call, Column, Expression, columns_of, deparse
from stattree.data.limits import MAX_LEVELS
from stattree.errors import DataError
from stattree.interop.warehouse import Warehouse
from stattree.stats.intervals import Floats

_LARGEST_TOLD_APART = 100
_ROWS_IN_MINIATURE = 1_000_000


@dataclass(frozen=True, eq=False)
class Survey:
    """An example of each kind of row, in the outcome's columns, and how many rows it stands for."""

    examples: pd.DataFrame
    counts: NDArray[np.int64]
    means: Mapping[str, Floats]
    """Each kind's mean number of trials, whose totals decide which class is the rarest."""

    def miniature(self) -> pd.DataFrame:
        """The examples in the table's own proportions."""
        scale = min(_ROWS_IN_MINIATURE / self.counts.sum(), 1)
        repeats = np.ceil(self.counts * scale).astype(np.int64)
        return self.examples.assign(**self.means).take(np.arange(len(repeats)).repeat(repeats))

    def check(self, outcome: Outcome) -> None:
        try:
            checked_columns(outcome, self.examples)
        except RefusedRows as refusal:
            count = self.counts[refusal.flagged].sum()
            raise DataError(f"{refusal.problem} in {count:,} row(s).{refusal.advice}") from None


def find_outcome(
    table: Warehouse, target: Target, weights: str | None
) -> tuple[Outcome, pd.DataFrame]:
    """The outcome, and the rows from which it was inferred."""
    roles, offsets = target.roles, target.offsets
    *others, value = response_parts(target.response)
    others += [Column(name) for offset in offsets for name in columns_of(offset)]
    others += [part for role, part in roles.items() if role != "cluster"]
    if table.value(value).kind == "numeric":
        others += [Call("-", (value, offset)) for offset in offsets if target.method != "poisson"]
    has_classes = target.event is not None or target.method == "class"
    found = _survey(
        table,
        value,
        others,
        roles.get("cluster"),
        has_classes=has_classes or (target.kind == "binary" and not others),
        class_weights=weights,
        trials=roles.get("trials"),
    )
    evidence = found.miniature()
    outcome = infer_outcome(evidence, target)
    found.check(outcome)
    is_counted = outcome.kind != "binary" and target.kind != "amount"
    if is_counted and may_be_cells(outcome, numbers_in(evidence, outcome.value, "outcome")):
        # Only the other columns tell summarised cells from records.
        outcome = infer_outcome(table.rows(table.query(f"SELECT * FROM {table.view}")), target)
    return outcome, evidence


def _survey(
    table: Warehouse,
    value: Expression,
    others: Iterable[Expression],
    cluster: Expression | None,
    *,
    has_classes: bool,
    class_weights: str | None = None,
    trials: Expression | None = None,
) -> Survey:
    """`others` are the numbers that go with the outcome's `value`, such as its exposure.

    `class_weights` names a column that must not seem constant within a class unless it is.
    """
    others = [*others, *([Column(class_weights)] if class_weights else [])]
    parts = [value, *others, *([cluster] if cluster else [])]
    names = list(table.kinds(*parts))
    outcome = table.value(value)
    fields = {f"c{place}": table.column(name) for place, name in enumerate(names)}
    examples = ", ".join(f"FIRST({field}) AS {field}" for field in fields)
    fields["v"] = table.text(outcome.sql) if outcome.has_levels else table.number(value)
    is_number = not outcome.has_levels
    whole = f"v = {table.round_function}(v)"
    size = f"SIGN(v) * ({_LARGEST_TOLD_APART} + ROUND(5 * LN(ABS(v))))"
    keys = ["v"]
    if is_number and not has_classes:
        small = f"{whole} AND ABS(v) <= {_LARGEST_TOLD_APART}"
        keys = [whole, f"CASE WHEN {small} THEN v WHEN ABS(v) > 1 THEN {size} ELSE SIGN(v) END"]
    means = {}
    for place, other in enumerate(dict.fromkeys(others)):
        x = f"x{place}"
        if other == trials and table.value(other).kind == "numeric":
            means[deparse(other)] = x
            examples += f", AVG({x}) AS {x}"
        fields[x] = table.number(other)
        keys += [f"SIGN({x})", f"{x} = {table.round_function}({x})", f"ABS({x}) > 1e75"]
        keys += [f"v > {x}"] * is_number
    if cluster:
        fields["lone"] = table.is_missing(cluster)
        keys.append("lone")
    if class_weights:
        fields["w"] = f"FLOOR(64 * {table.uniform([table.column(class_weights)], 0)})"
        keys.append("w")

    rows = ", ".join(f"{sql} AS {field}" for field, sql in fields.items())
    found = table.query(
        f"SELECT {examples}, COUNT(*) AS n FROM (SELECT {rows} FROM {table.view}) AS t "
        f"GROUP BY {', '.join(keys)} LIMIT {MAX_LEVELS + 1}"
    )
    if found.empty:
        raise DataError("The data has no rows.")
    if len(found) > MAX_LEVELS:
        raise DataError(f"The outcome {deparse(value)!r} has too many values to be classes.")
    counts = found.pop("n").to_numpy(np.int64)
    averages = {name: found.pop(x).to_numpy(float) for name, x in means.items()}
    return Survey(table.rows(found.set_axis(names, axis=1)), counts, averages)


def check_table(table: Warehouse, outcome: Outcome) -> pd.DataFrame:
    """Refuse what `read_rows` would refuse of a known outcome. Gives each kind of row."""
    roles = (outcome.exposure, outcome.expected, outcome.premium, outcome.weights, outcome.trials)
    others = [Column(name) for role in roles if role for name in columns_of(role)]
    value, has_classes = outcome.response or outcome.value, outcome.response is not None
    found = _survey(table, value, others, outcome.cluster, has_classes=has_classes)
    found.check(outcome)
    return found.examples

"""A seeded sample that depends on the rows' values, and never on their order or on threads.

Each distinct row gets a number u from a hash. Of its m copies, the sample takes the binomial
quantile at u, just as if each copy had been drawn alone. So equal rows fall on both sides.
"""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.reading import numbers_in
from stattree.data.formulas.syntax import Column, columns_of
from stattree.errors import DataError
from stattree.interop.warehouse import Warehouse

SAMPLE_ROWS = 1_000_000
_SAMPLE_CELLS = 20_000_000
# Counting the copies of every row takes memory, so a first try supposes at most this many.
_FEW_COPIES = 8
_MOST_TRIALS = 10**9  # NumPy's limit for a hypergeometric draw.


def default_share(table: Warehouse, width: int) -> float:
    """The share of a table that a search holds in memory, given the number of columns in use."""
    return min(min(SAMPLE_ROWS, _SAMPLE_CELLS / width) / max(table.size, 1), 1.0)


def draw_sample(
    table: Warehouse, names: Sequence[str], outcome: Outcome, share: float, seed: int
) -> pd.DataFrame:
    """A share of the rows, of whole clusters, or of the trials of grouped rows."""
    columns = ", ".join(map(table.column, names))
    if share == 1:
        return table.rows(table.query(f"SELECT {columns} FROM {table.view}"))
    if outcome.cluster:
        chance = table.uniform(list(map(table.column, columns_of(outcome.cluster))), seed)
        if outcome.is_cluster_found and isinstance(outcome.cluster, Column):
            alone = table.uniform(list(map(table.column, names)), seed)
            chance = f"IF({table.column(outcome.cluster.name)} IS NULL, {alone}, {chance})"
        sample = table.query(f"SELECT {columns} FROM {table.view} WHERE {chance} < {share:.17e}")
        order = pd.util.hash_pandas_object(sample, index=False).to_numpy().argsort()
        return table.rows(sample.take(order).reset_index(drop=True))
    if trials := _trials(outcome):
        return _draw_trials(table, names, outcome, trials, share, seed)
    rows, _, drawn = _draw(table, names, None, share, seed)
    return rows.take(np.arange(len(rows)).repeat(drawn)).reset_index(drop=True)


def _trials(outcome: Outcome) -> Column | None:
    """The column of trials, where a grouped row can be divided between the two sides."""
    is_plain = outcome.response is not None or isinstance(outcome.value, Column)
    is_plain &= all(isinstance(part, Column | None) for part in (outcome.base, outcome.exposure))
    if isinstance(outcome.trials, Column) and is_plain and not outcome.cluster:
        return outcome.trials
    return None


def _units(table: Warehouse, trials: Column | None) -> float:
    if trials is None:
        return table.size
    return float(table.query(f"SELECT SUM({table.number(trials)}) AS n FROM {table.view}").n.item())


def _draw(
    table: Warehouse, names: Sequence[str], trials: Column | None, share: float, seed: int
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The distinct rows that were drawn, the units that each has, and how many were drawn."""
    columns = list(map(table.column, names))
    fields = [f"c{place}" for place in range(len(names))]
    rows = ", ".join(f"{sql} AS {field}" for sql, field in zip(columns, fields, strict=True))
    rows += f", {table.uniform(columns, seed)} AS u, {table.number(trials) if trials else 1} AS m"
    expected = share * _units(table, trials)
    for cutoff in dict.fromkeys((min(_FEW_COPIES * share, 1.0), 1.0)):
        found = table.query(
            f"SELECT * FROM (SELECT {', '.join(fields)}, u, CAST(SUM(m) AS DOUBLE) AS units "
            f"FROM (SELECT {rows} FROM {table.view}) AS t WHERE u < {cutoff:.17e} "
            f"GROUP BY {', '.join(fields)}, u) AS g "
            f"WHERE u < 1 - POWER({1 - share:.17e}, units)"
        ).sort_values("u")
        chance, units = found.pop("u").to_numpy(), found.pop("units").to_numpy(np.int64)
        drawn = np.ones(len(found), np.int64)
        if (many := units > 1).any():
            from scipy.stats import binom

            drawn[many] = np.maximum(binom.isf(chance[many], units[many], share), 1)
        # A sample that falls short shows that rows with more copies were passed over.
        if drawn.sum() >= expected - 4 * math.sqrt(expected):
            break
    return table.rows(found.set_axis(list(names), axis=1)), units, drawn


def _draw_trials(
    table: Warehouse,
    names: Sequence[str],
    outcome: Outcome,
    trials: Column,
    share: float,
    seed: int,
) -> pd.DataFrame:
    rows, units, drawn = _draw(table, names, trials, share, seed)
    changes = {trials.name: drawn}
    for total in (outcome.base, outcome.exposure):
        if isinstance(total, Column):
            each = numbers_in(rows, total, "expected") / numbers_in(rows, trials, "trials")
            changes[total.name] = each * drawn
    if outcome.response is None:
        copies = units / numbers_in(rows, trials, "trials")
        events = numbers_in(rows, outcome.value, "outcome") * copies
        known = np.rint(np.nan_to_num(events)).astype(np.int64)
        if np.maximum(known, units - known).max(initial=0) >= _MOST_TRIALS:
            raise DataError(
                f"A row of {_MOST_TRIALS:,} trials or more cannot be divided in the engine. "
                "Read the grouped rows into memory."
            )
        random = np.random.default_rng(seed % 2**32)
        taken = random.hypergeometric(known, units - known, drawn)
        changes[outcome.name] = np.where(np.isnan(events), np.nan, taken)
    return rows.assign(**changes).reset_index(drop=True)

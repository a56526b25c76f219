"""The events at each exposure, which a baseline is fitted to."""

from stattree.analysis.outcomes.baselines import Durations
from stattree.analysis.outcomes.outcome import Outcome
from stattree.interop.warehouse import Warehouse

_MOST_TIMES = 1_000_000


def count_durations(table: Warehouse, outcome: Outcome) -> Durations:
    """In a large table, times that agree to five digits count as one."""
    assert outcome.exposure is not None
    weight = table.number(outcome.weights) if outcome.weights else "1e0"
    rows = f"{table.number(outcome.exposure)} AS t, {table.number(outcome.value)} AS v"
    key = "t" if table.size <= _MOST_TIMES else "FLOOR(5e4 * LN(t))"
    found = table.query(
        "SELECT MIN(t) AS t, SUM(w) AS w, SUM(w * v) AS wv, SUM(w * t) AS wt, SUM(w * w) AS ww "
        f"FROM (SELECT {rows}, {weight} AS w FROM {table.view}) AS r "
        f"WHERE t > 0 AND w > 0 AND v IS NOT NULL GROUP BY {key}"
    )
    return Durations.of(*found.to_numpy(float).T)

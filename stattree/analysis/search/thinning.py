"""A sample of bounded size on which to repeat a search, so that resampling stops growing with rows.

A scaled statistic has nearly the same largest value on noise in a sample as in the whole, so long
as the smallest leaf is the same share of the rows and still expects some events.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.outcomes.rows import Rows
from stattree.analysis.outcomes.sums import Places
from stattree.stats.intervals import Floats

_FEWEST_CLUSTERS = 500


def canonical_order(columns: Iterable[NDArray[Any]], rows: Rows) -> Places:
    """A random-looking order that depends only on what the rows hold, with clusters together.

    So sorting or grouping the rows, or changing the outcome's units, changes no p-value.
    """
    key = np.zeros(len(rows), np.uint64)
    numbers = (part for part in (rows.value, rows.base, rows.weights) if part is not None)
    for column in (*columns, *((x / (np.abs(x).max() or 1)).astype(np.float32) for x in numbers)):
        key *= np.uint64(1_000_003)
        key += column.astype(np.uint64) if column.dtype.kind == "u" else pd.util.hash_array(column)
    key = pd.util.hash_array(key)
    if rows.cluster is None:
        return key.argsort()
    totals = np.zeros(rows.cluster.max() + 1, np.uint64)
    np.add.at(totals, rows.cluster, key)
    return np.lexsort((key, rows.cluster, totals[rows.cluster]))


def thin(rows: Rows, most_events: int, most_others: int) -> tuple[Rows, Places]:
    """About that many rows whose outcome is not 0, and that many others, and their positions.

    `rows` are in canonical order. The sample has no repeats, and its clusters count from 0.
    """
    counts, is_event = rows.or_ones(rows.repeats), rows.value != 0
    if rows.cluster is not None:
        unit = np.cumsum(np.diff(rows.cluster, prepend=rows.cluster[0]) != 0)
        events, sizes = np.bincount(unit, counts * is_event), np.bincount(unit, counts)
        is_kept = np.zeros(len(sizes))
        for members, wanted in (
            (events > 0, most_events / max(events.sum(), 1)),
            (events == 0, most_others / max(sizes[events == 0].sum(), 1)),
        ):
            share = max(wanted, _FEWEST_CLUSTERS / len(sizes))
            is_kept[members] = _systematic(np.ones(members.sum()), share)
        counts = counts * is_kept[unit]
        # Rows are thinned within clusters only where those are few and large.
        most_events, most_others = 2 * most_events, 2 * most_others
    drawn = np.zeros(len(rows), np.intp)
    for members, most in ((is_event, most_events), (~is_event, most_others)):
        drawn[members] = _systematic(own := counts[members], most / max(own.sum(), 1))
    positions = np.arange(len(rows)).repeat(drawn)
    sample = replace(rows.take(positions), repeats=None)
    if sample.cluster is not None:
        sample = replace(sample, cluster=pd.factorize(sample.cluster)[0])
    return sample, positions


def _systematic(counts: Floats, share: float) -> Floats:
    """How many of each row's cases are among those taken at even steps."""
    return np.asarray(np.diff(np.floor(counts.cumsum() * min(share, 1) + 0.5), prepend=0))

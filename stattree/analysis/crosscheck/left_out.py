"""The rows that a model was not fitted on: whether they are a random sample, and how it does."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from stattree.analysis.crosscheck.filters import FilterColumn, filter_columns
from stattree.analysis.crosscheck.findings import Findings, Places
from stattree.analysis.crosscheck.matching import RowMatcher
from stattree.analysis.crosscheck.rows import ModelRows, prepare, source_of
from stattree.analysis.segments.api import node_tests
from stattree.data.vectors import Vector
from stattree.errors import StattreeError
from stattree.messages import listed, say, say_count
from stattree.tree.model import Tree
from stattree.tree.residuals import poisson_deviance

_FEWEST_ROWS, _MOST_BINS, _LEAST_EXPECTED = 20, 10, 5
# One random split in a thousand is called something else.
_LEVEL = 0.001


def examine_left_out(
    found: Findings, matcher: RowMatcher, rows: ModelRows, weights: Any, alpha: float
) -> None:
    data = matcher.data
    left = np.setdiff1d(np.flatnonzero(matcher.is_usable), rows.positions)
    if not len(left):
        return
    if len(left) < _FEWEST_ROWS:
        text = say_count(
            "{count:,} row was left out (row {rows}), which is too few to test the tree on.",
            "{count:,} rows were left out (rows {rows}), which is too few to test the tree on.",
            len(left),
            rows=listed(left + 1),
        )
        found.notes.append(text)
        return
    odd, is_in_a_run = _differences(data, matcher.where, np.unique(rows.positions), left)
    found.left_out_is_random = not (odd or is_in_a_run)
    if odd:
        text = say(
            "The {count:,} rows that were left out are no random sample: they differ from the "
            "fitted rows in {names}.",
            count=len(left),
            names=listed(odd, 4),
        )
    elif is_in_a_run:
        text = say(
            "The {count:,} rows that were left out are no random sample: they lie together in the "
            "file, though they resemble the fitted rows.",
            count=len(left),
        )
    else:
        text = say(
            "The {count:,} rows that were left out look like a random sample.", count=len(left)
        )
    found.notes.append(text)
    try:
        _test(found, matcher, rows, _holdout(matcher, left, rows.positions), weights, alpha)
    except StattreeError as error:
        found.notes.append(say("The tree was not tested on them. {reason}", reason=str(error)))


def _holdout(matcher: RowMatcher, left: Places, fitted: Places) -> Places:
    """Rows that down-sampling dropped are all of one class, and still helped to tune the tree."""
    source = source_of(matcher.tree)
    if source.is_resampled and source.data is not None and source.data.index.dtype.kind == "i":
        given = source.data.index.to_numpy() - 1
        left = np.setdiff1d(left, given) if np.isin(fitted, given).all() else left
    if matcher.tree.method == "class":
        left = left[(matcher.y[left] >= 0) & (matcher.y[left] < matcher.tree.n_classes)]
    if len(left) < _FEWEST_ROWS or not np.ptp(matcher.y[left]):
        raise StattreeError(say("Too few of them are new to it and vary in their outcome."))
    return left


def _differences(
    data: pd.DataFrame, where: NDArray[Any], fitted: Places, left: Places
) -> tuple[list[str], bool]:
    """The columns in which the two sets differ, and whether they differ in their places."""
    both = np.concatenate([fitted, left])
    leaves = FilterColumn(say("the tree's leaves"), Vector("factor", where, ()))
    order = FilterColumn("", Vector("numeric", np.arange(len(data), dtype=float)))
    columns = [*filter_columns(data), leaves, order]
    p_values = {c.name: _p_value(c, both, len(fitted)) * len(columns) for c in columns}
    odd = sorted((name for name, p in p_values.items() if p < _LEVEL), key=p_values.__getitem__)
    return [name for name in odd if name], "" in odd


def _p_value(column: FilterColumn, both: Places, fitted: int) -> float:
    """Pearson's test of two samples, on bins that are large enough for it."""
    ranks, share = column.ranked[0][both], min(fitted, len(both) - fitted) / len(both)
    if not column.vector.has_levels and ranks.max() >= _MOST_BINS:
        bins = int(np.clip(share * len(both) / (2 * _LEAST_EXPECTED), 2, _MOST_BINS))
        edges = np.quantile(ranks[ranks >= 0], np.linspace(0, 1, bins + 1)[1:-1])
        ranks = np.where(ranks < 0, -1, np.searchsorted(edges, ranks))
    codes = ranks + 2
    codes[np.bincount(codes)[codes] * share < _LEAST_EXPECTED] = 0
    sizes = np.bincount(codes)
    seen = np.bincount(codes[:fitted], minlength=len(sizes))
    is_kept = sizes * share >= _LEAST_EXPECTED
    sizes, seen = sizes[is_kept], seen[is_kept]
    if len(sizes) < 2 or not 0 < (rate := seen.sum() / sizes.sum()) < 1:
        return 1.0
    statistic = ((seen - rate * sizes) ** 2 / (sizes * rate * (1 - rate))).sum()
    return float(special.chdtrc(len(sizes) - 1, statistic))


def _test(
    found: Findings, matcher: RowMatcher, rows: ModelRows, left: Places, weights: Any, alpha: float
) -> None:
    tree, data = matcher.tree, matcher.data
    role = weights if isinstance(weights, str) else None
    if len(tree.nodes) > 1:
        training = data.iloc[np.unique(rows.positions)]
        tests = node_tests(tree, training, holdout=data.iloc[left], weights=role, alpha=alpha)
        leaves = tests.table[tests.table["leaf"]]
        text = say(
            "On a holdout of {rows:,} rows, the difference from the rest holds for {count:,} of "
            "the {leaves:,} leaves.",
            rows=len(left),
            count=int(leaves["significant"].sum()),
            leaves=len(leaves),
        )
        found.holdout = tests
        found.notes += [text, *tests.warnings]
    if tree.method != "exp" and (ratio := _relative_error(tree, matcher, rows, left, role)):
        found.notes.append(
            say("The tree's error on them is {ratio:.3f} of its root's.", ratio=ratio)
        )


def _relative_error(
    tree: Tree, matcher: RowMatcher, fitted: ModelRows, left: Places, weights: str | None
) -> float | None:
    held = prepare(tree, matcher.data, weights, left)
    if held.problem is None or fitted.problem is None:
        return None
    y, objective = held.problem.y, fitted.problem.outcome
    values = np.array([node.value for node in tree.nodes])

    def error(predicted: NDArray[Any]) -> float:
        if tree.method == "class":
            losses = objective.priors[y] * objective.loss[y, predicted.astype(int) - 1]
        elif tree.method == "anova":
            losses = (y - predicted) ** 2
        else:
            losses = poisson_deviance(y[:, 1], predicted * y[:, 0])
        return float(np.average(losses, weights=held.frame.weights))

    root = error(np.full(len(y), values[0]))
    return error(values[matcher.where[held.positions]]) / root if root else None

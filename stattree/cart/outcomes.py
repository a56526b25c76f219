"""A response laid out for the engine, with the criterion that scores it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stattree.cart.kernels import layout
from stattree.cart.kernels.layout import N_SUMS, Floats, Objective
from stattree.tree.settings import Parms

Column = NDArray[Any]
_DEFAULTS = Parms()


def class_outcome(
    codes: Column,
    n_classes: int,
    weights: Column | None = None,
    parms: Parms = _DEFAULTS,
    repeats: Column | None = None,
) -> Objective:
    """Classes coded from 0. A row counts as `repeats` rows, each of its weight."""
    rows = _rows(codes, None, weights, repeats)
    row_weights = weights_of(rows)
    if row_weights is None and n_classes == 2:
        n_second = np.count_nonzero(codes != 0)
        totals = np.array([len(codes) - n_second, n_second], float)
    else:
        totals = np.bincount(np.asarray(codes, np.intp), row_weights, n_classes).astype(float)
    # Ties hang on last bits, so each sum here is made as R makes it: in order, or in long doubles.
    observed = default = totals / totals.sum()
    if weights is not None and row_weights is not None:
        observed = totals / row_weights.cumsum()[-1]
        long_totals = np.zeros(n_classes, np.longdouble)
        np.add.at(long_totals, np.asarray(codes, np.intp), row_weights.astype(np.longdouble))
        rounded = long_totals.astype(np.float64)
        default = rounded / float(rounded.sum(dtype=np.longdouble))
    priors = default if parms.prior is None else np.array(parms.prior)
    loss = 1 - np.eye(n_classes) if parms.loss is None else np.array(parms.loss, float)
    stakes, divisor = priors[:, None] * loss, np.where(observed > 0, observed, np.inf)
    ratios, masses = priors / divisor, stakes.cumsum(1)[:, -1] / (stakes.cumsum()[-1] * divisor)
    is_whole = _is_whole(row_weights)
    has_whole_masses = is_whole and bool((masses[observed > 0] == 1).all())
    criterion = layout.GINI if parms.split == "gini" else layout.INFORMATION
    width = ((n_classes + 1) // N_SUMS + 1) * N_SUMS
    return Objective(criterion, width, rows, ratios, masses, loss, 0.0, has_whole_masses, is_whole)


def anova_outcome(
    y: Column, weights: Column | None = None, repeats: Column | None = None
) -> Objective:
    return _without_classes(layout.ANOVA, _rows(y, None, weights, repeats), 0.0)


def poisson_outcome(
    time: Column,
    events: Column,
    weights: Column | None = None,
    parms: Parms = _DEFAULTS,
    repeats: Column | None = None,
) -> Objective:
    shrinkage = 1 / parms.shrink**2 if parms.shrink > 0 else 0.0
    return _without_classes(layout.POISSON, _rows(time, events, weights, repeats), shrinkage)


def repeated(objective: Objective, counts: Column) -> Objective:
    """The same response with each row counted `counts` times in all, as in a bootstrap sample."""
    rows = objective.rows
    events = rows[:, layout.EVENTS] if rows.shape[1] > layout.EVENTS else None
    weights = weights_of(rows)
    if weights is not None:
        weights = weights / rows[:, layout.REPEATS]
    rows = _rows(rows[:, layout.Y], events, weights, counts)
    is_whole = _is_whole(weights_of(rows))
    has_whole_masses = objective.has_whole_masses and is_whole
    return objective._replace(
        rows=rows, has_whole_masses=has_whole_masses, has_whole_weights=is_whole
    )


def weights_of(rows: Floats) -> Floats | None:
    """The weights in an objective's `rows`, or None where all are 1."""
    return rows[:, layout.WEIGHT] if rows.shape[1] > layout.WEIGHT else None


def _is_whole(weights: Floats | None) -> bool:
    return weights is None or bool((weights == np.rint(weights)).all() and weights.sum() < 2**53)


def _without_classes(criterion: int, rows: Floats, shrinkage: float) -> Objective:
    nothing, no_loss, is_whole = np.empty(0), np.empty((0, 0)), _is_whole(weights_of(rows))
    return Objective(criterion, N_SUMS, rows, nothing, nothing, no_loss, shrinkage, False, is_whole)


def _rows(
    y: Column, events: Column | None, weights: Column | None, repeats: Column | None
) -> Floats:
    is_plain = weights is None and repeats is None
    rows = np.empty((len(y), 1 + (events is not None) if is_plain else 4))
    rows[:, layout.Y] = y
    if rows.shape[1] > layout.EVENTS:
        rows[:, layout.EVENTS] = 0 if events is None else events
    if not is_plain:
        counts = 1 if repeats is None else repeats
        rows[:, layout.REPEATS] = counts
        rows[:, layout.WEIGHT] = counts if weights is None else weights * counts
    return rows

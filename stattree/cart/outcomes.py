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
    rows = _rows(codes, 0.0, weights, repeats)
    totals = np.bincount(np.asarray(codes, np.intp), rows[:, layout.WEIGHT], n_classes)
    # Ties hang on last bits, so each sum here is made as R makes it: in order, or in long doubles.
    observed = default = totals / totals.sum()
    if weights is not None:
        observed = totals / rows[:, layout.WEIGHT].cumsum()[-1]
        long_totals = np.zeros(n_classes, np.longdouble)
        np.add.at(long_totals, codes, rows[:, layout.WEIGHT].astype(np.longdouble))
        rounded = long_totals.astype(np.float64)
        default = rounded / float(rounded.sum(dtype=np.longdouble))
    priors = default if parms.prior is None else np.array(parms.prior)
    loss = 1 - np.eye(n_classes) if parms.loss is None else np.array(parms.loss, float)
    stakes, divisor = priors[:, None] * loss, np.where(observed > 0, observed, np.inf)
    ratios, masses = priors / divisor, stakes.cumsum(1)[:, -1] / (stakes.cumsum()[-1] * divisor)
    is_whole = (masses[observed > 0] == 1).all() and (weights is None or (weights % 1 == 0).all())
    criterion = layout.GINI if parms.split == "gini" else layout.INFORMATION
    width = ((n_classes + 1) // N_SUMS + 1) * N_SUMS
    return Objective(criterion, width, rows, ratios, masses, loss, 0.0, bool(is_whole))


def anova_outcome(
    y: Column, weights: Column | None = None, repeats: Column | None = None
) -> Objective:
    return _without_classes(layout.ANOVA, _rows(y, 0.0, weights, repeats), 0.0)


def poisson_outcome(
    time: Column,
    events: Column,
    weights: Column | None = None,
    parms: Parms = _DEFAULTS,
    repeats: Column | None = None,
) -> Objective:
    shrinkage = 1 / parms.shrink**2 if parms.shrink > 0 else 0.0
    return _without_classes(layout.POISSON, _rows(time, events, weights, repeats), shrinkage)


def _without_classes(criterion: int, rows: Floats, shrinkage: float) -> Objective:
    nothing = np.empty(0)
    return Objective(criterion, N_SUMS, rows, nothing, nothing, np.empty((0, 0)), shrinkage, False)


def _rows(
    y: Column, events: Column | float, weights: Column | None, repeats: Column | None
) -> Floats:
    rows = np.empty((len(y), 4))
    rows[:, layout.REPEATS] = 1 if repeats is None else repeats
    rows[:, layout.WEIGHT] = (1 if weights is None else weights) * (
        1 if repeats is None else repeats
    )
    rows[:, layout.Y] = y
    rows[:, layout.EVENTS] = events
    return rows

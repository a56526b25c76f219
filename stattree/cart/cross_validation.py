"""The cp table, and the cross-validation that fills it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stattree.cart.folds import Folds
from stattree.cart.grower import Grower, Grown
from stattree.cart.kernels import totals
from stattree.cart.kernels.layout import Floats, Objective, Records
from stattree.cart.outcomes import weights_of


def cp_columns(grown: Grown, cp: float) -> Floats:
    """CP, nsplit and rel error, with a row for each tree that pruning can give."""
    nodes = grown.nodes
    risk = nodes["risk"]
    inner = nodes[nodes["left"] >= 0]
    if not len(inner):
        return np.array([[nodes["complexity"][0] / risk[0], 0, risk[0] / risk[0]]])
    inner = inner[np.argsort(-inner["complexity"], kind="stable")]
    saved = inner["risk"] - risk[inner["left"]] - risk[inner["left"] + 1]
    firsts = np.flatnonzero(np.diff(inner["complexity"], prepend=np.inf, append=-np.inf))
    # Summed from the leaves up, since what is left may be tiny beside the root's risk.
    left_over = np.append(saved[::-1].cumsum()[::-1], 0.0) + risk[nodes["left"] < 0].sum()
    left_over[0] = risk[0]
    complexities = np.append(inner["complexity"][firsts[:-1]] * (1 / risk[0]), cp)
    return np.column_stack((complexities, firsts, left_over[firsts] / risk[0]))


def typical_cps(cps: Floats, first: float) -> Floats:
    """The cp that stands for each row of the table: the geometric mean of its range."""
    with np.errstate(invalid="ignore"):
        return np.append(first, np.sqrt(cps[:-1] * cps[1:]))


def root_risk(grower: Grower, outcome: Objective) -> float:
    unsplit = Grower(grower.design, replace(grower.control, maxdepth=0)).grow(outcome)
    return float(unsplit.nodes["risk"][0])


def grow_fold(
    grower: Grower, outcome: Objective, folds: Folds, fold: int, root_risk: float
) -> tuple[Grown, float]:
    """The tree without one fold, and the risk that its complexities are measured against."""
    is_held = folds == fold
    held, rows = np.flatnonzero(is_held), np.arange(len(folds), dtype=np.uint32)[~is_held]
    if (weights := weights_of(outcome.rows)) is None:
        scale = root_risk * (len(rows) / len(folds))
    else:
        scale = root_risk * (weights.sum(where=~is_held) / weights.sum())
    return grower.grow(outcome, rows, held=held, risk_scale=scale), scale


def held_losses(grown: Grown, outcome: Objective, uses_roots: bool) -> Floats:
    sums = np.zeros((len(grown.nodes), 2, 4))
    totals.sum_held_losses(grown.nodes, grown.held, outcome, uses_roots, sums)
    return sums


def error_columns(
    fold_losses: Sequence[tuple[Records, Floats, float]],
    cps: Floats,
    outcome: Objective,
    risk: float,
) -> Floats:
    """xerror and xstd as R has them, then both again with the loss matrix the right way round."""
    # A negative cp has no geometric mean, and R then stays at the row above.
    thresholds = np.fmin.accumulate(typical_cps(cps, 10 * cps[0]))
    sums, weights = np.zeros((len(cps), 4)), weights_of(outcome.rows)
    weight = len(outcome.rows) if weights is None else weights.sum()
    for nodes, losses, scale in fold_losses:
        totals.spread_losses(nodes, losses, thresholds * scale, sums)
    with np.errstate(invalid="ignore"):
        sums[:, 1::2] = np.sqrt(np.maximum(sums[:, 1::2] - sums[:, ::2] ** 2 / weight, 0))
    return sums / risk


def held_values(grown: Grown, thresholds: Floats) -> Floats:
    """For each held-out row and threshold, the value of the node at which the row stops."""
    nodes = grown.nodes
    stops = np.zeros((len(nodes), len(thresholds)), np.intp)
    for index, parent in enumerate(nodes["parent"][1:].tolist(), 1):
        stops[index] = np.where(nodes["complexity"][parent] > thresholds, index, stops[parent])
    values: Floats = nodes["value"][stops][grown.final_nodes(held=True)]
    return values

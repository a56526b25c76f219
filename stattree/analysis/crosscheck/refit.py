"""The model grown again from its stored settings, and compared with it node by node."""

from dataclasses import dataclass, field, replace

import numpy as np

from stattree.analysis.crosscheck.edits import places_within
from stattree.analysis.crosscheck.findings import Places
from stattree.analysis.crosscheck.recount import Recount, Recounter, close
from stattree.cart.fit import fit_frame
from stattree.tree.model import Tree
from stattree.tree.nodes import LEFT, RIGHT, Node, Split, lineage
from stattree.tree.pruning import CpRows, shorten
from stattree.tree.settings import Parms

_TIE = 1e-10
# Stands for the unknown cost of a predictor that never made any of the model's lists.
_PROHIBITIVE = 1e12


@dataclass
class Refitted:
    refit: Tree
    pruned: list[int] = field(default_factory=list)
    """Leaves of the model that were split before someone pruned them."""
    ties: list[int] = field(default_factory=list)
    overlooked: list[int] = field(default_factory=list)
    """Nodes where R's rounding hid a better split. They are excused as ties are."""
    wrong: list[int] = field(default_factory=list)


def grow_again(counter: Recounter, costs: dict[int, float], seed: int | None) -> Tree:
    tree, frame = counter.tree, counter.frame
    folds = tree.training.folds if tree.training else None
    if folds is not None and len(folds) != len(frame.kept):
        folds = None
    is_wanted = seed is not None or folds is not None or tree.parms.has_asymmetric_loss
    size = len(tree.predictors)
    return fit_frame(
        frame,
        method=tree.method,
        parms=tree.parms,
        cost=[costs.get(place, _PROHIBITIVE) for place in range(size)] if costs else tree.cost,
        control=tree.control if is_wanted else replace(tree.control, xval=0),
        folds=folds,
        seed=seed,
    )


def compare(counter: Recounter, recount: Recount, refit: Tree) -> Refitted:
    tree, found = counter.tree, Refitted(refit)
    pending = [1]
    while pending:
        number = pending.pop()
        node, again = tree.by_number[number], refit.by_number[number]
        children = [2 * number + 1, 2 * number]
        if node.is_leaf:
            # Pruning leaves a node's complexity as it was, which is above the fit's cp.
            if again.primary and node.complexity > tree.control.cp + _TIE:
                found.pruned.append(number)
            elif again.primary:
                is_edge = again.complexity <= tree.control.cp + _TIE
                (found.ties if is_edge and recount.agrees else found.wrong).append(number)
        elif _is_same(node.primary, again.primary) and all(
            tree.by_number[child].n == refit.by_number[child].n for child in children
        ):
            pending += children
            if not _has_same_scores(node, again, tree.method == "anova"):
                rows = _rows_in(tree, recount, number)
                if recount.agrees and any(
                    _may_be_overlooked(counter, split, rows) for split in again.competitors
                ):
                    found.overlooked.append(number)
                    found.ties.append(number)
                else:
                    found.wrong.append(number)
            elif not all(map(_is_same, node.surrogates, again.surrogates)):
                (found.ties if recount.agrees else found.wrong).append(number)
        elif recount.agrees and _is_best_throughout(counter, recount, found, number):
            found.ties.append(number)
        else:
            found.wrong.append(number)
    return found


def _is_same(first: Split | None, second: Split | None) -> bool:
    return (
        first is not None
        and second is not None
        and (first.variable, first.sides) == (second.variable, second.sides)
        and (
            first.sides is not None
            or (first.below == second.below and close(first.cut, second.cut, 1e-3))
        )
    )


def _has_same_scores(node: Node, again: Node, is_relative: bool) -> bool:
    """Ties may reorder the competitors and surrogates, but cannot change their scores."""
    noise = 1.0 if is_relative else node.weight + node.risk

    def scores(splits: tuple[Split, ...]) -> list[float]:
        return [split.improve for split in splits if split.improve > 1e-9 * noise]

    return close(scores(node.competitors), scores(again.competitors), noise) and close(
        [split.improve for split in node.surrogates], [split.improve for split in again.surrogates]
    )


def _rows_in(tree: Tree, recount: Recount, number: int) -> Places:
    return np.flatnonzero(np.isin(recount.where, places_within(tree, number)))


def _is_best_throughout(counter: Recounter, recount: Recount, found: Refitted, top: int) -> bool:
    """The proof of a tie: at and below `top`, no split of the data beats the model's own."""
    tree, refit = counter.tree, found.refit
    costs = refit.cost or [1.0] * len(refit.predictors)
    for node in tree.nodes:
        if node.primary is None or top not in lineage(node.number):
            continue
        rows = _rows_in(tree, recount, node.number)
        best = _best_split(counter, refit, rows)
        if best is None or node.complexity < tree.control.cp - _TIE:
            return False
        own, rival = (counter.gain(s, rows) / costs[s.variable] for s in (node.primary, best))
        if abs(own - rival) > _TIE * max(abs(rival), 1e-3):
            if not _may_be_overlooked(counter, best, rows):
                return False
            found.overlooked.append(node.number)
    return True


def _may_be_overlooked(counter: Recounter, split: Split, rows: Places) -> bool:
    """With information and fractional weights, R can miss a split whose side lacks a class.

    The side's weight of that class should be 0, and rounding decides whether R can score it.
    """
    if counter.tree.parms.split != "information" or counter.problem.outcome.has_whole_masses:
        return False
    rows = rows[counter.weights[rows] > 0]
    sides = counter.sides(split, rows)
    return set(counter.y[rows[sides == LEFT]]) != set(counter.y[rows[sides == RIGHT]])


def _best_split(counter: Recounter, refit: Tree, rows: Places) -> Split | None:
    y, weights, method = counter.y[rows], counter.weights[rows], refit.method
    frame = counter.frame.take(rows)
    response = frame.response
    if method == "class":
        # Priors and losses act on the choice of a split only through these masses.
        weights = weights * counter.problem.outcome.masses[y]
    else:
        response = replace(response, values=y, kind="numeric" if method == "anova" else "matrix")
    stump = fit_frame(
        replace(frame, response=response, weights=weights, offset=None),
        method="poisson" if method == "exp" else method,
        parms=Parms(split=refit.parms.split),
        cost=refit.cost,
        control=replace(refit.control, maxdepth=1, cp=-1e6, xval=0, maxsurrogate=0),
    )
    return stump.nodes[0].primary


def same_cp_table(stored: CpRows, again: CpRows, columns: slice) -> bool:
    """Whether the tables agree, as they are or after the pruning that the last row shows."""

    def distinct(rows: CpRows) -> list[tuple[float, ...]]:
        # Complexities that differ in the last bit give R extra rows.
        return [
            row[columns]
            for place, row in enumerate(rows)
            if not (place and close(row[0], rows[place - 1][0], 1.0))
        ]

    last = stored[-1][0]
    pruned = shorten(again, last + abs(last) * _TIE)
    return any(close(distinct(stored), distinct(rows), 1.0) for rows in (again, pruned))

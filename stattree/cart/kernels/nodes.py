"""Adding nodes to a tree, each with its rows, sums, value and risk."""

import math
from typing import Any

import numpy as np

from stattree.cart.kernels.compiler import inlined, int64, kernel
from stattree.cart.kernels.criteria import risk_of_value, value_and_risk
from stattree.cart.kernels.division import partition
from stattree.cart.kernels.layout import ANOVA, POISSON, Floats, Limits, Objective, Output, Routing
from stattree.cart.kernels.summing import sum_rows, summand_of
from stattree.cart.kernels.ties import MOST_ROWS

# A difference of sums carries the root's rounding, so it is trusted only above this share of it.
_LEAST_SHARE = 1e-3


@inlined
def has_exact_sums(objective: Objective) -> bool:
    """Whether no order of adding can change a node's value or risk."""
    return objective.has_whole_weights and len(objective.masses) > 0


@inlined
def _lay_out(node: Any, start: int, stop: int, held_start: int, held_stop: int) -> None:
    node.left = node.slot = -1
    node.start, node.own_start, node.stop = start, start, stop
    node.held_start, node.held_own_start, node.held_stop = held_start, held_start, held_stop
    node.n_competing = node.n_surrogates = node.subtree_splits = 0


@kernel
def _set_risk(node: Any, criterion: int, weight: float, value: float, risk: float) -> None:
    node.value = node.centre = value
    node.risk = node.subtree_risk = node.complexity_bound = node.anchor_risk = risk
    if criterion == ANOVA and risk > 0:
        # A round centre keeps the sums of whole amounts exact.
        step = math.exp2(np.floor(math.log2(risk / weight) / 2) - 3)
        node.centre = np.rint(value / step) * step


@kernel
def _sum_node(index: int, objective: Objective, routing: Routing, output: Output) -> None:
    node, sums = output.nodes[index], output.node_sums[index]
    rows = routing.order[node.start : node.stop]
    node.n = sum_rows(sums, summand_of(objective, routing.side, 0.0), rows)
    value, risk = value_and_risk(objective, sums, rows, output.node_sums[0])
    _set_risk(node, objective.criterion, sums[1], value, risk)


@inlined
def _is_precise(criterion: int, sums: Floats, risk: float, root: Any, root_sums: Floats) -> bool:
    size = 2 if criterion == POISSON else 1
    # Amounts that lie far from 0 lose digits to their squares.
    least_risk = _LEAST_SHARE * max(root.risk, _LEAST_SHARE * root_sums[3])
    return bool(sums[size] > _LEAST_SHARE * root_sums[size] and risk > least_risk)


@inlined
def _subtract_sibling(
    index: int, sibling_index: int, objective: Objective, routing: Routing, output: Output
) -> bool:
    """Describe a node from its parent and its sibling. False if that would lose precision."""
    nodes, criterion = output.nodes, objective.criterion
    node, sibling, parent = nodes[index], nodes[sibling_index], nodes[nodes[index].parent]
    sums, root_sums = output.node_sums[index], output.node_sums[0]
    whole, part = output.node_sums[node.parent], output.node_sums[sibling_index]
    node.n = parent.n - sibling.n
    for column in range(len(sums)):
        sums[column] = whole[column] - part[column]
    value, risk = value_and_risk(objective, sums, routing.order[:0], root_sums)
    if len(objective.masses) == 0:
        risk = parent.risk - risk_of_value(criterion, whole, parent.value, parent.value)
        risk -= sibling.risk - risk_of_value(criterion, part, sibling.value, parent.value)
        risk += risk_of_value(criterion, sums, value, parent.value)
    _set_risk(node, criterion, sums[1], value, risk)
    return has_exact_sums(objective) or _is_precise(criterion, sums, risk, nodes[0], root_sums)


@inlined
def add_root(objective: Objective, routing: Routing, output: Output) -> None:
    root, start = output.nodes[0], int64(0)
    root.parent, root.depth, root.number = -1, 0, 1
    _lay_out(root, start, len(routing.order), start, len(routing.held))
    _sum_node(start, objective, routing, output)
    output.used[0] = 1


@kernel
def add_children(
    parent: int, objective: Objective, limits: Limits, routing: Routing, output: Output
) -> None:
    """Divide a node's rows as `routing.side` says."""
    node, side, spare = output.nodes[parent], routing.side, routing.spare
    sizes = partition(routing.order[node.start : node.stop], side, spare)
    held_sizes = partition(routing.held[node.held_start : node.held_stop], side, spare)
    node.left = output.used[0]
    output.used[0] += 2
    for turn in range(2):
        child = output.nodes[node.left + turn]
        child.parent, child.depth, child.number = parent, node.depth + 1, 2 * node.number + turn
        start, held_start = node.own_start, node.held_own_start
        node.own_start, node.held_own_start = start + sizes[turn], held_start + held_sizes[turn]
        _lay_out(child, start, node.own_start, held_start, node.held_own_start)

    small, large = node.left + (sizes[1] < sizes[0]), node.left + (sizes[1] >= sizes[0])
    _sum_node(small, objective, routing, output)
    # The last digits of a risk matter in a tree that is shown, or small enough to round as in R.
    needs_digits = limits.keeps_splits or (limits.rounds_as_r and len(routing.order) <= MOST_ROWS)
    may_subtract = node.own_start == node.stop and (has_exact_sums(objective) or not needs_digits)
    if not (may_subtract and _subtract_sibling(large, small, objective, routing, output)):
        _sum_node(large, objective, routing, output)

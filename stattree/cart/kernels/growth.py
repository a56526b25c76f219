"""The one growing routine: depth first, left first, pruning on the way back as rpart does."""

import math
from typing import Any

import numpy as np

from stattree.cart.kernels import ties
from stattree.cart.kernels.compiler import entry, inlined, int64, kernel
from stattree.cart.kernels.cuts import ROW_MASK
from stattree.cart.kernels.division import choose_sides
from stattree.cart.kernels.instructions import is_set, load_vector
from stattree.cart.kernels.layout import (
    ANOVA,
    EVENTS,
    N_SUMS,
    POISSON,
    Design,
    Floats,
    Limits,
    Objective,
    Output,
    Records,
    Routing,
    Scratch,
    Y,
)
from stattree.cart.kernels.nodes import add_children, add_root, has_exact_sums
from stattree.cart.kernels.references import by_reference
from stattree.cart.kernels.summing import add_to_histogram, clear, summand_of
from stattree.tree.nodes import LEFT, NOWHERE

# A histogram that is got by subtraction carries the rounding of the ancestor that was last summed
# afresh. It is trusted until the risk has fallen to this share of that ancestor's.
_TRUSTED_SHARE = 1e-5


@inlined
def _may_split(node: Any, limits: Limits, alpha: float) -> bool:
    is_large = node.n >= max(limits.minsplit, 2 * limits.minbucket)
    return bool(
        is_large and node.depth < limits.maxdepth and min(node.risk, node.complexity_bound) > alpha
    )


@inlined
def _free_slot(taken: int) -> int:
    """The first histogram that is not in use. `taken` has a bit for each one that is."""
    slot = 0
    while (taken >> slot) & 1:
        slot += 1
    return slot


@kernel
def _sum_afresh(
    node: Any, design: Design, objective: Objective, routing: Routing, histogram: Floats
) -> None:
    clear(histogram)
    summand = summand_of(objective, routing.side, node.centre)
    add_to_histogram(histogram, summand, design, routing.order[node.start : node.stop])


@kernel
def _sum_events(
    design: Design, objective: Objective, routing: Routing, fixed: Floats, histogram: Floats
) -> bool:
    """The root's histogram, about a centre of 0, from `fixed` and the rows whose outcome is not 0.

    Returns False, having summed nothing, if those are most of the rows.
    """
    data, events, count = objective.rows, routing.spare, 0
    column = EVENTS if objective.criterion == POISSON else Y
    for row in range(len(data)):
        events[np.uint64(count)] = row
        count += data[row, column] != 0
    if 2 * count > len(data):
        return False
    clear(histogram)
    add_to_histogram(histogram, summand_of(objective, routing.side, 0.0), design, events[:count])
    masses, is_rate = objective.masses, objective.criterion == POISSON
    for at in range(0, len(histogram), N_SUMS):
        n, weight, time, _ = load_vector(fixed, at)
        _, _, second, third = load_vector(histogram, at)
        if len(masses) > 0:
            weight -= second
            third += masses[0] * weight
        histogram[at], histogram[at + 1] = n, weight
        histogram[at + 2], histogram[at + 3] = time if is_rate else second, third
    return True


@kernel
def _settle(node: Any, nodes: Records) -> None:
    """Work out an inner node's complexity, discounting children that would be pruned first."""
    left, right = nodes[node.left], nodes[node.left + 1]
    weaker, stronger = (left, right) if left.complexity < right.complexity else (right, left)
    for step in range(3):
        node.subtree_risk = left.subtree_risk + right.subtree_risk
        node.subtree_splits = left.subtree_splits + right.subtree_splits + 1
        node.complexity = (node.risk - node.subtree_risk) / node.subtree_splits
        child = weaker if step == 0 else stronger
        if step == 2 or child.complexity >= node.complexity:
            return
        child.subtree_risk, child.subtree_splits = child.risk, 0


@entry
def grow(
    design: Design,
    objective: Objective,
    limits: Limits,
    scratch: Scratch,
    routing: Routing,
    output: Output,
    histograms: Floats,
    fixed_sums: Floats,
    sides_per_node: int,
) -> bool:
    """Grow a tree on `routing.order` into `output`. False if out of room, or stopped."""
    design, objective, limits = by_reference(design), by_reference(objective), by_reference(limits)
    scratch, routing, output = by_reference(scratch), by_reference(routing), by_reference(output)
    nodes, used = output.nodes, output.used
    used[0] = used[1] = used[2] = 0
    add_root(objective, routing, output)
    if (
        limits.rounds_as_r
        and not has_exact_sums(objective)
        and len(routing.order) <= ties.MOST_ROWS
    ):
        # Below the root R sums rows in the order of the first predictor: last digits show it.
        ties.sort_as_r(int64(0), design, scratch, routing.order)
        for position in range(len(routing.order)):
            routing.order[position] = scratch.keys[position] & ROW_MASK
    alpha = limits.cp * (nodes[0].risk if math.isnan(limits.risk_scale) else limits.risk_scale)
    splits_per_node = (1 + limits.maxcompete + limits.maxsurrogate) * limits.keeps_splits
    current, taken, largest = int64(0), int64(0), 0.0
    if len(fixed_sums) > 0 and _sum_events(design, objective, routing, fixed_sums, histograms[0]):
        nodes[0].slot, nodes[0].centre, taken = 0, 0.0, 1
    while True:
        node = nodes[current]
        node.complexity, node.first_split, node.first_side = alpha, used[1], used[2]
        is_split, part_side, free = False, int64(NOWHERE), int64(0)
        if _may_split(node, limits, alpha):
            if (
                is_set(scratch.stop)
                or used[0] + 2 > len(nodes)
                or used[1] + splits_per_node > len(output.splits)
                or used[2] + sides_per_node > len(output.sides)
            ):
                return False
            if node.slot < 0:
                node.slot = _free_slot(taken)
                taken |= 1 << node.slot
                _sum_afresh(node, design, objective, routing, histograms[node.slot])
            free = _free_slot(taken)
            is_split, part_side, largest = choose_sides(
                node, design, objective, limits, scratch, routing, output,
                histograms[node.slot], histograms[free], largest,
            )  # fmt: skip
        if node.slot >= 0:
            taken ^= 1 << node.slot

        if is_split:
            add_children(current, objective, limits, routing, output)
            left, right = nodes[node.left], nodes[node.left + 1]
            left.complexity_bound = min(node.risk, node.complexity_bound) - alpha
            is_left_smaller = left.stop - left.start < right.stop - right.start
            if part_side != NOWHERE:
                is_left_smaller = part_side == LEFT
            small, large = (left, right) if is_left_smaller else (right, left)
            trusted = _TRUSTED_SHARE * node.anchor_risk
            if (
                node.own_start == node.stop
                and large.risk > trusted
                and _may_split(large, limits, alpha)
            ):
                large.slot, large.anchor_risk, small.slot = node.slot, node.anchor_risk, free
                taken |= 1 << node.slot | 1 << free
                own_centre = small.centre
                small.centre = large.centre = node.centre
                whole, part = histograms[large.slot], histograms[small.slot]
                if part_side == NOWHERE:
                    _sum_afresh(small, design, objective, routing, part)
                for position in range(len(whole)):
                    whole[position] -= part[position]
                if objective.criterion == ANOVA:
                    small.anchor_risk = node.anchor_risk
                    if small.risk <= trusted:
                        taken ^= 1 << small.slot
                        small.slot, small.centre, small.anchor_risk = -1, own_centre, small.risk
            current = node.left
            continue

        while node.parent >= 0 and current != nodes[node.parent].left:
            current = node.parent
            node = nodes[current]
            _settle(node, nodes)
            if node.complexity <= alpha:
                used[0], used[1], used[2] = node.left, node.first_split, node.first_side
                node.left, node.own_start, node.held_own_start = -1, node.start, node.held_start
                node.subtree_risk, node.subtree_splits = node.risk, 0
        if node.parent < 0:
            break
        parent = nodes[node.parent]
        per_split = (parent.risk - node.subtree_risk) / (node.subtree_splits + 1)
        current += 1
        nodes[current].complexity_bound = (
            min(parent.complexity_bound, max(parent.risk - node.risk, per_split)) - alpha
        )

    for node in nodes[1 : used[0]]:
        node.complexity = min(node.complexity, nodes[node.parent].complexity)
    return True

"""The one growing routine: depth first, left first, pruning on the way back as rpart does."""

import math
from typing import Any

import numpy as np

from stattree.cart.kernels import ties
from stattree.cart.kernels.compiler import entry, inlined, int64, kernel
from stattree.cart.kernels.criteria import value_and_risk
from stattree.cart.kernels.cuts import ROW_MASK
from stattree.cart.kernels.division import choose_sides, partition
from stattree.cart.kernels.instructions import is_set
from stattree.cart.kernels.layout import (
    ANOVA,
    Design,
    Floats,
    Limits,
    Objective,
    Output,
    Records,
    Routing,
    Scratch,
)
from stattree.cart.kernels.summing import Summand, fill_histogram, sum_rows

# A histogram that is got by subtraction carries the rounding of the ancestor that was last summed
# afresh. It is trusted until the risk has fallen to this share of that ancestor's.
_TRUSTED_SHARE = 1e-5


@kernel
def _add_node(
    objective: Objective,
    routing: Routing,
    output: Output,
    parent: int,
    span: tuple[int, int],
    held_span: tuple[int, int],
) -> None:
    index = output.used[0]
    output.used[0] += 1
    node, sums, root_sums = output.nodes[index], output.node_sums[index], output.node_sums[0]
    node.parent, node.left, node.slot, node.depth, node.number = parent, -1, -1, 0, 1
    if parent >= 0:
        node.depth = output.nodes[parent].depth + 1
        node.number = 2 * output.nodes[parent].number + index - output.nodes[parent].left
    node.start, node.own_start, node.stop = span[0], span[0], span[1]
    node.held_start, node.held_own_start, node.held_stop = held_span[0], held_span[0], held_span[1]
    node.n_competing = node.n_surrogates = node.subtree_splits = 0
    rows = routing.order[node.start : node.stop]
    summand = Summand(
        objective.criterion, objective.width, objective.masses, objective.rows, routing.side, 0.0
    )
    node.n = sum_rows(sums, summand, rows)
    node.value, node.risk = value_and_risk(objective, sums, rows, root_sums[3] / root_sums[2])
    node.subtree_risk = node.complexity_bound = node.anchor_risk = node.risk
    node.centre = node.value
    if objective.criterion == ANOVA and node.risk > 0:
        # A round centre keeps the sums of whole amounts exact.
        step = math.exp2(np.floor(math.log2(node.risk / sums[1]) / 2) - 3)
        node.centre = np.rint(node.value / step) * step


@inlined
def _may_split(node: Any, limits: Limits, alpha: float) -> bool:
    is_large = node.n >= max(limits.minsplit, 2 * limits.minbucket)
    return bool(
        is_large and node.depth < limits.maxdepth and min(node.risk, node.complexity_bound) > alpha
    )


@kernel
def _sum_afresh(
    node: Any,
    design: Design,
    objective: Objective,
    routing: Routing,
    histograms: Floats,
    taken: int,
) -> int:
    """Give a node a histogram. `taken` has a bit for each one in use, and is returned anew."""
    node.slot = 0
    while (taken >> node.slot) & 1:
        node.slot += 1
    summand = Summand(
        objective.criterion,
        objective.width,
        objective.masses,
        objective.rows,
        routing.side,
        node.centre,
    )
    fill_histogram(histograms[node.slot], summand, design, routing.order[node.start : node.stop])
    return int(taken | 1 << node.slot)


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
    sides_per_node: int,
) -> bool:
    """Grow a tree on `routing.order` into `output`. False if out of room, or stopped."""
    nodes, used = output.nodes, output.used
    used[0] = used[1] = used[2] = 0
    start = int64(0)
    span, held_span = (start, len(routing.order)), (start, len(routing.held))
    _add_node(objective, routing, output, int64(-1), span, held_span)
    if not objective.has_whole_masses and len(routing.order) <= ties.MOST_ROWS:
        # Below the root R sums rows in the order of the first predictor: last digits show it.
        ties.sort_as_r(start, design, scratch, routing.order)
        for position in range(len(routing.order)):
            routing.order[position] = scratch.keys[position] & ROW_MASK
    alpha = limits.cp * (nodes[0].risk if math.isnan(limits.risk_scale) else limits.risk_scale)
    splits_per_node = (1 + limits.maxcompete + limits.maxsurrogate) * limits.keeps_splits
    current, taken, largest = int64(0), int64(0), 0.0
    while True:
        node = nodes[current]
        node.complexity, node.first_split, node.first_side = alpha, used[1], used[2]
        is_split = False
        if _may_split(node, limits, alpha):
            if (
                is_set(scratch.stop)
                or used[0] + 2 > len(nodes)
                or used[1] + splits_per_node > len(output.splits)
                or used[2] + sides_per_node > len(output.sides)
            ):
                return False
            if node.slot < 0:
                taken = _sum_afresh(node, design, objective, routing, histograms, taken)
            is_split, largest = choose_sides(
                node,
                design,
                objective,
                limits,
                scratch,
                routing,
                output,
                histograms[node.slot],
                largest,
            )
        if node.slot >= 0:
            taken ^= 1 << node.slot

        if is_split:
            _add_children(current, objective, routing, output)
            left, right = nodes[node.left], nodes[node.left + 1]
            left.complexity_bound = min(node.risk, node.complexity_bound) - alpha
            is_left_smaller = left.stop - left.start < right.stop - right.start
            small, large = (left, right) if is_left_smaller else (right, left)
            trusted = _TRUSTED_SHARE * node.anchor_risk
            if (
                node.own_start == node.stop
                and large.risk > trusted
                and _may_split(large, limits, alpha)
            ):
                large.slot, large.anchor_risk = node.slot, node.anchor_risk
                own_centre = small.centre
                small.centre = large.centre = node.centre
                taken = _sum_afresh(
                    small, design, objective, routing, histograms, taken | 1 << node.slot
                )
                whole, part = histograms[large.slot], histograms[small.slot]
                for position in range(len(design.only_code) * objective.width):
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


@kernel
def _add_children(parent: int, objective: Objective, routing: Routing, output: Output) -> None:
    node = output.nodes[parent]
    sizes = partition(routing.order[node.start : node.stop], routing.side, routing.spare)
    held_sizes = partition(
        routing.held[node.held_start : node.held_stop], routing.side, routing.spare
    )
    node.left = output.used[0]
    for side in range(2):
        span = (node.own_start, node.own_start + sizes[side])
        held_span = (node.held_own_start, node.held_own_start + held_sizes[side])
        _add_node(objective, routing, output, parent, span, held_span)
        node.own_start, node.held_own_start = span[1], held_span[1]

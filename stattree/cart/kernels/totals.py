"""Totals over the rows of a grown tree."""

import math

from stattree.cart.kernels.compiler import entry, int64
from stattree.cart.kernels.criteria import poisson_loss
from stattree.cart.kernels.layout import (
    ANOVA,
    EVENTS,
    POISSON,
    Floats,
    Objective,
    Records,
    Rows,
    Y,
)
from stattree.cart.kernels.summing import weight_of


@entry
def sum_by_node(nodes: Records, order: Rows, values: Floats, sums: Floats) -> None:
    """Add each row's `values` to every node that holds it."""
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        for column in range(values.shape[1]):
            total = sums[index, column]
            for row in order[node.own_start : node.stop]:
                total += values[row, column]
            sums[index, column] = total
            if index > 0:
                sums[node.parent, column] += total


@entry
def sum_held_losses(
    nodes: Records, held: Rows, objective: Objective, uses_roots: bool, sums: Floats
) -> None:
    """For each node, sum the losses of predicting its value for its held-out rows.

    `sums[node, 0]` is for rows that a child takes, and `sums[node, 1]` for those that stay there.
    Each holds the loss and its square as R has them, then the same with the loss matrix upright.
    """
    data = objective.rows
    for index in range(len(nodes)):
        node = nodes[index]
        for position in range(node.held_start, node.held_stop):
            row, target = held[position], sums[index, int64(position >= node.held_own_start)]
            weight, y = weight_of(data, row), data[row, Y]
            if objective.criterion == ANOVA:
                loss = upright = (y - node.value) * (y - node.value)
            elif objective.criterion == POISSON and uses_roots:
                miss = math.sqrt(data[row, EVENTS]) - math.sqrt(node.value * y)
                loss = upright = miss * miss
            elif objective.criterion == POISSON:
                loss = upright = poisson_loss(data[row, EVENTS], node.value * y)
            else:
                truth, guess = int(y), int(node.value)
                loss = objective.priors[truth] * objective.loss[guess, truth]
                upright = objective.priors[truth] * objective.loss[truth, guess]
            if weight > 0:
                target[0] += weight * loss
                target[1] += weight * loss * loss
                target[2] += weight * upright
                target[3] += weight * upright * upright


@entry
def spread_losses(nodes: Records, sums: Floats, thresholds: Floats, totals: Floats) -> None:
    """Add each node's losses to every threshold, of a falling series, at which its rows stop."""
    for index in range(len(nodes)):
        node = nodes[index]
        reach = nodes[node.parent].complexity if index > 0 else math.inf
        first, last = 0, len(thresholds)
        while first < last:
            halfway = (first + last) // 2
            first, last = (first, halfway) if thresholds[halfway] < reach else (halfway + 1, last)
        some_stay = node.held_own_start < node.held_stop
        for position in range(first, len(thresholds)):
            stops = thresholds[position] >= node.complexity
            if not (stops or some_stay):
                break
            for column in range(totals.shape[1]):
                passing = sums[index, 0, column] if stops else 0.0
                totals[position, column] += passing + sums[index, 1, column]

"""Sending rows down a tree, as R's `predict` does with new data."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stattree.tree.nodes import LEFT, NOWHERE, RIGHT, Node, Split

RowIndices = NDArray[np.intp]


def deciding_splits(node: Node, usesurrogate: int) -> tuple[Split, ...]:
    """The splits that are asked in turn until one gives the row a side."""
    if node.primary is None:
        return ()
    return (node.primary, *node.surrogates) if usesurrogate else (node.primary,)


def last_resort(node: Node, nodes: Mapping[int, Node], usesurrogate: int) -> int:
    """Where a row goes when no split can place it: to the child with more rows, or nowhere."""
    left, right = nodes[2 * node.number].n, nodes[2 * node.number + 1].n
    if usesurrogate < 2 or left == right:
        return NOWHERE
    return LEFT if left > right else RIGHT


def divide(split: Split, values: NDArray[Any]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which values go left, and which go right."""
    if split.sides is not None:
        # Negative codes index from the end: -1 is a gap and -2 a level never seen.
        side = np.array((*split.sides, split.unseen, split.missing), np.int8).take(values)
        return side == LEFT, side == RIGHT
    low, high = values < split.cut, values >= split.cut
    if split.missing != NOWHERE:
        low, high = (~high, high) if split.missing == split.below else (low, ~low)
    return (low, high) if split.below == LEFT else (high, low)


def descend(
    nodes: Mapping[int, Node], usesurrogate: int, column: Callable[[int], NDArray[Any]], size: int
) -> Iterator[tuple[Node, RowIndices]]:
    """Yield each node at which rows come to rest, with those rows.

    `column` gives a predictor's encoded values, and is asked only for those that are needed.
    """
    pending: list[tuple[Node, RowIndices]] = [(nodes[1], np.arange(size))]
    while pending:
        node, rows = pending.pop()
        parts: dict[int, list[RowIndices]] = {LEFT: [], RIGHT: []}
        for split in deciding_splits(node, usesurrogate):
            if not len(rows):
                break
            left, right = divide(split, column(split.variable).take(rows))
            parts[LEFT].append(rows.compress(left))
            parts[RIGHT].append(rows.compress(right))
            rows = rows.compress(left == right)
        if len(rows):
            side = NOWHERE if node.is_leaf else last_resort(node, nodes, usesurrogate)
            if side == NOWHERE:
                yield node, rows
            else:
                parts[side].append(rows)
        for side, part in parts.items():
            if part:
                child = nodes[2 * node.number + (side == RIGHT)]
                pending.append((child, part[0] if len(part) == 1 else np.concatenate(part)))

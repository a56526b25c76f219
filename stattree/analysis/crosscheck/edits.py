"""Differences that no change in the data could make, so that the model itself was edited."""

from collections.abc import Collection, Mapping

import numpy as np

from stattree.analysis.crosscheck.findings import Cause, shown_split
from stattree.analysis.crosscheck.recount import Recount, Recounter
from stattree.messages import say
from stattree.tree.model import Tree
from stattree.tree.nodes import Node, lineage


def edited_figures(number: int) -> Cause:
    text = say(
        "The figures of node {node} do not follow from its own rows, so the model was edited after "
        "the fit. The data is not at fault.",
        node=number,
    )
    return Cause("edited model", text)


def odd_one_out(
    counted: Mapping[int, Node], wrong: Collection[int], unsure: Collection[int] = ()
) -> Cause | None:
    """A node that differs, though its children agree, or its sibling and its parent do."""

    def is_whole(parent: int) -> bool:
        return counted[parent].n == counted[2 * parent].n + counted[2 * parent + 1].n

    doubted = {*wrong, *unsure}
    for number in wrong:
        children, others = {2 * number, 2 * number + 1}, {number // 2, number ^ 1}
        if 2 * number in counted and is_whole(number) and children.isdisjoint(doubted):
            return edited_figures(number)
        if number > 1 and is_whole(number // 2) and others.isdisjoint(doubted):
            return edited_figures(number)
    return None


def edited_split(counter: Recounter, recount: Recount) -> tuple[Cause, bool] | None:
    """A split that fails, though all else recounts with the rows where the model says they went.

    Also gives whether another split on the same variable shows that the data did not change.
    """
    tree, training = counter.tree, counter.tree.training
    if training is None or (training.where == recount.where).all():
        return None
    stored = counter.count(where=training.where)
    numbers = {number for number, _ in stored.wrong_splits}
    if stored.wrong_nodes or len(numbers) != 1:
        return None
    node = tree.by_number[numbers.pop()]
    wrong = [split for _, split in stored.wrong_splits if split not in node.surrogates]
    if node.primary is None or wrong != [node.primary]:
        return None
    values = counter.columns[node.primary.variable]
    left, right = (
        values[np.isin(training.where, places_within(tree, child))]
        for child in (2 * node.number, 2 * node.number + 1)
    )
    if node.primary.sides is None:
        low, high = sorted((left[~np.isnan(left)], right[~np.isnan(right)]), key=np.mean)
        is_parted = low.max(initial=-np.inf) < high.min(initial=np.inf)
    else:
        is_parted = not (np.intersect1d(left, right) >= 0).any()
    if not is_parted:
        return None
    text = say(
        "The split of node {node}, {split}, does not send the rows where the model says they went, "
        "and another split on that variable does. So the model was edited after the fit.",
        node=node.number,
        split=shown_split(tree, node.number),
    )
    splits = [s for each in tree.nodes for s in each.splits if s.variable == node.primary.variable]
    return Cause("edited model", text), len(splits) > 1 and node.primary.sides is None


def places_within(tree: Tree, number: int) -> list[int]:
    """The positions of a node and of those below it."""
    return [place for place, node in enumerate(tree.nodes) if number in lineage(node.number)]

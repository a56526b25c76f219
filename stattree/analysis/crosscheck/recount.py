"""A model's nodes and splits counted again from the data, with no help from the search."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from stattree.analysis.crosscheck.findings import Places
from stattree.cart.problem import Problem
from stattree.data.formulas.frame import ModelFrame
from stattree.tree.model import Tree
from stattree.tree.nodes import LEFT, NOWHERE, RIGHT, Node, Split
from stattree.tree.residuals import poisson_deviance
from stattree.tree.routing import divide

TOLERANCE = 1e-8


def close(first: Any, second: Any, scale: float = 0.0) -> bool:
    """Equal to the tolerance, or to rounding noise in numbers of size `scale`."""
    return np.shape(first) == np.shape(second) and np.allclose(
        first, second, rtol=TOLERANCE, atol=1e-11 * scale, equal_nan=True
    )


@dataclass
class Recount:
    where: NDArray[np.int32]
    nodes: dict[int, Node] = field(default_factory=dict)
    """Each node as the data gives it. `details` holds the weight of each class, or the events."""
    wrong_nodes: list[int] = field(default_factory=list)
    wrong_splits: list[tuple[int, Split]] = field(default_factory=list)
    costs: dict[int, float] = field(default_factory=dict)
    """Costs that the file does not hold, as the scores reveal them."""

    @property
    def agrees(self) -> bool:
        return not (self.wrong_nodes or self.wrong_splits)


class Recounter:
    """Sums, scores and routing as they are in fitting, where infinite values count as gaps."""

    def __init__(self, tree: Tree, frame: ModelFrame, problem: Problem) -> None:
        self.tree, self.frame, self.problem = tree, frame, problem
        self.y = problem.y
        self.weights = np.ones(len(self.y)) if frame.weights is None else frame.weights
        self.columns = [
            np.where(np.isinf(column), np.nan, column) if column.dtype.kind == "f" else column
            for column in frame.columns
        ]

    def count(self, hides_cost: bool = False, where: NDArray[Any] | None = None) -> Recount:
        """With `where`, the rows go to those nodes, whatever the splits say."""
        found = Recount(np.zeros(len(self.y), np.int32))
        pending = {1: np.arange(len(self.y))}
        places = {node.number: place for place, node in enumerate(self.tree.nodes)}
        with np.errstate(divide="ignore", invalid="ignore"):
            for place, node in enumerate(self.tree.nodes):
                rows = pending.pop(node.number)
                found.where[rows] = place
                found.nodes[node.number] = again = self.node(node, rows)
                if not self._is_same(node, again):
                    found.wrong_nodes.append(node.number)
                if node.primary:
                    self._check_splits(node, rows, found, hides_cost)
                    sides = self._route(node, rows)
                    if where is not None:
                        # Nodes are listed depth first, so the right child starts the right side.
                        right = places[2 * node.number + 1]
                        sides = np.where(where[rows] >= right, RIGHT, LEFT) * (where[rows] > place)
                    pending[2 * node.number] = rows[sides == LEFT]
                    pending[2 * node.number + 1] = rows[sides == RIGHT]
        return found

    def _is_same(self, node: Node, again: Node) -> bool:
        root = self.tree.nodes[0]
        spread = abs(root.value) + np.sqrt(root.risk / root.weight)
        return (
            node.n == again.n
            and close(node.weight, again.weight)
            and close(node.risk, again.risk, root.risk + root.weight * root.value**2 * 1e-3)
            and close(node.value, again.value, spread)
            and close(node.details[1 : 1 + len(again.details)], again.details, root.weight)
            and (self.tree.method != "class" or close(node.probabilities, self.chances(again), 1))
        )

    def chances(self, node: Node) -> NDArray[Any]:
        """The probability of each class in a recounted node, given the priors."""
        masses: NDArray[Any] = node.details * self.problem.outcome.priors
        return np.asarray(masses / (masses.sum() or np.nan))

    def node(self, node: Node, rows: Places) -> Node:
        y, weights, outcome = self.y[rows], self.weights[rows], self.problem.outcome
        details: Sequence[float] = ()
        if self.tree.method == "class":
            sizes = np.bincount(y, weights, self.tree.n_classes)
            risks = (sizes * outcome.priors) @ outcome.loss
            risk, details = risks.min(), sizes.tolist()
            value = node.value if close(risks[int(node.value) - 1], risk) else risks.argmin() + 1
        elif self.tree.method == "anova":
            value = weights @ y / weights.sum()
            risk = weights @ (y - value) ** 2
        else:
            (time, events), (all_time, all_events) = weights @ y, self.weights @ self.y
            prior = outcome.shrinkage
            value = (events + prior) / (time + prior * all_time / all_events) if all_events else 0
            risk, details = weights @ poisson_deviance(y[:, 1], value * y[:, 0]), [events]
        weight = float(weights.sum())
        return Node(node.number, len(rows), weight, float(risk), float(value), tuple(details))

    def sides(self, split: Split, rows: Places) -> NDArray[np.int8]:
        left, right = divide(split, self.columns[split.variable][rows])
        return right.astype(np.int8) - left.astype(np.int8)

    def _scored_sides(self, split: Split, rows: Places) -> NDArray[np.int8]:
        if split.sides is None and _rounded_down(split.cut, self.columns[split.variable][rows]):
            split = replace(split, cut=np.nextafter(split.cut, np.inf))
        return self.sides(split, rows)

    def gain(self, split: Split, rows: Places) -> float:
        """R's `improve`, before any cost."""
        sides, weights, y = self._scored_sides(split, rows), self.weights[rows], self.y[rows]
        if self.tree.method == "anova":
            y = y - weights @ y / weights.sum()
        parts = [sides == LEFT, sides == RIGHT, sides != NOWHERE]
        left, right, whole = (self._purity(y[part], weights[part]) for part in parts)
        scale = weights @ y**2 if self.tree.method == "anova" else 1
        return float((left + right - whole) / scale)

    def _purity(self, y: NDArray[Any], weights: NDArray[Any]) -> Any:
        if self.tree.method == "class":
            masses = np.bincount(y, weights, self.tree.n_classes) * self.problem.outcome.masses
            shares = masses / masses.sum()
            is_gini = self.tree.parms.split == "gini"
            return masses @ shares if is_gini else xlogy(masses, shares).sum()
        if self.tree.method == "anova":
            return (weights @ y) ** 2 / weights.sum()
        time, events = weights @ y
        return 2 * xlogy(events, events / time)

    def _check_splits(self, node: Node, rows: Places, found: Recount, hides_cost: bool) -> None:
        assert node.primary is not None
        weights, directed = self.weights[rows], self.sides(node.primary, rows)
        usable = rows[weights > 0]
        noise = 1.0 if self.tree.method == "anova" else node.weight + node.risk
        for split in (node.primary, *node.competitors):
            gain = self.gain(split, rows)
            cost = self.tree.cost[split.variable] if self.tree.cost else 1.0
            if hides_cost and gain > 1e-6 * noise and split.improve > 0:
                cost = found.costs.setdefault(split.variable, float(f"{gain / split.improve:.9g}"))
            if not (close(split.improve * cost, gain, noise) and self._is_midway(split, usable)):
                found.wrong_splits.append((node.number, split))
        for split in node.surrogates:
            product = directed * self._scored_sides(split, rows)
            base = product if self.tree.control.surrogatestyle else directed
            agreement = weights[product == 1].sum() / weights[base != NOWHERE].sum()
            if not (close(split.improve, agreement) and self._is_midway(split, rows)):
                found.wrong_splits.append((node.number, split))

    def _is_midway(self, split: Split, rows: Places) -> bool:
        """Whether a cut lies halfway between two neighbouring values, as rpart's all do."""
        if split.sides is not None:
            return True
        values = self.columns[split.variable][rows]
        if _rounded_down(split.cut, values):
            return True
        low = values[values < split.cut].max(initial=-np.inf)
        high = values[values >= split.cut].min(initial=np.inf)
        allowed = 1e-13 * abs(split.cut) + 1e-8 * (high - low)
        return bool(np.isfinite(allowed) and abs((low + high) / 2 - split.cut) <= allowed)

    def _route(self, node: Node, rows: Places) -> NDArray[np.int8]:
        assert node.primary is not None
        control, weights = self.tree.control, self.weights[rows]
        sides, values = self.sides(node.primary, rows), self.columns[node.primary.variable][rows]
        if self.tree.predictors[node.primary.variable].kind == "ordered":
            sides = _ordered_sides(values, sides, weights)
        lead = np.sign(weights[sides == RIGHT].sum() - weights[sides == LEFT].sum())
        is_open = np.isnan(values) if node.primary.sides is None else values < 0
        if not (control.usesurrogate and control.maxsurrogate):
            return sides
        for split in node.surrogates:
            sides[is_open] = self.sides(split, rows[is_open])
            is_open &= sides == NOWHERE
        if control.usesurrogate == 2:
            sides[is_open] = lead
        return sides


def _rounded_down(cut: float, values: NDArray[Any]) -> bool:
    """The midpoint of two adjacent doubles may be the lower, but is scored as if between them."""
    return bool((values == cut).any() and (values == np.nextafter(cut, np.inf)).any())


def _ordered_sides(codes: NDArray[Any], sides: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    """In fitting, a level exactly at the cut joins the higher ones. Its rows weigh nothing."""
    usable = (weights > 0) & (codes >= 0)
    if len(np.unique(sides[usable])) < 2:
        return sides
    upper = sides[usable][codes[usable].argmax()]
    twice_cut = codes[usable & (sides != upper)].max() + codes[usable & (sides == upper)].min()
    return np.where(2 * codes == twice_cut, upper, sides)

"""The search's branches as a `Tree`, with the figures that rpart would give each node."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from stattree.analysis.outcomes.sums import Places
from stattree.analysis.search.growth import Growth
from stattree.analysis.search.lookahead.bins import Mask
from stattree.analysis.search.lookahead.search import Branch, LookaheadSearch
from stattree.analysis.search.verdicts import SEGMENT_ORIGIN
from stattree.cart.problem import pose
from stattree.stats.intervals import Floats
from stattree.tree import pruning
from stattree.tree.model import Tree
from stattree.tree.nodes import LEFT, NOWHERE, RIGHT, Node, Split
from stattree.tree.privacy import absent_levels
from stattree.tree.structure import FittedRows


class TreeBuilder:
    def __init__(self, growth: Growth, search: LookaheadSearch) -> None:
        self.growth, self.search, rows = growth, search, search.rows
        self.problem = pose(growth.frame, growth.method, growth.parms, growth.rows.repeats)
        cases, y = rows.or_ones(rows.repeats), self.problem.y[search.order]
        weights = growth.frame.weights
        weight = cases if weights is None else cases * weights[search.order]
        actual, base = rows.weighted(rows.value), rows.weighted(rows.or_ones(rows.base))
        if growth.method == "class":
            own = [weight * y]
        elif growth.method == "anova":
            own = [weight * y, weight * (y - np.average(y, weights=weight)) ** 2]
        else:
            time, events = y.T
            own = [weight * events, weight * time, weight * special.xlogy(events, events / time)]
        self.terms = np.column_stack([cases, actual, base, weight, *own])
        self.total = np.ones(len(rows)) @ self.terms
        self.branches: dict[int, Branch] = {}

    def build(self, root: Branch) -> Tree:
        growth, frame = self.growth, self.growth.frame
        where = np.empty(len(growth.rows), np.int32)
        nodes: list[Node] = []
        self.branches = {}

        def add(branch: Branch, number: int, sums: Floats) -> None:
            self.branches[number], node = branch, self._node(number, sums)
            if branch.division is None or branch.inside is None:
                where[self.search.order[branch.positions]] = len(nodes)
                nodes.append(node)
                return
            terms = self.terms.take(branch.positions, axis=0)
            fitted = self.search.order.take(branch.positions)
            splits = [
                self._split(division.variable, inside, fitted, terms, sums)
                for division, inside in [
                    (branch.division, branch.inside),
                    *((c, c.inside) for c in branch.competitors),
                ]
            ]
            primary, *others = (split for split, _ in splits)
            competitors = sorted(others, key=lambda split: -split.improve)
            nodes.append(replace(node, primary=primary, competitors=tuple(competitors)))
            inner = splits[0][1]
            sides = list(zip(branch.children, (inner, sums - inner), strict=True))
            for side, (child, own) in enumerate(sides if _is_lower(inner, sums) else sides[::-1]):
                add(child, 2 * number + side, own)

        add(root, 1, self.total)
        nodes, cp_rows = pruning.weakest_links(nodes)
        return Tree(
            method=growth.method,
            predictors=frame.predictors,
            nodes=tuple(nodes),
            formula=frame.formula_text,
            classes=self.problem.classes,
            labels=self.problem.labels,
            control=growth.control,
            parms=self.problem.parms,
            cp_rows=cp_rows,
            weights=growth.rows.outcome.roles.get("weights"),
            origin=SEGMENT_ORIGIN,
            training=FittedRows(
                pd.Index(frame.kept),
                where,
                self.problem.y,
                absent=absent_levels(frame.predictors, frame.columns),
            ),
        )

    def _node(self, number: int, sums: Floats) -> Node:
        count, weight, (first, *more) = round(sums[0]), float(sums[3]), sums[4:].tolist()
        if self.growth.method == "class":
            counts = weight - first, first
            value = 2.0 if first > counts[0] else 1.0
            details = (value, *counts, *(each / weight for each in counts), weight / self.total[3])
            return Node(number, count, weight, min(counts), value, details)
        if self.growth.method == "anova":
            risk = more[0] - weight * (first / weight - self.total[4] / self.total[3]) ** 2
            return Node(number, count, weight, max(risk, 0.0), first / weight)
        rate = max(first / more[0], 0.0)
        risk = 2 * (more[1] - special.xlogy(max(first, 0.0), rate))
        return Node(number, count, weight, max(float(risk), 0.0), rate, (rate, first))

    def _improvement(self, inner: Floats, sums: Floats) -> float:
        """As R's `improve` for the tree's method."""
        whole, *parts = (self._node(1, each) for each in (sums, inner, sums - inner))
        if self.growth.method == "class":
            entropy = [
                x.weight * special.entr(np.maximum(x.probabilities, 0)).sum()
                for x in (whole, *parts)
            ]
            return float(entropy[0] - entropy[1] - entropy[2])
        gain = whole.risk - parts[0].risk - parts[1].risk
        return gain / whole.risk if self.growth.method == "anova" else gain

    def _split(
        self, variable: int, inside: Mask, fitted: Places, terms: Floats, sums: Floats
    ) -> tuple[Split, Floats]:
        """The split that sends the lower mean left, and the sums of its inside."""
        variable, inner = self.search.variables[variable], inside @ terms
        predictor, side = (
            self.growth.frame.predictors[variable],
            LEFT if _is_lower(inner, sums) else RIGHT,
        )
        values = self.growth.frame.columns[variable].take(fitted)
        is_known = values >= 0 if predictor.is_factor else ~np.isnan(values)
        # rpart sends an unforeseen value to the larger child, and leaves it behind on a tie.
        missing = unforeseen = LEFT if 2 * inner[0] == sums[0] else NOWHERE
        count = round(sums[0])
        if not is_known.all():
            missing = side if inside[is_known.argmin()] else -side
            count, values, inside = (
                round(terms[is_known, 0].sum()),
                values[is_known],
                inside[is_known],
            )
        split = Split(
            variable, missing=missing, count=count, improve=self._improvement(inner, sums)
        )
        low, high = values.compress(inside), values.compress(~inside)
        if predictor.kind == "factor":
            sides = np.full(len(predictor.levels), unforeseen)
            sides[low], sides[high] = side, -side
            return replace(split, sides=tuple(sides.tolist()), unseen=unforeseen), inner
        cut = np.inf
        if len(low) and len(high):
            cut = max(low.max() / 2 + high.min() / 2, np.nextafter(low.max(), np.inf))
        elif len(high):
            side = -side
        if predictor.is_factor:
            sides = np.where(np.arange(len(predictor.levels)) < cut, side, -side)
            return replace(split, sides=tuple(sides.tolist()), unseen=unforeseen), inner
        return replace(split, cut=float(cut), below=side), inner


def _is_lower(inner: Floats, sums: Floats) -> bool:
    return bool(inner[1] / inner[2] <= sums[1] / sums[2])

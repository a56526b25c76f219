"""The rule of each node: in full, so that it selects exactly the node's rows, and in short.

A node's rows are those that `Tree.apply` sends to it or through it. Each edge gets a condition
that is exact for the rows that reach its parent, so their conjunction is exact too.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.data.formulas.evaluation import compute
from stattree.data.labels import MISSING, UNSEEN, match_labels
from stattree.data.vectors import with_levels
from stattree.tree.conditions import IN_RANGE, Bound, CodeSet, Condition, Wording, all_of, any_of
from stattree.tree.nodes import LEFT, NOWHERE, RIGHT, Node, Split
from stattree.tree.routing import deciding_splits, last_resort
from stattree.tree.scoring import locate
from stattree.tree.short_rules import ALL_ROWS, short_rule
from stattree.tree.structure import TreeStructure

ROOT_RULE = "all rows"
NodePath = dict[int, Condition]
"""What the way to a node asks of each predictor, in order of first use."""


@dataclass(frozen=True)
class NodeRules:
    """Three wordings, each keyed by node number."""

    exact: dict[int, str]
    short: dict[int, str]
    edges: dict[int, str]


def node_rules(tree: TreeStructure, frame: pd.DataFrame | None = None) -> NodeRules:
    """`exact_rules`, `short_rules` and `edge_labels` from one pass over the data."""
    rules = NodeRules({1: ROOT_RULE}, {1: ALL_ROWS}, {})
    if frame is None:
        rules.exact.update(exact_rules(tree))
    for number, path, edge in (_Fitted(tree) if frame is None else _Observed(tree, frame)).walk():
        if frame is not None:
            rules.exact[number] = _exact(path)
        rules.short[number] = short_rule(path.values())
        rules.edges[number] = short_rule([edge])
    return rules


def exact_rules(tree: TreeStructure, frame: pd.DataFrame | None = None) -> dict[int, str]:
    """Rules that select exactly each node's rows: of `frame` or, without it, of any data."""
    paths = (_Possible(tree) if frame is None else _Observed(tree, frame)).walk()
    return {1: ROOT_RULE} | {number: _exact(path) for number, path, _ in paths}


def short_rules(tree: TreeStructure, frame: pd.DataFrame | None = None) -> dict[int, str]:
    """Rules for reading: primary splits only, and marked where gaps are routed in too."""
    return node_rules(tree, frame).short


def edge_labels(tree: TreeStructure, frame: pd.DataFrame | None = None) -> dict[int, str]:
    """For each node but the root, the last step of its short rule."""
    return node_rules(tree, frame).edges


def _exact(path: NodePath) -> str:
    first, *others = conditions = path.values()
    if not all(condition.cases for condition in conditions):
        return "false"
    if others:
        return " and ".join(condition.text for condition in conditions)
    return " or ".join(first.alternatives)


def _chain(steps: Sequence[tuple[list[str], str]]) -> list[str]:
    """Alternatives, from each surrogate's ways to send a row here and its way to pass it on."""
    if len(steps) == 1:
        return steps[0][0]
    # A long chain is halved, so that its length is not its depth.
    head = 1 if len(steps) <= 8 else len(steps) // 2
    passed, later = [step[1] for step in steps[:head]], _chain(steps[head:])
    return _chain(steps[:head]) + ([all_of([*passed, any_of(later)])] if later else [])


class _Possible:
    """Conditions that hold for any data."""

    def __init__(self, tree: TreeStructure) -> None:
        self.tree = tree
        self.wording = cache(self._wording)
        self.added: dict[int, list[int]] = {}
        """For each label that only the data has, the model's level of that meaning, or UNSEEN."""

    def _wording(self, variable: int) -> Wording:
        return Wording(self.tree.predictors[variable], self.tree.nodes[0].n)

    def walk(self) -> Iterator[tuple[int, NodePath, Condition]]:
        """Each node but the root, with its path and its own edge."""
        paths: dict[int, NodePath] = {1: {}}
        for child in self.tree.nodes[1:]:
            parent = self.tree.by_number[child.number // 2]
            assert parent.primary is not None
            side, variable = RIGHT if child.number % 2 else LEFT, parent.primary.variable
            path = dict(paths[parent.number] if side == LEFT else paths.pop(parent.number))
            edge = self.edge(parent, parent.primary, side, path)
            path[variable] = path[variable] & edge if variable in path else edge
            path = self.tidy(path, child.number)
            if not child.is_leaf:
                paths[child.number] = path
            yield child.number, path, edge

    def tidy(self, path: NodePath, number: int) -> NodePath:
        return path

    def edge(self, node: Node, split: Split, side: int, path: NodePath) -> Condition:
        condition, undecided = self.question(node, split, side, path)
        if not undecided:
            return condition
        needs = self.fallback(node, side, path, undecided)
        if needs is None:
            return condition
        cases = dict(condition.cases)
        cases[needs] = undecided.union(cases.get(needs, ()))
        return replace(condition, cases=cases)

    def question(
        self, node: Node, split: Split, side: int, path: NodePath
    ) -> tuple[Condition, CodeSet]:
        """The values that a split sends to `side`, and those to which it gives no side."""
        wording = self.wording(split.variable)
        possible = self.possible(node, split, path)
        low = high = None
        if split.sides is not None:
            added = self.added.get(split.variable, ())
            more = (split.unseen if code == UNSEEN else split.sides[code] for code in added)
            sides = (*split.sides, *more, split.missing)
        elif self.parts_gaps_only(split):
            sides = (split.below, split.missing)
        else:
            sides = (side, split.missing)
            bound = self.bound(node, split)
            low, high = (None, bound) if side == split.below else (bound, None)
        sent = frozenset(code for code in possible if sides[code] == side)
        if not sent:
            # No row comes this way, but the node still deserves its description.
            reaching = _Possible.possible(self, node, split, path) - {MISSING}
            sent = frozenset(code for code in reaching if sides[code] == side)
        condition = Condition(wording, {(): sent} if sent else {}, low, high, self.is_flag(split))
        return condition, frozenset(code for code in possible if sides[code] == NOWHERE)

    def possible(self, node: Node, split: Split, path: NodePath) -> CodeSet:
        known = path.get(split.variable)
        return known.codes if known else self.wording(split.variable).codes

    def parts_gaps_only(self, split: Split) -> bool:
        """scikit-learn, which takes no infinite value, parts gaps from numbers at infinity."""
        return split.cut == math.inf and split.missing != NOWHERE

    def is_flag(self, split: Split) -> bool:
        return self.tree.predictors[split.variable].kind == "logical"

    def bound(self, node: Node, split: Split) -> Bound:
        wording, cut = self.wording(split.variable), split.cut
        if wording.predictor.kind == "date" and math.isfinite(cut):
            cut = float(math.ceil(cut))
        return wording.bound(cut, math.nextafter(cut, -math.inf), cut)

    def fallback(
        self, node: Node, side: int, path: NodePath, undecided: CodeSet
    ) -> tuple[str, ...] | None:
        """What more a row needs to go to `side` when the primary split fails. None if it cannot."""
        usesurrogate = self.tree.control.usesurrogate
        questions = []
        for surrogate in deciding_splits(node, usesurrogate)[1:]:
            questions.append(self.question(node, surrogate, side, path))
            if not questions[-1][1]:
                break
        return _needs(questions, last_resort(node, self.tree.by_number, usesurrogate) == side)


def _needs(questions: list[tuple[Condition, CodeSet]], rest_follow: bool) -> tuple[str, ...] | None:
    """Word the surrogates. `rest_follow` tells whether rows that none of them places come too."""
    if not questions:
        return () if rest_follow else None
    steps = [
        ([sent.text] if sent.cases else [], Condition(sent.wording, {(): undecided}).text)
        for sent, undecided in questions
    ]
    if rest_follow and questions[-1][1]:
        steps[-1][0].append(steps[-1][1])
    alternatives = _chain(steps)
    return (any_of(alternatives),) if alternatives else None


class _Fitted(_Possible):
    """Conditions for rows like the fitted ones: gaps are named only where the fit met some."""

    def edge(self, node: Node, split: Split, side: int, path: NodePath) -> Condition:
        if split.count < node.n:
            return super().edge(node, split, side, path)
        return self.question(node, replace(split, missing=NOWHERE), side, path)[0]


class _Observed(_Possible):
    """Conditions for given rows. Sorted by node, depth first, each node's rows are one slice."""

    def __init__(self, tree: TreeStructure, frame: pd.DataFrame) -> None:
        super().__init__(tree)
        self.frame = frame
        where = locate(tree, frame, "gap")
        # On 16 bits, the stable sort is a radix sort.
        self.order = np.argsort(where.astype(np.min_scalar_type(len(tree.nodes))), kind="stable")
        ends = np.cumsum(np.bincount(where, minlength=len(tree.nodes))).tolist()
        self.rows: dict[int, slice] = {}
        for node, start, end in reversed(list(zip(tree.nodes, [0, *ends], ends, strict=False))):
            last = end if node.is_leaf else self.rows[2 * node.number + 1].stop
            self.rows[node.number] = slice(start, last)
        self.values: dict[int, NDArray[Any]] = {}
        self.codes: dict[int, NDArray[Any]] = {}
        self.flags: set[int] = set()
        self.neighbours = cache(self._neighbours)

    def _wording(self, variable: int) -> Wording:
        """Also reads the column. Spellings that the model lacks are added to its levels."""
        predictor = self.tree.predictors[variable]
        if predictor.is_factor:
            vector, known = with_levels(compute(predictor.expression, self.frame)), predictor.levels
            levels = tuple(dict.fromkeys(known + vector.levels))
            self.added[variable] = match_labels(levels[len(known) :], known).tolist()
            codes = vector.per_level(match_labels(vector.levels, levels), MISSING)
            self.codes[variable] = codes.take(self.order)
            rows = max(self.tree.nodes[0].n, len(self.frame))
            wording = Wording(replace(predictor, levels=levels), rows)
            # Naming the level 1e+05 would select the data's 100000, which has its own code.
            held = set(vector.levels)
            found = enumerate(match_labels(known, vector.levels).tolist())
            wording.codes -= {code for code, at in found if at >= 0 and known[code] not in held}
            return wording
        values = self.values[variable] = predictor.encode(self.frame).take(self.order)
        self.codes[variable] = -np.isnan(values).astype(np.int8)
        if compute(predictor.expression, self.frame).kind == "logical":
            self.flags.add(variable)
        return super()._wording(variable)

    def present(self, variable: int, rows: slice | NDArray[np.intp]) -> CodeSet:
        is_factor = self.wording(variable).predictor.is_factor
        codes = self.codes[variable][rows]
        if is_factor:
            return frozenset(pd.unique(codes).tolist())
        return frozenset({IN_RANGE, MISSING} if codes.any() else {IN_RANGE})

    def possible(self, node: Node, split: Split, path: NodePath) -> CodeSet:
        return self.present(split.variable, self.rows[node.number])

    def tidy(self, path: NodePath, number: int) -> NodePath:
        """Drop the gaps, and the levels with no side, that none of the node's rows has."""
        for variable, condition in path.items():
            certain = condition.cases.get((), frozenset())
            if MISSING in certain or len(certain) < len(condition.codes):
                kept = self.present(variable, self.rows[number]) | (certain - {MISSING})
                if not condition.codes <= kept:
                    path[variable] = condition & replace(condition, cases={(): kept})
        return path

    def parts_gaps_only(self, split: Split) -> bool:
        return super().parts_gaps_only(split) and not np.isinf(self.values[split.variable]).any()

    def is_flag(self, split: Split) -> bool:
        return split.variable in self.flags

    def _neighbours(self, number: int, variable: int, cut: float) -> tuple[float, float]:
        """The node's nearest values on each side of a cut. The cut stands in for a missing one."""
        values = self.values[variable][self.rows[number]]
        under = np.where(values < cut, values, -math.inf).max(initial=-math.inf)
        over = np.where(values >= cut, values, math.inf).min(initial=math.inf)
        return (
            float(under) if under > -math.inf else math.nextafter(cut, -math.inf),
            float(over) if over < math.inf else cut,
        )

    def bound(self, node: Node, split: Split) -> Bound:
        under, over = self.neighbours(node.number, split.variable, split.cut)
        return self.wording(split.variable).bound(split.cut, under, over)

    def fallback(
        self, node: Node, side: int, path: NodePath, undecided: CodeSet
    ) -> tuple[str, ...] | None:
        primary, *surrogates = deciding_splits(node, self.tree.control.usesurrogate)
        here, child = self.rows[node.number], self.rows[2 * node.number + (side == RIGHT)]
        rows = here.start + np.flatnonzero(self.is_among(primary.variable, here, undecided))
        questions: list[tuple[Condition, CodeSet]] = []
        while True:
            arrived = (child.start <= rows) & (rows < child.stop)
            if arrived.all() or not arrived.any():
                return _needs(questions, bool(arrived.any()))
            surrogate = surrogates.pop(0)
            sent, passed = self.question(node, surrogate, side, path)
            is_passed = self.is_among(surrogate.variable, rows, passed)
            if not is_passed.all():
                present = self.present(surrogate.variable, rows)
                questions.append((sent & replace(sent, cases={(): present}), passed & present))
                rows = rows[is_passed]

    def is_among(
        self, variable: int, rows: slice | NDArray[np.intp], codes: CodeSet
    ) -> NDArray[np.bool_]:
        table = np.zeros(len(self.wording(variable).predictor.levels) + 2, bool)
        table[list(codes)] = True
        return table.take(self.codes[variable][rows])

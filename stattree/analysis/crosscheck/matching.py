"""How closely some rows of the data match what a model records of its own."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.crosscheck.findings import Places
from stattree.analysis.crosscheck.rows import column_name, encode, is_gap, outcome_of, source_of
from stattree.data.formulas.evaluation import compute
from stattree.data.formulas.formula import parse_formula, response_parts
from stattree.data.formulas.operators import numbers
from stattree.interop.r_printed import UNKNOWN_OUTCOME
from stattree.tree.model import Tree
from stattree.tree.nodes import lineage

# Either the outcomes or the leaves must match this far beyond chance. The other may have changed.
LIKELY = 0.95
_GLANCE, _NODES_TO_CONVINCE = 64, 5
_MANY_REPEATS = 0.1


def value_codes(ours: NDArray[Any], theirs: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """A code for each value of two columns, shared by those that differ only by rounding."""
    values, places = np.unique(np.concatenate([ours, theirs]).astype(float), return_inverse=True)
    finite = np.abs(values[np.isfinite(values)])
    noise = 1e-12 * (np.abs(values[1:]) + (np.median(finite) if len(finite) else 0))
    with np.errstate(invalid="ignore"):
        codes = np.concatenate([[0], ~(np.diff(values) < noise)]).cumsum()[places]
    return codes[: len(ours)], codes[len(ours) :]


class RowMatcher:
    """Each row of the data with its outcome and its node, beside those that the model stores."""

    def __init__(self, tree: Tree, data: pd.DataFrame) -> None:
        self.tree, self.data, self.size = tree, data, tree.nodes[0].n
        self.columns = [encode(predictor, data) for predictor in tree.predictors]
        self.where = tree.locate(data, unseen="gap")
        self.y, self.is_usable = _outcome(tree, data)
        gaps = [is_gap(column) for column in self.columns]
        self.is_complete = self.is_usable & ~np.logical_or.reduce([*gaps, ~self.is_usable])
        if source_of(tree).complete_rows:
            self.is_usable = self.is_complete
        self.records: list[tuple[NDArray[Any], NDArray[Any]]] = []
        """What the data and the model hold for each row: its node, and its outcome if stored."""
        if (training := tree.training) is not None:
            self.records.append((self.where, training.where))
            if training.y is not None:
                stored = training.y if training.y.ndim == 1 else training.y[:, 1]
                self.records.append(value_codes(self.y, stored))

    def usable(self, places: Places) -> Places:
        """Those of the rows that rpart would keep."""
        places = places[self.is_usable[places]]
        if len(places) > self.size and self.tree.n_dropped and not self.tree.weights:
            blank = np.logical_and.reduce([is_gap(column[places]) for column in self.columns])
            places = places[~blank]
        return places

    @cached_property
    def _chances(self) -> list[float]:
        return [float(((np.bincount(own) / len(own)) ** 2).sum()) for _, own in self.records]

    @cached_property
    def _within(self) -> NDArray[np.bool_]:
        """For each node, which nodes are at or below it."""
        paths = [lineage(node.number) for node in self.tree.nodes]
        return np.array([[node.number in path for path in paths] for node in self.tree.nodes])

    def _share_of_sizes(self, places: Places, is_exact: bool) -> float:
        """How many nodes have their size, given that rows which stop above one may belong in it."""
        stopping = np.bincount(self.where[places], minlength=len(self._within))
        least, more = self._within @ stopping, self._within.T @ stopping - stopping
        sizes = np.array([node.n for node in self.tree.nodes])
        if is_exact:
            return float((least == sizes).mean())
        slack = 1 + self.size // 500  # A rounded cut may move a few rows.
        return float(((least - slack <= sizes) & (sizes <= least + more + slack)).mean())

    def is_convincing(self, places: Places) -> bool:
        """Whether rows that resemble the model's are its own, even if they do not recount."""
        is_large = len(self.tree.nodes) >= _NODES_TO_CONVINCE
        return bool(self.records) or (
            is_large and self._share_of_sizes(places, is_exact=True) >= 0.75
        )

    def likeness(self, places: Places) -> float:
        """From 0 for any rows to 1 for rows that may well be the model's, in its order."""
        if len(places) != self.size:
            return 0.0
        if not self.records:
            return self._share_of_sizes(places, is_exact=False)
        if all(
            (ours[places[:_GLANCE]] != own[:_GLANCE]).mean() > 0.25 for ours, own in self.records
        ):
            return 0.0
        kappas = [
            ((ours[places] == own).mean() - chance) / (1 - chance)
            for (ours, own), chance in zip(self.records, self._chances, strict=True)
            if chance < 1
        ]
        return float(max(kappas, default=1.0))

    def holds_the_rows(self) -> bool:
        """Whether the data has enough rows of each kind for the model's to be among them."""
        if not self.records:
            counts = self._within @ np.bincount(self.where, minlength=len(self._within))
            gaps = (~self.is_complete).sum()
            return bool((counts + gaps >= [node.n for node in self.tree.nodes]).all())
        ours, own = _keys(self.records)
        size = max(ours.max(), own.max()) + 1
        lacking = (np.bincount(own, minlength=size) - np.bincount(ours, minlength=size)).clip(0)
        return bool(lacking.sum() <= (~self.is_complete & self.is_usable).sum())

    def by_values(self, preferred: Places | None) -> Places | None:
        """The rows whose values are those that the model stores, if it stores enough to tell.

        One column may differ, so that a change in it can be named. `preferred` rows come first.
        """
        stored = source_of(self.tree).columns
        if not stored:
            # An amount is a fingerprint.
            is_telling = len(self.records) > 1 and self._chances[1] < 0.01
            return self._paired([self.records], preferred) if is_telling else None
        names = [column_name(predictor) for predictor in self.tree.predictors]
        pairs = [value_codes(*pair) for pair in zip(self.columns, stored, strict=True)]
        named = [*zip(names, pairs, strict=True), *(("", pair) for pair in self.records[1:])]
        whole = [pair for _, pair in named]
        if (found := self._paired([whole], preferred)) is not None:
            return found
        for name in dict.fromkeys(name for name, _ in named):
            others = [pair for other, pair in named if other != name]
            if others and (found := self._paired([whole, others], preferred)) is not None:
                return found
        return None

    def _paired(
        self, rounds: Sequence[Sequence[tuple[NDArray[Any], NDArray[Any]]]], first: Places | None
    ) -> Places | None:
        found, free = np.full(self.size, -1), np.flatnonzero(self.is_usable)
        if first is not None:
            free = free[np.argsort(~np.isin(free, first), kind="stable")]
        for pairs in rounds:
            ours, own = _keys(pairs)
            open_rows = np.flatnonzero(found < 0)
            wanted, free = own[open_rows], free[np.argsort(ours[free], kind="stable")]
            start = np.searchsorted(ours[free], wanted)
            count = np.searchsorted(ours[free], wanted, "right") - start
            turn = pd.Series(wanted).groupby(wanted).cumcount().to_numpy()
            is_repeat = (turn >= count) & (count > 0)
            if source_of(self.tree).is_resampled or is_repeat.mean() > _MANY_REPEATS:
                turn = turn % np.maximum(count, 1)
            found[open_rows[turn < count]] = free[(start + turn)[turn < count]]
            if (found >= 0).all():
                return found
            free = free[~np.isin(free, found)]
        return None


def _keys(pairs: Sequence[tuple[NDArray[Any], NDArray[Any]]]) -> tuple[NDArray[Any], NDArray[Any]]:
    key = np.zeros(sum(map(len, pairs[0])), np.int64)
    for pair in pairs:
        codes = np.concatenate(pair)
        key = pd.factorize(key * (int(codes.max()) + 1) + codes)[0]
    return key[: len(pairs[0][0])], key[len(pairs[0][0]) :]


def _outcome(tree: Tree, data: pd.DataFrame) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Each row's class, amount or events as rpart stores them, and whether it has any."""
    formula = parse_formula(tree.formula or "")
    if formula.response == UNKNOWN_OUTCOME and UNKNOWN_OUTCOME.name not in data:
        return np.zeros(len(data)), np.ones(len(data), bool)
    if tree.method == "class":
        codes = encode(outcome_of(tree), data)
        return codes, ~is_gap(codes)
    parts = [numbers(compute(part, data)) for part in response_parts(formula.response)]
    offset = sum((numbers(compute(part, data)) for part in formula.offsets), np.zeros(len(data)))
    y = parts[-1] - offset if tree.method == "anova" else parts[-1]
    if tree.method == "exp" and (y == 2).any():
        y = y - 1
    return y, ~np.isnan(sum(parts, offset))

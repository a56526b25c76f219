"""Allowing for the search without resampling, by counting the rules that it could have chosen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from stattree.analysis.nodes.sums import Places
from stattree.stats.intervals import Floats
from stattree.tree.model import Tree

_ROWS_TO_COUNT = 50_000


@dataclass(frozen=True)
class Choices:
    """For each node, what the split that made it was chosen from. The root's entries are unused.

    `values` counts the distinct values of the split's predictor, and `span` is the logarithm of
    the parent's rows over the smallest leaf's.
    """

    parent: Places
    depth: Places
    predictors: int
    values: Floats
    is_unordered: NDArray[np.bool_]
    span: Floats

    @classmethod
    def of(
        cls,
        tree: Tree,
        column: Callable[[int], NDArray[Any]],
        parent: Places,
        n: Floats,
        least: int,
    ) -> "Choices":
        splits = [tree.nodes[place].primary for place in parent]
        variables = [split.variable if split else 0 for split in splits]
        counted = {variable: _count_values(column(variable)) for variable in set(variables)}
        return cls(
            parent,
            np.array([node.depth for node in tree.nodes]),
            len(tree.predictors),
            np.array([counted[variable] for variable in variables]),
            np.array([tree.predictors[variable].kind == "factor" for variable in variables]),
            np.log(np.maximum(n[parent] / least, 2)),
        )

    def p_values(self, strength: Floats, *, both_sides: bool) -> Floats:
        """A weighted Bonferroni bound: depths, then predictors, then splits share the level.

        A node and its sibling are `both_sides` of one comparison, or else two comparisons.
        """
        # Neighbouring cuts give nearly the same test. By Miller and Siegmund's approximation, a
        # scan over any number of them is worth about z^2 * span separate tests.
        scan = np.maximum(np.nan_to_num(strength) ** 2, 10)
        rules, step = np.zeros(len(strength)), np.arange(len(strength))
        while step.any():
            cuts = np.log(np.minimum(self.values[step] - 1, scan * self.span[step]))
            splits = np.where(self.is_unordered[step], self._log_subsets(step), cuts)
            rules += np.where(step > 0, np.log(2 * self.predictors) + splits, 0)
            step = self.parent[step]
        rules -= np.log(2) * (both_sides | (self.depth == 1))
        rules += np.log(np.maximum(self.depth * (self.depth + 1), 1))
        return np.exp(np.minimum(rules + np.log(2) + special.log_ndtr(-strength), 0))

    def noise(self) -> Floats:
        """About the z^2 that the best split of pure noise would reach, were it of this kind."""
        levels = self.values - 1
        cuts = 2 * np.log(np.minimum(levels, 10 * self.span))
        # The best division of a factor's levels holds about 2/pi of their chi-square.
        return np.asarray(
            2 * np.log(self.predictors) + np.where(self.is_unordered, 2 / np.pi * levels + 1, cuts)
        )

    def _log_subsets(self, places: Places) -> Floats:
        levels = self.values[places] - 1
        return np.asarray(levels * np.log(2) + np.log1p(-(0.5**levels)))


def _count_values(column: NDArray[Any]) -> float:
    """At least 2. Numbers are counted in a sample: past a few hundred, more make no difference."""
    if column.dtype.kind == "f":
        column = column[:: len(column) // _ROWS_TO_COUNT + 1]
    return max(len(pd.unique(column)), 2.0)

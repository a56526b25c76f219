"""Allowing for the search without resampling, by counting the rules that it could have chosen."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from stattree.analysis.outcomes.sums import Places
from stattree.analysis.sources.sample import Sample
from stattree.stats.intervals import Floats
from stattree.tree.model import Tree

_ROWS_TO_COUNT = 50_000
_ROUNDS = 8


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
    def of(cls, tree: Tree, sample: Sample, parent: Places, n: Floats, least: int) -> "Choices":
        splits = [tree.nodes[place].primary for place in parent]
        variables = [split.variable if split else 0 for split in splits]
        counted = {v: _count_values(sample.column(tree.predictors[v])) for v in set(variables)}
        return cls(
            parent,
            np.array([node.depth for node in tree.nodes]),
            len(tree.predictors),
            np.array([counted[variable] for variable in variables]),
            np.array([tree.predictors[variable].kind == "factor" for variable in variables]),
            np.log(np.maximum(n[parent] / least, 2)),
        )

    def node_p_values(self, strength: Floats) -> Floats:
        """A weighted Bonferroni bound: depths, then predictors, then splits share the level."""
        return self._bound(strength, self._log_rules(strength))

    def critical(self, alpha: float) -> Floats:
        """The strength at which `node_p_values` is alpha."""
        strength = np.zeros(len(self.depth))
        # The count of rules grows only slowly with the strength, so this soon settles.
        for _ in range(_ROUNDS):
            log_tests = self._log_rules(strength) + self._log_shares
            strength = -special.ndtri_exp(np.log(alpha / 2) - log_tests)
        return strength

    def _log_rules(self, strength: Floats) -> Floats:
        rules = -np.log(2) * (self.depth == 1)  # The root's children make one comparison.
        step: Places = np.arange(len(strength))
        while step.any():
            rules += np.where(step > 0, np.log(2) + self._log_splits(step, strength), 0)
            step = self.parent[step]
        return np.asarray(rules)

    def split_p_values(self, strength: Floats) -> Floats:
        """The same for a node against its sibling.

        Choosing the parent does not inflate a contrast within it. So only this split's rivals
        count, in each node that could have been split at this depth.
        """
        rivals = self._log_splits(np.arange(len(strength)), strength)
        return self._bound(strength, rivals + np.log(2) * (self.depth - 1))

    def _bound(self, strength: Floats, log_tests: Floats) -> Floats:
        log_p = np.log(2) + special.log_ndtr(-strength)
        return np.asarray(np.exp(np.minimum(log_p + log_tests + self._log_shares, 0)))

    @property
    def _log_shares(self) -> Floats:
        return np.asarray(np.log(np.maximum(self.depth * (self.depth + 1), 1)))

    def noise(self) -> Floats:
        """About the z^2 that the best split of pure noise would reach, were it of this kind."""
        levels = self.values - 1
        cuts = 2 * np.log(np.minimum(levels, 10 * self.span))
        # The best division of a factor's levels holds about 2/pi of their chi-square.
        return np.asarray(
            2 * np.log(self.predictors) + np.where(self.is_unordered, 2 / np.pi * levels + 1, cuts)
        )

    def _log_splits(self, places: Places, strength: Floats) -> Floats:
        """The logarithm of the number of tests that choosing each of these splits is worth."""
        gaps = self.values[places] - 1
        # Neighbouring cuts give nearly the same test. By Miller and Siegmund's (1982) formula, a
        # scan over any number of them is worth about z^2 * span separate tests.
        scan = np.maximum(np.nan_to_num(strength) ** 2, 10) * self.span[places]
        subsets = gaps * np.log(2) + np.log1p(-(0.5**gaps))
        splits = np.where(self.is_unordered[places], subsets, np.log(np.minimum(gaps, scan)))
        return np.asarray(np.log(self.predictors) + splits)


def _count_values(column: NDArray[Any]) -> float:
    """At least 2. Numbers are counted in a sample: past a few hundred, more make no difference."""
    if column.dtype.kind == "f":
        column = column[:: len(column) // _ROWS_TO_COUNT + 1]
    return max(len(pd.unique(column)), 2.0)

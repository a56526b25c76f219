"""Trees regrown on outcomes with no segments, and how strong their strongest nodes are."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stattree.analysis.outcomes.baselines import Hazard
from stattree.analysis.outcomes.contrast import contrast
from stattree.analysis.outcomes.rows import Rows
from stattree.analysis.outcomes.sums import Places, Sums, cluster_sums
from stattree.analysis.search.nulls import null_outcomes
from stattree.analysis.search.thinning import canonical_order, thin
from stattree.cart import outcomes
from stattree.cart.design import code_predictors
from stattree.cart.grower import Grower, Grown
from stattree.cart.kernels.layout import Objective
from stattree.stats.events import matching_levels
from stattree.stats.intervals import Floats
from stattree.tree.model import Tree
from stattree.tree.settings import Parms

Columns = Sequence[NDArray[Any]]
SAMPLE_ROWS = 20_000
_LEAST_EVENTS, _EVENTS_TO_A_LEVEL = 2_500, 10
# Trees are regrown to this depth, or to the tree's own if that is greater.
DEEPEST = 6
# Stronger than any p-value can tell apart, and keeps an infinite z out of the means.
_STRONGEST = 40.0
_TERMS = ("actual", "yy", "ye", "base", "spread", "ee")


class Reference:
    """The search that grew `tree`, unpruned, and ready to run on noise."""

    def __init__(self, tree: Tree, columns: Columns, rows: Rows, count: float, least: int) -> None:
        """`columns` holds the tree's predictors for `rows`, which stand for `count` rows.

        `least` is the smallest leaf. Of many rows a sample is searched, with leaves to scale.
        """
        self.rows, order = _sample(tree, columns, replace(rows, outcome=rows.outcome.relative))
        self.share = len(self.rows) / count
        self.depth = min(tree.control.maxdepth, DEEPEST)
        if least * self.share >= 1:
            # Otherwise the sample runs out of rows before it can mimic a deep node.
            self.depth = max(self.depth, *(node.depth for node in tree.nodes))
        predictors, columns = list(tree.predictors), [column[order] for column in columns]
        self.draw, self.description = null_outcomes(self.rows, columns)
        self._outcome = self.rows.outcome
        if isinstance(self._outcome.baseline, Hazard):
            # Noise can put two events on a row, which must not pass for overdispersion.
            self._outcome = replace(self._outcome, cell_dispersion=1.0)
        cost = tree.cost
        if not tree.is_rpart:
            cost = None
            for place, column in enumerate(list(columns)):
                # scikit-learn tries the gaps on each side of every cut.
                if column.dtype.kind == "f" and np.isnan(column).any():
                    columns[place] = np.nan_to_num(column, nan=-1e300)
                    columns.append(np.nan_to_num(column, nan=1e300))
                    predictors.append(predictors[place])
        minsplit, least = (round(size * self.share) for size in (tree.control.minsplit, least))
        sizes = {"minsplit": max(minsplit, 2), "minbucket": max(least, 1), "maxdepth": self.depth}
        control = replace(tree.control, cp=-1, **sizes)
        self.grower = Grower(code_predictors(predictors, columns), control, cost, rounds_as_r=False)
        self.target, self._terms = _learner(tree, self.rows), self.rows.terms()
        self._fixed_sums = self.grower.fixed_sums(self.target(self.rows.value))

    def strongest(self, seed: Sequence[int], count: int) -> Floats:
        """For each of `count` trees, the greatest strength down to each depth.

        The axes are the tree; against the rest or against the sibling; and the depth.
        """
        random = np.random.default_rng(seed)
        terms = np.column_stack([self._terms[name] for name in _TERMS if name in self._terms])
        trees = [self._regrow(self.draw(random), terms) for _ in range(count)]
        sums = {key: np.concatenate([tree[key] for tree in trees]) for key in trees[0]}
        sizes = np.array([len(tree["n"]) for tree in trees])
        owner, root = np.arange(count).repeat(sizes), (sizes.cumsum() - sizes).repeat(sizes)
        parent = root + np.maximum(sums["parent"], 0).astype(np.int64)
        strongest = np.zeros((count, 2, self.depth + 1))
        for family, (whole, name) in enumerate(((root, "all"), (parent, "parent"))):
            strength = contrast(self._outcome, sums, whole, name).normal_score  # type: ignore[arg-type]
            np.fmax.at(strongest[:, family], (owner, sums["depth"].astype(np.int64)), strength)
        return np.minimum(np.maximum.accumulate(strongest, axis=2), _STRONGEST)

    def _regrow(self, value: Floats, terms: Floats) -> Sums:
        """`terms` has a column for each of `_TERMS`. Those that hold the outcome are refilled."""
        rows, grown = self.rows, self.grower.grow(self.target(value), fixed_sums=self._fixed_sums)
        shape = {"parent": grown.parent, "depth": grown.nodes["depth"], "n": grown.n * 1.0}
        if rows.outcome.is_plain_binary:
            return shape | {"base": shape["n"], "actual": grown.sums(value)}
        y, e = rows.weighted(value), self._terms["base"]
        terms[:, 0], terms[:, 1], terms[:, 2] = y, y * y, y * e
        sums = dict(zip(_TERMS, grown.sums(terms).T, strict=True))
        if rows.cluster is not None:
            parent = np.maximum(grown.parent, 0)
            sums |= cluster_sums(parent, rows.cluster, _final_nodes(grown), y, e)
        return sums | shape


def _final_nodes(grown: Grown) -> NDArray[np.intp]:
    where = np.empty(len(grown.order), np.intp)
    where[grown.order] = grown.final_nodes()
    return where


def _sample(tree: Tree, columns: Columns, rows: Rows) -> tuple[Rows, Places]:
    """Rows in their own proportions, but with enough of the rarer outcome for every level."""
    order = canonical_order(columns, rows)
    events = float(rows.or_ones(rows.repeats) @ (rows.value != 0))
    levels = max(len(p.levels) if p.kind == "factor" else 0 for p in tree.predictors)
    least = max(_LEAST_EVENTS, _EVENTS_TO_A_LEVEL * levels)
    size = max(SAMPLE_ROWS, 4 * least)
    most = (max(round(size * side / rows.count), least) for side in (events, rows.count - events))
    sample, drawn = thin(rows.take(order), *most)
    return sample, order[drawn]


def _learner(tree: Tree, rows: Rows) -> Callable[[Floats], Objective]:
    """The tree's own criterion or, where that does not fit the outcome, the test's own."""
    outcome, base = rows.outcome, rows.or_ones(rows.base)
    is_weighted = tree.weights is not None or not tree.is_rpart
    weights = rows.weights if is_weighted else None
    if tree.method == outcome.distribution.criterion == "class":
        parms = _two_class_parms(tree, rows)
        return lambda value: outcomes.class_outcome(value, 2, weights, parms)
    if outcome.distribution.criterion == "anova" or (tree.method == "anova" and rows.base is None):
        weights = weights if rows.base is None else rows.weighted(base)
        return lambda value: outcomes.anova_outcome(value / base, weights)
    return lambda value: outcomes.poisson_outcome(base, value, weights, Parms(shrink=0))


def _two_class_parms(tree: Tree, rows: Rows) -> Parms:
    """The tree's priors, class weights and loss, with the event as the second class."""
    parms, event = tree.parms, rows.outcome.event or "1"
    if tree.n_classes != 2:
        return Parms("information")
    places = matching_levels(event, tree.classes[:2])
    order = [1, 0] if places == [tree.classes[0]] else [0, 1]
    loss = parms.loss and tuple(tuple(parms.loss[i][j] for j in order) for i in order)
    prior = tuple(tree.nodes[0].details[3 + place] for place in order)
    observed = np.average(rows.value, weights=rows.weights)
    is_plain = abs(prior[1] - observed) < 0.1 * min(observed, 1 - observed)
    return Parms(parms.split, None if is_plain else prior, loss)

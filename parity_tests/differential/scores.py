"""Split scores by brute force, from the definitions in rpart's manual. It shares no engine code."""

import itertools

import numpy as np
from scipy.special import xlogy


def are_equal(a, b, scale=0.0):
    return np.abs(a - b) <= 1e-10 * np.maximum(np.abs(a), np.abs(b)) + 1e-14 * scale


class Scores:
    """Scores any division of any rows of a fitted model frame."""

    def __init__(self, tree, frame):
        self.tree, self.columns, y = tree, frame.columns, tree.training.y
        self.weights = w = np.ones(len(y)) if frame.weights is None else frame.weights
        self.costs = tree.cost or [1.0] * len(frame.columns)
        if tree.method == "class":
            k = tree.n_classes
            self.counts = np.eye(k)[y] * w[:, None]
            observed = self.counts.sum(0) / w.sum()
            prior = np.array(tree.parms.prior or observed)
            self.loss = np.array(tree.parms.loss or 1 - np.eye(k))
            self.ratios = np.divide(prior, observed, out=np.zeros(k), where=observed > 0)
            self.parts = self.counts * self.ratios * self.loss.sum(1) / (prior @ self.loss.sum(1))
        elif tree.method == "anova":
            self.parts = np.column_stack((w, w * (y - y.mean())))
        else:
            self.parts = y * w[:, None]

    def _merit(self, sums):
        size = sums.sum(-1) if self.tree.method == "class" else sums[..., 0]
        if self.tree.method == "anova":
            return sums[..., 1] ** 2 / size
        if self.tree.method != "class":
            return 2 * xlogy(sums[..., 1], sums[..., 1] / size)
        if self.tree.parms.split == "gini":
            return (sums**2).sum(-1) / size
        return xlogy(sums, sums / size[..., None]).sum(-1)

    def usable(self, variable, rows):
        x = self.columns[variable][rows]
        return rows[(x >= 0 if x.dtype.kind == "i" else np.isfinite(x)) & (self.weights[rows] > 0)]

    def gains(self, variable, rows, is_low):
        """The gain of each row of `is_low`, a matrix of divisions by usable rows."""
        parts = self.parts[rows]
        merit = self._merit(is_low @ parts) + self._merit(~is_low @ parts)
        return (merit - self._merit(parts.sum(0))) / self.costs[variable]

    def goes_left(self, split, rows):
        """A split's variable, and the usable rows with whether each goes left."""
        variable = [predictor.name for predictor in self.tree.predictors].index(split["variable"])
        rows = self.usable(variable, rows)
        x = self.columns[variable][rows]
        if "sides" in split:
            sides = np.array(split["sides"])[x]
            return variable, rows[sides != 0], sides[sides != 0] < 0
        return variable, rows, (x < split["cut"]) == (split["below"] < 0)

    def gain(self, split, rows):
        variable, rows, is_left = self.goes_left(split, rows)
        return self.gains(variable, rows, is_left[None])[0]

    def agreement(self, primary, surrogate, rows):
        _, directed, is_left = self.goes_left(primary, rows)
        _, both, follows = self.goes_left(surrogate, directed)
        agreed = self.weights[both] @ (is_left[np.isin(directed, both)] == follows)
        return agreed / self.weights[both if self.tree.control.surrogatestyle else directed].sum()

    def all_gains(self, variable, rows):
        """The gain of every division of one variable that minbucket allows, best first."""
        rows = self.usable(variable, rows)
        values, codes = np.unique(self.columns[variable][rows], return_inverse=True)
        if len(values) < 2:
            return np.empty(0)
        if self.tree.predictors[variable].kind != "factor":
            subsets = np.tri(len(values) - 1, len(values), dtype=bool)
        elif self.tree.n_classes > 2:
            choices = itertools.product([False, True], repeat=len(values) - 1)
            subsets = np.array([(*choice, False) for choice in choices][1:])
        else:
            ranks = self.level_means(variable, rows).argsort(kind="stable").argsort()
            subsets = np.tri(len(values) - 1, len(values), dtype=bool)[:, ranks]
        is_low = subsets[:, codes]
        smaller = np.minimum(is_low.sum(1), (~is_low).sum(1))
        allowed = is_low[smaller >= max(self.tree.control.minbucket, 1)]
        return np.sort(self.gains(variable, rows, allowed))[::-1]

    def level_means(self, variable, rows):
        rows = self.usable(variable, rows)
        _, codes = np.unique(self.columns[variable][rows], return_inverse=True)
        first, second = (np.bincount(codes, self.parts[rows, column]) for column in (0, 1))
        if self.tree.method == "class":
            return first / (first + second)
        return second / first if self.tree.method == "anova" else -second / first

    def class_risks(self, rows):
        return self.counts[rows].sum(0) * self.ratios @ self.loss

    def row_losses(self, values):
        """Each row's cross-validation loss, in R's orientation, for columns of predictions."""
        y = self.tree.training.y
        if self.tree.method == "class":
            return self.ratios[y, None] * self.loss[values.astype(int), y[:, None]]
        if self.tree.method == "anova":
            return (y[:, None] - values) ** 2
        events, expected = y[:, 1:], y[:, :1] * values
        if self.tree.parms.method == "sqrt":
            return (np.sqrt(events) - np.sqrt(expected)) ** 2
        return 2 * (xlogy(events, events) - xlogy(events, expected) - events + expected)

"""Synthetic data with awkward names, levels and gaps, and arbitrary trees over it."""

import numpy as np
import pandas as pd

from stattree.data.formulas.frame import model_frame
from stattree.tree.model import Tree
from stattree.tree.nodes import LEFT, NOWHERE, RIGHT, Node, Split
from stattree.tree.settings import Control

LEVELS = [
    "North", "a, b", "x and y", "it's", 'say "hi"', "back\\slash", "", " padded ", "東京", "{set}",
    "TRUE", "true", "1", "007", "100000", "1e+05", "NA", "<25", "(0,5]", "a)", "new\nline",
    "%s", "--", "missing", "or", "`", "base::x", "${x}", "north",
]  # fmt: skip
FORMULA = "y ~ . + log(amount) + I(amount / `and`) + (whole > 3) + cut(whole, c(-1, 2, 5, 8))"


def awkward_data(seed, size=200, gaps=0.2):
    rng = np.random.default_rng(seed)
    start = pd.Timestamp("2024-01-01")
    data = pd.DataFrame(
        {
            "amount": rng.lognormal(5, 3, size),
            "whole": rng.integers(0, 10, size),
            "and": rng.choice([-np.inf, -0.1, 1e-9, 0.1, 0.2, 20231, 20232, np.inf], size),
            "single.precision": rng.normal(size=size).round(1).astype(np.float32),
            "flag": pd.array(rng.random(size) < 0.5, dtype="boolean"),
            "start date": start + pd.to_timedelta(rng.integers(0, 400, size), unit="D"),
            "時刻": start + pd.to_timedelta(rng.integers(0, 10**9, size), unit="ms"),
            'it\'s "odd" `x`': rng.choice(LEVELS, size),
            "grade": pd.Categorical(rng.choice(list("CBAD"), size), list("DCBAE"), ordered=True),
            "code": pd.Categorical(rng.choice([1, 2, 30, 100000], size)),
        }
    )
    return data.mask(rng.random(data.shape) < gaps).assign(y=rng.normal(size=size))


def random_tree(data, seed, formula=FORMULA, depth=4, surrogates=3):
    """Any splits at all, also ones that no row reaches."""
    rng = np.random.default_rng(seed)
    frame = model_frame(formula, data)
    learns_gaps = rng.random() < 0.2

    def split(variable):
        predictor, values = frame.predictors[variable], frame.columns[variable]
        below, missing = rng.choice([LEFT, RIGHT], 2).tolist()
        missing = missing if learns_gaps else NOWHERE
        if predictor.is_factor:
            sides = rng.choice([LEFT, RIGHT, NOWHERE], len(predictor.levels), p=[0.4, 0.4, 0.2])
            return Split(variable, sides=tuple(sides.tolist()), missing=missing, unseen=-missing)
        distinct = np.unique(values[np.isfinite(values)])
        place = rng.integers(1, len(distinct))
        cut = distinct[place - 1 : place + 1].mean() if rng.random() < 0.8 else distinct[place]
        return Split(variable, float(cut), below, missing=missing)

    def grow(number):
        n = int(rng.integers(1, 4))
        if number >= 2**depth or (number > 3 and rng.random() < 0.2):
            return [Node(number, n, n, 0.0, float(rng.normal()))]
        chosen = rng.permutation(len(frame.predictors))[: 1 + rng.integers(0, surrogates + 1)]
        primary, *others = map(split, chosen.tolist())
        node = Node(number, n, n, 0.0, 0.5, primary=primary, surrogates=tuple(others))
        return [node, *grow(2 * number), *grow(2 * number + 1)]

    control = Control(usesurrogate=int(rng.choice([0, 1, 2, 2])))
    return Tree("anova", frame.predictors, tuple(grow(1)), control=control)


def tree_of(data, splits, formula="y ~ ."):
    """A tree from each inner node's splits. Left children are the larger ones."""

    def grow(number):
        primary, *surrogates = splits.get(number, [None])
        node = Node(number, 2 - number % 2, 1, 0, 0, primary=primary, surrogates=tuple(surrogates))
        return [node, *grow(2 * number), *grow(2 * number + 1)] if primary else [node]

    return Tree("anova", model_frame(formula, data.assign(y=0)).predictors, tuple(grow(1)))

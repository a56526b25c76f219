"""Read a fitted scikit-learn tree, so that every row lands where scikit-learn puts it."""

import math
import numbers
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_classifier
from sklearn.ensemble import AdaBoostClassifier, BaseEnsemble
from sklearn.pipeline import Pipeline
from sklearn.tree import BaseDecisionTree

from stattree.data.formulas.predictors import Predictor, PredictorKind
from stattree.data.formulas.single_precision import ScaledCuts
from stattree.data.formulas.syntax import Column
from stattree.data.labels import label_of
from stattree.errors import ModelError
from stattree.interop.sklearn_steps import NEW_LEVEL, REFUSED, Feature, trace
from stattree.tree.model import Tree
from stattree.tree.nodes import LEFT, NOWHERE, RIGHT, Node, Split
from stattree.tree.pruning import CpRows
from stattree.tree.settings import MAX_DEPTH, Control, Parms


def from_sklearn(
    model: Any, feature_names: Iterable[str] | None = None, *, index: int | None = None
) -> Tree:
    """A scikit-learn decision tree as a stattree tree.

    Parameters
    ----------
    model
        A fitted tree or forest, or a Pipeline or search that ends in one.
    feature_names
        The columns of a model that was fitted on a plain array. By default x0, x1 and so on.
    index
        Which tree of a forest to take, from 0.

    Returns
    -------
    Tree
        A tree that reads the columns which the model was given, and routes rows as it does.

    Examples
    --------
    >>> import stattree as st
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> iris = st.datasets.iris()
    >>> model = DecisionTreeClassifier(max_depth=1).fit(iris[["Petal.Width"]], iris["Species"])
    >>> st.from_sklearn(model).frame["n"].tolist()
    [150, 50, 100]
    """
    steps, owner = _unwrap(model)
    if isinstance(own := getattr(owner, "tree_", None), Tree):
        unchanged = [Feature(column) for column in range(len(own.predictors))]
        if any(trace(step, unchanged) != unchanged for step in steps):
            raise ModelError(
                "This tree reads transformed columns. Use pipeline[-1].tree_ on those."
            )
        return own
    estimator, chosen = _pick(owner, index)
    first = next(step for step in (*steps, owner) if hasattr(step, "n_features_in_"))
    names = _names(first, feature_names)
    features = [Feature(column) for column in range(len(names))]
    for step in steps:
        features = trace(step, features)
    features = [features[place] for place in chosen]
    if len(features) != estimator.n_features_in_:
        raise ModelError(
            "The Pipeline's steps do not give the columns that its tree was fitted on."
        )

    predictors, splits = _translate(estimator.tree_, features, names)
    nodes, cp_rows = _with_complexity(_nodes(estimator, splits))
    labels = _labels(owner, estimator)
    root = nodes[0].details[1 + len(labels) : -1]
    return Tree(
        method="class" if labels else "anova",
        predictors=predictors,
        nodes=nodes,
        classes=tuple(map(label_of, labels)),
        labels=() if all(isinstance(label, str) for label in labels) else labels,
        control=_control(estimator),
        parms=Parms(
            split="information" if estimator.criterion in ("entropy", "log_loss") else "gini",
            prior=root if labels and getattr(owner, "class_weight", None) else None,
        ),
        cp_rows=cp_rows,
        origin="scikit-learn",
    )


def _unwrap(model: Any) -> tuple[list[Any], Any]:
    """The steps before the last estimator, and that estimator."""
    steps = []
    while isinstance(model := getattr(model, "best_estimator_", model), Pipeline):
        *before, model = (step for _, step in model.steps)
        steps += before
    name = type(model).__name__
    if isinstance(model, BaseEstimator) and not hasattr(model, "n_features_in_"):
        raise ModelError(f"This {name} is not fitted. Call its fit method first.")
    return steps, model


def _pick(owner: Any, index: int | None) -> tuple[Any, Iterable[int]]:
    """The tree, and the positions of the columns that it was given."""
    estimator, chosen = owner, None
    if isinstance(owner, BaseEnsemble):
        members = owner.estimators_
        members = members.ravel() if isinstance(members, np.ndarray) else members
        if not (isinstance(index, numbers.Integral) and -len(members) <= int(index) < len(members)):
            raise ModelError(
                f"This {type(owner).__name__} has {len(members):,} trees. Choose one with "
                f"from_sklearn(model, index=0), up to index={len(members) - 1}."
            )
        estimator = members[index]
        chosen = (
            owner.estimators_features_[index] if hasattr(owner, "estimators_features_") else None
        )
    elif index is not None:
        raise ModelError("index picks one tree of a forest, and this model is not a forest.")
    if not isinstance(estimator, BaseDecisionTree):
        raise ModelError(
            "from_sklearn takes one of scikit-learn's decision trees, a forest or a Pipeline that "
            f"ends in one, not {type(estimator).__name__}."
        )
    if estimator.n_outputs_ != 1:
        raise ModelError(f"The tree has {estimator.n_outputs_} outcomes. Fit one at a time.")
    return estimator, range(estimator.n_features_in_) if chosen is None else chosen


def _names(first: Any, given: Iterable[str] | None) -> list[str]:
    count = first.n_features_in_
    if given is None:
        given = getattr(first, "feature_names_in_", [f"x{place}" for place in range(count)])
    names = [given] if isinstance(given, str) else [str(name) for name in given]
    if len(names) != count or len(set(names)) != count:
        raise ModelError(
            f"The model was fitted on {count:,} columns, so feature_names needs {count:,} "
            f"different names, not {len(set(names)):,}."
        )
    return names


def _labels(owner: Any, estimator: Any) -> tuple[Any, ...]:
    if not is_classifier(estimator):
        return ()
    if owner is estimator or isinstance(owner, AdaBoostClassifier):
        return tuple(estimator.classes_.tolist())
    # The trees of a forest know only the positions of its classes.
    return tuple(owner.classes_[estimator.classes_.astype(int)].tolist())


def _control(estimator: Any) -> Control:
    """The widest search that the settings allowed."""
    size = int(estimator.tree_.n_node_samples[0])

    def rows(limit: float) -> int:
        return int(limit) if isinstance(limit, numbers.Integral) else math.ceil(limit * size)

    minbucket = rows(estimator.min_samples_leaf)
    if (estimator.tree_.weighted_n_node_samples == estimator.tree_.n_node_samples).all():
        minbucket = max(minbucket, rows(float(estimator.min_weight_fraction_leaf)))
    most_splits = (estimator.max_leaf_nodes or MAX_DEPTH + 1) - 1
    return Control(
        minsplit=max(rows(estimator.min_samples_split), 2 * minbucket),
        minbucket=minbucket,
        cp=0.0,
        maxcompete=0,
        maxsurrogate=0,
        maxdepth=int(min(estimator.max_depth or MAX_DEPTH, most_splits, MAX_DEPTH)),
        xval=0,
    )


def _translate(
    fitted: Any, features: list[Feature], names: list[str]
) -> tuple[tuple[Predictor, ...], dict[int, Split]]:
    """The original columns that feed the tree, and each inner node's split in their terms."""
    levels: dict[int, dict[Any, None]] = {}
    kinds: dict[int, PredictorKind] = {}
    for feature in sorted(features, key=lambda feature: feature.column):
        levels.setdefault(feature.column, {}).update(dict.fromkeys(feature.levels or ()))
        if feature.levels is None:
            kinds.setdefault(feature.column, "numeric")
        elif kinds.get(feature.column) != "factor":
            kinds[feature.column] = "ordered" if feature.is_ordered else "factor"
    variables = {column: variable for variable, column in enumerate(kinds)}
    predictors = [
        Predictor(names[column], Column(names[column]), kind, tuple(map(label_of, levels[column])))
        for column, kind in kinds.items()
    ]

    inner = defaultdict(list)
    for place in np.flatnonzero(fitted.children_left >= 0).tolist():
        inner[int(fitted.feature[place])].append(place)
    splits = {}
    for position, places in inner.items():
        feature, thresholds = features[position], fitted.threshold[places]
        variable, is_number = variables[feature.column], kinds[feature.column] == "numeric"
        probe = [*levels[feature.column], NEW_LEVEL if feature.levels else np.nan, np.nan]
        seen = feature(np.array(probe, float if is_number else object)).astype(np.float32)
        gap_sides = np.where(fitted.missing_go_to_left[places], LEFT, RIGHT)
        sides = np.where(seen <= thresholds[:, None], LEFT, RIGHT)
        sides = np.where(np.isnan(seen), gap_sides[:, None], sides)
        sides[:, seen == REFUSED] = NOWHERE
        cuts = _first_on_the_right(feature, thresholds) if is_number else thresholds
        if is_number and feature.scaled_with:
            singles = _first_on_the_right(feature, thresholds, np.float32)
            earlier = predictors[variable].scaled
            pairs = [
                pair
                for pair in zip(cuts.tolist(), singles.tolist(), strict=True)
                if math.isfinite(sum(pair))
            ]
            if pairs := [*(earlier.cuts if earlier else ()), *pairs]:
                scaled = ScaledCuts(
                    tuple(names[column] for column in feature.scaled_with), tuple(pairs)
                )
                predictors[variable] = replace(predictors[variable], scaled=scaled)
        for place, cut, (*known, new, gap) in zip(
            places, cuts.tolist(), sides.tolist(), strict=True
        ):
            splits[place] = (
                Split(variable, cut, missing=gap)
                if is_number
                else Split(
                    variable,
                    sides=tuple(known),
                    missing=gap,
                    unseen=new if feature.levels else NOWHERE,
                )
            )
    return tuple(predictors), splits


def _first_on_the_right(
    feature: Feature, thresholds: NDArray[np.float64], dtype: Any = np.float64
) -> NDArray[np.float64]:
    """The least floats that go right, for scikit-learn asks `float32(x) <= threshold`.

    Found by bisection over all doubles, which sort as their sign and their bits do.
    """

    def doubles(ranks: NDArray[np.int64]) -> NDArray[np.float64]:
        return np.asarray(np.copysign(np.abs(ranks).view(np.float64), ranks))

    high = np.full(len(thresholds), np.inf).view(np.int64)
    low = -high
    with np.errstate(over="ignore"):
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            goes_right = feature(doubles(middle).astype(dtype)).astype(np.float32) > thresholds
            low, high = np.where(goes_right, low, middle), np.where(goes_right, middle, high)
        return doubles(high).astype(dtype).astype(np.float64)


def _nodes(estimator: Any, splits: dict[int, Split]) -> list[Node]:
    fitted, is_class = estimator.tree_, is_classifier(estimator)
    counts, weights = fitted.n_node_samples.tolist(), fitted.weighted_n_node_samples.tolist()
    left, right = fitted.children_left.tolist(), fitted.children_right.tolist()
    # scikit-learn measures entropy in bits, and rpart in natural units.
    unit = math.log(2) if estimator.criterion in ("entropy", "log_loss") else 1.0
    impurity = (np.maximum(fitted.impurity, 0) * fitted.weighted_n_node_samples * unit).tolist()
    values = fitted.value[:, 0].tolist()
    nodes, pending = [], [(0, 1)]
    while pending:
        place, number = pending.pop()
        weight, shares = weights[place], values[place]
        value, risk, details = shares[0], impurity[place], ()
        if is_class:
            value, risk = shares.index(max(shares)) + 1.0, weight * (1 - max(shares))
            masses = [share * weight for share in shares]
            details = (value, *masses, *shares, weight / weights[0])
        if split := splits.get(place):
            drop = impurity[place] - impurity[left[place]] - impurity[right[place]]
            improve = drop if is_class else drop / (risk or 1.0)
            split = replace(split, count=counts[place], improve=improve)
            pending += [(right[place], 2 * number + 1), (left[place], 2 * number)]
        nodes.append(Node(number, counts[place], weight, risk, value, details, primary=split))
    return nodes


def _with_complexity(nodes: list[Node]) -> tuple[tuple[Node, ...], CpRows]:
    """Give each split the cp at which weakest-link pruning removes it, so that `prune` works."""
    risks = {node.number: node.risk / (nodes[0].risk or 1.0) for node in nodes}
    # Below each node: groups of splits that go together, as (gain a split, splits), weakest first.
    groups: dict[int, list[tuple[float, int]]] = defaultdict(list)
    own = {0: math.inf}
    for number in (node.number for node in reversed(nodes) if node.primary):
        below = sorted(groups.pop(2 * number, []) + groups.pop(2 * number + 1, []))
        gain, count = risks[number] - risks[2 * number] - risks[2 * number + 1], 1
        while below and below[-1][0] >= gain / count:
            ratio, more = below.pop()
            gain, count = gain + ratio * more, count + more
        own[number] = max(round(gain / count, 14), 0.0)
        groups[number] = [*below, (own[number], count)]
    for node in nodes:
        own[node.number] = min(own.get(node.number, 0.0), own[node.number // 2])
    rows: list[tuple[float, ...]] = []
    made, error = 0, 1.0
    for ratio, count in [*sorted(groups[1], reverse=True), (0.0, 0)]:
        if not rows or ratio < rows[-1][0]:
            rows.append((ratio, made, max(error, 0.0)))
        made, error = made + count, error - ratio * count
    return tuple(replace(node, complexity=own[node.number]) for node in nodes), tuple(rows)

"""rpart as scikit-learn estimators, which take DataFrames with categories and gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from stattree.cart.fit import fit_frame
from stattree.cart.folds import DEFAULT_SEED
from stattree.data.files.read import as_frame
from stattree.data.formulas.frame import model_frame
from stattree.data.labels import label_of
from stattree.errors import DataError
from stattree.stats.arguments import choice
from stattree.tree.model import Tree
from stattree.tree.settings import Control, make_control

Cost = Sequence[float] | Mapping[str, float] | None


class _Rpart(BaseEstimator):  # type: ignore[misc]
    tree_: Tree

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """The predictors, under the names that the tree knows."""
        known = getattr(self, "feature_names_in_", ())
        if not reset and isinstance(X, pd.DataFrame) and X.columns.tolist() == list(known):
            return X  # scikit-learn's checks would take as long as the routing.
        if isinstance(X, pd.DataFrame) or hasattr(X, "__arrow_c_stream__"):
            frame = as_frame(X)
            validate_data(self, frame, reset=reset, skip_check_array=True)
        else:
            values = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
            frame = pd.DataFrame(values, copy=False)
        names = getattr(self, "feature_names_in_", None)
        if names is None:
            names = [f"x{place}" for place in range(frame.shape[1])]
        return frame.set_axis(names, axis=1)

    def _grow(
        self, frame: pd.DataFrame, y: Any, weights: Any, exposure: Any = None, **options: Any
    ) -> Tree:
        check_consistent_length(frame, y, exposure)
        suffix = ""
        while f"y{suffix}" in frame.columns or f"exposure{suffix}" in frame.columns:
            suffix += "_"
        response = f"y{suffix}"
        frame[response] = y
        if exposure is not None:
            frame[f"exposure{suffix}"] = check_array(exposure, ensure_2d=False)
            response = f"cbind(exposure{suffix}, {response})"
        weights = None if weights is None else np.asarray(weights)
        model = model_frame(f"{response} ~ .", frame, weights=weights)
        control = make_control({field.name: getattr(self, field.name) for field in fields(Control)})
        return fit_frame(model, control=control, cost=self.cost, seed=self.seed, **options)

    def _locate(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self, "tree_")
        is_strict = choice(self.unseen, ("error", "gap"), "unseen") == "error"
        return self.tree_.locate(self._frame(X, reset=False), "error" if is_strict else "code")

    def _values(self, X: Any) -> NDArray[np.float64]:
        where = self._locate(X)
        return np.array([node.value for node in self.tree_.nodes]).take(where)

    def apply(self, X: Any) -> NDArray[Any]:
        """Each row's node, by rpart's number."""
        where = self._locate(X)
        return np.array([node.number for node in self.tree_.nodes]).take(where)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """rpart's variable importance, in the order of the columns and scaled to sum to 1."""
        check_is_fitted(self, "tree_")
        names = [predictor.name for predictor in self.tree_.predictors]
        earned = self.tree_.variable_importance.reindex(names, fill_value=0.0).to_numpy()
        return np.asarray(earned / (earned.sum() or 1.0))


class RpartClassifier(ClassifierMixin, _Rpart):  # type: ignore[misc]
    """rpart's classification tree, as a scikit-learn estimator. The fitted tree is `tree_`.

    Parameters
    ----------
    split
        "gini" or "information".
    prior, loss
        The classes' prior shares, and the loss matrix with the truth in rows. They follow
        `classes_`, or are keyed by class.
    cost
        A number for each predictor, in order or by name, that divides its splits' gain.
    minsplit
        The fewest rows that a node needs to be split: 20, or three times `minbucket`.
    minbucket
        The fewest rows in a leaf: a third of `minsplit`.
    cp
        The share of the root's error that a split must remove: 0.01.
    maxdepth
        The greatest depth, where the root has 0: 30.
    maxcompete, maxsurrogate
        How many competing splits (4) and surrogates (5) to keep at each node.
    usesurrogate
        For a row that lacks the split's value: 0 stops it, 1 asks the surrogates, and 2 (the
        default) then sends it with the majority.
    surrogatestyle
        Whether surrogates are ranked by their agreement on all rows (0) or on those they have (1).
    xval
        The number of folds for the cp table. The default 0 skips cross-validation.
    seed
        The folds are those that R draws after `set.seed(seed)`.
    unseen
        "gap" routes a level that the fit never saw as a missing value. "error" refuses it.

    Examples
    --------
    >>> import stattree as st
    >>> iris = st.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> st.RpartClassifier().fit(X, y).score(X, y)
    0.96
    """

    def __init__(
        self,
        *,
        split: str = "gini",
        prior: Any = None,
        loss: Any = None,
        cost: Cost = None,
        minsplit: int | None = None,
        minbucket: int | None = None,
        cp: float = Control.cp,
        maxdepth: int = Control.maxdepth,
        maxcompete: int = Control.maxcompete,
        maxsurrogate: int = Control.maxsurrogate,
        usesurrogate: int = Control.usesurrogate,
        surrogatestyle: int = Control.surrogatestyle,
        xval: int = 0,
        seed: int = DEFAULT_SEED,
        unseen: str = "error",
    ) -> None:
        _keep(self, locals())

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        frame, labels = self._frame(X, reset=True), _target(y)
        codes, distinct = pd.factorize(labels, sort=True)
        if (codes < 0).any():
            raise DataError("y contains NaN or another gap. Leave those rows out.")
        # Checking the distinct labels is much quicker than checking every row's.
        check_classification_targets(np.repeat(distinct, 2))
        self.classes_ = np.asarray(distinct, labels.dtype)
        classes = self.classes_.tolist()
        response = pd.Categorical.from_codes(codes, pd.Index(list(map(label_of, classes))))
        parms = {"split": self.split, "prior": self.prior, "loss": self.loss}
        tree = self._grow(frame, response, sample_weight, method="class", parms=parms)
        self.tree_ = tree if isinstance(classes[0], str) else replace(tree, labels=tuple(classes))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of least expected loss, which under a `loss` need not be the likeliest."""
        places = self._values(X).astype(np.intp) - 1
        return self.classes_.take(places)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        where, count = self._locate(X), self.tree_.n_classes
        chances = np.zeros((len(self.tree_.nodes), len(self.classes_)))
        chances[:, :count] = [node.details[1 + count : -1] for node in self.tree_.nodes]
        return chances.take(where, axis=0)


class RpartRegressor(RegressorMixin, _Rpart):  # type: ignore[misc]
    """rpart's regression tree, as a scikit-learn estimator. The fitted tree is `tree_`.

    Parameters
    ----------
    method
        "anova" or "poisson".
    shrink
        The coefficient of variation of the prior that shrinks Poisson rates: 1.
    cost
        A number for each predictor, in order or by name, that divides its splits' gain.
    minsplit
        The fewest rows that a node needs to be split: 20, or three times `minbucket`.
    minbucket
        The fewest rows in a leaf: a third of `minsplit`.
    cp
        The share of the root's error that a split must remove: 0.01.
    maxdepth
        The greatest depth, where the root has 0: 30.
    maxcompete, maxsurrogate
        How many competing splits (4) and surrogates (5) to keep at each node.
    usesurrogate
        For a row that lacks the split's value: 0 stops it, 1 asks the surrogates, and 2 (the
        default) then sends it with the majority.
    surrogatestyle
        Whether surrogates are ranked by their agreement on all rows (0) or on those they have (1).
    xval
        The number of folds for the cp table. The default 0 skips cross-validation.
    seed
        The folds are those that R draws after `set.seed(seed)`.
    unseen
        "gap" routes a level that the fit never saw as a missing value. "error" refuses it.

    Examples
    --------
    >>> import stattree as st
    >>> iris = st.datasets.iris()
    >>> model = st.RpartRegressor(maxdepth=1).fit(iris[["Petal.Width"]], iris["Petal.Length"])
    >>> model.tree_.frame["yval"].round(3).tolist()
    [3.758, 1.462, 4.906]
    """

    def __init__(
        self,
        *,
        method: str = "anova",
        shrink: float | None = None,
        cost: Cost = None,
        minsplit: int | None = None,
        minbucket: int | None = None,
        cp: float = Control.cp,
        maxdepth: int = Control.maxdepth,
        maxcompete: int = Control.maxcompete,
        maxsurrogate: int = Control.maxsurrogate,
        usesurrogate: int = Control.usesurrogate,
        surrogatestyle: int = Control.surrogatestyle,
        xval: int = 0,
        seed: int = DEFAULT_SEED,
        unseen: str = "error",
    ) -> None:
        _keep(self, locals())

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> Self:
        """With method "poisson", `y` holds counts, and predictions are per unit of `exposure`."""
        frame = self._frame(X, reset=True)
        amounts = check_array(_target(y), ensure_2d=False, dtype=np.float64, input_name="y")
        method = choice(self.method, ("anova", "poisson"), "method")
        if exposure is not None and method == "anova":
            raise DataError('An exposure needs method="poisson".')
        parms = {"shrink": self.shrink}
        self.tree_ = self._grow(frame, amounts, sample_weight, exposure, method=method, parms=parms)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        return self._values(X)


def _keep(estimator: _Rpart, arguments: dict[str, Any]) -> None:
    """scikit-learn wants each parameter in the signature, and stored as it was given."""
    for name in arguments.keys() - {"self"}:
        setattr(estimator, name, arguments[name])


def _target(y: Any) -> NDArray[Any]:
    if y is None:
        raise DataError("fit requires y to be passed, but the target y is None.")
    return np.asarray(column_or_1d(y, warn=True))

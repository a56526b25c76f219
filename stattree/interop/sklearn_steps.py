"""Trace each column that a scikit-learn tree sees back through its Pipeline to the data."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from stattree.errors import ModelError

Values = NDArray[Any]
NEW_LEVEL = object()
"""Stands for any level that the encoder never saw."""
REFUSED = np.inf
"""The result for a value that makes the encoder raise an error. No tree is ever given it."""


@dataclass(frozen=True)
class Feature:
    """A function of one column of the data. On numbers, it never decreases."""

    column: int
    steps: tuple[Callable[[Values], Values], ...] = ()
    levels: tuple[Any, ...] | None = None
    is_ordered: bool = False
    is_scaled: bool = False
    scaled_with: tuple[int, ...] = ()

    def __call__(self, values: Values) -> Values:
        for step in self.steps:
            values = step(values)
        return values

    def then(self, step: Callable[[Values], Values], **changes: Any) -> "Feature":
        return replace(self, steps=(*self.steps, step), **changes)


def trace(step: Any, inputs: list[Feature]) -> list[Feature]:
    """The columns that a fitted step makes of its inputs."""
    if step is None or step == "passthrough":
        return inputs
    if isinstance(step, preprocessing.FunctionTransformer) and step.func is None:
        return inputs
    if isinstance(step, Pipeline):
        for _, inner in step.steps:
            inputs = trace(inner, inputs)
        return inputs
    if isinstance(step, ColumnTransformer):
        return _side_by_side(step, inputs)
    if isinstance(step, SelectorMixin):
        return [inputs[place] for place in step.get_support(indices=True)]
    if isinstance(step, SimpleImputer) and pd.isna(step.missing_values):
        return _imputed(step, inputs)
    if hasattr(step, "categories_") and not any(feature.is_scaled for feature in inputs):
        return _encoded(step, inputs)
    if type(step) in _SCALERS:
        columns = tuple(dict.fromkeys(feature.column for feature in inputs))
        return [
            feature.then(partial(_scaled, step, place), is_scaled=True, scaled_with=columns)
            for place, feature in enumerate(inputs)
        ]
    raise _unsupported(type(step).__name__)


def _unsupported(name: str) -> ModelError:
    return ModelError(
        f"Rules cannot be traced back through the Pipeline's {name}. Transform the data first, and "
        "pass the tree alone: from_sklearn(pipeline[-1], feature_names=the_new_names)."
    )


def _side_by_side(step: Any, inputs: list[Feature]) -> list[Feature]:
    if step.transformer_weights:
        raise _unsupported("transformer_weights")
    names = getattr(step, "feature_names_in_", range(len(inputs)))
    places = pd.Series(range(len(inputs)), index=names)
    outputs = []
    for _, inner, columns in step.transformers_:
        ends = [columns.start, columns.stop] if isinstance(columns, slice) else np.ravel(columns)
        if inner != "drop" and len(ends):
            by_name = any(isinstance(end, str) for end in ends)
            chosen = (places.loc if by_name else places.iloc)[columns]
            outputs += trace(inner, [inputs[place] for place in np.ravel(chosen)])
    return outputs


def _imputed(step: Any, inputs: list[Feature]) -> list[Feature]:
    def fill(filler: Any, values: Values) -> Values:
        filled = np.where(pd.isna(values), filler, values)
        return filled.astype(np.float32) if values.dtype == np.float32 else filled

    outputs = [
        feature.then(partial(fill, filler))
        for feature, filler in zip(inputs, step.statistics_, strict=True)
        if not pd.isna(filler)
    ]
    flagged = step.indicator_.features_ if step.add_indicator else ()
    return outputs + [inputs[place].then(pd.isna, is_scaled=True) for place in flagged]


def _encoded(step: Any, inputs: list[Feature]) -> list[Feature]:
    """Ask the encoder itself what it makes of each level, and of a new one."""
    takes_new = getattr(step, "handle_unknown", "ignore") != "error"
    size = max(map(len, step.categories_))
    probe = pd.DataFrame(
        {
            place: pd.Series(
                [*np.resize(known, size), _new_value(known) if takes_new else known[0]],
                dtype=known.dtype if known.dtype.kind in "Oif" else object,
            )
            for place, known in enumerate(step.categories_)
        }
    )
    with warnings.catch_warnings(action="ignore"):
        output = step.transform(
            probe.set_axis(getattr(step, "feature_names_in_", probe.columns), axis=1)
        )
    table = sparse.csc_array(output) if sparse.issparse(output) else np.asarray(output, float)

    def look_up(known: Values, column: int, values: Values) -> Values:
        part: Any = table[:, [column]]
        results = (part.toarray() if sparse.issparse(part) else part).ravel()
        rows = {None if pd.isna(level) else level: row for row, level in enumerate(known)}
        found = np.array([rows.get(None if pd.isna(value) else value, -1) for value in values])
        return np.where((found < 0) & (not takes_new), REFUSED, results[found])

    outputs: list[Feature] = []
    for place, (feature, known) in enumerate(zip(inputs, step.categories_, strict=True)):
        is_gap = pd.isna(known)
        if is_gap.sum() > pd.isna(feature(np.array([np.nan], object))).sum():
            raise ModelError(
                "The Pipeline treats None and NaN as different levels. Make every gap NaN, and "
                "fit it again."
            )
        changes = {
            "levels": feature.levels or tuple(known[~is_gap]),
            "is_ordered": isinstance(step, preprocessing.OrdinalEncoder),
        }
        for _ in range(_width(step, place, table.shape[1])):
            outputs.append(feature.then(partial(look_up, known, len(outputs)), **changes))
    return outputs


def _new_value(known: Values) -> Any:
    present = known[~pd.isna(known)].tolist()
    last = max(present, default="")
    return last + "?" if isinstance(last, str) else last + 2


def _width(step: Any, place: int, total: int) -> int:
    """How many columns an encoder makes of one input."""
    if not isinstance(step, preprocessing.OneHotEncoder):
        if type(step).__name__ not in ("OrdinalEncoder", "TargetEncoder"):
            raise _unsupported(type(step).__name__)
        return total // len(step.categories_)
    rare = step.infrequent_categories_[place] if hasattr(step, "infrequent_categories_") else None
    is_dropped = step.drop_idx_ is not None and step.drop_idx_[place] is not None
    return len(step.categories_[place]) - (0 if rare is None else len(rare) - 1) - is_dropped


def _scaled(step: Any, place: int, values: Values) -> Values:
    if values.dtype != np.float32:
        return _SCALERS[type(step)](step, place, values)
    # Where the roundings fall in single precision depends on the version, so the scaler is asked.
    table = np.zeros((len(values), step.n_features_in_), np.float32)
    table[:, place] = values
    with warnings.catch_warnings(action="ignore"), config_context(assume_finite=True):
        return np.asarray(step.transform(table))[:, place]


def _entry(values: Values | None, place: int, default: float) -> float:
    return default if values is None else float(values[place])


def _clipped(step: Any, values: Values, limits: tuple[float, float]) -> Values:
    return np.clip(values, *limits) if getattr(step, "clip", False) else values


# The same operations in the same order as scikit-learn's, so that the last bit agrees.
_SCALERS: dict[type, Callable[[Any, int, Values], Values]] = {
    preprocessing.StandardScaler: lambda step, place, x: (
        (x - (step.mean_[place] if step.with_mean else 0)) / _entry(step.scale_, place, 1)
    ),
    preprocessing.RobustScaler: lambda step, place, x: (
        (x - _entry(step.center_, place, 0)) / _entry(step.scale_, place, 1)
    ),
    preprocessing.MinMaxScaler: lambda step, place, x: _clipped(
        step, x * step.scale_[place] + step.min_[place], step.feature_range
    ),
    preprocessing.MaxAbsScaler: lambda step, place, x: _clipped(
        step, x / step.scale_[place], (-1, 1)
    ),
}

"""Checking rpart's `method`, `parms` and `cost`."""

import math
import numbers
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np
import pandas as pd

from stattree.data.formulas.frame import Response
from stattree.data.formulas.predictors import Predictor
from stattree.data.labels import label_of, match_labels
from stattree.errors import StattreeError
from stattree.stats.arguments import choice
from stattree.tree.settings import Method, Parms, reject_unknown

_CLASS_PARMS, _RATE_PARMS = ("split", "prior", "loss"), ("shrink", "method")
_INFERRED: dict[str, Method] = {"factor": "class", "surv": "exp", "matrix": "poisson"}


def choose_method(method: str | None, response: Response) -> Method:
    if method is None:
        return _INFERRED.get(response.kind, "anova")
    chosen: Method = choice(method, get_args(Method), "method")
    return chosen


def make_parms(
    given: Mapping[str, Any] | Parms | None, method: Method, classes: Sequence[str]
) -> Parms:
    if given is None or isinstance(given, Parms):
        return given or Parms()
    if not isinstance(given, Mapping):
        raise StattreeError('parms must be a dict, such as {"split": "information"}.')
    reject_unknown(given, [*_CLASS_PARMS, *_RATE_PARMS], "an entry of parms")
    given = {name: value for name, value in given.items() if value is not None}
    used = {"class": _CLASS_PARMS, "anova": ()}.get(method, _RATE_PARMS)
    if idle := [name for name in given if name not in used]:
        hint = ' Add method="class" for classes.' if idle[0] in _CLASS_PARMS else ""
        warnings.warn(f"Method {method} ignores {', '.join(idle)} in parms.{hint}", stacklevel=4)
    if method == "anova":
        return Parms()
    if method == "class":
        return Parms(
            split=choice(given.get("split", "gini"), ("gini", "information"), "split"),
            prior=_prior(given["prior"], classes) if "prior" in given else None,
            loss=_loss(given["loss"], classes) if "loss" in given else None,
        )
    error: Any = choice(
        given.get("method", "deviance"), ("deviance", "sqrt"), "The method in parms"
    )
    (shrink,) = _numbers([given.get("shrink", float(error == "deviance"))], ["shrink"], "shrink")
    return Parms(shrink=shrink, method=error)


def make_cost(given: Any, predictors: Sequence[Predictor]) -> tuple[float, ...] | None:
    if given is None:
        return None
    costs = _numbers(given, [predictor.name for predictor in predictors], "cost", 1.0)
    if min(costs) == 0:
        raise StattreeError("Every cost must be positive.")
    return costs


def _in_order(given: Any, names: Sequence[str], what: str, default: Any = None) -> list[Any]:
    """One entry for each name, from a sequence or from a mapping by name."""
    listed = ", ".join(names[:12]) + ", ..." * (len(names) > 12)
    if isinstance(given, pd.Series) and not isinstance(given.index, pd.RangeIndex):
        given = given.to_dict()
    if isinstance(given, Mapping):
        entries = [default] * len(names)
        indices = match_labels(map(label_of, given), names)
        for index, (key, entry) in zip(indices, given.items(), strict=True):
            if index < 0:
                raise StattreeError(f"{what} names {key!r}, which is not one of {listed}.")
            entries[index] = entry
    else:
        entries = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    if len(entries) != len(names) or any(entry is None for entry in entries):
        raise StattreeError(f"{what} needs {len(names)} entries, for {listed}.")
    return entries


def _numbers(
    given: Any, names: Sequence[str], what: str, default: float | None = None
) -> tuple[float, ...]:
    entries = _in_order(given, names, what, default)
    for entry in entries:
        if not (isinstance(entry, numbers.Real) and 0 <= float(entry) < math.inf):
            raise StattreeError(f"{what} takes finite numbers of 0 or more, not {entry!r}.")
    return tuple(map(float, entries))


def _prior(given: Any, classes: Sequence[str]) -> tuple[float, ...]:
    prior = _numbers(given, classes, "prior")
    if abs(sum(prior) - 1) > 1e-9:
        raise StattreeError(f"The prior must sum to 1, not {sum(prior):.10g}.")
    return prior


def _loss(given: Any, classes: Sequence[str]) -> tuple[tuple[float, ...], ...]:
    if isinstance(given, pd.DataFrame):
        is_plain = isinstance(given.index, pd.RangeIndex) and isinstance(
            given.columns, pd.RangeIndex
        )
        given = given.to_numpy() if is_plain else given.to_dict("index")
    if not isinstance(given, Mapping) and not (np.iterable(given) and all(map(np.iterable, given))):
        raise StattreeError(
            "Give the loss as rows, with the truth in rows, such as [[0, 1], [5, 0]]. "
            "R fills a flat list by column, which is easy to get wrong."
        )
    rows = []
    for index, row in enumerate(_in_order(given, classes, "loss", {})):
        if isinstance(row, Mapping) and index not in match_labels(map(label_of, row), classes):
            row = {**row, classes[index]: 0}
        rows.append(_numbers(row, classes, "Each row of loss", 1.0))
        if rows[-1][index] != 0:
            raise StattreeError(f"The loss of rightly predicting {classes[index]!r} must be 0.")
        if not any(rows[-1]):
            raise StattreeError(f"The loss has a row of zeros, for {classes[index]!r}.")
    return tuple(rows)

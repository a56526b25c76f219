"""What a fit is asked to predict: the response, checked and laid out for its method."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, assert_never

import numpy as np
from numpy.typing import NDArray

from stattree.cart import outcomes
from stattree.cart.kernels.layout import Objective
from stattree.cart.options import choose_method, make_parms
from stattree.cart.survival import rescale_times
from stattree.data.formulas.frame import ModelFrame
from stattree.data.limits import MAX_CLASSES, MAX_ENUMERATED_LEVELS
from stattree.data.vectors import count_rows
from stattree.errors import DataError
from stattree.tree.model import Label
from stattree.tree.settings import Method, Parms

Repeats = NDArray[Any] | None


@dataclass(frozen=True)
class Problem:
    method: Method
    parms: Parms
    outcome: Objective
    y: NDArray[Any]
    classes: tuple[str, ...] = ()
    labels: tuple[Label, ...] = ()


def pose(
    frame: ModelFrame, method: str | None, parms: Mapping[str, Any] | Parms | None, repeats: Repeats
) -> Problem:
    chosen, response = choose_method(method, frame.response), frame.response
    if chosen == "class":
        return _classes(frame, parms, repeats)
    fits = {"anova": ("numeric", "logical"), "poisson": ("numeric", "logical", "matrix", "surv")}
    if response.kind not in fits.get(chosen, ("surv",)):
        needs = {"anova": "a column of numbers", "poisson": "counts or cbind(time, events)"}
        raise DataError(
            f"Method {chosen} needs {needs.get(chosen, 'Surv(time, status)')} as its response, "
            f"and {response.name!r} is not that."
        )
    settings = make_parms(parms, chosen, ())
    if chosen == "anova":
        y = response.values if frame.offset is None else response.values - frame.offset
        if np.abs(y).max() > 1e100:
            raise DataError(f"{response.name!r} is too large to square. Rescale it.")
        return Problem(
            chosen, settings, outcomes.anova_outcome(y, frame.weights, repeats), y.copy()
        )
    if chosen != "poisson" and chosen != "exp":
        assert_never(chosen)
    time, events = _times_and_events(frame, chosen)
    outcome = outcomes.poisson_outcome(time, events, frame.weights, settings, repeats)
    return Problem(chosen, settings, outcome, np.column_stack((time, events)))


def _times_and_events(frame: ModelFrame, method: Method) -> tuple[NDArray[Any], NDArray[Any]]:
    values, name = frame.response.values, frame.response.name
    time, events = values.T if values.ndim == 2 else (np.ones(len(values)), values)
    if (flagged := time <= 0).any():
        raise DataError(f"The time in {name} is 0 or less in {count_rows(flagged, frame.kept)}.")
    if (flagged := events < 0).any():
        raise DataError(f"The count in {name} is negative in {count_rows(flagged, frame.kept)}.")
    if method == "exp":
        if not events.any():
            raise DataError(f"{name} has no deaths, so there is no hazard to model.")
        time = rescale_times(time, events)
    if frame.offset is not None:
        with np.errstate(over="ignore"):
            time = time * np.exp(frame.offset)
        if (flagged := np.isinf(time) | (time == 0)).any():
            raise DataError(
                f"The offset is too large in {count_rows(flagged, frame.kept)}. "
                "It must be a logarithm, as in offset(log(exposure))."
            )
    return time, events


def _classes(
    frame: ModelFrame, parms: Mapping[str, Any] | Parms | None, repeats: Repeats
) -> Problem:
    original, response = frame.response, frame.response.as_factor()
    name, codes = response.name, response.values
    if frame.offset is not None:
        raise DataError("An offset has no meaning for classes.")
    n_classes = int(codes.max()) + 1
    if codes.min() == n_classes - 1:
        raise DataError(
            f"The outcome {name!r} has only one class, {response.levels[n_classes - 1]!r}, "
            "so there is nothing to tell apart."
        )
    if n_classes > MAX_CLASSES:
        raise DataError(
            f"The outcome {name!r} has {n_classes:,} classes; the limit is {MAX_CLASSES:,}. "
            'If it is an amount, make it a column of numbers and use method "anova".'
        )
    if n_classes > 2:
        _refuse_large_factors(frame, n_classes)
    settings = make_parms(parms, "class", response.levels[:n_classes])
    outcome = outcomes.class_outcome(codes, n_classes, frame.weights, settings, repeats)
    for level, prior, ratio in zip(
        response.levels, settings.prior or (), outcome.priors, strict=False
    ):
        if prior > 0 and ratio == 0:
            raise DataError(
                f"The class {level!r} has a prior of {prior:g}, but no rows with weight."
            )
    labels: tuple[Label, ...] = ()
    if original.kind != "factor":
        numbers = np.empty(n_classes)
        numbers[codes] = original.values
        is_whole = original.is_integer and (numbers % 1 == 0).all()
        labels = tuple(
            map(bool if original.kind == "logical" else int if is_whole else float, numbers)
        )
    return Problem("class", settings, outcome, codes.copy(), response.levels, labels)


def _refuse_large_factors(frame: ModelFrame, n_classes: int) -> None:
    for predictor, codes in zip(frame.predictors, frame.columns, strict=True):
        if predictor.kind == "factor" and len(predictor.levels) > MAX_ENUMERATED_LEVELS:
            n_levels = np.count_nonzero(np.bincount(codes + 1)[1:])
            if n_levels > MAX_ENUMERATED_LEVELS:
                raise DataError(
                    f"{predictor.name!r} has {n_levels:,} levels. With {n_classes} classes every "
                    f"division of them must be tried, and the limit is {MAX_ENUMERATED_LEVELS} "
                    "levels. Group its levels, make it ordered, or leave it out."
                )

"""Checks of the arguments that the tests share."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.errors import DataError, StattreeError

Word = TypeVar("Word", bound=str)

ALTERNATIVES = ("two.sided", "less", "greater")


def choice(value: str, options: Sequence[Word], name: str) -> Word:
    """The option that `value` names or, as in R, abbreviates. `two-sided` is `two.sided`."""
    wanted = str(value).replace("-", ".").replace("_", ".").lower()
    matches = [option for option in options if option.lower().startswith(wanted)]
    if len(matches) != 1:
        raise StattreeError(f"{name} must be one of {', '.join(options)}, not {value!r}.")
    return matches[0]


def numbers(values: Any, name: str) -> NDArray[np.float64]:
    """An array of at least one dimension, with NaN for every kind of gap."""
    try:
        array = np.atleast_1d(values)
        if array.dtype == object:
            array = np.where(pd.isna(array), np.nan, array)
        return array.astype(float)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold numbers ({error}).") from error


def vector(values: Any, name: str) -> NDArray[np.float64]:
    array = numbers(values, name)
    if array.size not in array.shape:
        raise DataError(f"{name} must be one column of numbers, not of shape {array.shape}.")
    return array.ravel()


def number(value: Any, name: str) -> float:
    array = numbers(value, name)
    if array.size != 1 or not np.isfinite(array).all():
        raise StattreeError(f"{name} must be one finite number, not {value!r}.")
    return float(array.item())


def probability(value: Any, name: str, ends: bool = False) -> float:
    """A number between 0 and 1; `ends` admits 0 and 1 themselves."""
    result = number(value, name)
    if not (0 <= result <= 1 if ends else 0 < result < 1):
        raise StattreeError(f"{name} must lie between 0 and 1, not {value}.")
    return result


def nonnegative(values: Any, name: str) -> NDArray[np.float64]:
    array = numbers(values, name)
    if not (np.isfinite(array) & (array >= 0)).all():
        raise DataError(f"{name} must hold finite numbers of 0 or more, with none missing.")
    return array


def counts(values: Any, name: str) -> NDArray[np.float64]:
    array = nonnegative(values, name)
    whole = np.rint(array)
    if (np.abs(array - whole) > 1e-7).any():
        raise DataError(f"{name} must hold whole counts. Weights and amounts are not counts.")
    if (whole > 2**53).any():
        raise DataError(f"{name} holds {whole.max():g}, which is too large to be an exact count.")
    return whole


def same_length(**columns: Any) -> None:
    if len({len(column) for column in columns.values()}) > 1:
        lengths = " and ".join(f"{name} has {len(column):,}" for name, column in columns.items())
        raise DataError(f"The lengths must be equal, but {lengths} values.")

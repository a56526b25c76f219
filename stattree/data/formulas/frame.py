"""The model frame: a formula's variables, typed and encoded, on the rows that rpart keeps."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from stattree.data.formulas.evaluation import compute, find_column, match_name, unknown_column
from stattree.data.formulas.formula import Formula, parse_formula, response_parts
from stattree.data.formulas.predictors import Predictor, describe_variable
from stattree.data.formulas.syntax import (
    Call,
    Column,
    Expression,
    columns_of,
    deparse,
    is_operation,
    r_source,
)
from stattree.data.limits import MAX_COLUMNS
from stattree.data.reading_log import reading_log, require_settled
from stattree.data.vectors import Vector, as_factor, count_rows, describe_kind, from_series
from stattree.errors import DataError, FormulaError

Positions = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Response:
    """The left of a formula: float64, int32 codes for a factor, or two float64 columns.

    `cbind` gives the kind "matrix". `Surv` gives "surv": the time, then the status as 0 or 1.
    """

    name: str
    expression: Expression
    kind: Literal["numeric", "logical", "factor", "matrix", "surv"]
    values: NDArray[Any]
    levels: tuple[str, ...] = ()
    is_integer: bool = False

    def as_factor(self) -> "Response":
        """The response as classes, which R's `factor()` would make of it."""
        if self.kind == "factor":
            return self
        if self.kind == "matrix" or self.kind == "surv":
            raise DataError(f"The response {self.name} has two columns, so it has no classes.")
        factor = as_factor(Vector(self.kind, self.values, (), self.is_integer), self.name)
        return Response(self.name, self.expression, "factor", factor.values, factor.levels)


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """Everything that a fit needs from the data. Arrays may be views of it: never write to them.

    `kept` holds the positions of the retained rows among the data's `n_rows`, and `dropped`
    counts the others by reason. `formula_text` is R source with `.` written out.
    """

    formula: Formula
    formula_text: str
    predictors: tuple[Predictor, ...]
    columns: tuple[NDArray[Any], ...]
    response: Response
    offset: NDArray[np.float64] | None
    weights: NDArray[np.float64] | None
    kept: Positions
    n_rows: int
    dropped: dict[str, int]

    def take(self, positions: ArrayLike) -> "ModelFrame":
        """Some of the retained rows, by position or by mask, with the same types and levels."""
        rows = np.asarray(positions)
        rows = rows if rows.size else rows.astype(np.intp)
        return replace(
            self,
            columns=tuple(column[rows] for column in self.columns),
            response=replace(self.response, values=self.response.values[rows]),
            offset=None if self.offset is None else self.offset[rows],
            weights=None if self.weights is None else self.weights[rows],
            kept=self.kept[rows],
        )


def model_frame(
    formula: str | Formula,
    data: pd.DataFrame,
    *,
    weights: str | ArrayLike | None = None,
) -> ModelFrame:
    """Apply a formula to data. `.` leaves out a column named as `weights`."""
    if not isinstance(formula, Formula):
        formula = parse_formula(formula)
    names = {str(name) for name in data.columns.tolist()}
    formula = formula.respelt(names)
    weight_names = [match_name(weights, names)] if isinstance(weights, str) else []
    variables, subtracted = _choose_variables(formula, data, set(weight_names))
    in_use = (formula.response, *variables, *formula.offsets)
    require_settled(data, [name for part in in_use for name in columns_of(part)] + weight_names)
    if len(data) == 0:
        raise DataError("The data has no rows.")

    outcome = _outcome(formula.response, data)
    vectors = [compute(variable, data) for variable in variables]
    offset = _offset(formula.offsets, data)
    row_weights = _weights(weights, data)

    reasons = {"missing response": np.logical_or.reduce([part.missing for part in outcome])}
    needed: Sequence[Expression] = ()
    if offset is not None:
        reasons["missing offset"] = np.isnan(offset)
    elif row_weights is None:
        # As in R, a weight, an offset or a subtracted variable is enough to keep a row.
        reasons["all predictors missing"], needed = _blank_rows(vectors, subtracted, data)
    kept, dropped = _retain(reasons, len(data))
    if dropped:
        outcome = [part.take(kept) for part in outcome]
        vectors = [vector.take(kept) for vector in vectors]
        offset = None if offset is None else offset[kept]
        row_weights = None if row_weights is None else row_weights[kept]

    if offset is not None:
        advice = " An exposure of 0 has no logarithm: leave such rows out."
        _refuse(np.isinf(offset), kept, "The offset is infinite", advice)
    if row_weights is not None:
        _check_weights(row_weights, kept)
    described = [
        describe_variable(variable, vector, data)
        for variable, vector in zip(variables, vectors, strict=True)
    ]
    return ModelFrame(
        formula=formula,
        formula_text=write_formula(formula, variables, needed),
        predictors=tuple(predictor for predictor, _ in described),
        columns=tuple(column for _, column in described),
        response=_response(formula.response, outcome, kept),
        offset=offset,
        weights=row_weights,
        kept=kept,
        n_rows=len(data),
        dropped=dropped,
    )


def _choose_variables(
    formula: Formula, data: pd.DataFrame, excluded: set[str]
) -> tuple[Sequence[Expression], Sequence[Expression]]:
    """The predictors, and the variables that the formula takes away."""
    names = [str(name) for name in data.columns.tolist()]
    present = set(names)
    for name in formula.columns:
        if name not in present:
            raise unknown_column(name, names, reading_log(data))
    variables = formula.expand(name for name in names if name not in excluded)
    if not variables:
        raise FormulaError(f"The formula {formula.text!r} leaves no predictors.")
    if len(variables) > MAX_COLUMNS:
        raise DataError(f"There are {len(variables):,} predictors; the limit is {MAX_COLUMNS:,}.")
    chosen = set(variables)
    if formula.response in chosen:
        raise FormulaError(f"{deparse(formula.response)!r} is both the response and a predictor.")
    label, count = Counter(map(deparse, variables)).most_common(1)[0]
    if count > 1:
        raise FormulaError(f"Two predictors would both be labelled {label!r}. Rename the column.")
    chosen.add(formula.response)
    return variables, [v for v in dict.fromkeys(formula.variables) if v not in chosen]


def _numbers(vector: Vector, subject: str) -> NDArray[np.float64]:
    if vector.kind not in ("numeric", "logical"):
        raise DataError(f"{subject} must hold numbers, not {describe_kind(vector.kind)}.")
    return vector.values


def _outcome(response: Expression, data: pd.DataFrame) -> list[Vector]:
    if not columns_of(response):
        raise FormulaError(
            f"The response {deparse(response)} names no column. "
            "Column names go in backticks, not in quotes."
        )
    parts = response_parts(response)
    vectors = [compute(part, data) for part in parts]
    if len(parts) == 2:
        for part, vector in zip(parts, vectors, strict=True):
            _numbers(vector, f"{deparse(part)!r} in {deparse(response)}")
        if _is_survival(response):
            vectors[1] = _status(vectors[1].values, deparse(parts[1]))
    return vectors


def _is_survival(response: Expression) -> bool:
    return isinstance(response, Call) and response.function == "Surv"


def _status(values: NDArray[np.float64], name: str) -> Vector:
    """R reads a status as 1/2 if the largest value is 2, and otherwise as 0/1."""
    status = values - 1 if (values == 2).any() else values
    is_invalid = (status != 0) & (status != 1) & ~np.isnan(status)
    advice = f" Say which value is the event, as in Surv(time, {r_source(Column(name))} == 1)."
    _refuse(is_invalid, None, f"The status {name!r} fits neither 0/1 nor 1/2 coding", advice)
    return Vector("numeric", status)


def _response(expression: Expression, parts: list[Vector], kept: Positions) -> Response:
    name, first = deparse(expression), parts[0]
    if first.has_levels:
        factor = as_factor(first, name)
        return Response(name, expression, "factor", factor.values, factor.levels)
    is_infinite = np.logical_or.reduce([np.isinf(part.values) for part in parts])
    _refuse(is_infinite, kept, f"The response {name!r} is infinite")
    if len(parts) == 2:
        values = np.column_stack([part.values for part in parts])
        return Response(name, expression, "surv" if _is_survival(expression) else "matrix", values)
    if first.kind == "logical":
        return Response(name, expression, "logical", first.values)
    return Response(name, expression, "numeric", first.values, is_integer=first.is_integer)


def _offset(offsets: Sequence[Expression], data: pd.DataFrame) -> NDArray[np.float64] | None:
    if not offsets:
        return None
    total = np.zeros(len(data))
    for offset in offsets:
        values = _numbers(compute(offset, data), f"The offset {deparse(offset)!r}")
        # The logarithm of a negative exposure must not pass for a gap in the data.
        if (undefined := np.isnan(values)).any():
            for name in columns_of(offset):
                undefined &= ~compute(Column(name), data).missing
            advice = " Look for a negative exposure."
            _refuse(undefined, None, f"The offset {deparse(offset)} is undefined", advice)
        total += values
    return total


def _weights(weights: str | ArrayLike | None, data: pd.DataFrame) -> NDArray[np.float64] | None:
    if weights is None:
        return None
    if isinstance(weights, str):
        return _numbers(from_series(find_column(data, weights)), f"The weights {weights!r}")
    if np.shape(weights) != (len(data),):
        raise DataError(
            f"The weights must be a column name or one number for each of the {len(data):,} rows, "
            f"but their shape is {np.shape(weights)}."
        )
    if (
        isinstance(weights, pd.Series)
        and not weights.index.equals(data.index)
        and weights.index.isin(data.index).all()
    ):
        raise DataError(
            "The weights have the data's index in another order. Pass weights.loc[data.index] to "
            "match them by label, or weights.to_numpy() to match them by position."
        )
    series = weights if isinstance(weights, pd.Series) else pd.Series(np.asarray(weights))
    return _numbers(from_series(series), "The weights")


def _check_weights(weights: NDArray[np.float64], kept: Positions) -> None:
    _refuse(np.isnan(weights), kept, "The weight is missing")
    _refuse(weights < 0, kept, "The weight is negative")
    _refuse(np.isinf(weights), kept, "The weight is infinite")
    if not weights.any():
        raise DataError("Every weight is zero.")


def _refuse(
    flagged: NDArray[np.bool_], kept: Positions | None, problem: str, advice: str = ""
) -> None:
    if flagged.any():
        raise DataError(f"{problem} in {count_rows(flagged, kept)}.{advice}")


def _blank_rows(
    vectors: list[Vector], subtracted: Sequence[Expression], data: pd.DataFrame
) -> tuple[NDArray[np.bool_], list[Expression]]:
    """The rows with no observed variable, and the subtracted variables that save some row."""
    blank = np.ones(len(data), dtype=bool)
    for vector in vectors:
        blank &= vector.missing
        if not blank.any():
            return blank, []
    needed = []
    for variable in subtracted:
        missing = compute(variable, data).missing
        if (blank & ~missing).any():
            needed.append(variable)
            blank &= missing
    return blank, needed


def _retain(reasons: dict[str, NDArray[np.bool_]], n_rows: int) -> tuple[Positions, dict[str, int]]:
    """Count each dropped row under its first reason."""
    keep = np.ones(n_rows, dtype=bool)
    dropped = {}
    for reason, flagged in reasons.items():
        if count := int(np.count_nonzero(flagged & keep)):
            dropped[reason] = count
            keep &= ~flagged
    if not keep.any():
        counts = ", ".join(f"{reason}: {count:,}" for reason, count in dropped.items())
        raise DataError(f"No rows are left to fit ({counts}).")
    return np.flatnonzero(keep), dropped


def write_formula(
    formula: Formula, variables: Sequence[Expression], subtracted: Sequence[Expression]
) -> str:
    def term(variable: Expression) -> str:
        return f"({r_source(variable)})" if is_operation(variable) else r_source(variable)

    offsets = [Call("offset", (offset,)) for offset in formula.offsets]
    added = " + ".join(map(term, (*variables, *offsets)))
    return " - ".join([f"{r_source(formula.response)} ~ {added}", *map(term, subtracted)])

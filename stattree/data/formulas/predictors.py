"""What a model remembers about each predictor, so that new data is read the same way."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.data.formulas.evaluation import compute, find_column
from stattree.data.formulas.operators import numbers, read_number
from stattree.data.formulas.parser import parse_expression
from stattree.data.formulas.single_precision import ScaledCuts
from stattree.data.formulas.syntax import Column, Expression, columns_of, deparse, r_source
from stattree.data.labels import MISSING, UNSEEN, match_labels
from stattree.data.reading_log import require_settled
from stattree.data.vectors import (
    Vector,
    as_factor,
    as_time,
    count_rows,
    describe_kind,
    on_clock,
    with_levels,
    zone_of,
)
from stattree.errors import DataError, ModelError

__all__ = ["MISSING", "UNSEEN", "Predictor", "PredictorKind", "describe_variable"]

PredictorKind = Literal["numeric", "logical", "date", "datetime", "factor", "ordered"]


@dataclass(frozen=True)
class Predictor:
    """A variable of a model: its label in rpart, how it is computed, its type and its levels."""

    name: str
    expression: Expression
    kind: PredictorKind
    levels: tuple[str, ...] = ()
    column_kinds: tuple[str, ...] = field(default=(), compare=False)
    """For a computed variable, the type of each column that it read, if known. SQL needs them."""
    zone: str = field(default="", compare=False)
    """The time zone in which its times are cut. With none, any column is read on its own clock."""
    scaled: ScaledCuts | None = field(default=None, compare=False)
    """For a column that reaches a scikit-learn tree through a scaler."""

    @property
    def is_factor(self) -> bool:
        return self.kind in ("factor", "ordered")

    @property
    def reads_times(self) -> bool:
        return not {"date", "datetime"}.isdisjoint((self.kind, *self.column_kinds))

    def to_dict(self) -> dict[str, Any]:
        """The predictor as plain JSON values."""
        return {
            "name": self.name,
            "expression": r_source(self.expression),
            "kind": self.kind,
            "levels": list(self.levels),
            "column_kinds": list(self.column_kinds),
            **({"zone": self.zone} if self.reads_times else {}),
            **({"scaled": [self.scaled.columns, self.scaled.cuts]} if self.scaled else {}),
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Predictor":
        """Read what `to_dict` wrote."""
        match saved:
            case {
                "name": str(name),
                "expression": str(text),
                "kind": kind,
                "levels": [*levels],
                "column_kinds": [*kinds],
            } if kind in get_args(PredictorKind) and all(
                isinstance(level, str) for level in (*levels, *kinds)
            ):
                try:
                    expression, scaled = parse_expression(text), None
                    if "scaled" in saved:
                        peers, cuts = saved["scaled"]
                        pairs = tuple((float(cut), float(single)) for cut, single in cuts)
                        scaled = ScaledCuts(tuple(map(str, peers)), pairs) if pairs else None
                except (ValueError, TypeError) as error:
                    raise ModelError(f"The saved predictor {name!r} is unusable. {error}") from None
                found = cls(name, expression, kind, tuple(levels), tuple(kinds), scaled=scaled)
                # Trees that name no zone were cut in UTC.
                return replace(
                    found, zone=str(saved.get("zone", "UTC")) if found.reads_times else ""
                )
        raise ModelError("A saved predictor needs a name, an expression, a known kind and levels.")

    def encode(
        self, frame: pd.DataFrame, *, unseen: Literal["error", "code"] = "error"
    ) -> NDArray[Any]:
        """The predictor's values in `frame`: float64 with NaN for gaps, or int32 level codes.

        Dates are days and datetimes are seconds since 1970. A gap in a factor is MISSING. A level
        that the model lacks is an error or, with `unseen="code"`, UNSEEN.
        """
        require_settled(frame, columns_of(self.expression))
        if self.zone:
            frame = on_clock(frame, self.zone, columns_of(self.expression))
        vector = compute(self.expression, frame)
        if self.is_factor:
            return self._codes(with_levels(vector), unseen)
        if self.kind in ("date", "datetime"):
            if vector.is_time or vector.has_levels:
                try:
                    return as_time(vector, self.kind).values
                except DataError as error:
                    raise DataError(f"{self.name!r} holds dates in the model: {error}") from None
        elif vector.kind in ("numeric", "logical") or vector.is_integer:
            values = numbers(vector)
            return self.scaled.route(values, self.name, frame) if self.scaled else values
        # An empty column has whatever type its reader guessed.
        if vector.missing.all():
            return np.full(len(frame), np.nan)
        raise DataError(
            f"{self.name!r} holds {describe_kind(self.kind)} in the model, but "
            f"{describe_kind(vector.kind)} in this data{_example(vector)}. Convert the column."
        )

    def _codes(self, vector: Vector, unseen: str) -> NDArray[np.int32]:
        if vector.levels == self.levels:
            return vector.values
        codes = vector.per_level(match_labels(vector.levels, self.levels), MISSING)
        if unseen == "error" and (is_new := codes == UNSEEN).any():
            new = [vector.levels[code] for code in pd.unique(vector.values[is_new])]
            raise DataError(
                f"{self.name!r} has {'a level' if len(new) == 1 else 'levels'} that the model has "
                f"never seen, {_some(new)}, in {count_rows(is_new)}. "
                f"The model knows {_some(list(self.levels)) or 'none'}."
            )
        return codes


def describe_variable(
    expression: Expression, vector: Vector, frame: pd.DataFrame
) -> tuple[Predictor, NDArray[Any]]:
    """Describe a variable whose values in `frame` are `vector`, and encode those values."""
    name = deparse(expression)
    read = () if isinstance(expression, Column) else columns_of(expression)
    kinds = tuple(compute(Column(column), frame).kind for column in read)
    if vector.has_levels:
        vector = as_factor(vector, name)
    assert vector.kind != "text"
    predictor = Predictor(name, expression, vector.kind, vector.levels, kinds)
    if predictor.reads_times:
        zones = {zone_of(find_column(frame, column)) for column in columns_of(expression)} - {""}
        predictor = replace(predictor, zone=zones.pop() if len(zones) == 1 else "")
    return predictor, vector.values


def _some(levels: list[str]) -> str:
    shown = ", ".join(map(repr, levels[:8]))
    return f"{shown} and {len(levels) - 8:,} more" if len(levels) > 8 else shown


def _example(vector: Vector) -> str:
    """Point to a cell that is no number or, failing that, to any cell."""
    if not vector.has_levels:
        return ""
    is_word = vector.per_level([np.isnan(read_number(level)) for level in vector.levels], 0)
    row = int((is_word if is_word.any() else ~vector.missing).argmax())
    return f", such as {vector.levels[vector.values[row]]!r} in row {row + 1:,}"

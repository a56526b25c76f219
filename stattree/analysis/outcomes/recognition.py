"""Working out the outcome from a formula, the roles and the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.outcomes.families import FAMILIES
from stattree.analysis.outcomes.outcome import Kind, Outcome
from stattree.analysis.outcomes.reading import numbers_in
from stattree.analysis.outcomes.summarised import cell_dispersion, looks_like_money, may_be_cells
from stattree.data.formulas.evaluation import compute, match_name
from stattree.data.formulas.formula import parse_formula, response_parts
from stattree.data.formulas.syntax import (
    Call,
    Column,
    Expression,
    Number,
    Text,
    deparse,
)
from stattree.data.reading_log import require_settled
from stattree.data.vectors import Vector, as_factor, describe_kind
from stattree.errors import DataError, StattreeError
from stattree.stats.events import resolve_event
from stattree.stats.intervals import Floats

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("binary", "binomial", "class", "proportion"), "binary"),
    **dict.fromkeys(("frequency", "count", "poisson"), "frequency"),
    **dict.fromkeys(("amount", "severity", "mean", "numeric"), "amount"),
}
# Whole numbers are taken for counts up to this size, or with a base up to this dispersion.
_LARGEST_COUNT = 20
_MOST_DISPERSION = 50
_STRAY_SHARE = 0.05
_PAIRS = ("Surv(", "cbind(")


@dataclass(frozen=True)
class Target:
    """What a call says about its outcome. `method` is that of a tree that was grown on it."""

    response: Expression
    offsets: Sequence[Expression] = ()
    method: str | None = None
    roles: Mapping[str, Expression] = field(default_factory=dict)
    kind: str | None = None
    event: Any = None


def name_roles(
    data: pd.DataFrame, given: Mapping[str, Any]
) -> tuple[pd.DataFrame, dict[str, Expression]]:
    """Each role as a column. One that came as an array is added to a view of the data."""
    roles: dict[str, Expression] = {}
    for role, values in given.items():
        if values is None or (role == "cluster" and values is False):
            continue
        if role == "response" and isinstance(values, str) and values.startswith(_PAIRS):
            roles[role] = (
                Column(values) if values in data else parse_formula(f"{values} ~ .").response
            )
            continue
        if isinstance(values, str):
            roles[role] = Column(match_name(values, set(map(str, data.columns))))
            continue
        if np.shape(values) != (len(data),):
            raise DataError(
                f"{role} must be a column name or one value for each of the {len(data):,} rows, "
                f"but its shape is {np.shape(values)}."
            )
        name = role
        if isinstance(values, pd.Series):
            if not values.index.equals(data.index) and values.index.isin(data.index).all():
                raise DataError(
                    f"{role} has the data's index in another order. Match it by label with "
                    ".loc[data.index], or by position with .to_numpy()."
                )
            values = values.array
        twin = getattr(given[role], "name", None)
        if isinstance(twin, str) and twin in data and data[twin].array.equals(pd.array(values)):
            name = twin
        else:
            while name in data.columns:
                name += "_"
            data = data.assign(**{name: values})
        roles[role] = Column(name)
    return data, roles


def infer_outcome(data: pd.DataFrame, target: Target) -> Outcome:
    kind, event, method = target.kind, target.event, target.method
    if kind is not None and kind not in _KINDS:
        raise StattreeError(f"outcome must be binary, frequency or amount, not {kind!r}.")
    if len(data) == 0:
        raise DataError("The data has no rows.")
    asked = _KINDS[kind] if kind else None
    value, parts = _unpack(data, target.response, target.offsets, dict(target.roles), method)
    outcome = Outcome(deparse(value), "amount", "normal", value, **parts)  # type: ignore[arg-type]
    outcome = replace(outcome, is_survival=_is_survival(target.response))
    require_settled(data, outcome.columns)
    for role in ("exposure", "expected", "premium", "weights", "trials"):
        if parts.get(role) == value:
            raise StattreeError(f"{outcome.name!r} cannot be both the outcome and the {role}.")
    vector = compute(value, data)
    if vector.is_time:
        raise DataError(f"The outcome {outcome.name!r} holds {describe_kind(vector.kind)}.")
    if vector.missing.all():
        raise DataError(f"The outcome {outcome.name!r} is missing in every row.")
    if vector.has_levels:
        if asked not in (None, "binary") and not (asked == "frequency" and outcome.base):
            raise DataError(f"An outcome of {kind} needs numbers, but {outcome.name!r} holds text.")
        return _classes(outcome, vector, event, data)

    values = vector.values[np.isfinite(vector.values)]
    is_whole = bool((values == np.rint(values)).all())
    is_yes_no = bool(((values == 0) | (values == 1)).all())
    if asked == "binary" and outcome.exposure and is_whole and not is_yes_no and event is None:
        outcome = replace(outcome, exposure=None, trials=outcome.trials or outcome.exposure)
    if outcome.trials:
        has_other_base = outcome.base and not outcome.expected
        if has_other_base or asked not in (None, "binary") or event is not None:
            raise StattreeError(
                f"With trials, {outcome.name!r} is the number of events among them, so event, "
                "another kind of outcome and an exposure with no expected do not apply."
            )
        return replace(outcome, kind="binary", family="poisson" if outcome.base else "binomial")
    if outcome.is_survival and values.min(initial=1) == 1 and event is None:
        return replace(outcome, kind="binary", family="poisson")  # No row is censored.
    is_two_codes = is_whole and not outcome.base and set(pd.unique(values)) == {1, 2}
    if asked == "binary" or (
        asked is None and (event is not None or method == "class" or is_yes_no or is_two_codes)
    ):
        return _classes(outcome, vector, event, data)
    if event is not None:
        raise StattreeError(f"event applies to classes, not to an outcome of {kind}.")
    # A stray negative among counts over an exposure is a fault to report, not a sign of amounts.
    strays = _STRAY_SHARE * len(values) if outcome.base else 0
    may_be_counts = asked is None and is_whole and np.count_nonzero(values < 0) <= strays
    if asked != "amount" and may_be_cells(outcome, vector.values):
        dispersion = cell_dispersion(outcome, data)
        if dispersion and (
            asked or (dispersion <= _MOST_DISPERSION and not looks_like_money(outcome, data))
        ):
            return replace(outcome, kind="frequency", family="poisson", cell_dispersion=dispersion)
    if may_be_counts and _are_counts(outcome, vector.values, data, method):
        asked = "frequency"
    if asked == "frequency":
        return replace(outcome, kind="frequency", family="poisson")
    return replace(outcome, family=_family_of_amounts(outcome, vector, data))


def _is_survival(response: Expression) -> bool:
    return isinstance(response, Call) and response.function == "Surv"


def _unpack(
    data: pd.DataFrame,
    response: Expression,
    offsets: Sequence[Expression],
    roles: dict[str, Expression],
    method: str | None,
) -> tuple[Expression, dict[str, Expression]]:
    """Take the exposure out of `cbind`, `Surv` and `offset`."""
    match response:
        case Call("cbind", (events, Call("-", (trials, taken)))) if taken == events and not method:
            return events, {"trials": trials} | roles  # The form that R's glm takes.
    *factors, value = response_parts(response)
    if _is_survival(response) and (compute(value, data).values == 2).any():
        value = Call("==", (value, Number(2)))
    for offset in offsets:
        is_log = isinstance(offset, Call) and offset.function == "log"
        if method == "anova" or not (method or is_log or factors):
            value = Call("-", (value, offset))
        elif isinstance(offset, Call) and is_log and len(offset.arguments) == 1:
            factors.append(offset.arguments[0])
        else:
            factors.append(Call("exp", (offset,)))
    if factors:
        written = reduce(lambda left, right: Call("*", (left, right)), factors)
        if written not in (roles.get("expected"), roles.get("premium"), roles.get("trials")):
            given = roles.setdefault("exposure", written)
            if method is None and given != written:
                raise StattreeError(
                    f"The formula gives the exposure as {deparse(written)}, but the exposure "
                    f"option as {deparse(given)}. Keep one of them."
                )
    return value, roles


def _classes(outcome: Outcome, vector: Vector, event: Any, data: pd.DataFrame) -> Outcome:
    factor = as_factor(vector, outcome.name)
    repeats = numbers_in(data, outcome.trials, "trials") if outcome.trials else None
    counts = np.bincount(factor.values + 1, repeats, len(factor.levels) + 1)[1:]
    if np.count_nonzero(counts) == 1:
        raise DataError(
            f"The outcome {outcome.name!r} has only one class, "
            f"{factor.levels[counts.argmax()]!r}, so there is nothing to tell apart."
        )
    level = resolve_event(event, factor.levels, counts)
    place = factor.levels.index(level)
    if not counts[place]:
        raise DataError(f"No row of {outcome.name!r} has the event {level!r}.")
    label: Expression = Text(level)
    if not vector.has_levels:
        label = Number(float(vector.values[(factor.values == place).argmax()]))
    value: Expression = Call("==", (outcome.value, label))
    if label == Number(1) and set(factor.levels) in ({"0", "1"}, {"FALSE", "TRUE"}):
        value = outcome.value
    if outcome.trials:
        value = Call("*", (value, outcome.trials))
    return replace(
        outcome,
        kind="binary",
        family="poisson" if outcome.base else "binomial",
        value=value,
        response=outcome.value,
        event=level,
        classes=tuple(name for name, count in zip(factor.levels, counts, strict=True) if count),
    )


def _are_counts(outcome: Outcome, values: Floats, data: pd.DataFrame, method: str | None) -> bool:
    if outcome.base is None and method != "poisson":
        return bool(np.nanmin(values) == 0 and np.nanmax(values) <= _LARGEST_COUNT)
    if np.nanmax(values) <= _LARGEST_COUNT:
        return True
    role = "expected" if outcome.expected else "exposure"
    base = numbers_in(data, outcome.base, role) if outcome.base else np.ones(len(values))
    is_usable = np.isfinite(values) & np.isfinite(base) & (base > 0)
    if not is_usable.any():
        return True
    values, base = values[is_usable], base[is_usable]
    residuals = values - base * values.sum() / base.sum()
    return bool(residuals @ residuals <= _MOST_DISPERSION * values.sum())


def _family_of_amounts(outcome: Outcome, vector: Vector, data: pd.DataFrame) -> str:
    is_used = ~vector.missing
    for role in ("exposure", "expected", "premium", "weights"):
        if part := getattr(outcome, role):
            is_used &= numbers_in(data, part, role) > 0
    least = vector.values[is_used].min(initial=np.inf)
    return next(name for name, family in FAMILIES.items() if family.admits(least))


def for_holdout(outcome: Outcome, data: pd.DataFrame) -> Outcome:
    """Amounts take a wider family if a second table has zeros or negatives that the first lacks."""
    if outcome.kind != "amount":
        return outcome
    family = _family_of_amounts(outcome, compute(outcome.value, data), data)
    return replace(outcome, family=max(outcome.family, family, key=list(FAMILIES).index))

"""Reading an outcome's rows from a table: what is refused, and what is left out."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.rows import Rows
from stattree.data.formulas.evaluation import compute, find_column
from stattree.data.formulas.syntax import Call, Expression, columns_of, deparse
from stattree.data.labels import UNSEEN, match_labels
from stattree.data.reading_log import require_settled
from stattree.data.vectors import count_rows, describe_kind, with_levels
from stattree.errors import DataError
from stattree.messages import say
from stattree.stats.intervals import Floats

Mask = NDArray[np.bool_]
MISSING_OUTCOME: str = say("missing outcome")
NO_PREDICTOR: str = say("all predictors missing")
UNUSABLE: dict[str, tuple[str, str]] = {
    "weights": (say("missing weights"), say("zero weights")),
    "exposure": (say("missing exposure"), say("zero exposure")),
    "expected": (say("missing expected"), say("zero expected")),
    "premium": (say("missing premium"), say("zero premium")),
    "trials": (say("missing trials"), say("zero trials")),
}
"""For each role that holds numbers, why a row is left out: its number is missing, or is zero."""
_LARGEST = 1e75  # Sums of products of two columns, squared, must stay finite.


def numbers_in(data: pd.DataFrame, expression: Expression, role: str) -> Floats:
    vector = compute(expression, data)
    if vector.kind not in ("numeric", "logical"):
        raise DataError(
            f"The {role} {deparse(expression)!r} must hold numbers, "
            f"not {describe_kind(vector.kind)}."
        )
    return vector.values


class RefusedRows(DataError):
    """Keeps its parts, for a caller whose rows each stand for many."""

    flagged: Mask
    problem: str
    advice: str


def refuse(flagged: Mask, problem: str, advice: str = "") -> None:
    if flagged.any():
        refusal = RefusedRows(f"{problem} in {count_rows(flagged)}.{advice}")
        refusal.flagged, refusal.problem, refusal.advice = flagged, problem, advice
        raise refusal


def checked_columns(
    outcome: Outcome, data: pd.DataFrame
) -> tuple[Floats, dict[str, Floats], NDArray[np.intp] | None]:
    """The outcome's values, the numbers in each role and the cluster codes, of every row."""
    require_settled(data, outcome.columns)
    if len(data) == 0:
        raise DataError("The data has no rows.")
    _check_classes(outcome, data)
    value = numbers_in(data, outcome.value, "outcome")
    roles = {
        role: numbers_in(data, part, role) for role in UNUSABLE if (part := getattr(outcome, role))
    }
    _check_values(outcome, value, roles)
    cluster: NDArray[np.intp] | None = None
    if isinstance(outcome.cluster, Call):
        columns = [find_column(data, name) for name in columns_of(outcome.cluster)]
        cluster = np.asarray(data.groupby(columns, sort=False, dropna=False).ngroup(), np.intp)
    elif outcome.cluster:
        labels = find_column(data, deparse(outcome.cluster))
        keys = labels.map(str, na_action="ignore") if labels.dtype == object else labels
        cluster = pd.factorize(keys, sort=True)[0]
        if outcome.is_cluster_found:
            cluster = np.where(cluster < 0, cluster.max() + np.cumsum(cluster < 0), cluster)
        refuse((cluster < 0) & ~np.isnan(value), f"The cluster {labels.name!r} is missing")
    return value, roles, cluster


def read_rows(
    outcome: Outcome, data: pd.DataFrame, unusable: Mapping[str, Mask] | None = None
) -> tuple[Rows, dict[str, int]]:
    """The usable rows, and how many were left out for each reason, `unusable` ones included."""
    value, roles, cluster = checked_columns(outcome, data)
    reasons = {MISSING_OUTCOME: np.isnan(value)}
    for role, values in roles.items():
        missing, zero = UNUSABLE[role]
        reasons |= {missing: np.isnan(values), zero: values == 0}
    keep, left_out = np.ones(len(data), bool), {}
    for reason, flagged in (reasons | dict(unusable or {})).items():
        if count := int(np.count_nonzero(flagged & keep)):
            left_out[reason] = count
            keep &= ~flagged
    if not keep.any():
        raise nothing_left(left_out)
    rows = Rows(
        outcome,
        np.arange(len(data)),
        value,
        base=roles.get("expected", roles.get("premium", roles.get("exposure"))),
        weights=roles.get("weights"),
        repeats=roles.get("trials"),
        cluster=cluster,
        exposure=roles.get("exposure") if outcome.expected or outcome.premium else None,
        excess=_excess(outcome, data),
    )
    rows = rows.take(keep) if left_out else rows
    if outcome.baseline and rows.base is not None:
        rows = replace(rows, base=outcome.baseline.at(rows.base), exposure=rows.base)
    return (_ungroup(rows) if outcome.trials else rows), left_out


def _excess(outcome: Outcome, data: pd.DataFrame) -> Floats | None:
    if outcome.cap is None:
        return None
    uncapped = numbers_in(data, outcome.cap.uncapped, "outcome")
    refuse(np.isinf(uncapped), f"The outcome {outcome.name!r} is infinite")
    return np.maximum(uncapped - outcome.cap.limit, 0)


def nothing_left(left_out: Mapping[str, int]) -> DataError:
    counts = ", ".join(f"{reason}: {count:,}" for reason, count in left_out.items())
    return DataError(f"No rows are left to test ({counts}).")


def require_variation(rows: Rows) -> None:
    """Refuse rows in which no segment could differ from another."""
    outcome, value = rows.outcome, rows.value
    if value.min() == value.max() and (rows.base is None or value[0] == 0):
        what = "only one class" if outcome.kind == "binary" else f"only the value {value[0]:g}"
        raise DataError(
            f"The outcome {outcome.name!r} has {what} in the rows that can be used, "
            "so there is nothing to tell apart."
        )
    if rows.cluster is not None and (count := np.count_nonzero(np.bincount(rows.cluster))) < 3:
        raise DataError(
            f"The cluster {outcome.roles['cluster']!r} has only {count} value(s). It should name "
            "the policyholder, or whatever else several rows share."
        )


def _check_classes(outcome: Outcome, data: pd.DataFrame) -> None:
    """In a second table, another spelling of the event must not pass for no event."""
    if outcome.response is None:
        return
    labels = with_levels(compute(outcome.response, data))
    is_new = labels.per_level(match_labels(labels.levels, outcome.classes), 0) == UNSEEN
    if is_new.any() and not outcome.trials:
        example = labels.levels[labels.values[is_new.argmax()]]
        known = ", ".join(map(repr, outcome.classes[:10]))
        advice = f" Its classes are {known}."
        if outcome.classes == ("0", "1"):
            advice += ' If it is a count, use outcome="frequency".'
        refuse(is_new, f"The outcome {outcome.name!r} has a new class, {example!r},", advice)


def _check_values(outcome: Outcome, value: Floats, roles: dict[str, Floats]) -> None:
    subject = f"The outcome {outcome.name!r}"
    subjects = {role: f"The {role} column {name!r}" for role, name in outcome.roles.items()}
    for name, values in ((subject, value), *((subjects[role], roles[role]) for role in roles)):
        refuse(np.isinf(values), f"{name} is infinite")
        refuse(np.abs(values) > _LARGEST, f"{name} is too large to square", " Rescale it.")
        if name != subject or outcome.kind != "amount":
            refuse(values < 0, f"{name} is negative")
    if outcome.kind == "frequency" and not outcome.weights:
        advice = ' For amounts or rates, use outcome="amount".'
        refuse(value % 1 > 0, f"{subject} is not a whole count", advice)
    for role in ("exposure", "expected", "premium"):
        if role in roles:
            problem = f"{subjects[role]} is 0, though {outcome.name!r} is not,"
            refuse((roles[role] == 0) & (np.abs(value) > 0), problem)
    if "trials" in roles:
        trials = roles["trials"]
        refuse(trials % 1 > 0, f"{subjects['trials']} is not a whole count")
        refuse(value % 1 > 0, f"{subject} is not a whole number of events")
        refuse(value > trials, f"{subject} exceeds the trials {outcome.roles['trials']!r}")


def _ungroup(rows: Rows) -> Rows:
    assert rows.repeats is not None
    repeats = np.column_stack((rows.value, rows.repeats - rows.value)).ravel()
    base, exposure = (x if x is None else x / rows.repeats for x in (rows.base, rows.exposure))
    rows = replace(rows, base=base, exposure=exposure)
    doubled = rows.take(np.arange(len(rows)).repeat(2))
    doubled = replace(doubled, value=np.tile([1.0, 0.0], len(rows)), repeats=repeats)
    return doubled.take(repeats > 0)

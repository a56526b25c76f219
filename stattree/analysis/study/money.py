"""Loss ratios, and caps on large amounts."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from stattree.analysis.outcomes.outcome import Cap, Outcome
from stattree.analysis.sources.partitions import Rule
from stattree.analysis.sources.source import DataTable, Scope
from stattree.data.formulas.syntax import Call, Expression, Number, columns_of, deparse
from stattree.errors import DataError, StattreeError
from stattree.stats import arguments


def outcome_kind(keywords: Mapping[str, Any]) -> Any:
    """The kind that was asked for. What is divided by premium is money, even in whole units."""
    return keywords.get("outcome") or ("amount" if keywords.get("premium") is not None else None)


def with_money(outcome: Outcome, table: DataTable, keywords: Mapping[str, Any]) -> Outcome:
    """The outcome as `cap` and `spread_excess` leave it."""
    if outcome.premium and (outcome.expected or outcome.kind != "amount"):
        raise StattreeError(
            "premium gives a loss ratio, so the outcome must be an amount, with no expected."
        )
    uncapped, limit = _written_cap(outcome.value)
    if (given := keywords.get("cap")) is not None:
        limit = min(_checked(given, outcome), limit)
    if math.isinf(limit) or outcome.kind == "binary":
        if keywords.get("spread_excess"):
            raise StattreeError("spread_excess needs a cap, as in cap=100000.")
        return outcome
    value = Call("pmin", (uncapped, Number(limit)))
    outcome = replace(outcome, name=deparse(uncapped), value=value, cap=Cap(limit, uncapped))
    return _spread(outcome, table) if keywords.get("spread_excess") else outcome


def _written_cap(value: Expression) -> tuple[Expression, float]:
    """`pmin(amount, 50000)` in a formula is a cap too."""
    match value:
        case Call("pmin", (inner, Number(limit)) | (Number(limit), inner)) if columns_of(inner):
            return inner, limit
    return value, math.inf


def _checked(given: Any, outcome: Outcome) -> float:
    limit = arguments.number(given, "cap")
    if not limit > 0:
        raise StattreeError(f"cap must be above 0, not {given!r}.")
    if outcome.kind == "binary":
        raise StattreeError(f"cap applies to amounts and counts, but {outcome.name!r} is yes/no.")
    if outcome.kind == "frequency" and limit % 1 > 0:
        raise StattreeError(f"A cap on a count must be a whole number, not {given!r}.")
    return float(limit)


def _spread(outcome: Outcome, table: DataTable) -> Outcome:
    """Load every capped amount in one proportion, so that the total is the uncapped total."""
    assert outcome.cap is not None
    if outcome.kind != "amount":
        raise StattreeError(f"spread_excess applies to amounts, but {outcome.name!r} is a count.")
    everything = Rule(Call("==", (Number(1), Number(1))))
    sums = table.rows(Scope(outcome, outcome.columns, 0)).count(everything).sums
    if not sums["actual"][0] > 0:
        raise DataError("The capped amounts have no positive total to spread the excess over.")
    # An engine's threads add in any order, which must not show in the last digits.
    load = float(f"{1 + sums['excess'][0] / sums['actual'][0]:.12g}")
    value = Call("I", (Call("*", (outcome.value, Number(load))),))
    return replace(outcome, value=value, cap=replace(outcome.cap, load=load))

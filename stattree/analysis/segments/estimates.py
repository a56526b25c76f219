"""The node table's figures and classic tests, from sums alone."""

from typing import Any

import numpy as np
import pandas as pd

from stattree.analysis.outcomes.contrast import Contrast, classic_test, contrast
from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.sums import Places, Sums, parent_places
from stattree.analysis.segments.limits import classic_limits, searched_limits
from stattree.analysis.study.options import Options
from stattree.errors import DataError
from stattree.messages import say
from stattree.stats.intervals import Floats

FULL_CREDIBILITY = 1082
CREDIBILITY_STANDARD = say("1,082 events: within 5% of the true value with 90% probability")
# A variance that is a smaller share of the squares is lost in their rounding.
_LEAST_SPREAD = 1e-10


def tree_labels(rules: dict[int, str]) -> pd.DataFrame:
    """The table's first columns, from each node's rule in the tree's order."""
    return pd.DataFrame(
        {
            "node": list(rules),
            "parent": pd.Series(
                [number // 2 or pd.NA for number in rules],
                dtype="Int64" if max(rules) < 2**63 else object,
            ),
            "depth": [number.bit_length() - 1 for number in rules],
            "leaf": [2 * number not in rules for number in rules],
            "rule": list(rules.values()),
        }
    )


def parents_of(labels: pd.DataFrame) -> Places:
    """The position of each row's parent. Stated segments all have the root."""
    if labels["depth"].max() <= 1:
        return np.zeros(len(labels), np.int64)
    return parent_places(labels["node"].tolist())


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def describe(
    outcome: Outcome, sums: Sums, options: Options, critical: Floats | None = None
) -> dict[str, Any]:
    """Every column that needs neither the tree's shape nor a verdict.

    The intervals allow for a search if its `critical` values are given.
    """
    against = contrast(outcome, sums, np.zeros(len(sums["n"]), np.int64))
    estimate, rest = against.estimate, against.rest
    if outcome.kind == "amount" and _squares(sums, estimate)[0] < _LEAST_SPREAD * sums["yy"][0]:
        raise DataError(
            f"The outcome {outcome.name!r} hardly varies: its {outcome.measure} is "
            f"{estimate[0]:.5g} in every row tested. If later digits matter, subtract a constant."
        )
    columns: dict[str, Any] = {
        "n": as_counts(sums["n"]),
        "share": sums["n"] / sums["n"][0],
        "events": as_counts(sums["events"]),
    }
    if outcome.cluster:
        columns["clusters"] = as_counts(sums["clusters"])
    if outcome.exposure and ("exposure" in sums or outcome.base == outcome.exposure):
        columns["exposure"] = sums.get("exposure", sums["base"])
    if outcome.weights and not outcome.base:
        columns["weight"] = sums["base"]
    if outcome.kind == "amount" or outcome.weights or outcome.expected:
        columns["actual"] = sums["actual"]
    if outcome.expected:
        columns["expected"] = sums["base"]
    elif outcome.baseline:
        columns["expected"] = sums["base"] * estimate[0]
    if outcome.premium:
        columns["premium"] = sums["base"]
    if "excess" in sums:
        columns |= {"excess": sums["excess"], "capped": as_counts(sums["capped"])}
    limits = classic = classic_limits(outcome, sums, against, options)
    if critical is not None:
        limits = searched_limits(outcome, sums, against, options, critical)
    columns["estimate"] = estimate
    columns["conf_low"], columns["conf_high"] = limits["conf"]
    columns["classic_low"], columns["classic_high"] = classic["conf"]
    columns["index"] = estimate / estimate[0]
    columns |= {"rest_n": as_counts(rest["n"]), "rest_events": as_counts(rest["events"])}
    columns["rest_estimate"] = against.rest_estimate

    columns["difference"] = estimate - against.rest_estimate
    columns["difference_low"], columns["difference_high"] = limits["difference"]
    columns["ratio"] = estimate / against.rest_estimate
    columns["ratio_low"], columns["ratio_high"] = limits["ratio"]

    if outcome.kind == "frequency":
        columns["dispersion"] = _squares(sums, estimate) / (estimate * sums["spread"])
    if "median" in sums:
        columns["median"] = sums["median"]
    if "largest" in sums:
        columns["largest_share"] = sums["largest"] / sums["actual"]
    columns["gain"] = sums["actual"] / sums["actual"][0]
    columns["credibility"] = _credibility(outcome, sums, against)
    statistic, p_value = classic_test(outcome, sums, against, options.correct)
    test = outcome.test
    if options.correct and outcome.is_plain_binary:
        test = say("two-proportion z-test with Yates' correction")
    return columns | {"test": test, "exact": False, "statistic": statistic, "p_classic": p_value}


@np.errstate(divide="ignore", invalid="ignore")
def cumulative_gains(labels: pd.DataFrame, sums: Sums, ranking: Floats) -> dict[str, Floats]:
    """The shares of the base and of the outcome that the leaves hold, highest `ranking` first."""
    leaves = np.flatnonzero(labels["leaf"])
    leaves = leaves[np.argsort(-ranking[leaves], kind="stable")]
    columns = {}
    for name, key in (("cumulative_share", "base"), ("cumulative_gain", "actual")):
        columns[name] = np.full(len(labels), np.nan)
        columns[name][leaves] = np.cumsum(sums[key][leaves]) / sums[key][0]
    return columns


def as_counts(values: Floats) -> Any:
    """Integers, where every value is whole."""
    rounded = np.rint(values)
    is_whole = np.abs(values - rounded).max() < 1e-6 and rounded.max() < 2**53
    return rounded.astype(np.int64) if is_whole else values


def _squares(sums: Sums, estimate: Floats) -> Floats:
    """The sum of squared residuals."""
    return np.maximum(sums["yy"] - 2 * estimate * sums["ye"] + estimate**2 * sums["ee"], 0)


def _credibility(outcome: Outcome, sums: Sums, against: Contrast) -> Floats:
    """The square-root rule. An amount counts as the events that would be as precise as it is."""
    events = sums["events"]
    if outcome.weights and outcome.kind != "amount":
        # By amount, a few large policies make the events count for less.
        events = np.nan_to_num(sums["actual"] * sums["base"] / sums["spread"])
    if outcome.kind == "amount":
        variance = against.own_variance * outcome.distribution.variance(against.estimate)
        events = np.nan_to_num(against.estimate**2 / variance)
    return np.minimum(np.sqrt(events / FULL_CREDIBILITY), 1.0)

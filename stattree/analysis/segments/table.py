"""Whole node tables: figures from sums, joined to verdicts."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from stattree.analysis.outcomes.contrast import Whole, classic_test, contrast
from stattree.analysis.outcomes.families import BINOMIAL
from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.sums import Places, Sums
from stattree.analysis.search.verdicts import Adjustment, Verdicts
from stattree.analysis.segments.estimates import (
    as_counts,
    cumulative_gains,
    describe,
    parents_of,
)
from stattree.analysis.segments.limits import eased
from stattree.analysis.segments.renewals import YearLink
from stattree.analysis.study.options import Options
from stattree.messages import say
from stattree.stats.fisher import TwoByTwo
from stattree.stats.intervals import Floats
from stattree.stats.multiplicity import p_adjust

# With fewer expected events than this on either side, the test is exact.
FEW_EVENTS = 10


def node_table(
    outcome: Outcome, labels: pd.DataFrame, sums: Sums, verdicts: Verdicts, options: Options
) -> pd.DataFrame:
    """The table of a tree whose verdicts allow for its search."""
    critical = eased(outcome, sums, parents_of(labels), verdicts.critical)
    columns = describe(outcome, sums, options, critical)
    columns |= cumulative_gains(labels, sums, columns["estimate"])
    if outcome.against == "expected":
        # Nothing chose the whole portfolio, so it has the test of a stated segment.
        whole = {key: values[:1] for key, values in sums.items()}
        for name, own in _fixed_tests(outcome, whole, columns["test"], options).items():
            columns[name] = _with_first(own[0], np.broadcast_to(columns[name], len(labels)))
    return _assemble(outcome, labels, columns, verdicts, options.alpha)


def plain_adjustment(options: Options) -> Adjustment:
    names = {"holm": say("Holm's method"), "none": say("no method")}
    text = say(
        "The segments were chosen without these rows, so p-values are adjusted only for their "
        "number, by {method}.",
        method=names.get(options.adjust, say("the {name} method", name=options.adjust)),
    )
    return Adjustment("plain", text)


def fixed_table(
    outcome: Outcome,
    labels: pd.DataFrame,
    sums: Sums,
    options: Options,
    link: YearLink | None = None,
) -> pd.DataFrame:
    """The table of segments that were chosen without these rows, so that plain tests hold.

    With a `link` to the rows that did choose them, each test first loses what that carries over.
    """
    parent, root = parents_of(labels), np.zeros(len(labels), np.int64)
    critical = -special.ndtri(options.alpha / 2) + (
        np.abs(link.carried(root, "all")) if link else root
    )
    columns = describe(outcome, sums, options, critical if link else None)
    columns |= _fixed_tests(outcome, sums, columns["test"], options)
    p_value = columns["p_classic"]
    p_split = _fixed_p_values(outcome, sums, parent, "parent", options.correct)[0]
    if link:
        p_value = link.discounted(p_value, outcome, sums, root, "all")
        p_split = link.discounted(p_split, outcome, sums, parent, "parent")
    # Two children that hold all of their parent's rows make one comparison.
    is_pair = (np.bincount(parent[1:], minlength=len(parent)) == 2) & (
        np.bincount(parent[1:], sums["n"][1:], len(parent)) == sums["n"]
    )
    comparison = np.where(is_pair[parent], -parent - 1, np.arange(len(parent)))
    comparison[0] = 0
    _, first, which = np.unique(comparison, return_index=True, return_inverse=True)
    verdicts = Verdicts(
        p_adjusted=p_adjust(_with_first(np.nan, p_value), options.adjust),
        p_split=p_adjust(p_split[first], options.adjust)[which],
        p_floor=np.zeros(len(labels)),
        corrected=columns["estimate"],
        critical=critical,
        adjustment=plain_adjustment(options),
    )
    return _assemble(outcome, labels, columns, verdicts, options.alpha)


def _fixed_tests(outcome: Outcome, sums: Sums, usual: str, options: Options) -> dict[str, Any]:
    root = np.zeros(len(sums["n"]), np.int64)
    p_value, is_exact = _fixed_p_values(outcome, sums, root, "all", options.correct)
    exact = say("Fisher's exact test") if outcome.is_plain_binary else say("exact Poisson test")
    names = pd.array([exact if each else usual for each in is_exact], dtype="str")
    return {"p_classic": p_value, "test": names, "exact": is_exact}


def _with_first(first: Any, values: Any) -> list[Any]:
    return [first, *values[1:].tolist()]


@np.errstate(divide="ignore", invalid="ignore")
def beside_training(table: pd.DataFrame, sums: Sums, training: Sums) -> pd.DataFrame:
    """Add the training figures, and rank the leaves by them, as a user of the tree would."""
    estimate = training["actual"] / training["base"]
    return table.assign(
        **cumulative_gains(table, sums, estimate),
        train_n=as_counts(training["n"]),
        train_events=as_counts(training["events"]),
        train_estimate=estimate,
    )


def _assemble(
    outcome: Outcome,
    labels: pd.DataFrame,
    columns: dict[str, Any],
    verdicts: Verdicts,
    alpha: float,
) -> pd.DataFrame:
    p_adjusted = np.array(_with_first(columns["p_classic"][0], verdicts.p_adjusted))
    significant = p_adjusted <= alpha
    excess = columns["estimate"] - 1 if outcome.against == "expected" else columns["difference"]
    direction = np.where(excess > 0, "higher", "lower")
    otherwise = np.where(np.isnan(p_adjusted), "untested", "not significant")
    tests = {name: columns.pop(name) for name in ("test", "exact", "statistic", "p_classic")}
    first: dict[str, Any] = {name: labels[name].array for name in labels.columns}
    return pd.DataFrame(
        {
            **first,
            **columns,
            "estimate_corrected": verdicts.corrected,
            **tests,
            "p_adjusted": p_adjusted,
            "p_split": _with_first(np.nan, verdicts.p_split),
            "p_floor": _with_first(0.0, verdicts.p_floor),
            "significant": significant,
            "verdict": np.where(significant, direction, otherwise),
        }
    )


@np.errstate(divide="ignore", invalid="ignore")
def _fixed_p_values(
    outcome: Outcome, sums: Sums, whole: Places, name: Whole, correct: bool
) -> tuple[Floats, Any]:
    """Each node's p-value against the rest of `whole`, and whether an exact test gave it."""
    against = contrast(outcome, sums, whole, name)
    rest, p_value = against.rest, classic_test(outcome, sums, against, correct)[1]
    total = sums["actual"][whole]
    share = sums["base"] / sums["base"][whole]
    is_tested = (sums["n"] > 0) & (rest["n"] > 0)
    is_exact = np.zeros(len(whole), bool)
    if outcome.is_plain_binary:
        rarer = np.minimum(total, sums["n"][whole] - total)
        is_exact = is_tested & (rarer * np.minimum(share, 1 - share) < FEW_EVENTS)
        for place in np.flatnonzero(is_exact):
            cells = [(s["actual"][place], (s["n"] - s["actual"])[place]) for s in (sums, rest)]
            p_value[place] = TwoByTwo(np.rint(cells).astype(np.int64)).p_value(1, "two.sided")
    elif outcome.kind != "amount" and outcome.against == "expected" and name == "all":
        # As below, but the count is Poisson, with no total to condition on.
        scale = against.own_variance * sums["base"] if outcome.weights else 1
        count, expected = sums["actual"] / scale, sums["base"] / scale
        more = np.where(count > 0, special.gammainc(count, expected), 1.0)
        exact = np.minimum(2 * np.minimum(special.gammaincc(count + 1, expected), more), 1)
        is_exact = (expected < FEW_EVENTS) & (exact >= p_value)
        p_value = np.where(is_exact, exact, p_value)
    elif outcome.kind != "amount":
        # Given the total, a node's count is binomial. That ignores overdispersion, so the
        # larger p-value stands. Weighted events count as the plain ones that would be as precise.
        count, others = sums["actual"], rest["actual"]
        if outcome.distribution is BINOMIAL:
            is_common = total > sums["base"][whole] / 2
            count = np.where(is_common, sums["base"] - count, count)
            others = np.where(is_common, rest["base"] - others, others)
        if outcome.weights:
            scale = against.variance / (1 / sums["base"] + 1 / rest["base"])
            count, others = count / scale, others / scale
        fewer = np.where(others > 0, special.betainc(others, count + 1, 1 - share), 1.0)
        more = np.where(count > 0, special.betainc(count, others + 1, share), 1.0)
        exact = np.minimum(2 * np.minimum(fewer, more), 1)
        is_few = (count + others) * np.minimum(share, 1 - share) < FEW_EVENTS
        is_exact = is_tested & is_few & (exact >= p_value)
        p_value = np.where(is_exact, exact, p_value)
    return p_value, is_exact

"""R's prop.test and binom.test."""

import math
from typing import Any

import numpy as np

from stattree.errors import DataError
from stattree.stats import arguments, intervals, pearson
from stattree.stats.intervals import Floats
from stattree.stats.r_print import data_name, format_number
from stattree.stats.result import HypothesisTest, sided, two_sided_level


def prop_test(
    x: Any,
    n: Any = None,
    p: Any = None,
    alternative: str = "two.sided",
    conf_level: float = 0.95,
    correct: bool = True,
) -> HypothesisTest:
    """R's `prop.test`: whether groups share one rate, or have given rates, by Pearson's X-squared.

    Parameters
    ----------
    x
        The events of each group, or a table of two columns: events, then non-events.
    n
        The trials of each group, unless `x` is a table.
    p
        Each group's rate under the null hypothesis. By default the rates are equal, or 0.5 for one
        group.
    alternative
        "two.sided", "less" or "greater".
    conf_level
        The level of the confidence interval.
    correct
        Whether to apply Yates' correction. Without it, two groups get the pooled z-test.

    Returns
    -------
    HypothesisTest
        The rates and the p-value, with an interval for one rate or the difference of two.

    Examples
    --------
    >>> import stattree as st
    >>> round(st.prop_test([12, 20], [40, 130]).p_value, 5)
    0.06627
    """
    alternative = arguments.choice(alternative, arguments.ALTERNATIVES, "alternative")
    conf_level = arguments.probability(conf_level, "conf_level")
    numbers, events, trials, rates = _groups(x, n, p)
    groups = len(events)
    observed = np.column_stack([events, trials - events])
    if rates is None:
        expected = pearson.expected_counts(observed)
    else:
        expected = np.column_stack([trials * rates, trials * (1 - rates)])
    pearson.warn_if_sparse(expected)
    estimate = events / trials
    one_sample, two_sample = groups == 1, groups == 2 and rates is None
    if not (one_sample or two_sample):
        alternative = "two.sided"
    level = two_sided_level(conf_level, alternative)

    correction = 0.5 if correct and groups <= 2 else 0.0
    conf_int = None
    if two_sample:
        pair = events[0], trials[0], events[1], trials[1]
        corrected = bool(correct and estimate[0] != estimate[1])
        z = float(intervals.two_proportion_z(*pair, correct)[0])
        statistic = z * z
        conf_int = sided(intervals.difference_interval(*pair, level, correct), alternative, -1, 1)
    else:
        if one_sample:
            correction = min(correction, abs(events[0] - expected[0, 0]))
            interval = intervals.wilson_interval(events, trials, level, correction)
            conf_int = sided(interval, alternative, 0.0, 1.0)
        corrected = correction > 0
        statistic = pearson.x_squared(observed, expected, correction)
        z = math.copysign(math.sqrt(statistic), events[0] - expected[0, 0])

    df = groups - (rates is None)
    if alternative == "two.sided":
        p_value = pearson.x_squared_p_value(statistic, df)
    else:
        p_value = float(intervals.normal_p_value(z, alternative))
    subject = "equality of proportions" if rates is None else "given proportions"
    title = "proportions test" if one_sample else f"test for {subject}"
    preposition = "with" if corrected else "without"
    return HypothesisTest(
        method=f"{groups}-sample {title} {preposition} continuity correction",
        data_name=_describe(x, n, rates),
        statistic=statistic,
        statistic_name="X-squared",
        parameter=df,
        p_value=p_value,
        estimate=_figures(estimate),
        estimate_names=("p",) if one_sample else tuple(f"prop {i}" for i in numbers),
        null_value=None if rates is None else _figures(rates),
        null_name="p",
        alternative=alternative,
        conf_int=conf_int,
        conf_level=conf_level if conf_int else None,
    )


def _groups(x: Any, n: Any, p: Any) -> tuple[list[int], Floats, Floats, Floats | None]:
    """Numbers (from 1), events, trials and null rates of the groups that have no gap."""
    table = arguments.numbers(x, "x")
    if table.ndim == 2 and table.shape[1] == 2:
        events, trials = table[:, 0], table.sum(axis=1)
    elif n is None:
        raise DataError("Give n, the trials, or make x a table with columns of events and others.")
    else:
        events, trials = arguments.vector(x, "x"), arguments.vector(n, "n")
    arguments.same_length(x=events, n=trials)
    complete = ~np.isnan(events + trials)
    rates = None
    if p is not None:
        rates = np.array([arguments.probability(rate, "p") for rate in arguments.vector(p, "p")])
        arguments.same_length(x=events, p=rates)
        rates = rates[complete]
    events = arguments.nonnegative(events[complete], "x")
    trials = arguments.nonnegative(trials[complete], "n")
    _check_trials(events, trials)
    if rates is None and len(events) == 1:
        rates = np.array([0.5])
    return (np.flatnonzero(complete) + 1).tolist(), events, trials, rates


def _check_trials(events: Floats, trials: Floats) -> None:
    if len(trials) == 0 or (trials == 0).any():
        raise DataError("Every group needs at least one trial.")
    if (events > trials).any():
        raise DataError("There are more events (x) than trials (n).")


def _figures(values: Floats) -> float | tuple[float, ...]:
    return float(values[0]) if len(values) == 1 else tuple(values.tolist())


def _describe(x: Any, n: Any, rates: Floats | None) -> str:
    text = data_name(x, "x") + ("" if n is None else f" out of {data_name(n, 'n')}")
    if rates is None:
        return text
    if len(rates) == 1:
        return f"{text}, null probability {format_number(rates[0], 15)}"
    return f"{text}, null probabilities {data_name(rates, 'p')}"


def binom_test(
    x: Any, n: Any = None, p: float = 0.5, alternative: str = "two.sided", conf_level: float = 0.95
) -> HypothesisTest:
    """R's `binom.test`: the exact test of one rate.

    Parameters
    ----------
    x
        The number of events, or [events, others].
    n
        The number of trials, where `x` is one number.
    p
        The rate under the null hypothesis.
    alternative
        "two.sided", "less" or "greater".
    conf_level
        The level of the confidence interval.

    Returns
    -------
    HypothesisTest
        The rate, with its Clopper-Pearson interval and the p-value.

    Examples
    --------
    >>> import stattree as st
    >>> round(st.binom_test(9, 10).p_value, 5)
    0.02148
    """
    from scipy import stats

    alternative = arguments.choice(alternative, arguments.ALTERNATIVES, "alternative")
    conf_level = arguments.probability(conf_level, "conf_level")
    p = arguments.probability(p, "p", ends=True)
    given = arguments.counts(x, "x").ravel()
    if len(given) == 2:
        trials = int(given.sum())
    elif len(given) == 1 and n is not None:
        trials = int(arguments.counts(arguments.number(n, "n"), "n")[0])
    else:
        raise DataError("Give one count x with its trials n, or x as [events, non-events].")
    events = int(given[0])
    _check_trials(given[:1], np.array([trials]))
    interval = intervals.binomial_interval(events, trials, two_sided_level(conf_level, alternative))
    return HypothesisTest(
        method="Exact binomial test",
        data_name=data_name(x, "x") + (f" and {data_name(n, 'n')}" if len(given) == 1 else ""),
        statistic=events,
        statistic_name="number of successes",
        parameter=trials,
        parameter_name="number of trials",
        p_value=float(stats.binomtest(events, trials, p, alternative.replace(".", "-")).pvalue),
        estimate=events / trials,
        estimate_names=("probability of success",),
        null_value=p,
        null_name="probability of success",
        alternative=alternative,
        conf_int=sided(interval, alternative, 0.0, 1.0),
        conf_level=conf_level,
    )

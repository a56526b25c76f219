"""Confidence limits: the classic ones, and those that hold for a segment that a search chose.

A chosen segment errs away from the rest, by up to the search's critical value. So the limit on
the side of no effect lies at that value, as in a simultaneous interval (Berk et al., 2013), and
the other limit stays (Benjamini, Hechtlinger and Stark, 2019).
"""

import numpy as np
from scipy import special

from stattree.analysis.outcomes.contrast import Contrast, contrast
from stattree.analysis.outcomes.families import Family
from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.sums import Places, Sums
from stattree.analysis.study.options import Options
from stattree.stats import intervals
from stattree.stats.intervals import Floats, Interval

Limits = dict[str, Interval]
"""The limits of the estimate ("conf"), the "difference" and the "ratio"."""

# With this many events, a node's variance can plausibly be twice what its own rows show.
_EVENTS_TO_DOUBLE = {"amount": 200, "frequency": 20, "binary": 20}
_FEWEST_AMOUNTS = 5
_LEAST_EASED = 4.0
_HALVINGS = 60


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def classic_limits(outcome: Outcome, sums: Sums, against: Contrast, options: Options) -> Limits:
    """The limits that would hold for one segment chosen beforehand."""
    level, estimate, rest = options.conf_level, against.estimate, against.rest
    size = 1 / _own_variance(outcome, sums, against)
    low, high = outcome.distribution.interval(estimate, size, against.own_df, level)
    is_constant = np.isinf(size)
    own = np.where(is_constant, estimate, low), np.where(is_constant, estimate, high)
    if outcome.is_plain_binary:
        counts = (sums["actual"], sums["n"], rest["actual"], rest["n"])
        difference = intervals.difference_interval(*counts, level, options.correct)
        ratio = intervals.relative_risk_interval(*counts, level)
    else:
        difference, ratio = _wald_limits(outcome.distribution, sums, against, level)
    return {"conf": own, "difference": difference, "ratio": ratio}


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def searched_limits(
    outcome: Outcome, sums: Sums, against: Contrast, options: Options, critical: Floats
) -> Limits:
    """`critical` is the normal score that makes each node significant at `options.alpha`."""
    family, mean, rest_mean = outcome.distribution, against.estimate, against.rest_estimate
    # The search is worth as many tests at one level as at another.
    log_tail = special.log_ndtr(-critical) + np.log((1 - options.conf_level) / options.alpha)
    score = -special.ndtri_exp(np.minimum(log_tail, np.log(0.5)))
    score[0] = np.nan  # Nothing chose the root.

    own = _own_variance(outcome, sums, against) * _squared_t(score, against.own_df)
    inward = np.sign(rest_mean - mean)
    sides = [inward, np.sign(1 - mean)] if outcome.against == "expected" else [inward]
    reached = {"conf": [_reach(family, mean, own, side) for side in sides]}

    # Each side's own limit, combined by Zou and Donner's (2008) method.
    square = _dispersion(sums, against) * _squared_t(score, against.df)
    near = _reach(family, mean, square / sums["base"], inward)
    rest_near = _reach(family, rest_mean, square / against.rest["base"], -inward)
    width = np.hypot(near - mean, rest_near - rest_mean)
    log_width = np.hypot(*np.log(np.maximum([near / mean, rest_near / rest_mean], 0)))
    reached["difference"] = [mean - rest_mean + inward * width]
    reached["ratio"] = [mean / rest_mean * np.exp(inward * log_width)]

    limits = classic_limits(outcome, sums, against, options)
    for name, (low, high) in limits.items():
        for limit in reached[name]:
            low, high = np.where(limit < low, limit, low), np.where(limit > high, limit, high)
        limits[name] = low, high
    return limits


@np.errstate(divide="ignore", invalid="ignore")
def eased(outcome: Outcome, sums: Sums, parent: Places, critical: Floats) -> Floats:
    """The critical values, lowered for nodes whose own split is far stronger than noise.

    Selection adds about critical^2 / z to a score of z, and this allows for more than that.
    """
    own = contrast(outcome, sums, parent, "parent").normal_score
    strength = np.minimum(own, contrast(outcome, sums, np.zeros_like(parent)).normal_score)
    return np.fmin(critical, np.maximum(critical * np.sqrt(critical / strength), _LEAST_EASED))


def _own_variance(outcome: Outcome, sums: Sums, against: Contrast) -> Floats:
    """The test's variance for the node, unless its own rows plainly vary less than the others.

    A node with few events may lack the tail that the others show, so it takes their dispersion.
    Past what chance could hide, that allowance fades to nothing.
    """
    if outcome.is_plain_binary:
        return against.own_variance
    shown, events = against.own_sandwich, sums["events"]
    if outcome.kind == "binary":
        events = np.minimum(events, sums["n"] - events)
    if outcome.cluster:
        events = np.minimum(events, sums["clusters"])
    if outcome.kind != "amount":
        shown = np.maximum(shown, sums["spread"] / sums["base"] ** 2)
    plausible = 1 + _EVENTS_TO_DOUBLE[outcome.kind] / np.maximum(events, 1)
    faded = np.maximum((plausible * shown) ** 2 / against.own_variance, shown)
    is_told = events >= _FEWEST_AMOUNTS if outcome.kind == "amount" else sums["n"] > 1
    return np.where(is_told, np.fmin(faded, against.own_variance), against.own_variance)


def _dispersion(sums: Sums, against: Contrast) -> Floats:
    return np.asarray(against.variance / (1 / sums["base"] + 1 / against.rest["base"]))


def _wald_limits(
    family: Family, sums: Sums, against: Contrast, level: float
) -> tuple[Interval, Interval]:
    """For the difference and the log ratio, at the test's own dispersion."""
    mean, rest_mean = against.estimate, against.rest_estimate
    dispersion = _dispersion(sums, against)
    own = dispersion * family.variance(mean) / sums["base"]
    other = dispersion * family.variance(rest_mean) / against.rest["base"]
    quantile = special.stdtrit(against.df, (1 + level) / 2)
    width = quantile * np.sqrt(own + other)
    factor = np.exp(quantile * np.sqrt(own / mean**2 + other / rest_mean**2))
    ratio = np.where((mean >= 0) & (rest_mean >= 0), mean / rest_mean, np.nan)
    unbounded = (ratio == 0) | np.isinf(ratio)
    return (
        (mean - rest_mean - width, mean - rest_mean + width),
        (np.where(unbounded, 0.0, ratio / factor), np.where(unbounded, np.inf, ratio * factor)),
    )


def _squared_t(score: Floats, df: Floats) -> Floats:
    """The z^2 whose `Contrast.normal_score` is `score`."""
    return np.where(np.isinf(df), score**2, df * np.expm1(score**2 / df))


def _reach(family: Family, mean: Floats, deviance: Floats, side: Floats) -> Floats:
    """The true mean, on one side of `mean`, from which it has this deviance."""
    step = side * (np.sqrt(deviance * family.variance(mean)) + deviance * (mean == 0))
    step = np.where(step == 0, side * np.sqrt(deviance), step)

    def at(share: Floats) -> Floats:
        return mean + step * share / (1 - share)

    share, half = np.zeros(len(mean)), 1.0
    for _ in range(_HALVINGS):
        half /= 2
        share = np.where(family.deviance(mean, at(share + half)) <= deviance, share + half, share)
    return at(share)

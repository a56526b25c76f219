"""Each segment against each period's own portfolio, and whether its effect is the same in all."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from stattree.analysis.outcomes.contrast import contrast
from stattree.analysis.outcomes.links import deviance_p_value, link_of
from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.sums import Sums
from stattree.analysis.periods.facts import Periods
from stattree.analysis.segments.estimates import as_counts, describe
from stattree.analysis.sources.partitions import Grouping, display_order
from stattree.analysis.sources.source import Counted
from stattree.analysis.study.options import Options
from stattree.data.formulas.syntax import columns_of
from stattree.errors import DataError
from stattree.stats.intervals import Floats
from stattree.stats.multiplicity import p_adjust

MOST_PERIODS = 120
_SHOWN = (
    *("n", "events", "exposure", "premium", "weight", "actual", "expected", "excess", "capped"),
    *("estimate", "conf_low", "conf_high", "index", "ratio", "ratio_low", "ratio_high"),
    "p_classic",
)
_ROUNDS = 40


def with_periods(
    table: pd.DataFrame, outcome: Outcome, by: Grouping, counted: Counted, options: Options
) -> tuple[pd.DataFrame, Periods]:
    """A table of segments, the root first, with `p_consistent` and `rests_on`; and the detail."""
    name, groups = columns_of(by.expression)[0], list(counted.by)
    if len(groups) > MOST_PERIODS:
        raise DataError(
            f"by names the periods, such as years, but {name!r} has {len(groups):,} values, and "
            f"the limit is {MOST_PERIODS}."
        )
    groups = [groups[place] for place in display_order(groups)]
    labels = [group.title for group in groups]
    outcome, parts = outcome.relative, [counted.by[group] for group in groups]
    nodes = table["node"].to_numpy()
    rows = pd.concat(
        pd.DataFrame({"node": nodes, "period": str(label), **_figures(outcome, sums, options)})
        for label, sums in zip(labels, parts, strict=True)
    )
    rows = rows.sort_index(kind="stable").reset_index(drop=True)

    sides = _Sides.of(outcome, parts)
    statistic, df, p_value = _homogeneity(outcome, sides)
    p_adjusted = p_adjust(p_value, options.adjust)
    pattern = np.where(p_adjusted <= options.alpha, "varies", "consistent").astype(object)
    pattern[np.isnan(p_value)] = "untested"
    whole = _Sides.of(outcome, [counted.sums])
    strongest, is_alone, is_between = _support(sides, whole, options.alpha)
    is_finding = table["significant"].to_numpy() & (len(parts) > 1)
    is_between &= is_finding
    is_alone &= is_finding & ~is_between
    pattern[is_alone], pattern[is_between] = "one period", "between periods"
    rests_on = pd.Series(labels, dtype="str").take(strongest).where(is_alone).array
    tests = {
        "node": nodes,
        "periods": sides.is_compared.sum(axis=0),
        "agreeing": (sides.score * np.sign(whole.score) > 0).sum(axis=0),
        "statistic": statistic,
        "df": df,
        "p_value": p_value,
        "p_adjusted": p_adjusted,
        "pattern": pattern.astype(str),
        "rests_on": rests_on,
    }
    periods = Periods(name, tuple(labels), rows, pd.DataFrame(tests))
    return table.assign(p_consistent=p_adjusted, rests_on=rests_on), periods


@np.errstate(divide="ignore", invalid="ignore")
def _figures(outcome: Outcome, sums: Sums, options: Options) -> dict[str, Any]:
    estimate = sums["actual"] / sums["base"]
    try:
        columns = describe(outcome, sums, options)
    except DataError:  # A period of one row, or of equal amounts, has no spread to test with.
        columns = {"n": as_counts(sums["n"]), "estimate": estimate, "index": estimate / estimate[0]}
    return {key: columns[key] for key in _SHOWN if key in columns} | {"portfolio": estimate[0]}


@dataclass(frozen=True)
class _Sides:
    """A row for each period and a column for each segment. Sums have the segment, then the rest.

    `score` and `information` are for the segment's effect, where there is taken to be none.
    """

    actual: Floats
    base: Floats
    is_compared: Any
    dispersion: Floats
    df: Floats
    score: Floats
    information: Floats

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def of(cls, outcome: Outcome, parts: list[Sums]) -> "_Sides":
        tests = [contrast(outcome, sums, np.zeros(len(sums["n"]), np.int64)) for sums in parts]
        actual, base, n = (
            np.array([[sums[key] for sums in parts], [test.rest[key] for test in tests]])
            for key in ("actual", "base", "n")
        )
        link, mean = link_of(outcome.distribution), actual.sum(axis=0) / base.sum(axis=0)
        dispersion = np.array([test.variance for test in tests]) / (1 / base).sum(axis=0)
        information = 1 / (1 / link.information(mean, base)).sum(axis=0)
        df = np.array([test.df for test in tests])
        is_compared = (n > 0).all(axis=0) & (information > 0) & (dispersion > 0) & (df > 0)
        return cls(
            actual,
            base,
            is_compared,
            np.where(is_compared, dispersion, 0),
            df,
            np.where(is_compared, link.score(mean, actual[0], base[0]), 0),
            np.where(is_compared, information, 0),
        )


@np.errstate(all="ignore")
def _homogeneity(outcome: Outcome, sides: _Sides) -> tuple[Floats, Any, Floats]:
    """The deviance that is left by a level for each period and one effect for the segment.

    Newton's method fits all segments at once, since a period's level drops out of each step.
    """
    family, link, is_used = outcome.distribution, link_of(outcome.distribution), sides.is_compared
    actual, base = sides.actual, sides.base
    predictor = np.stack([link.predictor(actual.sum(axis=0) / base.sum(axis=0))] * 2)
    for _ in range(_ROUNDS):
        mean = link.mean(predictor)
        score, weight = link.score(mean, actual, base), link.curvature(mean, actual, base)
        share = weight[0] / weight.sum(axis=0)
        pull, stiffness = score[0] - share * score.sum(axis=0), share * weight[1]
        effect = pull.sum(axis=0, where=is_used) / stiffness.sum(axis=0, where=is_used)
        effect = np.nan_to_num(effect).clip(-link.longest_step / 2, link.longest_step / 2)
        level = (score.sum(axis=0) - weight[0] * effect) / weight.sum(axis=0)
        level = np.nan_to_num(level).clip(-link.longest_step / 2, link.longest_step / 2)
        predictor += np.stack([level + effect, level])
    mean = link.mean(predictor)
    cells = base * family.deviance(actual / base, mean)
    statistic = np.nansum(np.where(is_used, cells, 0), axis=(0, 1))
    information = 1 / (1 / link.information(mean, base)).sum(axis=0)
    df = np.maximum(is_used.sum(axis=0) - 1, 0)
    p_value = np.full(len(df), np.nan)
    for at in np.flatnonzero(df):
        own, dispersion, spare = (
            values[is_used[:, at], at] for values in (information, sides.dispersion, sides.df)
        )
        shares = np.nan_to_num(1 - own / own.sum(), nan=1)
        parts = shares * dispersion
        spare_df = parts.sum() ** 2 / (parts**2 / spare).sum()  # Satterthwaite's rule.
        p_value[at] = deviance_p_value(
            link, statistic[at], df[at], shares, dispersion, own, spare_df
        )
    return np.where(df > 0, statistic, np.nan), df, p_value


@np.errstate(divide="ignore", invalid="ignore")
def _support(sides: _Sides, whole: _Sides, alpha: float) -> tuple[Any, Any, Any]:
    """Each segment's strongest period; whether its effect fades without it; and within periods.

    An effect fades if less than half is left, and that is not significant. The evidence of the
    periods adds up as in Mantel and Haenszel's (1959) test.
    """
    critical, sign = -special.ndtri(alpha / 2), np.sign(whole.score[0])
    score, information = sides.score * sign, sides.information
    variance = sides.dispersion * information
    # Clusters that span periods make the whole more variable than its parts.
    variance *= np.fmax(whole.dispersion[0] * information.sum(axis=0) / variance.sum(axis=0), 1)
    crude = np.abs(whole.score[0]) / whole.information[0]
    is_effect = crude * np.sqrt(whole.information[0] / whole.dispersion[0]) >= critical

    def fades(score: Floats, information: Floats, variance: Floats, full: Floats) -> Any:
        holds = (score / np.sqrt(variance) >= critical) | (score / information >= full / 2)
        return is_effect & ~(holds & (information > 0))

    totals = [values.sum(axis=0) for values in (score, information, variance)]
    strongest, everyone = score.argmax(axis=0), np.arange(len(sign))
    pairs = zip(totals, (score, information, variance), strict=True)
    others = [total - values[strongest, everyone] for total, values in pairs]
    return strongest, fades(*others, totals[0] / totals[1]), fades(*totals, crude)  # type: ignore[call-arg]

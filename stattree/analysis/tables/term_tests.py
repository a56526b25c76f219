"""The test of a term as a whole: alone, and given the other terms.

The statistic is the fall in a GLM's deviance. Its p-value is the larger of two, as in `contrast`:
one lets each level have its own dispersion, and the other pools them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stattree.analysis.outcomes.links import deviance_p_value, link_of
from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.sums import Places, Sums
from stattree.analysis.sources.crossing import Addends, CellSums, Margin, combined
from stattree.analysis.tables.glm import MOST_LEVELS, FactorModel
from stattree.stats.intervals import Floats

_NEEDED = ("n", "actual", "base", "spread", "yy", "ye", "ee")
# With this many or fewer, residuals are not trusted at all. Found by simulation.
_CLAIMS_TO_A_PARAMETER = 5


@dataclass(frozen=True)
class TermTest:
    statistic: float = np.nan
    df: int = 0
    p_value: float = np.nan


def _from_zero(codes: Sequence[Places]) -> Places:
    """A code for each combination that occurs, in the order of a margin's cells."""
    cell, size = combined(codes, [int(own.max()) + 1 for own in codes], len(codes[0]))
    return np.asarray(np.cumsum(np.bincount(cell, minlength=size) > 0) - 1)[cell]


@np.errstate(divide="ignore", invalid="ignore")
def alone(outcome: Outcome, cells: CellSums, clusters: float) -> tuple[TermTest, Floats]:
    """A factor against the intercept, or a pair against its two factors; and that smaller fit."""
    family, sums = outcome.distribution, cells.sums
    actual, base = sums["actual"], sums["base"]
    mean, fitted, rank = actual / base, np.full(len(base), actual.sum() / base.sum()), 1
    if len(cells.codes) > 1:
        factors = [_from_zero([codes]) for codes in cells.codes]
        if sum(codes.max() for codes in factors) > MOST_LEVELS:
            return TermTest(), fitted * np.nan
        unit = _unit(outcome, sums)
        fit = FactorModel(link_of(family), factors, actual, base, unit).fit([0, 1])
        fitted, rank = fit.mean, fit.rank
    if (df := len(base) - rank) < 1:
        return TermTest(), fitted
    statistic = max(float(base @ np.where(mean == fitted, 0, family.deviance(mean, fitted))), 0)
    residuals = _residuals(outcome, sums, mean)
    p_value = _p_value(outcome, cells, statistic, df, fitted, residuals, len(base), clusters)
    return TermTest(statistic, df, p_value), fitted


@np.errstate(divide="ignore", invalid="ignore")
def given_others(
    outcome: Outcome,
    joint: CellSums,
    terms: Sequence[Margin],
    margins: Sequence[CellSums],
    clusters: float,
) -> list[TermTest]:
    """Each term given all that do not contain it, as R's drop1 has it. A pair implies its factors.

    `terms` are places in `joint`, and `margins` has each one's own cells.
    """
    sizes = [int(codes.max()) + 1 for codes in joint.codes]
    joint = Addends({k: v for k, v in joint.sums.items() if k in _NEEDED}).by(joint.codes, sizes)
    model_terms = list(dict.fromkeys([*((at,) for term in terms for at in term), *terms]))
    factors = [_from_zero([joint.codes[at] for at in term]) for term in model_terms]
    actual, base = joint.sums["actual"], joint.sums["base"]
    model = FactorModel(
        link_of(outcome.distribution), factors, actual, base, _unit(outcome, joint.sums)
    )
    everything = list(range(len(factors)))
    full = model.fit(everything)
    residuals, tests = _residuals(outcome, joint.sums, full.mean), []
    for term, cells in zip(terms, margins, strict=True):
        own = model_terms.index(term)
        others = [at for at in everything if not set(term) <= set(model_terms[at])]
        larger = full if len(others) + 1 == len(factors) else model.fit([*others, own], full)
        smaller = model.fit(others, larger)
        if (df := larger.rank - smaller.rank) < 1:
            tests.append(TermTest())
            continue
        statistic = max(smaller.loss - larger.loss, 0)
        fitted = np.bincount(factors[own], base * smaller.mean) / cells.sums["base"]
        by_level = {
            key: np.bincount(factors[own], values).astype(float)
            for key, values in residuals.items()
        }
        p_value = _p_value(outcome, cells, statistic, df, fitted, by_level, full.rank, clusters)
        tests.append(TermTest(statistic, df, p_value))
    return tests


def _unit(outcome: Outcome, sums: Sums) -> float:
    """Roughly the dispersion, which sets how closely a deviance must be found."""
    if outcome.is_plain_binary:
        return 1.0
    mean = np.full(len(sums["n"]), sums["actual"].sum() / sums["base"].sum())
    return float(_residuals(outcome, sums, mean)["squares"].sum() / sums["base"].sum()) or 1.0


def _residuals(outcome: Outcome, sums: Sums, mean: Floats, prefix: str = "") -> Sums:
    """Each cell's squared Pearson residuals, and its `spread` if they can vary at all."""
    if outcome.is_plain_binary:
        return {}
    variance = outcome.distribution.variance(mean)
    varies = variance > 1e-7 * np.average(variance, weights=sums["base"])
    yy, ye, ee = (sums[prefix + key] for key in ("yy", "ye", "ee"))
    squares = np.maximum(yy - 2 * mean * ye + mean**2 * ee, 0)
    return {"squares": np.where(varies, squares / variance, 0), "spread": sums["spread"] * varies}


def _p_value(
    outcome: Outcome,
    cells: CellSums,
    statistic: float,
    df: int,
    fitted: Floats,
    residuals: Sums,
    parameters: int,
    clusters: float,
) -> float:
    """`residuals` are about a fit of so many `parameters`, and `fitted` is without the term."""
    link, sums = link_of(outcome.distribution), cells.sums
    information = link.information(fitted, sums["base"])
    shares = np.ones(len(fitted))
    for codes in cells.codes:
        shares *= 1 - (np.bincount(codes, information) / information.sum())[codes]
    # Every other parameter of a logistic model inflates the deviance, to double in matched pairs.
    rows = sums["n"].sum()
    choices, spare_df = [np.full(len(fitted), rows / (rows + 1 + df - parameters))], np.inf
    if outcome.dispersion:
        choices = [outcome.dispersion * sums["spread"] / sums["base"]]
    elif not outcome.is_plain_binary:
        choices, spare_df = _dispersions(outcome, sums, residuals, parameters, clusters)
    p_values = [
        deviance_p_value(link, statistic, df, shares, dispersions, information, spare_df)
        for dispersions in choices
    ]
    return float(np.max(p_values))


def _overfit(outcome: Outcome, sums: Sums, pooled: float, parameters: int) -> float:
    """How much to raise the dispersion of a fit that may have bent to a few large amounts.

    With few claims to a parameter, it goes back to that of the intercept alone, as in a score test.
    """
    if outcome.distribution.is_signed or not 0 < pooled < np.inf:
        return 1.0
    actual = sums["actual"].sum()
    mean = np.full(len(sums["n"]), actual / sums["base"].sum())
    unexplained = _residuals(outcome, sums, mean)["squares"].sum() / sums["spread"].sum()
    claims = actual**2 / sums["yy"].sum()  # Equal claims that would be as variable.
    return float(
        max(unexplained / pooled, 1) ** min(_CLAIMS_TO_A_PARAMETER * parameters / claims, 1)
    )


def _dispersions(
    outcome: Outcome, sums: Sums, residuals: Sums, parameters: int, clusters: float
) -> tuple[list[Floats], float]:
    """Each cell's dispersion, pooled and its own, and the degrees of freedom behind them."""
    rows, spread, base = sums["n"].sum(), sums["spread"], sums["base"]
    spare_df = rows - parameters
    pooled = residuals["squares"].sum() / residuals["spread"].sum() * rows / spare_df
    overfit = _overfit(outcome, sums, pooled, parameters)
    pooled *= overfit
    if outcome.kind != "amount":  # Counts have a variance of their own to fall back on.
        least = 1.0 if outcome.kind == "frequency" else 0.0
        pooled = max(pooled, least) if spare_df > 0 and pooled > 0 else 1.0
        spare_df = spare_df if spare_df > 0 else np.inf
    is_known = (residuals["spread"] > 0) & (sums["n"] > 1)
    own = np.where(
        is_known, overfit * residuals["squares"] * sums["n"] / (sums["n"] - 1), pooled * spread
    )
    choices = [pooled * spread, own]
    if outcome.cluster:
        mean = sums["actual"] / base
        by_row, by_cluster = (_residuals(outcome, sums, mean, x)["squares"] for x in ("", "own_"))
        count = np.maximum(sums["clusters"], 2)
        extra, pairs = (
            by_cluster * count / (count - 1) - by_row,
            np.maximum(sums["own_ee"] - sums["ee"], 0),
        )
        shared = max(extra.sum(), 0) / pairs.sum() * pairs if pairs.sum() > 0 else 0 * pairs
        choices = [choices[0] + shared, np.maximum(own + np.where(is_known, extra, shared), 0)]
        spare_df = min(spare_df, max(clusters - len(base), 1))
    if outcome.kind != "amount":
        # Only the variance beyond a count's own has been estimated.
        spare_df /= max(1 - spread.sum() / choices[0].sum(), 1e-6) ** 2
    return [variance / base for variance in choices], float(spare_df)

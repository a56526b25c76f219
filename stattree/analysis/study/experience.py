"""What a study takes its exposures and its rows to be, and how it says so."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stattree.analysis.outcomes.baselines import Baseline, candidate_baselines
from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.sources.sample import Sample
from stattree.analysis.sources.source import DataTable, Scope
from stattree.data.formulas.evaluation import find_column
from stattree.messages import named, say
from stattree.stats.intervals import Floats

_BANDS = 5
_MOST_LEVELS = 60
_LEAST_CHI_SQUARE = 3


def with_baseline(scope: Scope, table: DataTable) -> Scope:
    """The scope with the baseline of this table's own rows, if its outcome needs one."""
    outcome = replace(scope.outcome, baseline=None)
    if not outcome.is_timed:
        return scope
    baseline, *rivals = candidate_baselines(table.durations(outcome), outcome.is_survival)
    names = [name for name in scope.columns if name not in outcome.columns]
    if rivals and names:
        sample = table.rows(replace(scope, outcome=outcome)).sample()
        first, second = _differences(sample, names, [baseline, *rivals])
        if _explained(first, second) > max(_explained(second, first), _LEAST_CHI_SQUARE):
            baseline = rivals[0]
    return replace(scope, outcome=replace(outcome, baseline=baseline))


def _explained(before: Floats, after: Floats) -> float:
    """The most that a predictor's chi-square falls, among those that lose half of it.

    The wrong reading of the exposure makes a difference of whatever goes with long exposures.
    """
    return float(np.max(before - after, where=after < before / 2, initial=0))


def _differences(sample: Sample, names: list[str], baselines: list[Baseline | None]) -> Floats:
    """For each baseline and column, how far the chi-square of its bands exceeds chance."""
    rows, found = sample.rows, np.zeros((len(baselines), len(names)))
    actual, time = rows.weighted(rows.value), rows.or_ones(rows.base)
    bases = [rows.weighted(baseline.at(time) if baseline else time) for baseline in baselines]
    residuals = [actual - base * actual.sum() / base.sum() for base in bases]
    for place, name in enumerate(names):
        column = find_column(sample.data, name).take(rows.positions)
        if column.dtype.kind in "iufMm" and column.nunique() > _BANDS:
            column = column.rank(pct=True) * _BANDS // 1
        band, levels = pd.factorize(column, use_na_sentinel=False)
        if len(levels) <= _MOST_LEVELS:
            for own, base, residual in zip(found, bases, residuals, strict=True):
                pooled = np.bincount(band, base) / base.sum() * (residual @ residual)
                squares = np.maximum(np.bincount(band, residual**2), pooled)
                own[place] = np.sum(np.bincount(band, residual) ** 2 / squares) - len(levels) + 1
    return np.maximum(found, 0)


def variance_notes(outcome: Outcome) -> tuple[str, ...]:
    if outcome.baseline:
        return (outcome.baseline.note(named(outcome.roles["exposure"])),)
    if outcome.dispersion is None:
        return ()
    note = say(
        "Each row is taken for a cell of summarised records, and {name} for a count with "
        '{dispersion:.3g} times the Poisson variance. If it is money, give outcome="amount". If '
        "a row is one policy or fleet, name that as the cluster.",
        name=named(outcome.name),
        dispersion=outcome.dispersion,
    )
    return (note,)

"""What a study takes its exposures and its rows to be, and how it says so."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stattree.analysis.outcomes.baselines import (
    CONSTANT_HAZARD_LEVEL,
    Baseline,
    Durations,
    Hazard,
    candidate_baselines,
    constant_hazard_p,
)
from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.rows import Rows
from stattree.analysis.outcomes.sums import Places
from stattree.analysis.sources.sample import Sample
from stattree.analysis.sources.source import DataTable, Scope
from stattree.data.formulas.evaluation import find_column
from stattree.messages import named, say
from stattree.stats.intervals import Floats

_BANDS = 5
_MOST_LEVELS = 60
_LEAST_CHI_SQUARE, _PLAIN_CHI_SQUARE = 3, 15
_SWEEPS = 3


def with_baseline(scope: Scope, table: DataTable) -> Scope:
    """The scope with the baseline of this table's own rows, if its outcome needs one."""
    outcome = replace(scope.outcome, baseline=None)
    if not outcome.is_timed:
        return scope
    candidates = candidate_baselines(table.durations(outcome), outcome.is_survival)
    baseline = candidates[0]
    if isinstance(candidates[-1], Hazard) and not outcome.is_survival:
        sample = table.rows(replace(scope, outcome=outcome)).sample()
        names = [name for name in scope.columns if name not in outcome.columns]
        if bands := _bands(sample, names):
            baseline = _settled(sample.rows, bands, candidates)
    return replace(scope, outcome=replace(outcome, baseline=baseline))


def _bands(sample: Sample, names: list[str]) -> list[Places]:
    """Each column's levels, or its fifths."""
    bands = []
    for name in names:
        column = find_column(sample.data, name).take(sample.rows.positions)
        if column.dtype.kind in "iufMm" and column.nunique() > _BANDS:
            column = (column.rank(pct=True) * _BANDS // 1).clip(upper=_BANDS - 1)
        codes, levels = pd.factorize(column, use_na_sentinel=False)
        if 1 < len(levels) <= _MOST_LEVELS:
            bands.append(codes)
    return bands


def _settled(rows: Rows, bands: list[Places], candidates: list[Baseline | None]) -> Baseline | None:
    """Choose by the predictors. The last candidate is a hazard.

    The wrong reading of the exposure makes a difference of whatever goes with long exposures.
    """
    *others, hazard = candidates
    left = _differences(rows, bands, hazard)
    if others:
        first = _differences(rows, bands, others[0])
        if _explained(first, left) <= max(_explained(left, first), _LEAST_CHI_SQUARE):
            return others[0]
    time = pd.Series(rows.base)
    if any(time.groupby(codes).nunique().max() == 1 for codes in bands):
        return others[0] if others else None  # A predictor sets the exposure, so no event does.
    # Groups that truly differ make constant hazards look like one that falls.
    is_mixture = left.max() > _PLAIN_CHI_SQUARE and _is_constant_within(rows, bands)
    return None if is_mixture else hazard


def _explained(before: Floats, after: Floats) -> float:
    """The most that a predictor's chi-square falls, among those that lose half of it."""
    return float(np.max(before - after, where=after < before / 2, initial=0))


def _differences(rows: Rows, bands: list[Places], baseline: Baseline | None) -> Floats:
    """For each predictor, how far the chi-square of its bands exceeds chance."""
    actual, time = rows.weighted(rows.value), rows.or_ones(rows.base)
    base = rows.weighted(baseline.at(time) if baseline else time)
    residual = actual - base * actual.sum() / base.sum()
    found = []
    for codes in bands:
        pooled = np.bincount(codes, base) / base.sum() * (residual @ residual)
        squares = np.maximum(np.bincount(codes, residual**2), pooled)
        found.append(np.sum(np.bincount(codes, residual) ** 2 / squares) - codes.max())
    return np.maximum(found, 0)


def _is_constant_within(rows: Rows, bands: list[Places]) -> bool:
    """Whether the hazard is constant once each row has the relative risk of its predictors."""
    time, events = rows.or_ones(rows.base), rows.value * rows.or_ones(rows.repeats)
    risk = rows.or_ones(rows.repeats)
    for codes in bands * _SWEEPS:
        risk = risk * ((np.bincount(codes, events) + 1e-9) / np.bincount(codes, risk * time))[codes]
    durations = Durations.of(time, risk, events, risk * time, risk)
    return constant_hazard_p(durations) > CONSTANT_HAZARD_LEVEL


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

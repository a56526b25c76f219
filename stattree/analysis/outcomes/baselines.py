"""How the chance of a yes/no event grows with time, where it is not in proportion to it.

A baseline turns a row's exposure into its base. It is fitted to the rows that are tested, and
scaled to keep their total exposure, so that a segment's estimate is a standardised rate.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from stattree.messages import named, say
from stattree.stats.intervals import Floats

MOST_STEPS = 1000
# A row that leaves before the first event expects none, but a base cannot be 0.
LEAST_LEVEL = 1e-12
_HAZARD_BANDS = (0.05, 0.2, 0.4, 0.6, 0.8)
CONSTANT_HAZARD_LEVEL = 0.01
_NO_DOUBT = 0.3
_LONGEST_SHARES = (0.01, 0.03, 0.1, 0.3)
_DEVIANCE_OF_A_BEND = 2.0
_CURVE_POINTS = 500
# Of the rate times the mean exposure. A flag that is true of 99% of rows reaches the upper one.
_BENDS = (1e-4, 5.0)
_PLAIN_MISFIT = 3.0


@dataclass(frozen=True, eq=False)
class Durations:
    """For each time, in order: the rows that end there, their events and their exposure."""

    time: Floats
    count: Floats
    events: Floats
    exposure: Floats

    @classmethod
    def of(
        cls, time: Floats, weight: Floats, events: Floats, exposure: Floats, squares: Floats
    ) -> "Durations":
        """From weighted sums, in any order. `squares` are those of the weights."""
        times, place = np.unique(time, return_inverse=True)
        # Weighted rows count as the plain ones that would be as precise (Kish, 1965).
        scale = weight.sum() / squares.sum() if len(times) else 1.0
        sums = np.array([np.bincount(place, x) for x in (weight, events, exposure)], float)
        return cls(times, *(scale * sums))

    @property
    def at_risk(self) -> Floats:
        return self.count[::-1].cumsum()[::-1]


class Baseline(ABC):
    @abstractmethod
    def at(self, time: Floats) -> Floats: ...

    @abstractmethod
    def sql(self, time: str) -> str:
        """`at`, for a column of doubles."""

    @abstractmethod
    def r_code(self) -> str:
        """`at`, for the R script's `rows`."""

    @abstractmethod
    def note(self, exposure: str) -> str: ...


@dataclass(frozen=True)
class Hazard(Baseline):
    """Nelson (1972) and Aalen's cumulative hazard, which gives the log-rank test's expected events.

    Each of `levels` but the first holds from one of `starts`.
    """

    starts: tuple[float, ...] = field(repr=False)
    levels: tuple[float, ...] = field(repr=False)

    @classmethod
    def fit(cls, durations: Durations) -> "Hazard":
        time, count = durations.time, durations.count
        hazard = np.cumsum(durations.events / durations.at_risk)
        starts = time[durations.events > 0]
        if len(starts) > MOST_STEPS:
            # Equal numbers of event times share a step, at their rows' mean hazard.
            starts = starts[np.arange(MOST_STEPS) * len(starts) // MOST_STEPS]
        step = starts.searchsorted(time, "right")
        levels = np.bincount(step, count * hazard) / np.maximum(np.bincount(step, count), 1e-300)
        levels = np.maximum(levels, LEAST_LEVEL) * durations.exposure.sum() / (count @ hazard)
        return cls(tuple(starts.tolist()), tuple(levels.tolist()))

    def at(self, time: Floats) -> Floats:
        return np.asarray(np.take(self.levels, np.searchsorted(self.starts, time, "right")))

    def sql(self, time: str) -> str:
        def search(low: int, high: int) -> str:
            if low == high:
                return f"{self.levels[low]:.17e}"
            middle = (low + high) // 2
            return (
                f"CASE WHEN {time} < {self.starts[middle]:.17e} THEN {search(low, middle)} "
                f"ELSE {search(middle + 1, high)} END"
            )

        return search(0, len(self.starts))

    def r_code(self) -> str:
        return f"cumulative_hazard(rows, {MOST_STEPS}, {LEAST_LEVEL})"

    def note(self, exposure: str) -> str:
        return say(
            "{exposure} is taken to end at the event. Rates are standardised for the portfolio's "
            "hazard at each duration, as in the log-rank test.",
            exposure=named(exposure),
        )


@dataclass(frozen=True)
class Saturation(Baseline):
    """The chance of any claim in a period, where some share of the policies claim at `rate`."""

    scale: float
    rate: float

    def at(self, time: Floats) -> Floats:
        return self.scale * -np.expm1(-self.rate * time)

    def sql(self, time: str) -> str:
        x = f"({self.rate:.17e} * {time})"
        # Not every engine has expm1.
        chance = f"CASE WHEN {x} < 1e-5 THEN {x} * (1 - {x} / 2) ELSE 1 - EXP(-{x}) END"
        return f"({self.scale:.17e} * {chance})"

    def r_code(self) -> str:
        return f"{self.scale!r} * -expm1(-{self.rate!r} * rows$base)"

    def note(self, exposure: str) -> str:
        return say(
            "The outcome is taken for a flag of any event in the whole period, whose chance grows "
            "more slowly than {exposure}. Rates are standardised for that. If the period ends at "
            "the event, write the outcome with Surv().",
            exposure=named(exposure),
        )


def candidate_baselines(durations: Durations, is_survival: bool) -> list[Baseline | None]:
    """The readings of the exposure that these rows allow, the likelier first.

    None stands for events in proportion to exposure. A flag looks like a hazard that rises, so
    times and events alone cannot always tell the two apart.
    """
    if not durations.events.any():
        return [None]
    hazard = Hazard.fit(durations)
    if is_survival:
        return [hazard]
    p_constant = constant_hazard_p(durations)
    if p_constant > CONSTANT_HAZARD_LEVEL:
        return [None] if p_constant > _NO_DOUBT else [None, hazard]
    curve, gain = _fit_saturation(durations)
    if (durations.events == durations.count).all() or _survivors_last(durations, curve):
        return [hazard]
    # A flag that is far from certain grows likelier with time. If it does not, groups differ.
    share = durations.events.sum() / durations.count.sum()
    is_flat = share < 0.5 and durations.time @ (durations.events - share * durations.count) <= 0
    flag = curve if gain > _DEVIANCE_OF_A_BEND and not is_flat else None
    return [flag] if _has_full_period(durations) else [flag, hazard]


def constant_hazard_p(durations: Durations) -> float:
    """The test that bands of duration have events in proportion to the time spent in them."""
    spent = np.cumsum(durations.at_risk * np.diff(durations.time, prepend=0))
    ends = spent.searchsorted(np.multiply(_HAZARD_BANDS, spent[-1]), "right") - 1
    ends = np.unique([*np.maximum(ends, 0), len(spent) - 1])
    events, time = (np.diff(x[ends], prepend=0) for x in (durations.events.cumsum(), spent))
    deviance = 2 * special.kl_div(events, time * events.sum() / time.sum()).sum()
    return float(special.chdtrc(len(ends) - 1, deviance)) if len(ends) > 1 else 1.0


def _fit_saturation(durations: Durations) -> tuple[Saturation, float]:
    """The likeliest curve, and the deviance that it gains on a straight line."""
    from scipy.optimize import minimize_scalar

    point = (np.log(durations.time / durations.time[-1]) * _CURVE_POINTS / 10).astype(np.intp)
    point = np.unique(point, return_inverse=True)[1]
    count, events, exposure = (
        np.bincount(point, x) for x in (durations.count, durations.events, durations.exposure)
    )
    mean = exposure.sum() / count.sum()

    def deviance(bend: float) -> float:
        shape = -np.expm1(-bend / mean * exposure / count)
        chance = np.minimum(shape * events.sum() / (count @ shape), 1 - 1e-6)
        return float(-2 * (events @ np.log(chance) + (count - events) @ np.log1p(-chance)))

    best = minimize_scalar(deviance, bounds=_BENDS, method="bounded")
    # Rounded, so that the order in which an engine adds up the rows leaves no trace.
    rate = float(f"{best.x / mean:.4g}")
    total = durations.count @ Saturation(1, rate).at(durations.exposure / durations.count)
    return Saturation(float(exposure.sum() / total), rate), deviance(_BENDS[0]) - best.fun


def _survivors_last(durations: Durations, curve: Saturation) -> bool:
    """Whether the longest exposures plainly lack events, though a flag is likeliest in them."""
    count, events = durations.count, durations.events
    expected = count * curve.at(durations.time)
    expected *= events.sum() / expected.sum()
    is_last = (durations.at_risk - count) / count.sum() < np.array(_LONGEST_SHARES)[:, None]
    rows, seen, due = (is_last @ x for x in (count, events, expected))
    others = special.kl_div(np.maximum(rows - seen, 0), np.maximum(rows - due, 1e-9))
    deviance = 2 * (special.kl_div(seen, due) + others)
    return bool(((seen < 2 / 3 * due) & (deviance > _PLAIN_MISFIT**2)).any())


def _has_full_period(durations: Durations) -> bool:
    """Whether many rows share about the longest exposure, and events are likeliest in it."""
    count, usual = durations.count, durations.count.argmax()
    is_common = count[usual] > 0.1 * count.sum() > durations.at_risk[usual] - count[usual]
    return bool(
        is_common and durations.events[usual] / count[usual] >= durations.events.sum() / count.sum()
    )

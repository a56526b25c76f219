"""How the chance of a yes/no event grows with time, where it is not in proportion to it.

A baseline turns a row's exposure into its base. It is fitted to the rows that are tested, and
scaled to keep their total exposure, so that a segment's estimate is a standardised rate.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy import special

from stattree.messages import say
from stattree.stats.intervals import Floats

MOST_STEPS = 1000
# A row that leaves before the first event expects none, but a base cannot be 0.
LEAST_LEVEL = 1e-12
_HAZARD_BANDS = (0.05, 0.2, 0.4, 0.6, 0.8)
_CONSTANT_HAZARD_LEVEL = 0.01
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

    def note(self, exposure: str) -> str:
        return say(
            "{exposure} is taken to end at the event. Rates are standardised for the portfolio's "
            "hazard at each duration, as in the log-rank test.",
            exposure=exposure,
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

    def note(self, exposure: str) -> str:
        return say(
            "The outcome is taken for a flag of any event in the whole period, whose chance grows "
            "more slowly than {exposure}. Rates are standardised for that. If the period ends at "
            "the event, write the outcome with Surv().",
            exposure=exposure,
        )


def fit_baseline(durations: Durations, is_survival: bool) -> Baseline | None:
    """None where events are in proportion to exposure, as far as these rows can tell."""
    if not durations.events.any():
        return None
    if is_survival:
        return Hazard.fit(durations)
    if _has_constant_hazard(durations):
        return None
    if (durations.events == durations.count).all():
        return Hazard.fit(durations)
    curve, gain = _fit_saturation(durations)
    if _ends_at_event(durations, curve):
        return Hazard.fit(durations)
    return curve if gain > _DEVIANCE_OF_A_BEND else None


def _has_constant_hazard(durations: Durations) -> bool:
    """Whether bands of duration have events in proportion to the time that is spent in them."""
    spent = np.cumsum(durations.at_risk * np.diff(durations.time, prepend=0))
    ends = spent.searchsorted(np.multiply(_HAZARD_BANDS, spent[-1]), "right") - 1
    ends = np.unique([*np.maximum(ends, 0), len(spent) - 1])
    events, time = (np.diff(x[ends], prepend=0) for x in (durations.events.cumsum(), spent))
    deviance = 2 * special.kl_div(events, time * events.sum() / time.sum()).sum()
    return len(ends) == 1 or bool(special.chdtrc(len(ends) - 1, deviance) > _CONSTANT_HAZARD_LEVEL)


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


def _ends_at_event(durations: Durations, curve: Saturation) -> bool:
    """Whether the rows plainly belie a flag, which is likeliest in the longest exposures.

    If exposure ends at the event, the longest are mostly those of survivors, or the shortest
    those of events. Claims that cut some policies short do not count, where others fall in a
    full period that many rows share.
    """
    count, events = durations.count, durations.events
    expected = count * curve.at(durations.time)
    expected *= events.sum() / expected.sum()

    def differs(rows: NDArray[np.bool_], ratio: float) -> bool:
        seen, due = events[rows].sum(), expected[rows].sum()
        deviance = special.kl_div(seen, due) + special.kl_div(
            max(count[rows].sum() - seen, 0), max(count[rows].sum() - due, 1e-9)
        )
        is_far = seen < ratio * due if ratio < 1 else seen > ratio * due
        return bool(is_far and 2 * deviance > _PLAIN_MISFIT**2)

    longer = (durations.at_risk - count) / count.sum()
    if any(differs(longer < share, 2 / 3) for share in (0.01, 0.03, 0.1, 0.3)):
        return True
    usual = count.argmax()
    has_full_period = count[usual] > 0.1 * count.sum() and longer[usual] < 0.1
    shorter = 1 - durations.at_risk / count.sum()
    return not has_full_period and any(differs(shorter < share, 2) for share in (0.03, 0.1))

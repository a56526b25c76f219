"""One step of the search: does any split or pair of splits hold up in this node?

Each candidate's best z is set against its own values on noise, and the results against their
largest on noise. That is Westfall and Young's (1993) min-p, with weights.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from stattree.analysis.outcomes.sums import Places
from stattree.analysis.search.lookahead.scores import Candidates, Shape
from stattree.cart.threads import map_in_threads
from stattree.stats.intervals import Floats

Noise = Callable[[int, int], Floats]
"""From the number of a batch and its size, each candidate's z on each outcome of noise."""

BATCH = 16
# The share of the level that each `Shape` gets. A tariff has mostly taken out the main effects.
_SHARES = np.array([0.25, 0.1, 0.05, 0.45, 0.15])
_SHARES_BEHIND_A_TARIFF = np.array([0.2, 0.1, 0.05, 0.3, 0.35])
# The mean and standard deviation of |z|, whose tail the standardised scores are read from.
_MEAN, _DEVIATION = math.sqrt(2 / math.pi), math.sqrt(1 - 2 / math.pi)
# A candidate's own spread counts as much as that of its kind once there are this many draws.
_DRAWS_FOR_OWN_SPREAD = 100
_HITS_TO_SETTLE = 6
# A single split this strong needs no resampling: a Bonferroni bound is far below any floor.
OVERWHELMING = 9.0
_TESTS_A_PREDICTOR = 100


@dataclass(frozen=True)
class Step:
    """The best candidate of a node. `critical` and `usual` are shares of its `score`.

    They are what it had to exceed in order to hold up, and what noise would usually give.
    """

    candidate: int
    p_value: float
    critical: float
    usual: float
    score: float
    draws: int = 0
    typical: float = math.nan
    """The z that a typical cell of two conditions had to exceed."""


def overwhelming_step(scores: Floats, level: float) -> Step:
    best, tests = int(scores.argmax()), _TESTS_A_PREDICTOR * len(scores)
    critical, usual = -special.ndtri(np.array([level, 2.0]) / (2 * tests)) / scores[best]
    return Step(best, 0.0, critical, usual, scores[best])


def resampled_step(
    candidates: Candidates,
    scores: Floats,
    noise: Noise,
    level: float,
    most: int,
    *,
    is_exact: bool,
    is_large: bool,
    has_tariff: bool,
) -> Step:
    """Draw until the answer is plain. The batches and their seeds are fixed, whatever the threads.

    Unless it `is_exact`, a p-value is read from a Gumbel curve fitted to the draws.
    """
    drawn, shares = np.empty((len(scores), 0)), _SHARES_BEHIND_A_TARIFF if has_tariff else _SHARES

    def batch(first: int) -> Floats:
        return noise(first // BATCH, min(BATCH, most - first))

    while True:
        done = drawn.shape[1]
        firsts = range(done, min(done + 2 * BATCH * (1 + done // (4 * BATCH)), most), BATCH)
        drawn = np.hstack([drawn, *map_in_threads(batch, firsts, is_worth_it=is_large)])
        reference = _Reference(candidates.shape, shares, scores, drawn, is_exact)
        done, strongest = drawn.shape[1], reference.observed.max()
        enough = min(_HITS_TO_SETTLE + 1.3 * level * done, level * (most + 1))
        has_failed = (
            reference.hits(strongest) >= enough
            if is_exact
            else reference.tail(strongest) > 8 * level
        )
        if done >= most or has_failed or reference.tail(strongest) < level / 1000:
            return reference.step(level)


class _Reference:
    def __init__(
        self, shape: Places, shares: Floats, scores: Floats, drawn: Floats, is_exact: bool
    ) -> None:
        self.shape, self.scores, self.is_exact = shape, scores, is_exact
        # The real outcome is standardised with the noise, so that all are interchangeable.
        table = np.column_stack((scores, drawn))
        self.mean, variance = table.mean(axis=1), table.var(axis=1, ddof=1)
        self.is_open = is_open = variance > 0
        counts = np.bincount(shape, is_open, len(Shape))
        own = drawn.shape[1] / (drawn.shape[1] + _DRAWS_FOR_OWN_SPREAD)
        typical = np.array(
            [np.median(variance[is_open & (shape == s)]) if counts[s] else 1 for s in Shape]
        )
        self.deviation = np.sqrt(own * variance + (1 - own) * typical[shape])
        self.log_weight = np.log(shares[shape] / np.maximum(counts, 1)[shape])
        z = _MEAN + _DEVIATION * (table - self.mean[:, None]) / self.deviation[:, None]
        evidence = self.log_weight[:, None] - special.log_ndtr(-z)
        evidence[~is_open] = -50
        self.observed, self.maxima = evidence[:, 0], np.sort(evidence[:, 1:].max(axis=0))
        self.scale = max(float(self.maxima.std()) * math.sqrt(6) / math.pi, 1.0)
        self.location = float(self.maxima.mean()) - np.euler_gamma * self.scale

    def hits(self, evidence: float) -> int:
        return len(self.maxima) - int(self.maxima.searchsorted(evidence - 1e-9))

    def tail(self, evidence: float) -> float:
        return -math.expm1(-math.exp(min((self.location - evidence) / self.scale, 50)))

    def p_value(self, evidence: float) -> float:
        hits = self.hits(evidence)
        counted = (hits + 1) / (len(self.maxima) + 1)
        if self.is_exact:
            return counted if hits else min(counted, self.tail(evidence))
        return self.tail(evidence)

    def z_at(self, level: float) -> Floats:
        """The z at which each candidate would have this p-value."""
        evidence = self.location - self.scale * math.log(-math.log1p(-level))
        if self.is_exact and (allowed := math.floor(level * (len(self.maxima) + 1))):
            evidence = self.maxima[-allowed]
        z = -special.ndtri_exp(np.minimum(self.log_weight - evidence, -0.7))
        return np.asarray(self.mean + self.deviation * (z - _MEAN) / _DEVIATION)

    def step(self, level: float) -> Step:
        """A single split is preferred, unless an interaction is the stronger finding."""
        best, critical = int(self.observed.argmax()), self.z_at(level)
        excess = np.where(self.is_open, self.scores**2 - critical**2, -np.inf)
        single, paired = (
            int(np.where(members, excess, -np.inf).argmax())
            for members in (self.shape <= Shape.LEVELS, self.shape > Shape.LEVELS)
        )
        interaction = excess[self.shape == Shape.INTERACTION].max(initial=-np.inf)
        for choice in ([single] if excess[single] >= interaction else []) + [paired]:
            if self.p_value(self.observed[choice]) <= level:
                best = choice
                break
        z, p_value = max(self.scores[best], 1e-9), self.p_value(self.observed[best])
        shares = min(critical[best] / z, 1.0), min(self.z_at(0.5)[best] / z, 1.0)
        is_cell = self.is_open & (self.shape == Shape.CELL)
        typical = float(np.median(critical[is_cell]) if is_cell.any() else critical[best])
        return Step(best, p_value, *shares, z, len(self.maxima), typical)

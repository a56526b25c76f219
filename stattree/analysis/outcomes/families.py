"""All that differs between outcome families, one small object each, as in R's `family()`."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from stattree.messages import say
from stattree.stats import intervals
from stattree.stats.intervals import Floats, Interval
from stattree.tree.settings import Method


@dataclass(frozen=True)
class Family:
    """The variance of a mean is proportional to `variance(mean)`.

    `power` is the exponent of that function, and `score_power` the Tweedie power by which
    `compare` scores an amount. `criterion` is the rpart method that grows a tree for it.
    """

    name: str
    title: str
    r_name: str
    criterion: Method
    power: float
    score_power: float

    @property
    def is_signed(self) -> bool:
        """Whether values may be negative, so that ratios and shares of a total mean little."""
        return self.power == 0

    def admits(self, least: float) -> bool:
        """Whether amounts that go down to `least` can be of this family."""
        return False

    def variance(self, mean: Floats) -> Floats:
        return mean**self.power

    def deviance(self, mean: Floats, expected: Floats) -> Floats:
        raise NotImplementedError

    def interval(self, mean: Floats, size: Floats, df: Floats, level: float) -> Interval:
        """`size` is the number of independent units that would give the mean's variance."""
        raise NotImplementedError


class Binomial(Family):
    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def deviance(self, mean: Floats, expected: Floats) -> Floats:
        others = special.kl_div(np.maximum(1 - mean, 0), 1 - expected)
        return np.asarray(2 * (special.kl_div(mean, expected) + others))

    def interval(self, mean: Floats, size: Floats, df: Floats, level: float) -> Interval:
        return intervals.wilson_interval(mean * size, size, level)


class Poisson(Family):
    def admits(self, least: float) -> bool:
        return least >= 0

    def deviance(self, mean: Floats, expected: Floats) -> Floats:
        return np.asarray(2 * special.kl_div(mean, expected))

    def interval(self, mean: Floats, size: Floats, df: Floats, level: float) -> Interval:
        return intervals.poisson_interval(mean * size, size, level)


class Gamma(Family):
    def admits(self, least: float) -> bool:
        return least > 0

    def deviance(self, mean: Floats, expected: Floats) -> Floats:
        return 2 * (mean / expected - 1 - np.log(mean / expected))

    def interval(self, mean: Floats, size: Floats, df: Floats, level: float) -> Interval:
        tail, total = (1 - level) / 2, mean * size
        return total / special.gammainccinv(size, tail), total / special.gammaincinv(size, tail)


class Normal(Family):
    def admits(self, least: float) -> bool:
        return True

    def deviance(self, mean: Floats, expected: Floats) -> Floats:
        return (mean - expected) ** 2

    def interval(self, mean: Floats, size: Floats, df: Floats, level: float) -> Interval:
        width = special.stdtrit(df, (1 + level) / 2) / np.sqrt(size)
        return mean - width, mean + width


BINOMIAL = Binomial("binomial", say("binomial"), "binomial", "class", 1, 0)
# Amounts with zeros are compound Poisson, which a Tweedie power of 1.5 scores.
POISSON = Poisson("poisson", say("Poisson"), "poisson", "poisson", 1, 1.5)
GAMMA = Gamma("gamma", say("gamma"), "Gamma", "poisson", 2, 2)
NORMAL = Normal("normal", say("normal"), "gaussian", "anova", 0, 0)

FAMILIES = {family.name: family for family in (BINOMIAL, GAMMA, POISSON, NORMAL)}
"""Amounts take the first family that admits them."""

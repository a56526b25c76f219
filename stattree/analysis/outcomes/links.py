"""Each family's GLM, on sums: a cell's `actual` and `base` are all that its likelihood needs.

Effects multiply, except that a yes/no outcome has the logit link, and signed amounts add.
"""

import numpy as np
from scipy import special

from stattree.analysis.outcomes.families import BINOMIAL, GAMMA, NORMAL, POISSON, Family
from stattree.stats.intervals import Floats


class Link:
    """`most_inflation` bounds how far a thin cell's mean deviance can rise above its 1."""

    r_name = "log"
    longest_step = 5.0
    most_inflation = 0.0

    def predictor(self, mean: Floats) -> Floats:
        return np.log(mean)

    def mean(self, predictor: Floats) -> Floats:
        return np.exp(predictor)

    def information(self, mean: Floats, base: Floats) -> Floats:
        """Fisher's information on the predictor."""
        raise NotImplementedError

    def score(self, mean: Floats, actual: Floats, base: Floats) -> Floats:
        return actual - base * mean

    def curvature(self, mean: Floats, actual: Floats, base: Floats) -> Floats:
        """The observed information, with which Newton's method is quickest."""
        return self.information(mean, base)

    def loss(self, predictor: Floats, mean: Floats, actual: Floats, base: Floats) -> float:
        """The deviance, less a constant that no model changes."""
        raise NotImplementedError


class _PoissonLog(Link):
    most_inflation = 0.17

    def information(self, mean: Floats, base: Floats) -> Floats:
        return base * mean

    def loss(self, predictor: Floats, mean: Floats, actual: Floats, base: Floats) -> float:
        return 2 * float(base @ mean - actual @ predictor)


class _GammaLog(Link):
    most_inflation = 1.0

    def information(self, mean: Floats, base: Floats) -> Floats:
        return base * np.ones_like(mean)

    def score(self, mean: Floats, actual: Floats, base: Floats) -> Floats:
        return actual / mean - base

    def curvature(self, mean: Floats, actual: Floats, base: Floats) -> Floats:
        return actual / mean

    def loss(self, predictor: Floats, mean: Floats, actual: Floats, base: Floats) -> float:
        return 2 * float(actual @ (1 / mean) + base @ predictor)


class _Logit(Link):
    r_name = "logit"
    most_inflation = 0.39

    def predictor(self, mean: Floats) -> Floats:
        return np.asarray(special.logit(mean))

    def mean(self, predictor: Floats) -> Floats:
        return np.asarray(1 / (1 + np.exp(-predictor)))

    def information(self, mean: Floats, base: Floats) -> Floats:
        return base * mean * (1 - mean)

    def loss(self, predictor: Floats, mean: Floats, actual: Floats, base: Floats) -> float:
        return 2 * float(base @ (predictor - np.log(mean)) - actual @ predictor)


class _Identity(Link):
    r_name = "identity"
    longest_step = np.inf

    def predictor(self, mean: Floats) -> Floats:
        return mean

    def mean(self, predictor: Floats) -> Floats:
        return predictor

    def information(self, mean: Floats, base: Floats) -> Floats:
        return base * np.ones_like(mean)

    def loss(self, predictor: Floats, mean: Floats, actual: Floats, base: Floats) -> float:
        return float(base @ (actual / base - mean) ** 2)


_LINKS = {BINOMIAL: _Logit(), POISSON: _PoissonLog(), GAMMA: _GammaLog(), NORMAL: _Identity()}


def link_of(family: Family) -> Link:
    return _LINKS[family]


@np.errstate(divide="ignore", invalid="ignore")
def deviance_p_value(
    link: Link,
    statistic: float,
    df: int,
    shares: Floats,
    dispersions: Floats,
    information: Floats,
    spare_df: float,
) -> float:
    """The p-value of a fall in deviance over cells that each have a dispersion of their own.

    `shares` says how the `df` divide among the cells, and `spare_df` how well the dispersions are
    known. The first two moments are matched to an F distribution, as by Rao and Scott (1984).
    Thin cells have too large a deviance, which is corrected in the manner of Williams (1976).
    """
    if df < 1 or not spare_df > 0 or not shares.sum() > 0:
        return np.nan
    inflation = np.fmin(dispersions / (3 * information), link.most_inflation)
    scales = dispersions * (1 + inflation)
    mean = np.average(scales, weights=shares)
    unevenness = min(np.average(scales**2, weights=shares) / mean**2, df)
    ratio = max(statistic, 0) / (mean * df)
    if np.isinf(spare_df):
        return float(special.chdtrc(df / unevenness, ratio * df / unevenness))
    return float(special.fdtrc(df / unevenness, min(spare_df, 1e9), ratio))

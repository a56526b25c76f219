"""A node against the rest of a larger group, or against its expected outcome, from sums alone.

The statistic is the likelihood ratio, since z is badly skewed in small nodes with rare events
or long tails. Outside plain yes/no data it is divided by a dispersion, in the manner of Rao and
Scott (1981): the larger of the sandwich estimate and a pooled one. The first discounts a node that
one large claim lifts, and the pooled estimate a node that is too small to show its own spread.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import special

from stattree.analysis.outcomes.families import Family
from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.sums import CUBES, PRODUCTS, ROW_SUMS, Places, Sums
from stattree.stats import intervals
from stattree.stats.intervals import Floats

Whole = Literal["all", "parent"]
# A sum that is this small a share of its terms is what rounding leaves of zero.
_ROUNDING = 1e-12
# A sample that lacks its largest amounts shows about half of its skewness, and a small one less.
# Both were found by simulation.
_UNSEEN_SKEW, _FEW_AMOUNTS = 2.0, 200


@dataclass(frozen=True)
class Contrast:
    """`z` is the signed root of the scaled likelihood ratio, and NaN where a side is empty.

    `variance` is that of the difference, per unit of the family's variance function, and
    `own_variance` the same for the node's estimate alone. `own_sandwich` is the part of that
    which the node's own rows show. `df` and `own_df` are for Student's t.
    """

    estimate: Floats
    rest: Sums
    rest_estimate: Floats
    z: Floats
    variance: Floats
    own_variance: Floats
    df: Floats
    own_sandwich: Floats
    own_df: Floats
    is_absolute: bool = False

    @property
    def p_value(self) -> Floats:
        return np.asarray(2 * special.stdtr(self.df, -np.abs(self.z)))

    @property
    @np.errstate(invalid="ignore")
    def normal_score(self) -> Floats:
        """|z| on a normal scale, by Wallace's (1959) formula. Unlike p, it cannot underflow."""
        squared = np.minimum(self.z**2, 1e300)
        return np.sqrt(np.where(np.isinf(self.df), squared, self.df * np.log1p(squared / self.df)))


@np.errstate(divide="ignore", invalid="ignore")
def contrast(outcome: Outcome, sums: Sums, whole: Places, name: Whole = "all") -> Contrast:
    """Compare each node with the other rows of the node at `whole`: the root, or its parent.

    Where the outcome is judged against its expected values, "all" compares each node with 100%.
    """
    rest = {key: _less(sums[key][whole], sums[key]) for key in ROW_SUMS if key in sums}
    base, rest_base = sums["base"], np.where(rest["n"] > 0, rest["base"], np.nan)
    mean, rest_mean = sums["actual"] / base, rest["actual"] / rest_base
    pooled = sums["actual"][whole] / sums["base"][whole]
    deviance = base * outcome.distribution.deviance(mean, pooled)
    deviance += rest_base * outcome.distribution.deviance(rest_mean, pooled)
    unit = 1 / base + 1 / rest_base
    if outcome.is_plain_binary:
        variance, own_variance, df = unit, 1 / base, np.full(len(base), np.inf)
        own_sandwich, own_df = own_variance, df
    elif outcome.dispersion:
        own_variance = own_sandwich = outcome.dispersion * sums["spread"] / base**2
        variance = own_variance + outcome.dispersion * rest["spread"] / rest_base**2
        df = own_df = np.full(len(base), np.inf)
    else:
        variance, own_variance, df, own_sandwich, own_df = _variances(
            outcome, sums, rest, whole, name
        )
    z = np.sign(_less(mean, rest_mean)) * np.sqrt(np.maximum(deviance, 0) * unit / variance)
    is_absolute = outcome.against == "expected" and name == "all"
    if is_absolute:
        deviance, df = outcome.distribution.deviance(mean, np.ones(len(base))), own_df
        z = np.sign(_less(mean, np.ones(len(base)))) * np.sqrt(np.abs(deviance) / own_variance)
    if outcome.kind == "amount" and not outcome.distribution.is_signed:
        least = -np.inf if is_absolute else -_limit_of_few_claims(rest, sums)
        z = np.clip(z, least, _limit_of_few_claims(sums, rest))
    variances = (variance, own_variance, df, own_sandwich, own_df)
    found = Contrast(mean, rest, rest_mean, z, *variances, is_absolute)
    if CUBES[0] not in sums:
        return found
    limit = _limit_of_absent_claims(outcome, sums, whole, found)
    return replace(found, z=np.clip(_allowing_for_skew(outcome, sums, found), -limit, limit))


def classic_test(
    outcome: Outcome, sums: Sums, against: Contrast, correct: bool
) -> tuple[Floats, Floats]:
    """The statistic and p-value that would hold for one segment chosen beforehand."""
    if not outcome.is_plain_binary:
        return against.z, against.p_value
    rest = against.rest
    return intervals.two_proportion_z(sums["actual"], sums["n"], rest["actual"], rest["n"], correct)


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _allowing_for_skew(outcome: Outcome, sums: Sums, against: Contrast) -> Floats:
    """z, held down where the side with the long tail is the lower one.

    Amounts that happen to lack their largest have too low a mean and too low a variance at once.
    Tilting them to the hypothesis adds (skewness x t) times their variance, as in a score test.
    """
    difference = against.estimate - (1 if against.is_absolute else against.rest_estimate)
    squares, cubes, relative = _moments(outcome.distribution, sums, against.estimate)
    variance = against.own_variance
    if not against.is_absolute:
        rest = _moments(outcome.distribution, against.rest, against.rest_estimate)
        squares, cubes, relative = squares + rest[0], cubes - rest[1], relative + rest[2]
        variance = against.variance
    # Clusters act as fewer rows, which leaves the product of the skewness and t as it is.
    design_effect = np.maximum(variance / relative, 1) if outcome.cluster else 1
    t = np.maximum(np.abs(difference) / np.sqrt(squares * design_effect), np.abs(against.z))
    amounts = np.where(difference < 0, sums["events"], against.rest["events"])
    growth = (_UNSEEN_SKEW + _FEW_AMOUNTS / np.maximum(amounts, 1)) * np.maximum(
        -difference * cubes / squares**2, 0
    )
    return np.asarray(np.sign(against.z) * np.fmin(np.abs(against.z), t / np.sqrt(1 + growth)))


def _limit_of_absent_claims(
    outcome: Outcome, sums: Sums, whole: Places, against: Contrast
) -> Floats:
    """The largest z that a small side can earn by lacking large amounts that others show.

    If m of them would make up its shortfall, it holds none by chance with probability exp(-m).
    """
    difference = against.estimate - (1 if against.is_absolute else against.rest_estimate)
    lower = np.where(
        difference < 0, sums["base"], np.inf if against.is_absolute else against.rest["base"]
    )
    variance, cubes, _ = (x[whole] for x in _moments(outcome.distribution, sums, against.estimate))
    large = cubes / variance * sums["base"][whole]
    limit = -special.ndtri_exp(-np.abs(difference) * lower / large - np.log(2))
    return np.where((large > 0) & (limit > 0) & (2 * lower <= sums["base"][whole]), limit, np.inf)


def _moments(family: Family, sums: Sums, mean: Floats) -> tuple[Floats, Floats, Floats]:
    """A mean's variance, its third cumulant, and its variance over the family's own."""
    squares = np.maximum(sums["yy"] - 2 * mean * sums["ye"] + mean**2 * sums["ee"], 0)
    cubes = sums["yyy"] - 3 * mean * sums["yye"] + 3 * mean**2 * sums["yee"] - mean**3 * sums["eee"]
    variance = squares / sums["base"] ** 2
    return variance, cubes / sums["base"] ** 3, np.nan_to_num(variance / family.variance(mean))


def _limit_of_few_claims(high: Sums, low: Sums) -> Floats:
    """The largest z that a small side can earn when a few large amounts make up its total.

    However large they are, k amounts all land in it by chance with probability share^k.
    """
    claims, share = high["actual"] ** 2 / high["yy"], high["base"] / (high["base"] + low["base"])
    limit = -special.ndtri_exp(claims * np.log(share) - np.log(2))
    return np.where((share <= 0.5) & (claims <= high["n"] / 2), limit, np.inf)


def _less(total: Floats, part: Floats) -> Floats:
    left = total - part
    return np.where(np.abs(left) <= _ROUNDING * np.abs(total), 0.0, left)


@dataclass(frozen=True)
class _Side:
    """One side of a comparison. `scale` standardises its residuals: 0 if they cannot vary."""

    sums: Sums
    mean: Floats
    scale: Floats

    @classmethod
    def of(cls, family: Family, sums: Sums) -> "_Side":
        mean = np.where(sums["n"] > 0, sums["actual"] / sums["base"], 0.0)
        variance = family.variance(mean)
        return cls(sums, mean, np.where(variance > _ROUNDING**2, variance**-0.5, 0.0))

    def squares(self, yy: Floats, ye: Floats, ee: Floats) -> Floats:
        """The sum of squared standardised residuals."""
        return np.maximum(_less(yy + self.mean**2 * ee, 2 * self.mean * ye), 0) * self.scale**2


def _variances(
    outcome: Outcome, sums: Sums, rest: Sums, whole: Places, name: Whole
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    node, other = _Side.of(outcome.distribution, sums), _Side.of(outcome.distribution, rest)
    inverse, rest_inverse = 1 / sums["base"], 1 / rest["base"]
    own, others = (
        side.squares(side.sums["yy"], side.sums["ye"], side.sums["ee"]) for side in (node, other)
    )
    rows = sums["n"][whole]
    spread = sums["spread"] * (node.scale > 0) + rest["spread"] * (other.scale > 0)
    dispersion = (own + others) / spread * rows / (rows - 2)
    df = rows - 2
    if outcome.kind != "amount":
        # Counts have a variance of their own to fall back on.
        least = 1.0 if outcome.kind == "frequency" else 0.0
        dispersion = np.where((df > 0) & (dispersion > 0), np.maximum(dispersion, least), 1.0)
        df = np.where(df > 0, df, np.inf)
    independent = sums["spread"] * inverse**2 + rest["spread"] * rest_inverse**2
    own_pooled = dispersion * sums["spread"] * inverse**2
    pooled, shared = dispersion * independent, np.zeros(len(rows))
    sizes, rest_sizes = sums["ee"], rest["ee"]

    if outcome.cluster:
        mine = {key: sums[f"own_{key}"] for key in ("yy", "ye", "ee")}
        mine["ey"] = mine["ye"]
        across = {key: sums[f"{name}_{key}"] - mine[key] for key in PRODUCTS}
        theirs = [
            _less(mine[key][whole], mine[key] + across[key] + across[key[::-1]])
            for key in ("yy", "ye", "ee")
        ]
        by_row = own + others
        own, others = node.squares(mine["yy"], mine["ye"], mine["ee"]), other.squares(*theirs)
        shared = across["yy"] - other.mean * across["ye"] - node.mean * across["ey"]
        shared = (shared + node.mean * other.mean * across["ee"]) * node.scale * other.scale
        # The pooled variance adds one covariance for every pair of rows that share a cluster.
        pairs, rest_pairs = _less(mine["ee"], sums["ee"]), _less(theirs[2], rest["ee"])
        all_pairs = _less(mine["ee"][whole], sums["ee"][whole])
        covariance = np.maximum(own + others + 2 * shared - by_row, 0) / all_pairs
        covariance = np.where(all_pairs > 0, covariance, 0.0)
        own_pooled = own_pooled + covariance * pairs * inverse**2
        pooled += covariance * (
            pairs * inverse**2
            + rest_pairs * rest_inverse**2
            - 2 * across["ee"] * inverse * rest_inverse
        )
        sizes, rest_sizes, clusters = mine["ee"], theirs[2], sums["clusters"][whole]
        df = np.where(clusters > 2, clusters - 2, np.nan)

    sandwich = own * inverse**2 + others * rest_inverse**2 - 2 * shared * inverse * rest_inverse
    variance = np.maximum(sandwich, pooled)
    # A side with few rows or clusters may hold one from the far tail. As in Satterthwaite's
    # rule, they limit the degrees of freedom of whatever variance is not known beforehand.
    units = 1 / np.maximum(sizes * inverse**2, rest_sizes * rest_inverse**2)
    unknown = 1.0 if outcome.kind == "amount" else np.maximum(1 - independent / variance, 0)
    own_variance = np.maximum(own * inverse**2, own_pooled)
    own_known = 0.0 if outcome.kind == "amount" else sums["spread"] * inverse**2 / own_variance
    own_df = np.minimum(df, 1 / (sizes * inverse**2) / np.maximum(1 - own_known, 0) ** 2)
    return variance, own_variance, np.minimum(df, units / unknown**2), own * inverse**2, own_df

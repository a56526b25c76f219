"""The synthetic portfolios of the calibration study.

A setting turns predictors and each row's relative risk into an outcome. With every relative risk
at 1, no segment truly differs.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

import stattree as st

SURVIVAL = "Surv(exposure, y)"
IDENTIFIER = "policy_id"


def predictors(rng, n_rows):
    """`first` and `second` are uniform, and hold any planted segment."""
    return pd.DataFrame(
        {
            "first": rng.random(n_rows).round(3),
            "second": rng.random(n_rows).round(3),
            "value": rng.lognormal(9, 0.6, n_rows).round(),
            "years": rng.poisson(3, n_rows),
            "region": pd.Categorical.from_codes(rng.integers(0, 6, n_rows), list("ABCDEF")),
        }
    )


def yes_no(rate):
    def draw(rng, data, risk):
        return {"y": (rng.random(len(data)) < rate * risk) * 1, "truth": rate * risk}

    return draw


def counts(shape=None, exposure_depends=False):
    def draw(rng, data, risk):
        exposure = rng.uniform(0.05, 1, len(data))
        if exposure_depends:
            exposure *= np.where(data["years"] < 3, 0.2, 1.4) * (0.5 + data["second"].to_numpy())
        frailty = rng.gamma(shape, 1 / shape, len(data)) if shape else 1
        claims = rng.poisson(0.3 * exposure * risk * frailty)
        return {"y": claims, "exposure": exposure, "truth": 0.3 * risk}

    return draw


def lapses_in_time(rng, data, risk):
    """Exposure ends at the lapse, so it depends on the outcome as well as on a predictor."""
    lapse, end = rng.exponential(1 / (0.2 * risk)), 0.5 + data["years"].to_numpy()
    return {"y": (lapse < end) * 1, "exposure": np.minimum(lapse, end), "truth": 0.2 * risk}


def _follow_up(rng, data):
    """Regions A and B are newer, so their policies are seen for two years at most, not ten."""
    return rng.uniform(0, np.where(data["region"].isin(["A", "B"]), 2, 10))


def weibull_lapses(shape, decimals=None):
    """The hazard falls with duration if `shape` is below 1, and rises if it is above."""

    def draw(rng, data, risk):
        lapse, end = 8 * rng.exponential(1 / risk) ** (1 / shape), _follow_up(rng, data)
        if decimals is not None:
            lapse, end = (np.ceil(time * 10**decimals) / 10**decimals for time in (lapse, end))
        y, exposure = (lapse <= end) * 1, np.minimum(lapse, end)
        return {
            "y": y,
            "exposure": exposure,
            "truth": risk / risk.mean() * y.sum() / exposure.sum(),
        }

    return draw


def any_claim(rate, shape=None):
    """A flag for a whole period, which is a full year for most of the older policies."""

    def draw(rng, data, risk):
        exposure = np.minimum(rng.uniform(0.05, np.where(data["years"] < 3, 0.5, 3)), 1)
        frailty = rng.gamma(shape, 1 / shape, len(data)) if shape else 1
        y = (rng.poisson(rate * exposure * risk * frailty) > 0) * 1
        chance = 1 - (1 + rate * risk / shape) ** -shape if shape else -np.expm1(-rate * risk)
        return {
            "y": y,
            "exposure": exposure,
            "truth": chance / chance.mean() * y.sum() / exposure.sum(),
        }

    return draw


def summarised(rng, data, risk):
    """Each row is a cell, with the claims of its policies."""
    exposure = rng.lognormal(5, 0.8, len(data))
    return {"y": rng.poisson(0.1 * exposure * risk), "exposure": exposure, "truth": 0.1 * risk}


def cells(rng, data):
    steps = [0.1, 0.3, 0.5, 0.7, 0.9]
    levels = {"first": steps, "second": steps, "years": range(2), "region": list("ABCDEF")}
    return pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)


def _claim_sizes(rng, size, sigma=1.4):
    return rng.lognormal(-(sigma**2) / 2, sigma, size)


def severity(rng, data, risk):
    return {"y": 2000 * risk * _claim_sizes(rng, len(data)), "truth": 2000 * risk}


def _lognormal_tails(rng, data):
    return _claim_sizes(rng, len(data), np.where(data["years"] < 3, 0.6, 1.4))


def _one_wild_fifth(rng, data):
    return _claim_sizes(rng, len(data), np.where(data["second"] < 0.2, 1.8, 0.5))


def _rising_sigma(rng, data):
    return _claim_sizes(rng, len(data), 0.5 + 1.1 * data["second"].to_numpy())


def _gamma_shapes(rng, data):
    shape = np.where(data["region"].isin(["B", "E"]), 0.2, 5)
    return rng.gamma(shape, 1 / shape)


def _pareto_or_gamma(rng, data):
    pareto, gamma = 1.2 * rng.pareto(2.2, len(data)), rng.gamma(2, 0.5, len(data))
    return np.where(data["years"] >= 4, pareto, gamma)


def _damage_and_injury(rng, data):
    """In two regions, 3% of claims are injuries, which cost twenty times as much as damage."""
    share = np.where(data["region"].isin(["A", "D"]), 0.03, 0)
    injury = np.where(rng.random(len(data)) < share, 20 * _claim_sizes(rng, len(data), 0.8), 1)
    return _claim_sizes(rng, len(data), 0.6) * injury / (1 + 19 * share)


def shaped(sizes):
    """Equal means from different shapes. `sizes` draws amounts whose mean is 1."""

    def draw(rng, data, risk):
        effect = 1
        if "cluster" in data:
            effect = _claim_sizes(rng, data["cluster"].max() + 1, 0.4)[data["cluster"]]
        return {"y": 2000 * risk * effect * sizes(rng, data), "truth": 2000 * risk}

    return draw


def shaped_margin(rng, data, risk):
    return {"y": 2000 * (risk + 0.1 - _lognormal_tails(rng, data)), "truth": 2000 * (risk - 0.9)}


def shaped_premium(rng, data, risk):
    """One pure premium, from frequent small claims or from rarer ones with a long tail."""
    is_injury, exposure = data["years"].to_numpy() >= 4, rng.uniform(0.3, 1, len(data))
    frequency = np.where(is_injury, 0.15, 0.45)
    owners = np.arange(len(data)).repeat(rng.poisson(frequency * exposure * risk))
    sizes = _claim_sizes(rng, len(owners), np.where(is_injury[owners], 1.5, 0.5))
    amounts = np.bincount(owners, 600 / frequency[owners] * sizes, len(data))
    return {"y": amounts, "exposure": exposure, "truth": 600 * risk}


def average_severity(rng, data, risk):
    claims = 1 + rng.poisson(0.3 * data["years"])
    totals = np.add.reduceat(_claim_sizes(rng, claims.sum()), claims.cumsum() - claims)
    return {"y": 2000 * risk * totals / claims, "weights": claims, "truth": 2000 * risk}


def pure_premium(rng, data, risk):
    drawn = counts(exposure_depends=True)(rng, data, risk)
    owners = np.arange(len(data)).repeat(drawn["y"])
    amounts = np.bincount(owners, 2000 * _claim_sizes(rng, len(owners)), len(data))
    return drawn | {"y": amounts, "truth": 2000 * drawn["truth"]}


def weighted_lapses(rng, data, risk):
    return yes_no(0.15)(rng, data, risk) | {"weights": data["value"].to_numpy()}


def tariff(kind):
    def draw(rng, data, risk):
        level = np.exp(1.5 * data["first"] - 0.2 * data["years"]).to_numpy()
        level = level / level.mean()
        if kind == "counts":
            expected = 0.2 * level * rng.uniform(0.05, 1, len(data))
            y = rng.poisson(expected * risk)
        elif kind == "yes/no":
            expected = np.minimum(0.15 * level, 0.45)
            y = (rng.random(len(data)) < expected * risk) * 1
        else:
            expected = 2000 * level
            y = expected * risk * _claim_sizes(rng, len(data))
        return {"y": y, "expected": expected, "truth": risk}

    return draw


def clustered(kind):
    def draw(rng, data, risk):
        cluster = data["cluster"].to_numpy()
        frailty = rng.gamma(1, 1, cluster.max() + 1)[cluster]
        if kind == "yes/no":
            luck = rng.beta(0.6, 3.4, cluster.max() + 1)[cluster]
            chance = luck + (1 - luck) * 0.15 * (risk - 1) / 0.85
            return {"y": (rng.random(len(data)) < chance) * 1, "truth": 0.15 * risk}
        if kind == "amounts":
            effect = _claim_sizes(rng, cluster.max() + 1, 0.7)[cluster]
            y = 2000 * risk * effect * _claim_sizes(rng, len(data), 1.0)
            return {"y": y, "truth": 2000 * risk}
        exposure = rng.uniform(0.3, 1, len(data))
        claims = rng.poisson(0.4 * exposure * risk * frailty)
        return {"y": claims, "exposure": exposure, "truth": 0.4 * risk}

    return draw


def policyholders(rng, data):
    """One to seven rows each. Only `years` changes from row to row."""
    cluster = np.arange(len(data)).repeat(rng.integers(1, 8, len(data)))[: len(data)]
    return data.take(cluster).assign(cluster=cluster, years=data["years"].to_numpy())


def four_years(rng, data):
    cluster = np.arange(len(data)) // 4
    return data.take(cluster).assign(cluster=cluster)


def fleets(rng, data):
    """Most policies have a row or two, and a few have dozens."""
    sizes = np.minimum(np.ceil(2 * rng.pareto(1.3, len(data))), 60).astype(int)
    cluster = np.arange(len(data)).repeat(sizes)[: len(data)]
    return data.take(cluster).assign(cluster=cluster, years=data["years"].to_numpy())


def brokers(rng, data):
    """Forty clusters of very unequal size, of which `region` and `value` are properties."""
    sizes = rng.lognormal(0, 0.8, 40)
    cluster = rng.choice(40, len(data), p=sizes / sizes.sum())
    own = {name: data[name].array[cluster] for name in ("region", "value")}
    return data.assign(cluster=cluster, **own)


def with_gaps(rng, data):
    gappy = ("value", "years", "region")
    return data.assign(**{name: data[name].mask(rng.random(len(data)) < 0.2) for name in gappy})


def with_towns(rng, data):
    towns = [f"town {number}" for number in range(50)]
    return data.assign(town=pd.Categorical.from_codes(rng.integers(0, 50, len(data)), towns))


def rpart_tree(**options):
    def grow(data, roles, response="y"):
        method = "class" if data["y"].max() == 1 else "anova"
        if response == SURVIVAL:
            method = "exp"
        elif (base := roles.get("exposure") or roles.get("expected")) is not None:
            response, method = f"cbind({base}, y)", "poisson"
        names = " + ".join(name for name in data if name not in ("y", IDENTIFIER, *roles))
        given = {"method": method, "xval": 0, "weights": roles.get("weights")} | options
        return st.rpart(f"{response} ~ {names}", data, **given)

    return grow


def sklearn_tree(data, roles, response="y"):
    from sklearn.tree import DecisionTreeClassifier

    model = DecisionTreeClassifier(max_leaf_nodes=8, class_weight="balanced", random_state=0)
    return st.from_sklearn(model.fit(data.select_dtypes("number").drop(columns="y"), data["y"]))


@dataclass(frozen=True)
class Setting:
    """`lift` is the relative risk of the planted segment. `grow` makes the tree for node_tests."""

    title: str
    draw: Callable
    lift: float
    n_rows: int = 1000
    reshape: Callable | None = None
    grow: Callable = field(default=rpart_tree(maxdepth=3, cp=-1, minbucket=20))
    functions: tuple[str, ...] = ("segment", "node_tests")
    """What runs on noise. The first also runs on the planted segment."""
    response: str = "y"
    identifier: str | None = None
    """The name under which the clusters stand in the table, with no option to point them out."""


def _tree_setting(title, grow):
    return Setting(title, yes_no(0.25), 1.7, 600, grow=grow, functions=("node_tests",))


def _further(*arguments):
    return Setting(*arguments, functions=("segment",))


SETTINGS = {
    "yes-no": Setting("20% events", yes_no(0.2), 1.6),
    "rare": Setting("1% events", yes_no(0.01), 5, 2000),
    "gaps": Setting("20% gaps in three predictors", yes_no(0.2), 1.6, reshape=with_gaps),
    "levels": Setting("a 50-level factor", yes_no(0.2), 1.9, reshape=with_towns),
    "weights": _further("yes/no, weighted by value", weighted_lapses, 1.9),
    "overdispersed": Setting("overdispersed counts", counts(shape=0.4), 2.2),
    "exposure": Setting("exposure depends on predictors", counts(None, True), 2),
    "time": _further("exposure ends at the lapse", lapses_in_time, 1.5),
    "falling": Setting("Surv(), falling hazard", weibull_lapses(0.5), 1.8, response=SURVIVAL),
    "rising": Setting("Surv(), rising hazard", weibull_lapses(2.5), 2.2, response=SURVIVAL),
    "whole-years": replace(
        _further("Surv(), in whole years", weibull_lapses(0.6, 0), 1.8), response=SURVIVAL
    ),
    "falling-exposure": _further("exposure ends, falling hazard", weibull_lapses(0.6), 1.8),
    "rising-exposure": _further("exposure ends, rising hazard", weibull_lapses(2), 2.2),
    "flag": Setting("any-claim flag, 1.2 claims a year", any_claim(1.2), 1.8, 2000),
    "frail-flag": _further("the same, with unequal risks", any_claim(1.2, 0.7), 2.2, 2000),
    "cells": _further("300 summarised cells", summarised, 1.15, 300, cells),
    "severity": Setting("lognormal severity, sigma 1.4", severity, 2),
    "average": _further("the same, averaged over claims", average_severity, 1.7),
    "premium": _further("pure premium", pure_premium, 3.5),
    "tariff": Setting("a correct frequency tariff", tariff("counts"), 2.2),
    "lapse-table": _further("a correct lapse table", tariff("yes/no"), 1.9),
    "cost-tariff": _further("a correct severity tariff", tariff("amounts"), 2),
    "cluster-yes-no": _further(
        "policyholders, yes/no", clustered("yes/no"), 2.2, 1000, policyholders
    ),
    "cluster-counts": Setting(
        "policyholders, counts", clustered("counts"), 2.2, 1000, policyholders
    ),
    "cluster-amounts": _further(
        "policyholders, amounts", clustered("amounts"), 2, 1000, policyholders
    ),
    "identifier": Setting(
        "a policy_id and no cluster, yes/no",
        clustered("yes/no"),
        2.2,
        2400,
        four_years,
        identifier=IDENTIFIER,
    ),
    "identifier-counts": Setting(
        "the same, counts, 1 to 60 rows each",
        clustered("counts"),
        2.2,
        2400,
        fleets,
        identifier=IDENTIFIER,
    ),
    "identifier-amounts": replace(
        _further("the same, amounts", clustered("amounts"), 2.2, 2400, fleets),
        identifier=IDENTIFIER,
    ),
    "brokers": _further("40 unequal clusters, counts", clustered("counts"), 2, 1000, brokers),
    "large": Setting("82,000 rows", yes_no(0.05), 1.2, 82_000),
    "tails": _further("sigma 0.6 or 1.4 by a predictor", shaped(_lognormal_tails), 2),
    "wild": Setting("sigma 1.8 in a fifth, else 0.5", shaped(_one_wild_fifth), 1.5, 1500),
    "rising-sigma": _further("sigma rising from 0.5 to 1.6", shaped(_rising_sigma), 2, 1500),
    "gamma": _further("gamma, shape 0.2 or 5 by region", shaped(_gamma_shapes), 1.6),
    "pareto": _further("Pareto (2.2) or gamma by a predictor", shaped(_pareto_or_gamma), 1.6),
    "injury": Setting("3% injuries in two regions", shaped(_damage_and_injury), 1.6, 1500),
    "cluster-tails": _further(
        "policyholders, unequal tails", shaped(_lognormal_tails), 2, 1000, policyholders
    ),
    "margin": _further("premium less claims, unequal tails", shaped_margin, 1.6),
    "premium-tails": _further("pure premium, unequal claims", shaped_premium, 2.5, 3000),
    "default-rpart": _tree_setting("rpart's defaults", rpart_tree()),
    "deep-rpart": _tree_setting("rpart with cp 0.001", rpart_tree(cp=0.001)),
    "priors": _tree_setting("equal priors", rpart_tree(parms={"prior": [0.5, 0.5]}, maxdepth=4)),
    "anova": _tree_setting("anova on 0/1", rpart_tree(method="anova", cp=0.005)),
    "sklearn": _tree_setting("scikit-learn, 8 leaves, balanced", sklearn_tree),
}

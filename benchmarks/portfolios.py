"""Synthetic portfolios for the benchmarks."""

import numpy as np
import pandas as pd

_INTEGER_RANGES = (72, 45, 20, 12, 30, 5, 2, 365)
_LEVEL_COUNTS = (2, 4, 7, 12, 25, 47)


def portfolio(n_rows, *, outcome="class", gaps=0.0, seed=1):
    """20 predictors (6 amounts, 8 integers, 6 factors of up to 47 levels) and an outcome `y`."""
    rng = np.random.default_rng(seed)
    size = rng.normal(size=n_rows)
    columns = {}
    for index in range(6):
        amounts = np.exp(7 + 0.4 * size * (index < 3) + 0.6 * rng.normal(size=n_rows))
        columns[f"amount{index + 1}"] = amounts.round(2)
    for index, top in enumerate(_INTEGER_RANGES):
        columns[f"integer{index + 1}"] = rng.integers(0, top, n_rows)
    for index, count in enumerate(_LEVEL_COUNTS):
        codes = (rng.random(n_rows) ** 1.5 * count).astype(np.int8)
        levels = [f"L{level:02}" for level in range(count)]
        columns[f"factor{index + 1}"] = pd.Categorical.from_codes(codes, levels)

    signal = 0.8 * (np.log(columns["amount1"]) - 7) - 0.5 * (np.log(columns["amount4"]) - 7)
    signal += -0.02 * (columns["integer1"] - 36) + 0.9 * (columns["integer3"] < 5) * (size > 0)
    for name, strength in (("factor3", 0.4), ("factor6", 0.5)):
        signal += rng.normal(0, strength, 47)[columns[name].codes]
    data = pd.DataFrame(columns, copy=False)
    if gaps:
        for name in data:
            data[name] = data[name].mask(rng.random(n_rows) < gaps)
    if outcome == "class":
        is_event = rng.random(n_rows) < 1 / (1 + np.exp(0.8 - signal))
        data["y"] = pd.Categorical.from_codes(is_event.astype(np.int8), ["no", "yes"])
    else:
        data["y"] = (signal + rng.normal(size=n_rows)).round(6)
    return data


def wide_portfolio(n_rows, n_predictors, *, seed=1):
    """`portfolio`, with columns of noise added to make up the number of predictors."""
    noise = np.random.default_rng(seed).normal(size=(n_rows, n_predictors - 20)).round(3)
    return portfolio(n_rows, seed=seed).join(pd.DataFrame(noise).add_prefix("noise"))

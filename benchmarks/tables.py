"""How often factor tables and the tests by period find something in noise, and their speed.

    python -m benchmarks.tables                  every setting of the calibration study
    python -m benchmarks.tables rare --runs 2000
    python -m benchmarks.tables --speed

Each data set gets every one-way table and one pair, by four years that are drawn at random. For
the test of consistency, one region has a true effect, which is the same in every year.
"""

import argparse
import time

import numpy as np

import stattree as st
from benchmarks.calibration import ALPHA, Study
from benchmarks.calibration_settings import SETTINGS
from benchmarks.portfolios import portfolio

QUESTIONS = ("any finding", "one term", "given the others", "not consistent")


def on_noise(study, run):
    """Whether each of `QUESTIONS` gets a false answer. Two are shares of the terms, unadjusted."""
    data, roles, _ = study.portfolio(run)
    response = study.setting.response
    tables = st.factor_tables(f"{response} ~ . + region:years", data, **roles)
    tests = tables.tests
    is_found = any(part["significant"].any() for part in (tables.table, tables.portfolio, tests))
    data, roles, _ = study.portfolio(run, "region = C", study.setting.lift)
    year = np.random.default_rng(run).integers(2021, 2025, len(data))
    periods = st.factor_tables(f"{response} ~ region + years", data, by=year, **roles).periods
    return (
        is_found,
        (tests["p_value"].dropna() <= ALPHA).mean(),
        (tests["p_given_others"].dropna() <= ALPHA).mean(),
        (periods.tests["p_adjusted"] <= ALPHA).any(),
    )


def calibrate(names, runs):
    print(f"| Setting | {' | '.join(QUESTIONS)} |\n|---{'|---' * len(QUESTIONS)}|")
    for name in names:
        study = Study(name, SETTINGS[name])
        shares = np.nanmean([on_noise(study, run) for run in range(runs)], axis=0)
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


def speed(n_rows=1_000_000):
    """Seconds of processor time, once the compiled code has been loaded."""
    data = portfolio(n_rows)
    rng = np.random.default_rng(1)
    years = rng.random(n_rows)
    claims = data.assign(years=years, y=rng.poisson(0.1 * years * (1 + (data["y"] == "yes"))))
    st.factor_tables("y ~ .", data.head(5000))
    for name, rows, roles in (("yes/no", data, {}), ("frequency", claims, {"exposure": "years"})):
        start = time.process_time()
        tables = st.factor_tables("y ~ .", rows, **roles)
        middle = time.process_time()
        count = len(tables.tests)
        later = time.process_time() - middle
        print(f"{name}: {count} tables {middle - start:.2f} s, given the others {later:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    grown = ("default-rpart", "deep-rpart", "priors", "anova", "sklearn", "large")
    usual = [name for name in SETTINGS if name not in grown]
    speed() if options.speed else calibrate(options.settings or usual, options.runs)

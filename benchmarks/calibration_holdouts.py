"""The level and power of a holdout that is not independent of the training rows.

python -m benchmarks.calibration_holdouts                   every design, then the table
python -m benchmarks.calibration_holdouts renewals new
"""

import argparse
import zlib

import numpy as np
import pandas as pd

import stattree as st
from benchmarks.calibration import FEWER_TREES, PLANTED_RULE
from benchmarks.calibration_settings import predictors
from stattree.data.formulas.expressions import select

N_ROWS, RATE, LIFT = 3000, 0.15, 1.45


def two_years(correlation, renewed, is_named=True, are_amounts=False):
    """A `renewed` share of the policies keep their predictors and their own risk."""

    def draw(rng, lift):
        book = predictors(rng, 2 * N_ROWS)
        risk = np.where(select(PLANTED_RULE, book), lift, 1.0)
        if are_amounts:
            # Lognormal risks and claims, whose product has a squared coefficient of variation of 2.
            own = np.log1p(2 * correlation)
            means = risk * rng.lognormal(-own / 2, own**0.5, len(book))
            rest = np.log(3) - own
            years = means * rng.lognormal(-rest / 2, rest**0.5, (2, len(book)))
        else:
            size = 1 / correlation - 1
            chances = rng.beta(RATE * risk * size, (1 - RATE * risk) * size)
            years = (rng.random((2, len(book))) < chances) * 1
        if is_named:
            book["policy_id"] = rng.permutation(len(book))
        start = round((1 - renewed) * N_ROWS)
        first, later = book.assign(y=years[0])[:N_ROWS], book.assign(y=years[1])
        return first, later[start : start + N_ROWS].sample(
            frac=1, random_state=rng, ignore_index=True
        )

    return draw


def overlapping(share):
    def draw(rng, lift):
        book = pd.concat(two_years(0.05, 0, False)(rng, lift), ignore_index=True)
        start = round((1 - share) * N_ROWS)
        return book[:N_ROWS], book[start : start + N_ROWS].reset_index(drop=True)

    return draw


def oversampled(rng, lift):
    """Events are drawn again until they are half of the rows, and only then are rows held out."""
    book = pd.concat(two_years(0.05, 0, False)(rng, lift), ignore_index=True)
    events = book[book["y"] == 1]
    more = events.sample(len(book) - 2 * len(events), replace=True, random_state=rng)
    book = pd.concat([book, more]).sample(frac=1, random_state=rng, ignore_index=True)
    return book[: len(book) // 2], book[len(book) // 2 :]


DESIGNS = {
    "new": ("New policyholders", two_years(0.05, 0)),
    "renewals": ("90% renewals, correlation 0.05", two_years(0.05, 0.9)),
    "persistent": ("90% renewals, correlation 0.4", two_years(0.4, 0.9)),
    "unnamed": ("The same, with no identifier", two_years(0.4, 0.9, False)),
    "amounts": ("The same, lognormal amounts", two_years(0.4, 0.9, True, True)),
    "overlap": ("A tenth of the rows in both tables", overlapping(0.1)),
    "most": ("Nine tenths of the rows in both", overlapping(0.9)),
    "oversampled": ("Oversampled, then divided", oversampled),
}


def verdicts(name, lift, run):
    first, later = DESIGNS[name][1](np.random.default_rng([zlib.crc32(b"holdouts"), run]), lift)
    formula = "y ~ first + second + value + years + region"
    tree = st.rpart(formula, first, method="anova", maxdepth=2, minbucket=150, cp=-1, xval=0)
    result = st.node_tests(tree, first, holdout=later, seed=run, simulations=FEWER_TREES)
    plain = st.p_adjust(result.table["p_classic"][1:].to_numpy())
    return set(result.table["verdict"]), np.nanmin(plain) <= 0.05


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("designs", nargs="*", default=list(DESIGNS))
    parser.add_argument("--runs", type=int, default=1000)
    given = parser.parse_args()
    print("| Holdout | Taken as independent | Level | Power |\n| --- | ---: | ---: | ---: |")
    for name in given.designs:
        null, planted = ([verdicts(name, x, run) for run in range(given.runs)] for x in (1, LIFT))
        figures = (
            [is_found for _, is_found in null],
            [bool(found & {"higher", "lower"}) for found, _ in null],
            ["higher" in found for found, _ in planted],
        )
        cells = " | ".join(f"{100 * np.mean(each):.1f}" for each in figures)
        print(f"| {DESIGNS[name][0]} | {cells} |", flush=True)


if __name__ == "__main__":
    main()

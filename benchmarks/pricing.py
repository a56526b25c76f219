"""The search on a real book's predictors: beMTPL97, from the R package CASdatasets.

    python -m benchmarks.pricing beMTPL97.rda [interactions] [postcodes] [large] [classes]

Claims are synthetic unless a line says that they are real. The tariff is a main-effects Poisson GLM
with numbers in eight bands, fitted again to each set of claims.
"""

import argparse
from unittest import mock

import numpy as np
import pandas as pd
from scipy.special import kl_div

import stattree as st
from stattree.analysis.search.lookahead import search
from stattree.data.formulas.expressions import select

FACTORS = ["coverage", "ageph", "sex", "bm", "power", "agec", "fuel", "use", "fleet"]
RIGHT = " + ".join(FACTORS)
INTERACTIONS = {
    "two numbers": ("agec >= 7", "power >= 51"),
    "two factors": ("coverage != 'TPL'", "fuel = gasoline"),
    "a number and a factor": ("ageph >= 35", "fuel = diesel"),
}


def read_book(path):
    book = st.read_table(path).drop(columns="id")
    return book.assign(postcode=book["postcode"].astype(str).astype("category"))


def bands(column):
    if column.dtype.kind in "if":
        column = pd.qcut(column, 8, duplicates="drop")
    return pd.factorize(column)[0]


def tariff(book, claims, factors=FACTORS, fitted_on=slice(None), exposure="expo"):
    """Bailey's marginal totals, which converge to the Poisson GLM."""
    codes, expected = [bands(book[name]) for name in factors], book[exposure].to_numpy() * 1.0
    claims = np.asarray(claims)[fitted_on]
    for _ in range(12):
        for code in codes:
            own, size = code[fitted_on], code.max() + 1
            actual, base = (np.bincount(own, x, size) + 1e-9 for x in (claims, expected[fitted_on]))
            expected *= (actual / base)[code]
    return expected


def simulated(book, run, rule=None, lift=1.0, factors=FACTORS):
    risk = np.where(select(rule, book), lift, 1.0) if rule else 1.0
    claims = np.random.default_rng(run).poisson(book["truth"] * risk)
    return book.assign(y=claims, glm=tariff(book, claims, factors))


def names_both(result, names):
    table = result.table[result.table["p_split"] <= 0.05]
    return any(all(name in rule for name in names) for rule in table["rule"])


def interactions(book, runs):
    for title, parts in INTERACTIONS.items():
        rule, names = " and ".join(parts), [part.split()[0] for part in parts]
        found = []
        for run in range(runs):
            data = simulated(book, run, rule, 1.2)
            formulas = f"y ~ {RIGHT}", f"y ~ {RIGHT} + postcode"
            found.append([names_both(st.segment(f, data, expected="glm"), names) for f in formulas])
        alone, beside = 100 * np.mean(found, axis=0)
        share = select(rule, book).mean()
        print(f"1.2 on {share:.0%}, {title}: {alone:.0f}% found, {beside:.0f}% beside postcodes")


def postcodes(book, runs):
    for size in (90_000, 120_000, len(book)):
        data = book.sample(size, random_state=1)
        data = data.assign(glm=tariff(data, data["nclaims"]))
        table = st.segment(f"nclaims ~ {RIGHT} + postcode", data, expected="glm").findings
        is_found = table["rule"].str.contains("postcode").any()
        print(f"Real claims, {size:,} rows: postcode found: {is_found}")
    formula = f"y ~ {RIGHT} + postcode"
    results = (st.segment(formula, simulated(book, run), expected="glm") for run in range(runs))
    print(
        f"A correct tariff: {np.mean([len(each.table) > 1 for each in results]):.1%} with a finding"
    )


def large(book, runs):
    """Against the true expected claims, so that the segment is the only effect."""
    rule, found = "agec >= 7 and power >= 51", []
    for run in range(runs):
        data = simulated(book, run, rule, 1.075)
        options = {"expected": "truth", "against": "rest", "simulations": 199, "seed": run}
        results = [st.segment(f"y ~ {RIGHT}", data, **options)]
        with mock.patch.multiple(search, MOST_EVENTS=len(book), MOST_OTHERS=len(book)):
            results.append(st.segment(f"y ~ {RIGHT}", data, **options))
        results.append(st.segment(f"y ~ {RIGHT}", data, holdout=0.5, **options))
        found.append([(each.table["verdict"] == "higher").any() for each in results])
    default, whole, holdout = 100 * np.mean(found, axis=0)
    print(
        f"Power: {default:.0f}%; with noise on all rows {whole:.0f}%; on a holdout {holdout:.0f}%"
    )


def deviance(rows, predicted):
    return 2 * kl_div(rows["nclaims"], predicted).sum()


def splits(book, count):
    """70% to fit the tariff and its corrections, and 30% to measure them."""
    for seed in range(count):
        is_training = np.random.default_rng(seed).random(len(book)) < 0.7
        data = book.assign(glm=tariff(book, book["nclaims"], fitted_on=is_training))
        yield data[is_training], data[~is_training]


def classes(book, runs):
    gains = []
    for training, test in splits(book, 10):
        found = st.tariff_classes("nclaims ~ postcode", training, expected="glm")
        own = test["postcode"].astype(str).map(found.levels.set_index("level")["relativity"])
        factors = (1, found.predict(test), own.fillna(1))
        before, *after = (deviance(test, test["glm"] * factor) for factor in factors)
        gains.append((len(found.table), *(before - np.array(after))))
    count, grouped, own = np.mean(gains, axis=0)
    print(f"Real claims: {count} classes gain {grouped:.0f}, each postcode's credibility {own:.0f}")
    print(st.tariff_classes("nclaims ~ ageph", book, exposure="expo"))


def main():
    studies = {each.__name__: each for each in (interactions, postcodes, large, classes)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("book")
    parser.add_argument("studies", nargs="*", default=list(studies))
    parser.add_argument("--runs", type=int, default=40)
    given = parser.parse_args()
    book = read_book(given.book)
    book["truth"] = tariff(book, book["nclaims"])
    for name in given.studies:
        studies[name](book, given.runs)


if __name__ == "__main__":
    main()

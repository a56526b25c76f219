"""`review` beside LightGBM, on real books from the R package CASdatasets. Needs lightgbm.

    python -m benchmarks.review FOLDER [gain] [level] [lacking] [speed]

The folder holds beMTPL97.rda, ausprivauto0405.csv.gz and eudirectlapse.csv.gz.
"""

import argparse
import time
from pathlib import Path

import lightgbm
import numpy as np
from scipy.special import kl_div

import stattree as st
from benchmarks.pricing import FACTORS, read_book, simulated, tariff

BOOSTING = {"objective": "poisson", "learning_rate": 0.05, "num_leaves": 15, "verbose": -1}
FORMULA = f"y ~ {' + '.join(FACTORS)}"
QUICK = {"expected": "glm", "simulations": 199}
PLACE = ["long", "lat"]


def books(folder):
    """Each with its outcome `y`, its `expo`, the tariff's factors and any others."""
    book = read_book(folder / "beMTPL97.rda")
    yield "beMTPL97", book.assign(y=book["nclaims"]), FACTORS, ["postcode", *PLACE]
    book = st.read_table(folder / "ausprivauto0405.csv.gz")
    factors = ["VehValue", "VehAge", "VehBody", "Gender", "DrivAge"]
    yield "ausprivauto0405", book.assign(y=book["ClaimNb"], expo=book["Exposure"]), factors, []
    book = st.read_table(folder / "eudirectlapse.csv.gz")
    yield (
        "eudirectlapse",
        book.assign(y=book["lapse"], expo=1),
        list(book.columns.drop("lapse")),
        [],
    )


def boosted(training, names):
    """Stopped by five-fold cross-validation. Postcodes enter through their coordinates."""
    names = [name for name in names if name != "postcode"]
    settings = BOOSTING | {"min_data_in_leaf": max(len(training) // 200, 100)}
    rows = lightgbm.Dataset(training[names], training["y"], init_score=np.log(training["glm"]))
    stop = [lightgbm.early_stopping(30, verbose=False)]
    history = lightgbm.cv(settings, rows, 1000, nfold=5, stratified=False, callbacks=stop)
    model = lightgbm.train(settings, rows, len(next(iter(history.values()))))
    return lambda data: data["glm"] * model.predict(data[names])


def fall_in_deviance(rows, predicted):
    return 2 * (kl_div(rows["y"], rows["glm"]) - kl_div(rows["y"], predicted)).sum()


def gain(folder, runs):
    for name, book, factors, others in books(folder):
        book = book.astype(dict.fromkeys(book.select_dtypes("string"), "category"))
        formula, figures = f"y ~ {' + '.join(factors + others)}", []
        for seed in range(10):
            is_training = np.random.default_rng(seed).random(len(book)) < 0.7
            data = book.assign(glm=tariff(book, book["y"], factors, is_training))
            training, test = data[is_training], data[~is_training]
            result = st.review(formula, training, expected="glm", holdout=test, outcome="frequency")
            rival = fall_in_deviance(test, boosted(training, factors + others)(test))
            own = fall_in_deviance(test, result.predict(test))
            figures.append((result.table["correction"].nunique(), own, rival))
        count, own, rival = np.mean(figures, axis=0)
        print(
            f"{name}: {count} corrections gain {own:.1f}, LightGBM {rival:.1f}: {own / rival:.0%}"
        )


def level(folder, runs):
    """Synthetic claims on 40,000 of beMTPL97's rows."""
    book = read_book(folder / "beMTPL97.rda").sample(40_000, random_state=1)
    book["truth"] = tariff(book, book["nclaims"])
    results = (
        st.review(FORMULA, simulated(book, run), seed=run, folds=2, **QUICK) for run in range(runs)
    )
    print(f"A right tariff is corrected in {np.mean([len(r.table) > 0 for r in results]):.1%}.")


def lacking(folder, runs):
    """Synthetic claims on all of beMTPL97's rows, and a tariff without one of three factors."""
    book = read_book(folder / "beMTPL97.rda")
    book["truth"] = tariff(book, book["nclaims"])
    for left_out in ("fuel", "bm", "ageph"):
        found = []
        for run in range(runs):
            data = simulated(book, run, factors=[name for name in FACTORS if name != left_out])
            result = st.review(FORMULA, data, seed=run, **QUICK)
            claims = np.random.default_rng([run, 1]).poisson(book["truth"])
            fresh = fall_in_deviance(data.assign(y=claims), result.predict(data))
            is_covered = result.proof.gain_low <= fresh <= result.proof.gain_high
            factors = set(result.table["factor"])
            is_named = left_out in factors and not any(":" in factor for factor in factors)
            found.append((is_named, is_covered))
        named, covered = np.mean(found, axis=0)
        print(f"Without {left_out}: it and no pair in {named:.0%}; gain covered in {covered:.0%}")


def speed(folder, runs):
    _, book, factors, others = next(books(folder))
    book = book.assign(glm=tariff(book, book["y"]))
    formula = f"y ~ {' + '.join(factors + others)}"
    st.review(formula, book[:5000], expected="glm")
    for title, work in (
        ("review", lambda: st.review(formula, book, expected="glm")),
        ("LightGBM", lambda: boosted(book, factors + others)),
    ):
        started = time.perf_counter()
        work()
        print(f"{title}: {time.perf_counter() - started:.1f} s")


def main():
    studies = {each.__name__: each for each in (gain, level, lacking, speed)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("studies", nargs="*", default=list(studies))
    parser.add_argument("--runs", type=int, default=200)
    given = parser.parse_args()
    for name in given.studies:
        studies[name](given.folder, given.runs)


if __name__ == "__main__":
    main()

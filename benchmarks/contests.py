"""The work that benchmarks.speed times. Run as a module, it times one Python contestant."""

import functools
import json
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

import stattree as st
from benchmarks.portfolios import portfolio, wide_portfolio
from benchmarks.processes import Usage, run_python

FREQUENCY = (
    "cbind(expo, nclaims) ~ coverage + ageph + sex + bm + power + agec + fuel + use + fleet"
    " + long + lat"
)


@dataclass(frozen=True)
class Contest:
    """A Python contestant takes the data, gets ready, and returns the work to be timed."""

    title: str
    load: Callable
    stattree: Callable
    r: str | None = None
    r_setup: str = ""
    r_repeats: float = 1
    """R's time is multiplied by this, where it does only a share of many equal fits."""
    libraries: dict[str, Callable] = field(default_factory=dict)
    against_earlier: bool = False


def real(name):
    def load(options):
        if options.data is None:
            return None
        data = st.read_table(options.data / name)
        return data.astype(dict.fromkeys(data.select_dtypes(["object", "string"]), "category"))

    return load


def synthetic(**shape):
    return lambda options: portfolio(options.rows, **shape)


def credit(options):
    return st.datasets.german_credit()


def rpart(formula, **options):
    return lambda data: functools.partial(st.rpart, formula, data, **options)


def sklearn_tree(response, **options):
    """One tree, with factors as their codes. It has no cross-validation or surrogates."""

    def prepare(data):
        from sklearn.tree import DecisionTreeClassifier

        codes = data.apply(
            lambda column: column.cat.codes if column.dtype == "category" else column
        )
        model = DecisionTreeClassifier(min_samples_split=20, min_samples_leaf=7, **options)
        return functools.partial(model.fit, codes.drop(columns=response), codes[response])

    return prepare


def node_tests(data):
    settings = {"parms": {"split": "information"}, "cp": -1, "maxdepth": 3, "minbucket": 50}
    tree = st.rpart("lapse ~ .", data, method="class", xval=0, **settings)
    return functools.partial(st.node_tests, tree, data)


def predict(data):
    tree = st.rpart("y ~ .", data[:20_000], cp=0.001, xval=0)
    return lambda: tree.predict(data).to_numpy()[:, 1].sum()


def lightgbm_tree(data):
    """One tree on all cores, with the binning that comes first."""
    import lightgbm

    settings = {"objective": "binary", "max_depth": 6, "num_leaves": 64, "verbose": -1}
    settings["num_threads"] = len(os.sched_getaffinity(0))
    x, y = data.drop(columns="y"), data["y"].cat.codes
    return lambda: lightgbm.train(settings, lightgbm.Dataset(x, y), num_boost_round=1)


def command(name, formula, *flags, is_first=False):
    """A command on the data as a CSV file, in a new process. The first ever has no cache."""

    def prepare(data):
        data.to_csv("data.csv", index=False)
        arguments = ("-m", "stattree", name, "data.csv", "--formula", formula, *flags)
        if is_first:
            return lambda: run_python(*arguments, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir="."))
        run_python(*arguments)
        return lambda: run_python(*arguments)

    return prepare


def saving(ending):
    def prepare(data):
        return functools.partial(st.segment("lapse ~ .", data).save, f"report.{ending}")

    return Contest(
        f"saving eudirectlapse's segments as .{ending}",
        real("eudirectlapse.csv.gz"),
        prepare,
        against_earlier=True,
    )


CONTESTS = {
    "credit": Contest(
        "German credit, 1,000 × 20", credit, rpart("Good.Loan ~ ."), "rpart(Good.Loan ~ ., d)",
        libraries={"scikit-learn": sklearn_tree("Good.Loan")},
    ),
    "lapse": Contest(
        "eudirectlapse, equal priors, cp 0.002", real("eudirectlapse.csv.gz"),
        rpart("lapse ~ .", method="class", parms={"prior": [0.5, 0.5]}, cp=0.002),
        'rpart(lapse ~ ., d, method = "class", parms = list(prior = c(.5, .5)), cp = 0.002)',
        libraries={"scikit-learn": sklearn_tree("lapse", class_weight="balanced")},
    ),
    "frequency": Contest(
        "beMTPL97, poisson, cp 0.0005", real("beMTPL97.rda"),
        rpart(FREQUENCY, cp=0.0005), f"rpart({FREQUENCY}, d, cp = 0.0005)",
    ),
    "node_tests": Contest(
        "`node_tests` on eudirectlapse, against 999 refits", real("eudirectlapse.csv.gz"),
        node_tests,
        """for (i in 1:111) {
          d$lapse <- sample(d$lapse)
          rpart(lapse ~ ., d, method = "class", parms = list(split = "information"), cp = -1,
                maxdepth = 3, minbucket = 50, xval = 0, maxcompete = 0, maxsurrogate = 0)
        }""",
        r_repeats=9,
    ),
    "report": Contest(
        "`stattree report` on beMTPL97, CSV to Word, against one cross-validated fit",
        real("beMTPL97.rda"), command("report", FREQUENCY, "--out", "report.docx"),
        f"rpart({FREQUENCY}, d, cp = 0.0005)",
    ),
    "depth6": Contest(
        "{rows:,} × 20, one tree of depth 6", synthetic(),
        rpart("y ~ .", cp=-1, maxdepth=6, xval=0, maxcompete=0, maxsurrogate=0),
        libraries={"LightGBM": lightgbm_tree},
    ),
    "wide": Contest(
        "20,000 × 500, cp 0.001", lambda options: wide_portfolio(20_000, 500, seed=7),
        rpart("y ~ .", cp=0.001), against_earlier=True,
    ),
    "first": Contest(
        "the first `stattree fit` ever, which compiles", credit,
        command("fit", "Good.Loan ~ .", is_first=True), against_earlier=True,
    ),
    "predict": Contest(
        "`predict` on {rows:,} rows", synthetic(), predict, "sum(predict(fit, d)[, 2])",
        r_setup="fit <- rpart(y ~ ., d[1:20000, ], cp = 0.001, xval = 0)",
    ),
    "segment": Contest(
        "`segment` on {rows:,} × 20, against one tree", synthetic(),
        lambda data: functools.partial(st.segment, "y ~ .", data),
        "rpart(y ~ ., d, cp = 0.001, xval = 0)",
    ),
    "postcodes": Contest(
        "`segment` on beMTPL97 with postcodes, against one tree", real("beMTPL97.rda"),
        lambda data: functools.partial(st.segment, f"{FREQUENCY} + factor(postcode)", data),
        f"rpart({FREQUENCY} + factor(postcode), d, cp = 0.0005, xval = 0)",
    ),
    **{ending: saving(ending) for ending in ("html", "docx", "xlsx")},
    "compare": Contest(
        "`compare` on {rows:,} × 20", synthetic(),
        lambda data: functools.partial(st.compare, "y ~ .", data), against_earlier=True,
    ),
    "million": Contest(
        "{rows:,} × 20, cp 0.001", synthetic(),
        rpart("y ~ .", cp=0.001), "rpart(y ~ ., d, cp = 0.001)",
    ),
    "anova": Contest(
        "the same as anova", synthetic(outcome="anova"),
        rpart("y ~ .", cp=0.001), "rpart(y ~ ., d, cp = 0.001)",
    ),
    "gaps": Contest(
        "the same with 10% missing", synthetic(gaps=0.1),
        rpart("y ~ .", cp=0.001), "rpart(y ~ ., d, cp = 0.001)",
    ),
}  # fmt: skip


def megabytes(line):
    return int(re.search(rf"{line}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(work):
    """The best of up to 30 runs, and the memory that the first adds at its peak."""
    st.rpart("y ~ .", portfolio(200))
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    times, before, added = [], megabytes("VmRSS"), 0
    # Twice at least, since the first run may have to compile.
    while len(times) < 2 or (len(times) < 30 and sum(times) < 3):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        added = added or megabytes("VmHWM") - before
    answer = [result] if isinstance(result, float) else []
    if isinstance(result, st.Tree):
        tables = (result.frame[["n", "dev"]], result.cptable)
        answer = np.concatenate([table.to_numpy().T.ravel() for table in tables]).tolist()
    is_own_process = not isinstance(result, Usage)
    return {"seconds": min(times), "added": added if is_own_process else None, "answer": answer}


if __name__ == "__main__":
    name, who, path = sys.argv[1:]
    prepare = CONTESTS[name].libraries.get(who, CONTESTS[name].stattree)
    print(json.dumps(measure(prepare(pd.read_pickle(path)))))

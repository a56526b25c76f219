"""The work that benchmarks.speed times. Run as a module, it times one Python contestant."""

import functools
import json
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import stattree as st
from benchmarks.portfolios import portfolio

MILLION = 1_000_000
FREQUENCY = (
    "cbind(expo, nclaims) ~ coverage + ageph + sex + bm + power + agec + fuel + use + fleet"
    " + long + lat"
)


@dataclass(frozen=True)
class Contest:
    """Each Python contestant takes the data, gets ready, and returns the work to be timed."""

    title: str
    target: str
    load: Callable
    r: str
    stattree: Callable
    sklearn: Callable | None = None
    r_setup: str = ""


def real(name):
    def load(folder):
        if folder is None:
            return None
        data = st.read_table(folder / name)
        return data.astype(dict.fromkeys(data.select_dtypes(["object", "string"]), "category"))

    return load


def synthetic(**shape):
    return lambda folder: portfolio(MILLION, **shape)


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


CONTESTS = {
    "credit": Contest(
        "German credit, 1,000 × 20", "2", lambda folder: st.datasets.german_credit(),
        "rpart(Good.Loan ~ ., d)", rpart("Good.Loan ~ ."), sklearn_tree("Good.Loan"),
    ),
    "lapse": Contest(
        "eudirectlapse, equal priors, cp 0.002", "8", real("eudirectlapse.csv.gz"),
        'rpart(lapse ~ ., d, method = "class", parms = list(prior = c(.5, .5)), cp = 0.002)',
        rpart("lapse ~ .", method="class", parms={"prior": [0.5, 0.5]}, cp=0.002),
        sklearn_tree("lapse", class_weight="balanced"),
    ),
    "frequency": Contest(
        "beMTPL97, poisson, cp 0.0005", "12", real("beMTPL97.rda"),
        f"rpart({FREQUENCY}, d, cp = 0.0005)", rpart(FREQUENCY, cp=0.0005),
    ),
    "million": Contest(
        "1,000,000 × 20, cp 0.001", "20", synthetic(),
        "rpart(y ~ ., d, cp = 0.001)", rpart("y ~ .", cp=0.001),
    ),
    "anova": Contest(
        "the same as anova", "12", synthetic(outcome="anova"),
        "rpart(y ~ ., d, cp = 0.001)", rpart("y ~ .", cp=0.001),
    ),
    "gaps": Contest(
        "the same with 10% gaps", "12", synthetic(gaps=0.1),
        "rpart(y ~ ., d, cp = 0.001)", rpart("y ~ .", cp=0.001),
    ),
    "single": Contest(
        "one tree of depth 10 on those rows", "4 × scikit-learn", synthetic(),
        "rpart(y ~ ., d, cp = 0, maxdepth = 10, xval = 0)",
        rpart("y ~ .", cp=0, maxdepth=10, xval=0), sklearn_tree("y", max_depth=10),
    ),
    "segment": Contest(
        "`segment` on those rows, against one tree in R", "1", synthetic(),
        "rpart(y ~ ., d, cp = 0.001, xval = 0)",
        lambda data: functools.partial(st.segment, "y ~ .", data),
    ),
    "node_tests": Contest(
        "`node_tests` on eudirectlapse, against 999 refits in R", "20",
        real("eudirectlapse.csv.gz"),
        """for (i in 1:999) {
          d$lapse <- sample(d$lapse)
          rpart(lapse ~ ., d, method = "class", parms = list(split = "information"), cp = -1,
                maxdepth = 3, minbucket = 50, xval = 0, maxcompete = 0, maxsurrogate = 0)
        }""",
        node_tests,
    ),
    "predict": Contest(
        "`predict` on a million rows", "5", synthetic(), "sum(predict(fit, d)[, 2])", predict,
        r_setup="fit <- rpart(y ~ ., d[1:20000, ], cp = 0.001, xval = 0)",
    ),
}  # fmt: skip


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(work):
    """The best of up to 30 runs, with the memory before the first and at its peak."""
    st.rpart("y ~ .", portfolio(200))
    times, memory = [], [megabytes("VmRSS")]
    while (len(times) < 2 and sum(times) < 15) or (len(times) < 30 and sum(times) < 3):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        memory[1:] = memory[1:] or [megabytes("VmHWM")]
    answer = [result] if isinstance(result, float) else []
    if isinstance(result, st.Tree):
        tables = (result.frame[["n", "dev"]], result.cptable)
        answer = np.concatenate([table.to_numpy().T.ravel() for table in tables]).tolist()
    return {"seconds": min(times), "memory": memory, "answer": answer}


if __name__ == "__main__":
    name, who, path = sys.argv[1:]
    print(json.dumps(measure(getattr(CONTESTS[name], who)(pd.read_pickle(path)))))

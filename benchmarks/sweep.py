"""Time every public function, writer and command on small, large and awkward inputs.

    python -m benchmarks.sweep [scaling] [commands] [calls]

Each figure is in seconds, after one warm-up on the smallest input.
"""

import argparse
import tempfile
import time
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import stattree as st
from benchmarks.portfolios import portfolio, wide_portfolio
from benchmarks.processes import run_python

FORMULA = "y ~ ."
SEED = 7  # The engine was tuned on the default seed.


class Case:
    """A data set, with the tree and the files that the timed calls start from."""

    def __init__(self, data, folder, **control):
        self.data, self.control = data, {"cp": 0.001} | control
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        self.tree = st.rpart(FORMULA, data, xval=0, **self.control)
        self.tree.save(self.folder / "tree.json")
        data.to_csv(self.folder / "data.csv", index=False)
        self.predicted = self.tree.predict(data, type="class")
        self.score = self.tree.predict(data)["yes"]
        self.numbers = data.select_dtypes("number")
        self.model = DecisionTreeClassifier(max_leaf_nodes=max(len(self.tree.nodes) // 2, 2))
        self.model.fit(self.numbers[:20_000], data["y"][:20_000])

    @cached_property
    def result(self):
        return st.node_tests(self.tree, self.data)


def cases(folder):
    rng, base = np.random.default_rng(SEED), portfolio(20_000, seed=SEED)
    towns = pd.Categorical(rng.integers(0, 1000, len(base))).rename_categories("town {}".format)
    return {
        "1,000 rows": Case(base[:1000], folder),
        "1,000,000 rows": Case(portfolio(1_000_000, seed=SEED), folder),
        "500 columns": Case(wide_portfolio(20_000, 500, seed=SEED), folder),
        "1,000 levels": Case(base.assign(town=towns), folder),
        "2,000 nodes": Case(base, folder, cp=0, minsplit=12),
    }


FUNCTIONS = {
    "read_table": lambda case: st.read_table(case.folder / "data.csv"),
    "rpart": lambda case: st.rpart(FORMULA, case.data, **case.control),
    "RpartClassifier.fit": lambda case: st.RpartClassifier(**case.control).fit(
        case.data.drop(columns="y"), case.data["y"]
    ),
    "xpred": lambda case: st.xpred(case.tree, case.data),
    "Tree.predict": lambda case: case.tree.predict(case.data),
    "Tree.summary": lambda case: str(case.tree.summary()),
    "Tree.rules": lambda case: case.tree.rules(case.data),
    "Tree.to_sql": lambda case: case.tree.to_sql("duckdb"),
    "load_tree": lambda case: st.load_tree(case.folder / "tree.json"),
    "from_sklearn": lambda case: st.from_sklearn(case.model),
    "segment": lambda case: st.segment(FORMULA, case.data),
    "node_tests": lambda case: case.result,
    "rule_tests": lambda case: st.rule_tests("factor6", case.data, response="y"),
    "factor_tables": lambda case: st.factor_tables(FORMULA, case.data),
    "tariff_classes": lambda case: st.tariff_classes(
        "y ~ town" if "town" in case.data else "y ~ amount1", case.data
    ),
    "review": lambda case: st.review(FORMULA, case.data, expected=case.score.clip(0.01, 0.99)),
    "prop_test": lambda case: st.prop_test(pd.crosstab(case.data["factor6"], case.data["y"])),
    "chisq_test": lambda case: st.chisq_test(case.data["factor6"], case.data["y"]),
    "fisher_test": lambda case: st.fisher_test(case.predicted, case.data["y"]),
    "t_test": lambda case: st.t_test(case.data["amount1"], case.data["amount2"]),
    "p_adjust": lambda case: st.p_adjust(case.score, "BH"),
    "crosscheck": lambda case: st.crosscheck(case.tree, case.data),
    "confusion_matrix": lambda case: st.confusion_matrix(case.data["y"], case.predicted),
    "roc_test": lambda case: st.roc_test(case.data["y"], case.score, case.data["amount1"]),
    "rank_features": lambda case: st.rank_features(FORMULA, case.data),
    "stability": lambda case: st.stability(FORMULA, case.data),
    "hidden_factors": lambda case: st.hidden_factors(FORMULA, case.data),
    "compare": lambda case: st.compare(FORMULA, case.data),
}
WRITERS = {
    f"save .{ending}": lambda case, ending=ending: case.result.save(case.folder / f"out.{ending}")
    for ending in ("html", "docx", "xlsx", "pdf", "tex", "md", "csv", "json")
}


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def row(*cells):
    texts = (f"{cell:.3g}" if isinstance(cell, float) else cell for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def header(*names):
    print()
    row(*names)
    row("---", *["---:"] * (len(names) - 1))


def time_calls(folder):
    warm_up, inputs = Case(portfolio(500), folder), cases(folder)
    header("Call", *inputs)
    for name, work in (FUNCTIONS | WRITERS).items():
        work(warm_up)
        row(f"`{name}`", *(seconds(work, case) for case in inputs.values()))


def time_commands(folder):
    credit = folder / "credit.csv"
    st.datasets.german_credit().to_csv(credit, index=False)
    on_credit = (credit, "--formula", "Good.Loan ~ .")
    commands = {
        '`python -c "import pandas, numba"`': ("-c", "import pandas, numba"),
        "`stattree --help`": ("-m", "stattree", "--help"),
        "`stattree fit`": ("-m", "stattree", "fit", *on_credit),
        "`stattree report`": ("-m", "stattree", "report", *on_credit),
        "the same to HTML": ("-m", "stattree", "report", *on_credit, "--out", folder / "a.html"),
        "`stattree compare`": ("-m", "stattree", "compare", *on_credit),
    }
    header("Command, on the credit data", "Seconds")
    for name, command in commands.items():
        row(name, min(run_python(*command).seconds for _ in range(5)))
    cold = run_python(*commands["`stattree fit`"], NUMBA_CACHE_DIR=str(folder / "cache"))
    row("the first `stattree fit` ever, which compiles", cold.seconds)


def time_scaling(folder):
    path, command = folder / "data.csv", ("-m", "stattree")
    works = {
        "`pandas.read_csv`": ("-c", f"import pandas; pandas.read_csv({str(path)!r})"),
        "`read_table`": ("-c", f"import stattree; stattree.read_table({str(path)!r})"),
        "`stattree fit`": (*command, "fit", path, "--formula", FORMULA, "--cp", "0.001"),
        "`stattree report`": (*command, "report", path, "--formula", FORMULA),
    }
    header("Rows of CSV", *works)
    for n_rows in (100_000, 1_000_000, 10_000_000):
        # In another process, since a child's peak memory starts from its parent's.
        write = f"portfolio({n_rows}, seed={SEED}).to_csv({str(path)!r}, index=False)"
        run_python("-c", f"from benchmarks.portfolios import portfolio; {write}")
        runs = (run_python(*work) for work in works.values())
        row(
            f"{n_rows:,}",
            *(f"{run.seconds:.1f} s, {run.peak_bytes / 2**30:.2f} GiB" for run in runs),
        )


PARTS = {"scaling": time_scaling, "commands": time_commands, "calls": time_calls}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    for part in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[part](Path(folder))


if __name__ == "__main__":
    main()

"""How often the verdicts are wrong, and how often they find what is there.

    python -m benchmarks.calibration                      every setting, then the tables
    python -m benchmarks.calibration rare tariff          only these
    python -m benchmarks.calibration planted --predictors policies.csv --segment "age < 25"

Each setting's result is kept in the --results folder, and a setting found there is not run again.
"""

import argparse
import json
import time
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import stattree as st
from benchmarks.calibration_settings import IDENTIFIER, SETTINGS, Setting, predictors, yes_no
from stattree.analysis.search import max_t
from stattree.data.formulas.expressions import select

ALPHA = 0.05
PLANTED_RULE = "first < 0.5 and second >= 0.6"
# These set apart the rows whose exposure or shape differs in the settings.
STATED_RULES = ["years < 3", "years >= 4", "second < 0.2"]
STATED_RULES += [f"region %in% c('{a}', '{b}')" for a, b in ("AB", "AD", "BE")]
# Runs with a real effect seldom stop early. Fewer regrown trees cost them a little power.
FEWER_TREES = 199
RUNS = {"null": 300, "power": 150, "split": 60, "bound": 0, "holdout": 100}
ROLES = ("exposure", "expected", "weights", "cluster")


class Study:
    """One setting's data sets. A run's data depends only on the setting's name and its number."""

    def __init__(self, name, setting, source=predictors, rule=PLANTED_RULE):
        self.name, self.setting, self.source, self.rule = name, setting, source, rule

    def portfolio(self, run, rule=None, lift=1.0):
        """The data, its roles, and each row's true mean."""
        rng = np.random.default_rng([zlib.crc32(f"{self.name} {rule}".encode()), run])
        data = self.source(rng, self.setting.n_rows)
        if self.setting.reshape:
            data = self.setting.reshape(rng, data)
        risk = np.where(select(rule, data), lift, 1.0) if rule else np.ones(len(data))
        drawn = self.setting.draw(rng, data, risk)
        truth = drawn.pop("truth")
        data = data.assign(**drawn).reset_index(drop=True)
        if self.setting.identifier:
            data = data.rename(columns={"cluster": self.setting.identifier})
        return data, {role: role for role in ROLES if role in data}, truth

    def segment(self, data, roles, run, **options):
        return st.segment(f"{self.setting.response} ~ .", data, seed=run, **roles, **options)

    def node_tests(self, data, roles, run, **options):
        response = self.setting.response
        tree = self.setting.grow(data, roles, response)
        return st.node_tests(tree, data, response=response, seed=run, **roles, **options)

    def rule_tests(self, data, roles, run):
        return st.rule_tests(STATED_RULES, data, response=self.setting.response, **roles)

    def main(self, data, roles, run):
        function = getattr(self, self.setting.functions[0])
        return function(data, roles, run, simulations=FEWER_TREES)

    def null_run(self, run):
        data, roles, _ = self.portfolio(run)
        found = {}
        if "node_tests" in self.setting.functions:
            table = self.node_tests(data, roles, run).table[1:]
            found["node_tests"] = table["significant"].any()
            found["classic"] = (table["p_classic"] <= ALPHA).any()
        if "segment" in self.setting.functions:
            found["segment"] = len(self.segment(data, roles, run).table) > 1
        return found

    def power_run(self, run):
        data, roles, truth = self.portfolio(run, self.rule, self.setting.lift)
        result = self.main(data, roles, run)
        found = {"power": _is_high(result), "holdout": _is_high(self.holdout(data, roles, result))}
        if len(result.table) > 1:
            top = result.table.loc[result.table["estimate"].idxmax()]
            true = true_mean(top["rule"], data, roles, truth)
            found["raw_bias"] = top["estimate"] / true - 1
            found["corrected_bias"] = top["estimate_corrected"] / true - 1
        return found | coverage(result, data, roles, truth)

    def holdout(self, data, roles, result):
        """The same search on half of the rows, unpruned, and Holm's method on the other half."""
        training = _halves(data)[0]
        if grown := result.grown:
            control = vars(grown.control) | {
                name: getattr(grown.control, name) // 2 for name in ("minbucket", "minsplit")
            }
            parms = {"class": {"split": "information"}, "poisson": {"shrink": 0}}.get(grown.method)
            options = {"method": grown.method, "parms": parms, "weights": grown.weights}
            tree = st.rpart(grown.formula, training, control=control, **options)
        else:
            tree = self.setting.grow(training, roles)
        return _on_other_half(tree, data, roles)

    def split_run(self, run, function=None):
        """One real split, on a yes/no column so that it is found whole. All others are noise."""
        data, roles, _ = self.portfolio(run, "first < 0.5", max(self.setting.lift, 2))
        data["first"] = data["first"] < 0.5
        result = (function or self.main)(data, roles, run)
        table, nodes = result.table, result.tree.by_number
        is_noise = [
            number > 1
            and result.tree.predictors[nodes[number // 2].primary.variable].name != "first"
            and "first" in table["rule"][place]
            for place, number in enumerate(table["node"])
        ]
        return {"noise_split": (table["p_split"][is_noise] <= ALPHA).any()}

    def bound_run(self, run):
        """The verdict of a given tree whose search cannot be repeated."""
        with mock.patch.object(max_t, "_obstacle", return_value="the study asks for the bound"):
            data, roles, _ = self.portfolio(run)
            found = {"bound": _has_finding(self.node_tests(data, roles, run))}
            return found | {"bound_split": self.split_run(run, self.node_tests)["noise_split"]}

    def holdout_run(self, run):
        """Plain tests with Holm's method: on rows that the tree has not seen, and of set rules."""
        data, roles, _ = self.portfolio(run)
        tree = self.setting.grow(_halves(data)[0], roles, self.setting.response)
        return {
            "holdout_null": _has_finding(_on_other_half(tree, data, roles)),
            "rule_tests": _has_finding(self.rule_tests(data, roles, run)),
        }

    def measure(self, runs):
        """`runs` gives the number of runs of each kind. Each figure comes with its own count."""
        started, figures = time.process_time(), {}
        for kind, count in runs.items():
            results = pd.DataFrame([getattr(self, f"{kind}_run")(run) for run in range(count)])
            figures |= {
                name: [results[name].mean(), int(results[name].count())] for name in results
            }
        return {"title": self.setting.title, **figures, "seconds": time.process_time() - started}


def _halves(data):
    names = data.columns.intersection(["cluster", IDENTIFIER])
    units = data[names[0]].to_numpy() if len(names) else np.arange(len(data))
    return data[units % 2 == 0], data[units % 2 == 1]


def _on_other_half(tree, data, roles):
    training, held = _halves(data)
    # Half of a book may have no second claim, and so pass for yes/no.
    kind = "frequency" if data["y"].dtype.kind == "i" and data["y"].max() > 1 else None
    return st.node_tests(tree, training, response="y", holdout=held, outcome=kind, **roles)


def _has_finding(result):
    """The whole portfolio's test against its expected outcome is a test of its own."""
    return result.table["significant"][1:].any()


def _is_high(result):
    return (result.table["verdict"][1:] == "higher").any()


def true_mean(rule, data, roles, truth):
    inside = np.broadcast_to(select(rule, data), len(data))
    size = data[[role for role in roles if role != "cluster"]].prod(axis=1)
    return np.average(np.asarray(truth)[inside], weights=size[inside])


def coverage(result, data, roles, truth):
    """Whether the highest significant segment's interval holds its true mean, and its width."""
    table = result.table[1:]
    if (high := table[table["verdict"] == "higher"]).empty:
        return {}
    top = high.loc[high["estimate"].idxmax()]
    true = true_mean(top["rule"], data, roles, truth)
    return {
        "coverage": float(top["conf_low"] <= true <= top["conf_high"]),
        "classic_coverage": float(top["classic_low"] <= true <= top["classic_high"]),
        "width": (top["conf_high"] - top["conf_low"]) / (top["classic_high"] - top["classic_low"]),
    }


def planted_study(path, rule, drop=()):
    """8% in a segment against 5% outside, in 9,708 rows drawn from a file or made up."""
    table = None if path is None else st.read_table(path).drop(columns=list(drop))

    def source(rng, n_rows):
        if table is None:
            return predictors(rng, n_rows)
        return table.take(rng.choice(len(table), n_rows, replace=n_rows > len(table)))

    title = f"8% against 5%, {'synthetic predictors' if path is None else Path(path).name}"
    return Study("planted", Setting(title, yes_no(0.05), 1.6, 9708), source, rule)


def markdown(results):
    columns = {
        "classic": "Classic p",
        "node_tests": "`node_tests`",
        "segment": "`segment`",
        "rule_tests": "`rule_tests`",
        "bound": "Bound",
        "holdout_null": "Holdout",
        "noise_split": "Noise split",
        "bound_split": "Noise split, bound",
        "power": "Power",
        "holdout": "Holdout's power",
        "raw_bias": "Raw bias",
        "corrected_bias": "Corrected bias",
        "coverage": "Coverage",
    }
    columns = {key: title for key, title in columns.items() if any(key in each for each in results)}
    lines = [["Setting", *columns.values()], ["---", *["---:"] * len(columns)]]
    for result in results:
        cells = [f"{100 * result[key][0]:.1f}" if key in result else "" for key in columns]
        lines.append([result["title"], *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("settings", nargs="*", default=[*SETTINGS, "planted"])
    for kind, count in RUNS.items():
        parser.add_argument(f"--{kind}-runs", type=int, default=count)
    parser.add_argument("--results", type=Path, default=Path("calibration-results"))
    parser.add_argument(
        "--predictors", help="a table whose columns are the predictors of 'planted'"
    )
    parser.add_argument("--drop", nargs="*", default=[], help="its columns to leave out")
    parser.add_argument("--segment", default=PLANTED_RULE, help="the rule of the planted segment")
    given = parser.parse_args()
    given.results.mkdir(parents=True, exist_ok=True)

    results = []
    for name in given.settings:
        runs = {kind: getattr(given, f"{kind}_runs") for kind in RUNS}
        if name == "planted":
            study = planted_study(given.predictors, given.segment, given.drop)
            runs = {kind: runs[kind] for kind in ("null", "power")}
        else:
            study = Study(name, SETTINGS[name])
        path = given.results / f"{name}.json"
        if not path.exists():
            path.write_text(json.dumps(study.measure(runs)))
        results.append(json.loads(path.read_text()))
    print(markdown(results))
    print(f"\nIn percent. CPU time: {sum(result['seconds'] for result in results):.0f} s.")


if __name__ == "__main__":
    main()
